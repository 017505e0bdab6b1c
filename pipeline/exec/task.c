#include "pipeline/exec/task.h"

#include "lib/base/arith.h"
#include "pipeline/exec/layout.h"
#include "pipeline/exec/runs.h"

/* Finds the records at up to a strip of consecutive positions. */
static void resolve(stki_worker *worker, int64_t epoch, int64_t position, stki_sample *samples,
                    int count)
{
    stki_sample_ids *ids = &worker->ids;
    for (int index = 0; index < count; index++) {
        ids->position[index] = position + index;
        ids->pass[index] = stki_plan_pass(worker->plan, epoch);
    }
    stki_order_resolve(worker->plan->order, ids, 0, count);
    for (int index = 0; index < count; index++) {
        stki_sample_start(&samples[index], stki_sample_id_at(ids, index));
    }
}

static void prepare_run(stki_worker *worker, stki_run *run, int64_t count)
{
    if (!worker->plan->dataset->traits.is_stream) {
        stki_run_clear(run);
        run->count = stki_run_allocate(run, worker->plan, count, 0) ? count : 0;
        for (int64_t done = 0; done < run->count; done += STKI_STRIP) {
            resolve(worker, run->epoch, run->position + done, run->samples + done,
                    (int)stki_min(run->count - done, STKI_STRIP));
        }
    }
    stki_worker_prepare(worker, run);
}

/* Hands a sample's errors to its batch, which other workers are writing too. */
static void report(stki_monitor *monitor, stk_batch *batch, stki_sample *sample)
{
    pthread_mutex_lock(&monitor->lock);
    stki_bad_samples_insert(&batch->bad, &sample->bad, sample->row);
    if (sample->error && (!batch->error || sample->row < batch->error_row)) {
        stk_error *later = batch->error;
        batch->error = sample->error;
        batch->error_row = sample->row;
        sample->error = later;
    }
    pthread_mutex_unlock(&monitor->lock);
    stk_error_free(sample->error);
    sample->error = NULL;
}

static void write_strip(stki_worker *worker, stk_batch *batch, int64_t row, int count)
{
    const stki_plan *plan = worker->plan;
    stki_sample *samples = worker->strip;
    if (plan->is_direct) {
        resolve(worker, batch->cursor.epoch, batch->first_position + row, samples, count);
    }
    for (int index = 0; index < count; index++) {
        if (!plan->is_direct) {
            samples[index] = *batch->samples[row + index];
        }
        samples[index].row = row + index;
    }
    stki_worker_run(worker, samples, count, batch);
    worker->work.copied_bytes += stki_layout_store(plan, batch, samples, count);
    for (int index = 0; index < count; index++) {
        if (samples[index].error || samples[index].bad.first) {
            report(worker->monitor, batch, &samples[index]);
        }
    }
    stki_worker_end_strip(worker);
    stki_worker_charge(worker, plan->copy_group, count);
    worker->work.rows += count;
}

static void write_rows(stki_worker *worker, stk_batch *batch, int64_t row, int64_t count)
{
    for (; count > 0; batch++, row = 0) {
        int64_t end = stki_min(row + count, batch->rows);
        int64_t valid_end = stki_clamp(batch->valid_rows, row, end);
        for (int64_t first = row; first < valid_end; first += worker->strip_size) {
            write_strip(worker, batch, first, (int)stki_min(valid_end - first, worker->strip_size));
        }
        if (valid_end < end) {
            stki_layout_store_padding(worker->plan, batch, valid_end, end - valid_end);
        }
        count -= end - row;
    }
}

static void finish_batch(stki_worker *worker, stk_batch *batch)
{
    const stki_plan *plan = worker->plan;
    const stki_batch_stage *stage = &plan->batch_stage->batch_stage;
    if (batch->error || batch->valid_rows == 0) {
        return;
    }
    stk_tensor tensors[STKI_BATCH_STAGE_FIELDS];
    for (int index = 0; stage->fields[index]; index++) {
        tensors[index] = batch->tensors[plan->batch_stage_columns[index]];
        tensors[index].data = batch->columns[plan->batch_stage_columns[index]];
    }
    /* The first record makes ranks draw differently. */
    const int64_t *records = (const int64_t *)batch->columns[plan->field_count - 1];
    uint64_t key = stki_combine(plan->seed, plan->batch_stage->salt);
    key = stki_combine(stki_combine(key, (uint64_t)plan->first_epoch),
                       (uint64_t)batch->cursor.batches);
    stki_random random = {stki_combine(key, (uint64_t)records[0])};
    bool is_unfinished = plan->columns[plan->batch_stage_columns[0]].finish != NULL;
    stage->run(stage->settings, tensors, is_unfinished, batch->valid_rows, &random);
    stki_worker_charge(worker, plan->batch_stage_group, batch->valid_rows);
}

void stki_task_run(stki_worker *worker, const stki_task *task)
{
    worker->fetched = task->fetched.first;
    switch (task->kind) {
    case STKI_TASK_FETCH:
        stki_fetcher_submit(worker, &task->fetched);
        break;
    case STKI_TASK_READ:
        stki_streams_read(task->streams, worker, task->run, task->count);
        break;
    case STKI_TASK_PREPARE:
    case STKI_TASK_DOCUMENTS:
        prepare_run(worker, task->run, task->count);
        break;
    case STKI_TASK_WRITE:
        write_rows(worker, task->batch, task->row, task->count);
        break;
    default:
        finish_batch(worker, task->batch);
        break;
    }
}
