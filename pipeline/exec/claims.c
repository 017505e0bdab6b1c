/* Large temporaries under a memory limit. A stage claims one before it takes it, and waits while
 * that would pass the limit. The limit is passed only if nothing else could move: the work of the
 * oldest batch always goes on. */
#include <inttypes.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/base/thread.h"
#include "pipeline/exec/queue.h"
#include "pipeline/exec/worker.h"

enum {
    /* Room appears in many ways, and a wait for it is rare, so it polls. */
    POLL_NS = 500 * 1000
};

static bool can_others_move(const stki_queue *queue)
{
    return queue->metrics->active_tasks > queue->pool->budget->waiting_claims ||
           !queue->metrics->is_consumer_waiting || queue->filled > queue->delivered ||
           queue->pool->retiring > 0;
}

static void wait_for_room(stki_queue *queue, int64_t bytes)
{
    stki_monitor *monitor = queue->monitor;
    stki_budget *budget = queue->pool->budget;
    budget->waiting_claims++;
    while (budget->slab_bytes + budget->run_bytes + budget->claimed >
               stki_budget_working_room(budget) - bytes &&
           !stki_is_cancelled(monitor)) {
        if (queue->pool->idle) {
            stki_pool_free_idle(queue->pool);
        } else if (can_others_move(queue)) {
            queue->metrics->period.has_met_memory_limit = true;
            stki_condition_wait(&monitor->parked_wake, &monitor->lock, stki_now_ns() + POLL_NS);
        } else {
            break;
        }
    }
    budget->waiting_claims--;
}

stk_status stki_worker_claim(stki_worker *worker, int64_t bytes, stki_failure *failure)
{
    stki_queue *queue = worker->queue;
    stki_budget *budget = queue->pool->budget;
    if (bytes <= worker->reserved) {
        worker->reserved -= bytes;
        return STK_OK;
    }
    if (bytes > budget->limit - budget->batch_bytes) {
        return stki_fail(failure, STK_E_NOMEM,
                         "this sample needs %" PRId64 " bytes and its batch %" PRId64
                         ", and the memory limit is %" PRId64,
                         bytes, budget->batch_bytes, budget->limit);
    }
    pthread_mutex_lock(&worker->monitor->lock);
    budget->most_claimed = stki_max(budget->most_claimed, worker->claimed + bytes);
    worker->kept_bytes =
        (budget->limit - budget->cache_room) / STKI_KEPT_PART / 2 / queue->metrics->awake_threads;
    wait_for_room(queue, bytes);
    budget->claimed += bytes;
    budget->most_claimed = stki_max(budget->most_claimed, budget->claimed);
    pthread_mutex_unlock(&worker->monitor->lock);
    worker->claimed += bytes;
    return STK_OK;
}

void stki_worker_end_strip(stki_worker *worker)
{
    stki_arena_reset(&worker->scratch);
    if (worker->claimed == 0) {
        return;
    }
    pthread_mutex_lock(&worker->monitor->lock);
    if ((int64_t)stki_arena_capacity(&worker->scratch) > worker->kept_bytes) {
        stki_arena_free(&worker->scratch);
    }
    worker->queue->pool->budget->claimed -= worker->claimed;
    pthread_mutex_unlock(&worker->monitor->lock);
    worker->claimed = worker->reserved = 0;
}

size_t stki_call_kept_memory(const stk_call *call)
{
    return (size_t)call->worker->kept_bytes;
}

int64_t stki_call_index_room(const stk_call *call)
{
    return call->worker->budget->index_room;
}

int64_t stki_call_shared_room(const stk_call *call)
{
    const stki_budget *budget = call->worker->budget;
    return (int64_t)((double)call->step->stage->shared_bytes *
                     stki_share(budget->shared_room, budget->shared_wanted));
}
