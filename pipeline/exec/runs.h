/* The runs that are being prepared or wait to be placed, oldest first, and a pool of spent ones.
 * Only unplaced runs count against the limit on runs. A placed run stays in use until its samples
 * are written, and after a strict filter one batch may need samples from any number of them.
 * All of it runs under the executor's lock. */
#ifndef STOKER_PIPELINE_EXEC_RUNS_H
#define STOKER_PIPELINE_EXEC_RUNS_H

#include "pipeline/exec/budget.h"
#include "pipeline/exec/sample.h"

typedef struct stki_runs {
    stki_run *oldest;
    stki_run *newest;
    int64_t unplaced;
    stki_run *spent;
    stki_run *made;

    /* Where the next run starts. */
    int64_t epoch;
    int64_t position;
    bool is_reading; /* a task has the streams */
} stki_runs;

/* Queues a busy run for the next position. Its old samples are still in it. NULL with no memory. */
stki_run *stki_runs_add(stki_runs *runs);

void stki_runs_retire_oldest(stki_runs *runs);
void stki_runs_release(stki_runs *runs, stki_run *run);
void stki_runs_free(stki_runs *runs);

void stki_run_note_prepared(stki_run *run, stki_budget *budget);

/* Gives an empty run room for `count` samples, or an error. Needs no lock. */
bool stki_run_allocate(stki_run *run, const stki_plan *plan, int64_t count, int32_t register_count);

/* Frees the errors that nobody took, and forgets the samples. Needs no lock. */
void stki_run_clear(stki_run *run);

#endif
