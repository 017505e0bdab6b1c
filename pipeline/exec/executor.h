/* One pool of workers that turns a plan into batches (docs/design.md).
 *
 * One lock guards all that is not atomic, constant or marked otherwise. It is taken about once a
 * task, and tasks are sized by time, so it stays cheap however small the samples are.
 *
 * The executor outlives its iterator for as long as a batch is held. */
#ifndef STOKER_PIPELINE_EXEC_EXECUTOR_H
#define STOKER_PIPELINE_EXEC_EXECUTOR_H

#include <sys/types.h>

#include "pipeline/exec/placer.h"
#include "pipeline/exec/read_ahead.h"
#include "pipeline/exec/runs.h"
#include "pipeline/exec/stream.h"
#include "pipeline/exec/task.h"
#include "pipeline/exec/tuner.h"
#include "pipeline/observe/metrics.h"

/* Running totals at one end of a window of the tuner. */
typedef struct stki_readings {
    int64_t time_ns;
    int64_t task_ns;
    stki_usage usage;
    int64_t work;
    int64_t filled;
    stki_consumer_totals consumer; /* on CUDA, its stream */
} stki_readings;

struct stki_executor {
    stki_plan plan;
    stk_iter_opts opts;
    pid_t process;
    int32_t register_count;
    stki_arena arena;
    struct stki_staging *staging; /* NULL for plain host batches */

    pthread_mutex_t lock;
    pthread_cond_t workers_wake;
    pthread_cond_t consumer_wakes;
    pthread_cond_t parked_wake; /* for workers beyond the present count */
    stki_worker *workers;       /* the newest first */
    int32_t threads;            /* 0 when inline */
    int32_t sleeping_workers;

    bool is_closed;
    atomic_bool is_cancelled;

    int64_t depth; /* 0 to load only while the consumer waits */
    int64_t task_sizes[STKI_TASK_KINDS];
    stki_streams streams; /* belongs to the task that is reading */
    stki_runs runs;
    stki_placer placer;
    stki_pool pool;
    stki_read_ahead read_ahead;

    /* Slabs with batches that are not delivered yet, and the sum of their capacities. */
    stki_slab *oldest_slab;
    stki_slab *newest_slab;
    int64_t queued_capacity;

    /* Counts of batches since opening, each at most the one before. */
    int64_t placed;
    int64_t filled;
    atomic_llong published;
    atomic_llong delivered;
    atomic_llong held;

    /* Large temporaries, under a memory limit. */
    int64_t claimed;
    int64_t most_claimed;
    int32_t waiting_claims;
    int64_t cache_room; /* the part of the limit that is set aside for caches; constant */
    int64_t index_room; /* the same for seek indexes */

    stki_tuner tuner;
    stki_readings window_start;
    bool was_held_back;
    int64_t work_done; /* positions and rows */
    stki_usage usage;
    stki_metrics metrics;
    stki_trace trace;
};

/* Sets everything up, but starts nothing. `*created` may be set even on failure: close it then. */
stk_status stki_executor_create(const stk_dataset *dataset, const stk_iter_opts *opts,
                                stki_executor **created, stki_failure *failure);
stk_status stki_executor_start(stki_executor *executor, const stki_cursor *cursor,
                               stki_failure *failure);
void stki_executor_cancel(stki_executor *executor);

/* Of the oldest slab, `delivered` batches have gone to the consumer. */
void stki_executor_close(stki_executor *executor, int64_t delivered);

/* Takes back a slab whose batches have all been released. May free the executor. */
void stki_executor_return_slab(stki_executor *executor, stki_slab *slab);

static inline bool stki_executor_is_cancelled(const stki_executor *executor)
{
    return atomic_load_explicit(&executor->is_cancelled, memory_order_relaxed);
}

/* ---- The crew. All but the last need the lock. ---- */

/* How many workers can get on at once, given the cores and how much they sleep. */
int32_t stki_crew_running(const stki_executor *executor);

stk_status stki_crew_start(stki_executor *executor, stki_failure *failure);

void stki_crew_start_window(stki_executor *executor, int64_t now_ns);

/* After each task; `has_filled` says that it completed a batch. */
void stki_crew_tune(stki_executor *executor, int64_t now_ns, bool has_filled);

void stki_crew_stop(stki_executor *executor);

/* ---- The memory limit. Only the first needs the lock. ---- */

int64_t stki_budget_for_slabs(const stki_executor *executor);

/* As much of their budgets as leaves the iterator room to work. */
int64_t stki_budget_for_caches(const stki_executor *executor);

/* And for seek indexes, which is settled first. */
int64_t stki_budget_for_indexes(const stki_executor *executor);

/* Makes room for a large temporary, which lasts until the end of the strip. It may wait. */
stk_status stki_budget_claim(stki_worker *worker, int64_t bytes, stki_failure *failure);

/* Empties the worker's scratch memory, and ends its claims. */
void stki_budget_end_strip(stki_worker *worker);

/* ---- The scheduler. All of it needs the lock. ---- */

/* Runs one task, letting go of the lock meanwhile. False if there is none. */
bool stki_executor_step(stki_executor *executor, stki_worker *worker);

/* There may be new work. */
void stki_executor_wake(stki_executor *executor);

/* Lets the consumer have the batches up to `count`. */
void stki_executor_publish(stki_executor *executor, int64_t count);

bool stki_executor_wants_batch(const stki_executor *executor);
void stki_executor_queue_slab(stki_executor *executor, stki_slab *slab);

/* The consumer has taken the oldest slab's last batch. */
void stki_executor_pop_slab(stki_executor *executor);

#endif
