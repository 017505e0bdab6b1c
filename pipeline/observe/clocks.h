/* Sums of time, for the statistics and the tuner. All of it is under the executor's lock. */
#ifndef STOKER_PIPELINE_OBSERVE_CLOCKS_H
#define STOKER_PIPELINE_OBSERVE_CLOCKS_H

#include <stdbool.h>

#include "pipeline/observe/waits.h"

typedef struct stki_clocks_totals {
    int64_t loading_ns; /* with a task under way */
    int64_t task_ns;    /* summed over the tasks */
    int64_t thread_ns;  /* summed over the threads in use */
    int64_t wait_ns;    /* of the consumer */
} stki_clocks_totals;

typedef struct stki_clocks {
    int64_t opened_ns;
    int64_t first_batch_ns; /* these two are 0 until then */
    int64_t ended_ns;

    /* What has held since `changed_ns`. Call stki_clocks_settle() before changing it. */
    int32_t active_tasks;
    int32_t threads;
    bool is_consumer_waiting;
    int64_t changed_ns;
    stki_clocks_totals totals;

    int64_t first_wait_ns;
    int64_t wait_while_loading_ns;
    int64_t counted_wait_ns; /* the part of the total that belongs to batches already delivered */
    stki_waits waits;
} stki_clocks;

stki_clocks_totals stki_clocks_read(const stki_clocks *clocks, int64_t now_ns);
void stki_clocks_settle(stki_clocks *clocks, int64_t now_ns);

/* The batch that the consumer was waiting for, if it was, has come. */
void stki_clocks_note_arrival(stki_clocks *clocks);

#endif
