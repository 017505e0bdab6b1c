/* The staging's beginning and end, and the memory of its slabs. */
#include <stdlib.h>

#include <stoker/device.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/base/thread.h"
#include "pipeline/exec/layout.h"
#include "pipeline/staging/internal.h"

stk_status stk_cuda_device_count(int32_t *count, stk_error **error)
{
    stki_failure failure;
    stk_status status = count
                            ? stki_device_count(count, &failure)
                            : stki_fail(&failure, STK_E_INVALID, "the place for the count is NULL");
    return stki_error_hand_over(status, &failure, error);
}

/* The room that a batch needs for the finished forms of its first `count` columns. */
static int64_t finished_bytes(const stki_plan *plan, int32_t count)
{
    int64_t total = 0;
    for (int32_t index = 0; index < count; index++) {
        const stki_finish *finish = plan->columns[index].finish;
        if (finish) {
            int64_t bytes =
                stki_multiply_capped(stki_finish_target_bytes(finish), plan->schedule.batch_size);
            int64_t units = stki_divide_up(bytes, STKI_COLUMN_ALIGNMENT);
            total = stki_add_capped(total, stki_multiply_capped(units, STKI_COLUMN_ALIGNMENT));
        }
    }
    return total;
}

static size_t copy_bytes(int64_t slab_bytes)
{
    return stki_align_up((size_t)slab_bytes, STKI_COLUMN_ALIGNMENT);
}

void *stki_staged_upload_target(const stk_batch *batch, int32_t column)
{
    return batch->slab->staged->device_memory + (batch->columns[column] - batch->slab->memory);
}

void *stki_staged_column(const stk_batch *batch, int32_t column)
{
    const stki_slab *slab = batch->slab;
    const stki_staging *staging = slab->pool->staging;
    if (!staging->plan->columns[column].finish) {
        return stki_staged_upload_target(batch, column);
    }
    return slab->staged->device_memory + copy_bytes(slab->bytes) +
           (batch - slab->batches) * staging->finished_bytes +
           finished_bytes(staging->plan, column);
}

static stk_status open_streams(stki_staging *staging, stki_trace *trace, stki_failure *failure)
{
    stki_device_scope scope;
    STKI_TRY(stki_device_enter(staging->device, &scope, failure));
    stk_status status = stki_stream_create(&staging->upload_stream, failure);
    if (status == STK_OK) {
        status = stki_timeline_open(&staging->timeline, trace, failure);
    }
    stki_device_leave(&scope);
    return status;
}

stk_status stki_staging_open(stki_queue *queue, const stk_iter_opts *opts, stki_failure *failure)
{
    stki_device *device;
    STKI_TRY(stki_device_open(opts->device_index, &device, failure));
    stki_staging *staging = queue->pool->staging = calloc(1, sizeof *staging);
    if (!staging) {
        stki_device_close(device);
        return stki_fail_memory(failure);
    }
    *staging = (stki_staging){queue->pool->plan,  queue->monitor,  queue->pool, queue,
                              opts->device_index, .device = device};
    staging->finished_bytes = finished_bytes(staging->plan, staging->plan->column_count);
    pthread_mutex_init(&staging->uses_lock, NULL);
    stki_condition_init(&staging->uploader.wakes);
    stki_condition_init(&staging->recycler.wakes);
    STKI_TRY(stki_numa_open(&staging->numa, opts->device_index, !(opts->flags & STK_ITER_NO_NUMA),
                            failure));
    if (opts->device == STK_DEVICE_CUDA) {
        STKI_TRY(open_streams(staging, queue->trace, failure));
    }
    return stki_staging_start_threads(staging, failure);
}

void stki_staging_close(stki_staging *staging)
{
    stki_failure ignored;
    stki_device_scope scope;
    (void)stki_device_enter(staging->device, &scope, &ignored);
    stki_timeline_close(staging->timeline);
    stki_stream_destroy(staging->upload_stream);
    stki_device_leave(&scope);
    stki_device_close(staging->device);
    pthread_cond_destroy(&staging->uploader.wakes);
    pthread_cond_destroy(&staging->recycler.wakes);
    pthread_mutex_destroy(&staging->uses_lock);
    free(staging);
}

const stki_numa *stki_staging_numa(const stki_staging *staging)
{
    return &staging->numa;
}

void stki_staging_fail(stki_staging *staging, const stki_failure *failure)
{
    pthread_mutex_lock(&staging->monitor->lock);
    if (!atomic_load(&staging->has_failed)) {
        staging->failure = *failure;
        atomic_store(&staging->has_failed, true);
        pthread_cond_broadcast(&staging->monitor->consumer_wakes);
    }
    pthread_mutex_unlock(&staging->monitor->lock);
}

stk_status stki_staging_check(const stki_staging *staging, stki_failure *failure)
{
    if (!atomic_load(&staging->has_failed)) {
        return STK_OK;
    }
    *failure = staging->failure;
    return failure->status;
}

void stki_staging_follow_stream(const stki_staging *staging, stki_consumer_totals *totals)
{
    if (staging->timeline) {
        stki_timeline_read(staging->timeline, totals);
    }
}

void stki_staging_reset_metrics(stki_staging *staging)
{
    if (staging->timeline) {
        stki_timeline_reset(staging->timeline);
    }
}

stk_status stki_staged_reserve_use(stki_staged_batch *batch, stki_failure *failure)
{
    if (batch->use_count < batch->event_count) {
        return STK_OK;
    }
    if (!STKI_RESERVE(batch->uses, batch->use_capacity, batch->event_count + 1)) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(stki_event_create(false, &batch->uses[batch->event_count].released, failure));
    batch->event_count++;
    return STK_OK;
}

static stk_status allocate_batch(stki_slab *slab, int64_t index, stki_failure *failure)
{
    const stki_plan *plan = slab->pool->plan;
    stki_arena *arena = &slab->staged->arena;
    stki_staged_batch *batch = &slab->staged->batches[index];
    size_t axes = (size_t)plan->column_count * STKI_FINISHED_BATCH_AXES;
    batch->tensors = stki_arena_zeroed(arena, (size_t)plan->column_count, sizeof *batch->tensors);
    batch->shapes = stki_arena_zeroed(arena, axes, sizeof *batch->shapes);
    batch->strides = stki_arena_zeroed(arena, axes, sizeof *batch->strides);
    if (!batch->tensors || !batch->shapes || !batch->strides) {
        return stki_fail_memory(failure);
    }
    slab->batches[index].delivered = batch->tensors;
    return stki_staged_reserve_use(batch, failure);
}

static stk_status allocate_slab(stki_slab *slab, int64_t bytes, stki_failure *failure)
{
    const stki_staging *staging = slab->pool->staging;
    int64_t count = slab->pool->batches_per_slab;
    stki_staged_slab *staged = slab->staged;
    for (int64_t index = 0; index < count; index++) {
        STKI_TRY(allocate_batch(slab, index, failure));
    }
    void *memory;
    if (staging->upload_stream) {
        STKI_TRY(stki_event_create(false, &staged->ready, failure));
        size_t finished = (size_t)stki_multiply_capped(staging->finished_bytes, count);
        STKI_TRY(stki_device_allocate(copy_bytes(bytes) + finished, &memory, failure));
        staged->device_memory = memory;
    }
    STKI_TRY(stki_numa_allocate(&staging->numa, (size_t)bytes, &memory, failure));
    slab->memory = memory;
    return STK_OK;
}

stk_status stki_staging_allocate(stki_staging *staging, stki_slab *slab, int64_t bytes,
                                 stki_failure *failure)
{
    size_t count = (size_t)staging->pool->batches_per_slab;
    stki_staged_slab *staged = calloc(1, sizeof *staged);
    if (!staged ||
        !(staged->batches = stki_arena_zeroed(&staged->arena, count, sizeof *staged->batches))) {
        free(staged);
        return stki_fail_memory(failure);
    }
    /* After a failure, the pool frees the slab along with what it has by then. */
    slab->staged = staged;
    stki_device_scope scope;
    STKI_TRY(stki_device_enter(staging->device, &scope, failure));
    stk_status status = allocate_slab(slab, bytes, failure);
    stki_device_leave(&scope);
    return status;
}

void stki_staging_free(stki_staging *staging, stki_slab *slab)
{
    stki_staged_slab *staged = slab->staged;
    if (!staged) {
        return;
    }
    /* If these fail, the context is lost, and all work that could use the slab with it. */
    stki_failure ignored;
    stki_device_scope scope;
    (void)stki_device_enter(staging->device, &scope, &ignored);
    (void)stki_staged_await_uses(slab, &ignored);
    for (int64_t index = 0; index < staging->pool->batches_per_slab; index++) {
        stki_staged_batch *batch = &staged->batches[index];
        for (size_t use = 0; use < batch->event_count; use++) {
            stki_event_destroy(batch->uses[use].released);
        }
        free(batch->uses);
    }
    stki_event_destroy(staged->ready);
    stki_device_free(staged->device_memory);
    stki_pinned_free(slab->memory);
    stki_device_leave(&scope);
    stki_arena_free(&staged->arena);
    free(staged);
    slab->staged = NULL;
}
