/* Chooses a worker's next task. The work nearest to the consumer comes first: finish, write,
 * prepare, read; and the oldest first within each. But a stream is read by one worker at a time,
 * and time lost there cannot be made up, so with several workers that is first. */
#include "pipeline/exec/scheduler.h"

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "pipeline/exec/staging.h"

enum {
    /* Long against taking the lock and waking a thread, and short against a batch's wait. */
    TASK_NS = 200 * 1000,
    /* For each this many threads, tasks get that much longer, to keep the lock's share level. */
    THREADS_PER_TASK_NS = 16,
    LARGEST_TASK = 8192,
    RUNS_PER_THREAD = 4
};

static int64_t smallest_task(const stki_plan *plan)
{
    return plan->takes_strips ? STKI_STRIP : 1;
}

void stki_scheduler_start(stki_scheduler *scheduler, const stki_cursor *cursor)
{
    for (int kind = 0; kind < STKI_TASK_KINDS; kind++) {
        scheduler->task_sizes[kind] = smallest_task(scheduler->plan);
    }
    scheduler->queue->task_rows = scheduler->task_sizes[STKI_TASK_WRITE];
    stki_placer_start(&scheduler->placer, cursor);
    stki_fetcher_start(&scheduler->fetcher, cursor);
    scheduler->runs.epoch = cursor->epoch;
    scheduler->runs.position = cursor->position;
    if (scheduler->streams.root) {
        scheduler->streams.epoch = cursor->epoch;
        stki_streams_start(&scheduler->streams, stki_plan_pass(scheduler->plan, cursor->epoch),
                           cursor->registers);
    }
}

static stk_batch *find_unfinished(const stki_scheduler *scheduler)
{
    for (stki_slab *slab = scheduler->queue->oldest; scheduler->plan->batch_stage && slab;
         slab = slab->next) {
        for (int64_t index = slab->filled; index < slab->issued; index++) {
            if (slab->batches[index].pending == 1 && !slab->batches[index].has_stage_begun) {
                return &slab->batches[index];
            }
        }
    }
    return NULL;
}

static stki_slab *find_unwritten(const stki_scheduler *scheduler)
{
    stki_slab *slab = scheduler->queue->oldest;
    while (slab && slab->issued == slab->placed) {
        slab = slab->next;
    }
    return slab;
}

static stki_run *find_unprepared(const stki_scheduler *scheduler)
{
    stki_run *run = scheduler->streams.root ? scheduler->runs.oldest : NULL;
    while (run && run->phase != STKI_RUN_READ) {
        run = run->next;
    }
    return run;
}

static bool wants_run(const stki_scheduler *scheduler)
{
    const stki_runs *runs = &scheduler->runs;
    if (scheduler->plan->is_direct || scheduler->placer.has_ended || runs->is_reading ||
        runs->epoch >= scheduler->plan->schedule.epochs) {
        return false;
    }
    if (scheduler->queue->depth == 0 && !scheduler->metrics->is_consumer_waiting) {
        return false;
    }
    if (runs->unplaced > 0 && !runs->spent &&
        stki_budget_slab_room(scheduler->budget) < scheduler->budget->slab_bytes) {
        return false;
    }
    /* Reading batches ahead keeps the others busy while one sample is slow. */
    int64_t batches = stki_max(scheduler->queue->depth - 1, 1);
    int64_t for_batch =
        batches * scheduler->plan->schedule.batch_size / scheduler->task_sizes[STKI_TASK_PREPARE];
    return runs->unplaced <
           stki_max(stki_max(scheduler->queue->threads * RUNS_PER_THREAD, for_batch), 1);
}

static bool has_more_work(stki_scheduler *scheduler)
{
    stki_placer_advance(&scheduler->placer);
    return find_unwritten(scheduler) || find_unprepared(scheduler) || find_unfinished(scheduler) ||
           scheduler->streams.documents.oldest || wants_run(scheduler);
}

/* How many of the next `rows` of a batch a task may have, given what has arrived. */
static int64_t take_arrived_rows(stki_scheduler *scheduler, const stk_batch *batch, int64_t row,
                                 int64_t rows, stki_task *task)
{
    int64_t valid = stki_min(rows, batch->valid_rows - row);
    if (!scheduler->plan->fetches || !scheduler->plan->is_direct || valid <= 0) {
        return rows;
    }
    const stki_place place = {batch->cursor.epoch, batch->first_position + row};
    int64_t arrived = stki_fetcher_take(&scheduler->fetcher, place, valid, &task->fetched);
    return arrived == valid ? rows : arrived;
}

static bool take_write(stki_scheduler *scheduler, stki_slab *slab, stki_task *task)
{
    *task = (stki_task){
        .kind = STKI_TASK_WRITE, .batch = &slab->batches[slab->issued], .row = slab->issued_rows};
    int64_t wanted = scheduler->task_sizes[STKI_TASK_WRITE];
    while (task->count < wanted && slab->issued < slab->placed) {
        int64_t left = slab->batches[slab->issued].rows - slab->issued_rows;
        /* A sliver that would be left over costs as much to hand out as a whole task. */
        int64_t rows = task->count + left <= wanted + wanted / 4 ? left : wanted - task->count;
        rows = take_arrived_rows(scheduler, &slab->batches[slab->issued], slab->issued_rows, rows,
                                 task);
        if (rows == 0) {
            break;
        }
        task->count += rows;
        slab->issued += rows == left;
        slab->issued_rows = rows == left ? 0 : slab->issued_rows + rows;
    }
    return task->count > 0;
}

static void start_next_epoch(stki_runs *runs)
{
    runs->epoch++;
    runs->position = 0;
}

/* How many positions the next run of an indexed chain has, or -1 if none has arrived yet. */
static int64_t size_indexed_run(stki_scheduler *scheduler, int64_t left, stki_task *task)
{
    int64_t count = stki_clamp(left, 0, task->count);
    if (!scheduler->plan->fetches || count == 0) {
        return count;
    }
    const stki_place place = {scheduler->runs.epoch, scheduler->runs.position};
    count = stki_fetcher_take(&scheduler->fetcher, place, count, &task->fetched);
    return count > 0 ? count : -1;
}

static bool add_run(stki_scheduler *scheduler, stki_task *task)
{
    task->run = stki_runs_add(&scheduler->runs);
    if (!task->run) {
        stki_fetcher_release(&scheduler->fetcher, &task->fetched);
        stki_placer_end(&scheduler->placer, (stk_error *)&stki_error_no_memory);
    }
    return task->run != NULL;
}

static bool take_new_run(stki_scheduler *scheduler, stki_task *task)
{
    stki_runs *runs = &scheduler->runs;
    *task =
        (stki_task){.kind = STKI_TASK_PREPARE, .count = scheduler->task_sizes[STKI_TASK_PREPARE]};
    if (scheduler->streams.root) {
        /* No more than a batch, so that a stream that blocks holds back as little as it can. */
        task->kind = STKI_TASK_READ;
        task->streams = &scheduler->streams;
        task->count = stki_min(task->count, scheduler->task_sizes[STKI_TASK_READ]);
        int64_t batch_size = scheduler->plan->schedule.batch_size;
        task->count = stki_min(task->count, batch_size - runs->position % batch_size);
        runs->is_reading = add_run(scheduler, task);
        return runs->is_reading;
    }
    int64_t left = stki_plan_epoch_length(scheduler->plan, runs->epoch) - runs->position;
    task->count = size_indexed_run(scheduler, left, task);
    if (task->count < 0 || !add_run(scheduler, task)) {
        return false;
    }
    task->run->ends_epoch = left <= task->count;
    runs->position += task->count;
    if (task->run->ends_epoch) {
        start_next_epoch(runs);
    }
    return true;
}

static bool take_task(stki_scheduler *scheduler, stki_task *task)
{
    stki_placer_advance(&scheduler->placer);
    stki_runs *runs = &scheduler->runs;
    if (runs->epoch < scheduler->placer.cursor.epoch && !runs->is_reading) {
        runs->epoch = scheduler->placer.cursor.epoch;
        runs->position = 0;
    }
    if (scheduler->streams.root && scheduler->metrics->awake_threads > 1 && wants_run(scheduler)) {
        return take_new_run(scheduler, task);
    }
    stk_batch *batch = find_unfinished(scheduler);
    if (batch) {
        batch->has_stage_begun = true;
        *task = (stki_task){.kind = STKI_TASK_FINISH, .batch = batch, .count = 1};
        return true;
    }
    stki_slab *slab = find_unwritten(scheduler);
    if (slab) {
        return take_write(scheduler, slab, task);
    }
    stki_run *run = find_unprepared(scheduler);
    if (run) {
        run->phase = STKI_RUN_BUSY;
        *task = (stki_task){.kind = STKI_TASK_PREPARE, .run = run, .count = run->count};
        return true;
    }
    run = stki_document_runs_take(&scheduler->streams.documents);
    if (run) {
        *task = (stki_task){.kind = STKI_TASK_DOCUMENTS, .run = run};
        return true;
    }
    return wants_run(scheduler) && take_new_run(scheduler, task);
}

static bool take_fetch(stki_scheduler *scheduler, stki_task *task)
{
    *task = (stki_task){.kind = STKI_TASK_FETCH};
    bool needs_more = !scheduler->placer.has_ended || find_unwritten(scheduler);
    return needs_more && stki_fetcher_ask(&scheduler->fetcher, &task->fetched);
}

/* Looking for a task may pass over positions, which makes room to ask for more. */
static bool take_any_task(stki_scheduler *scheduler, stki_task *task)
{
    bool fetches = scheduler->plan->fetches;
    return (fetches && take_fetch(scheduler, task)) || take_task(scheduler, task) ||
           (fetches && take_fetch(scheduler, task));
}

static void complete_write(stki_scheduler *scheduler, stk_batch *batch, int64_t row, int64_t count)
{
    for (; count > 0; batch++, row = 0) {
        int64_t end = stki_min(row + count, batch->rows);
        int64_t prepared_end = scheduler->plan->is_direct ? 0 : stki_min(end, batch->valid_rows);
        for (int64_t index = row; index < prepared_end; index++) {
            stki_runs_release(&scheduler->runs, batch->samples[index]->run);
        }
        batch->pending -= end - row;
        count -= end - row;
    }
}

static void complete_task(stki_scheduler *scheduler, const stki_task *task)
{
    switch (task->kind) {
    case STKI_TASK_FETCH:
        break;
    case STKI_TASK_READ:
        scheduler->runs.is_reading = false;
        scheduler->runs.position += task->run->count;
        if (task->run->ends_epoch || task->run->error) {
            start_next_epoch(&scheduler->runs);
        }
        task->run->phase = STKI_RUN_READ;
        break;
    case STKI_TASK_PREPARE:
        stki_run_note_prepared(task->run, scheduler->budget);
        break;
    case STKI_TASK_DOCUMENTS:
        stki_run_note_prepared(task->run, scheduler->budget);
        stki_document_runs_wake(&scheduler->streams.documents, scheduler->monitor);
        break;
    case STKI_TASK_WRITE:
        complete_write(scheduler, task->batch, task->row, task->count);
        break;
    default:
        task->batch->pending = 0;
        break;
    }
}

/* Sizes grow slowly and shrink fast, since too long a task delays a batch. */
static void adapt_size(stki_scheduler *scheduler, const stki_task *task, int64_t elapsed_ns)
{
    int64_t *size = &scheduler->task_sizes[task->kind];
    int64_t target_ns = TASK_NS * (int64_t)(1 + scheduler->queue->threads / THREADS_PER_TASK_NS);
    int64_t ideal = target_ns * task->count / stki_max(elapsed_ns, 1);
    if (task->count > 0) {
        *size = stki_clamp(stki_clamp(ideal, *size / 4, *size * 2), smallest_task(scheduler->plan),
                           LARGEST_TASK);
    }
    scheduler->queue->task_rows = scheduler->task_sizes[STKI_TASK_WRITE];
}

static void count_tasks(stki_metrics *metrics, int change, int64_t now_ns)
{
    stki_metrics_settle(metrics, now_ns);
    metrics->active_tasks += change;
}

static stki_progress account_for(stki_scheduler *scheduler, const stki_task *task,
                                 int64_t elapsed_ns)
{
    stki_queue *queue = scheduler->queue;
    scheduler->work_done += task->count;
    adapt_size(scheduler, task, elapsed_ns);
    complete_task(scheduler, task);
    if (!task->batch || !stki_queue_count_filled(queue)) {
        return STKI_RAN_TASK;
    }
    if (!queue->pool->staging || !stki_staging_upload(queue->pool->staging)) {
        stki_queue_publish(queue, queue->filled);
    }
    return STKI_FILLED_BATCH;
}

stki_progress stki_scheduler_step(stki_scheduler *scheduler, stki_worker *worker)
{
    stki_monitor *monitor = scheduler->monitor;
    stki_task task;
    if (!take_any_task(scheduler, &task)) {
        return STKI_NO_TASK;
    }
    /* Each worker that finds work wakes one more if there is work for it too. */
    if (monitor->sleeping_workers > 0 && has_more_work(scheduler)) {
        stki_wake_worker(monitor);
    }
    /* Claims last until the end of a strip, so large samples go one at a time. */
    worker->strip_size = scheduler->budget->most_claimed > 0 ? 1 : STKI_STRIP;
    worker->task_start_ns = worker->clock_ns = stki_now_ns();
    count_tasks(scheduler->metrics, +1, worker->task_start_ns);
    stki_requests requests = stki_read_ahead_take(&scheduler->read_ahead, scheduler->plan, &task);
    pthread_mutex_unlock(&monitor->lock);

    if (requests.begin < requests.end) {
        stki_read_ahead_ask(worker, &requests);
    }
    /* A stage may itself run an iterator inline. */
    stki_traffic *outer = stki_fetch_count_into(&worker->work.traffic);
    stki_task_run(worker, &task);
    stki_fetch_count_into(outer);
    worker->clock_ns = stki_now_ns();
    int64_t elapsed_ns = worker->clock_ns - worker->task_start_ns;
    stki_trace_span_close(worker->trace, worker->number, &worker->span);
    /* Inline, the thread's figures would be the trainer's too. */
    if (!monitor->is_inline) {
        worker->work.usage = stki_usage_after_task(&worker->meter, elapsed_ns);
    }
    worker->work.records_read_ahead += requests.records;

    pthread_mutex_lock(&monitor->lock);
    stki_read_ahead_note(&scheduler->read_ahead, scheduler->plan, &requests, &worker->work.usage);
    stki_metrics_take_work(scheduler->metrics, &worker->work);
    count_tasks(scheduler->metrics, -1, worker->clock_ns);
    worker->task_start_ns = 0;
    if (task.kind != STKI_TASK_FETCH && task.fetched.count > 0) {
        stki_fetcher_release(&scheduler->fetcher, &task.fetched);
    }
    /* A task that was cancelled has left rows unwritten. */
    return stki_is_cancelled(monitor) ? STKI_RAN_TASK : account_for(scheduler, &task, elapsed_ns);
}
