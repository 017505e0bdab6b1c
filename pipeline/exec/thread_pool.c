#include "pipeline/exec/thread_pool.h"

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/base/thread.h"
#include "pipeline/exec/staging.h"

enum {
    SHORTEST_WINDOW_NS = 50 * 1000 * 1000,
    /* With no memory limit, the tuner keeps the queue within these. */
    QUEUE_BYTES = 256 * 1024 * 1024,
    LEAST_DEEPEST = 4,
    DEEPEST = 4096,
    MOST_AWAKE_FOR_A_CORE = 2
};

static void *work(void *argument);

static int32_t count_workers(const stki_thread_pool *threads)
{
    return threads->workers ? threads->workers->number + 1 : 0;
}

/* The thread waits for the lock, so it does no work before it is in its place. The tuner parks the
 * last workers first, which are those that may be off the GPU's node. */
static stk_status start_thread(stki_worker *worker, const stki_staging *staging,
                               stki_failure *failure)
{
    STKI_TRY(stki_thread_start(&worker->thread, "stoker-worker", work, worker, failure));
    if (staging) {
        stki_numa_place(stki_staging_numa(staging), worker->thread, worker->number);
    }
    return STK_OK;
}

static stk_status add_worker(stki_thread_pool *threads, stki_failure *failure)
{
    stki_worker *worker = stki_worker_new(threads->scheduler->queue);
    if (!worker) {
        return stki_fail_memory(failure);
    }
    worker->owner = threads;
    worker->number = count_workers(threads);
    if (!worker->monitor->is_inline &&
        start_thread(worker, threads->scheduler->queue->pool->staging, failure) != STK_OK) {
        stki_worker_free(worker);
        return failure->status;
    }
    worker->next = threads->workers;
    threads->workers = worker;
    return STK_OK;
}

static stki_readings take_readings(const stki_scheduler *scheduler, int64_t now_ns)
{
    stki_readings readings = {
        .time_ns = now_ns,
        .task_ns = stki_metrics_sums(scheduler->metrics, now_ns).task_ns,
        .usage = scheduler->metrics->work.usage,
        .work = scheduler->work_done,
        .filled = scheduler->queue->filled,
        .consumer = stki_metrics_consumer_totals(scheduler->metrics, now_ns),
    };
    if (scheduler->queue->pool->staging) {
        stki_staging_follow_stream(scheduler->queue->pool->staging, &readings.consumer);
    }
    return readings;
}

void stki_thread_pool_start_window(stki_thread_pool *threads, int64_t now_ns)
{
    threads->window_start = take_readings(threads->scheduler, now_ns);
    threads->was_held_back = false;
}

/* If far more threads were asked for than can run, the rest would only fight for the cores and
 * their caches, so they stay parked. But a user's callback may count on every one of them. */
static void set_awake(stki_thread_pool *threads, int64_t now_ns)
{
    stki_queue *queue = threads->scheduler->queue;
    stki_metrics *metrics = queue->metrics;
    queue->running_threads =
        stki_tuner_running_threads(&threads->tuner, stki_usage_blocked_share(&metrics->work.usage));
    int64_t awake = stki_max(queue->threads, 1);
    if (!threads->tuner.tunes_threads && !threads->scheduler->plan->calls_user) {
        awake = stki_clamp(MOST_AWAKE_FOR_A_CORE * (int64_t)queue->running_threads, 1, awake);
    }
    if (awake != metrics->awake_threads) {
        stki_metrics_settle(metrics, now_ns);
        metrics->awake_threads = (int32_t)awake;
        pthread_cond_broadcast(&queue->monitor->parked_wake);
    }
}

static void apply_choice(stki_thread_pool *threads, int64_t now_ns)
{
    const stki_tuner *tuner = &threads->tuner;
    stki_queue *queue = threads->scheduler->queue;
    if (tuner->threads != queue->threads || tuner->depth != queue->depth || !threads->workers) {
        stki_trace_add(queue->trace, STK_TRACK_COUNTERS, "threads", now_ns, tuner->threads);
        stki_trace_add(queue->trace, STK_TRACK_COUNTERS, "prefetch", now_ns, tuner->depth);
        queue->pool->surplus = stki_max(queue->pool->surplus + queue->depth - tuner->depth, 0);
        queue->depth = tuner->depth;
        queue->threads = tuner->threads;
        pthread_cond_broadcast(&queue->monitor->workers_wake);
    }
    set_awake(threads, now_ns);
}

stk_status stki_thread_pool_start(stki_thread_pool *threads, stki_failure *failure)
{
    int64_t now_ns = stki_now_ns();
    apply_choice(threads, now_ns);
    stki_thread_pool_start_window(threads, now_ns);
    while (count_workers(threads) < stki_max(threads->tuner.threads, 1)) {
        STKI_TRY(add_worker(threads, failure));
    }
    return STK_OK;
}

static int64_t deepest_queue(const stki_scheduler *scheduler)
{
    int64_t batch_bytes = stki_max(scheduler->placer.layout.bytes, 1);
    if (scheduler->budget->limit == STKI_NO_LIMIT) {
        return stki_clamp(QUEUE_BYTES / batch_bytes, LEAST_DEEPEST, DEEPEST);
    }
    /* One batch is with the consumer. */
    return stki_clamp(stki_budget_slab_room(scheduler->budget) / batch_bytes - 1, 1, DEEPEST);
}

static stki_tuner_window compare(const stki_thread_pool *threads, const stki_readings *start,
                                 const stki_readings *end)
{
    stki_usage usage = end->usage;
    stki_usage_add(&usage, &start->usage, -1);
    double length_ns = (double)(end->time_ns - start->time_ns);
    return (stki_tuner_window){
        .load = (double)(end->task_ns - start->task_ns) / length_ns,
        .stall = stki_share(end->consumer.wait_ns - start->consumer.wait_ns,
                            end->consumer.span_ns - start->consumer.span_ns),
        .queue_fill = (end->consumer.fill_sum - start->consumer.fill_sum) /
                      (double)stki_max(end->consumer.batches - start->consumer.batches, 1),
        .blocked_share = stki_usage_blocked_share(usage.busy_ns > 0 ? &usage : &end->usage),
        .rate = (double)(end->work - start->work) / length_ns,
        .was_held_back = threads->was_held_back,
        .deepest = deepest_queue(threads->scheduler),
    };
}

static void tune(stki_thread_pool *threads, int64_t now_ns, bool has_filled)
{
    const stki_scheduler *scheduler = threads->scheduler;
    stki_tuner *tuner = &threads->tuner;
    const stki_readings *start = &threads->window_start;
    /* Just after a reset of the metrics, nothing is known of how much the workers sleep. */
    if (scheduler->metrics->work.usage.busy_ns > 0) {
        set_awake(threads, now_ns);
    }
    /* A rate means little until every thread has finished a few tasks. */
    if (!(tuner->tunes_threads || tuner->tunes_depth) ||
        now_ns - start->time_ns < SHORTEST_WINDOW_NS ||
        scheduler->work_done - start->work < 2 * tuner->threads || scheduler->placer.has_ended) {
        return;
    }
    const stki_readings end = take_readings(scheduler, now_ns);
    const stki_tuner_window window = compare(threads, start, &end);
    /* A window that ends as a batch is filled covers whole turns of the consumer. */
    bool is_whole = has_filled && end.filled - start->filled >= 2 &&
                    end.consumer.batches > start->consumer.batches;
    if (!is_whole && !stki_tuner_is_urgent(tuner, &window)) {
        return;
    }
    stki_thread_pool_start_window(threads, now_ns);
    /* Workers that were idle because no batch was wanted are neither spare nor held back. */
    if (stki_metrics_take_pause(scheduler->metrics, now_ns)) {
        return;
    }
    stki_tuner_update(tuner, &window);
    stki_failure ignored;
    while (count_workers(threads) < tuner->threads) {
        if (add_worker(threads, &ignored) != STK_OK) {
            tuner->threads = tuner->most_threads = count_workers(threads);
            tuner->threads_reason = "the system allows no more";
        }
    }
    apply_choice(threads, now_ns);
}

static void *work(void *argument)
{
    stki_worker *worker = argument;
    stki_thread_pool *threads = worker->owner;
    stki_scheduler *scheduler = threads->scheduler;
    stki_monitor *monitor = worker->monitor;
    stki_usage_start(&worker->meter);
    pthread_mutex_lock(&monitor->lock);
    while (!stki_is_cancelled(monitor)) {
        if (worker->number >= scheduler->metrics->awake_threads) {
            /* It may have taken a wake-up that another now needs. */
            stki_wake_worker(monitor);
            stki_arena_free(&worker->scratch);
            pthread_cond_wait(&monitor->parked_wake, &monitor->lock);
            continue;
        }
        stki_progress progress = stki_scheduler_step(scheduler, worker);
        if (progress == STKI_NO_TASK) {
            threads->was_held_back |=
                !stki_queue_wants_batch(scheduler->queue) && !scheduler->placer.has_ended;
            monitor->sleeping_workers++;
            pthread_cond_wait(&monitor->workers_wake, &monitor->lock);
            monitor->sleeping_workers--;
        } else if (!stki_is_cancelled(monitor)) {
            /* Once cancelled, the list of workers must stay as it is. */
            tune(threads, worker->clock_ns, progress == STKI_FILLED_BATCH);
        }
    }
    pthread_mutex_unlock(&monitor->lock);
    return NULL;
}

void stki_thread_pool_stop(stki_thread_pool *threads)
{
    for (stki_worker *worker = threads->workers; worker; worker = worker->next) {
        if (!worker->monitor->is_inline) {
            pthread_join(worker->thread, NULL);
        }
    }
    while (threads->workers) {
        stki_worker *worker = threads->workers;
        threads->workers = worker->next;
        stki_worker_free(worker);
    }
}
