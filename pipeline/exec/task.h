/* The units of work. They are handed out and taken back under the executor's lock, and run without
 * it. No task ever waits for another. */
#ifndef STOKER_PIPELINE_EXEC_TASK_H
#define STOKER_PIPELINE_EXEC_TASK_H

#include "pipeline/exec/fetcher.h"
#include "pipeline/exec/stream.h"

typedef enum stki_task_kind {
    STKI_TASK_FETCH,     /* submits the reads of positions that come later */
    STKI_TASK_READ,      /* frames a run of a stream's records */
    STKI_TASK_PREPARE,   /* runs the steps that come before placing */
    STKI_TASK_DOCUMENTS, /* runs the steps that come before a pack */
    STKI_TASK_WRITE,     /* runs the other steps into rows, perhaps of several batches of a slab */
    STKI_TASK_FINISH,    /* runs the batch stage */
    STKI_TASK_KINDS
} stki_task_kind;

typedef struct stki_task {
    stki_task_kind kind;
    int64_t count;         /* of positions or rows */
    stki_streams *streams; /* for reading */
    stki_run *run;
    stk_batch *batch;
    int64_t row;
    stki_fetched_list fetched; /* to submit, or else what has arrived for it */
} stki_task;

void stki_task_run(stki_worker *worker, const stki_task *task);

#endif
