/* The rule for labels, class maps and their files, brace ranges and the protobuf reader. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/sources/common/braces.h"
#include "pipeline/sources/common/protobuf.h"
#include "pipeline/sources/labels/labels.h"
#include "tests/formats/samples.h"

static stki_failure failure;

static void assert_names(const stk_classes *classes, const char *const *names)
{
    int64_t label = 0;
    for (; names[label]; label++) {
        assert_string_equal(stk_classes_name(classes, label), names[label]);
        assert_int_equal(stk_classes_find(classes, names[label]), label);
    }
    assert_int_equal(stk_classes_count(classes), label);
    assert_null(stk_classes_name(classes, label));
}

/* `names` is NULL if the labels should be used as stored. */
static void assert_rule(stki_labels *labels, const char *const *texts, const int64_t *values,
                        const char *const *names)
{
    int32_t ids[16];
    for (size_t index = 0; texts[index]; index++) {
        assert_int_equal(
            stki_labels_add(labels, texts[index], strlen(texts[index]), &ids[index], &failure), 0);
    }
    assert_int_equal(stki_labels_finish(labels, &failure), STK_OK);
    for (size_t index = 0; texts[index]; index++) {
        assert_int_equal(stki_labels_value(labels, ids[index]), values[index]);
    }
    if (names) {
        assert_names(stki_labels_classes(labels), names);
    } else {
        assert_null(stki_labels_classes(labels));
    }
    stki_labels_free(labels);
}

static void test_whole_numbers_stay(void **state)
{
    (void)state;
    assert_rule(stki_labels_new(NULL, false),
                NAMES("7", "0", "+7", "3.0", "1e2", "9007199254740993"),
                SHAPE(7, 0, 7, 3, 100, 9007199254740993), NULL);
}

static void test_other_numbers_sort_by_value(void **state)
{
    (void)state;
    assert_rule(stki_labels_new(NULL, false), NAMES("+1", "-1", "1", "1.0", "10", "2.5", "-1"),
                SHAPE(1, 0, 1, 1, 3, 2, 0), NAMES("-1", "1", "2.5", "10"));
}

static void test_words_and_names_sort_by_bytes(void **state)
{
    (void)state;
    assert_rule(stki_labels_new(NULL, false), NAMES("b", "2", "B", "10", "nan", "2.0", "\xc3\xa9"),
                SHAPE(3, 1, 2, 0, 4, 1, 5), NAMES("10", "2", "B", "b", "nan", "\xc3\xa9"));
    assert_rule(stki_labels_new(NULL, true), NAMES("2", "10", "02"), SHAPE(2, 1, 0),
                NAMES("02", "10", "2"));
}

static void test_given_map(void **state)
{
    (void)state;
    stk_classes *given = make_classes(NAMES("dog", "1", "-1"));
    assert_rule(stki_labels_new(given, false), NAMES("-1.0", "+1", "dog"), SHAPE(2, 1, 0),
                NAMES("dog", "1", "-1"));
    stki_labels *labels = stki_labels_new(given, true);
    int32_t id;
    assert_int_equal(stki_labels_add(labels, "01", 2, &id, &failure), STK_E_DATA);
    assert_contains(failure.cause, "\"01\" is not in");
    assert_int_equal(stki_labels_add(labels, "", 0, &id, &failure), STK_E_DATA);
    stki_labels_free(labels);

    int64_t label;
    assert_int_equal(stki_label_parse(given, "dogs", 3, &label, &failure), STK_OK);
    assert_int_equal(label, 0);
    assert_int_equal(stki_label_parse(given, "do", 2, &label, &failure), STK_E_DATA);
    assert_int_equal(stki_label_from_integer(given, -1, &label, &failure), STK_OK);
    assert_int_equal(label, 2);
    assert_int_equal(stki_label_from_integer(NULL, -1, &label, &failure), STK_E_DATA);
    assert_contains(failure.cause, "give a class map");
    stk_classes_free(given);
}

static void test_many_labels_keep_their_ids(void **state)
{
    (void)state;
    const int32_t count = 5000;
    stki_labels *labels = stki_labels_new(NULL, false);
    for (int32_t step = 0; step < 2 * count; step++) {
        int32_t id;
        assert_int_equal(stki_labels_add_integer(labels, -(step % count), &id, &failure), STK_OK);
        assert_int_equal(id, step % count);
    }
    assert_int_equal(stki_labels_finish(labels, &failure), STK_OK);
    for (int32_t id = 0; id < count; id++) {
        assert_int_equal(stki_labels_value(labels, id), count - 1 - id);
    }
    stki_labels_free(labels);
}

static void test_saved_map_keeps_any_name(void **state)
{
    (void)state;
    const char *const *names = NAMES("z", " a\\n ", "two\r\nlines");
    const char *path = temporary_path("classes");
    stk_classes *classes = make_classes(names);
    assert_int_equal(stk_classes_save(classes, path, NULL), STK_OK);
    stk_classes_free(classes);
    size_t size;
    char *text = read_file(path, &size);
    assert_string_equal(text, "# stoker classes 1 3\nz\n a\\\\n \ntwo\\r\\nlines\n");
    assert_int_equal(stk_classes_load(path, &classes, NULL), STK_OK);
    assert_names(classes, names);
    stk_classes_free(classes);

    for (size_t cut = strlen("# stoker classes "); cut < size; cut++) {
        assert_int_equal(stk_classes_load(write_file(path, text, cut), &classes, NULL), STK_E_DATA);
    }
    free(text);
}

static void test_plain_map(void **state)
{
    (void)state;
    stk_classes *classes;
    const char *path =
        write_text(temporary_path("plain"), "\xef\xbb\xbftabby cat \r\na\\b\r\n\r\n");
    assert_int_equal(stk_classes_load(path, &classes, NULL), STK_OK);
    assert_names(classes, NAMES("tabby cat", "a\\b"));
    stk_classes_free(classes);
    write_file(path, "\xff\xfex\0\n\0y\0", 8);
    assert_int_equal(stk_classes_load(path, &classes, NULL), STK_OK);
    assert_names(classes, NAMES("x", "y"));
    stk_classes_free(classes);
}

static void assert_map_refused(const char *path, stk_status status, const char *text)
{
    stk_classes *classes;
    stk_error *error;
    assert_int_equal(stk_classes_load(path, &classes, &error), status);
    assert_null(classes);
    assert_error(error, status, text);
    assert_error(error, status, path);
    stk_error_free(error);
}

static void test_bad_maps(void **state)
{
    (void)state;
    const char *path = temporary_path("bad");
    assert_map_refused(path, STK_E_IO, "cannot open");
    assert_map_refused(write_text(path, ""), STK_E_DATA, "no names");
    assert_map_refused(write_text(path, "a\n\nb\n"), STK_E_DATA, "line 2 is blank");
    assert_map_refused(write_text(path, "a\nb\na"), STK_E_DATA, "\"a\" is named twice");
    assert_map_refused(write_file(path, "cat\ndog\0s\n", 10), STK_E_DATA, "line 2 is binary");
    assert_map_refused(write_text(path, "# stoker classes 2 x\n"), STK_E_UNSUPPORTED, "version 2");
    assert_map_refused(write_text(path, "# stoker classes 1 1\na\\\n"), STK_E_DATA, "line 2");
    stk_classes *classes;
    assert_int_equal(stk_classes_create(NAMES("a"), 2, &classes, NULL), STK_E_INVALID);
    assert_int_equal(stk_classes_create(NAMES("a"), 0, &classes, NULL), STK_E_INVALID);
    assert_int_equal(stk_classes_save(NULL, path, NULL), STK_E_INVALID);
}

static void assert_expands(const char *pattern, const char *const *expected)
{
    stki_texts paths = {0};
    assert_int_equal(stki_expand_path(pattern, &paths, &failure), STK_OK);
    int64_t count = 0;
    for (; expected[count]; count++) {
        REQUIRE(count < paths.count);
        assert_string_equal(paths.items[count], expected[count]);
    }
    assert_int_equal(paths.count, count);
    stki_texts_free(&paths);
}

static void test_brace_ranges(void **state)
{
    (void)state;
    assert_expands("a{008..10}.tar", NAMES("a008.tar", "a009.tar", "a010.tar"));
    assert_expands("{10..9}", NAMES("10", "9"));
    assert_expands("{0..1}/{{3..4}}", NAMES("0/{3}", "0/{4}", "1/{3}", "1/{4}"));
    assert_expands("{a..b}{1..}{1,2}{1..2", NAMES("{a..b}{1..}{1,2}{1..2"));
    const char *literal = write_text(temporary_path("{1..2}"), "");
    assert_expands(literal, NAMES(literal));
    stki_texts paths = {0};
    assert_int_equal(stki_expand_path("{0..999999999999}{0..999999999999}", &paths, &failure),
                     STK_E_INVALID);
    assert_int_equal(paths.count, 0);
}

static void test_protobuf_fields(void **state)
{
    (void)state;
    static const uint8_t bytes[] = {0x08, 0xac, 0x02, 0x82, 0x01, 2, 'h', 'i', 0x1d, 1, 2, 3, 4};
    const size_t ends[] = {3, 8, sizeof bytes};
    stki_proto_field fields[COUNT(ends) + 1];
    for (size_t size = 0; size <= sizeof bytes; size++) {
        stki_proto message = {bytes, size};
        size_t count = 0;
        while (stki_proto_next(&message, &fields[count])) {
            count++;
        }
        assert_int_equal(count, (size >= ends[0]) + (size >= ends[1]) + (size >= ends[2]));
    }
    assert_int_equal(fields[0].varint, 300);
    assert_int_equal(fields[1].number, 16);
    assert_memory_equal(fields[1].content.data, "hi", 2);
    assert_int_equal(fields[2].wire_type, STKI_WIRE_FIXED32);
    assert_false(stki_proto_next(&(stki_proto){(const uint8_t *)"\0\0", 2}, fields));
    assert_false(stki_proto_next(&(stki_proto){(const uint8_t *)"\x0b\x0c", 2}, fields));
}

static void test_class_count_reads_no_sample(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t count;
    } cases[] = {{"absent.jpg 7\ngone.jpg 3\n", 8},
                 {"absent.jpg cat\ngone.jpg dog\n", 2},
                 {"a,label\n1,0.5\n2,1.25\n", 0}};
    for (size_t index = 0; index < COUNT(cases); index++) {
        stk_dataset *dataset =
            stk_from_path(write_text(temporary_path("count.txt"), cases[index].text), NULL);
        assert_null(stk_ds_error(dataset));
        assert_int_equal(stk_ds_class_count(dataset), cases[index].count);
        stk_ds_release(dataset);
    }
    assert_int_equal(stk_ds_class_count(NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_whole_numbers_stay),
        cmocka_unit_test(test_other_numbers_sort_by_value),
        cmocka_unit_test(test_words_and_names_sort_by_bytes),
        cmocka_unit_test(test_given_map),
        cmocka_unit_test(test_many_labels_keep_their_ids),
        cmocka_unit_test(test_saved_map_keeps_any_name),
        cmocka_unit_test(test_plain_map),
        cmocka_unit_test(test_bad_maps),
        cmocka_unit_test(test_class_count_reads_no_sample),
        cmocka_unit_test(test_brace_ranges),
        cmocka_unit_test(test_protobuf_fields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
