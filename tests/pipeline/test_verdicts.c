/* Each kind of bottleneck gets the right verdict and figures, and following the advice gains what
 * was predicted. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "planted.h"

#define ON(...) STK_OPTS(stk_iter_opts, __VA_ARGS__)

enum {
    BATCHES = 200
};

static const stk_stage_stats *stage_named(const stk_stats *stats, const char *name)
{
    for (int32_t index = 0; index < stats->stage_count; index++) {
        if (strcmp(stats->stages[index]->name, name) == 0) {
            return stats->stages[index];
        }
    }
    REQUIRE(!"there is such a stage");
}

static double rate_of(const stk_stats *stats)
{
    return (double)stats->samples / stats->seconds;
}

static long number_in(const char *text)
{
    return strtol(text + strcspn(text, "0123456789"), NULL, 10);
}

static void test_a_slow_source(void **state)
{
    (void)state;
    planted costs = {.read_ns = 4 * MS, .map_ns = MS, .prefetch = 2};
    const stk_stats *stats =
        run_planted(&costs, ON(.threads = 2, .cpu_budget = 2), BATCHES, 5 * MS);
    assert_string_equal(stats->bottleneck, "read");
    assert_says(stats->verdict, "Reading is the limit, with 80% of");
    assert_near(stage_named(stats, "read")->rate, 500, 2);
    assert_near(stage_named(stats, "warp")->rate, 2000, 8);
    assert_near(stats->loader_rate, 400, 2);
    assert_near(rate_of(stats), 400, 2);
    /* A batch takes 20 ms, of which the step covers 5. */
    assert_near(stats->steady_stall, 0.75, 0.01);
    assert_near(stats->overlap, 0.25, 0.01);
    assert_near(stats->queue_fill, 0, 1e-9);
    assert_near(stats->first_batch_seconds, 0.02, 1e-9);
    assert_near(stats->median_wait_seconds, 0.015, 0.001);
    assert_near(stats->blocked_share, 0, 1e-9);
    assert_says(stats->advice, "8 cores, where it has 2");
    assert_near(stats->predicted_gain, 4, 0.1);
}

static void test_a_slow_map(void **state)
{
    (void)state;
    planted costs = {.read_ns = MS, .map_ns = 9 * MS};
    const stk_stats *stats = run_planted(&costs, ON(.threads = 1, .cpu_budget = 4), BATCHES, MS);
    assert_string_equal(stats->bottleneck, "warp");
    assert_says(stats->verdict, "\"warp\" is the limit, with 90% of");
    assert_says(stats->advice, "Raise threads to 4.");
    double predicted = rate_of(stats) * stats->predicted_gain;
    stats = run_planted(&costs, ON(.threads = 4, .cpu_budget = 4), BATCHES, MS);
    assert_near(rate_of(stats) / predicted, 1, 0.03);
}

static void test_a_map_that_waits(void **state)
{
    (void)state;
    planted costs = {.map_ns = 10 * MS, .map_sleeps = true};
    const stk_stats *stats = run_planted(&costs, ON(.threads = 2, .cpu_budget = 2), BATCHES, MS);
    assert_string_equal(stats->bottleneck, "warp");
    assert_near(stats->blocked_share, 1, 1e-9);
    assert_says(stats->verdict, "waiting and not computing");
    assert_says(stats->advice, "more than the cores");
    double predicted = rate_of(stats) * stats->predicted_gain;
    int32_t threads = (int32_t)number_in(stats->advice);
    stats = run_planted(&costs, ON(.threads = threads, .cpu_budget = 2), BATCHES, MS);
    assert_near(rate_of(stats) / predicted, 1, 0.03);
}

static void test_a_slow_consumer(void **state)
{
    (void)state;
    planted costs = {.read_ns = MS, .map_ns = MS, .prefetch = 3};
    const stk_stats *stats =
        run_planted(&costs, ON(.threads = 4, .cpu_budget = 4), BATCHES, 50 * MS);
    assert_string_equal(stats->bottleneck, "consumer");
    assert_says(stats->verdict, "It takes 160 samples/s, and the loader could give 2000.");
    assert_says(stats->advice, "Threads could go down to 1.");
    assert_near(stats->predicted_gain, 1, 1e-9);
    assert_near(stats->wait_seconds, 0.004, 1e-9);
    assert_near(stats->steady_stall, 0, 1e-9);
    assert_near(stats->longest_wait_seconds, 0, 1e-9);
    assert_near(stats->queue_fill, 1 - 1.0 / BATCHES, 1e-3);
    assert_true(stats->overlap > 0.99);
}

static void test_rare_slow_samples(void **state)
{
    (void)state;
    planted costs = {.map_ns = MS, .slow_every = 25 * BATCH, .slow_ns = 100 * MS, .prefetch = 2};
    const stk_stats *stats =
        run_planted(&costs, ON(.threads = 4, .cpu_budget = 4), 5 * BATCHES, 10 * MS);
    assert_string_equal(stats->bottleneck, "warp");
    assert_says(stats->verdict, "Samples are uneven");
    assert_near(stats->median_wait_seconds, 0, 1e-9);
    /* The slow batch is begun two steps ahead, and takes 102 ms. */
    assert_near(stats->longest_wait_seconds, 0.082, 1e-6);
    assert_near(stats->p99_wait_seconds, 0.082, 0.005);
    assert_says(stats->advice, "Raise prefetch to");
    double predicted = rate_of(stats) * stats->predicted_gain;
    costs.prefetch = number_in(stats->advice);
    assert_in_range(costs.prefetch, 11, 12);
    stats = run_planted(&costs, ON(.threads = 4, .cpu_budget = 4), 5 * BATCHES, 10 * MS);
    assert_string_equal(stats->bottleneck, "consumer");
    assert_near(rate_of(stats) / predicted, 1, 0.03);
}

static void test_a_stream_that_one_thread_must_read(void **state)
{
    (void)state;
    planted costs = {.read_ns = 2 * MS, .map_ns = 3 * MS, .is_stream = true};
    const stk_stats *stats = run_planted(&costs, ON(.threads = 8), BATCHES, MS);
    assert_string_equal(stats->bottleneck, "read");
    assert_near(stage_named(stats, "read")->rate, 500, 5);
    assert_says(stats->advice, "A stream is read by one thread");
}

static void test_no_prefetch_overlaps_nothing(void **state)
{
    (void)state;
    planted costs = {.map_ns = 2 * MS, .prefetch = STK_PREFETCH_NONE};
    const stk_stats *stats =
        run_planted(&costs, ON(.threads = 2, .cpu_budget = 2), BATCHES, 8 * MS);
    assert_near(stats->seconds, BATCHES * 0.016, 1e-6);
    assert_near(stats->overlap, 0, 1e-9);
    assert_near(stats->stall, 0.5, 1e-6);
    assert_says(stats->verdict, "Nothing is loaded ahead");
    assert_near(stats->predicted_gain, 2, 0.02);
}

static void test_a_short_run_predicts_what_a_long_one_does(void **state)
{
    (void)state;
    planted costs = {.map_ns = 2 * MS, .prefetch = STK_PREFETCH_NONE};
    const stk_stats *stats = run_planted(&costs, ON(.threads = 2, .cpu_budget = 2), 3, 8 * MS);
    assert_says(stats->verdict, "Nothing is loaded ahead");
    assert_near(stats->predicted_gain, 2, 0.02);
}

static void test_no_gain_is_predicted_from_threads_that_have_no_core(void **state)
{
    (void)state;
    /* A batch takes 4 ms on four cores and the step 4 ms, so two cores could not beat that. */
    planted costs = {.map_ns = 2 * MS, .prefetch = STK_PREFETCH_NONE};
    const stk_stats *stats =
        run_planted(&costs, ON(.threads = 4, .cpu_budget = 2), BATCHES, 4 * MS);
    assert_says(stats->verdict, "Nothing is loaded ahead");
    assert_near(stats->predicted_gain, 1, 0.02);
}

static void test_spare_threads_on_busy_cores_are_no_reason_for_prefetch(void **state)
{
    (void)state;
    /* The queue has rows for only half of the threads, which is still more than the cores. */
    planted costs = {.map_ns = 5 * MS, .prefetch = 1};
    const stk_stats *stats =
        run_planted(&costs, ON(.threads = 2 * BATCH, .cpu_budget = 2), BATCHES, MS);
    assert_says(stats->verdict, "\"warp\" is the limit");
    assert_says(stats->advice, "cores, where it has 2");
}

static void test_inline_work_is_told_to_use_threads(void **state)
{
    (void)state;
    planted costs = {.map_ns = MS};
    const stk_stats *stats =
        run_planted(&costs, ON(.threads = STK_THREADS_INLINE), BATCHES, 8 * MS);
    assert_near(stats->stall, 0.5, 1e-6);
    assert_says(stats->advice, "Use worker threads");
    assert_near(stats->predicted_gain, 2, 0.02);
}

static void test_a_tight_memory_limit_is_named(void **state)
{
    (void)state;
    const uint64_t one_batch = 512;
    planted costs = {.map_ns = 2 * MS};
    const stk_stats *stats = run_planted(
        &costs, ON(.threads = 2, .cpu_budget = 2, .memory_limit = one_batch), BATCHES, 8 * MS);
    assert_says(stats->verdict, "The memory limit");
    assert_near(stats->steady_stall, 0.5, 0.01);
    assert_near(stats->predicted_gain, 2, 0.02);
}

static void test_a_lone_batch_says_nothing_of_the_consumers_pace(void **state)
{
    (void)state;
    planted costs = {.map_ns = MS};
    const stk_stats *stats = run_planted(&costs, ON(.threads = 2, .cpu_budget = 2), 1, MS);
    assert_string_equal(stats->bottleneck, "warp");
    assert_says(stats->advice, "twice its 2 cores");
    stats = run_planted(&costs, ON(.threads = 2, .cpu_budget = 2), 1, 1000 * MS);
    assert_string_equal(stats->bottleneck, "consumer");
}

/* Two cores give 400 samples/s, and the consumer could take 1600. */
static void check_cpu_bound(int64_t delay_ns, int64_t pause_ns)
{
    planted costs = {.map_ns = 5 * MS};
    stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 2));
    virtual_sleep(delay_ns);
    const stk_stats *stats = take_rounds(iter, 4, 50, 5 * MS, pause_ns);
    assert_says(stats->verdict, "\"warp\" is the limit");
    assert_says(stats->advice, "8 cores, where it has 2");
    assert_near(stats->predicted_gain, 4, 0.2);
    assert_near(stats->steady_stall, 0.75, 0.02);
    assert_int_equal(stats->pauses, pause_ns > 0 ? 4 : 0);
    assert_near(stats->paused_seconds, 4 * stki_seconds(pause_ns), 1e-3);
    stk_iter_close(iter);
}

static void test_a_late_first_request_changes_no_verdict(void **state)
{
    (void)state;
    check_cpu_bound(6000 * MS, 0);
}

static void test_pauses_change_no_verdict(void **state)
{
    (void)state;
    check_cpu_bound(0, 2000 * MS);
    /* So long that the waits are under 1% of the time. */
    check_cpu_bound(6000 * MS, 100000 * MS);
}

static void test_a_slow_first_step_is_a_pause(void **state)
{
    (void)state;
    planted costs = {.map_ns = 5 * MS};
    stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 2));
    take_steps(iter, 1, 30000 * MS);
    assert_says(take_steps(iter, 15, 5 * MS)->verdict, "leaves out 1 pause of");
    assert_string_equal(take_steps(iter, 0, 0)->bottleneck, "warp");
    stk_iter_close(iter);
}

static void test_long_steps_are_no_pauses(void **state)
{
    (void)state;
    /* With the cheap samples, hundreds of batches share a slab. */
    for (int64_t map_ns = 0; map_ns <= 5 * MS; map_ns += 5 * MS) {
        planted costs = {.map_ns = map_ns, .read_ns = 100};
        stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 2));
        for (int64_t batches = 1; batches < 1000; batches *= 3) {
            const stk_stats *stats = take_steps(iter, batches, 2000 * MS);
            assert_string_equal(stats->bottleneck, "consumer");
            assert_says(stats->verdict, "It takes 4 samples/s");
            assert_int_equal(stats->pauses, 0);
        }
        stk_iter_close(iter);
    }
}

static void test_pauses_are_seen_between_tiny_batches(void **state)
{
    (void)state;
    planted costs = {.map_ns = 1000};
    stk_iter *iter = open_planted(&costs, ON(.threads = 1, .cpu_budget = 1));
    const stk_stats *stats = take_rounds(iter, 3, 500, 0, 2000 * MS);
    assert_says(stats->verdict, "\"warp\" is the limit");
    assert_int_equal(stats->pauses, 3);
    stk_iter_close(iter);
}

static void test_a_poll_that_times_out_does_not_hide_the_first_batch(void **state)
{
    (void)state;
    planted costs = {.map_ns = MS};
    stk_iter *iter = open_planted(&costs, ON(.threads = 2, .cpu_budget = 2));
    assert_int_equal(stk_iter_wait(iter, MS), STK_TIMEOUT);
    virtual_sleep(9 * MS);
    const stk_stats *stats = take_steps(iter, 20, 50 * MS);
    assert_near(stats->first_batch_seconds, 0.010, 1e-9);
    assert_string_equal(stats->bottleneck, "consumer");
    stk_iter_close(iter);
}

static void test_rates_count_only_threads_that_have_a_core(void **state)
{
    (void)state;
    planted costs = {.read_ns = MS, .map_ns = 3 * MS};
    const stk_stats *stats =
        run_planted(&costs, ON(.threads = 16, .cpu_budget = 2), BATCHES, 100 * MS);
    assert_near(stats->loader_rate, 500, 2);
    assert_near(stage_named(stats, "read")->rate, 2000, 8);
    assert_says(stats->advice, "Threads could go down to 1.");

    /* A thread that sleeps for three quarters of its time needs a quarter of a core. */
    costs.map_sleeps = true;
    stats = run_planted(&costs, ON(.threads = 16, .cpu_budget = 2), BATCHES, 100 * MS);
    assert_near(stats->loader_rate, 2000, 8);
}

static void test_the_loader_is_no_faster_than_its_stream(void **state)
{
    (void)state;
    planted costs = {.read_ns = 2 * MS, .map_ns = MS, .is_stream = true};
    const stk_stats *stats =
        run_planted(&costs, ON(.threads = 8, .cpu_budget = 8), BATCHES, 100 * MS);
    /* Records that were read ahead have cost time, and are no rows yet. */
    assert_near(stats->loader_rate, 490, 10);
}

static void test_a_reset_forgets_all_that_came_before(void **state)
{
    (void)state;
    planted costs = {.map_ns = 10 * MS, .prefetch = 2};
    stk_iter *iter = open_planted(&costs, ON(.threads = 2, .cpu_budget = 2));
    assert_string_equal(take_steps(iter, BATCHES, 10 * MS)->bottleneck, "warp");
    costs.map_ns = MS;
    take_steps(iter, 10, 10 * MS);

    stk_iter_reset_stats(iter);
    const stk_stats *stats = take_steps(iter, 0, 0);
    assert_int_equal(stats->samples, 0);
    assert_int_equal(stage_named(stats, "warp")->samples, 0);
    assert_near(stats->seconds, 0, 1e-9);
    assert_says(stats->verdict, "Nothing has been delivered");

    stats = take_steps(iter, BATCHES, 10 * MS);
    assert_int_equal(stats->batches, BATCHES);
    assert_int_equal(stage_named(stats, "warp")->samples, BATCHES * BATCH);
    assert_near(stats->seconds, BATCHES * 0.010, 1e-9);
    assert_near(stats->wait_seconds, 0, 1e-9);
    assert_near(stats->longest_wait_seconds, 0, 1e-9);
    assert_near(stats->queue_fill, 1, 1e-9);
    assert_says(stats->verdict, "It takes 800 samples/s, and the loader could give 2000.");
    stk_iter_close(iter);
    stk_iter_reset_stats(NULL);
}

static stk_status read_all_but_one(stk_call *call, void *user, int64_t record)
{
    (void)user;
    virtual_compute(MS);
    *(int64_t *)stk_call_output(call, 0, NULL) = record;
    return record == 20 ? STK_E_DATA : STK_OK;
}

static void reset_stats(const stk_error *error, void *iter)
{
    (void)error;
    stk_iter_reset_stats(*(stk_iter **)iter);
}

static void test_a_callback_may_reset(void **state)
{
    (void)state;
    stk_dataset *rows = stk_from_callback(FIELDS(&value_field), 81, read_all_but_one, NULL, NULL);
    rows = stk_ds_on_bad_sample(rows, STK_BAD_SKIP, NULL);
    stk_iter *iter = NULL;
    iter = open_iter(batched(rows, BATCH, STK_TAIL_DROP),
                     ON(.on_bad_sample = reset_stats, .on_bad_sample_user = &iter));
    for (int index = 0; index < 10; index++) {
        stk_batch_release(next_batch(iter));
    }
    assert_int_equal(take_steps(iter, 0, 0)->batches, 8);
    stk_iter_close(iter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_slow_source),
        cmocka_unit_test(test_a_slow_map),
        cmocka_unit_test(test_a_map_that_waits),
        cmocka_unit_test(test_a_slow_consumer),
        cmocka_unit_test(test_rare_slow_samples),
        cmocka_unit_test(test_a_stream_that_one_thread_must_read),
        cmocka_unit_test(test_no_prefetch_overlaps_nothing),
        cmocka_unit_test(test_a_short_run_predicts_what_a_long_one_does),
        cmocka_unit_test(test_no_gain_is_predicted_from_threads_that_have_no_core),
        cmocka_unit_test(test_spare_threads_on_busy_cores_are_no_reason_for_prefetch),
        cmocka_unit_test(test_inline_work_is_told_to_use_threads),
        cmocka_unit_test(test_a_tight_memory_limit_is_named),
        cmocka_unit_test(test_a_lone_batch_says_nothing_of_the_consumers_pace),
        cmocka_unit_test(test_a_late_first_request_changes_no_verdict),
        cmocka_unit_test(test_pauses_change_no_verdict),
        cmocka_unit_test(test_a_slow_first_step_is_a_pause),
        cmocka_unit_test(test_long_steps_are_no_pauses),
        cmocka_unit_test(test_pauses_are_seen_between_tiny_batches),
        cmocka_unit_test(test_a_poll_that_times_out_does_not_hide_the_first_batch),
        cmocka_unit_test(test_rates_count_only_threads_that_have_a_core),
        cmocka_unit_test(test_the_loader_is_no_faster_than_its_stream),
        cmocka_unit_test(test_a_reset_forgets_all_that_came_before),
        cmocka_unit_test(test_a_callback_may_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
