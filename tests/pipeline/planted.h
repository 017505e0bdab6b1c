/* A source, a map and a consumer whose costs are planted, in virtual time. */
#ifndef STOKER_TESTS_PIPELINE_PLANTED_H
#define STOKER_TESTS_PIPELINE_PLANTED_H

#include <math.h>

#include "fixtures.h"
#include "virtual_time.h"

#define assert_near(actual, expected, tolerance) assert_float_equal(actual, expected, tolerance)

enum {
    BATCH = 8
};

/* Times are for one sample, in nanoseconds. The map is called "warp". */
typedef struct planted {
    int64_t read_ns;
    int64_t storage_ns; /* that a read waits, on top of that */
    atomic_llong map_ns;
    bool map_sleeps;
    bool map_takes_turns; /* it waits for one server, so more threads gain nothing */
    int64_t slow_every;   /* one record in this many takes `slow_ns` more */
    int64_t slow_ns;
    bool is_stream;
    int64_t prefetch;
    atomic_llong server_free_ns;
} planted;

/* Endless. `costs` is borrowed. */
stk_iter *open_planted(planted *costs, const stk_iter_opts *opts);

/* Takes batches, with a step after each, and checks their values. The statistics last until the
 * next call. */
const stk_stats *take_steps(stk_iter *iter, int64_t batches, int64_t step_ns);

/* Takes batches like take_steps(), in `rounds` rounds that each end with a pause. */
const stk_stats *take_rounds(stk_iter *iter, int64_t rounds, int64_t batches, int64_t step_ns,
                             int64_t pause_ns);

/* All of it: opens, takes steps, and closes. */
const stk_stats *run_planted(planted *costs, const stk_iter_opts *opts, int64_t batches,
                             int64_t step_ns);

void assert_says(const char *text, const char *part);

#endif
