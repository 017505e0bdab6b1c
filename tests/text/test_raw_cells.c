/* Tables that are read as they are, with missing numbers and with words. */
#include <stdio.h>
#include <string.h>

#include "tests/text/render.h"

#define RAW STK_OPTS(stk_files_opts, .raw_cells = 1)

static const char people[] = "id,age,sex,fare,port,label\n"
                             "1,22,male,7.25,S,0\n"
                             "2,,female,NA,C,1\n"
                             "3,?,male,1700000001.5,,0\n"
                             "4,35,\"fe, male\",-inf,S,1\n"
                             "5,36,male,2,S,1\n";
static const char people_cells[] =
    "22 7.25|male~S|0\nnan nan|female~C|1\nnan 1700000001.5|male~|0\n"
    "35 -inf|fe, male~S|1\n36 2|male~S|1\n";

static stk_dataset *assert_warning(stk_dataset *dataset, const char *text)
{
    const char *warning = stk_ds_warning(dataset, 0);
    if (!warning || !strstr(warning, text)) {
        fail_msg("the warning is \"%s\"", warning ? warning : "missing");
    }
    return dataset;
}

static stk_dataset *open_like(const char *training, const char *content, const char *label_column)
{
    stk_dataset *first = stk_from_path(write_text(temporary_path("train"), training), RAW);
    stk_dataset *dataset =
        open_content(content, STK_OPTS(stk_files_opts, .like = stk_ds_files_opts(first),
                                       .label_column = label_column));
    stk_ds_release(first);
    return dataset;
}

static void numbers_may_be_missing_and_words_are_kept(void **state)
{
    (void)state;
    stk_dataset *dataset = open_content(people, RAW);
    assert_null(stk_ds_warning(dataset, 0));
    assert_string_equal(stk_ds_unused_key(dataset, 0), "id");
    assert_null(stk_ds_unused_key(dataset, 1));
    assert_string_equal(stk_ds_files_opts(dataset)->word_columns, "2,4");
    assert_reads("table", people, stk_ds_files_opts(dataset), people_cells);
    assert_string_equal(render(dataset), people_cells);
    assert_reads("table", "a;b;label\n1,5;x;0\n;y;1\n", RAW, "1.5|x|0\nnan|y|1\n");
    assert_reads("table", "a,b,label\n1,cre\xCC\x80me,0\n", RAW, "1|cr\xC3\xA8me|0\n");
    assert_reads("table", "a,b,class\nx,y,p\nz,y,q\n", RAW, "x~y|0\nz~y|1\n");
    assert_reads("libsvm", "1 1:5\n", RAW, "5|0|1\n");
}

static void what_is_not_missing_stays_a_bad_sample(void **state)
{
    (void)state;
    assert_reads("table", "a,b,label\n1e999,x,0\n2,y,\n3,z\n4,x,0\n", RAW,
                 "!f:2 \"1e999\" in column 0 (\"a\") is too large for a 32-bit float\n"
                 "!f:3 the label is empty\n!f:4 the row has 2 cells, not 3: \"3,z\"\n4|x|0\n");
    assert_non_null(
        strstr(render(open_content("a;b;label\n1.234;x;0\n2;y;1\n", RAW)), "ambiguous"));
}

static void a_mixed_column_is_never_silent(void **state)
{
    (void)state;
    const char *stray = "a,b,label\n1,x,0\nn/k,y,1\n3,x,0\n";
    assert_string_equal(
        render(
            assert_warning(open_content(stray, RAW),
                           "f:3: \"n/k\" in column 0 (\"a\") is not a number, and is taken as "
                           "missing (cells like it: 1); for categories, pass --word-columns 0..1")),
        "1|x|0\nnan|y|1\n3|x|0\n");
    assert_reads("table", stray, STK_OPTS(stk_files_opts, .word_columns = "0..1"),
                 "1~x|0\nn/k~y|1\n3~x|0\n");
    assert_refused(open_content(stray, STK_OPTS(stk_files_opts, .raw_cells = 1, .strict = 1)),
                   STK_E_DATA, "n/k");
    const char *dashes = "a,b,label\n-,1,0\n-,2,1\n3,4,0\n";
    stk_ds_release(
        assert_warning(open_content(dashes, RAW),
                       "1 of its 3 values are numbers; for numbers, pass --word-columns none"));
    assert_reads("table", dashes, STK_OPTS(stk_files_opts, .word_columns = "none"),
                 "nan 1|0\nnan 2|1\n3 4|0\n");
}

static void the_columns_can_be_named(void **state)
{
    (void)state;
    const char *table = "a,b,c,label\n1,2,x,0\n,4,y,1\n";
    assert_reads("table", table, STK_OPTS(stk_files_opts, .word_columns = "c,b"),
                 "1|x~2|0\nnan|y~4|1\n");
    assert_reads("table", table, STK_OPTS(stk_files_opts, .raw_cells = 1, .data_columns = "1..2"),
                 "2|x|0\n4|y|1\n");
    assert_reads("text", table,
                 STK_OPTS(stk_files_opts, .raw_cells = 1, .fields = NAMES("data=a,b:f32", "c=c")),
                 "1 2|x\nnan 4|y\n");
    assert_reads("table", table,
                 STK_OPTS(stk_files_opts, .raw_cells = 1, .fields = NAMES("label=a:f32")),
                 "1\n!f:3 field \"label\": column 0 (\"a\") is empty\n");
    assert_refused(open_content(table, STK_OPTS(stk_files_opts, .word_columns = "d")),
                   STK_E_INVALID, "--word-columns: its column is \"d\"");
    assert_refused(open_content(table, STK_OPTS(stk_files_opts, .word_columns = "label")),
                   STK_E_INVALID, "both data and label");
}

static void another_file_keeps_the_kinds_of_the_columns(void **state)
{
    (void)state;
    assert_string_equal(
        render(open_like(people, "label,port,fare,sex,age\n1,,,7,1\n0,,,8,2\n", NULL)),
        "1 nan|7~|1\n2 nan|8~|0\n");
    assert_string_equal(render(open_like(people, "id,age,sex,fare,port\n1,,x,,\n", "none")),
                        "nan nan|x~\n");
    assert_string_equal(render(open_like("a,b,c,class\nx,y,,p\n", "a,b,c\n1,2,3\n", "none")),
                        "1~2\n");
    assert_string_equal(render(open_like("a,b,class\nx,y,p\n", "a,b\nu,v\n", "none")), "u~v\n");
    stk_ds_release(assert_warning(open_like("a,b,label\n1,2,0\n", "a,b,label\nx,2,0\n", NULL),
                                  "\"x\" in column 0"));
}

static void targets_come_in_every_real_type(void **state)
{
    (void)state;
    const char *table = "a,label\n1,1700000001.25\n2,0.5\n";
    assert_reads("table", table, STK_OPTS(stk_files_opts, .label_dtype = STK_F64),
                 "1|1700000001.25\n2|0.5\n");
    const stk_files_opts *like =
        STK_OPTS(stk_files_opts, .format = "arrays", .label_dtype = STK_F16);
    stk_dataset *halves = open_content(table, STK_OPTS(stk_files_opts, .like = like));
    assert_int_equal(stk_ds_field(halves, "label")->dtype, STK_F16);
    assert_string_equal(render(stk_ds_cast(halves, "label", STK_F32, NULL)),
                        "!f:2 the label 1.7e+09 is too large for f16\n2|0.5\n");
}

static void a_header_alone_has_no_rows_whatever_the_options(void **state)
{
    (void)state;
    const stk_files_opts *opts = STK_OPTS(stk_files_opts, .root = "/");
    static const char *const headers[] = {"image,label\n", "path,label", "a,b,label\n\n",
                                          "text\tlabel\n", "id,breed\n", "image,label\n,\n,\n"};
    for (size_t at = 0; at < COUNT(headers); at++) {
        assert_refused(open_content(headers[at], opts), STK_E_DATA, "no rows of data");
    }
    assert_refused(open_content("a,b,c\n", opts), STK_E_UNSUPPORTED, "no rows of data");
    const char *path = write_text(temporary_path("header"), "image,label\n");
    assert_refused(stk_from_files(NAMES(path, path), 2, opts), STK_E_DATA, "no rows of data");
}

static stk_dataset *open_with_last_row(const char *row, const stk_files_opts *opts)
{
    char content[256];
    snprintf(content, sizeof content,
             "kind,a,b,label\nx,1.5,-20,1\ny,2,30,0\nx,3,40,1\ny,4,50,1\n%s", row);
    return open_content(content, opts);
}

static void a_row_of_totals_is_no_sample(void **state)
{
    (void)state;
    static const char *const totals[] = {
        "Total,10.5,100,3", "TOTAL:,,,3\n,,,\n", "Grand Total,10.501,7,1",
        "Summe,,99,",       ",10.5,100,3",       ",10.5,,\n# end\n",
    };
    for (size_t at = 0; at < COUNT(totals); at++) {
        assert_string_equal(render(assert_warning(open_with_last_row(totals[at], RAW),
                                                  "f:6: the row is taken for totals")),
                            "1.5 -20|x|1\n2 30|y|0\n3 40|x|1\n4 50|y|1\n");
        assert_string_equal(
            render(open_with_last_row(
                totals[at], STK_OPTS(stk_files_opts, .format = "table", .ignore_labels = 1))),
            "1.5 -20 1\n2 30 0\n3 40 1\n4 50 1\n!f:6 it is a row of totals, and no sample\n");
    }
    assert_reads("table", "a;b\n1,5;1\n2;2\n3;1\n4;2\n10,5;6\n", RAW, "1.5|1\n2|2\n3|1\n4|2\n");
}

static void a_row_of_totals_that_release_1_0_delivered_stays_with_a_warning(void **state)
{
    (void)state;
    stk_dataset *dataset = open_with_last_row("Total,10.5,100,3", NULL);
    assert_string_equal(render(assert_warning(dataset, "f:6: the row looks like totals")),
                        "1.5 -20|1\n2 30|0\n3 40|1\n4 50|1\n10.5 100|3\n");
}

static void a_last_row_that_only_resembles_totals_stays(void **state)
{
    (void)state;
    static const char *const rows[] = {"Total,5,6,1",
                                       "x,10.5,100,3",
                                       ",10.5,7,1",
                                       ",5,,1",
                                       "Total,10.5,100,3\nx,1,1,1",
                                       "Total,5,6,1\nTotal,,6,1"};
    for (size_t at = 0; at < COUNT(rows); at++) {
        stk_dataset *dataset = open_with_last_row(rows[at], RAW);
        assert_int_equal(stk_ds_length(dataset), strchr(rows[at], '\n') ? 6 : 5);
        stk_ds_release(dataset);
    }
}

static void dates_are_left_out_unless_they_are_asked_for(void **state)
{
    (void)state;
    static const char *const dates[] = {"2023-01-31",          "1/31/23",   "31/01/2023 14:05",
                                        "31.01.2023",          "31-Jan-23", "\"Jan 31, 2023\"",
                                        "2023-01-31T14:05:00Z"};
    char content[256];
    for (size_t at = 0; at < COUNT(dates); at++) {
        snprintf(content, sizeof content, "a,day,b,label\n1,%s,x,0\n2,,y,1\n", dates[at]);
        assert_string_equal(
            render(assert_warning(open_content(content, RAW),
                                  "(\"day\") holds dates, which are not parsed, and is left out; "
                                  "for categories, pass --word-columns 1..2")),
            "1|x|0\n2|y|1\n");
    }
    assert_reads("table", content, STK_OPTS(stk_files_opts, .word_columns = "1..2"),
                 "1|2023-01-31T14:05:00Z~x|0\n2|~y|1\n");
    assert_reads("table", "a,b,c,label\n1,1.2.10,10-19,0\n", RAW, "1|1.2.10~10-19|0\n");
}

static void a_column_of_keys_is_left_out(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int last;
        bool is_key;
    } cases[] = {{"PassengerId", 12, true}, {"order_id", 12, true}, {"Customer ID", 12, true},
                 {"store_id", 90, false},   {"Paid", 12, false},    {"LIPID", 12, false}};
    char content[256];
    for (size_t at = 0; at < COUNT(cases); at++) {
        snprintf(content, sizeof content,
                 "%s,a,label\n90,1,0\n7,1,1\n33,1,0\n41,1,1\n5,1,0\n68,1,1\n20,1,0\n%d,1,1\n",
                 cases[at].name, cases[at].last);
        stk_dataset *dataset = open_content(content, RAW);
        assert_int_equal(stk_ds_field(dataset, "data")->shape[0], cases[at].is_key ? 1 : 2);
        stk_ds_release(dataset);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_may_be_missing_and_words_are_kept),
        cmocka_unit_test(what_is_not_missing_stays_a_bad_sample),
        cmocka_unit_test(a_mixed_column_is_never_silent),
        cmocka_unit_test(the_columns_can_be_named),
        cmocka_unit_test(another_file_keeps_the_kinds_of_the_columns),
        cmocka_unit_test(targets_come_in_every_real_type),
        cmocka_unit_test(a_header_alone_has_no_rows_whatever_the_options),
        cmocka_unit_test(a_row_of_totals_is_no_sample),
        cmocka_unit_test(a_row_of_totals_that_release_1_0_delivered_stays_with_a_warning),
        cmocka_unit_test(a_last_row_that_only_resembles_totals_stays),
        cmocka_unit_test(dates_are_left_out_unless_they_are_asked_for),
        cmocka_unit_test(a_column_of_keys_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
