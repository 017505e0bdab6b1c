#include "pipeline/exec/executor.h"

#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/thread.h"
#include "pipeline/exec/staging.h"

static void connect_parts(stki_executor *executor)
{
    const stki_plan *plan = &executor->plan;
    stki_monitor *monitor = &executor->monitor;
    stki_metrics *metrics = &executor->metrics;
    stki_queue *queue = &executor->queue;
    executor->pool = (stki_pool){.plan = plan, .monitor = monitor, .budget = &executor->budget};
    *queue = (stki_queue){monitor, &executor->pool, metrics, .trace = &executor->trace};
    executor->scheduler = (stki_scheduler){
        plan,    monitor,
        metrics, &executor->budget,
        queue,   .placer = {.plan = plan, .queue = queue, .runs = &executor->scheduler.runs}};
    executor->scheduler.fetcher =
        (stki_fetcher){plan, monitor, metrics, .budget = &executor->budget};
    executor->threads.scheduler = &executor->scheduler;
}

static bool start_observing(stki_executor *executor, int64_t trace_events)
{
    stki_metrics *metrics = &executor->metrics;
    stki_trace *trace = &executor->trace;
    metrics->group_count = executor->plan.group_count;
    metrics->work.stages = stki_arena_zeroed(&executor->arena, (size_t)metrics->group_count,
                                             sizeof(stki_stage_counts));
    if (!metrics->work.stages) {
        return false;
    }
    stki_metrics_reset(metrics, trace->opened_ns);
    trace->capacity = trace_events;
    trace->entries = trace_events ? calloc((size_t)trace_events, sizeof *trace->entries) : NULL;
    return trace->entries || !trace_events;
}

stk_status stki_executor_create(const stk_dataset *dataset, const stk_iter_opts *opts,
                                stki_executor **created, stki_failure *failure)
{
    stki_executor *executor = *created = calloc(1, sizeof *executor);
    if (!executor) {
        return stki_fail_memory(failure);
    }
    stki_monitor *monitor = &executor->monitor;
    pthread_mutex_init(&monitor->lock, NULL);
    stki_condition_init(&monitor->workers_wake);
    stki_condition_init(&monitor->consumer_wakes);
    stki_condition_init(&monitor->parked_wake);
    monitor->process = getpid();
    monitor->is_inline = opts->threads == STK_THREADS_INLINE;
    executor->trace.opened_ns = stki_now_ns();
    connect_parts(executor);
    executor->threads.tuner =
        stki_tuner_start(opts->threads, dataset->schedule.prefetch,
                         opts->cpu_budget ? opts->cpu_budget : stk_cpu_budget(), opts->max_threads);
    STKI_TRY(stki_plan_compile(&executor->plan, dataset, opts, failure));

    stki_streams *streams = &executor->scheduler.streams;
    stki_placer *placer = &executor->scheduler.placer;
    if ((dataset->traits.is_stream && !stki_streams_init(streams, &executor->plan)) ||
        !stki_fetcher_init(&executor->scheduler.fetcher, &executor->arena) ||
        !start_observing(executor, opts->trace_events)) {
        return stki_fail_memory(failure);
    }
    placer->register_count = executor->pool.register_count = streams->register_count;
    STKI_TRY(stki_placer_init(placer, opts->max_consecutive_drops, &executor->arena, failure));
    executor->budget = stki_budget_start(&executor->plan, opts->memory_limit, placer->layout.bytes);
    STKI_TRY(stki_budget_promise(&executor->budget, &executor->plan, failure));
    executor->pool.has_prefetch = executor->threads.tuner.depth > 0;
    STKI_TRY(stki_pool_size_slabs(&executor->pool, failure));
    return opts->device == STK_DEVICE_HOST ? STK_OK
                                           : stki_staging_open(&executor->queue, opts, failure);
}

stk_status stki_executor_start(stki_executor *executor, const stki_cursor *cursor,
                               stki_failure *failure)
{
    pthread_mutex_lock(&executor->monitor.lock);
    stki_scheduler_start(&executor->scheduler, cursor);
    stk_status status = stki_thread_pool_start(&executor->threads, failure);
    pthread_mutex_unlock(&executor->monitor.lock);
    return status;
}

void stki_executor_cancel(stki_executor *executor)
{
    stki_monitor *monitor = &executor->monitor;
    pthread_mutex_lock(&monitor->lock);
    atomic_store(&monitor->is_cancelled, true);
    pthread_cond_broadcast(&monitor->workers_wake);
    pthread_cond_broadcast(&monitor->parked_wake);
    pthread_cond_broadcast(&monitor->consumer_wakes);
    pthread_mutex_unlock(&monitor->lock);
}

/* Unlocks, and frees the executor if it is closed and no batch is held any more. */
static void unlock_or_free(stki_executor *executor)
{
    stki_monitor *monitor = &executor->monitor;
    bool is_done = executor->pool.is_closed && executor->pool.slab_count == 0;
    pthread_mutex_unlock(&monitor->lock);
    if (!is_done) {
        return;
    }
    if (executor->pool.staging) {
        stki_staging_close(executor->pool.staging);
    }
    stki_plan_free(&executor->plan);
    stki_arena_free(&executor->arena);
    free(executor->trace.entries);
    pthread_cond_destroy(&monitor->workers_wake);
    pthread_cond_destroy(&monitor->parked_wake);
    pthread_cond_destroy(&monitor->consumer_wakes);
    pthread_mutex_destroy(&monitor->lock);
    free(executor);
}

void stk_batch_release(stk_batch *batch)
{
    if (!batch || atomic_fetch_sub(&batch->references, 1) != 1) {
        return;
    }
    stki_slab *slab = batch->slab;
    stki_pool *pool = slab->pool;
    if (pool->staging) {
        stki_staging_release(pool->staging, batch);
    }
    atomic_fetch_sub_explicit(&pool->held, 1, memory_order_relaxed);
    if (atomic_fetch_sub(&slab->unreleased, 1) != 1 || stki_has_forked(pool->monitor)) {
        return;
    }
    pthread_mutex_lock(&pool->monitor->lock);
    if (!pool->staging || !stki_staging_retire(pool->staging, slab)) {
        stki_pool_recycle(pool, slab);
    }
    unlock_or_free((stki_executor *)(void *)((char *)pool - offsetof(stki_executor, pool)));
}

void stki_executor_close(stki_executor *executor, int64_t taken)
{
    stki_executor_cancel(executor);
    stki_thread_pool_stop(&executor->threads);
    if (executor->pool.staging) {
        stki_staging_stop(executor->pool.staging);
    }
    stki_fetcher_stop(&executor->scheduler.fetcher);
    stki_streams_free(&executor->scheduler.streams);
    stki_runs_free(&executor->scheduler.runs);
    stki_placer_free(&executor->scheduler.placer);
    /* Held batches need only the plan's columns, so the user's data can go now. */
    stk_ds_release(executor->plan.dataset);
    executor->plan.dataset = NULL;

    pthread_mutex_lock(&executor->monitor.lock);
    executor->pool.is_closed = true;
    stki_queue_abandon(&executor->queue, taken);
    stki_pool_free_idle(&executor->pool);
    unlock_or_free(executor);
}
