/* Turns a plan into batches (docs/design.md). It only owns and connects its parts: each of them
 * points to the others that it uses, and none sees the whole. It outlives its iterator for as long
 * as a batch is held. */
#ifndef STOKER_PIPELINE_EXEC_EXECUTOR_H
#define STOKER_PIPELINE_EXEC_EXECUTOR_H

#include "pipeline/exec/thread_pool.h"

typedef struct stki_executor {
    stki_arena arena;
    stki_plan plan;
    stki_monitor monitor;
    stki_metrics metrics;
    stki_trace trace;
    stki_budget budget;
    stki_pool pool;
    stki_queue queue;
    stki_scheduler scheduler;
    stki_thread_pool threads;
} stki_executor;

/* Sets everything up, but starts nothing. `*created` may be set even on failure: close it then. */
stk_status stki_executor_create(const stk_dataset *dataset, const stk_iter_opts *opts,
                                stki_executor **created, stki_failure *failure);
stk_status stki_executor_start(stki_executor *executor, const stki_cursor *cursor,
                               stki_failure *failure);
void stki_executor_cancel(stki_executor *executor);

/* Of the oldest slab, `taken` batches have gone to the consumer. */
void stki_executor_close(stki_executor *executor, int64_t taken);

#endif
