/* The public ways to look at a running iterator. */
#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "pipeline/exec/iterator.h"
#include "pipeline/exec/staging.h"
#include "pipeline/observe/stats.h"

/* NULL if opening failed, and in the child of a fork. */
static stki_executor *executor_of(const stk_iter *iter)
{
    return iter && iter->executor && !stki_has_forked(&iter->executor->monitor) ? iter->executor
                                                                                : NULL;
}

static stk_stats describe_present(const stki_executor *executor)
{
    stk_stats stats = {
        .threads = executor->queue.threads,
        .threads_reason = executor->threads.tuner.threads_reason,
        .prefetch = executor->queue.depth,
        .prefetch_reason = executor->threads.tuner.depth_reason,
        .buffer_bytes = executor->budget.slab_bytes + executor->budget.run_bytes +
                        executor->budget.fetched_bytes,
        .cache_room = executor->budget.cache_room,
        .dropped_trace_events =
            stki_max(atomic_load(&executor->trace.count) - executor->trace.capacity, 0),
        .numa_node = STKI_NO_NODE,
    };
    if (executor->pool.staging) {
        const stki_numa *numa = stki_staging_numa(executor->pool.staging);
        stats.numa_node = numa->node;
        stats.numa_threads = (int32_t)stki_min(numa->workers, stats.threads);
        stats.numa_note = numa->note;
    }
    for (int32_t index = 0; index < executor->plan.cache_count; index++) {
        stats.cache_bytes += stki_cache_bytes(executor->plan.caches[index]);
    }
    return stats;
}

stk_stats *stk_iter_stats(stk_iter *iter)
{
    stki_executor *executor = executor_of(iter);
    if (!executor) {
        return NULL;
    }
    stki_upload_metrics uploads;
    bool has_uploads =
        executor->pool.staging && stki_staging_measure(executor->pool.staging, &uploads);
    pthread_mutex_lock(&executor->monitor.lock);
    stk_stats *stats = stki_stats_new(&(stki_observation){
        .plan = &executor->plan,
        .metrics = &executor->metrics,
        .uploads = has_uploads ? &uploads : NULL,
        .present = describe_present(executor),
        .cores = executor->threads.tuner.cores,
        .has_auto_threads = executor->threads.tuner.tunes_threads,
    });
    pthread_mutex_unlock(&executor->monitor.lock);
    return stats;
}

void stk_iter_reset_stats(stk_iter *iter)
{
    stki_executor *executor = executor_of(iter);
    if (!executor) {
        return;
    }
    pthread_mutex_lock(&executor->monitor.lock);
    int64_t now_ns = stki_now_ns();
    stki_metrics_reset(&executor->metrics, now_ns);
    if (executor->pool.staging) {
        stki_staging_reset_metrics(executor->pool.staging);
    }
    stki_thread_pool_start_window(&executor->threads, now_ns);
    pthread_mutex_unlock(&executor->monitor.lock);
    iter->must_note_arrival = true;
}

void stk_iter_read_trace(stk_iter *iter, stk_trace_fn visit, void *user)
{
    if (iter && iter->executor && visit) {
        stki_trace_read(&iter->executor->trace, visit, user);
    }
}

stk_status stk_iter_save_trace(stk_iter *iter, const char *path, stk_error **error)
{
    stki_failure failure;
    stk_status status =
        iter && iter->executor && iter->executor->trace.entries && path
            ? stki_trace_save(&iter->executor->trace, path, &failure)
            : stki_fail(&failure, STK_E_INVALID,
                        "it needs a path, and an iterator that was opened with trace_events");
    return stki_error_hand_over(status, &failure, error);
}
