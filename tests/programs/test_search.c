/* The search of stk_tune(), on machines that are only a formula. */
#include <math.h>

#include "pipeline/tune/search.h"
#include "tests/support/support.h"

typedef struct machine {
    int64_t cores;
    double thread_rate;
    double consumer_rate; /* 0 for no step */
    double blocked_share;
    double most_rate;     /* of a part that no thread speeds up, or 0 */
    int64_t needed_depth; /* with less, uneven samples cost 5% for each halving */
    setting fixed;
    /* Bends the figures of one run, counted from 1 for each setting. */
    void (*disturb)(setting tried, int run, outcome *seen);
} machine;

static outcome run_on(const machine *model, setting tried)
{
    double useful = (double)model->cores / (1 - model->blocked_share);
    double loader = model->thread_rate * fmin((double)tried.threads, useful);
    loader = model->most_rate > 0 ? fmin(loader, model->most_rate) : loader;
    double consumer = model->consumer_rate > 0 ? model->consumer_rate : INFINITY;
    double rate = fmin(loader, consumer);
    for (int64_t depth = tried.prefetch; depth < model->needed_depth; depth *= 2) {
        rate *= 0.95;
    }
    return (outcome){rate, 1 - rate / consumer, loader, model->blocked_share};
}

/* Returns the number of runs. */
static int tune(const machine *model, search *grid)
{
    *grid = (search){model->cores, model->consumer_rate > 0, .fixed = model->fixed};
    outcome seen = run_on(model, (setting){model->cores, 2});
    stki_search_start(grid, model->cores, &seen);
    int runs = 0;
    for (setting next; stki_search_next(grid, &next); runs++) {
        REQUIRE(runs < SEARCH_MOST_CELLS + SEARCH_MOST_SECOND_RUNS);
        const cell *known = stki_search_find(grid, next);
        seen = run_on(model, next);
        if (model->disturb) {
            model->disturb(next, known ? known->runs + 1 : 1, &seen);
        }
        stki_search_record(grid, next, &seen);
    }
    return runs;
}

static void assert_picks(machine model, int64_t threads, int64_t prefetch, int most_runs)
{
    search grid;
    assert_in_range(tune(&model, &grid), 2, most_runs);
    const cell *pick = stki_search_pick(&grid);
    assert_int_equal(pick->setting.threads, threads);
    assert_int_equal(pick->setting.prefetch, prefetch);
    assert_int_equal(pick->runs, 2);
}

static void picks_the_cheapest_that_feeds_the_consumer(void **state)
{
    (void)state;
    assert_picks((machine){1, 1000, .consumer_rate = 500}, 1, 1, 4);
    assert_picks((machine){2, 1000, .consumer_rate = 500}, 1, 1, 7);
    assert_picks((machine){2, 1000, .consumer_rate = 1500}, 2, 1, 7);
    assert_picks((machine){8, 1000, .consumer_rate = 2500, .needed_depth = 2}, 3, 2, 10);
    assert_picks((machine){8, 1000, .consumer_rate = 2500, .needed_depth = 16}, 3, 16, 16);
}

static void needs_few_trials_on_a_large_machine(void **state)
{
    (void)state;
    assert_picks((machine){64, 1000, .consumer_rate = 500}, 1, 1, 7);
    assert_picks((machine){64, 1000, .consumer_rate = 20000}, 24, 1, 10);
    assert_picks((machine){64, 1000, .consumer_rate = 0}, 64, 1, 7);
    assert_picks((machine){56, 1000, .consumer_rate = 1e6}, 56, 1, 7);
}

static void with_none_fed_picks_the_cheapest_near_the_best_rate(void **state)
{
    (void)state;
    assert_picks((machine){16, 1000, .most_rate = 4100}, 4, 1, 19);
    assert_picks((machine){16, 1000, .most_rate = 4200}, 6, 1, 16);
    assert_picks((machine){16, 1000, .consumer_rate = 9000, .most_rate = 4100}, 4, 1, 19);
    assert_picks((machine){4, 1000, .needed_depth = 8}, 4, 8, 9);
}

static void passes_the_cores_only_for_work_that_waits(void **state)
{
    (void)state;
    assert_picks((machine){2, 100, .blocked_share = 0.9375}, 32, 1, 34);
    assert_picks((machine){2, 100, .consumer_rate = 1100, .blocked_share = 0.9375}, 12, 1, 25);
    search grid;
    tune(&(machine){2, 100, .blocked_share = 0.1}, &grid);
    assert_int_equal(stki_search_values_after(&grid, (setting){.threads = 2}).threads, 0);
    /* It ends even if every further thread helps. */
    tune(&(machine){2, 100, .blocked_share = 0.9999}, &grid);
    assert_int_equal(stki_search_pick(&grid)->setting.threads, 256);
}

static void keeps_to_what_was_fixed(void **state)
{
    (void)state;
    assert_picks((machine){8, 1000, .consumer_rate = 1500, .needed_depth = 2, .fixed = {5, 0}}, 5,
                 2, 4);
    assert_picks((machine){8, 1000, .consumer_rate = 1500, .fixed = {0, 7}}, 2, 7, 4);
    assert_picks((machine){8, 1000, .consumer_rate = 1500, .fixed = {1, 3}}, 1, 3, 2);
}

static void stall_on_one_thread_later(setting tried, int run, outcome *seen)
{
    seen->stall = tried.threads == 1 && run == 2 ? 0.02 : seen->stall;
}

static void flatter_one_thread_at_first(setting tried, int run, outcome *seen)
{
    seen->rate *= tried.threads == 1 && tried.prefetch == 1 && run == 1 ? 3 : 1;
}

static void stall_in_every_second_run(setting tried, int run, outcome *seen)
{
    (void)tried;
    seen->stall = run == 2 ? 0.5 : seen->stall;
}

static void stall_a_little_below_three_threads(setting tried, int run, outcome *seen)
{
    (void)run;
    seen->stall = tried.threads < 3 ? 0.025 : seen->stall;
}

static void looks_further_when_the_consumer_is_nearly_fed(void **state)
{
    (void)state;
    assert_picks((machine){8, 1000, 500, .disturb = stall_a_little_below_three_threads}, 3, 1, 17);
}

static void stall_with_depth(setting tried, int run, outcome *seen)
{
    (void)run;
    seen->stall = tried.prefetch > 1 ? 0.5 : seen->stall;
}

static void tries_no_depth_that_could_not_win(void **state)
{
    (void)state;
    assert_picks((machine){2, 1000, .consumer_rate = 500, .disturb = stall_with_depth}, 1, 1, 7);
}

static void moves_on_from_a_pick_that_does_not_confirm(void **state)
{
    (void)state;
    assert_picks((machine){4, 1000, .consumer_rate = 500, .disturb = stall_on_one_thread_later}, 2,
                 1, 17);
    assert_picks((machine){2, 1000, .disturb = flatter_one_thread_at_first}, 2, 1, 8);
    search grid;
    tune(&(machine){8, 1000, .consumer_rate = 500, .disturb = stall_in_every_second_run}, &grid);
    assert_int_equal(stki_search_pick(&grid)->runs, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(picks_the_cheapest_that_feeds_the_consumer),
        cmocka_unit_test(needs_few_trials_on_a_large_machine),
        cmocka_unit_test(with_none_fed_picks_the_cheapest_near_the_best_rate),
        cmocka_unit_test(passes_the_cores_only_for_work_that_waits),
        cmocka_unit_test(keeps_to_what_was_fixed),
        cmocka_unit_test(looks_further_when_the_consumer_is_nearly_fed),
        cmocka_unit_test(tries_no_depth_that_could_not_win),
        cmocka_unit_test(moves_on_from_a_pick_that_does_not_confirm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
