/* Reads the order of a chain that has streams: a tree that is pulled one position at a time, with
 * the same meaning as order.h. Its whole state is a few integers, the registers, so that a copy of
 * them taken after any position is enough to resume there. One task at a time may use it. */
#ifndef STOKER_PIPELINE_EXEC_STREAM_H
#define STOKER_PIPELINE_EXEC_STREAM_H

#include "pipeline/exec/worker.h"

/* Runs of documents that have been read for a pack, and that any worker may prepare. Unlike the
 * rest here, it is under the executor's lock. */
typedef struct stki_document_runs {
    stki_run *oldest;
    stki_run *newest;
    bool is_awaited; /* the reading task sleeps until one is prepared */
} stki_document_runs;

/* The oldest, which is then busy; or NULL. */
stki_run *stki_document_runs_take(stki_document_runs *runs);
void stki_document_runs_wake(const stki_document_runs *runs, stki_monitor *monitor);

typedef struct stki_streams {
    stki_arena arena;
    struct stki_stream *root;
    int64_t *registers;
    int32_t register_count;
    int64_t epoch; /* that is being read, or -1 */
    stki_packet *free_packets;
    stki_packet *made_packets;
    stki_document_runs documents;
    /* For the length of one stki_streams_read(). */
    stki_worker *worker;
    stk_error *error;
} stki_streams;

/* `streams` starts zeroed. False with no memory. */
bool stki_streams_init(stki_streams *streams, const stki_plan *plan);
void stki_streams_free(stki_streams *streams);

/* Starts a pass, from saved registers or, with NULL, from the beginning. */
void stki_streams_start(stki_streams *streams, uint64_t pass, const int64_t *registers);

/* Replaces the samples of `run` by the next `wanted` positions of its epoch. */
void stki_streams_read(stki_streams *streams, stki_worker *worker, stki_run *run, int64_t wanted);

#endif
