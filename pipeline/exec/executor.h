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
#include "pipeline/exec/runs.h"
#include "pipeline/exec/stream.h"
#include "pipeline/exec/task.h"

/* Time, for the statistics. */
typedef struct stki_clocks {
    int64_t opened_ns;
    int64_t first_batch_ns; /* these two are 0 until then */
    int64_t ended_ns;
    int32_t active_tasks;
    int64_t loading_ns; /* with a task under way, up to `loading_since_ns` */
    int64_t loading_since_ns;
    int64_t wait_ns; /* of the consumer */
    int64_t first_wait_ns;
    int64_t wait_while_loading_ns;
} stki_clocks;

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
    stki_worker *workers;
    int32_t threads; /* 0 when inline */
    int32_t sleeping_workers;
    bool is_consumer_waiting;
    bool is_closed;
    atomic_bool is_cancelled;

    int64_t depth;
    int64_t task_sizes[STKI_TASK_KINDS];
    stki_streams streams; /* belongs to the task that is reading */
    stki_runs runs;
    stki_placer placer;
    stki_pool pool;

    /* Slabs with batches that are not delivered yet, and the sum of their capacities. */
    stki_slab *oldest_slab;
    stki_slab *newest_slab;
    int64_t queued_capacity;

    /* Counts of batches since opening, each at most the one before. */
    int64_t placed;
    int64_t filled;
    atomic_llong published;
    atomic_llong held;

    stki_clocks clocks;
};

/* Sets everything up, but starts nothing. `*executor` may be set even on failure: close it then. */
stk_status stki_executor_create(const stk_dataset *dataset, const stk_iter_opts *opts,
                                stki_executor **executor, stki_failure *failure);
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

/* ---- The scheduler. All but the first need the lock. ---- */

void *stki_executor_work(void *worker);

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

/* The time so far with a task under way. */
int64_t stki_clocks_loading_ns(const stki_clocks *clocks, int64_t now_ns);

#endif
