/* The workers: starting them, measuring windows for the tuner, and carrying out what it decides. */
#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/base/thread.h"
#include "pipeline/exec/executor.h"
#include "pipeline/exec/staging.h"

enum {
    SHORTEST_WINDOW_NS = 50 * 1000 * 1000,
    /* With no memory limit, the tuner keeps the queue within these. */
    QUEUE_BYTES = 256 * 1024 * 1024,
    LEAST_DEEPEST = 4,
    DEEPEST = 4096,
    MOST_AWAKE_FOR_A_CORE = 2
};

static void *work(void *argument)
{
    stki_worker *worker = argument;
    stki_executor *executor = worker->executor;
    stki_usage_start(&worker->meter);
    pthread_mutex_lock(&executor->lock);
    while (!stki_executor_is_cancelled(executor)) {
        if (worker->number >= executor->metrics.awake_threads) {
            /* It may have taken a wake-up that another now needs. */
            stki_executor_wake(executor);
            stki_arena_free(&worker->scratch);
            pthread_cond_wait(&executor->parked_wake, &executor->lock);
        } else if (!stki_executor_step(executor, worker)) {
            executor->was_held_back |=
                !stki_executor_wants_batch(executor) && !executor->placer.has_ended;
            executor->sleeping_workers++;
            pthread_cond_wait(&executor->workers_wake, &executor->lock);
            executor->sleeping_workers--;
        }
    }
    pthread_mutex_unlock(&executor->lock);
    return NULL;
}

static int32_t count_workers(const stki_executor *executor)
{
    return executor->workers ? executor->workers->number + 1 : 0;
}

static stk_status add_worker(stki_executor *executor, stki_failure *failure)
{
    stki_worker *worker = stki_worker_new(executor);
    if (!worker) {
        return stki_fail_memory(failure);
    }
    worker->number = count_workers(executor);
    worker->has_thread = executor->threads > 0;
    if (worker->has_thread &&
        stki_thread_start(&worker->thread, "stoker-worker", work, worker, failure) != STK_OK) {
        stki_worker_free(worker);
        return failure->status;
    }
    worker->next = executor->workers;
    executor->workers = worker;
    return STK_OK;
}

static stki_readings take_readings(stki_executor *executor, int64_t now_ns)
{
    stki_readings readings = {
        .time_ns = now_ns,
        .task_ns = stki_metrics_sums(&executor->metrics, now_ns).task_ns,
        .usage = executor->usage,
        .work = executor->work_done,
        .filled = executor->filled,
        .consumer = stki_metrics_consumer_totals(&executor->metrics, now_ns),
    };
    if (executor->staging) {
        stki_staging_follow_stream(executor, &readings.consumer);
    }
    return readings;
}

void stki_crew_start_window(stki_executor *executor, int64_t now_ns)
{
    executor->window_start = take_readings(executor, now_ns);
    executor->was_held_back = false;
}

int32_t stki_crew_running(const stki_executor *executor)
{
    return stki_tuner_running_threads(&executor->tuner, stki_usage_blocked_share(&executor->usage));
}

/* If far more threads were asked for than can run, the rest would only fight for the cores and
 * their caches, so they stay parked. But a user's callback may count on every one of them. */
static void set_awake(stki_executor *executor, int64_t now_ns)
{
    int64_t awake = stki_max(executor->threads, 1);
    if (!executor->tuner.tunes_threads && !executor->plan.calls_user) {
        awake = stki_clamp(MOST_AWAKE_FOR_A_CORE * (int64_t)stki_crew_running(executor), 1, awake);
    }
    if (awake != executor->metrics.awake_threads) {
        stki_metrics_settle(&executor->metrics, now_ns);
        executor->metrics.awake_threads = (int32_t)awake;
        pthread_cond_broadcast(&executor->parked_wake);
    }
}

static void apply_choice(stki_executor *executor, int64_t now_ns)
{
    const stki_tuner *tuner = &executor->tuner;
    if (tuner->threads != executor->threads || tuner->depth != executor->depth ||
        !executor->workers) {
        stki_trace_add(&executor->trace, STK_TRACK_COUNTERS, "threads", now_ns, tuner->threads);
        stki_trace_add(&executor->trace, STK_TRACK_COUNTERS, "prefetch", now_ns, tuner->depth);
        executor->pool.surplus =
            stki_max(executor->pool.surplus + executor->depth - tuner->depth, 0);
        executor->depth = tuner->depth;
        executor->threads = tuner->threads;
        pthread_cond_broadcast(&executor->workers_wake);
    }
    set_awake(executor, now_ns);
}

stk_status stki_crew_start(stki_executor *executor, stki_failure *failure)
{
    int64_t now_ns = stki_now_ns();
    apply_choice(executor, now_ns);
    stki_crew_start_window(executor, now_ns);
    while (count_workers(executor) < stki_max(executor->threads, 1)) {
        STKI_TRY(add_worker(executor, failure));
    }
    return STK_OK;
}

static int64_t deepest_queue(const stki_executor *executor)
{
    int64_t batch_bytes = stki_max(executor->placer.layout.bytes, 1);
    if (executor->pool.byte_limit == STKI_NO_LIMIT) {
        return stki_clamp(QUEUE_BYTES / batch_bytes, LEAST_DEEPEST, DEEPEST);
    }
    /* One batch is with the consumer. */
    return stki_clamp(stki_budget_for_slabs(executor) / batch_bytes - 1, 1, DEEPEST);
}

static stki_window compare(const stki_executor *executor, const stki_readings *start,
                           const stki_readings *end)
{
    stki_usage usage = end->usage;
    stki_usage_add(&usage, &start->usage, -1);
    double length_ns = (double)(end->time_ns - start->time_ns);
    return (stki_window){
        .load = (double)(end->task_ns - start->task_ns) / length_ns,
        .stall = stki_share(end->consumer.wait_ns - start->consumer.wait_ns,
                            end->consumer.span_ns - start->consumer.span_ns),
        .queue_fill = (end->consumer.fill_sum - start->consumer.fill_sum) /
                      (double)stki_max(end->consumer.batches - start->consumer.batches, 1),
        .blocked_share = stki_usage_blocked_share(usage.busy_ns > 0 ? &usage : &end->usage),
        .rate = (double)(end->work - start->work) / length_ns,
        .was_held_back = executor->was_held_back,
        .deepest = deepest_queue(executor),
    };
}

void stki_crew_tune(stki_executor *executor, int64_t now_ns, bool has_filled)
{
    stki_tuner *tuner = &executor->tuner;
    const stki_readings *start = &executor->window_start;
    set_awake(executor, now_ns);
    /* A rate means little until every thread has finished a few tasks. */
    if (!(tuner->tunes_threads || tuner->tunes_depth) ||
        now_ns - start->time_ns < SHORTEST_WINDOW_NS ||
        executor->work_done - start->work < 2 * executor->threads || executor->placer.has_ended) {
        return;
    }
    const stki_readings end = take_readings(executor, now_ns);
    const stki_window window = compare(executor, start, &end);
    /* A window that ends as a batch is filled covers whole turns of the consumer. */
    bool is_whole = has_filled && end.filled - start->filled >= 2 &&
                    end.consumer.batches > start->consumer.batches;
    if (!is_whole && !stki_tuner_is_urgent(tuner, &window)) {
        return;
    }
    stki_crew_start_window(executor, now_ns);
    /* Workers that were idle because no batch was wanted are neither spare nor held back. */
    if (stki_metrics_take_pause(&executor->metrics, now_ns)) {
        return;
    }
    stki_tuner_update(tuner, &window);
    stki_failure ignored;
    while (count_workers(executor) < tuner->threads) {
        if (add_worker(executor, &ignored) != STK_OK) {
            tuner->threads = tuner->most_threads = count_workers(executor);
            tuner->threads_reason = "the system allows no more";
        }
    }
    apply_choice(executor, now_ns);
}

void stki_crew_stop(stki_executor *executor)
{
    stki_executor_cancel(executor);
    for (stki_worker *worker = executor->workers; worker; worker = worker->next) {
        if (worker->has_thread) {
            pthread_join(worker->thread, NULL);
        }
    }
    while (executor->workers) {
        stki_worker *worker = executor->workers;
        executor->workers = worker->next;
        stki_worker_free(worker);
    }
}
