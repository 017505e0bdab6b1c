/* Reads from remote storage ahead of the workers, so that none of them waits in a read.
 *
 * The positions that come next wait in a queue, each with the fetches that its source asked for. A
 * task is given positions only from the front, once their bytes have arrived, and the source's
 * reads then find them. A read that finds nothing fetches for itself, so this decides only when
 * work is done, and never what it gives. Only a plan that `fetches` uses it. Needs the lock, unless
 * a function says otherwise. */
#ifndef STOKER_PIPELINE_EXEC_FETCHER_H
#define STOKER_PIPELINE_EXEC_FETCHER_H

#include "pipeline/exec/budget.h"
#include "pipeline/exec/worker.h"

typedef struct stki_place {
    int64_t epoch;
    int64_t position;
} stki_place;

/* One position, from being asked for until its task has ended. */
typedef struct stki_fetched {
    struct stki_fetched *next;
    struct stki_fetcher *fetcher;
    stki_place place;
    int32_t source;
    int64_t record;
    int64_t asked_ns;
    stki_reads reads;
    int64_t size;  /* of what was asked for */
    int64_t bytes; /* the part of that for which there was memory */
    atomic_int unfinished;
    bool has_arrived;
} stki_fetched;

/* Some of them in order. A zeroed list is an empty one. */
typedef struct stki_fetched_list {
    stki_fetched *first;
    stki_fetched *last;
    int64_t count;
} stki_fetched_list;

typedef struct stki_fetcher {
    const stki_plan *plan;
    stki_monitor *monitor;
    stki_metrics *metrics;
    stki_budget *budget;

    stki_fetched_list queue;
    stki_fetched *unused;
    stki_place next;       /* to ask for */
    int64_t left;          /* at least as many positions as the run still needs */
    int64_t window;        /* how many may be in use, if memory allows */
    stki_place widen_from; /* the first that was asked for under the present window */
    int64_t in_use;
    int64_t in_flight;
    int64_t mean_size; /* of the latest `measured` records */
    int64_t measured;
} stki_fetcher;

/* The pointers are set already. False with no memory. */
bool stki_fetcher_init(stki_fetcher *fetcher, stki_arena *arena);
void stki_fetcher_start(stki_fetcher *fetcher, const stki_cursor *cursor);

/* After cancelling, once the workers have gone: waits for the storage, and frees all. Takes the
 * lock itself. */
void stki_fetcher_stop(stki_fetcher *fetcher);

/* Queues up to a strip of further positions, if there is room. They are `asked`, and the caller
 * must pass them to stki_fetcher_submit(), which runs without the lock. */
bool stki_fetcher_ask(stki_fetcher *fetcher, stki_fetched_list *asked);
void stki_fetcher_submit(stki_worker *worker, const stki_fetched_list *asked);

/* How many of `wanted` positions from `place` on a task may have now. Moves them to `taken`. */
int64_t stki_fetcher_take(stki_fetcher *fetcher, stki_place place, int64_t wanted,
                          stki_fetched_list *taken);

/* Their task has ended. */
void stki_fetcher_release(stki_fetcher *fetcher, stki_fetched_list *taken);

/* The position that the workers are waiting for, or NULL. */
const stki_fetched *stki_fetcher_awaited(const stki_fetcher *fetcher);

#endif
