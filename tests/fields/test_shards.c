/* Named fields in tar and TFRecord files. */
#include <stdlib.h>

#include "tests/fields/checks.h"

static const char captioned[] =
    "a.jpg=A a.txt=one a.json={\"score\":0.5,\"who\":{\"name\":\"cat\"},\"box\":[1,2]} "
    "b.json={\"score\":2,\"who\":{\"name\":\"ant\"},\"box\":[3,4]} b.txt=two\n b.jpg=B";

/* Reads a tar of `files` by its index, and as a gzip stream. */
static void assert_tar(const char *files, const char *const *fields, const char *expected)
{
    assert_renders(OPEN(save(tar_of(files), "t.tar"), .fields = fields), expected);
    stk_dataset *stream = OPEN(save(gzipped(tar_of(files)), "t.tar"), .fields = fields);
    assert_false(stk_ds_is_indexed(stream));
    assert_renders(stream, expected);
}

static void assert_tar_shows(const char *files, const char *const *fields, const char *text)
{
    assert_shows(OPEN(save(tar_of(files), "t.tar"), .fields = fields), text);
    assert_shows(OPEN(save(gzipped(tar_of(files)), "t.tar"), .fields = fields), text);
}

static void a_tar_gives_members_and_values_inside_them(void **state)
{
    (void)state;
    const char *const *fields = NAMES("image=jpg", "caption=txt", "score=json.score:f32",
                                      "box=json.box", "top=json.box.1", "who=json.who.name");
    const char *expected = "A|one|0.5|1 2|2|cat\nB|two\n|2|3 4|4|ant\n";
    assert_tar(captioned, fields, expected);
    assert_renders(OPEN(save_to_pipe(tar_of(captioned)), .fields = fields), expected);

    stk_dataset *dataset = OPEN(save(tar_of(captioned), "t.tar"), .fields = fields);
    assert_field(dataset, "image", STK_U8, 1, STK_DIM_ANY, STK_CONTENT_ENCODED_IMAGE);
    assert_field(dataset, "caption", STK_U8, 1, STK_DIM_ANY, STK_CONTENT_TEXT);
    assert_field(dataset, "score", STK_F32, 0, 0, STK_CONTENT_PLAIN);
    assert_field(dataset, "box", STK_I64, 1, 2, STK_CONTENT_PLAIN);
    assert_field(dataset, "who", STK_U8, 1, STK_DIM_ANY, STK_CONTENT_TEXT);
    assert_null(stk_ds_field(dataset, "label"));
    assert_renders(through_json(dataset), expected);
}

static void names_give_types(void **state)
{
    (void)state;
    const char *files = "a.x=A a.seg.png=M a.y=dog a.z=T b.x=B b.seg.png=N b.y=cat\n b.z=U";
    const char *const *fields = NAMES("image=x", "mask=seg.png", "label=y", "text=z", "raw=z");
    assert_tar(files, fields, "A|M|T|T|1\nB|N|U|U|0\n");
    stk_dataset *dataset = OPEN(save(tar_of(files), "t.tar"), .fields = fields);
    assert_field(dataset, "mask", STK_U8, 1, STK_DIM_ANY, STK_CONTENT_ENCODED_MASK);
    assert_field(dataset, "text", STK_U8, 1, STK_DIM_ANY, STK_CONTENT_TEXT);
    assert_field(dataset, "raw", STK_U8, 1, STK_DIM_ANY, STK_CONTENT_PLAIN);
    stk_ds_release(assert_classes(dataset, NAMES("cat", "dog")));
}

static void a_multi_field_has_a_one_for_each_class(void **state)
{
    (void)state;
    assert_tar("a.tags=b|c a.json={\"t\":[\"a\",\"c\"]} b.tags= b.json={\"t\":[]}",
               NAMES("x=tags:multi", "y=json.t:multi"), "0 1 1|1 0 1\n0 0 0|0 0 0\n");
    assert_tar("a.json={\"t\":[3,0]} b.json={\"t\":1}", NAMES("y=json.t:multi"),
               "1 0 0 1\n0 1 0 0\n");
    assert_refused(OPEN_FIELDS(save_to_pipe(tar_of("a.tags=b|c")), "x=tags:multi"), STK_E_INVALID,
                   "field \"x\" needs a class map");
}

static void numbers_keep_their_values(void **state)
{
    (void)state;
    assert_tar("a.n=9007199254740993\n a.json={\"s\":1} b.n=-4 b.json={\"s\":0.1}",
               NAMES("n=n:i64", "s=json.s"), "9007199254740993|1\n-4|0.1\n");
    assert_tar("a.json={\"v\":[1]} b.json={\"v\":[]} c.json={\"v\":[2,3.5]}", NAMES("v=json.v:f32"),
               "1\n\n2 3.5\n");
    assert_tar_shows("a.n=1 b.n=256", NAMES("n=n:u8"), "field \"n\": \"256\" does not fit");
    assert_tar_shows("a.json={\"s\":1} b.json={\"s\":1.5}", NAMES("s=json.s:i32"),
                     "field \"s\": 1.5 does not fit the type i32");
}

static void json_as_python_writes_it_is_read(void **state)
{
    (void)state;
    const char *files = "a.json={\"s\":1,\"odd\":[NaN,-Infinity,18446744073709551615],"
                        "\"t\":\"\\\"NaN\"} b.json={\"s\":NaN,\"t\":\"\"} c.json={\"s\":";
    assert_tar_shows(files, NAMES("s=json.s:f32", "t=json.t"), "1|\"NaN\n!");
    assert_tar_shows(files, NAMES("s=json.s:f32"), "field \"s\": the value is null, NaN");
    assert_tar_shows(files, NAMES("s=json.s:f32"), "field \"s\": bad JSON in line 1");
}

static const char *save_arrays(const char *second_shape, int32_t second_count)
{
    blob tar = {0};
    blob array = {0};
    npy_of(&array, "2, 2", 4);
    tar_member(&tar, '0', "a.npy", array.data, array.size);
    array.size = 0;
    gzipped(npy_of(&array, second_shape, second_count));
    tar_member(&tar, '0', "b.npy.gz", array.data, array.size);
    free(array.data);
    append(&tar, NULL, 1024);
    return save(&tar, "t.tar");
}

static void arrays_have_the_shape_that_the_first_share(void **state)
{
    (void)state;
    stk_dataset *dataset = OPEN_FIELDS(save_arrays("2, 2", 4), "x=npy", "y=npy:f32");
    assert_field(dataset, "x", STK_I32, 2, 2, STK_CONTENT_PLAIN);
    assert_field(dataset, "y", STK_F32, 2, 2, STK_CONTENT_PLAIN);
    assert_renders(dataset, "1 2 3 4|1 2 3 4\n1 2 3 4|1 2 3 4\n");
    dataset = OPEN_FIELDS(save_arrays("1, 2", 2), "x=npy");
    assert_field(dataset, "x", STK_I32, 2, STK_DIM_ANY, STK_CONTENT_PLAIN);
    assert_renders(dataset, "1 2 3 4\n1 2\n");
    dataset = OPEN_FIELDS(save_arrays("2, 2", 3), "x=npy:npy[]");
    assert_field(dataset, "x", STK_I32, 2, STK_DIM_ANY, STK_CONTENT_PLAIN);
    assert_shows(dataset, "field \"x\": the .npy file is cut short");
    assert_shows(OPEN_FIELDS(save_arrays("4,", 4), "x=npy"), "field \"x\": it has 1 axes");
}

static void text_is_utf8_or_as_named(void **state)
{
    (void)state;
    const char *files = "a.txt=\tcaf\xe9\r\n";
    assert_tar_shows(files, NAMES("text=txt"), "name it with `encoding`");
    const char *path = save(tar_of(files), "t.tar");
    assert_renders(OPEN_FIELDS(path, "text=txt:bytes"), "\tcaf\xe9\r\n\n");
    assert_renders(OPEN(path, .fields = NAMES("text=txt"), .encoding = "latin1"),
                   "\tcaf\xc3\xa9\r\n\n");
    assert_refused(OPEN(path, .fields = NAMES("text=txt"), .encoding = "runes"), STK_E_UNSUPPORTED,
                   "runes");
}

static void a_record_that_lacks_a_field_is_bad(void **state)
{
    (void)state;
    const char *files = "README.md=x a.jpg=A a.txt=1 a.json={\"s\":1} b.jpg=B b.json={\"r\":1} "
                        "c.txt=3 c.json={\"s\":3} d.jpg=D d.txt=4 d.txt=5 d.json={\"s\":4}";
    const char *const *fields = NAMES("image=jpg", "caption=txt");
    assert_tar_shows(files, fields, "field \"caption\": the record has no member with the ext");
    assert_tar_shows(files, fields, "field \"image\": the record has no member with the ext");
    assert_tar_shows(files, fields, "field \"caption\": the record has several members");
    assert_tar_shows(files, NAMES("s=json.s"),
                     "field \"s\": the JSON has no value \"s\"; the keys there are \"r\"");
    assert_samples(OPEN(save(tar_of(files), "t.tar"), .fields = fields), "A ! ! ! ");
}

static void mistakes_are_refused_with_what_there_is(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"image=png", "no member with the extension png; the extensions are jpg, txt, json"},
        {"s=json.who.age", "the keys there are \"name\""},
        {"s=txt:float", "the types are image, mask, class"},
        {"s=json.who", "not a string, a number or a flat list"},
        {"index=jpg", "no field can be called \"index\""},
        {"first=txt", "two fields are called \"first\""},
        {"jpg", "is not like NAME=KEY"},
        {"s=:f32", "is not like NAME=KEY"},
    };
    const char *path = save(tar_of(captioned), "t.tar");
    for (size_t at = 0; at < COUNT(cases); at++) {
        assert_refused(OPEN_FIELDS(path, "first=jpg", cases[at][0]), STK_E_INVALID, cases[at][1]);
    }
    assert_refused(OPEN(path, .fields = NAMES("a=jpg"), .data_key = "jpg"), STK_E_INVALID,
                   "takes the place of --data-key");
    assert_refused(OPEN_FIELDS(make_folder(3), "image=jpg"), STK_E_INVALID, "fields");
}

static void members_may_be_apart_or_linked(void **state)
{
    (void)state;
    const char *path =
        save(tar_of("a.jpg=A b.jpg>a.jpg a.txt=t b.txt>a.txt a.cls=x b.cls>a.cls"), "t.tar");
    assert_renders(OPEN_FIELDS(path, "image=jpg", "text=txt", "label=cls"), "A|t|0\nA|t|0\n");
}

static void state_belongs_to_the_fields(void **state)
{
    (void)state;
    for (int is_stream = 0; is_stream < 2; is_stream++) {
        blob *tar = tar_of(captioned);
        const char *path = save(is_stream ? gzipped(tar) : tar, "t.tar");
        assert_resumes(OPEN_FIELDS(path, "image=jpg", "label=json.who.name"), "A=1 B=0 ");
        assert_true(shares_state(OPEN_FIELDS(path, "x=jpg"), OPEN_FIELDS(path, "x=jpg:image")));
        assert_true(
            shares_state(OPEN_FIELDS(path, "x=jpg"), through_json(OPEN_FIELDS(path, "x=jpg"))));
        assert_false(
            shares_state(OPEN_FIELDS(path, "x=jpg:bytes"), OPEN_FIELDS(path, "x=txt:bytes")));
        assert_false(shares_state(OPEN_FIELDS(path, "x=txt"),
                                  OPEN(path, .fields = NAMES("x=txt"), .encoding = "latin1")));
    }
}

static void each_list_of_fields_has_its_own_cached_index(void **state)
{
    (void)state;
    const char *path = save(tar_of(captioned), "cached.tar");
    const char *cache = temporary_path("cache");
    for (int pass = 0; pass < 2; pass++) {
        assert_renders(OPEN(path, .index_cache = cache), "A\nB\n");
        assert_renders(OPEN(path, .index_cache = cache, .fields = NAMES("x=txt")), "one\ntwo\n\n");
        assert_renders(
            OPEN(path, .index_cache = cache, .fields = NAMES("x=jpg", "label=json.who.name")),
            "A|1\nB|0\n");
    }
}

static void validation_data_inherits_fields_types_and_classes(void **state)
{
    (void)state;
    stk_dataset *train = OPEN_FIELDS(save(tar_of(captioned), "train.tar"), "image=jpg",
                                     "score=json.score", "label=json.who.name");
    const char *path =
        save(tar_of("c.jpg=C c.json={\"score\":3,\"who\":{\"name\":\"cat\"}}"), "valid.tar");
    stk_dataset *valid = OPEN(path, LIKE(train));
    assert_field(valid, "score", STK_F64, 0, 0, STK_CONTENT_PLAIN);
    assert_renders(valid, "C|3|1\n");
    path = save(tar_of("c.jpg=C c.json={\"score\":3,\"who\":{\"name\":\"bee\"}}"), "valid.tar");
    assert_refused(OPEN(path, LIKE(train)), STK_E_DATA, "bee");
    stk_ds_release(train);
}

/* The requests that reading `dataset` takes, once it is open. */
static int64_t requests_for(stk_dataset *dataset, uint64_t digest)
{
    far_reset(0);
    assert_int_equal(digest_of(shuffled(dataset, 1), STK_OPTS(stk_iter_opts, .threads = 2)),
                     digest);
    return far.requests;
}

static void a_record_takes_one_read(void **state)
{
    (void)state;
    enum {
        RECORDS = 12
    };
    blob tar = {0};
    for (int number = 0; number < RECORDS; number++) {
        char files[128];
        snprintf(files, sizeof files, "%d.jpg=%d %d.txt=t %d.json={\"s\":%d,\"t\":2}", number,
                 number, number, number, number);
        tar_files(&tar, files);
    }
    append(&tar, NULL, 1024);
    const char *path = save(&tar, "far.tar");
    const char *const *fields = NAMES("s=json.s", "image=jpg", "t=json.t", "text=txt");
    uint64_t digest = digest_of(shuffled(OPEN(path, .fields = fields), 1), NULL);
    assert_in_range(requests_for(OPEN(far_path(path), .fields = fields), digest), 1, RECORDS);
}

/* ---- TFRecord ---- */

static blob *examples(void)
{
    static blob file;
    blob features = {0};
    for (int64_t number = 0; number < 3; number++) {
        text_feature(&features, "image/encoded", number == 0 ? "A" : "B");
        text_feature(&features, "name", number == 0 ? "dog" : "cat");
        integer_feature(&features, "id", 10 + number);
        integers_feature(&features, "tags", SHAPE(2, 0, 1), (size_t)number + 1, number > 0);
        floats_feature(&features, "box", (const float[]){0.5F, (float)number}, 2, true);
        if (number < 2) {
            text_feature(&features, "caption", " hi ");
        }
        tfrecord_example(&file, &features);
    }
    return &file;
}

static void a_tfrecord_gives_any_features(void **state)
{
    (void)state;
    const char *const *fields = NAMES("image=image/encoded", "id=id:i32", "box=box", "tags=tags",
                                      "label=name", "again=image/encoded");
    const char *expected = "A|10|0.5 0|2|A|1\nB|11|0.5 1|2 0|B|0\nB|12|0.5 2|2 0 1|B|0\n";
    assert_renders(OPEN(save(gzipped(examples()), "e.tfrecord"), .fields = fields), expected);
    const char *path = save(examples(), "e.tfrecord");
    stk_dataset *dataset = OPEN(path, .fields = fields);
    assert_field(dataset, "box", STK_F32, 1, 2, STK_CONTENT_PLAIN);
    assert_field(dataset, "tags", STK_I64, 1, STK_DIM_ANY, STK_CONTENT_PLAIN);
    assert_renders(through_json(dataset), expected);
    assert_renders(OPEN_FIELDS(path, "y=tags:multi"), "0 0 1\n1 0 1\n1 1 1\n");
    assert_renders(OPEN_FIELDS(save_to_pipe(examples()), "label=id"), "10\n11\n12\n");
    assert_resumes(OPEN_FIELDS(path, "image=image/encoded", "label=id"), "A=10 B=11 B=12 ");
    assert_false(shares_state(OPEN_FIELDS(path, "x=name"), OPEN_FIELDS(path, "x=caption")));

    uint64_t digest = digest_of(shuffled(OPEN(path, .fields = fields), 1), NULL);
    assert_in_range(requests_for(OPEN(far_path(path), .fields = fields), digest), 1, 3);
}

static void a_tfrecord_names_what_it_lacks(void **state)
{
    (void)state;
    const char *path = save(examples(), "e.tfrecord");
    assert_shows(OPEN_FIELDS(path, "text=caption"), " hi \n hi \n!");
    assert_shows(OPEN_FIELDS(path, "text=caption"),
                 "field \"text\": the record has no feature \"caption\"");
    assert_refused(OPEN_FIELDS(path, "x=boxes"), STK_E_INVALID, "there is no feature \"boxes\"");
    assert_refused(OPEN_FIELDS(path, "x=boxes"), STK_E_INVALID, "image/encoded");
    assert_refused(OPEN_FIELDS(path, "image=id"), STK_E_INVALID, "not exactly one byte string");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tar_gives_members_and_values_inside_them),
        cmocka_unit_test(names_give_types),
        cmocka_unit_test(a_multi_field_has_a_one_for_each_class),
        cmocka_unit_test(numbers_keep_their_values),
        cmocka_unit_test(json_as_python_writes_it_is_read),
        cmocka_unit_test(arrays_have_the_shape_that_the_first_share),
        cmocka_unit_test(text_is_utf8_or_as_named),
        cmocka_unit_test(a_record_that_lacks_a_field_is_bad),
        cmocka_unit_test(mistakes_are_refused_with_what_there_is),
        cmocka_unit_test(members_may_be_apart_or_linked),
        cmocka_unit_test(state_belongs_to_the_fields),
        cmocka_unit_test(each_list_of_fields_has_its_own_cached_index),
        cmocka_unit_test(validation_data_inherits_fields_types_and_classes),
        cmocka_unit_test(a_record_takes_one_read),
        cmocka_unit_test(a_tfrecord_gives_any_features),
        cmocka_unit_test(a_tfrecord_names_what_it_lacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
