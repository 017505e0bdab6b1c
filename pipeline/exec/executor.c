/* The executor's beginning and end. */
#include "pipeline/exec/executor.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/thread.h"
#include "pipeline/exec/layout.h"
#include "pipeline/exec/staging.h"

static bool furnish_placer(stki_executor *executor)
{
    stki_placer *placer = &executor->placer;
    stki_cursor *cursors[] = {&placer->cursor, &placer->gathered.start, &placer->gathered.end};
    for (size_t index = 0; index < sizeof cursors / sizeof *cursors; index++) {
        cursors[index]->registers =
            stki_arena_zeroed(&executor->arena, (size_t)executor->register_count, sizeof(int64_t));
        if (!cursors[index]->registers) {
            return false;
        }
    }
    return stki_layout_init(&placer->layout, &executor->plan, &executor->arena);
}

stk_status stki_executor_create(const stk_dataset *dataset, const stk_iter_opts *opts,
                                stki_executor **created, stki_failure *failure)
{
    stki_executor *executor = *created = calloc(1, sizeof *executor);
    if (!executor) {
        return stki_fail_memory(failure);
    }
    pthread_mutex_init(&executor->lock, NULL);
    stki_condition_init(&executor->workers_wake);
    stki_condition_init(&executor->consumer_wakes);
    stki_condition_init(&executor->parked_wake);
    executor->trace.opened_ns = stki_now_ns();
    executor->process = getpid();
    executor->opts = *opts;
    executor->tuner =
        stki_tuner_start(opts->threads, dataset->schedule.prefetch,
                         opts->cpu_budget ? opts->cpu_budget : stk_cpu_budget(), opts->max_threads);
    executor->threads = executor->tuner.threads;
    executor->depth = executor->tuner.depth;
    for (int kind = 0; kind < STKI_TASK_KINDS; kind++) {
        executor->task_sizes[kind] = 1;
    }
    STKI_TRY(stki_plan_compile(&executor->plan, dataset, opts, failure));
    if (dataset->traits.is_stream && !stki_streams_init(&executor->streams, &executor->plan)) {
        return stki_fail_memory(failure);
    }
    executor->register_count = executor->streams.register_count;
    executor->trace.capacity = opts->trace_events;
    if (opts->trace_events > 0) {
        executor->trace.entries = calloc((size_t)opts->trace_events, sizeof(stki_trace_entry));
    }
    stki_metrics *metrics = &executor->metrics;
    metrics->group_count = executor->plan.group_count;
    metrics->work.stages = stki_arena_zeroed(&executor->arena, (size_t)metrics->group_count,
                                             sizeof(stki_stage_counts));
    if (!furnish_placer(executor) || !metrics->work.stages ||
        (opts->trace_events > 0 && !executor->trace.entries)) {
        return stki_fail_memory(failure);
    }
    stki_metrics_reset(metrics, executor->trace.opened_ns);
    STKI_TRY(stki_pool_init(executor, failure));
    executor->index_room = stki_budget_for_indexes(executor);
    executor->cache_room = stki_budget_for_caches(executor);
    return opts->device == STK_DEVICE_HOST ? STK_OK : stki_staging_open(executor, failure);
}

stk_status stki_executor_start(stki_executor *executor, const stki_cursor *cursor,
                               stki_failure *failure)
{
    pthread_mutex_lock(&executor->lock);
    stki_placer_start(executor, cursor);
    executor->runs.epoch = cursor->epoch;
    executor->runs.position = cursor->position;
    if (executor->streams.root) {
        executor->streams.epoch = cursor->epoch;
        stki_streams_start(&executor->streams,
                           (uint64_t)executor->plan.first_epoch + (uint64_t)cursor->epoch,
                           cursor->registers);
    }
    stk_status status = stki_crew_start(executor, failure);
    pthread_mutex_unlock(&executor->lock);
    return status;
}

void stki_executor_cancel(stki_executor *executor)
{
    pthread_mutex_lock(&executor->lock);
    atomic_store(&executor->is_cancelled, true);
    pthread_cond_broadcast(&executor->workers_wake);
    pthread_cond_broadcast(&executor->parked_wake);
    pthread_cond_broadcast(&executor->consumer_wakes);
    pthread_mutex_unlock(&executor->lock);
}

/* Unlocks, and frees the executor if it is closed and no batch is held any more. */
static void unlock_or_free(stki_executor *executor)
{
    bool is_done = executor->is_closed && executor->pool.slab_count == 0;
    pthread_mutex_unlock(&executor->lock);
    if (!is_done) {
        return;
    }
    if (executor->staging) {
        stki_staging_close(executor);
    }
    stki_plan_free(&executor->plan);
    stki_arena_free(&executor->arena);
    free(executor->trace.entries);
    pthread_cond_destroy(&executor->workers_wake);
    pthread_cond_destroy(&executor->parked_wake);
    pthread_cond_destroy(&executor->consumer_wakes);
    pthread_mutex_destroy(&executor->lock);
    free(executor);
}

static void retire_slab(stki_executor *executor, stki_slab *slab)
{
    if (executor->staging && !executor->is_closed) {
        stki_staging_retire(executor, slab);
    } else {
        stki_pool_recycle(executor, slab);
    }
}

void stki_executor_return_slab(stki_executor *executor, stki_slab *slab)
{
    if (getpid() != executor->process) {
        return;
    }
    pthread_mutex_lock(&executor->lock);
    retire_slab(executor, slab);
    unlock_or_free(executor);
}

/* Releases the batches that the consumer never took. */
static void abandon_queue(stki_executor *executor, int64_t delivered)
{
    for (stki_slab *slab; (slab = executor->oldest_slab); delivered = 0) {
        executor->oldest_slab = slab->next;
        for (int64_t index = delivered; index < slab->placed; index++) {
            stk_error_free(slab->batches[index].error);
            stki_notes_free(&slab->batches[index].notes);
        }
        int64_t undelivered = slab->capacity - delivered;
        if (atomic_fetch_sub(&slab->unreleased, undelivered) == undelivered) {
            retire_slab(executor, slab);
        }
    }
}

void stki_executor_close(stki_executor *executor, int64_t delivered)
{
    stki_crew_stop(executor);
    if (executor->staging) {
        stki_staging_stop(executor);
    }
    stki_streams_free(&executor->streams);
    stki_runs_free(&executor->runs);
    stki_placer_free(&executor->placer);
    /* Held batches need only the plan's columns, so the user's data can go now. */
    stk_ds_release(executor->plan.dataset);
    executor->plan.dataset = NULL;

    pthread_mutex_lock(&executor->lock);
    executor->is_closed = true;
    abandon_queue(executor, delivered);
    stki_pool_free_idle(executor);
    unlock_or_free(executor);
}
