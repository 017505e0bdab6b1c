/* What is wrong with a pipeline file is named, with its place. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/spec/fixtures.h"
#include "tests/support/allocations.h"

#define ROWS "{'stage': 'files', 'paths': 'rows.csv'}"

static void a_mistake_names_the_stage_and_the_parameter(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {ROWS ", {'stage': 'shufle'}",
         "p.json, stage 2: no stage 'shufle' is built in or registered; did you mean 'shuffle'?"},
        {ROWS ", {'stage': 'balanced'}", "did you mean 'sample_balanced'?"},
        {ROWS ", {'stage': 'batch', 'sise': 2}",
         "p.json, stage 2: batch: there is no parameter 'sise'; did you mean 'size'?"},
        {ROWS ", {'stage': 'batch'}", "stage 2: batch: the parameter 'size' is missing"},
        {ROWS ", {'stage': 'batch', 'size': '2'}", "batch: size must be a whole number"},
        {ROWS ", {'stage': 'batch', 'size': 2.5}", "batch: size must be a whole number"},
        {ROWS ", {'stage': 'batch', 'size': 0}",
         "batch: size must be from 1 to 2147483647, and is 0"},
        {ROWS ", {'stage': 'batch', 'size': 2, 'tail': 'Drop'}",
         "tail must be one of keep, drop, pad, and is 'Drop'; did you mean 'drop'?"},
        {ROWS ", {'stage': 'batch', 'size': 2, 'tail': 2}", "tail must be one of keep, drop, pad"},
        {ROWS ", {'stage': 'shuffle', 'seed': -1}",
         "seed must be a whole number that is not negative"},
        {ROWS ", {'stage': 'shuffle', 'seed': '18446744073709551616'}", "seed must be a whole"},
        {ROWS ", {'stage': 'on_bad_sample', 'policy': 'replace', 'max_attempts': 0}",
         "max_attempts must be at least 1"},
        {ROWS ", {'stage': 'select', 'names': ['data', 3]}", "names must be a list of texts"},
        {ROWS ", {'stage': 'select', 'names': ['x']}",
         "stage 2: select: there is no field 'x'; there are 'data'"},
        {ROWS ", {'stage': 'sample_weighted', 'weights': [1, true]}",
         "weights must be a list of numbers"},
        {ROWS ", {'stage': 'concat', 'second': [" ROWS ", {'stage': 'take'}]}",
         "p.json, stage 2, second, stage 2: take: the parameter 'count' is missing"},
        {"{'stage': 'mix', 'weights': [1, 1], 'datasets': [[" ROWS "], []]}",
         "stage 1, datasets 2: mix: a pipeline is a list of stages"},
        {"{'stage': 'mix', 'weights': [1, 1], 'datasets': [[" ROWS "]]}",
         "stage 1: mix: it needs at least one dataset, and a weight for each"},
        {"{'stage': 'files', 'paths': 'rows.csv', 'zero_based': 1}",
         "zero_based must be true or false"},
        {"{'stage': 'files', 'paths': 'rows.csv', 'classes': ['a', 'a']}",
         "stage 1: files: classes: "},
        {"{'stage': 'shuffle'}", "stage 1: shuffle: a pipeline starts with a source"},
        {ROWS "," ROWS, "stage 2: files: a source comes first"},
        {ROWS ", 'shuffle'", "stage 2: a stage is an object with its name"},
        {ROWS ",\n{'stage': 'take', 'count': 1, 'count': 2}", "at line 2, column 37: duplicate"},
        {ROWS ",", "p.json: not valid JSON"},
        {"", "a pipeline is a list of stages that starts with a source"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        stk_dataset *dataset = pipeline(cases[index][0], STK_OPTS(stk_json_opts, .name = "p.json"));
        assert_refused(dataset, STK_E_INVALID, json(cases[index][1]));
    }
}

static void a_file_needs_its_version(void **state)
{
    (void)state;
    assert_refused(stk_ds_from_json(json("{'stages': [" ROWS "]}"), NULL), STK_E_INVALID,
                   "stoker_pipeline");
    assert_refused(stk_ds_from_json(json("[" ROWS "]"), NULL), STK_E_INVALID, "stoker_pipeline");
    assert_refused(
        stk_ds_from_json(json("{'stoker_pipeline': 1, 'seed': 1, 'stages': [" ROWS "]}"), NULL),
        STK_E_INVALID, "exactly the form");
    assert_refused(stk_ds_from_json(json("{'stoker_pipeline': 2, 'steps': []}"), NULL),
                   STK_E_UNSUPPORTED, "version 2, from a later Stoker");
    assert_refused(stk_ds_from_json(NULL, NULL), STK_E_INVALID, "NULL");
    assert_refused(stk_ds_apply_json(NULL, "[]", NULL), STK_E_INVALID, "NULL");
}

static void a_missing_file_keeps_its_error(void **state)
{
    (void)state;
    assert_refused(stk_ds_from_json_file("absent.json", NULL), STK_E_IO, "absent.json");
    stk_dataset *dataset = pipeline("{'stage': 'files', 'paths': 'absent.csv'}", NULL);
    assert_int_equal(stk_ds_error(dataset)->os_error, ENOENT);
    assert_refused(dataset, STK_E_IO, "stage 1: files: cannot open absent.csv");
}

static void size_and_nesting_have_limits(void **state)
{
    (void)state;
    assert_int_equal(truncate(write_text("huge.json", "{"), INT64_C(1) << 33), 0);
    assert_refused(stk_ds_from_json_file("huge.json", NULL), STK_E_UNSUPPORTED, "may have 64 MiB");

    char stages[8000] = "";
    stk_dataset *chain = stk_from_path("rows.csv", NULL);
    char *end = stages;
    for (int depth = 0; depth < 65; depth++) {
        end = stpcpy(end, ROWS ", {'stage': 'concat', 'second': [");
        chain = stk_ds_concat(stk_from_path("rows.csv", NULL), chain);
    }
    end = stpcpy(end, ROWS);
    for (int depth = 0; depth < 65; depth++) {
        end = stpcpy(end, "]}");
    }
    assert_refused(pipeline(stages, NULL), STK_E_UNSUPPORTED, "nested 64 deep");
    char *text;
    assert_int_equal(stk_ds_to_json(chain, &text, NULL), STK_E_UNSUPPORTED);
    stk_ds_release(chain);
}

static stk_status keep_all(stk_call *call, void *user, int32_t *keep)
{
    (void)call;
    (void)user;
    *keep = 1;
    return STK_OK;
}

static void assert_not_described(stk_dataset *chain, stk_status status, const char *message)
{
    char *text;
    stk_error *error;
    assert_int_equal(stk_ds_to_json(chain, &text, &error), status);
    assert_null(text);
    assert_error(error, status, message);
    stk_error_free(error);
    stk_ds_release(chain);
}

static void what_json_cannot_hold_is_refused(void **state)
{
    (void)state;
    stk_dataset *chain = stk_ds_filter(stk_from_path("rows.csv", NULL), NULL, keep_all, NULL,
                                       STK_OPTS(stk_fn_opts, .name = "mine"));
    assert_not_described(stk_ds_take(chain, 1), STK_E_UNSUPPORTED, "\"mine\" is the program's own");
    assert_not_described(stk_from_path(write_text("caf\xE9.csv", "a,label\n1.5,x\n"), NULL),
                         STK_E_UNSUPPORTED, "not UTF-8");
    assert_not_described(stk_from_path("absent.csv", NULL), STK_E_INVALID, "absent.csv");
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    const char *stages = "{'stage': 'mix', 'weights': [1], 'datasets': [["
                         "{'stage': 'files', 'paths': 'lines.tsv', 'classes': ['dog', 'cat']},"
                         "{'stage': 'tokenize', 'vocab': ['<pad>', '<unk>']}]]},"
                         "{'stage': 'rename', 'field': 'tokens', 'to': 'ids'},"
                         "{'stage': 'ragged', 'fields': ['ids'], 'offsets': 'starts'}";
    long failures = 0;
    bool has_failed = true;
    for (long allowed = 0; has_failed; allowed++) {
        allocations = 0;
        failing_allocation = allowed;
        stk_dataset *dataset = pipeline(stages, NULL);
        has_failed = allocations > allowed;
        failing_allocation = -1;
        if (stk_ds_error(dataset)) {
            assert_error(stk_ds_error(dataset), STK_E_NOMEM, "memory");
            failures++;
        }
        stk_ds_release(dataset);
    }
    assert_true(failures > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mistake_names_the_stage_and_the_parameter),
        cmocka_unit_test(a_file_needs_its_version),
        cmocka_unit_test(a_missing_file_keeps_its_error),
        cmocka_unit_test(size_and_nesting_have_limits),
        cmocka_unit_test(what_json_cannot_hold_is_refused),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, enter_data_folder, NULL);
}
