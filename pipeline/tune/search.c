/* The grid grows by rows, one for each thread count, outward from an estimate. It stops when the
 * pick has a row on each side, so a large machine needs no more trials than a small one. */
#include "pipeline/tune/search.h"

#include <math.h>
#include <stddef.h>

enum {
    /* Every row has the depths 1, 2 and 4, and goes on doubling only while that might help. */
    USUAL_DEPTH = 4,
    DEEPEST = 16,
    MOST_WAITING_THREADS = 256
};

static const double FED_STALL = SEARCH_FED_PER_CENT / 100.0;
static const double NEARLY_FED_STALL = 0.1;
static const double CLOSE = 1 - SEARCH_CLOSE_PER_CENT / 100.0;
/* Work that sleeps for this share of its time may gain from more threads than cores. */
static const double SLEEPY = 0.25;

/* Thread counts go 1, 2, 3, 4, 6, 8, 12, 16, ..., with a stop at the number of cores. */
static int64_t rung_above(const search *grid, int64_t threads)
{
    int64_t power = 1;
    while (2 * power <= threads) {
        power *= 2;
    }
    int64_t above = power + power / 2 > threads ? power + power / 2 : 2 * power;
    return threads < grid->cores && above > grid->cores ? grid->cores : above;
}

/* The highest one below `threads`, or 1. */
static int64_t rung_below(const search *grid, double threads)
{
    int64_t rung = 1;
    while ((double)rung_above(grid, rung) < threads) {
        rung = rung_above(grid, rung);
    }
    return rung;
}

static double consumer_rate(const outcome *seen)
{
    return seen->stall < 1 ? seen->rate / (1 - seen->stall) : INFINITY;
}

void stki_search_start(search *grid, int64_t threads, const outcome *seen)
{
    double needed =
        seen->loader_rate > 0 ? (double)threads * consumer_rate(seen) / seen->loader_rate : 1;
    int64_t most = threads > grid->cores ? threads : grid->cores;
    grid->first_threads = rung_below(grid, fmin(needed, (double)most));
}

const cell *stki_search_find(const search *grid, setting wanted)
{
    for (const cell *tried = grid->cells; tried < grid->cells + grid->cell_count; tried++) {
        if (tried->setting.threads == wanted.threads &&
            tried->setting.prefetch == wanted.prefetch) {
            return tried;
        }
    }
    return NULL;
}

void stki_search_record(search *grid, setting tried, const outcome *seen)
{
    const cell *known = stki_search_find(grid, tried);
    cell *entry = &grid->cells[known ? known - grid->cells : grid->cell_count++];
    entry->setting = tried;
    entry->outcome = *seen;
    entry->runs++;
    entry->has_stalled |= !(seen->stall < FED_STALL);
}

bool stki_search_is_fed(const search *grid, const cell *tried)
{
    return grid->has_step && !tried->has_stalled;
}

static bool is_cheaper(setting left, setting right)
{
    return left.threads != right.threads ? left.threads < right.threads
                                         : left.prefetch < right.prefetch;
}

const cell *stki_search_pick(const search *grid)
{
    const cell *end = grid->cells + grid->cell_count;
    bool is_any_fed = false;
    double best_rate = 0;
    for (const cell *tried = grid->cells; tried < end; tried++) {
        is_any_fed |= stki_search_is_fed(grid, tried);
        best_rate = fmax(best_rate, tried->outcome.rate);
    }
    const cell *pick = NULL;
    for (const cell *tried = grid->cells; tried < end; tried++) {
        bool is_good =
            is_any_fed ? stki_search_is_fed(grid, tried) : tried->outcome.rate >= CLOSE * best_rate;
        if (is_good && (!pick || is_cheaper(tried->setting, pick->setting))) {
            pick = tried;
        }
    }
    return pick;
}

static int64_t least_above(int64_t least, int64_t value, int64_t bound)
{
    return value > bound && (least == 0 || value < least) ? value : least;
}

setting stki_search_values_after(const search *grid, setting after)
{
    setting least = {0};
    for (const cell *tried = grid->cells; tried < grid->cells + grid->cell_count; tried++) {
        least.threads = least_above(least.threads, tried->setting.threads, after.threads);
        least.prefetch = least_above(least.prefetch, tried->setting.prefetch, after.prefetch);
    }
    return least;
}

/* Depth helps threads that are fast enough on average, or that it has just let do more. */
static bool might_gain_from_depth(const search *grid, const cell *last)
{
    const cell *pick = stki_search_pick(grid);
    bool is_beaten = stki_search_is_fed(grid, pick) && !is_cheaper(last->setting, pick->setting);
    if (is_beaten || last->setting.prefetch >= DEEPEST) {
        return false;
    }
    const outcome *seen = &last->outcome;
    if (grid->has_step && seen->loader_rate > consumer_rate(seen)) {
        return true;
    }
    const setting half = {last->setting.threads, last->setting.prefetch / 2};
    return seen->rate < CLOSE * seen->loader_rate &&
           stki_search_find(grid, half)->outcome.rate < CLOSE * seen->rate;
}

/* False if the row is complete. */
static bool next_in_row(const search *grid, int64_t threads, setting *next)
{
    *next = (setting){threads, grid->fixed.prefetch ? grid->fixed.prefetch : 1};
    for (const cell *tried; (tried = stki_search_find(grid, *next)); next->prefetch *= 2) {
        if (grid->fixed.prefetch ||
            (next->prefetch >= USUAL_DEPTH && !might_gain_from_depth(grid, tried))) {
            return false;
        }
    }
    return true;
}

static bool may_add_threads(const search *grid, const cell *pick)
{
    bool is_waiting = pick->outcome.blocked_share >= SLEEPY && !stki_search_is_fed(grid, pick);
    return pick->setting.threads < grid->cores ||
           (is_waiting && pick->setting.threads < MOST_WAITING_THREADS);
}

static bool next_new_cell(const search *grid, setting *next)
{
    const cell *pick = stki_search_pick(grid);
    if (grid->fixed.threads || !pick) {
        return next_in_row(grid, grid->fixed.threads ? grid->fixed.threads : grid->first_threads,
                           next);
    }
    for (const cell *tried = grid->cells; tried < grid->cells + grid->cell_count; tried++) {
        if (next_in_row(grid, tried->setting.threads, next)) {
            return true;
        }
    }
    int64_t above = rung_above(grid, pick->setting.threads);
    /* The last few per cent of a stall hardly show in the rate, so look one row further. */
    bool is_nearly_fed =
        grid->has_step && pick->has_stalled && pick->outcome.stall < NEARLY_FED_STALL;
    return (may_add_threads(grid, pick) && next_in_row(grid, above, next)) ||
           (is_nearly_fed && above < grid->cores &&
            next_in_row(grid, rung_above(grid, above), next)) ||
           next_in_row(grid, rung_below(grid, (double)pick->setting.threads), next);
}

bool stki_search_next(const search *grid, setting *next)
{
    if (grid->cell_count < SEARCH_MOST_CELLS && next_new_cell(grid, next)) {
        return true;
    }
    int second_runs = 0;
    for (const cell *tried = grid->cells; tried < grid->cells + grid->cell_count; tried++) {
        second_runs += tried->runs - 1;
    }
    const cell *pick = stki_search_pick(grid);
    *next = pick->setting;
    return pick->runs == 1 && second_runs < SEARCH_MOST_SECOND_RUNS;
}
