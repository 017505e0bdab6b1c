/* The uploader and the recycler. Both hold the executor's lock, except while they call CUDA. */
#include "lib/base/thread.h"
#include "pipeline/staging/internal.h"

enum {
    /* One that the device works on, and one that it can go on with. */
    FEWEST_SLABS_AHEAD = 2
};

static stk_status finish_batch(const stki_executor *executor, const stk_batch *batch,
                               stki_failure *failure)
{
    for (int32_t column = 0; column < executor->plan.column_count; column++) {
        const stki_finish *finish = executor->plan.columns[column].finish;
        if (finish) {
            int result = stki_finish_launch(finish, stki_staged_upload_target(batch, column),
                                            batch->rows, stki_staged_column(batch, column),
                                            executor->staging->upload_stream);
            STKI_TRY(stki_device_check(result, "launch the finishing kernel", failure));
        }
    }
    return STK_OK;
}

/* The batches from `begin` to `end` lie side by side, so one copy takes them all. */
static stk_status queue_upload(const stki_executor *executor, const stki_slab *slab, int64_t begin,
                               int64_t end, stki_failure *failure)
{
    const stki_staging *staging = executor->staging;
    const stk_batch *first = &slab->batches[begin];
    const stk_batch *last = &slab->batches[end - 1];
    int32_t last_column = executor->plan.column_count - 1;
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
        STKI_TRY(finish_batch(executor, batch, failure));
    }
    return stki_event_record(slab->staged->ready, staging->upload_stream, failure);
}

static stk_status run_uploader(stki_executor *executor, stki_failure *failure)
{
    stki_staging *staging = executor->staging;
    while (!staging->is_stopped) {
        stki_slab *slab = executor->oldest_slab;
        while (slab && slab->staged->uploaded == slab->capacity) {
            slab = slab->next;
        }
        if (!slab || slab->staged->uploaded == slab->filled) {
            pthread_cond_wait(&staging->uploader.wakes, &executor->lock);
            continue;
        }
        int64_t begin = slab->staged->uploaded;
        int64_t end = slab->filled;
        pthread_mutex_unlock(&executor->lock);
        stki_range_begin("stoker: upload");
        stk_status status = queue_upload(executor, slab, begin, end, failure);
        stki_range_end();
        pthread_mutex_lock(&executor->lock);
        STKI_TRY(status);
        slab->staged->uploaded = end;
        stki_executor_publish(executor, atomic_load(&executor->published) + end - begin);
    }
    return STK_OK;
}

void stki_staging_filled(stki_executor *executor)
{
    if (executor->staging->upload_stream) {
        pthread_cond_signal(&executor->staging->uploader.wakes);
    } else {
        stki_executor_publish(executor, executor->filled);
    }
}

/* A host that runs ahead releases batches long before the device has used them. Once those cover
 * the prefetch depth, more slabs would gain nothing, so the pool must wait for one. */
static void count_retiring(stki_executor *executor, const stki_slab *slab, int change)
{
    stki_pool *pool = &executor->pool;
    pool->retiring += change;
    executor->staging->retiring_batches += change * slab->capacity;
    bool is_far_ahead = pool->retiring >= FEWEST_SLABS_AHEAD &&
                        executor->staging->retiring_batches > executor->depth;
    pool->slab_limit = is_far_ahead ? pool->slab_count : STKI_NO_LIMIT;
}

void stki_staging_retire(stki_executor *executor, stki_slab *slab)
{
    stki_staging *staging = executor->staging;
    if (staging->is_stopped) {
        /* Nothing will fill it again, and freeing it waits for its uses. */
        stki_pool_recycle(executor, slab);
        return;
    }
    slab->next = NULL;
    *(staging->oldest_retiring ? &staging->newest_retiring->next : &staging->oldest_retiring) =
        slab;
    staging->newest_retiring = slab;
    count_retiring(executor, slab, +1);
    pthread_cond_signal(&staging->recycler.wakes);
}

static void recycle_oldest(stki_executor *executor)
{
    stki_slab *slab = executor->staging->oldest_retiring;
    executor->staging->oldest_retiring = slab->next;
    slab->staged->uploaded = 0;
    count_retiring(executor, slab, -1);
    stki_pool_recycle(executor, slab);
}

static stk_status run_recycler(stki_executor *executor, stki_failure *failure)
{
    stki_staging *staging = executor->staging;
    while (!staging->is_stopped) {
        stki_slab *slab = staging->oldest_retiring;
        if (!slab) {
            pthread_cond_wait(&staging->recycler.wakes, &executor->lock);
            continue;
        }
        int64_t depth = executor->depth;
        pthread_mutex_unlock(&executor->lock);
        stki_range_begin("stoker: wait for the consumer");
        stk_status status = stki_staged_await_uses(slab, failure);
        stki_range_end();
        if (status == STK_OK && staging->timeline) {
            status = stki_timeline_collect(staging->timeline, depth, NULL, failure);
        }
        pthread_mutex_lock(&executor->lock);
        STKI_TRY(status);
        recycle_oldest(executor);
    }
    return STK_OK;
}

static void *run_on_device(stki_executor *executor,
                           stk_status (*run)(stki_executor *executor, stki_failure *failure))
{
    stki_failure failure;
    stki_device_visit visit;
    stk_status status = stki_device_enter(executor->staging->device, &visit, &failure);
    pthread_mutex_lock(&executor->lock);
    if (status != STK_OK || run(executor, &failure) != STK_OK) {
        stki_staging_fail(executor, &failure);
    }
    pthread_mutex_unlock(&executor->lock);
    stki_device_leave(&visit);
    return NULL;
}

static void *uploader_main(void *executor)
{
    return run_on_device(executor, run_uploader);
}

static void *recycler_main(void *executor)
{
    return run_on_device(executor, run_recycler);
}

stk_status stki_staging_start_threads(stki_executor *executor, stki_failure *failure)
{
    stki_staging *staging = executor->staging;
    STKI_TRY(stki_thread_start(&staging->recycler.handle, "stoker-recycler", recycler_main,
                               executor, failure));
    staging->recycler.has_started = true;
    if (staging->upload_stream) {
        STKI_TRY(stki_thread_start(&staging->uploader.handle, "stoker-uploader", uploader_main,
                                   executor, failure));
        staging->uploader.has_started = true;
    }
    return STK_OK;
}

static void join(const stki_staging_thread *thread)
{
    if (thread->has_started) {
        pthread_join(thread->handle, NULL);
    }
}

void stki_staging_stop(stki_executor *executor)
{
    stki_staging *staging = executor->staging;
    pthread_mutex_lock(&executor->lock);
    staging->is_stopped = true;
    pthread_cond_signal(&staging->uploader.wakes);
    pthread_cond_signal(&staging->recycler.wakes);
    pthread_mutex_unlock(&executor->lock);
    join(&staging->uploader);
    join(&staging->recycler);

    /* Uploads of batches that nobody took may still be under way. */
    stki_failure ignored;
    stki_device_visit visit;
    if (staging->upload_stream && stki_device_enter(staging->device, &visit, &ignored) == STK_OK) {
        (void)stki_stream_drain(staging->upload_stream, &ignored);
        stki_device_leave(&visit);
    }
    pthread_mutex_lock(&executor->lock);
    while (staging->oldest_retiring) {
        recycle_oldest(executor);
    }
    pthread_mutex_unlock(&executor->lock);
}
