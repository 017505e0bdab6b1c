/* What staging does on the user's threads: ordering their streams after an upload, and releases
 * after their streams. */
#include <string.h>

#include <stoker/device.h>

#include "pipeline/chain/schema.h"
#include "pipeline/staging/internal.h"

/* Checks all that can be wrong with a user's call, and then makes the device current. */
static stk_status enter_for(const stki_staging *staging, bool has_stream, void *stream,
                            stki_device_scope *scope, stki_failure *failure)
{
    if (stki_has_forked(staging->monitor)) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "CUDA does not survive fork()");
    }
    const stki_device *device = staging->device;
    STKI_TRY(stki_device_enter(device, scope, failure));
    stk_status status = has_stream ? stki_stream_validate(device, stream, failure) : STK_OK;
    if (status != STK_OK) {
        stki_device_leave(scope);
    }
    return status;
}

stk_status stki_staging_ask(stki_staging *staging, stki_request request, void *stream,
                            stki_failure *failure)
{
    stki_timeline *timeline = staging->timeline;
    if (!timeline || !stki_timeline_wants_request(timeline)) {
        return STK_OK;
    }
    stki_device_scope scope;
    STKI_TRY(enter_for(staging, request == STKI_REQUEST_ON_STREAM, stream, &scope, failure));
    stk_status status = stki_timeline_note_request(timeline, request, stream, failure);
    stki_device_leave(&scope);
    return status;
}

static void describe_finished(const stk_batch *batch, int32_t column, stk_tensor *tensor)
{
    const stki_finish *finish = batch->slab->pool->plan->columns[column].finish;
    int64_t *shape = stki_staged(batch)->shapes + column * STKI_FINISHED_BATCH_AXES;
    int64_t *strides = stki_staged(batch)->strides + column * STKI_FINISHED_BATCH_AXES;
    const int64_t planar[] = {batch->rows, finish->channels, finish->height, finish->width};
    const int64_t interleaved[] = {batch->rows, finish->height, finish->width, finish->channels};
    memcpy(shape, finish->target_is_planar ? planar : interleaved, sizeof planar);
    stki_shape_strides(shape, STKI_FINISHED_BATCH_AXES, strides);
    tensor->shape = shape;
    tensor->strides = strides;
    tensor->ndim = STKI_FINISHED_BATCH_AXES;
    tensor->dtype = finish->dtype;
    tensor->bytes = (size_t)(stki_finish_target_bytes(finish) * batch->rows);
}

static void describe_tensors(const stki_staging *staging, const stk_batch *batch)
{
    for (int32_t column = 0; column < staging->plan->column_count; column++) {
        stk_tensor *tensor = &stki_staged(batch)->tensors[column];
        *tensor = batch->tensors[column];
        if (!staging->upload_stream) {
            tensor->device = STK_DEVICE_PINNED;
        } else if (strcmp(tensor->name, STKI_INDEX_FIELD) != 0) {
            tensor->device = STK_DEVICE_CUDA;
            tensor->device_index = staging->device_index;
            tensor->data = stki_staged_column(batch, column);
        }
        if (staging->plan->columns[column].finish) {
            describe_finished(batch, column, tensor);
        }
    }
}

static stk_status add_use(stk_batch *batch, stki_stream *stream, stki_failure *failure)
{
    stki_staged_batch *staged = stki_staged(batch);
    for (size_t use = 0; use < staged->use_count; use++) {
        if (staged->uses[use].stream == stream) {
            return STK_OK;
        }
    }
    STKI_TRY(stki_staged_reserve_use(staged, failure));
    stki_event *ready = batch->slab->staged->ready;
    if (ready) {
        STKI_TRY(stki_stream_wait(stream, ready, failure));
    }
    staged->uses[staged->use_count++].stream = stream;
    return STK_OK;
}

static stk_status order_arrival(stk_batch *batch, stki_request request, void *stream,
                                stki_failure *failure)
{
    stki_timeline *timeline = batch->slab->pool->staging->timeline;
    if (request == STKI_REQUEST_ON_STREAM) {
        STKI_TRY(add_use(batch, stream, failure));
    } else if (timeline) {
        STKI_TRY(stki_event_wait(batch->slab->staged->ready, failure));
    }
    return timeline ? stki_timeline_note_arrival(timeline, request, stream, failure) : STK_OK;
}

stk_status stki_staging_hand_over(stki_staging *staging, stk_batch *batch, stki_request request,
                                  void *stream, stki_failure *failure)
{
    STKI_TRY(stki_staging_check(staging, failure));
    stki_device_scope scope;
    STKI_TRY(enter_for(staging, request == STKI_REQUEST_ON_STREAM, stream, &scope, failure));
    stki_range_begin("stoker: hand over");
    describe_tensors(staging, batch);
    stk_status status = order_arrival(batch, request, stream, failure);
    stki_range_end();
    stki_device_leave(&scope);
    return status;
}

static stk_status use_on(stk_batch *batch, void *stream, stki_failure *failure)
{
    if (!batch) {
        return stki_fail(failure, STK_E_INVALID, "the batch is NULL");
    }
    stki_staging *staging = batch->slab->pool->staging;
    if (!staging) {
        return STK_OK;
    }
    stki_device_scope scope;
    STKI_TRY(enter_for(staging, true, stream, &scope, failure));
    pthread_mutex_lock(&staging->uses_lock);
    stk_status status = add_use(batch, stream, failure);
    pthread_mutex_unlock(&staging->uses_lock);
    stki_device_leave(&scope);
    return status;
}

stk_status stk_batch_use_on(stk_batch *batch, void *stream, stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(use_on(batch, stream, &failure), &failure, error);
}

const stk_tensor *stk_batch_host_field(const stk_batch *batch, const char *name)
{
    const stk_tensor *delivered = stk_batch_field(batch, name);
    if (!delivered || delivered->device != STK_DEVICE_CUDA) {
        return delivered;
    }
    ptrdiff_t column = delivered - batch->delivered;
    return batch->slab->pool->plan->columns[column].finish ? NULL : &batch->tensors[column];
}

static stk_status mark_uses(const stki_staging *staging, const stki_staged_batch *batch,
                            stki_failure *failure)
{
    for (size_t use = 0; use < batch->use_count; use++) {
        STKI_TRY(stki_event_record(batch->uses[use].released, batch->uses[use].stream, failure));
    }
    return staging->timeline
               ? stki_timeline_note_release(staging->timeline, batch->uses[0].stream, failure)
               : STK_OK;
}

void stki_staging_release(stki_staging *staging, stk_batch *batch)
{
    const stki_staged_batch *staged = stki_staged(batch);
    if (staged->use_count == 0 || stki_has_forked(staging->monitor)) {
        return;
    }
    stki_failure failure;
    stki_device_scope scope;
    if (stki_device_enter(staging->device, &scope, &failure) != STK_OK ||
        mark_uses(staging, staged, &failure) != STK_OK) {
        stki_staging_fail(staging, &failure);
        /* With no event to go by, the memory is safe to free only once the streams are idle. */
        for (size_t use = 0; use < staged->use_count; use++) {
            (void)stki_stream_drain(staged->uses[use].stream, &failure);
        }
    }
    stki_device_leave(&scope);
}

bool stki_staging_measure(stki_staging *staging, stki_upload_metrics *metrics)
{
    if (!staging->timeline) {
        return false;
    }
    *metrics = (stki_upload_metrics){0};
    pthread_mutex_lock(&staging->monitor->lock);
    int64_t depth = staging->queue->depth;
    pthread_mutex_unlock(&staging->monitor->lock);
    stki_failure failure;
    stki_device_scope scope;
    if (stki_device_enter(staging->device, &scope, &failure) != STK_OK ||
        stki_timeline_collect(staging->timeline, depth, metrics, &failure) != STK_OK) {
        stki_staging_fail(staging, &failure);
    }
    stki_device_leave(&scope);
    return true;
}
