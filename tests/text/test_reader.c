/* Encodings, line ends, limits and numbers. */
#include <iconv.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/random.h"
#include "lib/text/number.h"
#include "lib/text/reader.h"
#include "lib/text/words.h"
#include "tests/text/render.h"

#define MARK "\xef\xbb\xbf"

static const char *write_encoded(const char *text, const char *encoding)
{
    char encoded[1024];
    char *input = (char *)text;
    char *output = encoded;
    size_t left = strlen(text);
    size_t room = sizeof encoded;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    REQUIRE(converter != (iconv_t)-1);
    assert_int_equal(iconv(converter, &input, &left, &output, &room), 0);
    iconv_close(converter);
    return write_file(temporary_path("encoded"), encoded, sizeof encoded - room);
}

static void assert_text(const char *path, const char *expected, size_t size)
{
    stki_text text;
    stki_failure failure;
    REQUIRE(stki_text_load(path, STKI_DEFAULT_LINE_LIMIT, &text, &failure) == STK_OK);
    assert_int_equal(text.size, size);
    assert_memory_equal(text.data, expected, size);
    stki_text_free(&text);

    size_t stored_size;
    char *stored = read_file(path, &stored_size);
    text.data = malloc(stki_encoding_bound(stored_size));
    assert_int_equal(stki_text_decode((stki_span){stored, stored_size}, &text, &failure), STK_OK);
    assert_int_equal(text.size, size);
    assert_memory_equal(text.data, expected, size);
    stki_text_free(&text);
    free(stored);
}

#define ASSERT_TEXT(path, expected) assert_text(path, expected, sizeof(expected) - 1)

static void line_ends_become_one_kind(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "a\n\nb\n", "a\r\n\r\nb\r\n", "a\r\rb\r",     "a\n\r\nb\r",
        "a\n\nb",   MARK "a\n\nb\n",  "a\n\nb\n\x1a", MARK "a\n\n" MARK "b\n",
    };
    for (size_t at = 0; at < COUNT(spellings); at++) {
        ASSERT_TEXT(write_text(temporary_path("ends"), spellings[at]), "a\n\nb\n");
    }
}

static void unicode_encodings_agree(void **state)
{
    (void)state;
    static const char *const texts[] = {"1\tcaf\u00e9 \U0001f600\n0\tplain\n",
                                        "1\t\u043e\u0447\u0435\u043d\u044c\u0445\u043e\u0440\n",
                                        "\u4f60\u597d\u4e16\u754c\n\u8c22\u8c22\u4f60\u4eec\n"};
    static const char *const encodings[] = {"UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"};
    for (size_t text = 0; text < COUNT(texts); text++) {
        char marked[128];
        snprintf(marked, sizeof marked, MARK "%s", texts[text]);
        for (size_t at = 0; at < COUNT(encodings); at++) {
            assert_text(write_encoded(marked, encodings[at]), texts[text], strlen(texts[text]));
            if (strncmp(encodings[at], "UTF-16", strlen("UTF-16")) == 0) {
                assert_text(write_encoded(texts[text], encodings[at]), texts[text],
                            strlen(texts[text]));
            }
        }
    }
}

static void windows_1252_matches_iconv(void **state)
{
    (void)state;
    static const char text[] = "\u20ac\u201a\u0192\u201e\u2026\u2020\u2021\u02c6\u2030\u0160\u2039"
                               "\u0152\u017d\u2018\u2019\u201c\u201d\u2022\u2013\u2014\u02dc\u2122"
                               "\u0161\u203a\u0153\u017e\u0178 caf\u00e9 \u00ff\n";
    ASSERT_TEXT(write_encoded(text, "CP1252"), text);
    assert_string_equal(
        render(assert_note(open_content("1\tcaf\xe9 noir\n", NULL), "read as Windows-1252")),
        "caf\u00e9 noir|1\n");
}

static void the_gaps_in_windows_1252_are_latin_1(void **state)
{
    (void)state;
    ASSERT_TEXT(write_text(temporary_path("gaps"), "a\x81\x8d\x8f\x90\x80\x9d"),
                "a\xc2\x81\xc2\x8d\xc2\x8f\xc2\x90\u20ac\xc2\x9d\n");
}

static void named_encodings_convert_or_say_why_not(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        const char *stored;
        stk_status status;
        const char *expected;
    } cases[] = {
        {"shift_jis", " \x93\xfa\x96\x7b\r\n", STK_OK, " \u65e5\u672c\r\n"},
        {"CP1258", "cafe", STK_OK, "cafe"},
        {"shift_jis", "ab\x93", STK_E_DATA, "as shift_jis from byte 2 on"},
        {"Windows-1252", "a\x81", STK_E_DATA, "from byte 1 on"},
        {"klingon", "a", STK_E_UNSUPPORTED, "no encoding \"klingon\""},
        {"", "a", STK_E_UNSUPPORTED, "no encoding \"\""},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        char output[64] = "";
        size_t size = 0;
        stki_failure failure;
        assert_int_equal(stki_encoding_convert((stki_encoding){.name = cases[at].name},
                                               stki_span_of(cases[at].stored), output, &size,
                                               &failure),
                         cases[at].status);
        if (cases[at].status == STK_OK) {
            assert_string_equal(output, cases[at].expected);
            assert_int_equal(size, strlen(output));
        } else {
            assert_non_null(strstr(failure.cause, cases[at].expected));
        }
    }
}

static void a_nul_does_not_make_it_utf16(void **state)
{
    (void)state;
    static const char text[] = "1\tsome words to be read\0\n0\tand a few more of them, too\n";
    ASSERT_TEXT(write_file(temporary_path("nul"), text, sizeof text - 1), text);
}

static void damage_spoils_only_its_line(void **state)
{
    (void)state;
    assert_reads("text", "1\tcaf\u00e9 cr\u00e8me\n0\tbad \xff byte\n", NULL,
                 "caf\u00e9 cr\u00e8me|1\n"
                 "!f:2 the text is not in the file's encoding, from \"? byte\" on\n");
    static const char lone_surrogate[] = "\xff\xfe"
                                         "a\0\x00\xd8\n\0"
                                         "b\0";
    ASSERT_TEXT(write_file(temporary_path("lone"), lone_surrogate, sizeof lone_surrogate - 1),
                "a\xff\nb\n");
}

static void long_lines_and_binary_data_are_refused(void **state)
{
    (void)state;
    const stk_files_opts *opts = STK_OPTS(stk_files_opts, .max_line_bytes = 5);
    assert_reads("table", "1.5,0\r\n2.5,1\r\n", opts, "1.5|0\n2.5|1\n");
    assert_refused(open_content("1.5,0\r\n2.25,1\r\n", opts), STK_E_DATA,
                   "f:2: the line is longer than the limit of 5 bytes");
    assert_refused(open_content("\1\2\3\4\5\6", STK_OPTS(stk_files_opts, .format = "table")),
                   STK_E_DATA, "binary");
    assert_refused(open_content("\n  \n", NULL), STK_E_DATA, "empty");
}

static void gzip_and_pipes_are_indexed(void **state)
{
    (void)state;
    enum {
        ROWS = 30000
    };
    const char *path = temporary_path("rows.csv.gz");
    gzFile file = gzopen(path, "wb1");
    for (int row = 0; row < ROWS; row++) {
        gzprintf(file, "%d.5,%d\r\n", row, row % 2);
    }
    gzclose(file);
    stk_dataset *dataset = stk_from_path(path, NULL);
    assert_true(stk_ds_is_indexed(dataset));
    assert_int_equal(stk_ds_length(dataset), ROWS);
    assert_string_equal(render(stk_ds_skip(dataset, ROWS - 1)), "29999.5|1\n");

    static const char content[] = "0.5,1\n1.5,0\n";
    int ends[2];
    REQUIRE(pipe(ends) == 0 && write(ends[1], content, strlen(content)) > 0);
    close(ends[1]);
    char pipe_path[64];
    snprintf(pipe_path, sizeof pipe_path, "/dev/fd/%d", ends[0]);
    dataset = stk_from_path(pipe_path, NULL);
    close(ends[0]);
    assert_string_equal(render(stk_ds_repeat(dataset, 2)), "0.5|1\n1.5|0\n0.5|1\n1.5|0\n");
}

static void class_files_go_through_the_reader(void **state)
{
    (void)state;
    stk_classes *classes;
    const char *path = write_encoded(MARK "caf\u00e9\r\ntea", "UTF-16BE");
    REQUIRE(stk_classes_load(path, &classes, NULL) == STK_OK);
    assert_int_equal(stk_classes_find(classes, "caf\u00e9"), 0);
    assert_int_equal(stk_classes_find(classes, "tea"), 1);
    stk_classes_free(classes);

    /* Folders can have such names, and a saved map must give back their very bytes. */
    static const char *const names[] = {"caf\xe9", "\1\2\3\4", MARK "x", "\\x41"};
    REQUIRE(stk_classes_create(names, COUNT(names), &classes, NULL) == STK_OK);
    assert_int_equal(stk_classes_save(classes, path, NULL), STK_OK);
    stk_classes_free(classes);
    REQUIRE(stk_classes_load(path, &classes, NULL) == STK_OK);
    for (size_t at = 0; at < COUNT(names); at++) {
        assert_string_equal(stk_classes_name(classes, (int64_t)at), names[at]);
    }
    stk_classes_free(classes);
}

static void numbers_match_strtod(void **state)
{
    (void)state;
    stki_random random = {1};
    for (int round = 0; round < 20000; round++) {
        char text[512];
        double value = (stki_random_uniform(&random) - 0.5) *
                       pow(10, (double)stki_random_below(&random, 80) - 40);
        int digits = (int)stki_random_below(&random, 60);
        snprintf(text, sizeof text, round % 2 ? "%.*e" : "%.*f", digits, value);
        REQUIRE(stki_number_parse(stki_span_of(text), STKI_PLAIN_NUMBERS, &value));
        assert_true(value == strtod(text, NULL));
    }
}

/* Every other number lies right between two floats, where rounding twice could go wrong. */
static void floats_round_as_the_nearest_double_does(void **state)
{
    (void)state;
    stki_random random = {2};
    for (int round = 0; round < 100000; round++) {
        float near = (float)((stki_random_uniform(&random) - 0.5) *
                             pow(10, (double)stki_random_below(&random, 16) - 7));
        double value = round % 2 ? near : ((double)near + nextafterf(near, INFINITY)) / 2;
        char text[128];
        int digits = (int)stki_random_below(&random, 24);
        snprintf(text, sizeof text, round % 4 < 2 ? "%.*e" : "%.*f", digits, value);
        float parsed;
        assert_null(stki_number_parse_f32(stki_span_of(text), STKI_PLAIN_NUMBERS, &parsed));
        float expected = (float)strtod(text, NULL);
        assert_memory_equal(&parsed, &expected, sizeof parsed);
    }
}

static void a_word_reads_as_its_bytes_do(void **state)
{
    (void)state;
    static const char bytes[] = "0123456789012345678901234567890..--/:e, \xb0";
    stki_random random = {3};
    int accepted = 0;
    for (int round = 0; round < 200000; round++) {
        char text[24];
        for (size_t at = 0; at < sizeof text; at++) {
            text[at] = bytes[stki_random_below(&random, sizeof bytes)];
        }
        stki_span cell = {text, stki_random_below(&random, 11)};
        double quick;
        double slow;
        if (stki_word_number(cell, round % 2, &quick)) {
            REQUIRE(
                stki_number_parse(cell, (stki_number_style){round % 2 ? '.' : ',', false}, &slow));
            assert_memory_equal(&quick, &slow, sizeof quick);
            accepted++;
        }
        uint32_t readings = stki_number_readings(cell, &quick);
        bool has_point = stki_number_parse(cell, (stki_number_style){'.', true}, &slow);
        assert_int_equal((readings & STKI_READS_WITH_POINT) != 0, has_point);
        assert_true(!has_point || quick == slow);
        assert_int_equal((readings & STKI_READS_WITH_COMMA) != 0,
                         stki_number_parse(cell, (stki_number_style){',', true}, &slow));
    }
    assert_true(accepted > 40000);
}

static void only_numbers_parse(void **state)
{
    (void)state;
    static const char *const others[] = {"",      "-",      ".",    "e5",      "1e",        "1e+",
                                         "--1",   "1-",     "0x10", "nan",     "inf",       "1 2",
                                         "1.2.3", "1,23,4", "12%",  "0,123.5", "1234,567.5"};
    for (size_t at = 0; at < COUNT(others); at++) {
        double value;
        assert_int_equal(stki_number_readings(stki_span_of(others[at]), &value), 0);
    }
    float value;
    assert_null(stki_number_parse_f32(stki_span_of("3.4028235e38"), STKI_PLAIN_NUMBERS, &value));
    assert_true(isfinite(value));
    assert_non_null(stki_number_parse_f32(stki_span_of("3.5e38"), STKI_PLAIN_NUMBERS, &value));
    assert_non_null(
        stki_number_parse_f32(stki_span_of("1e99999999999999999999"), STKI_PLAIN_NUMBERS, &value));
}

static void the_locale_changes_nothing(void **state)
{
    (void)state;
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) {
        skip();
    }
    stk_dataset *dataset = open_content("0.12345678901234567890,2.5\n1e-30,-0.5\n", NULL);
    setlocale(LC_ALL, "C");
    assert_string_equal(render(dataset), "0.1234568|2.5\n1e-30|-0.5\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(line_ends_become_one_kind),
        cmocka_unit_test(unicode_encodings_agree),
        cmocka_unit_test(windows_1252_matches_iconv),
        cmocka_unit_test(the_gaps_in_windows_1252_are_latin_1),
        cmocka_unit_test(named_encodings_convert_or_say_why_not),
        cmocka_unit_test(a_nul_does_not_make_it_utf16),
        cmocka_unit_test(damage_spoils_only_its_line),
        cmocka_unit_test(long_lines_and_binary_data_are_refused),
        cmocka_unit_test(gzip_and_pipes_are_indexed),
        cmocka_unit_test(class_files_go_through_the_reader),
        cmocka_unit_test(numbers_match_strtod),
        cmocka_unit_test(floats_round_as_the_nearest_double_does),
        cmocka_unit_test(a_word_reads_as_its_bytes_do),
        cmocka_unit_test(only_numbers_parse),
        cmocka_unit_test(the_locale_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
