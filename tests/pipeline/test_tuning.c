/* What the tuner settles on under planted loads. Every batch's values are checked on the way. */
#include <string.h>

#include "planted.h"

#define ON(...) STK_OPTS(stk_iter_opts, __VA_ARGS__)

enum {
    SETTLING_BATCHES = 300
};

typedef struct outcome {
    int32_t threads;
    int64_t prefetch;
    double stall;
    double rate;
} outcome;

/* Lets the tuner settle, and then measures as long again. */
static outcome settle(stk_iter *iter, int64_t batches, int64_t step_ns)
{
    const stk_stats before = *take_steps(iter, batches, step_ns);
    const stk_stats *after = take_steps(iter, batches, step_ns);
    double seconds = after->seconds - before.seconds;
    return (outcome){after->threads, after->prefetch,
                     (after->wait_seconds - before.wait_seconds) / seconds,
                     (double)(batches * BATCH) / seconds};
}

static void assert_reason(stk_iter *iter, const char *part)
{
    const stk_stats *stats = take_steps(iter, 0, 0);
    if (!strstr(stats->threads_reason, part) && !strstr(stats->prefetch_reason, part)) {
        fail_msg("neither \"%s\" nor \"%s\" says \"%s\"", stats->threads_reason,
                 stats->prefetch_reason, part);
    }
}

static void test_one_thread_and_one_batch_when_that_is_enough(void **state)
{
    (void)state;
    planted costs = {.map_ns = MS};
    stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 16));
    const outcome settled = settle(iter, SETTLING_BATCHES, 40 * MS);
    assert_int_equal(settled.threads, 1);
    assert_int_equal(settled.prefetch, 1);
    assert_near(settled.stall, 0, 1e-9);
    assert_reason(iter, "enough to keep the consumer fed");
    stk_iter_close(iter);
}

static void test_it_follows_the_load_up_and_down(void **state)
{
    (void)state;
    planted costs = {0};
    stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 32));
    /* With a step of 8 ms, each millisecond that a sample costs keeps one thread busy. */
    static const int32_t loads[] = {3, 10, 2, 6};
    for (size_t index = 0; index < COUNT(loads); index++) {
        costs.map_ns = loads[index] * MS;
        const outcome settled = settle(iter, SETTLING_BATCHES, 8 * MS);
        assert_in_range(settled.threads, loads[index], loads[index] * 4 / 3 + 1);
        assert_in_range(settled.prefetch, 1, 4);
        assert_true(settled.stall < 0.01);
    }
    stk_iter_close(iter);
}

static void test_computing_stays_within_the_cpu_budget(void **state)
{
    (void)state;
    planted costs = {.map_ns = 5 * MS};
    stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 3));
    const outcome settled = settle(iter, SETTLING_BATCHES, 0);
    assert_int_equal(settled.threads, 3);
    assert_int_equal(settled.prefetch, 2);
    assert_near(settled.rate, 600, 6);
    assert_reason(iter, "every core busy");
    stk_iter_close(iter);
}

static void test_waiting_gets_more_threads_than_cores(void **state)
{
    (void)state;
    planted costs = {.map_ns = 20 * MS, .map_sleeps = true};
    stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 2));
    const outcome settled = settle(iter, SETTLING_BATCHES, 8 * MS);
    assert_in_range(settled.threads, 20, 28);
    assert_true(settled.stall < 0.01);
    stk_iter_close(iter);

    iter = open_planted(&costs, ON(.cpu_budget = 2, .max_threads = 5));
    assert_int_equal(settle(iter, SETTLING_BATCHES, 8 * MS).threads, 5);
    assert_reason(iter, "the most allowed");
    stk_iter_close(iter);
}

static void test_threads_that_gain_nothing_are_given_up(void **state)
{
    (void)state;
    planted costs = {.map_ns = 2 * MS, .map_sleeps = true, .map_takes_turns = true};
    stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 2));
    const outcome settled = settle(iter, SETTLING_BATCHES / 4, 0);
    assert_int_equal(settled.threads, 2);
    assert_near(settled.rate, 500, 10);
    assert_reason(iter, "gained nothing");
    stk_iter_close(iter);
}

static void test_the_queue_grows_to_cover_rare_slow_samples(void **state)
{
    (void)state;
    planted costs = {.map_ns = MS, .slow_every = 25 * BATCH, .slow_ns = 100 * MS};
    stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 4));
    const outcome settled = settle(iter, 5 * SETTLING_BATCHES, 10 * MS);
    assert_in_range(settled.prefetch, 10, 32);
    assert_true(settled.stall < 0.02);
    stk_iter_close(iter);
}

static void test_the_queue_grows_no_further_than_memory_allows(void **state)
{
    (void)state;
    const int64_t batch_bytes = 512;
    planted costs = {.map_ns = MS, .slow_every = 25 * BATCH, .slow_ns = 100 * MS};
    stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 4, .memory_limit = 6 * batch_bytes));
    assert_in_range(settle(iter, SETTLING_BATCHES, 10 * MS).prefetch, 4, 5);
    assert_in_range(take_steps(iter, 0, 0)->buffer_bytes, batch_bytes, 6 * batch_bytes);
    stk_iter_close(iter);
}

static void test_threads_that_have_no_core_get_no_batches(void **state)
{
    (void)state;
    const int64_t batch_bytes = 512;
    planted costs = {.map_ns = MS};
    stk_iter *iter =
        open_planted(&costs, ON(.threads = 64, .cpu_budget = 2, .memory_limit = 15 * batch_bytes));
    assert_in_range(take_steps(iter, SETTLING_BATCHES, 0)->buffer_bytes, 1, 4 * batch_bytes);
    assert_int_equal(take_steps(iter, 0, 0)->prefetch, 2);
    stk_iter_close(iter);
}

static void test_what_the_user_set_is_left_alone(void **state)
{
    (void)state;
    planted costs = {.map_ns = MS, .prefetch = 7};
    stk_iter *iter = open_planted(&costs, ON(.threads = 5));
    const outcome settled = settle(iter, SETTLING_BATCHES, 40 * MS);
    assert_int_equal(settled.threads, 5);
    assert_int_equal(settled.prefetch, 7);
    assert_reason(iter, "as set");
    stk_iter_close(iter);
}

static void test_pauses_do_not_deepen_the_queue(void **state)
{
    (void)state;
    planted costs = {.map_ns = 5 * MS};
    stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 3));
    virtual_sleep(6000 * MS);
    for (int round = 0; round < 10; round++) {
        const stk_stats *stats = take_rounds(iter, 1, 50, 0, 500 * MS);
        assert_int_equal(stats->prefetch, 2);
        assert_int_equal(stats->threads, 3);
    }
    stk_iter_close(iter);
}

static void test_a_pause_does_not_spoil_a_trial_of_threads(void **state)
{
    (void)state;
    for (int64_t batches = 3; batches < 12; batches++) {
        planted costs = {.read_ns = 2 * MS, .map_ns = 6 * MS, .map_sleeps = true};
        stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 4));
        take_rounds(iter, 1, batches, 0, 500 * MS);
        assert_int_equal(take_steps(iter, 100, 0)->threads, 16);
        stk_iter_close(iter);
    }
}

static void test_the_queue_grows_to_cover_bursts(void **state)
{
    (void)state;
    planted costs = {.map_ns = 5 * MS};
    stk_iter *iter = open_planted(&costs, ON(.cpu_budget = 2));
    take_rounds(iter, 20, 8, 0, 400 * MS);
    stk_iter_reset_stats(iter);
    assert_true(take_rounds(iter, 20, 8, 0, 400 * MS)->stall < 0.02);
    stk_iter_close(iter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_thread_and_one_batch_when_that_is_enough),
        cmocka_unit_test(test_it_follows_the_load_up_and_down),
        cmocka_unit_test(test_computing_stays_within_the_cpu_budget),
        cmocka_unit_test(test_waiting_gets_more_threads_than_cores),
        cmocka_unit_test(test_threads_that_gain_nothing_are_given_up),
        cmocka_unit_test(test_the_queue_grows_to_cover_rare_slow_samples),
        cmocka_unit_test(test_the_queue_grows_no_further_than_memory_allows),
        cmocka_unit_test(test_threads_that_have_no_core_get_no_batches),
        cmocka_unit_test(test_what_the_user_set_is_left_alone),
        cmocka_unit_test(test_pauses_do_not_deepen_the_queue),
        cmocka_unit_test(test_a_pause_does_not_spoil_a_trial_of_threads),
        cmocka_unit_test(test_the_queue_grows_to_cover_bursts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
