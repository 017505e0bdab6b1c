/* Keeps batches, prepared samples and large temporaries together under the memory limit.
 *
 * A stage claims a large temporary before it takes it, and waits while that would pass the limit.
 * The pool leaves room for the most that was ever claimed at once, so waiting is rare. The limit is
 * passed only if nothing else could move: the work of the oldest batch always goes on. */
#include <inttypes.h>

#include <stoker/image.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/base/thread.h"
#include "pipeline/exec/executor.h"

enum {
    /* Room appears in many ways, and a wait for it is rare, so it polls. */
    POLL_NS = 500 * 1000,
    /* Between samples, the workers keep at most this part of the limit, half of it for stages. */
    KEPT_PART = 8,
    /* Caches leave at least this part of the limit, and this many batches. */
    WORKING_PART = 4,
    WORKING_BATCHES = 4
};

int64_t stki_budget_for_indexes(const stki_executor *executor)
{
    for (int32_t index = 0; index < executor->plan.local_count; index++) {
        if (executor->plan.locals[index]->flags & STKI_STAGE_GROWS_INDEX) {
            return executor->pool.byte_limit / STK_SEEK_PART_OF_LIMIT;
        }
    }
    return 0;
}

int64_t stki_call_index_room(const stk_call *call)
{
    return call->worker->executor->index_room;
}

int64_t stki_budget_for_caches(const stki_executor *executor)
{
    const stki_pool *pool = &executor->pool;
    int64_t working = stki_max(pool->byte_limit / WORKING_PART,
                               stki_multiply_capped(pool->batch_bytes, WORKING_BATCHES));
    return stki_clamp(pool->byte_limit - executor->index_room - working, 0,
                      executor->plan.cache_budget);
}

static int64_t limit_less_kept(const stki_executor *executor)
{
    int64_t limit = executor->pool.byte_limit - executor->cache_room - executor->index_room;
    return executor->most_claimed > 0 ? limit - limit / KEPT_PART : limit;
}

int64_t stki_budget_for_slabs(const stki_executor *executor)
{
    return limit_less_kept(executor) - executor->runs.bytes - executor->most_claimed;
}

static bool fits(const stki_executor *executor, int64_t bytes)
{
    return executor->pool.bytes + executor->runs.bytes + executor->claimed <=
           limit_less_kept(executor) - bytes;
}

static bool can_others_move(const stki_executor *executor)
{
    const stki_metrics *metrics = &executor->metrics;
    return metrics->active_tasks > executor->waiting_claims || !metrics->is_consumer_waiting ||
           executor->filled > atomic_load(&executor->delivered) || executor->pool.retiring > 0;
}

stk_status stki_budget_claim(stki_worker *worker, int64_t bytes, stki_failure *failure)
{
    stki_executor *executor = worker->executor;
    const stki_pool *pool = &executor->pool;
    if (bytes <= worker->reserved) {
        worker->reserved -= bytes;
        return STK_OK;
    }
    if (bytes > pool->byte_limit - pool->batch_bytes) {
        return stki_fail(failure, STK_E_NOMEM,
                         "this sample needs %" PRId64 " bytes and its batch %" PRId64
                         ", and the memory limit is %" PRId64,
                         bytes, pool->batch_bytes, pool->byte_limit);
    }
    pthread_mutex_lock(&executor->lock);
    executor->most_claimed = stki_max(executor->most_claimed, worker->claimed + bytes);
    worker->kept_bytes =
        (pool->byte_limit - executor->cache_room) / KEPT_PART / 2 / executor->metrics.awake_threads;
    executor->waiting_claims++;
    while (!fits(executor, bytes) && !stki_executor_is_cancelled(executor)) {
        if (pool->idle) {
            stki_pool_free_idle(executor);
        } else if (can_others_move(executor)) {
            executor->metrics.period.has_met_memory_limit = true;
            stki_condition_wait(&executor->parked_wake, &executor->lock, stki_now_ns() + POLL_NS);
        } else {
            break;
        }
    }
    executor->waiting_claims--;
    executor->claimed += bytes;
    executor->most_claimed = stki_max(executor->most_claimed, executor->claimed);
    pthread_mutex_unlock(&executor->lock);
    worker->claimed += bytes;
    return STK_OK;
}

size_t stki_call_kept_memory(const stk_call *call)
{
    return (size_t)call->worker->kept_bytes;
}

void stki_budget_end_strip(stki_worker *worker)
{
    stki_executor *executor = worker->executor;
    stki_arena_reset(&worker->scratch);
    if (worker->claimed == 0) {
        return;
    }
    pthread_mutex_lock(&executor->lock);
    if ((int64_t)stki_arena_capacity(&worker->scratch) > worker->kept_bytes) {
        stki_arena_free(&worker->scratch);
    }
    executor->claimed -= worker->claimed;
    pthread_mutex_unlock(&executor->lock);
    worker->claimed = worker->reserved = 0;
}
