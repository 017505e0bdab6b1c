/* The stages that are fitted on a table. tests/python compares them with scikit-learn. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/allocations.h"
#include "tests/text/render.h"

#define FIT(...) STK_OPTS(stk_fitted_opts, __VA_ARGS__)

static const char table[] = "a,colour,b,target\n"
                            "1,red,5,0.5\n"
                            "3,blue,5,2.5\n"
                            "NA,,5,0.5\n"
                            "?,red,5,2.5\n";

static stk_dataset *raw(const char *content)
{
    return open_content(content, STK_OPTS(stk_files_opts, .raw_cells = 1));
}

static stk_fitted *fit(stk_dataset *dataset, const stk_fitted_opts *opts)
{
    stk_fitted *fitted;
    stk_error *error = NULL;
    if (stk_fitted_build(dataset, opts, &fitted, &error) != STK_OK) {
        fail_msg("%s", error->message);
    }
    return fitted;
}

/* `warning` is part of the first, or NULL if there must be none. Consumes `dataset`. */
static const char *prepared(stk_dataset *dataset, const stk_fitted_opts *opts, const char *warning)
{
    stk_fitted *fitted = fit(dataset, opts);
    const char *first = stk_fitted_warning(fitted, 0);
    if (warning ? !first || !strstr(first, warning) : first != NULL) {
        fail_msg("the warning is \"%s\"", first ? first : "missing");
    }
    dataset = stk_ds_apply_fitted(dataset, fitted);
    stk_fitted_free(fitted);
    return render(dataset);
}

static void assert_no_fit(stk_dataset *dataset, const stk_fitted_opts *opts, stk_status status,
                          const char *text)
{
    stk_fitted *fitted;
    stk_error *error = NULL;
    assert_int_equal(stk_fitted_build(dataset, opts, &fitted, &error), status);
    assert_null(fitted);
    assert_error(error, status, text);
    stk_error_free(error);
    stk_ds_release(dataset);
}

/* Row r has a name of its own, one of 300 shops, and a time. */
static const char *long_table(void)
{
    static char text[65536];
    int size = sprintf(text, "name,shop,time,label\n");
    for (int row = 0; row < 1200; row++) {
        size += sprintf(text + size, "n%d,s%d,%d.%d,%d\n", row, row < 900 ? row % 300 : 299,
                        1700000000 + row * 7 % 101, row % 10, row % 2);
    }
    return text;
}

static void the_steps_work_together_and_alone(void **state)
{
    (void)state;
    assert_string_equal(prepared(raw(table), FIT(.target = "label"), NULL),
                        "-1.414214 0 0 1 0|-1\n1.414214 0 1 0 0|1\n0 0 0 0 1|-1\n0 0 0 1 0|1\n");
    assert_string_equal(prepared(raw(table), FIT(.steps = STK_FIT_FILL_MISSING), NULL),
                        "1 5|red|0.5\n3 5|blue|2.5\n2 5||0.5\n2 5|red|2.5\n");
    assert_string_equal(prepared(raw(table), FIT(.steps = STK_FIT_STANDARDIZE), NULL),
                        "-1 0|red|0.5\n1 0|blue|2.5\nnan 0||0.5\nnan 0|red|2.5\n");
    assert_string_equal(prepared(raw(table), FIT(.steps = STK_FIT_ONE_HOT), NULL),
                        "1 5 0 1 0|0.5\n3 5 1 0 0|2.5\nnan 5 0 0 1|0.5\nnan 5 0 1 0|2.5\n");
    assert_string_equal(prepared(raw("a,label\n1,0\n2,1\n9,0\nNA,1\n"),
                                 FIT(.steps = STK_FIT_FILL_MISSING, .fill = STK_FILL_MEDIAN), NULL),
                        "1|0\n2|1\n9|0\n2|1\n");
    assert_string_equal(prepared(raw("a,b,class\nx,y,p\nz,y,q\n"), NULL, NULL),
                        "1 0 1|0\n0 1 1|1\n");
}

static void what_was_saved_serves_another_file(void **state)
{
    (void)state;
    stk_dataset *train = raw(table);
    stk_fitted *fitted = fit(train, FIT(.target = "label"));
    stk_fitted *loaded;
    assert_int_equal(stk_fitted_from_json(stk_fitted_json(fitted), &loaded, NULL), STK_OK);
    assert_string_equal(stk_fitted_json(loaded), stk_fitted_json(fitted));
    double mean;
    double stddev;
    assert_true(stk_fitted_scale(loaded, "label", 0, &mean, &stddev) && mean == 1.5 && stddev == 1);
    assert_true(!stk_fitted_scale(loaded, "label", 1, &mean, &stddev) && mean == 0 && stddev == 1);
    stk_dataset *other = open_content(
        "b,colour,a\n6,green,2\n5,NA,\n",
        STK_OPTS(stk_files_opts, .like = stk_ds_files_opts(train), .label_column = "none"));
    other = stk_ds_apply_fitted(other, loaded);
    char *json;
    assert_int_equal(stk_ds_to_json(other, &json, NULL), STK_OK);
    assert_string_equal(render(other), "0 1 0 0 0\n0 0 0 0 1\n");
    assert_string_equal(render(stk_ds_from_json(json, NULL)), "0 1 0 0 0\n0 0 0 0 1\n");
    stk_json_free(json);
    assert_refused(stk_ds_apply_fitted(raw("b,colour,a,label\n1,red,2,0\n"), loaded), STK_E_INVALID,
                   "is b, but it was fitted on a");
    assert_refused(stk_ds_apply_fitted(raw("1,red,2,3.5,0\n2,red,3,4.5,1\n"), loaded),
                   STK_E_INVALID, "has 3 numbers, but values has 2");
    stk_fitted_free(loaded);
    stk_fitted_free(fitted);
    stk_ds_release(train);
}

static void odd_columns_are_reported(void **state)
{
    (void)state;
    assert_string_equal(prepared(raw("a,label\n1,0\ninf,1\n3,0\n-inf,1\n5,0\n"),
                                 FIT(.steps = STK_FIT_FILL_MISSING), "\"a\" has infinities"),
                        "1|0\n3|1\n3|0\n3|1\n5|0\n");
    const stk_files_opts *both = STK_OPTS(stk_files_opts, .raw_cells = 1, .data_columns = "0..1");
    assert_string_equal(
        prepared(open_content("a,b,label\n1,,0\n3,,1\n", both), NULL, "\"b\" has no values"),
        "-1 0|0\n1 0|1\n");
    const char *times = "time,label\n1700000000,0\n1700000200,1\n";
    assert_string_equal(prepared(raw(times), NULL, NULL), "-1|0\n1|1\n");
    prepared(open_content(times, NULL), NULL, "f32 has lost most of it");
    prepared(raw("a,b,label\n1,Red,0\n2,red,1\n"), NULL, "\"Red\" and \"red\"");
    prepared(raw("a,b,label\n1,red.,0\n2,red,1\n"), NULL, "\"red\" and \"red.\"");
    assert_no_fit(raw("a,label\n1e200,0\n-1e200,1\n"), NULL, STK_E_DATA, "as large as 1e+200");
}

static void categories_have_a_limit(void **state)
{
    (void)state;
    stk_dataset *dataset = raw(long_table());
    stk_fitted *fitted = fit(dataset, NULL);
    assert_non_null(strstr(stk_fitted_warning(fitted, 0), "\"name\" is left out"));
    assert_non_null(strstr(stk_fitted_warning(fitted, 1), "\"shop\" has 300 categories"));
    stk_dataset *limited = stk_ds_apply_fitted(stk_ds_ref(dataset), fitted);
    assert_int_equal(stk_ds_field(limited, "data")->shape[0], 1 + 256);
    stk_ds_release(limited);
    stk_fitted_free(fitted);
    fitted = fit(dataset, FIT(.max_categories = 2));
    assert_non_null(strstr(stk_fitted_json(fitted), "[\"n0\", \"n1\", \"s0\", \"s299\"]"));
    stk_fitted_free(fitted);
    assert_no_fit(stk_ds_select(stk_ds_take(dataset, 100), NAMES("words")), NULL, STK_E_DATA,
                  "seldom recur");
}

static void threads_change_no_bit(void **state)
{
    (void)state;
    stk_dataset *dataset = raw(long_table());
    stk_fitted *inline_fit = fit(dataset, FIT(.threads = STK_THREADS_INLINE));
    for (int32_t threads = 1; threads <= 7; threads += 3) {
        stk_fitted *fitted = fit(dataset, FIT(.threads = threads));
        assert_string_equal(stk_fitted_json(fitted), stk_fitted_json(inline_fit));
        stk_fitted_free(fitted);
    }
    stk_fitted_free(inline_fit);
    stk_ds_release(dataset);
}

static void sparse_rows_are_only_scaled(void **state)
{
    (void)state;
    const char *rows = "0 1:2 3:-50\n1\n1 1:8 3:10\n";
    assert_string_equal(prepared(raw(rows), NULL, NULL), "0.25 -1|0 2|0\n||1\n1 0.2|0 2|1\n");
    assert_no_fit(raw(rows), FIT(.steps = STK_FIT_FILL_MISSING), STK_E_INVALID,
                  "can only be scaled");
    assert_no_fit(raw("0 3000000:1\n"), NULL, STK_E_UNSUPPORTED, "the limit is 2097152");
    const char *narrow = "{\"stage\": \"standardize\", \"field\": \"data_values\", \"indices\": "
                         "\"data_indices\", \"stddev\": [2]}";
    assert_string_equal(render(stk_ds_apply_json(raw("0 1:4\n0 2:1\n"), narrow, NULL)),
                        "2|0|0\n!f:2 it has the index 1, but stddev has 1 numbers\n");
}

static void the_spread_comes_from_all_over(void **state)
{
    (void)state;
    double means[2];
    double stddevs[2];
    stk_dataset *dataset = open_content("a,b,label\n1,7,0\nx,7,1\n5,7,1\n", NULL);
    assert_int_equal(stk_ds_spread(dataset, "data", 100, means, stddevs, 2, NULL), STK_OK);
    assert_true(means[0] == 3 && stddevs[0] == 2 && means[1] == 7 && stddevs[1] == 0);
    assert_int_equal(stk_ds_spread(dataset, "data", 100, NULL, stddevs, 1, NULL), STK_E_INVALID);
    stk_ds_release(dataset);
    dataset = raw(long_table());
    assert_int_equal(stk_ds_spread(dataset, "index", 200, means, NULL, 1, NULL), STK_OK);
    assert_true(fabs(means[0] - 600) < 100);
    stk_ds_release(dataset);
}

static void mistakes_are_refused(void **state)
{
    (void)state;
    static const char *const stages[][2] = {
        {"\"fill_missing\", \"field\": \"data\", \"values\": [1]", "2 numbers, but values has 1"},
        {"\"fill_missing\", \"field\": \"data\", \"values\": [1, \"nan\"]", "not finite"},
        {"\"fill_missing\", \"field\": \"label\", \"values\": 1e99", "f32 cannot hold"},
        {"\"fill_missing\", \"field\": \"words\", \"values\": 1", "holds text"},
        {"\"standardize\", \"field\": \"data\", \"stddev\": [1, -1]", "negative"},
        {"\"standardize\", \"field\": \"x\", \"stddev\": 1", "no field \"x\""},
        {"\"standardize\", \"field\": \"data\", \"indices\": \"x\", \"mean\": 1, \"stddev\": 1",
         "take no mean"},
        {"\"one_hot\", \"field\": \"data\", \"categories\": \"a\"", "has no categories"},
        {"\"one_hot\", \"field\": \"words\", \"categories\": [\"\", \"NA\"]", "twice"},
        {"\"one_hot\", \"field\": \"words\", \"categories\": [\"a\"], \"counts\": [2]", "add up"},
        {"\"one_hot\", \"field\": \"words\", \"categories\": [\"a\"], \"counts\": []", "add up"},
        {"\"one_hot\", \"field\": \"words\", \"categories\": []", "no categories"},
    };
    for (size_t at = 0; at < COUNT(stages); at++) {
        char json[256];
        snprintf(json, sizeof json, "{\"stage\": %s}", stages[at][0]);
        assert_refused(stk_ds_apply_json(raw(table), json, NULL), STK_E_INVALID, stages[at][1]);
    }
    assert_no_fit(stk_ds_repeat(raw(table), STK_FOREVER), NULL, STK_E_INVALID, "for ever");
    assert_no_fit(stk_ds_take(raw(table), 0), NULL, STK_E_DATA, "no samples");
    assert_no_fit(open_content(table, NULL), NULL, STK_E_DATA, "f:4");
    assert_no_fit(raw(table), FIT(.target = "data"), STK_E_INVALID, "named twice");
    assert_no_fit(raw(table), FIT(.steps = 8), STK_E_INVALID, "not known");
    assert_no_fit(raw(""), NULL, STK_E_DATA, "empty");
    assert_refused(stk_ds_apply_fitted(raw(table), NULL), STK_E_INVALID, "NULL");
    stk_fitted *fitted;
    assert_int_equal(stk_fitted_from_json("{\"stoker_pipeline\": 9}", &fitted, NULL),
                     STK_E_UNSUPPORTED);
    assert_int_equal(stk_fitted_from_json("{\"stoker_pipeline\": 1, \"stages\": [{\"stage\": "
                                          "\"concat\"}]}",
                                          &fitted, NULL),
                     STK_E_INVALID);
    assert_int_equal(stk_fitted_from_json("{", &fitted, NULL), STK_E_INVALID);
    assert_null(fitted);
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    const char *path =
        write_text(temporary_path("f"), "a,b,c,target\n1,\xC3\xA9,u,0.5\nx,y,v,1\n3,,1,2\n");
    const stk_fitted_opts *opts =
        FIT(.threads = STK_THREADS_INLINE, .fill = STK_FILL_MEDIAN, .target = "label");
    char expected[256] = "";
    for (long long failing = -1, needed = 0; failing < needed; failing++) {
        allocations = 0;
        failing_allocation = failing;
        stk_fitted *fitted;
        stk_dataset *dataset = stk_from_path(path, STK_OPTS(stk_files_opts, .raw_cells = 1));
        stk_status status = stk_fitted_build(dataset, opts, &fitted, NULL);
        dataset = stk_ds_apply_fitted(dataset, fitted);
        status = status == STK_OK && stk_ds_error(dataset) ? stk_ds_error(dataset)->status : status;
        stk_fitted_free(fitted);
        failing_allocation = -1;
        if (failing < 0) {
            needed = allocations;
            snprintf(expected, sizeof expected, "%s", render(dataset));
        } else if (status == STK_OK) {
            assert_string_equal(render(dataset), expected);
        } else {
            assert_int_equal(status, STK_E_NOMEM);
            stk_ds_release(dataset);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_steps_work_together_and_alone),
        cmocka_unit_test(what_was_saved_serves_another_file),
        cmocka_unit_test(odd_columns_are_reported),
        cmocka_unit_test(categories_have_a_limit),
        cmocka_unit_test(threads_change_no_bit),
        cmocka_unit_test(sparse_rows_are_only_scaled),
        cmocka_unit_test(the_spread_comes_from_all_over),
        cmocka_unit_test(mistakes_are_refused),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
