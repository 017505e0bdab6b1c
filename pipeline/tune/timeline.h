/* A trace, boiled down to what a page can draw. Its size does not depend on the run's length. */
#ifndef STOKER_PIPELINE_TUNE_TIMELINE_H
#define STOKER_PIPELINE_TUNE_TIMELINE_H

#include <stoker/stats.h>
#include <stoker/trace.h>

#include "lib/base/error.h"

enum {
    TIMELINE_COLUMNS = 840,
    TIMELINE_BINS = 420,
    TIMELINE_WORKERS = 8
};

enum {
    LANE_COPY = TIMELINE_WORKERS,
    LANE_COMPUTE,
    LANES
};

/* What a lane is doing. Stages go by their place in the statistics; any later ones share the last.
 */
enum {
    STAGE_KINDS = 6,
    KIND_UPLOAD = STAGE_KINDS,
    KIND_STEP,
    KIND_WAIT,
    KIND_IDLE,
    KINDS
};

typedef struct timeline {
    /* The whole run: means over each bin. */
    double seconds;
    double ready[TIMELINE_BINS];
    double depth[TIMELINE_BINS];
    double waiting[TIMELINE_BINS];

    /* A close look at its middle. */
    double window_start;
    double window_seconds;
    int64_t workers; /* that were busy in the window, drawn or not */
    unsigned char kinds[LANES][TIMELINE_COLUMNS];
} timeline;

/* `window_seconds` is 0 for a few batches' time. Free `*drawn`, which is NULL if nothing was
 * traced. */
stk_status stki_trace_to_timeline(stk_iter *iter, const stk_stats *stats, double window_seconds,
                                  timeline **drawn, stki_failure *failure);

int stki_kind_of_stage(const stk_stats *stats, const char *name);

#endif
