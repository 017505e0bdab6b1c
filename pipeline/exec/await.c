/* The consumer's slow path: waiting for a batch, or making it when there are no workers. */
#include "lib/base/clock.h"
#include "lib/base/thread.h"
#include "pipeline/exec/iterator.h"
#include "pipeline/exec/staging.h"

/* STK_TIMEOUT stands for "nothing yet". */
static stk_status look(const stk_iter *iter, stki_failure *failure)
{
    stki_executor *executor = iter->executor;
    const stki_pool *pool = &executor->pool;
    int64_t delivered = atomic_load_explicit(&executor->queue.delivered, memory_order_relaxed);
    if (stki_is_cancelled(&executor->monitor)) {
        return stki_fail(failure, STK_E_CANCELLED, "the iterator was cancelled");
    }
    if (executor->pool.staging) {
        STKI_TRY(stki_staging_check(executor->pool.staging, failure));
    }
    if (atomic_load(&executor->queue.published) > delivered) {
        return STK_OK;
    }
    if (executor->queue.placed > delivered) {
        return STK_TIMEOUT;
    }
    if (executor->scheduler.placer.has_ended) {
        return STK_END;
    }
    if (pool->is_starved && pool->retiring == 0 && atomic_load(&executor->pool.held) > 0) {
        return stki_fail(failure, STK_E_BUSY,
                         "the batches that are held fill the memory limit; release one first");
    }
    return STK_TIMEOUT;
}

static stk_status wait_locked(stk_iter *iter, int64_t deadline_ns, stki_failure *failure)
{
    stki_executor *executor = iter->executor;
    stk_status status;
    for (bool has_time = true; (status = look(iter, failure)) == STK_TIMEOUT && has_time;) {
        if (executor->monitor.is_inline &&
            stki_scheduler_step(&executor->scheduler, executor->threads.workers) != STKI_NO_TASK) {
            has_time = deadline_ns == STKI_NO_DEADLINE || stki_now_ns() < deadline_ns;
        } else if (!executor->monitor.is_inline || look(iter, failure) == STK_TIMEOUT) {
            has_time = stki_condition_wait(&executor->monitor.consumer_wakes,
                                           &executor->monitor.lock, deadline_ns);
        }
    }
    return status;
}

void stki_iter_trace(stk_iter *iter, const char *name, int64_t now_ns)
{
    /* What is shorter is only the way out of a wait, and joins the step that follows. */
    const int64_t shortest_ns = 20 * 1000;
    if (now_ns - iter->traced_ns < shortest_ns) {
        return;
    }
    if (iter->traced_ns) {
        stki_trace_add(&iter->executor->trace, STK_TRACK_CONSUMER, name, iter->traced_ns,
                       now_ns - iter->traced_ns);
    }
    iter->traced_ns = now_ns;
}

static void set_waiting(stk_iter *iter, bool is_waiting)
{
    stki_executor *executor = iter->executor;
    int64_t now_ns = stki_now_ns();
    stki_iter_trace(iter, is_waiting ? "step" : "wait", now_ns);
    stki_metrics_settle(&executor->metrics, now_ns);
    executor->metrics.is_consumer_waiting = is_waiting;
    if (is_waiting && executor->queue.depth == 0) {
        stki_wake_worker(&executor->monitor);
    }
}

stk_status stki_iter_await(stk_iter *iter, int64_t deadline_ns, stki_failure *failure)
{
    stki_executor *executor = iter->executor;

    if (stki_has_forked(&executor->monitor)) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "an iterator does not survive fork(); open a new one in the child");
    }
    pthread_mutex_lock(&executor->monitor.lock);
    stk_status status = look(iter, failure);
    if (status == STK_TIMEOUT) {
        set_waiting(iter, true);
        status = wait_locked(iter, deadline_ns, failure);
        set_waiting(iter, false);
    }
    if (status == STK_OK) {
        stki_metrics_note_arrival(&executor->metrics);
        iter->must_note_arrival = false;
    }
    stki_iter_look_at_queue(iter);
    pthread_mutex_unlock(&executor->monitor.lock);
    return status;
}

stk_error *stki_iter_name_delay(stk_iter *iter)
{
    stki_executor *executor = iter->executor;
    stki_failure failure;
    stki_worker *oldest = NULL;
    pthread_mutex_lock(&executor->monitor.lock);
    for (stki_worker *worker = executor->threads.workers; worker; worker = worker->next) {
        if (worker->task_start_ns && (!oldest || worker->task_start_ns < oldest->task_start_ns)) {
            oldest = worker;
        }
    }
    const stki_fetched *awaited =
        oldest ? NULL : stki_fetcher_awaited(&executor->scheduler.fetcher);
    if (!oldest && (!awaited || awaited->source == STKI_NO_SOURCE)) {
        pthread_mutex_unlock(&executor->monitor.lock);
        stki_failure_set(&failure, STK_TIMEOUT, 0, "no batch is ready yet");
        return stki_error_new(&failure, NULL, NULL, -1);
    }
    int32_t group = oldest ? atomic_load(&oldest->group) : STKI_READ_GROUP;
    int32_t number = oldest ? atomic_load(&oldest->source) : awaited->source;
    int64_t record = oldest ? atomic_load(&oldest->record) : awaited->record;
    int64_t busy_ns = stki_now_ns() - (oldest ? oldest->task_start_ns : awaited->asked_ns);
    pthread_mutex_unlock(&executor->monitor.lock);
    const stki_plan *plan = &executor->plan;
    /* A worker that is moving on can be caught between setting one and the other. */
    const stki_source *source = plan->programs[number].source;
    char origin[STKI_TEXT_SIZE] = "";
    if (source->stream || record < source->length) {
        stki_plan_describe(plan, number, record, origin);
    }
    const int64_t ns_per_ms = 1000000;
    stki_failure_set(&failure, STK_TIMEOUT, 0, "still busy after %lld ms",
                     (long long)(busy_ns / ns_per_ms));
    return stki_error_new(&failure, plan->groups[group], origin, record);
}
