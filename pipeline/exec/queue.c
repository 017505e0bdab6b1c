#include "pipeline/exec/queue.h"

#include "lib/base/arith.h"
#include "lib/base/clock.h"

enum {
    TASKS_PER_THREAD = 2
};

/* A slab takes about one task to fill, so only batches that are quick to make share one. */
static int64_t next_slab_capacity(const stki_queue *queue)
{
    int64_t batches = queue->task_rows / queue->pool->plan->schedule.batch_size;
    bool may_load_ahead = queue->depth > 0 || queue->threads == 0;
    return may_load_ahead ? stki_clamp(batches, 1, queue->pool->batches_per_slab) : 1;
}

bool stki_queue_wants_batch(const stki_queue *queue)
{
    const stki_slab *newest = queue->newest;
    const stki_pool *pool = queue->pool;
    if (newest && newest->placed < newest->capacity) {
        return true;
    }
    if (queue->depth == 0) {
        /* Inline, the host may still run ahead of a device. With no prefetch, nothing may. */
        bool is_device_idle = queue->threads == 0 || pool->retiring == 0;
        return !newest && queue->metrics->is_consumer_waiting && is_device_idle;
    }
    if (!newest) {
        return true;
    }
    /* Under a limit, a slab stays in the pool, where it can be freed, until its rows are due. */
    if (pool->budget->limit != STKI_NO_LIMIT && newest->issued < newest->placed) {
        return false;
    }
    /* Beyond the depth that was asked for, there must be enough rows to keep every thread busy. */
    int64_t capacity = next_slab_capacity(queue);
    int64_t batch_size = pool->plan->schedule.batch_size;
    int64_t task_rows = stki_min(queue->task_rows, capacity * batch_size);
    int64_t for_threads =
        stki_divide_up(task_rows * queue->running_threads * TASKS_PER_THREAD, batch_size);
    if (queue->threads == 1 && capacity == 1) {
        for_threads = 1;
    }
    /* All but one batch of the oldest slab may have been delivered. */
    int64_t for_depth = queue->depth + queue->oldest->capacity - 1;
    return queue->capacity < stki_max(for_depth, for_threads);
}

stk_status stki_queue_add_batch(stki_queue *queue, int64_t bytes, stk_batch **batch,
                                stki_failure *failure)
{
    stki_slab *slab = queue->newest;
    *batch = NULL;
    if (!slab || slab->placed == slab->capacity) {
        STKI_TRY(stki_pool_acquire(queue->pool, bytes, !queue->oldest, &slab, failure));
        if (!slab) {
            queue->metrics->period.has_met_memory_limit |= !queue->pool->is_capped;
            /* The consumer may be holding what it waits for, and must be told. */
            pthread_cond_broadcast(&queue->monitor->consumer_wakes);
            return STK_OK;
        }
        slab->capacity = next_slab_capacity(queue);
        slab->placed = slab->issued = slab->issued_rows = slab->filled = 0;
        atomic_store(&slab->unreleased, slab->capacity);
        *(queue->newest ? &queue->newest->next : &queue->oldest) = slab;
        queue->newest = slab;
        queue->capacity += slab->capacity;
    }
    queue->placed++;
    *batch = &slab->batches[slab->placed++];
    return STK_OK;
}

bool stki_queue_count_filled(stki_queue *queue)
{
    int64_t before = queue->filled;
    for (stki_slab *slab = queue->oldest; slab; slab = slab->next) {
        while (slab->filled < slab->placed && slab->batches[slab->filled].pending == 0) {
            slab->filled++;
            queue->filled++;
        }
        if (slab->filled < slab->capacity) {
            break;
        }
    }
    return queue->filled > before;
}

static void trace_length(stki_queue *queue)
{
    if (queue->trace->entries) {
        stki_trace_add(queue->trace, STK_TRACK_COUNTERS, "queue", stki_now_ns(),
                       queue->published - queue->delivered);
    }
}

void stki_queue_publish(stki_queue *queue, int64_t count)
{
    atomic_store_explicit(&queue->published, count, memory_order_release);
    trace_length(queue);
    if (queue->metrics->is_consumer_waiting) {
        pthread_cond_broadcast(&queue->monitor->consumer_wakes);
    }
}

void stki_queue_pop(stki_queue *queue)
{
    queue->capacity -= queue->oldest->capacity;
    queue->oldest = queue->oldest->next;
    if (!queue->oldest) {
        queue->newest = NULL;
        /* An empty queue may always have a slab, so a refused request is worth another try. */
        queue->pool->is_starved = false;
    }
    trace_length(queue);
    stki_wake_worker(queue->monitor);
}

void stki_queue_abandon(stki_queue *queue, int64_t taken)
{
    for (stki_slab *slab; (slab = queue->oldest); taken = 0) {
        queue->oldest = slab->next;
        for (int64_t index = taken; index < slab->placed; index++) {
            stk_error_free(slab->batches[index].error);
            stki_bad_samples_free(&slab->batches[index].bad);
        }
        int64_t untaken = slab->capacity - taken;
        if (atomic_fetch_sub(&slab->unreleased, untaken) == untaken) {
            stki_pool_recycle(queue->pool, slab);
        }
    }
}
