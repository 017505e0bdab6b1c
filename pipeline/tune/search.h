/* Which setting a search tries next, and which it picks. These functions only look at figures. */
#ifndef STOKER_PIPELINE_TUNE_SEARCH_H
#define STOKER_PIPELINE_TUNE_SEARCH_H

#include <stdbool.h>
#include <stdint.h>

enum {
    SEARCH_MOST_CELLS = 64,
    SEARCH_MOST_SECOND_RUNS = 8,
    /* A consumer that waits less than this, in per cent of the time, counts as fed. */
    SEARCH_FED_PER_CENT = 2,
    /* Rates that are this close, in per cent, count as the same. */
    SEARCH_CLOSE_PER_CENT = 3
};

typedef struct setting {
    int64_t threads;
    int64_t prefetch;
} setting;

/* What a run gave after its first batch. Rates are in samples a second. */
typedef struct outcome {
    double rate;
    double stall;
    double loader_rate; /* that the threads could sustain if nothing held them back */
    double blocked_share;
} outcome;

/* A setting that was tried. A second run, being the longer one, replaces the first one's figures.
 */
typedef struct cell {
    setting setting;
    outcome outcome;
    int runs;
    bool has_stalled; /* in any run */
} cell;

typedef struct search {
    int64_t cores;
    bool has_step;         /* without one there is no consumer to feed, and only the rate counts */
    setting fixed;         /* each is 0 if it is to be searched */
    int64_t first_threads; /* from stki_search_start() */
    cell cells[SEARCH_MOST_CELLS];
    int cell_count;
} search;

/* Works out where to begin from one run, on `threads`, so that few rows need trying. */
void stki_search_start(search *grid, int64_t threads, const outcome *seen);

/* False once the search is over. A setting that has a cell already is to be confirmed. */
bool stki_search_next(const search *grid, setting *next);
void stki_search_record(search *grid, setting tried, const outcome *seen);

/* The fewest threads, then the least prefetch, among the settings that fed the consumer; if none
 * did, among those close to the best rate. NULL if nothing was tried. */
const cell *stki_search_pick(const search *grid);

/* NULL if it was not tried. */
const cell *stki_search_find(const search *grid, setting wanted);
bool stki_search_is_fed(const search *grid, const cell *tried);

/* The least values above those of `after` among the cells, each 0 if there is none. */
setting stki_search_values_after(const search *grid, setting after);

#endif
