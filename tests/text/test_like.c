/* One file is read like another: what is inherited, what is not, and what is refused. */
#include <stdio.h>

#include "tests/text/render.h"

static stk_dataset *open_training(const char *content)
{
    stk_dataset *training = stk_from_path(write_text(temporary_path("train"), content), NULL);
    assert_null(stk_ds_error(training));
    return training;
}

static stk_dataset *open_like(const char *training_content, const char *content)
{
    stk_dataset *training = open_training(training_content);
    stk_dataset *dataset =
        open_content(content, STK_OPTS(stk_files_opts, .like = stk_ds_files_opts(training)));
    stk_ds_release(training);
    return dataset;
}

static void assert_like(const char *training, const char *content, const char *expected)
{
    assert_string_equal(render(open_like(training, content)), expected);
}

static void libsvm_keeps_its_base_and_width(void **state)
{
    (void)state;
    assert_like("0 0:1 2:1\n1 1:1\n", "1 1:5\n0 2:6\n", "5|1|1\n6|2|0\n");
    assert_like("0 1:1 3:1\n", "1 2:5 4:7 9:8\n0 7:1\n0 1:2 3:6\n", "5|1|1\n||0\n2 6|0 2|0\n");
    assert_like("0 1:1\n", "1\n0\n", "||1\n||0\n");
    stk_dataset *narrower = assert_note(open_like("0 0:1 8:1\n", "1 1:5\n"), "count from 0");
    assert_int_equal(stk_ds_sparse_columns(narrower), 9);
    stk_ds_release(narrower);
    stk_ds_release(assert_note(open_like("0 1:1\n", "1 1:5 2:1 3:1\n"), "left out: 2"));
    assert_refused(open_like("0 1:1\n", "1 1:1\n1 0:5\n"), STK_E_DATA, "f:2 has the index 0");
}

static void labels_keep_their_kind(void **state)
{
    (void)state;
    assert_like("-1 1:1\n+1 1:1\n", "+1 1:2\n", "2|0|1\n");
    stk_dataset *targets = open_like("a,label\n1,0.5\n2,1.5\n", "a,label\n1,-1\n2,3\n");
    assert_int_equal(stk_ds_field(targets, "label")->dtype, STK_F32);
    assert_string_equal(render(targets), "1|-1\n2|3\n");
    assert_refused(open_like("0 1:1\n1 1:1\n", "-1 1:1\n+1 1:1\n"), STK_E_DATA, "class \"-1\"");
    assert_refused(open_like("a,label\n1,0\n", "a,label\n1,cat\n"), STK_E_DATA, "class \"cat\"");
}

static void a_table_keeps_its_columns(void **state)
{
    (void)state;
    /* Alone, each of these would take another label, or other features. */
    const char *label_first = "0,1.5,7\n1,2.5,9\n0,3.5,4\n1,1.5,8\n";
    assert_like(label_first, "3,0.5,1\n2,0.5,0\n", "0.5 1|3\n0.5 0|2\n");
    const char *named = "id,age,note,size,kind\n7,1.5,,4.5,0\n8,2.5,,5.5,1\n";
    assert_like(named, "id,age,note,size,kind\n9,1,33,2,5\n", "1 2|5\n");
    assert_like(named, "Kind;size;extra;age\n1;2,5;0;3,5\n", "3.5 2.5|1\n");
    assert_like(named, "9,1,33,2,5\n", "1 2|5\n");
    assert_like(label_first, "a,b,label\n4,5,1\n", "4 5|1\n");
    assert_like("0,1,2\n0.5,1.5,1\n2.5,3.5,0\n", "0,1,2\n4,5,1\n", "4 5|1\n");
    assert_refused(open_like(named, "age,weight,kind\n1,2,0\n"), STK_E_DATA, "column \"size\"");
    assert_refused(open_like(label_first, "7,0,1.5,7\n"), STK_E_DATA, "it has 4 columns");
}

static void texts_keep_their_column_and_format(void **state)
{
    (void)state;
    const char *training = "title,story,label\nA day,It was a long day,0\nSo so,It was not,1\n";
    assert_like(training, "title,story,label\nA very long title,Brief,1\n", "Brief|1\n");
    assert_like(training, "1\tWith no choice to make\n", "With no choice to make|1\n");
    assert_like("0\tIt was fine\n1\tIt was not\n", "1\t1984\n0\t2001\n", "1984|1\n2001|0\n");

    write_text(temporary_path("texts/0/a.txt"), "low");
    write_text(temporary_path("texts/10/b.txt"), "high");
    stk_dataset *first = open_training(training);
    const stk_files_opts opts = {.struct_size = sizeof opts, .like = stk_ds_files_opts(first)};
    assert_string_equal(render(stk_from_path(temporary_path("texts"), &opts)), "low|0\nhigh|10\n");
    stk_ds_release(first);
}

static void the_callers_options_come_first(void **state)
{
    (void)state;
    stk_dataset *table = open_training("a,b,label\n1,2,cat\n3,4,dog\n");
    assert_reads("table", "b,a\n5,6\n",
                 STK_OPTS(stk_files_opts, .like = stk_ds_files_opts(table), .label_column = "none"),
                 "6 5\n");
    stk_ds_release(table);
    assert_reads("table", "1,2,3,4,0\n",
                 STK_OPTS(stk_files_opts, .data_columns = "3,0..1", .label_column = "4"),
                 "4 1 2|0\n");
    static const char *const wrong[] = {"", "1,", "2..1", "0..9", "a", "0..4"};
    for (size_t at = 0; at < COUNT(wrong); at++) {
        assert_refused(
            open_content("1,2,3,4,0\n",
                         STK_OPTS(stk_files_opts, .data_columns = wrong[at], .label_column = "4")),
            STK_E_INVALID, "column");
    }
}

static void settled_options_give_the_same_samples(void **state)
{
    (void)state;
    static const char *const contents[] = {
        "-1 1:1 3:2\n+1 2:1\n",
        "0.5 0:1\n",
        "id,a,,b,label\n1,2,,3,x\n2,4,,5,y\n",
        "1.5\n2.5\n",
        "__label__a Some fine words\n__label__b Other words\n",
        "One line of words\nAnd then another\n",
        "text,label\nSome words,1\n",
        "a.jpg 0\nb.jpg 1\n",
        "path,width,class\na.jpg,640,cat\n",
    };
    for (size_t at = 0; at < COUNT(contents); at++) {
        stk_dataset *first = open_content(contents[at], NULL);
        const stk_files_opts *settled = stk_ds_files_opts(first);
        REQUIRE(settled && !settled->like);
        char expected[512];
        snprintf(expected, sizeof expected, "%s", render(stk_ds_ref(first)));
        assert_reads(stk_ds_format(first), contents[at], settled, expected);
        assert_reads(stk_ds_format(first), contents[at], STK_OPTS(stk_files_opts, .like = settled),
                     expected);
        stk_ds_release(first);
    }
    assert_null(stk_ds_files_opts(NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libsvm_keeps_its_base_and_width),
        cmocka_unit_test(labels_keep_their_kind),
        cmocka_unit_test(a_table_keeps_its_columns),
        cmocka_unit_test(texts_keep_their_column_and_format),
        cmocka_unit_test(the_callers_options_come_first),
        cmocka_unit_test(settled_options_give_the_same_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
