/* The workers: starts them, measures windows for the tuner, and carries out what it decides. */
#ifndef STOKER_PIPELINE_EXEC_THREAD_POOL_H
#define STOKER_PIPELINE_EXEC_THREAD_POOL_H

#include "pipeline/exec/scheduler.h"
#include "pipeline/exec/tuner.h"

/* Running totals at one end of a window. */
typedef struct stki_readings {
    int64_t time_ns;
    int64_t task_ns;
    stki_usage usage;
    int64_t work;
    int64_t filled;
    stki_consumer_totals consumer; /* on CUDA, its stream */
} stki_readings;

typedef struct stki_thread_pool {
    stki_scheduler *scheduler;
    stki_worker *workers; /* the newest first; when inline, one that has no thread */
    stki_tuner tuner;
    stki_readings window_start;
    bool was_held_back;
} stki_thread_pool;

/* These two need the lock. */
stk_status stki_thread_pool_start(stki_thread_pool *threads, stki_failure *failure);
void stki_thread_pool_start_window(stki_thread_pool *threads, int64_t now_ns);

/* After cancelling, and without the lock. */
void stki_thread_pool_stop(stki_thread_pool *threads);

#endif
