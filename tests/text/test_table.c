/* Tables as people and spreadsheets save them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/source.h"
#include "tests/text/render.h"

#define CLEAN "1.5 20|0\n-0.25 1234.5|1\n"
#define COLUMN(name) STK_OPTS(stk_files_opts, .label_column = (name))

static void untidy_tables_equal_the_clean_one(void **state)
{
    (void)state;
    static const char *const variants[] = {
        "a,b,label\n1.5,20,0\n-.25,1234.5,1\n",
        "1.5,20,0\n-.25,1234.5,1",
        "LABEL ,a ,b \n0,1.5,20\n1,-.25,1234.5\n",
        "a\tb\tc\r\n1.5\t20\t0\r\n-.25\t1234.5\t1\r\n",
        "a|b|c\n1.5|20|0\n-.25|1234.5|1\n",
        "  1.5   20 0\n-.25 1234.5   1  \n",
        "a;b;c\n1,5;20;0\n-0,25;1234,5;1\n",
        "1,5;20,0;0,0\n-0,25;1.234,5;1,0\n",
        "1,5;20;0\n\u22120,25;1\u00a0234,5;1\n",
        "1.5;20;0\n-0.25;1'234.5;1\n",
        "\"1,5\",20,0\n\"-0,25\",\"1234,5\",1\n",
        "1.5,20,0\n-.25,\"1,234.5\",1\n",
        "\"a\",\"b\nin mm\",\"c\"\n\"1.5\",\"20\",\"0\"\n\"-.25\",\"1234.5\",\"1\"\n",
        "\"a\"\t\"b\"\t\"c\"\n\"1.5\"\t\"20\"\t\"0\"\n\"-.25\"\t\"1234.5\"\t\"1\"\n",
        "a, b, c\n1.5, \"20\", 0\n-.25 , 1234.5\u00a0, 1\n",
        "\n\na,b,c\n\n1.5,20,0\n   \n,,\n-.25,1234.5,1\n,,\n\n",
        "a,b,c,\n1.5,20,0,\n-.25,1234.5,1,\n",
        "sep=;\na;b;c\n1.5;20;0\n-.25;1234.5;1\n",
        "Measurements, spring\n\na,b,c\n1.5,20,0\n-.25,1234.5,1\n",
        "Measurements,,\n,,\nlabel,a,b\n0,1.5,20\n1,-.25,1234.5\n",
        "Measurements\n1.5,20,0\n-.25,1234.5,1\n",
        "Rows,2\nlabel,a,b\n0,1.5,20\n1,-.25,1234.5\n",
        "size,,kind\na,b,c\n1.5,20,0\n-.25,1234.5,1\n",
        "# label,a,b\n0.0e+00,1.5e+00,2.0e+01\n# checked\n1.0e+00,-2.5e-01,1.2345e+03\n",
        "0,1,2\n1.5,20,0\n-.25,1234.5,1\n",
        "class,400,410\n0,1.5,20\n1,-.25,1234.5\n",
        ",a,b,c\n0,1.5,20,0\n1,-.25,1234.5,1\n",
        "Id,a,b,c\n1,1.5,20,0\n2,-.25,1234.5,1\n",
        "a,b,c\n1.5,20,0\na,b,c\n-.25,1234.5,1\n",
        "a,,b,c\n1.5,,20,0\n-.25,,1234.5,1\n",
        "a,b,c,notes\n1.5,20,0,seen twice\n-.25,1234.5,1,in the rain\n",
        "1.5,20,no\n-.25,1234.5,yes\n",
        "1.5,20,-1\n-.25,1234.5,+1\n",
    };
    for (size_t at = 0; at < COUNT(variants); at++) {
        assert_reads("table", variants[at], NULL, CLEAN);
    }
}

static void bad_rows_name_their_line_and_cause(void **state)
{
    (void)state;
    assert_reads("table",
                 "a,b,label\n1.5,2,0\n\n,2,1\n1,n/a,1\n1,12 kg,1\n1,1e39,1\n1,2\n1,2,0,4\n"
                 "1,\"2,0\n1,2,\n1,2,NaN\n1,2,one\n3,4,1\n5,6,0\n",
                 NULL,
                 "1.5 2|0\n"
                 "!f:4 column 0 (\"a\") is empty\n"
                 "!f:5 \"n/a\" in column 1 (\"b\") is a missing value\n"
                 "!f:6 \"12 kg\" in column 1 (\"b\") is not a number\n"
                 "!f:7 \"1e39\" in column 1 (\"b\") is too large for a 32-bit float\n"
                 "!f:8 the row has 2 cells, not 3: \"1,2\"\n"
                 "!f:9 the row has 4 cells, not 3: \"1,2,0,4\"\n"
                 "!f:10 a quoted cell is not closed, or a quote within it is not doubled\n"
                 "!f:11 the label is empty\n"
                 "!f:12 the label \"NaN\" is a missing value\n"
                 "!f:13 the label \"one\" is not a whole number like the others; if it is a class, "
                 "give a class map\n"
                 "3 4|1\n5 6|0\n");
}

static void a_bad_first_row_is_no_header_or_title(void **state)
{
    (void)state;
    assert_reads("table", "x1.5,2,0\n3.5,4,1\n5.5,6,0\n", NULL,
                 "!f:1 \"x1.5\" in column 0 is not a number\n3.5 4|1\n5.5 6|0\n");
    assert_reads("table", "NA,NA,NA\n3.5,4,1\n5.5,6,0\n", NULL,
                 "!f:1 \"NA\" in column 0 is a missing value\n3.5 4|1\n5.5 6|0\n");
    assert_reads("table", "1.5,2\n3.5,4,1\n5.5,6,0\n", NULL,
                 "!f:1 the row has 2 cells, not 3: \"1.5,2\"\n3.5 4|1\n5.5 6|0\n");
    assert_reads("table", "0,1,2\n3,4,5\n", COLUMN("none"), "0 1 2\n3 4 5\n");
}

static void ambiguous_numbers_are_not_guessed(void **state)
{
    (void)state;
    assert_reads("table", "1.234;0\n7;1\n", NULL,
                 "!f:1 \"1.234\" in column 0 is ambiguous: its mark may set off decimals or "
                 "thousands\n7|1\n");
    assert_reads("table", "1.234;0\n0.5;1\n", NULL, "1.234|0\n0.5|1\n");
    assert_reads("table", "1.234;0\n0,5;1\n", NULL, "1234|0\n0.5|1\n");
    assert_reads("table", "1.234,0\n7,1\n", NULL, "1.234|0\n7|1\n");
    assert_reads("table", "1,5;0\n2,5;1\n3.5;0\n", NULL,
                 "1.5|0\n2.5|1\n"
                 "!f:3 \"3.5\" in column 0 is not written like the file's other numbers\n");
}

static void columns_with_units_are_not_left_out(void **state)
{
    (void)state;
    assert_reads("table", "a,b,label\n1.5,2 kg,0\n2.5,$3,1\n", NULL,
                 "!f:2 \"2 kg\" in column 1 (\"b\") is not a number\n"
                 "!f:3 \"$3\" in column 1 (\"b\") is not a number\n");
    assert_reads("table", "a,b,label\n1.5,True,0\n2.5,FALSE,1\n", NULL, "1.5 1|0\n2.5 0|1\n");
}

static void the_label_column_can_be_named(void **state)
{
    (void)state;
    static const char table[] = "a,b,label\n1,2,0\n3,4,1\n";
    assert_reads("table", table, COLUMN("B"), "1 0|2\n3 1|4\n");
    assert_reads("table", table, COLUMN("0"), "2 0|1\n4 1|3\n");
    assert_reads("table", table, COLUMN("none"), "1 2 0\n3 4 1\n");
    assert_refused(open_content(table, COLUMN("c")), STK_E_INVALID,
                   "--label-column is \"c\", but the columns are \"a\", \"b\", \"label\"");
    assert_refused(open_content(table, COLUMN("3")), STK_E_INVALID, "the columns are 0 to 2");
    assert_refused(open_content("1,2\n", COLUMN("c")), STK_E_INVALID, "there is no header");
    assert_refused(open_content("a,a\n1,2\n", COLUMN("a")), STK_E_INVALID, "several columns");
    assert_refused(open_content(table, STK_OPTS(stk_files_opts, .root = "/")), STK_E_INVALID,
                   "`root` does not apply to this file, whose format is \"table\"");
    assert_refused(open_content(table, STK_OPTS(stk_files_opts, .index_cache = "indexes")),
                   STK_E_INVALID,
                   "`index_cache` does not apply to this file, whose format is \"table\"");
}

static void the_label_column_is_found_and_noted(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"a,Target,b\n1,2,3\n", "column 1 (\"Target\"), because of its name", "1 3|2\n"},
        {"1,0.5\n0,1.5\n", "column 0, because its values look like classes", "0.5|1\n1.5|0\n"},
        {"1,9,0\n0,7,0\n", "column 0, because its values", "9 0|1\n7 0|0\n"},
        {"2,9,0\n0,7,1\n", "column 2, because its values", "2 9|0\n0 7|1\n"},
        {"x,y,z\n0.5,1,2.5\n", "column 2 (\"z\"), because it is the last", "0.5 1|2.5\n"},
        {"0.5\n1.5\n", "no column is taken as the label", "0.5\n1.5\n"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        assert_string_equal(render(assert_note(open_content(cases[at][0], NULL), cases[at][1])),
                            cases[at][2]);
    }
}

static void a_doubtful_label_column_is_not_guessed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"0,5,0\n1,5,2\n", "column 0 or column 2"},
        {"0,5.5\n0,6.5\n", "column 0 or column 1"},
        {"male,5.5,0\nfemale,6.5,1\n", "column 0 or column 2"},
        {"5.5,0,checked\n6.5,1,checked\n", "column 1 or column 2"},
        {"5.5,cat,new\n6.5,dog,old\n", "column 1 or column 2"},
        {"a,b,kind\n5.5,7,\n6.5,9,\n", "column 1 (\"b\") or column 2 (\"kind\")"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        assert_refused(open_content(cases[at][0], NULL), STK_E_INVALID, cases[at][1]);
    }
    assert_refused(open_content("price,area,kind\n", NULL), STK_E_UNSUPPORTED, "not recognised");
}

static stk_dtype label_type(stk_dataset *dataset)
{
    const stk_field *label = stk_ds_field(dataset, "label");
    REQUIRE(label);
    stk_dtype dtype = label->dtype;
    stk_ds_release(dataset);
    return dtype;
}

static void labels_are_classes_or_targets(void **state)
{
    (void)state;
    static const char whole[] = "a,y\n1,3\n2,-4\n";
    static const char fractional[] = "a;y\n1;3\n2;0,5\n";
    assert_int_equal(label_type(assert_classes(open_content(whole, NULL), NAMES("-4", "3"))),
                     STK_I64);
    assert_int_equal(label_type(assert_note(open_content(fractional, NULL), "f32")), STK_F32);
    assert_reads("table", fractional, NULL, "1|3\n2|0.5\n");
    assert_reads("table", whole, STK_OPTS(stk_files_opts, .label_dtype = STK_F32), "1|3\n2|-4\n");
    assert_reads("table", fractional, STK_OPTS(stk_files_opts, .label_dtype = STK_I64),
                 "1|3\n!f:3 the label \"0,5\" is not a whole number like the others; if it is a "
                 "class, give a class map\n");
    assert_refused(open_content(whole, STK_OPTS(stk_files_opts, .label_dtype = STK_U8)),
                   STK_E_INVALID, "label_dtype");

    char signed_values[1024] = "a,y\n";
    for (int value = -20; value < 20; value++) {
        sprintf(signed_values + strlen(signed_values), "1,%d\n", value);
    }
    assert_int_equal(label_type(open_content(signed_values, NULL)), STK_F32);
}

static void a_stray_spelling_makes_no_class(void **state)
{
    (void)state;
    assert_reads("table", "1.5,Cat\n2,cat\n3,dog\n4,cat\n", NULL,
                 "!f:1 the label \"Cat\" is spelt \"cat\" elsewhere; if they are two classes, give "
                 "a class map\n2|0\n3|1\n4|0\n");
    assert_reads("table", "1.5,th\u00e9\n2,the\u0301\n", NULL, "1.5|0\n2|0\n");
    assert_reads("table", "1.5,a\n2,A\n", NULL, "1.5|1\n2|0\n");
}

static void a_class_map_is_followed(void **state)
{
    (void)state;
    stk_classes *classes;
    REQUIRE(stk_classes_create(NAMES("dog", "cat", "Cat", "NA"), 4, &classes, NULL) == STK_OK);
    const stk_files_opts *opts = STK_OPTS(stk_files_opts, .classes = classes);
    assert_reads("table", "1.5,cat\n2,Cat\n3,NA\n", opts, "1.5|1\n2|2\n3|3\n");
    assert_refused(open_content("1.5,cat\n2,cow\n", opts), STK_E_DATA, "f:2: ");
    assert_refused(open_content("1.5\n2\n", opts), STK_E_INVALID, "has no labels");
    stk_classes_free(classes);
}

static stk_dataset *open_pair(const char *first, const char *second)
{
    return stk_from_files(NAMES(write_text(temporary_path("first"), first),
                                write_text(temporary_path("second"), second)),
                          2, NULL);
}

static void several_files_must_agree(void **state)
{
    (void)state;
    static const char first[] = "a,label\n1.5,0\n";
    assert_string_equal(render(open_pair(first, "A;Label\n2,5;1\nx;1\n")),
                        "1.5|0\n2.5|1\n!second:3 \"x\" in column 0 (\"A\") is not a number\n");
    assert_string_equal(render(open_pair(first, "")), "1.5|0\n");
    assert_refused(open_pair(first, "label,a\n1,2.5\n"), STK_E_DATA, "second: its header is not");
    assert_refused(open_pair(first, "1,2,3\n"), STK_E_DATA, "second: it has 3 columns");
    assert_refused(open_content("a,label\n", NULL), STK_E_DATA, "no rows of data");
}

static uint64_t fingerprint_of(const char *content)
{
    stk_dataset *dataset = open_content(content, NULL);
    const stki_source *source = stki_ds_first_source(dataset);
    REQUIRE(source);
    uint64_t hash = source->fingerprint(source->stage.state);
    stk_ds_release(dataset);
    return hash;
}

static void the_fingerprint_follows_the_values(void **state)
{
    (void)state;
    uint64_t clean = fingerprint_of("1.5,0\n2.5,1\n");
    assert_int_equal(fingerprint_of("a;b\r\n1,5;0\r\n2,5;1"), clean);
    assert_int_not_equal(fingerprint_of("1.5,0\n2.75,1\n"), clean);
    assert_int_not_equal(fingerprint_of("1.5,1\n2.5,0\n"), clean);
    assert_int_not_equal(fingerprint_of("1.5,0.5\n"), fingerprint_of("1.5,0.25\n"));

    stk_dataset *dataset = open_content("1.5,b\nx,b\n2.5,a\n", NULL);
    const stki_source *source = stki_ds_first_source(dataset);
    REQUIRE(source);
    assert_int_equal(source->label_of(source->stage.state, 0), 1);
    assert_true(source->label_of(source->stage.state, 1) < 0);
    assert_int_equal(source->label_of(source->stage.state, 2), 0);
    stk_ds_release(dataset);
}

static void assert_real_table(const char *name, int64_t rows, const char *first)
{
    stk_dataset *dataset = stk_from_path(real_data_path(name), NULL);
    assert_int_equal(stk_ds_length(dataset), rows);
    const char *text = render(dataset);
    assert_memory_equal(text, first, strlen(first));
    assert_null(strchr(text, '!'));
}

static void real_tables_are_read(void **state)
{
    (void)state;
    assert_real_table("records/penguins.csv", 334, "0.2545455 0.6666667 0.1525424 0.2916667|0\n");
    assert_real_table("records/wine.csv", 178,
                      "14.23 1.71 2.43 15.6 127 2.8 3.06 0.28 2.29 5.64 1.04 3.92 1065|1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(untidy_tables_equal_the_clean_one),
        cmocka_unit_test(bad_rows_name_their_line_and_cause),
        cmocka_unit_test(a_bad_first_row_is_no_header_or_title),
        cmocka_unit_test(ambiguous_numbers_are_not_guessed),
        cmocka_unit_test(columns_with_units_are_not_left_out),
        cmocka_unit_test(the_label_column_can_be_named),
        cmocka_unit_test(the_label_column_is_found_and_noted),
        cmocka_unit_test(a_doubtful_label_column_is_not_guessed),
        cmocka_unit_test(labels_are_classes_or_targets),
        cmocka_unit_test(a_stray_spelling_makes_no_class),
        cmocka_unit_test(a_class_map_is_followed),
        cmocka_unit_test(several_files_must_agree),
        cmocka_unit_test(the_fingerprint_follows_the_values),
        cmocka_unit_test(real_tables_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
