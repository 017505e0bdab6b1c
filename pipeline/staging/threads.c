/* The uploader and the recycler. Both hold the executor's lock, except while they call CUDA. */
#include "lib/base/thread.h"
#include "pipeline/staging/internal.h"

enum {
    /* One that the device works on, and one that it can go on with. */
    FEWEST_SLABS_AHEAD = 2
};

static stk_status finish_batch(const stki_staging *staging, const stk_batch *batch,
                               stki_failure *failure)
{
    for (int32_t column = 0; column < staging->plan->column_count; column++) {
        const stki_finish *finish = staging->plan->columns[column].finish;
        if (finish) {
            int result =
                stki_finish_launch(finish, stki_staged_upload_target(batch, column), batch->rows,
                                   stki_staged_column(batch, column), staging->upload_stream);
            STKI_TRY(stki_device_check(result, "launch the finishing kernel", failure));
        }
    }
    return STK_OK;
}

/* The batches from `begin` to `end` lie side by side, so one copy takes them all. */
static stk_status queue_upload(const stki_staging *staging, const stki_slab *slab, int64_t begin,
                               int64_t end, stki_failure *failure)
{
    const stk_batch *first = &slab->batches[begin];
    const stk_batch *last = &slab->batches[end - 1];
    int32_t last_column = staging->plan->column_count - 1;
    stki_upload upload = {
        .target = stki_staged_upload_target(first, 0),
        .pinned = first->columns[0],
        .bytes = (size_t)(last->columns[last_column] - first->columns[0]) +
                 last->tensors[last_column].bytes,
        .batches = end - begin,
    };
    for (const stk_batch *batch = first; batch <= last; batch++) {
        upload.samples += batch->valid_rows;
    }
    STKI_TRY(stki_timeline_upload(staging->timeline, staging->upload_stream, &upload, failure));
    for (const stk_batch *batch = first; batch <= last; batch++) {
        STKI_TRY(finish_batch(staging, batch, failure));
    }
    return stki_event_record(slab->staged->ready, staging->upload_stream, failure);
}

static stk_status run_uploader(stki_staging *staging, stki_failure *failure)
{
    while (!staging->is_stopped) {
        stki_slab *slab = staging->queue->oldest;
        while (slab && slab->staged->uploaded == slab->capacity) {
            slab = slab->next;
        }
        if (!slab || slab->staged->uploaded == slab->filled) {
            pthread_cond_wait(&staging->uploader.wakes, &staging->monitor->lock);
            continue;
        }
        int64_t begin = slab->staged->uploaded;
        int64_t end = slab->filled;
        pthread_mutex_unlock(&staging->monitor->lock);
        stki_range_begin("stoker: upload");
        stk_status status = queue_upload(staging, slab, begin, end, failure);
        stki_range_end();
        pthread_mutex_lock(&staging->monitor->lock);
        STKI_TRY(status);
        slab->staged->uploaded = end;
        stki_queue_publish(staging->queue, atomic_load(&staging->queue->published) + end - begin);
    }
    return STK_OK;
}

bool stki_staging_upload(stki_staging *staging)
{
    pthread_cond_signal(&staging->uploader.wakes);
    return staging->upload_stream != NULL;
}

/* A host that runs ahead releases batches long before the device has used them. Once those cover
 * the prefetch depth, more slabs would gain nothing, so the pool must wait for one. */
static void count_retiring(stki_staging *staging, const stki_slab *slab, int change)
{
    stki_pool *pool = staging->pool;
    pool->retiring += change;
    staging->retiring_batches += change * slab->capacity;
    pool->is_capped =
        pool->retiring >= FEWEST_SLABS_AHEAD && staging->retiring_batches > staging->queue->depth;
}

bool stki_staging_retire(stki_staging *staging, stki_slab *slab)
{
    if (staging->is_stopped) {
        /* Nothing will fill it again, and freeing it waits for its uses. */
        return false;
    }
    slab->next = NULL;
    *(staging->oldest_retiring ? &staging->newest_retiring->next : &staging->oldest_retiring) =
        slab;
    staging->newest_retiring = slab;
    count_retiring(staging, slab, +1);
    pthread_cond_signal(&staging->recycler.wakes);
    return true;
}

static void recycle_oldest(stki_staging *staging)
{
    stki_slab *slab = staging->oldest_retiring;
    staging->oldest_retiring = slab->next;
    slab->staged->uploaded = 0;
    count_retiring(staging, slab, -1);
    stki_pool_recycle(staging->pool, slab);
}

static stk_status run_recycler(stki_staging *staging, stki_failure *failure)
{
    while (!staging->is_stopped) {
        stki_slab *slab = staging->oldest_retiring;
        if (!slab) {
            pthread_cond_wait(&staging->recycler.wakes, &staging->monitor->lock);
            continue;
        }
        int64_t depth = staging->queue->depth;
        pthread_mutex_unlock(&staging->monitor->lock);
        stki_range_begin("stoker: wait for the consumer");
        stk_status status = stki_staged_await_uses(slab, failure);
        stki_range_end();
        if (status == STK_OK && staging->timeline) {
            status = stki_timeline_collect(staging->timeline, depth, NULL, failure);
        }
        pthread_mutex_lock(&staging->monitor->lock);
        STKI_TRY(status);
        recycle_oldest(staging);
    }
    return STK_OK;
}

static void *run_on_device(void *argument)
{
    const stki_staging_thread *thread = argument;
    stki_staging *staging = thread->owner;
    stki_failure failure;
    stki_device_scope scope;
    stk_status status = stki_device_enter(staging->device, &scope, &failure);
    pthread_mutex_lock(&staging->monitor->lock);
    status = status == STK_OK ? thread->run(staging, &failure) : status;
    pthread_mutex_unlock(&staging->monitor->lock);
    if (status != STK_OK) {
        stki_staging_fail(staging, &failure);
    }
    stki_device_leave(&scope);
    return NULL;
}

static stk_status start(stki_staging *staging, stki_staging_thread *thread, const char *name,
                        stk_status (*run)(stki_staging *, stki_failure *), stki_failure *failure)
{
    thread->owner = staging;
    thread->run = run;
    stk_status status = stki_thread_start(&thread->handle, name, run_on_device, thread, failure);
    if (status != STK_OK) {
        thread->run = NULL;
        return status;
    }
    stki_numa_place(&staging->numa, thread->handle, 0);
    return STK_OK;
}

stk_status stki_staging_start_threads(stki_staging *staging, stki_failure *failure)
{
    STKI_TRY(start(staging, &staging->recycler, "stoker-recycler", run_recycler, failure));
    return staging->upload_stream
               ? start(staging, &staging->uploader, "stoker-uploader", run_uploader, failure)
               : STK_OK;
}

static void join(const stki_staging_thread *thread)
{
    if (thread->run) {
        pthread_join(thread->handle, NULL);
    }
}

void stki_staging_stop(stki_staging *staging)
{
    pthread_mutex_lock(&staging->monitor->lock);
    staging->is_stopped = true;
    pthread_cond_signal(&staging->uploader.wakes);
    pthread_cond_signal(&staging->recycler.wakes);
    pthread_mutex_unlock(&staging->monitor->lock);
    join(&staging->uploader);
    join(&staging->recycler);

    /* Uploads of batches that nobody took may still be under way. */
    stki_failure ignored;
    stki_device_scope scope;
    if (staging->upload_stream && stki_device_enter(staging->device, &scope, &ignored) == STK_OK) {
        (void)stki_stream_drain(staging->upload_stream, &ignored);
        stki_device_leave(&scope);
    }
    pthread_mutex_lock(&staging->monitor->lock);
    while (staging->oldest_retiring) {
        recycle_oldest(staging);
    }
    pthread_mutex_unlock(&staging->monitor->lock);
}
