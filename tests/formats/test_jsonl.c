/* JSON Lines: plain, compressed and from a pipe. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/fields/checks.h"

#define TWO "{\"text\": \"one\"}\n{\"text\": \"two\"}\n"
#define WITH(...) STK_OPTS(stk_files_opts, __VA_ARGS__)

static blob *blob_of(const char *content)
{
    static blob file;
    append(&file, content, strlen(content));
    return &file;
}

static const char *save_gzip(const char *content, const char *name)
{
    return save(gzipped(blob_of(content)), name);
}

/* Both as a plain file and as a stream. Bad samples are named after the file "f". */
static void assert_lines(const char *content, const stk_files_opts *opts, const char *expected)
{
    assert_reads("jsonl", content, opts, expected);
    stk_dataset *stream = stk_from_path(save_gzip(content, "f"), opts);
    assert_null(stk_ds_error(stream));
    assert_false(stk_ds_is_indexed(stream));
    assert_string_equal(stk_ds_format(stream), "jsonl");
    assert_renders(stream, expected);
}

static void files_as_people_save_them(void **state)
{
    (void)state;
    const char *const forms[] = {
        TWO,
        ("\xef\xbb\xbf" TWO),
        "{\"text\":\"one\"}\r\n{\"text\":\"two\"}\r\n",
        "\n \r\n{ \"text\" : \"one\" } \n\n\t{\"text\": \"two\"}",
        "{\"text\": \"one\"}\n\xef\xbb\xbf{\"text\": \"two\"}\n\n",
        "{\"a\": NaN, \"text\": \"one\"}\n{\"text\": \"two\", \"a\": [-Infinity, \"\\ud800\"]}\n",
        "{\"text\": \"no\", \"t\\u0065xt\": \"one\"}\n{\"a\": {\"text\": 1}, \"text\": \"two\"}\n",
    };
    for (size_t at = 0; at < COUNT(forms); at++) {
        assert_lines(forms[at], NULL, "one\ntwo\n");
    }
    assert_lines("{\"text\": \" \\u00e9\\ud83d\\uDE00 \\\"\\\\\\/\\t\\n\"}\n{\"text\": \"\"}\n",
                 NULL, " \xc3\xa9\xf0\x9f\x98\x80 \"\\/\t\n\n\n");
    assert_lines("{\"text\": \"caf\xe9\"}\n", WITH(.encoding = "cp1252"), "caf\xc3\xa9\n");
}

static void nul_is_a_character(void **state)
{
    (void)state;
    stk_dataset *texts = open_content("{\"text\": \"a\\u0000b\"}\n", NULL);
    stk_iter *iter = open_iter(stk_ds_batch(texts, 1, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch = next_batch(iter);
    assert_int_equal(stk_batch_field_at(batch, 0)->bytes, 3);
    assert_memory_equal(batch_data(batch, "text"), "a\0b", 3);
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void a_broken_line_is_a_bad_sample(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"{\"text\": \"cut", "bad JSON: the line is cut short, or something in it is never closed"},
        {"{\"text\": \"a\"}{}", "bad JSON: the line goes on after its object: {}"},
        {"{\"text\": \"a\" \"b\": 1}", "bad JSON from here on: \"b\": 1}"},
        {"{\"text\": \"a\",}", "bad JSON from here on: }"},
        {"hello", "the line is not a JSON object: hello"},
        {"{\"body\": 1}", "the JSON has no value \"text\"; the keys there are \"body\""},
        {"{\"text\": null}", "the value is null, NaN, infinite or beyond 64 bits"},
        {"{\"text\": 5}", "the value is not exactly one byte string"},
        {"{\"text\": \"\\ud83d!\"}", "\\ud83d is half of a surrogate pair, and so is no character"},
        {"{\"text\": \"\\ude00\"}", "\\ude00 is half of a surrogate pair, and so is no character"},
        {"{\"text\": \"C:\\data\"}", "bad JSON: an invalid escape at \"\\data\""},
        {"{\"text\": \"a\tb\"}",
         "bad JSON: a string holds the control character 0x09, not escaped"},
        {"{\"text\": \"\xe9\"}", "the text is not in the file's encoding, from \"?\" on"},
        {"{\"text\": \"this line is longer than forty bytes\"}",
         "the line is longer than max_line_bytes, which is 40"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        char content[200];
        char expected[200];
        snprintf(content, sizeof content, "{\"text\": \"a\"}\n\n%s\n{\"text\": \"b\"}",
                 cases[at][0]);
        snprintf(expected, sizeof expected, "a\n!f:3 %s\nb\n", cases[at][1]);
        assert_lines(content, WITH(.max_line_bytes = 40), expected);
    }
    assert_lines(
        "{\"text\": \"a\n" TWO, NULL,
        "!f:1 bad JSON: the line is cut short, or something in it is never closed\none\ntwo\n");
}

/* Lines cross the reader's buffers, and their numbers cross the index's marks. */
static void long_files_and_long_lines(void **state)
{
    (void)state;
    enum {
        LINES = 3000,
        LONG = 300000
    };
    blob file = {0};
    for (int line = 1; line <= LINES; line++) {
        const char *text = line == 7 ? "\n" : line == 2500 ? "{}\n" : "{\"text\": \"\", \"a\": \"";
        append(&file, text, strlen(text));
        if (line != 7 && line != 2500) {
            size_t size = line == 1 ? LONG : line == 1500 ? 3 * LONG : (size_t)line % 97;
            append(&file, NULL, size);
            memset(file.data + file.size - size, 'x', size);
            append(&file, "\"}\n", 3);
        }
    }
    append(&file, "", 1);
    blob expected = {0};
    for (int line = 1; line <= LINES; line++) {
        const char *text = line == 1500
                               ? "!f:1500 the line is longer than max_line_bytes, which is 400000\n"
                           : line == 2500 ? "!f:2500 the JSON has no value \"text\"\n"
                                          : "\n";
        append(&expected, text, line == 7 ? 0 : strlen(text));
    }
    append(&expected, "", 1);
    assert_lines((char *)file.data, WITH(.max_line_bytes = 400000), (char *)expected.data);
    free(file.data);
    free(expected.data);
}

static void other_json_is_refused_with_the_cause(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"[\n  {\n    \"text\": \"a\"\n  }\n]\n", "one JSON array"},
        {"[{\"text\": \"a\"},\n{\"text\": \"b\"}\n]", "one JSON array"},
        {"{\r\n  \"text\": \"a\"\r\n}\r\n", "span several lines"},
        {"{\"text\": \"a\"}\r{\"text\": \"b\"}\r", "LF or CRLF"},
        {"\n\n", "holds no records"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        const char *path = write_text(temporary_path("other.jsonl"), cases[at][0]);
        assert_refused(stk_from_path(path, NULL), STK_E_DATA, cases[at][1]);
    }
    assert_refused(open_content(cases[0][0], NULL), STK_E_UNSUPPORTED, "jq -c '.[]'");
    const char wide[] = "\xff\xfe{\0\"\0a\0\"\0:\0"
                        "1\0}\0\n";
    assert_refused(stk_from_path(write_file(temporary_path("w.jsonl"), wide, sizeof wide), NULL),
                   STK_E_DATA, "w.jsonl:1: the file is in UTF-16LE");
}

static void other_formats_keep_their_files(void **state)
{
    (void)state;
    assert_reads("text", TWO, WITH(.format = "text", .label_column = "none"), TWO);
    assert_reads("text", "{a} b c\n{d} e f g\n", NULL, "{a} b c\n{d} e f g\n");
    const char *coco = "{\"images\": [{\"id\": 1, \"file_name\": \"a.jpg\"}], \"annotations\": []}";
    stk_dataset *dataset = open_content(coco, NULL);
    assert_string_equal(stk_ds_format(dataset), "coco");
    stk_ds_release(dataset);
    const char *line = "{\"text\": \"a\", \"images\": []}\n";
    assert_renders(stk_from_path(write_text(temporary_path("one.jsonl"), line), NULL), "a\n");

    write_text(temporary_path("photos/metadata.jsonl"), TWO);
    write_text(temporary_path("photos/a.pgm"), "P2 1 1 255 0");
    write_text(temporary_path("shards/index.jsonl"), TWO);
    save(tar_of("a.txt=b"), "shards/0.tar");
    const char *const folders[][2] = {{"photos", "folder"}, {"shards", "tar"}};
    for (size_t at = 0; at < COUNT(folders); at++) {
        dataset = stk_from_path(temporary_path("%s", folders[at][0]), NULL);
        assert_string_equal(stk_ds_format(dataset), folders[at][1]);
        stk_ds_release(dataset);
    }
}

static void fields_are_found_by_path(void **state)
{
    (void)state;
    const char *content = "{\"ids\": [1, 2, 3], \"m\": {\"p\": [0.5, 2], \"tags\": [\"y\", "
                          "\"x\"]}, \"a.b\": true, \"c\": \"y\"}\n"
                          "{\"ids\": [], \"m\": {\"p\": [1, -1e1], \"tags\": []}, \"a.b\": false, "
                          "\"c\": \"z\", \"d\": 1}\n"
                          "{\"ids\": [7, 2147483648], \"c\": \"x\"}\n";
    const stk_files_opts *opts =
        WITH(.fields = NAMES("tokens=ids:i32", "p=m.p.1:f32", "tags=m.tags:multi", "flag=a.b:i32",
                             "label=c"));
    assert_lines(content, opts,
                 "1 2 3|2|1 1 0|1|1\n|-10|0 0 0|0|2\n"
                 "!f:3 field \"tokens\": 2147483648 does not fit the type i32\n");
    stk_dataset *dataset = open_content(content, opts);
    assert_field(dataset, "tokens", STK_I32, 1, STK_DIM_ANY, STK_CONTENT_PLAIN);
    assert_string_equal(stk_ds_unused_key(dataset, 0), "d");
    assert_null(stk_ds_unused_key(dataset, 1));
    stk_ds_release(assert_classes(dataset, NAMES("x", "y", "z")));
    assert_refused(open_content(content, WITH(.fields = NAMES("x=m.q"))), STK_E_INVALID,
                   "no value \"m.q\"; the keys there are \"p\", \"tags\"");
    assert_refused(open_content(content, WITH(.fields = NAMES("x=m"))), STK_E_DATA, "flat list");
}

static void values_can_name_files(void **state)
{
    (void)state;
    blob array = {0};
    write_text(temporary_path("pictures/a.jpg"), "A");
    write_text(temporary_path("elsewhere/pictures/a.jpg"), "B");
    save(npy_of(&array, "2,", 2), "row.npy");
    assert_lines("{\"a\": \"pictures\\/a.jpg\", \"b\": \"row.npy\"}\n{\"a\": 1}\n",
                 WITH(.fields = NAMES("image=a", "row=b:npy")),
                 "A|1 2\n!f:2 field \"image\": the value is not the name of one file\n");
    assert_lines("{\"a\": \"pictures/a.jpg\"}\n",
                 WITH(.fields = NAMES("image=a"), .root = temporary_path("elsewhere")), "B\n");
    assert_shows(open_content("{\"a\": \"b.jpg\"}\n", WITH(.fields = NAMES("image=a"))),
                 "b.jpg does not exist");
}

static void a_guess_is_never_silent(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"{\"id\": \"0123456789\", \"the body\": \"a b\", \"label\": 1}",
         "pass --field 'text=the body' --field label=label"},
        {"{\"input_ids\": [1, 2]}", "pass --field 'tokens=input_ids:i32[]'"},
        {"{\"file_name\": \"a.png\"}", "pass --field image=file_name"},
        {"{\"messages\": [{}]}", "the keys there are \"messages\""},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        assert_refused(open_content(cases[at][0], NULL), STK_E_INVALID, cases[at][1]);
    }
    const char *rival = "{\"text\": \"a\", \"body\": \"b c d\"}\n";
    assert_refused(open_content(rival, WITH(.strict = 1)), STK_E_DATA, "pass --field text=body");
    assert_refused(OPEN(save_gzip(rival, "f"), .strict = 1), STK_E_DATA, "pass --field text=body");
    assert_lines(rival, WITH(.strict = 1, .data_key = "body"), "b c d\n");
    assert_lines("{\"text\": \"a\", \"url\": \"example/page\"}\n", WITH(.strict = 1), "a\n");
}

static void a_stray_spelling_of_a_class_is_named(void **state)
{
    (void)state;
    const char *const strays[] = {"POS", "pos.", " pos", "\\uff50os"};
    for (size_t at = 0; at < COUNT(strays); at++) {
        char content[100];
        snprintf(content, sizeof content,
                 "{\"text\": \"\", \"label\": \"pos\"}\n{\"text\": \"\", \"label\": \"%s\"}",
                 strays[at]);
        assert_refused(open_content(content, WITH(.strict = 1)), STK_E_DATA, "nearly alike");
    }
    assert_lines("{\"text\": \"\", \"label\": \"a\"}\n{\"text\": \"\", \"label\": \"A\"}",
                 WITH(.strict = 1), "|1\n|0\n");
}

static void a_label_is_a_class(void **state)
{
    (void)state;
    const char *named =
        "{\"text\": \"a\", \"label\": \"pos\"}\n{\"text\": \"b\", \"label\": \"neg\"}\n";
    const char *numbered = "{\"text\": \"a\", \"label\": 2}\n{\"text\": \"b\", \"label\": 0}\n";
    assert_lines(named, NULL, "a|1\nb|0\n");
    assert_lines(named, WITH(.label_key = "none"), "a\nb\n");
    assert_lines(numbered, NULL, "a|2\nb|0\n");
    assert_lines("{\"text\": \"a\", \"label\": -1}\n", NULL, "a\n");
    assert_renders(stk_from_path(save_to_pipe(blob_of(numbered)), NULL), "a|2\nb|0\n");
    assert_renders(assert_note(stk_from_path(save_to_pipe(blob_of(named)), NULL), "--classes"),
                   "a\nb\n");
    assert_renders(assert_note(open_content("{\"text\": \"a\", \"label\": 0.5}", NULL), "f32"),
                   "a\n");

    stk_dataset *train = open_content(numbered, NULL);
    assert_int_equal(stk_ds_class_count(train), 3);
    stk_ds_release(train);
    train = stk_from_path(save_gzip(named, "train.gz"), NULL);
    assert_lines("{\"text\": \"c\", \"label\": \"pos\"}\n", WITH(LIKE(train)), "c|1\n");
    stk_ds_release(train);
}

/* The hole after the lines is one more line, which is too long. */
static void a_huge_file_is_not_parsed_for_a_label(void **state)
{
    (void)state;

    blob file = {0};
    for (int line = 0; line < 3000; line++) {
        append(&file, "{\"text\": \"a\", \"label\": \"pos\"}\n", 30);
    }
    const char *path = save(&file, "huge.jsonl");
    assert_int_equal(truncate(path, 257 << 20), 0);
    stk_dataset *dataset = assert_note(OPEN(path, .max_line_bytes = 100), "--field label=label");
    assert_null(stk_ds_field(dataset, "label"));
    assert_int_equal(stk_ds_length(dataset), 3001);
    stk_ds_release(dataset);
}

static void several_files_resume(void **state)
{
    (void)state;
    const char *const parts[] = {TWO, "", "{\"text\": \n\n{\"text\": \"three\"}"};
    for (size_t at = 0; at < COUNT(parts); at++) {
        char name[64];
        snprintf(name, sizeof name, "plain/%zu.jsonl", at);
        write_text(temporary_path("%s", name), parts[at]);
        snprintf(name, sizeof name, "packed/%zu.json.gz", at);
        save_gzip(parts[at], name);
    }
    write_text(temporary_path("plain/dataset_info.json"), "{\n  \"splits\": 1\n}\n");
    const char *const paths[] = {"plain", "plain/{0..2}.jsonl", "packed"};
    for (size_t at = 0; at < COUNT(paths); at++) {
        const char *path = temporary_path("%s", paths[at]);
        assert_samples(stk_from_path(path, NULL), "one two ! three ");
        assert_reported(at < 2 ? "2.jsonl:1" : "2.json.gz:1");
        assert_resumes(stk_from_path(path, NULL), "one two three ");
        assert_samples(through_json(stk_from_path(path, NULL)), "one two ! three ");
    }
    stk_dataset *stream = stk_from_path(temporary_path("packed"), NULL);
    assert_non_null(stk_ds_field(stk_ds_source_at(stream, 0), "text"));
    assert_null(stk_ds_source_at(stream, 1));
    assert_non_null(stk_ds_file(stream, 2));
    assert_false(shares_state(stream, OPEN(temporary_path("packed"), .shuffle_shards = 1)));
    write_text(temporary_path("plain/test.jsonl"), TWO);
    assert_refused(stk_from_path(temporary_path("plain"), NULL), STK_E_INVALID,
                   "more than one set");
}

static void compressed_files_can_be_shuffled(void **state)
{
    (void)state;
    for (int letter = 'a'; letter <= 'h'; letter++) {
        char name[64];
        char content[64];
        snprintf(name, sizeof name, "many/%d.jsonl.gz", letter);
        snprintf(content, sizeof content, "{\"text\": \"%c\"}\n", letter);
        save_gzip(content, name);
    }
    char order[17];
    snprintf(order, sizeof order, "%s",
             samples_of(OPEN(temporary_path("many"), .shuffle_shards = 1)));
    assert_string_not_equal(order, "a b c d e f g h ");
    for (int letter = 'a'; letter <= 'h'; letter++) {
        assert_non_null(strchr(order, letter));
    }
    assert_resumes(OPEN(temporary_path("many"), .shuffle_shards = 1), order);
}

static void a_truncated_stream_gives_what_it_has(void **state)
{
    (void)state;
    blob *file = gzipped(blob_of(TWO));
    file->size -= 4;
    assert_samples(stk_from_path(save(file, "cut.gz"), NULL), "one two ! ");
    assert_reported("cut.gz:3");
    assert_reported("truncated");
}

static void the_index_is_cached(void **state)
{
    (void)state;
    const char *path =
        write_text(temporary_path("f"), "{\"text\": \"a\", \"label\": \"x\"}\n\n{}\n");
    const char *cache = temporary_path("cache");
    for (int time = 0; time < 2; time++) {
        const char *bad = "!f:3 the JSON has no value \"text\"\n";
        assert_shows(OPEN(path, .index_cache = cache, .label_key = "none"), bad);
        stk_dataset *dataset = OPEN(path, .index_cache = cache, .label_key = "label");
        assert_shows(assert_classes(dataset, NAMES("x")), "a|0\n!f:3");
        assert_int_equal(access(cache, F_OK), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_as_people_save_them),
        cmocka_unit_test(nul_is_a_character),
        cmocka_unit_test(a_broken_line_is_a_bad_sample),
        cmocka_unit_test(long_files_and_long_lines),
        cmocka_unit_test(other_json_is_refused_with_the_cause),
        cmocka_unit_test(other_formats_keep_their_files),
        cmocka_unit_test(fields_are_found_by_path),
        cmocka_unit_test(values_can_name_files),
        cmocka_unit_test(a_guess_is_never_silent),
        cmocka_unit_test(a_stray_spelling_of_a_class_is_named),
        cmocka_unit_test(a_label_is_a_class),
        cmocka_unit_test(a_huge_file_is_not_parsed_for_a_label),
        cmocka_unit_test(several_files_resume),
        cmocka_unit_test(compressed_files_can_be_shuffled),
        cmocka_unit_test(a_truncated_stream_gives_what_it_has),
        cmocka_unit_test(the_index_is_cached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
