#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/source.h"
#include "tests/records/fixtures.h"

#define PAIRS "a.cls=0 a.jpg=A b.jpg=B b.cls=1 c.cls=2 c.jpg=C"
#define FOLDER                                                                                     \
    "./set/dog/dog.1.jpg=A ./set/dog/dog.2.jpg=B ./set/cover.png=X ./set/cat/deep/c.PNG=C "        \
    "./set/cat/notes.txt=X ./set/cat/._c.jpg=X ./set/.cache/d.jpg=X ./set/Zebra/z.jpg=Z"

static stk_dataset *open_files(const char *files)
{
    return stk_from_path(save(tar_of(files), "files.tar"), NULL);
}

static stk_dataset *open_gzip(const char *files)
{
    return stk_from_path(save(gzipped(tar_of(files)), "files.tgz"), NULL);
}

/* As a file, a gzip file and a pipe. Empties the blob. */
static void assert_every_way(blob *tar, const char *expected)
{
    blob copies[2] = {{0}};
    append(&copies[0], tar->data, tar->size);
    append_gzip(&copies[1], tar->data, tar->size);
    assert_samples(stk_from_path(save_to_pipe(&copies[0]), NULL), expected);
    assert_samples(stk_from_path(save(&copies[1], "packed"), NULL), expected);
    assert_samples(stk_from_path(save(tar, "plain"), NULL), expected);
}

static void a_plain_file_is_indexed_and_others_are_streams(void **state)
{
    (void)state;
    stk_dataset *dataset = open_files(PAIRS);
    assert_string_equal(stk_ds_format(dataset), "tar");
    assert_int_equal(stk_ds_length(dataset), 3);
    assert_int_equal(stk_ds_field(dataset, "image")->content, STK_CONTENT_ENCODED_IMAGE);
    const stki_source *source = stki_ds_first_source(dataset);
    assert_int_equal(source->label_of(source->stage.state, 2), 2);
    assert_resumes(dataset, "A=0 B=1 C=2 ");

    dataset = open_gzip(PAIRS);
    assert_false(stk_ds_is_indexed(dataset));
    assert_samples(stk_ds_repeat(dataset, 2), "A=0 B=1 C=2 A=0 B=1 C=2 ");
    assert_every_way(tar_of(PAIRS), "A=0 B=1 C=2 ");
}

static void a_pipe_is_read_once(void **state)
{
    (void)state;
    stk_dataset *dataset = stk_from_path(save_to_pipe(tar_of(PAIRS)), NULL);
    assert_samples(stk_ds_ref(dataset), "A=0 B=1 C=2 ");
    dataset = stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL);
    stk_iter *iter = stk_iter_open(dataset, NULL);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_INVALID);
    assert_error(stk_iter_error(iter), STK_E_INVALID, "only once");
    stk_iter_close(iter);
    stk_ds_release(dataset);
}

static void a_label_beyond_the_peek_is_found_in_a_pipe(void **state)
{
    (void)state;
    blob tar = {0};
    tar_member(&tar, '0', "big.jpg", NULL, 300000);
    tar_files(&tar, "big.cls=7 b.jpg=B b.cls=1");
    append(&tar, NULL, 1024);
    assert_samples(stk_from_path(save_to_pipe(gzipped(&tar)), NULL), "=7 B=1 ");
}

static void the_key_ends_at_the_first_dot(void **state)
{
    (void)state;
    assert_every_way(tar_of("./._a.b.jpg=X ./a.b.jpg=A a.cls=\xef\xbb\xbf"
                            "3\r\n __MACOSX/b.jpg=X v1.0/b.json={} v1.0/b.JPG=B v1.0/._b.cls=9 "
                            "v1.0/b.CLS=4 v1.1/b.cls=5 v1.1/b.jpg=C __meta__/x.cls=X README=X"),
                     "A=3 B=4 C=5 ");
    const char *masks = "a.jpg=A a.seg.png=M a.cls=0 a.size=5 b.jpg=B b.seg.png=N b.cls=1 b.size=6";
    assert_refused(open_files(masks), STK_E_DATA, "--data-key");
    const char *path = save(tar_of(masks), "masks.tar");
    assert_samples(OPEN(path, .data_key = "jpg"), "A=0 B=1 ");
    assert_samples(OPEN(path, .data_key = ".seg.png", .label_key = "size"), "M=5 N=6 ");
    assert_samples(OPEN(path, .data_key = "jpg", .label_key = "none"), "A B ");
    assert_refused(OPEN(path, .data_key = "png"), STK_E_INVALID, "extension png");
    assert_refused(OPEN(path, .label_key = "kind"), STK_E_INVALID, "extension kind");
}

static void far_members_are_paired_or_named(void **state)
{
    (void)state;
    const char *files = "x.jpg=X y.json={} z.cls=3 a.jpg=A a.cls=0 y.cls=2 z.jpg=Z x.cls=1 y.png=Y";
    assert_samples(open_files(files), "X=1 Y=2 Z=3 A=0 ");
    assert_samples(open_gzip(files), "! ! A=0 ! ! ! ! ");
    assert_reported("member x.jpg");
    assert_reported("no label member beside it");
    assert_reported("no sample member beside it");
}

static void keys_are_never_merged_across_tars(void **state)
{
    (void)state;
    for (int gzip = 0; gzip < 2; gzip++) {
        const char *files[] = {"a.jpg=A a.cls=0 x.jpg=X", "x.cls=5 a.jpg=B a.cls=1"};
        const char *paths[2];
        for (int index = 0; index < 2; index++) {
            blob *tar = tar_of(files[index]);
            paths[index] = save(gzip && index ? gzipped(tar) : tar, index ? "two" : "one");
        }
        assert_samples(stk_from_files(paths, 2, NULL), "A=0 ! ! B=1 ");
        assert_resumes(stk_from_files(paths, 2, NULL), "A=0 B=1 ");
    }
    blob *joined = tar_of("a.jpg=A a.cls=0");
    append(joined, NULL, 10240 - joined->size);
    tar_of("a.jpg=B a.cls=1");
    assert_every_way(tar_of("a.jpg=C a.cls=2"), "A=0 B=1 C=2 ");
}

static void pax_header(blob *tar, const char *keyword, const char *value)
{
    char record[512];
    size_t length = strlen(keyword) + strlen(value) + 6;
    snprintf(record, sizeof record, "%03zu %s=%s\n", length, keyword, value);
    tar_member(tar, 'x', "PaxHeaders/x.jpg", record, length);
}

/* Overwrites part of the header of the last member, which has one block of content. */
static void patch_last(blob *tar, size_t offset, const void *bytes, size_t size)
{
    uint8_t *header = tar->data + tar->size - 1024;
    memcpy(header + offset, bytes, size);
    tar_seal(header);
}

static void every_dialect_is_read(void **state)
{
    (void)state;
    char name[256];
    blob tar = {0};
    tar_member(&tar, 'g', "global.jpg", "13 comment=x\n", 13);
    tar_header(&tar, '5', "folder.jpg", 4096, NULL);
    tar_header(&tar, '\0', "v7.jpg/", 0, NULL);
    tar_member(&tar, '\0', "v7.jpg", "A", 1);
    patch_last(&tar, 257, (char[8]){0}, 8);
    patch_last(&tar, 124, "          1 ", 12);
    tar_files(&tar, "v7.cls=0 p.jpg=B");
    patch_last(&tar, 345, "pre/fix", 7);
    tar_files(&tar, "pre/fix/p.cls=1 gnu.jpg=C");
    patch_last(&tar, 257, "ustar  ", 8);
    patch_last(&tar, 345, "14567012345", 11);
    patch_last(&tar, 124, (uint8_t[12]){0x80, [11] = 1}, 12);
    tar_files(&tar, "gnu.cls=2");

    snprintf(name, sizeof name, "./%0200d.jpg", 1);
    tar_member(&tar, 'L', "././@LongLink", name, strlen(name) + 1);
    tar_member(&tar, '0', name, "D", 1);
    snprintf(name, sizeof name, "%0200d.cls", 1);
    pax_header(&tar, "path", name);
    tar_member(&tar, '0', name, "3", 1);
    pax_header(&tar, "size", "2");
    tar_files(&tar, "sized.jpg=EE");
    patch_last(&tar, 124, "00000000000", 11);
    tar_files(&tar, "sized.cls=4");
    snprintf(name, sizeof name, "%096d.jpg", 2);
    tar_member(&tar, '7', name, "F", 1);
    snprintf(name, sizeof name, "%096d.cls", 2);
    tar_member(&tar, '0', name, "5", 1);
    append(&tar, NULL, 1024);
    assert_every_way(&tar, "A=0 B=1 C=2 D=3 EE=4 F=5 ");
}

static void hard_links_are_followed_and_other_links_named(void **state)
{
    (void)state;
    const char *files = "a.jpg=A a.cls=0 a.txt=7 b.jpg>./a.jpg b.cls>a.txt c.jpg=C c.cls>a.cls "
                        "d.jpg>missing d.cls=1";
    assert_samples(open_files(files), "A=0 A=7 C=0 ! ");
    assert_samples(open_gzip(files), "A=0 ! ! ! ");
    assert_reported("--hard-dereference");

    blob tar = {0};
    tar_header(&tar, '2', "s.jpg", 0, "elsewhere.jpg");
    pax_header(&tar, "GNU.sparse.name", "t.jpg");
    tar_files(&tar, "GNUSparseFile.0/t.jpg=map u.jpg=U");
    append(&tar, NULL, 1024);
    assert_every_way(&tar, "! ! U ");
    assert_reported("symbolic link");
    assert_reported("sparse");
}

static stk_classes *classes_of(const char *const *names, int64_t count)
{
    stk_classes *classes;
    REQUIRE(stk_classes_create(names, count, &classes, NULL) == STK_OK);
    return classes;
}

static void an_image_folder_gives_its_labels(void **state)
{
    (void)state;
    stk_dataset *dataset = open_files(FOLDER);
    assert_string_equal(stk_classes_name(stk_ds_classes(dataset), 0), "Zebra");
    assert_non_null(strstr(stk_ds_ignored_file(dataset, 0), "set/cover.png"));
    assert_non_null(strstr(stk_ds_ignored_file(dataset, 1), "notes.txt"));
    assert_null(stk_ds_ignored_file(dataset, 2));
    assert_samples(dataset, "A=2 B=2 C=1 Z=0 ");
    assert_resumes(open_gzip(FOLDER), "A=2 B=2 C=1 Z=0 ");
    assert_samples(open_files("set/a.jpg=A set/b.jpg=B"), "A B ");
    assert_samples(open_files("cat/a.jpg=A __background__/b.jpg=B"), "A=1 B=0 ");
    dataset = open_files("train/cat/a.jpg=A val/cat/b.jpg=B");
    assert_true(has_note(dataset, "parts of a data set"));
    stk_ds_release(dataset);

    stk_classes *classes = classes_of(NAMES("dog", "bird", "cat", "Zebra"), 4);
    assert_samples(OPEN(save(tar_of(FOLDER), "f"), .classes = classes), "A=0 B=0 C=2 Z=3 ");
    assert_samples(OPEN(save(tar_of("val/cat/a.jpg=A"), "f"), .classes = classes), "A=2 ");
    assert_refused(OPEN(save(tar_of("cat/a.jpg=A fox/b.jpg=B"), "f"), .classes = classes),
                   STK_E_DATA, "fox/b.jpg");
    assert_samples(OPEN(save_to_pipe(tar_of(FOLDER)), .classes = classes), "A=0 B=0 ! C=2 Z=3 ");
    assert_refused(OPEN(save(tar_of("a.jpg=A"), "f"), .classes = classes), STK_E_INVALID,
                   "no labels");
    stk_classes_free(classes);

    dataset = stk_from_path(save_to_pipe(tar_of("cat/a.jpg=A dog/b.jpg=B")), NULL);
    assert_true(has_note(dataset, "class map"));
    assert_samples(dataset, "A B ");
}

static void labels_may_be_names_and_bad_ones_spoil_only_their_sample(void **state)
{
    (void)state;
    const char *names = "a.jpg=A a.cls=dog b.jpg=B b.cls=cat";
    assert_samples(open_files(names), "A=1 B=0 ");
    assert_samples(open_gzip(names), "A=1 B=0 ");
    assert_samples(stk_from_path(save_to_pipe(tar_of(names)), NULL), "! ! ");
    assert_reported("class map");
    assert_every_way(tar_of("a.jpg=A a.cls=5 b.cls= b.jpg=B c.jpg=C c.cls=[1] d.jpg=D d.cls=1\n2 "
                            "e.cls=1 e.jpg=E e.label=2 f.jpg=F g.jpg=G g.cls=9"),
                     "A=5 ! ! ! ! ! G=9 ");
    assert_reported("b.cls cannot be the label: it is empty");
}

static void texts_and_other_members_are_samples_too(void **state)
{
    (void)state;
    blob tar = {0};
    blob packed = {0};
    append_gzip(&packed, "packed", 6);
    tar_member(&tar, '0', "a.txt.gz", packed.data, packed.size);
    tar_member(&tar, '0', "b.txt.gz", packed.data, packed.size - 1);
    free(packed.data);
    tar_member(&tar, '0', "c.txt", "\xff\xfew\0i\0d\0e\0", 10);
    tar_files(&tar, "d.txt=caf\xe9 e.txt=\xef\xbb\xbfmarked");
    append(&tar, NULL, 1024);
    assert_every_way(&tar, "packed ! wide caf\xc3\xa9 marked ");

    stk_dataset *dataset = open_files("a.json={} a.npy=A b.npy=B b.json={} info.json={}");
    assert_non_null(stk_ds_field(dataset, "data"));
    assert_samples(dataset, "A B ");
    assert_samples(OPEN(save(tar_of("a.bin=AAAA b.bin=B"), "f"), .max_record_bytes = 3), "! B ");
    assert_reported("max_record_bytes");
    assert_refused(open_files("README=X"), STK_E_DATA, "no samples");
}

static void a_validation_tar_has_samples_of_the_same_kind(void **state)
{
    (void)state;
    stk_dataset *training = stk_from_path(save(tar_of("a.txt=A b.txt=B"), "training.tar"), NULL);
    const stk_files_opts *like = stk_ds_files_opts(training);
    assert_string_equal(like->member_kind, "text");
    /* In so small a set, one stray picture would decide. */
    const char *stray = save(tar_of("logo.png=L c.txt=C d.txt=D"), "stray.tar");
    assert_samples(stk_from_path(stray, NULL), "L ");
    assert_samples(OPEN(stray, .like = like), "C D ");
    assert_samples(OPEN(stray, .like = like, .data_key = "png"), "L ");
    const char *packed = save(gzipped(tar_of("logo.png=L c.txt=C d.txt=D")), "stray.tgz");
    assert_samples(OPEN(packed, .like = like), "C D ");

    const char *both = save(tar_of("c.jpg=P c.txt=C"), "both.tar");
    assert_refused(OPEN(both, .like = like), STK_E_DATA, "kind image, and not text");
    assert_samples(OPEN(both, .like = like, .data_key = "txt"), "C ");
    assert_refused(OPEN(both, .member_kind = "photo"), STK_E_INVALID, "member_kind must be");
    stk_ds_release(training);
}

static void a_cut_at_any_place_is_reported(void **state)
{
    (void)state;
    /* Each sample takes 2,048 bytes, and its image's one byte lies 1,536 bytes in. */
    for (size_t size = 2048; size <= 3 * 2048; size += 256) {
        for (int gzip = 0; gzip < 2; gzip++) {
            blob *tar = tar_of("a.cls=0 a.jpg=A b.cls=1 b.jpg=B c.cls=2 c.jpg=C");
            tar->size = size;
            const char *samples =
                samples_of(stk_from_path(save(gzip ? gzipped(tar) : tar, "cut"), NULL));
            size_t sound = (size + 511) / 2048 * 4;
            assert_memory_equal(samples, "A=0 B=1 C=2 ", sound);
            assert_true(strcmp(samples + sound, "! ") == 0 || strcmp(samples + sound, "! ! ") == 0);
            char text[64];
            snprintf(text, sizeof text, "truncated at byte %zu", size);
            assert_reported(text);
            assert_reported("/cut");
        }
    }
    blob *tar = gzipped(tar_of(PAIRS));
    tar->size -= 4;
    assert_samples(stk_from_path(save(tar, "cut"), NULL), "A=0 B=1 C=2 ! ");
}

static void records_after_damage_stay_usable(void **state)
{
    (void)state;
    blob *tar = tar_of(PAIRS);
    tar->data[2048] ^= 1;
    assert_every_way(tar, "A=0 ! ! C=2 ");
    assert_reported("damaged at byte 2048");

    tar = tar_of(PAIRS);
    memset(tar->data + 2048, 0, 2048);
    assert_every_way(tar, "A=0 ! C=2 ");
    assert_reported("zeros");

    tar = tar_of(PAIRS);
    tar->data[0] ^= 1;
    assert_samples(stk_from_path(save(tar, "first.tar"), NULL), "! ! B=1 C=2 ");
}

static void real_files_are_read(void **state)
{
    (void)state;
    stk_dataset *dataset = stk_from_path(real_data_path("records/wds_sample.tar"), NULL);
    assert_int_equal(stk_ds_length(dataset), 90);
    char *plain = strdup(samples_of(dataset));
    assert_memory_equal(plain, "PNG", 3);
    assert_samples(stk_from_path(real_data_path("records/wds_sample.tgz"), NULL), plain);
    assert_null(strstr(plain, " ! PNG"));
    free(plain);

    dataset = stk_from_path(real_data_path("records/wds_compressed.tar"), NULL);
    assert_int_equal(stk_ds_field(dataset, "text")->content, STK_CONTENT_TEXT);
    assert_samples(dataset, "hello world gzip ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_file_is_indexed_and_others_are_streams),
        cmocka_unit_test(a_pipe_is_read_once),
        cmocka_unit_test(a_label_beyond_the_peek_is_found_in_a_pipe),
        cmocka_unit_test(the_key_ends_at_the_first_dot),
        cmocka_unit_test(far_members_are_paired_or_named),
        cmocka_unit_test(keys_are_never_merged_across_tars),
        cmocka_unit_test(every_dialect_is_read),
        cmocka_unit_test(hard_links_are_followed_and_other_links_named),
        cmocka_unit_test(an_image_folder_gives_its_labels),
        cmocka_unit_test(labels_may_be_names_and_bad_ones_spoil_only_their_sample),
        cmocka_unit_test(texts_and_other_members_are_samples_too),
        cmocka_unit_test(a_validation_tar_has_samples_of_the_same_kind),
        cmocka_unit_test(a_cut_at_any_place_is_reported),
        cmocka_unit_test(records_after_damage_stay_usable),
        cmocka_unit_test(real_files_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
