/* Decides what a free worker does next, and how much of it. Needs the lock. */
#ifndef STOKER_PIPELINE_EXEC_SCHEDULER_H
#define STOKER_PIPELINE_EXEC_SCHEDULER_H

#include "pipeline/exec/placer.h"
#include "pipeline/exec/read_ahead.h"

typedef struct stki_scheduler {
    const stki_plan *plan;
    stki_monitor *monitor;
    stki_metrics *metrics;
    stki_budget *budget;
    stki_queue *queue;

    stki_placer placer;
    stki_runs runs;
    stki_streams streams; /* belongs to the task that is reading */
    stki_read_ahead read_ahead;
    stki_fetcher fetcher;
    int64_t task_sizes[STKI_TASK_KINDS];
    int64_t work_done; /* positions and rows */
} stki_scheduler;

typedef enum stki_progress {
    STKI_NO_TASK,
    STKI_RAN_TASK,
    STKI_FILLED_BATCH
} stki_progress;

void stki_scheduler_start(stki_scheduler *scheduler, const stki_cursor *cursor);

/* Runs one task, letting go of the lock meanwhile. It ended at `worker->clock_ns`. */
stki_progress stki_scheduler_step(stki_scheduler *scheduler, stki_worker *worker);

#endif
