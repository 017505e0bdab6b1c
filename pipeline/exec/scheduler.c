/* Decides what a free worker does next, and how much of it. The work nearest to the consumer comes
 * first: finish, write, prepare, read; and the oldest first within each. But a stream is read by
 * one worker at a time, and time lost there cannot be made up, so with several workers that is
 * first. */
#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "pipeline/exec/executor.h"
#include "pipeline/exec/staging.h"

enum {
    /* Long against taking the lock and waking a thread, and short against a batch's wait. */
    TASK_NS = 200 * 1000,
    /* For each this many threads, tasks get that much longer, to keep the lock's share level. */
    THREADS_PER_TASK_NS = 16,
    LARGEST_TASK = 8192,
    TASKS_PER_THREAD = 2,
    RUNS_PER_THREAD = 4
};

void stki_executor_wake(stki_executor *executor)
{
    if (executor->sleeping_workers > 0) {
        pthread_cond_signal(&executor->workers_wake);
    } else if (executor->threads == 0) {
        pthread_cond_broadcast(&executor->consumer_wakes);
    }
}

static void trace_queue(stki_executor *executor)
{
    if (executor->trace.entries) {
        int64_t ready = atomic_load(&executor->published) - atomic_load(&executor->delivered);
        stki_trace_add(&executor->trace, STK_TRACK_COUNTERS, "queue", stki_now_ns(), ready);
    }
}

void stki_executor_publish(stki_executor *executor, int64_t count)
{
    atomic_store_explicit(&executor->published, count, memory_order_release);
    trace_queue(executor);
    if (executor->metrics.is_consumer_waiting) {
        pthread_cond_broadcast(&executor->consumer_wakes);
    }
}

/* A slab takes about one task to fill, so only batches that are quick to make share one. */
static int64_t next_slab_capacity(const stki_executor *executor)
{
    int64_t batches = executor->task_sizes[STKI_TASK_WRITE] / executor->plan.schedule.batch_size;
    bool may_load_ahead = executor->depth > 0 || executor->threads == 0;
    return may_load_ahead ? stki_clamp(batches, 1, executor->pool.batches_per_slab) : 1;
}

bool stki_executor_wants_batch(const stki_executor *executor)
{
    const stki_slab *newest = executor->newest_slab;
    if (newest && newest->placed < newest->capacity) {
        return true;
    }
    if (executor->depth == 0) {
        /* Inline, the host may still run ahead of a device. With no prefetch, nothing may. */
        bool is_device_idle = executor->threads == 0 || executor->pool.retiring == 0;
        return !newest && executor->metrics.is_consumer_waiting && is_device_idle;
    }
    if (!newest) {
        return true;
    }
    /* Under a limit, a slab stays in the pool, where it can be freed, until its rows are due. */
    if (executor->pool.byte_limit != STKI_NO_LIMIT && newest->issued < newest->placed) {
        return false;
    }
    /* Beyond the depth that was asked for, there must be enough rows to keep every thread busy. */
    int64_t capacity = next_slab_capacity(executor);
    int64_t batch_size = executor->plan.schedule.batch_size;
    int64_t task_rows = stki_min(executor->task_sizes[STKI_TASK_WRITE], capacity * batch_size);
    int64_t running = stki_crew_running(executor);
    int64_t for_threads = stki_divide_up(task_rows * running * TASKS_PER_THREAD, batch_size);
    if (executor->threads == 1 && capacity == 1) {
        for_threads = 1;
    }
    /* All but one batch of the oldest slab may have been delivered. */
    int64_t for_depth = executor->depth + executor->oldest_slab->capacity - 1;
    return executor->queued_capacity < stki_max(for_depth, for_threads);
}

void stki_executor_queue_slab(stki_executor *executor, stki_slab *slab)
{
    slab->capacity = next_slab_capacity(executor);
    slab->placed = slab->issued = slab->issued_rows = slab->filled = 0;
    atomic_store(&slab->unreleased, slab->capacity);
    *(executor->newest_slab ? &executor->newest_slab->next : &executor->oldest_slab) = slab;
    executor->newest_slab = slab;
    executor->queued_capacity += slab->capacity;
}

void stki_executor_pop_slab(stki_executor *executor)
{
    stki_slab *slab = executor->oldest_slab;
    executor->oldest_slab = slab->next;
    if (!slab->next) {
        executor->newest_slab = NULL;
    }
    executor->queued_capacity -= slab->capacity;
    /* An empty queue may always have a slab, so a request that was refused is worth another try. */
    executor->pool.is_starved &= executor->oldest_slab != NULL;
    trace_queue(executor);
    stki_executor_wake(executor);
}

static stk_batch *find_unfinished(const stki_executor *executor)
{
    for (stki_slab *slab = executor->oldest_slab; executor->plan.batch_stage && slab;
         slab = slab->next) {
        for (int64_t index = slab->filled; index < slab->issued; index++) {
            if (slab->batches[index].pending == 1 && !slab->batches[index].has_stage_begun) {
                return &slab->batches[index];
            }
        }
    }
    return NULL;
}

static stki_slab *find_unwritten(const stki_executor *executor)
{
    stki_slab *slab = executor->oldest_slab;
    while (slab && slab->issued == slab->placed) {
        slab = slab->next;
    }
    return slab;
}

static stki_run *find_unprepared(const stki_executor *executor)
{
    stki_run *run = executor->streams.root ? executor->runs.oldest : NULL;
    while (run && run->phase != STKI_RUN_READ) {
        run = run->next;
    }
    return run;
}

static bool wants_run(const stki_executor *executor)
{
    const stki_runs *runs = &executor->runs;
    if (executor->plan.is_direct || executor->placer.has_ended || runs->is_reading ||
        runs->epoch >= executor->plan.schedule.epochs) {
        return false;
    }
    if (executor->depth == 0 && !executor->metrics.is_consumer_waiting) {
        return false;
    }
    if (runs->unplaced > 0 && !runs->spent &&
        stki_budget_for_slabs(executor) < executor->pool.bytes) {
        return false;
    }
    /* Reading batches ahead keeps the others busy while one sample is slow. */
    int64_t batches = stki_max(executor->depth - 1, 1);
    int64_t for_batch =
        batches * executor->plan.schedule.batch_size / executor->task_sizes[STKI_TASK_PREPARE];
    return runs->unplaced < stki_max(stki_max(executor->threads * RUNS_PER_THREAD, for_batch), 1);
}

static bool has_more_work(stki_executor *executor)
{
    stki_placer_advance(executor);
    return find_unwritten(executor) || find_unprepared(executor) || find_unfinished(executor) ||
           wants_run(executor);
}

static void take_write(stki_executor *executor, stki_slab *slab, stki_task *task)
{
    *task = (stki_task){
        .kind = STKI_TASK_WRITE, .batch = &slab->batches[slab->issued], .row = slab->issued_rows};
    int64_t wanted = executor->task_sizes[STKI_TASK_WRITE];
    while (task->count < wanted && slab->issued < slab->placed) {
        int64_t left = slab->batches[slab->issued].rows - slab->issued_rows;
        /* A sliver that would be left over costs as much to hand out as a whole task. */
        int64_t rows = task->count + left <= wanted + wanted / 4 ? left : wanted - task->count;
        task->count += rows;
        slab->issued += rows == left;
        slab->issued_rows = rows == left ? 0 : slab->issued_rows + rows;
    }
}

static void start_next_epoch(stki_runs *runs)
{
    runs->epoch++;
    runs->position = 0;
}

static bool take_new_run(stki_executor *executor, stki_task *task)
{
    stki_runs *runs = &executor->runs;
    stki_run *run = stki_runs_add(runs);
    if (!run) {
        stki_placer_end(executor, (stk_error *)&stki_error_no_memory);
        return false;
    }
    *task = (stki_task){
        .kind = STKI_TASK_PREPARE, .run = run, .count = executor->task_sizes[STKI_TASK_PREPARE]};
    if (executor->streams.root) {
        /* No more than a batch, so that a stream that blocks holds back as little as it can. */
        task->kind = STKI_TASK_READ;
        task->count = stki_min(task->count, executor->task_sizes[STKI_TASK_READ]);
        int64_t batch_size = executor->plan.schedule.batch_size;
        task->count = stki_min(task->count, batch_size - runs->position % batch_size);
        runs->is_reading = true;
        return true;
    }
    int64_t length = stki_order_length(executor->plan.order);
    int64_t left = (length < 0 ? STKI_NO_LIMIT : length) - runs->position;
    run->ends_epoch = left <= task->count;
    task->count = stki_clamp(left, 0, task->count);
    runs->position += task->count;
    if (run->ends_epoch) {
        start_next_epoch(runs);
    }
    return true;
}

static bool take_task(stki_executor *executor, stki_task *task)
{
    stki_placer_advance(executor);
    stki_runs *runs = &executor->runs;
    if (runs->epoch < executor->placer.cursor.epoch && !runs->is_reading) {
        runs->epoch = executor->placer.cursor.epoch;
        runs->position = 0;
    }
    if (executor->streams.root && executor->metrics.awake_threads > 1 && wants_run(executor)) {
        return take_new_run(executor, task);
    }
    stk_batch *batch = find_unfinished(executor);
    if (batch) {
        batch->has_stage_begun = true;
        *task = (stki_task){.kind = STKI_TASK_FINISH, .batch = batch, .count = 1};
        return true;
    }
    stki_slab *slab = find_unwritten(executor);
    if (slab) {
        take_write(executor, slab, task);
        return true;
    }
    stki_run *run = find_unprepared(executor);
    if (run) {
        run->phase = STKI_RUN_BUSY;
        *task = (stki_task){.kind = STKI_TASK_PREPARE, .run = run, .count = run->count};
        return true;
    }
    return wants_run(executor) && take_new_run(executor, task);
}

static void count_filled(stki_executor *executor)
{
    int64_t before = executor->filled;
    for (stki_slab *slab = executor->oldest_slab; slab; slab = slab->next) {
        while (slab->filled < slab->placed && slab->batches[slab->filled].pending == 0) {
            slab->filled++;
            executor->filled++;
        }
        if (slab->filled < slab->capacity) {
            break;
        }
    }
    if (executor->filled == before) {
        return;
    }
    if (executor->staging) {
        stki_staging_filled(executor);
    } else {
        stki_executor_publish(executor, executor->filled);
    }
}

static void complete_write(stki_executor *executor, stk_batch *batch, int64_t row, int64_t count)
{
    for (; count > 0; batch++, row = 0) {
        int64_t end = stki_min(row + count, batch->rows);
        int64_t prepared_end = executor->plan.is_direct ? 0 : stki_min(end, batch->valid_rows);
        for (int64_t index = row; index < prepared_end; index++) {
            stki_runs_release(&executor->runs, batch->samples[index]->run);
        }
        batch->pending -= end - row;
        count -= end - row;
    }
    count_filled(executor);
}

static void complete_task(stki_executor *executor, const stki_task *task)
{
    switch (task->kind) {
    case STKI_TASK_READ:
        executor->runs.is_reading = false;
        executor->runs.position += task->run->count;
        if (task->run->ends_epoch || task->run->error) {
            start_next_epoch(&executor->runs);
        }
        task->run->phase = STKI_RUN_READ;
        break;
    case STKI_TASK_PREPARE:
        task->run->phase = STKI_RUN_PREPARED;
        stki_runs_weigh(&executor->runs, task->run);
        break;
    case STKI_TASK_WRITE:
        complete_write(executor, task->batch, task->row, task->count);
        break;
    default:
        task->batch->pending = 0;
        count_filled(executor);
        break;
    }
}

/* Sizes grow slowly and shrink fast, since too long a task delays a batch. */
static void adapt_size(stki_executor *executor, const stki_task *task, int64_t elapsed_ns)
{
    int64_t *size = &executor->task_sizes[task->kind];
    int64_t target_ns = TASK_NS * (int64_t)(1 + executor->threads / THREADS_PER_TASK_NS);
    int64_t ideal = target_ns * task->count / stki_max(elapsed_ns, 1);
    if (task->count > 0) {
        *size = stki_clamp(stki_clamp(ideal, *size / 4, *size * 2), 1, LARGEST_TASK);
    }
}

static void count_tasks(stki_metrics *metrics, int change, int64_t now_ns)
{
    stki_metrics_settle(metrics, now_ns);
    metrics->active_tasks += change;
}

static void account_for(stki_executor *executor, const stki_task *task, int64_t start_ns,
                        int64_t end_ns)
{
    count_tasks(&executor->metrics, -1, end_ns);
    /* A task that was cancelled has left rows unwritten. */
    if (stki_executor_is_cancelled(executor)) {
        return;
    }
    int64_t filled = executor->filled;
    executor->work_done += task->count;
    adapt_size(executor, task, end_ns - start_ns);
    complete_task(executor, task);
    stki_crew_tune(executor, end_ns, executor->filled > filled);
}

bool stki_executor_step(stki_executor *executor, stki_worker *worker)
{
    stki_task task;
    if (!take_task(executor, &task)) {
        return false;
    }
    /* Each worker that finds work wakes one more if there is work for it too. */
    if (executor->sleeping_workers > 0 && has_more_work(executor)) {
        stki_executor_wake(executor);
    }
    /* Claims last until the end of a strip, so large samples go one at a time. */
    worker->strip_size = executor->most_claimed > 0 ? 1 : STKI_STRIP;
    worker->task_start_ns = worker->clock_ns = stki_now_ns();
    count_tasks(&executor->metrics, +1, worker->task_start_ns);
    stki_requests requests = stki_read_ahead_take(executor, &task);
    pthread_mutex_unlock(&executor->lock);

    if (requests.begin < requests.end) {
        stki_read_ahead_ask(worker, &requests);
    }
    stki_task_run(worker, &task);
    int64_t end_ns = stki_now_ns();
    stki_trace_span_close(&executor->trace, worker->number, &worker->span);
    /* Inline, the thread's figures would be the trainer's too. */
    const stki_usage used =
        worker->has_thread ? stki_usage_after_task(&worker->meter, end_ns - worker->task_start_ns)
                           : (stki_usage){0};

    pthread_mutex_lock(&executor->lock);
    stki_usage_add(&executor->usage, &used, +1);
    worker->work.usage = used;
    worker->work.records_read_ahead = requests.records;
    stki_metrics_take_work(&executor->metrics, &worker->work);
    stki_read_ahead_note(executor, &requests, &used);
    account_for(executor, &task, worker->task_start_ns, end_ns);
    worker->task_start_ns = 0;
    return true;
}
