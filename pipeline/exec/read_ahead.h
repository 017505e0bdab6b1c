/* The order is known in advance, so storage can fetch records while earlier ones are decoded.
 *
 * A worker that takes a task also takes the positions up to a window beyond it that nobody has
 * asked for yet, and tells their sources. Asking costs a system call or more for each record, so it
 * is done only while the workers are seen to wait for data. Remote sources are left to fetcher.h.
 */
#ifndef STOKER_PIPELINE_EXEC_READ_AHEAD_H
#define STOKER_PIPELINE_EXEC_READ_AHEAD_H

#include "pipeline/exec/task.h"

/* Under the executor's lock. A zeroed one is off. */
typedef struct stki_read_ahead {
    int64_t on_for_ns; /* of the workers' busy time, unless they wait for data again */
    int64_t next;      /* positions count on through the epochs */
    int64_t passed;    /* positions in tasks since opening */
    int64_t records;   /* that were asked for, and their sizes */
    int64_t bytes;
} stki_read_ahead;

/* One task's share. */
typedef struct stki_requests {
    int64_t begin;
    int64_t end;
    int64_t records;
    int64_t bytes;
} stki_requests;

/* Before a task and after it, with the lock. */
stki_requests stki_read_ahead_take(stki_read_ahead *ahead, const stki_plan *plan,
                                   const stki_task *task);
void stki_read_ahead_note(stki_read_ahead *ahead, const stki_plan *plan,
                          const stki_requests *requests, const stki_usage *used);

/* In between, without it. */
void stki_read_ahead_ask(stki_worker *worker, stki_requests *requests);

#endif
