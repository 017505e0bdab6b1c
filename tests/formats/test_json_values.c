/* The values that the walker finds in seeded random lines, against those from Jansson's tree. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/random.h"
#include "pipeline/sources/fields/json_value.h"
#include "pipeline/sources/jsonl/line_value.h"
#include "tests/records/fixtures.h"

#define PICK(items) ((items)[draw(COUNT(items))])

enum {
    LINES = 5000,
    DEEPEST = 3
};

static size_t draw(size_t count)
{
    static uint64_t counter;
    return stki_mix(++counter) % count;
}

static void put(blob *line, const char *text)
{
    static const char *const spaces[] = {"", "", "", " ", "\t "};
    const char *space = PICK(spaces);
    append(line, space, strlen(space));
    append(line, text, strlen(text));
}

static void put_string(blob *line)
{
    static const char *const pieces[] = {"a",
                                         "seven..",
                                         "exactly8",
                                         "\\\\",
                                         "\\\"",
                                         "\\n",
                                         "\\/",
                                         "\\b\\f\\r\\t",
                                         "\\u0000",
                                         "\\u007F",
                                         "\\u07ff",
                                         "\\uFFFF",
                                         "\\ud7ff",
                                         "\\ue000",
                                         "\\ud800\\udc00",
                                         "\\udbff\\udfff",
                                         "\xc3\xa9",
                                         "\xf0\x9f\x98\x80",
                                         "\xdc\xa0",
                                         "]}",
                                         "{[,:",
                                         "\x7f",
                                         "!"};
    put(line, "\"");
    for (size_t left = draw(12); left > 0; left--) {
        const char *piece = PICK(pieces);
        append(line, piece, strlen(piece));
    }
    append(line, "\"", 1);
}

static void put_value(blob *line, size_t kind, int depth);

static void put_object(blob *line, int depth)
{
    static const char *const keys[] = {"\"a\"", "\"b\"", "\"a.b\"", "\"\\u0061\"", "\"0\"", "\"\""};
    put(line, "{");
    for (size_t left = draw(5); left > 0; left--) {
        put(line, PICK(keys));
        put(line, ":");
        put_value(line, draw(7), depth + 1);
        put(line, left > 1 ? "," : "");
    }
    put(line, "}");
}

static void put_value(blob *line, size_t kind, int depth)
{
    static const char *const numbers[] = {"0",
                                          "-0",
                                          "50256",
                                          "-7",
                                          "0.1",
                                          "-2.5E-3",
                                          "1e2",
                                          "9223372036854775807",
                                          "-9223372036854775808",
                                          "9223372036854775808",
                                          "0.30000000000000004",
                                          "NaN"};
    static const char *const words[] = {"true", "false", "true", "null"};
    if (kind < 2 || depth > DEEPEST) {
        put_string(line);
    } else if (kind < 4) {
        put(line, kind == 2 ? PICK(numbers) : PICK(words));
    } else if (kind == 4) {
        put_object(line, depth);
    } else {
        size_t usual = draw(5);
        put(line, "[");
        for (size_t left = draw(5); left > 0; left--) {
            put_value(line, draw(8) ? usual : draw(7), depth + 1);
            put(line, left > 1 ? "," : "");
        }
        put(line, "]");
    }
}

static void assert_same_value(const stki_stored *ours, const stki_stored *theirs)
{
    assert_int_equal(ours->dtype, theirs->dtype);
    assert_int_equal(ours->count, theirs->count);
    assert_int_equal(ours->is_list, theirs->is_list);
    if (ours->dtype) {
        assert_memory_equal(ours->items, theirs->items,
                            (size_t)ours->count * stk_dtype_size(ours->dtype));
    }
    for (int64_t at = 0; at < ours->count && !ours->dtype; at++) {
        assert_true(stki_span_equals(((const stki_span *)ours->items)[at],
                                     ((const stki_span *)theirs->items)[at]));
    }
}

/* Gives the number of values that both found. */
static int compare(stki_span line, stki_json_document *document)
{
    static const char *const paths[] = {"a", "b", "a.b", "a.0", "b.a", "b.1.a", "b.a.b", "0"};
    stki_line_memory memory = {0};
    stki_failure failure;
    int found = 0;
    for (size_t at = 0; at < COUNT(paths); at++) {
        stki_span text;
        stki_stored ours;
        stki_stored theirs;
        bool is_found = stki_line_find(line, paths[at], &text, &failure) == STK_OK &&
                        stki_line_decode(text, &memory, &ours, &failure) == STK_OK;
        if (is_found !=
            (stki_json_document_find(document, paths[at], &theirs, &failure) == STK_OK)) {
            fail_msg("they differ on %s in %.*s", paths[at], (int)line.size, line.data);
        }
        if (is_found) {
            assert_same_value(&ours, &theirs);
            found++;
        }
    }
    stki_arena_free(&memory.arena);
    return found;
}

static void random_lines_agree_with_jansson(void **state)
{
    (void)state;
    int found = 0;
    for (int number = 0; number < LINES; number++) {
        blob line = {0};
        put_object(&line, 0);
        stki_span text = stki_json_skip_space((stki_span){(char *)line.data, line.size});
        stki_json_document document = {0};
        stki_failure failure;
        if (stki_json_document_parse(&document, text, &failure) != STK_OK) {
            fail_msg("%s in %.*s", failure.cause, (int)text.size, text.data);
        }
        assert_int_equal(stki_line_check(text, &failure), STK_OK);
        found += compare(text, &document);
        text.size = draw(text.size);
        assert_int_equal(stki_line_check(text, &failure), STK_E_DATA);
        stki_json_document_free(&document);
        free(line.data);
    }
    assert_true(found > LINES / 2);
}

/* Every byte of ASCII at every place in a word, by itself and after a backslash. */
static void strings_are_refused_as_by_jansson(void **state)
{
    (void)state;
    for (int trial = 0; trial < 2 * 20 * STKI_ASCII_END; trial++) {
        char line[] = "{\"a\":\"0123456789abcdef012345\"}";
        char *place = line + strlen("{\"a\":\"") + trial / 2 % 20;
        place[0] = '\\';
        place[trial % 2] = (char)(trial / 40);
        const stki_span text = {line, sizeof line - 1};
        stki_json_document document = {0};
        stki_line_memory memory = {0};
        stki_failure failure;
        stki_span value;
        if (stki_json_document_parse(&document, text, &failure) == STK_OK) {
            assert_int_equal(compare(text, &document), 1);
        } else if (stki_line_find(text, "a", &value, &failure) == STK_OK) {
            assert_int_equal(stki_line_decode(value, &memory, &(stki_stored){0}, &failure),
                             STK_E_DATA);
        }
        stki_arena_free(&memory.arena);
        stki_json_document_free(&document);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_lines_agree_with_jansson),
        cmocka_unit_test(strings_are_refused_as_by_jansson),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
