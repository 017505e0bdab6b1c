/* Says in plain words what limits a run, and what to change. */
#ifndef STOKER_PIPELINE_OBSERVE_VERDICT_H
#define STOKER_PIPELINE_OBSERVE_VERDICT_H

#include <stdbool.h>

#include <stoker/stats.h>

#include "lib/base/arena.h"
#include "lib/storage/fetch.h"

/* What the verdict needs beyond the public figures. All of it leaves out the consumer's pauses. */
typedef struct stki_evidence {
    const stk_stage_stats *busiest; /* of the workers' stages */
    double busy_seconds;            /* of them all */
    double serial_share;            /* of that, spent reading a stream */
    double utilisation;             /* of the threads */
    double starved_share;           /* of `busy_seconds`, spent idle until a remote read arrived */
    double stall;
    double rate;                /* samples a second, once going */
    double consumer_rate;       /* the same, if it never waited */
    double step_spread_seconds; /* from its median step to its longest */
    stki_traffic traffic;
    int32_t cores;
    bool is_upload_exposed;
    bool is_serial; /* the busiest stage reads a stream */
    bool is_memory_bound;
    bool is_fetch_room_short;
    bool has_auto_threads;
} stki_evidence;

/* Sets `bottleneck`, `verdict`, `advice` and `predicted_gain`. False with no memory. */
bool stki_judge(stk_stats *stats, const stki_evidence *evidence, stki_arena *arena);

#endif
