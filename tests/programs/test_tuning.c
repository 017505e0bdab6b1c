/* stoker/tune.h, as a program uses it. Which setting wins depends on the machine, so test_search.c
 * covers the choice. */
#include <jansson.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/support.h"

enum {
    ROWS = 6,
    BATCH = 2,
    TRIAL_BATCHES = 5
};

typedef struct trainer {
    int64_t steps;
    int64_t trials; /* that have begun */
    int64_t failing_step;
    int64_t cancelled_trial;
} trainer;

static stk_status read_row(stk_call *call, void *user, int64_t record)
{
    if (user && record == *(const int64_t *)user) {
        return stk_call_fail(call, STK_E_DATA, "a torn row");
    }
    *(int64_t *)stk_call_output(call, 0, NULL) = record;
    return STK_OK;
}

static stk_dataset *batches(int64_t *bad_record)
{
    const stk_field row = {sizeof row, "row", .dtype = STK_I64};
    stk_dataset *rows = stk_from_callback(FIELDS(&row), ROWS, read_row, bad_record, NULL);
    return stk_ds_batch(rows, BATCH, STK_TAIL_KEEP, NULL);
}

static stk_status step(stk_batch *batch, void *user)
{
    trainer *state = user;
    int64_t place = state->steps++ % TRIAL_BATCHES;
    assert_int_equal(*(int64_t *)batch_data(batch, "row"), place * BATCH % ROWS);
    stk_batch_release(batch);
    return state->steps == state->failing_step ? STK_E_DIVERGED : STK_OK;
}

static stk_status progress(const stk_tune_progress *now, void *user)
{
    trainer *state = user;
    assert_true(now->share >= 0 && now->share <= 1 && *now->doing);
    assert_in_range(now->trial + 1, state->trials, state->trials + 1);
    state->trials = now->trial + 1;
    return state->trials == state->cancelled_trial ? STK_E_CANCELLED : STK_OK;
}

static stk_tune_opts options(trainer *state)
{
    return (stk_tune_opts){sizeof(stk_tune_opts), .step = step, .progress = progress, .user = state,
                           .batches = TRIAL_BATCHES};
}

static stk_tuning *tune(stk_dataset *dataset, const stk_tune_opts *opts)
{
    stk_tuning *tuning;
    REQUIRE(stk_tune(dataset, opts, &tuning, NULL) == STK_OK);
    stk_ds_release(dataset);
    return tuning;
}

static void assert_fails(stk_dataset *dataset, const stk_tune_opts *opts, stk_status status,
                         const char *text)
{
    stk_tuning *tuning;
    stk_error *error;
    assert_int_equal(stk_tune(dataset, opts, &tuning, &error), status);
    assert_null(tuning);
    assert_error(error, status, text);
    stk_error_free(error);
    stk_ds_release(dataset);
}

static json_t *parse(char *text)
{
    json_t *json = json_loads(text, 0, NULL);
    assert_non_null(json);
    stk_json_free(text);
    return json;
}

static json_t *json_of(const stk_tuning *tuning)
{
    char *text;
    REQUIRE(stk_tuning_to_json(tuning, &text, NULL) == STK_OK);
    return parse(text);
}

static int64_t integer(const json_t *object, const char *key)
{
    assert_true(json_is_integer(json_object_get(object, key)));
    return json_integer_value(json_object_get(object, key));
}

static void assert_holds(const char *path, const char *wanted, bool holds)
{
    size_t size;
    char *text = read_file(path, &size);
    if ((strstr(text, wanted) != NULL) != holds) {
        fail_msg("%s %s \"%s\"", path, holds ? "lacks" : "has", wanted);
    }
    free(text);
}

static void every_trial_runs_the_step_from_the_start(void **unused)
{
    (void)unused;
    trainer state = {0};
    const stk_tune_opts opts = options(&state);
    stk_tuning *tuning = tune(batches(NULL), &opts);
    assert_int_equal(state.steps, state.trials * TRIAL_BATCHES);
    assert_int_equal(tuning->stats->threads, tuning->threads);
    assert_true(tuning->rate > 0 && !tuning->is_cancelled);
    json_t *json = json_of(tuning);
    assert_int_equal(integer(json, "threads"), tuning->threads);
    assert_int_equal(integer(json, "prefetch"), tuning->prefetch);
    assert_int_equal(integer(json_object_get(json, "run"), "samples"), TRIAL_BATCHES * BATCH);
    assert_int_equal(integer(json_object_get(json, "no_prefetch"), "prefetch"), 0);
    assert_in_range(json_array_size(json_object_get(json, "trials")), 4, state.trials - 2);
    json_decref(json);
    stk_tuning_free(tuning);
}

static void a_chain_may_repeat_and_prefetch_already(void **unused)
{
    (void)unused;
    trainer state = {0};
    stk_tune_opts opts = options(&state);
    opts.iter = STK_OPTS(stk_iter_opts, .threads = 3);
    opts.prefetch = 5;
    const int64_t epochs[] = {2, STK_FOREVER};
    for (size_t index = 0; index < COUNT(epochs); index++) {
        state.trials = 0;
        stk_tuning *tuning =
            tune(stk_ds_prefetch(stk_ds_repeat(batches(NULL), epochs[index]), 9), &opts);
        assert_true(tuning->threads == 3 && tuning->prefetch == 5 && tuning->is_confirmed);
        assert_int_equal(tuning->stats->prefetch, 5);
        stk_tuning_free(tuning);
    }
}

static void a_cancel_gives_what_was_found(void **unused)
{
    (void)unused;
    const char *path = temporary_path("cancelled.html");
    for (int64_t trial = 1; trial <= 5; trial += 4) {
        trainer state = {.cancelled_trial = trial};
        const stk_tune_opts opts = options(&state);
        stk_tuning *tuning = tune(batches(NULL), &opts);
        assert_int_equal(state.steps, (trial - 1) * TRIAL_BATCHES);
        assert_true(tuning->is_cancelled);
        assert_int_equal(tuning->stats != NULL, trial > 1);
        assert_int_equal(stk_tuning_save_report(tuning, path, NULL, NULL),
                         trial > 1 ? STK_OK : STK_E_INVALID);
        json_t *json = json_of(tuning);
        assert_true(json_is_true(json_object_get(json, "interrupted")));
        assert_int_equal(json_is_null(json_object_get(json, "threads")), trial == 1);
        json_decref(json);
        stk_tuning_free(tuning);
    }
}

static void failures_name_their_cause(void **unused)
{
    (void)unused;
    trainer state = {.failing_step = 7};
    const stk_tune_opts opts = options(&state);
    assert_fails(batches(NULL), &opts, STK_E_CALLBACK, "the step gave STK_E_DIVERGED");
    assert_fails(batches(&(int64_t){3}), NULL, STK_E_DATA, "a torn row");
    assert_fails(stk_from_path(temporary_path("missing"), NULL), NULL, STK_E_IO, "missing");
    assert_fails(NULL, NULL, STK_E_INVALID, "needs a dataset");
    assert_fails(batches(NULL), STK_OPTS(stk_tune_opts, .batches = 1), STK_E_INVALID,
                 "at least 2 batches");
    assert_fails(batches(NULL), STK_OPTS(stk_tune_opts, .seconds = -1), STK_E_INVALID, "0 or more");
    assert_fails(batches(NULL), STK_OPTS(stk_tune_opts, .trace_path = "trace.json"), STK_E_INVALID,
                 "needs trace_events");
}

static stk_status pass(stk_call *call, void *user, int32_t *keep)
{
    (void)call;
    (void)user;
    usleep(200); /* long enough for a span of its own */
    *keep = 1;
    return STK_OK;
}

static void names_stay_text_in_every_form(void **unused)
{
    (void)unused;
    const stk_field row = {sizeof row, "row", .dtype = STK_I64};
    stk_dataset *rows = stk_from_callback(FIELDS(&row), ROWS, read_row, NULL, NULL);
    rows = stk_ds_filter(rows, NAMES("row"), pass, NULL,
                         STK_OPTS(stk_fn_opts, .name = "<i>größe\"\xff"));
    stk_iter *iter = open_iter(stk_ds_batch(rows, BATCH, STK_TAIL_KEEP, NULL),
                               STK_OPTS(stk_iter_opts, .trace_events = 999));
    for (stk_batch *batch; (batch = next_batch(iter));) {
        stk_batch_release(batch);
    }
    const char *page = temporary_path("names.html");
    const stk_report_opts opts = {sizeof opts, "<u>", NAMES("<s>", "a & b", "memory", "plenty")};
    assert_int_equal(stk_iter_save_report(iter, NULL, page, &opts, NULL), STK_OK);
    assert_holds(page, "<td>&#60;i&#62;größe&#34;\\xff</td>", true);
    assert_holds(page, "<title>&#60;u&#62;</title>", true);
    assert_holds(page, "<dt>&#60;s&#62;</dt>\n<dd>a &#38; b</dd>", true);
    assert_holds(page, "of buffers", false);
    assert_holds(page, "<section id=timeline>", true);

    const char *in_json = "\"<i>größe\\\"\\\\xff\"";
    const char *trace = temporary_path("names.json");
    assert_int_equal(stk_iter_save_trace(iter, trace, NULL), STK_OK);
    assert_holds(trace, in_json, true);
    json_t *events = json_load_file(trace, 0, NULL);
    assert_non_null(events);
    json_decref(events);

    stk_stats *stats = stk_iter_stats(iter);
    char *text;
    REQUIRE(stk_stats_to_json(stats, &text, NULL) == STK_OK);
    assert_non_null(strstr(text, in_json));
    json_t *json = parse(text);
    assert_int_equal(integer(json, "samples"), ROWS);
    assert_true(json_number_value(json_object_get(json, "load_cpu_s")) > 0);
    json_decref(json);
    stk_stats_free(stats);
    stk_iter_close(iter);
}

static void a_page_that_cannot_be_written_is_an_error(void **unused)
{
    (void)unused;
    stk_iter *iter = open_iter(batches(NULL), NULL);
    stk_error *error;
    const char *folder = temporary_path("%s", "");
    assert_int_equal(stk_iter_save_report(iter, NULL, folder, NULL, &error), STK_E_IO);
    assert_error(error, STK_E_IO, folder);
    stk_error_free(error);
    assert_int_equal(stk_iter_save_report(NULL, NULL, folder, NULL, NULL), STK_E_INVALID);
    stk_iter_close(iter);
}

static void the_locale_changes_nothing(void **unused)
{
    (void)unused;
    trainer state = {0};
    stk_tune_opts opts = options(&state);
    opts.iter = STK_OPTS(stk_iter_opts, .trace_events = 999);
    stk_tuning *tuning = tune(batches(NULL), &opts);
    char *texts[2];
    char *pages[2];
    const char *path = temporary_path("locale.html");
    bool has_locale = true;
    for (int index = 0; index < 2; index++) {
        has_locale = setlocale(LC_ALL, index ? "de_DE.UTF-8" : "C");
        REQUIRE(stk_tuning_to_json(tuning, &texts[index], NULL) == STK_OK);
        REQUIRE(stk_tuning_save_report(tuning, path, NULL, NULL) == STK_OK);
        pages[index] = read_file(path, &(size_t){0});
    }
    assert_string_equal(localeconv()->decimal_point, has_locale ? "," : ".");
    setlocale(LC_ALL, "C");
    assert_string_equal(texts[0], texts[1]);
    assert_string_equal(pages[0], pages[1]);
    assert_holds(path, "<h3>With no prefetch</h3>", true);
    for (int index = 0; index < 2; index++) {
        stk_json_free(texts[index]);
        free(pages[index]);
    }
    stk_tuning_free(tuning);
    if (!has_locale) {
        skip();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_trial_runs_the_step_from_the_start),
        cmocka_unit_test(a_chain_may_repeat_and_prefetch_already),
        cmocka_unit_test(a_cancel_gives_what_was_found),
        cmocka_unit_test(failures_name_their_cause),
        cmocka_unit_test(names_stay_text_in_every_form),
        cmocka_unit_test(a_page_that_cannot_be_written_is_an_error),
        cmocka_unit_test(the_locale_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
