/* Each piece of advice, when followed, gives about the gain that it predicted, whether or not the
 * consumer pauses. */
#include <stdlib.h>
#include <string.h>

#include "planted.h"

enum {
    ROUNDS = 2,
    ROUND_BATCHES = 200,
    BURST = 8
};

typedef struct setup {
    planted costs;
    stk_iter_opts opts;
    int64_t step_ns;
    bool is_bursty; /* it takes BURST batches at once, and then as many steps */
} setup;

typedef struct scenario {
    const char *name;
    const char *verdict;
    const char *advice;
    /* `number` is the first one in the advice. */
    void (*follow)(setup *run, int32_t number);
    setup before;
} scenario;

static void set_threads(setup *run, int32_t number)
{
    run->opts.threads = number;
}

static void use_workers(setup *run, int32_t number)
{
    (void)number;
    run->opts.threads = STK_AUTO;
}

static void set_cores(setup *run, int32_t number)
{
    run->opts.cpu_budget = number;
}

static void set_cores_and_threads(setup *run, int32_t number)
{
    run->opts.cpu_budget = run->opts.threads = number;
}

static void double_cores(setup *run, int32_t number)
{
    run->opts.cpu_budget = 2 * number;
}

static void set_prefetch(setup *run, int32_t number)
{
    run->costs.prefetch = number;
}

static void lift_memory_limit(setup *run, int32_t number)
{
    (void)number;
    run->opts.memory_limit = 0;
}

static void unpack_stream(setup *run, int32_t number)
{
    (void)number;
    run->costs.is_stream = false;
}

static void cache_pages(setup *run, int32_t number)
{
    (void)number;
    run->costs.storage_ns = 0;
}

static void halve_waiting(setup *run, int32_t number)
{
    (void)number;
    run->costs.map_ns = run->costs.map_ns / 2;
}

static scenario scenarios[] = {
    {"spare threads",
     "The consumer is the limit",
     "Threads could go down to",
     set_threads,
     {{.map_ns = 2 * MS}, {.threads = 16, .cpu_budget = 4}, 10 * MS, false}},
    {"few threads",
     "\"warp\" is the limit",
     "Raise threads to",
     set_threads,
     {{.map_ns = 9 * MS}, {.threads = 1, .cpu_budget = 4}, MS, false}},
    {"few threads for waiting",
     "\"warp\" is the limit",
     "more than the cores",
     set_threads,
     {{.map_ns = 9 * MS, .map_sleeps = true}, {.threads = 2, .cpu_budget = 2}, MS, false}},
    {"few threads and no prefetch",
     "\"warp\" is the limit",
     "Raise threads to",
     set_threads,
     {{.map_ns = 5 * MS, .prefetch = STK_PREFETCH_NONE},
      {.threads = 1, .cpu_budget = 4},
      8 * MS,
      false}},
    {"few threads after a stream",
     "\"warp\" is the limit",
     "Raise threads to",
     set_threads,
     {{.read_ns = MS, .map_ns = 3 * MS, .is_stream = true},
      {.threads = 1, .cpu_budget = 8},
      MS,
      false}},
    {"no threads",
     "Nothing is loaded ahead",
     "Use worker threads",
     use_workers,
     {{.map_ns = 3 * MS}, {.threads = STK_THREADS_INLINE, .cpu_budget = 4}, 8 * MS, false}},
    {"few cores",
     "\"warp\" is the limit",
     "cores, where it has 2.",
     set_cores,
     {{.map_ns = 5 * MS}, {.cpu_budget = 2}, 5 * MS, false}},
    {"few cores and fixed threads",
     "\"warp\" is the limit",
     "with threads to match",
     set_cores_and_threads,
     {{.map_ns = 5 * MS}, {.threads = 2, .cpu_budget = 2}, 5 * MS, false}},
    {"few cores and no step",
     "\"warp\" is the limit",
     "twice its",
     double_cores,
     {{.map_ns = 5 * MS}, {.cpu_budget = 2}, 0, false}},
    {"no prefetch",
     "Nothing is loaded ahead",
     "Raise prefetch to",
     set_prefetch,
     {{.map_ns = 3 * MS, .prefetch = STK_PREFETCH_NONE},
      {.threads = 2, .cpu_budget = 2},
      8 * MS,
      false}},
    {"uneven samples",
     "Samples are uneven",
     "Raise prefetch to",
     set_prefetch,
     {{.map_ns = MS, .slow_every = 25 * BATCH, .slow_ns = 100 * MS, .prefetch = 2},
      {.threads = 4, .cpu_budget = 4},
      10 * MS,
      false}},
    {"bursts",
     "takes batches in bursts",
     "Raise prefetch to",
     set_prefetch,
     {{.map_ns = 5 * MS, .prefetch = 2}, {.threads = 2, .cpu_budget = 2}, 25 * MS, true}},
    {"little memory",
     "The memory limit",
     "Raise the memory limit",
     lift_memory_limit,
     {{.map_ns = 2 * MS}, {.threads = 2, .cpu_budget = 2, .memory_limit = 512}, 8 * MS, false}},
    {"a stream",
     "Reading is the limit",
     "Unpack it",
     unpack_stream,
     {{.read_ns = 2 * MS, .map_ns = 3 * MS, .is_stream = true},
      {.threads = 8, .cpu_budget = 8},
      MS,
      false}},
    {"slow storage",
     "Reading from storage is the limit",
     "faster storage",
     cache_pages,
     {{.storage_ns = 9 * MS, .map_ns = MS}, {.cpu_budget = 8, .max_threads = 4}, 0, false}},
    {"a slow server",
     "waiting and not computing",
     "Halve the time that \"warp\" waits",
     halve_waiting,
     {{.read_ns = MS, .map_ns = 9 * MS, .map_sleeps = true},
      {.cpu_budget = 4, .max_threads = 4},
      MS,
      false}},
};

/* Gives the rate between the pauses, which is worked out here and not by the library. */
static double measure(setup *run, int64_t pause_ns, const stk_stats **stats)
{
    run->opts.struct_size = sizeof run->opts;
    stk_iter *iter = open_planted(&run->costs, &run->opts);
    virtual_sleep(3 * pause_ns);
    for (int round = 0; round < ROUNDS; round++) {
        if (run->is_bursty) {
            take_rounds(iter, ROUND_BATCHES / BURST, BURST, 0, BURST * run->step_ns);
        } else {
            take_steps(iter, ROUND_BATCHES, run->step_ns);
        }
        virtual_sleep(pause_ns);
    }
    *stats = take_steps(iter, 0, 0);
    stk_iter_close(iter);
    return (double)(*stats)->samples / ((*stats)->seconds - (ROUNDS + 3) * (double)pause_ns * 1e-9);
}

static void test_scenario(void **state)
{
    const scenario *given = *state;
    for (int64_t pause_ns = 0; pause_ns <= 5000 * MS; pause_ns += 5000 * MS) {
        setup run = given->before;
        const stk_stats *stats;
        double rate = measure(&run, pause_ns, &stats);
        assert_says(stats->verdict, given->verdict);
        assert_says(stats->advice, given->advice);
        double predicted = stats->predicted_gain;
        assert_true(predicted > 1.25 || strcmp(stats->bottleneck, "consumer") == 0);
        const char *number = stats->advice + strcspn(stats->advice, "0123456789");
        given->follow(&run, (int32_t)strtol(number, NULL, 10));
        assert_near(measure(&run, pause_ns, &stats) / rate, predicted, 0.05 * predicted);
    }
}

int main(void)
{
    struct CMUnitTest tests[COUNT(scenarios)];
    for (size_t index = 0; index < COUNT(scenarios); index++) {
        tests[index] = (struct CMUnitTest){scenarios[index].name, test_scenario,
                                           .initial_state = &scenarios[index]};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
