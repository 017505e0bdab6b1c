/* Staging: how a slab gets to a device and back to the pool (docs/cuda.md).
 *
 * A slab has pinned memory and, on CUDA, a copy on the device. Workers fill the first. The uploader
 * queues the copy, records the slab's `ready` event and only then publishes, since an event that is
 * not recorded yet counts as reached. Each stream that uses a batch waits for `ready`, and gets an
 * event at the release. The recycler sleeps until those are reached, and then returns the slab.
 *
 * So an upload never waits for the consumer, and the two threads never hold each other up. */
#ifndef STOKER_PIPELINE_STAGING_INTERNAL_H
#define STOKER_PIPELINE_STAGING_INTERNAL_H

#include "pipeline/exec/staging.h"
#include "pipeline/staging/timeline.h"

/* A stream that uses a batch. */
typedef struct stki_use {
    stki_stream *stream;
    stki_event *released;
} stki_use;

typedef struct stki_staged_batch {
    stk_tensor *tensors; /* as the consumer sees them */
    int64_t *shapes;     /* of the columns that a kernel finishes */
    int64_t *strides;
    stki_use *uses;
    size_t use_count;   /* from the hand-over until the recycler has waited for them */
    size_t event_count; /* uses whose event exists */
    size_t use_capacity;
} stki_staged_batch;

typedef struct stki_staged_slab {
    stki_arena arena;
    stki_staged_batch *batches;
    /* The copy of the pinned memory, followed by each batch's finished columns. NULL if pinned. */
    unsigned char *device_memory;
    stki_event *ready;
    int64_t uploaded; /* batches; under the executor's lock */
} stki_staged_slab;

typedef struct stki_staging_thread {
    stki_staging *owner;
    stk_status (*run)(stki_staging *staging, stki_failure *failure); /* NULL unless started */
    pthread_t handle;
    pthread_cond_t wakes;
} stki_staging_thread;

struct stki_staging {
    const stki_plan *plan;
    stki_monitor *monitor;
    stki_pool *pool;
    stki_queue *queue;
    int32_t device_index;
    stki_device *device;
    stki_numa numa;
    stki_stream *upload_stream; /* these two are NULL if batches are only pinned */
    stki_timeline *timeline;
    int64_t finished_bytes; /* of one batch */
    pthread_mutex_t uses_lock;

    /* Under the executor's lock. */
    stki_staging_thread uploader;
    stki_staging_thread recycler;
    bool is_stopped;
    stki_slab *oldest_retiring;
    stki_slab *newest_retiring;
    int64_t retiring_batches;

    /* The first failure, which ends the iteration. It never changes once the flag is set. */
    atomic_bool has_failed;
    stki_failure failure;
};

static inline stki_staged_batch *stki_staged(const stk_batch *batch)
{
    return &batch->slab->staged->batches[batch - batch->slab->batches];
}

/* Where a column of `batch` lies on the device: as it is uploaded, and as it is delivered. */
void *stki_staged_upload_target(const stk_batch *batch, int32_t column);
void *stki_staged_column(const stk_batch *batch, int32_t column);

/* Ends the iteration. Without the lock. */
void stki_staging_fail(stki_staging *staging, const stki_failure *failure);

/* These two need the device to be current. The first makes room for one more use. */
stk_status stki_staged_reserve_use(stki_staged_batch *batch, stki_failure *failure);

static inline stk_status stki_staged_await_uses(stki_slab *slab, stki_failure *failure)
{
    /* The last batch's event is usually reached last, so this way round the thread sleeps once. */
    for (int64_t index = slab->pool->batches_per_slab; index-- > 0;) {
        stki_staged_batch *batch = &slab->staged->batches[index];
        for (; batch->use_count > 0; batch->use_count--) {
            STKI_TRY(stki_event_wait(batch->uses[batch->use_count - 1].released, failure));
        }
    }
    return STK_OK;
}

stk_status stki_staging_start_threads(stki_staging *staging, stki_failure *failure);

#endif
