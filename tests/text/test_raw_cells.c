/* Tables that are read as they are, with missing numbers and with words. */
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
                   STK_E_INVALID, "word_columns: its column is \"d\"");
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
                                          "text\tlabel\n", "id,breed\n"};
    for (size_t at = 0; at < COUNT(headers); at++) {
        assert_refused(open_content(headers[at], opts), STK_E_DATA, "no rows of data");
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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
