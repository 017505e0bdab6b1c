#include "pipeline/exec/read_ahead.h"

#include "lib/base/arith.h"
#include "pipeline/exec/cached.h"
#include "pipeline/exec/positions.h"

enum {
    /* Enough to keep a device's queue full, and too little to be evicted before it is used. */
    WINDOW_BYTES = 32 << 20,
    WIDEST_WINDOW = 512,
    NARROWEST_WINDOW = 2,
    /* The window grows with the run, so that a short one wastes only a small part of its reads. */
    FIRST_WINDOW = 8,
    POSITIONS_PER_WINDOW = 8,
    QUIET_NS = 250 * 1000 * 1000
};

/* A file system in user space counts no bytes from storage, but its readers sleep. */
static const double WAITING_SHARE = 0.3;

static int64_t choose_window(const stki_read_ahead *ahead)
{
    if (ahead->records == 0) {
        return NARROWEST_WINDOW;
    }
    int64_t fitting = WINDOW_BYTES / (ahead->bytes / ahead->records + 1);
    int64_t earned = FIRST_WINDOW + ahead->passed / POSITIONS_PER_WINDOW;
    return stki_clamp(stki_min(fitting, earned), NARROWEST_WINDOW, WIDEST_WINDOW);
}

static int64_t counted_on(const stki_plan *plan, int64_t epoch, int64_t position)
{
    return stki_add_capped(stki_multiply_capped(epoch, stki_plan_count_positions(plan)),
                           position - stki_plan_first_position(plan));
}

/* Where the data ends, as far as a task that starts at `start` can tell. */
static int64_t find_end(const stki_plan *plan, const stki_task *task, int64_t start)
{
    const stki_schedule *schedule = &plan->schedule;
    int64_t end = stki_multiply_capped(schedule->epochs, stki_plan_count_positions(plan));
    if (plan->is_direct && schedule->batch_limit != STKI_NO_LIMIT) {
        int64_t batches = schedule->batch_limit - task->batch->cursor.batches + 1;
        end = stki_min(end, stki_add_capped(start - task->row,
                                            stki_multiply_capped(batches, schedule->batch_size)));
    }
    return end;
}

stki_requests stki_read_ahead_take(stki_read_ahead *ahead, const stki_plan *plan,
                                   const stki_task *task)
{
    if (task->kind != (plan->is_direct ? STKI_TASK_WRITE : STKI_TASK_PREPARE)) {
        return (stki_requests){0};
    }
    ahead->passed += task->count;
    if (ahead->on_for_ns <= 0) {
        return (stki_requests){0};
    }
    int64_t start = plan->is_direct ? counted_on(plan, task->batch->cursor.epoch,
                                                 task->batch->first_position + task->row)
                                    : counted_on(plan, task->run->epoch, task->run->position);
    int64_t end = stki_min(stki_add_capped(start, task->count + choose_window(ahead)),
                           find_end(plan, task, start));
    const stki_requests requests = {.begin = stki_max(ahead->next, start), .end = end};
    ahead->next = stki_max(ahead->next, end);
    return requests;
}

static void ask_for_strip(const stki_plan *plan, const stki_sample_ids *ids, int count,
                          stki_requests *requests)
{
    for (int index = 0; index < count; index++) {
        if (ids->source[index] == STKI_NO_SOURCE) {
            continue;
        }
        const stki_program *program = &plan->programs[ids->source[index]];
        const stki_source *source = program->source;
        int64_t record = ids->position[index];
        bool is_scan =
            source->reads_scans_ahead && index > 0 && record == ids->position[index - 1] + 1;
        if (source->will_need && !source->is_remote && !is_scan &&
            !stki_cache_has(program, record)) {
            requests->bytes += source->will_need(source->stage.state, record, NULL);
            requests->records++;
        }
    }
}

void stki_read_ahead_ask(stki_worker *worker, stki_requests *requests)
{
    const stki_plan *plan = worker->plan;
    stki_sample_ids *ids = &worker->ids;
    int64_t length = stki_plan_count_positions(plan);
    atomic_store_explicit(&worker->group, STKI_READ_GROUP, memory_order_relaxed);
    for (int64_t next = requests->begin;
         next < requests->end && !stki_is_cancelled(worker->monitor);) {
        int count = 0;
        for (; count < STKI_STRIP && next < requests->end; count++, next++) {
            ids->position[count] = stki_plan_first_position(plan) + next % length;
            ids->pass[count] = stki_plan_pass(plan, next / length);
        }
        stki_order_resolve(plan->order, ids, 0, count);
        ask_for_strip(plan, ids, count, requests);
    }
    stki_worker_charge(worker, STKI_READ_GROUP, 0);
}

void stki_read_ahead_note(stki_read_ahead *ahead, const stki_plan *plan,
                          const stki_requests *requests, const stki_usage *used)
{
    ahead->records += requests->records;
    ahead->bytes += requests->bytes;
    if (used->busy_ns == 0 || !plan->can_read_ahead) {
        return;
    }
    bool has_waited = used->storage_bytes > 0 || stki_usage_blocked_share(used) > WAITING_SHARE;
    ahead->on_for_ns = has_waited ? QUIET_NS : ahead->on_for_ns - used->busy_ns;
}
