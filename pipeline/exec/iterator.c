/* The public iterator: opening, delivering batches in order, saving, and closing. */
#include "pipeline/exec/iterator.h"

#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/base/cpu.h"
#include "lib/base/options.h"
#include "lib/base/random.h"
#include "lib/base/thread.h"
#include "lib/storage/outage.h"
#include "lib/storage/watch.h"
#include "pipeline/exec/staging.h"

enum {
    DEFAULT_MAX_HELD = 2,
    MOST_THREADS = 4096,
    /* Against a step this long, taking the lock to time it costs nothing. */
    LONG_STEP_NS = 100 * 1000
};

/* Never written: every function looks at `final_error` first. */
static const stk_iter no_memory = {.final_error = (stk_error *)&stki_error_no_memory};

static stk_status check_options(stk_iter_opts *opts, stki_failure *failure)
{
    STKI_TRY(stki_cpu_check(failure));
    if (opts->threads < STK_THREADS_INLINE || opts->threads > MOST_THREADS) {
        return stki_fail(failure, STK_E_INVALID,
                         "threads must be from 1 to %d, 0 for automatic, or STK_THREADS_INLINE",
                         MOST_THREADS);
    }
    if (opts->first_epoch < 0 || opts->max_held < 0 || opts->max_bad_samples < 0 ||
        opts->max_consecutive_drops < 0 || opts->device_index < 0 || opts->cpu_budget < 0 ||
        opts->max_threads < 0 || opts->trace_events < 0 || opts->skip_epochs < 0) {
        return stki_fail(failure, STK_E_INVALID, "an option of the iterator is negative");
    }
    if (opts->device < STK_DEVICE_HOST || opts->device > STK_DEVICE_CUDA) {
        return stki_fail(failure, STK_E_INVALID, "the device must be one of STK_DEVICE_*");
    }
    if (opts->flags & ~(uint64_t)(STK_ITER_FINISH_ON_CPU | STK_ITER_END_EACH_EPOCH |
                                  STK_ITER_RESUME_BY_SAMPLE | STK_ITER_NO_NUMA)) {
        return stki_fail(failure, STK_E_INVALID, "the iterator has an unknown flag");
    }
    if (!opts->state && opts->state_size > 0) {
        return stki_fail(failure, STK_E_INVALID, "state is NULL, but state_size is not 0");
    }
    opts->cpu_budget = (int32_t)stki_min(opts->cpu_budget, MOST_THREADS);
    opts->max_threads = (int32_t)stki_min(opts->max_threads, MOST_THREADS);
    opts->max_held = opts->max_held ? opts->max_held : DEFAULT_MAX_HELD;
    return STK_OK;
}

static stk_status check_resumable(const stki_plan *plan, stki_failure *failure)
{
    return plan->promises.no_resume
               ? stki_fail(failure, STK_E_UNSUPPORTED, "%s", plan->promises.no_resume)
               : STK_OK;
}

static stk_status check_files(const stki_plan *plan, stki_failure *failure)
{
    for (int32_t number = 0; number < plan->program_count; number++) {
        const stki_source *source = plan->programs[number].source;
        STKI_TRY(source->check_files ? source->check_files(source->stage.state, failure) : STK_OK);
    }
    return STK_OK;
}

/* A run must be able to save its position when its server is down. Such a state knows the data
 * only by the sources' lengths. */
static void identify_by_lengths(stki_state *state, const stki_plan *plan)
{
    state->has_data_hash = true;
    state->data_hash = stki_combine_text(0, "only lengths");
    for (int32_t number = 0; number < plan->program_count; number++) {
        const stki_source *source = plan->programs[number].source;
        state->data_hash =
            stki_combine(state->data_hash, source->stream ? 0 : (uint64_t)source->length);
    }
}

static void forget_data_hash(stki_state *state)
{
    state->has_data_hash = false;
    state->data_hash = 0;
}

static void write_state(stki_state *state, const stki_plan *plan, unsigned char *bytes)
{
    stki_outage outage;
    stki_failure unheeded;
    stki_outage_watch(&outage);
    stki_state_write(state, plan, bytes);
    if (stki_outage_end(&outage, &unheeded) != STK_OK) {
        identify_by_lengths(state, plan);
        stki_state_write(state, plan, bytes);
        forget_data_hash(state);
    }
}

static stk_status read_state(stki_state *state, stki_plan *plan, const stk_iter_opts *opts,
                             stki_failure *failure)
{
    identify_by_lengths(state, plan);
    stk_status status = stki_state_read(state, plan, opts, failure);
    forget_data_hash(state);
    if (status == STK_OK) {
        return STK_OK;
    }
    stki_outage outage;
    stki_outage_watch(&outage);
    status = stki_state_read(state, plan, opts, failure);
    STKI_TRY(stki_outage_end(&outage, failure));
    return status;
}

/* Applies the two options that count whole epochs. */
static stk_status start_epochs(stk_iter *iter, const stk_dataset *dataset, stki_failure *failure)
{
    const stk_iter_opts *opts = &iter->opts;
    if (!(opts->flags & STK_ITER_END_EACH_EPOCH) && opts->skip_epochs == 0) {
        return STK_OK;
    }
    if (!dataset->schedule.repeated || dataset->schedule.batches_span_epochs) {
        return stki_fail(failure, STK_E_INVALID,
                         "skip_epochs and STK_ITER_END_EACH_EPOCH need a repeat after batch");
    }
    while (dataset->schedule.repeated) {
        dataset = dataset->input;
    }
    iter->epoch_batches = stk_ds_length(dataset);
    stki_cursor *cursor = &iter->state.cursor;
    cursor->epoch = opts->skip_epochs;
    cursor->batches = stki_multiply_capped(cursor->epoch, stki_max(iter->epoch_batches, 0));
    return stki_max(cursor->epoch, cursor->batches) < STKI_LARGEST_COUNT
               ? STK_OK
               : stki_fail(failure, STK_E_INVALID, "skip_epochs is too large");
}

static stk_status start(stk_iter *iter, const stk_dataset *dataset, const stk_iter_opts *given,
                        stki_failure *failure)
{
    stk_iter_opts *opts = &iter->opts;
    STKI_TRY(STKI_LOAD_OPTIONS(opts, given, failure));
    STKI_TRY(check_options(opts, failure));
    STKI_TRY(stki_executor_create(dataset, opts, &iter->executor, failure));
    stki_executor *executor = iter->executor;
    stki_state *state = &iter->state;
    state->register_count = executor->pool.register_count;
    state->cursor.registers =
        stki_arena_zeroed(&executor->arena, (size_t)state->register_count, sizeof(int64_t));
    /* Taken now, so that a run can save its position even once memory has run out. */
    iter->saved = stki_arena_take(&executor->arena, stki_state_size(state));
    if (!state->cursor.registers || !iter->saved) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(start_epochs(iter, dataset, failure));
    if (opts->state) {
        STKI_TRY(check_resumable(&executor->plan, failure));
        STKI_TRY(check_files(&executor->plan, failure));
        STKI_TRY(read_state(state, &executor->plan, opts, failure));
    }
    return stki_executor_start(executor, &state->cursor, failure);
}

stk_iter *stk_iter_open(const stk_dataset *dataset, const stk_iter_opts *opts)
{
    stk_iter *iter = calloc(1, sizeof *iter);
    if (!iter) {
        return (stk_iter *)&no_memory;
    }
    stki_failure failure;
    if (stk_ds_error(dataset)) {
        iter->final_error = stki_error_copy(stk_ds_error(dataset));
    } else if (start(iter, dataset, opts, &failure) != STK_OK) {
        iter->final_error = stki_error_new(&failure, NULL, NULL, -1);
        if (iter->executor) {
            stki_executor_close(iter->executor, 0);
            iter->executor = NULL;
        }
    }
    return iter;
}

static void set_passing_error(stk_iter *iter, stk_error *error)
{
    stk_error_free(iter->passing_error);
    iter->passing_error = error;
}

/* For failures after which the caller may go on. */
static stk_status refuse(stk_iter *iter, const stki_failure *failure)
{
    set_passing_error(iter, stki_error_new(failure, NULL, NULL, -1));
    return failure->status;
}

/* Ends the iteration, with `error` or at the end of the data. */
static stk_status finish(stk_iter *iter, stk_error *error)
{
    stki_executor *executor = iter->executor;
    iter->final_error = error;
    iter->has_ended = true;
    if (!stki_has_forked(&executor->monitor)) {
        pthread_mutex_lock(&executor->monitor.lock);
        executor->metrics.ended_ns = stki_now_ns();
        pthread_mutex_unlock(&executor->monitor.lock);
        stki_executor_cancel(executor);
    }
    return error ? error->status : STK_END;
}

static stk_status fail(stk_iter *iter, const stki_failure *failure)
{
    if (failure->status == STK_E_BUSY || failure->status == STK_E_INVALID) {
        return refuse(iter, failure);
    }
    return finish(iter, stki_error_new(failure, NULL, NULL, -1));
}

/* Tells the user of bad samples, and adds them to `*total`. Gives an error past the limit. */
static stk_error *report_bad_samples(stk_iter *iter, stki_bad_samples *bad, int64_t *total)
{
    const stk_iter_opts *opts = &iter->opts;
    stk_error *error = NULL;
    for (const stki_bad_sample *entry = bad->first; entry && !error; entry = entry->next) {
        if (++*total > opts->max_bad_samples && opts->max_bad_samples > 0) {
            stki_failure failure;
            stki_failure_set(&failure, STK_E_DATA, 0, "%s (more than %" PRId64 " samples were bad)",
                             entry->error->cause, opts->max_bad_samples);
            error = stki_error_new(&failure, entry->error->stage, entry->error->origin,
                                   entry->error->record);
        } else {
            stki_count(&iter->executor->metrics.delivered.bad_samples, 1);
            if (opts->on_bad_sample) {
                opts->on_bad_sample(entry->error, opts->on_bad_sample_user);
            }
        }
    }
    stki_bad_samples_free(bad);
    return error;
}

/* The placer has stopped, so what it holds needs no lock. */
static stk_status reach_end(stk_iter *iter)
{
    stki_placer *placer = &iter->executor->scheduler.placer;
    stk_error *error = placer->error;
    placer->error = NULL;
    /* These lie beyond the saved position, so they stay out of the saved count. */
    int64_t total = iter->state.bad_samples;
    return finish(iter, error ? error : report_bad_samples(iter, &placer->bad, &total));
}

static void note_step(stk_iter *iter)
{
    stki_executor *executor = iter->executor;
    int64_t now_ns = stki_now_ns();
    pthread_mutex_lock(&executor->monitor.lock);
    stki_metrics_note_step(&executor->metrics, now_ns);
    if (iter->taken == iter->slab->capacity) {
        iter->has_long_steps = now_ns - iter->slab_began_ns > iter->taken * LONG_STEP_NS;
        iter->slab_began_ns = now_ns;
        iter->taken = 0;
        stki_queue_pop(&executor->queue);
        stki_iter_look_at_queue(iter);
    }
    pthread_mutex_unlock(&executor->monitor.lock);
    if (executor->trace.entries) {
        stki_iter_trace(iter, "step", now_ns);
    }
}

static void deliver(stk_iter *iter, stk_batch *batch, int64_t ready)
{
    stki_executor *executor = iter->executor;
    stki_cursor_copy(&iter->state.cursor, &batch->cursor, iter->state.register_count);
    atomic_store_explicit(&batch->references, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&executor->pool.held, 1, memory_order_relaxed);
    stki_count(&executor->queue.delivered, 1);
    stki_delivered *delivered = &executor->metrics.delivered;
    stki_count(&delivered->batches, 1);
    stki_count(&delivered->samples, batch->valid_rows);
    stki_count(&delivered->fill_sum,
               ready >= iter->depth ? STKI_FULL_QUEUE : ready * STKI_FULL_QUEUE / iter->depth);
    if (++iter->taken < iter->slab->capacity && !iter->has_long_steps) {
        return;
    }
    if (!stki_has_forked(&executor->monitor)) {
        note_step(iter);
    } else {
        /* In the child of a fork, the slow path fails the next call. */
        iter->slab = NULL;
    }
}

static int64_t count_ready(const stk_iter *iter)
{
    return atomic_load_explicit(&iter->executor->queue.published, memory_order_acquire) -
           atomic_load_explicit(&iter->executor->queue.delivered, memory_order_relaxed);
}

/* Where the length is known, an epoch ends without waiting for the next one's first batch. */
static bool has_delivered_epoch(const stk_iter *iter)
{
    const stki_cursor *cursor = &iter->state.cursor;
    return (iter->opts.flags & STK_ITER_END_EACH_EPOCH) && iter->epoch_batches >= 0 &&
           cursor->batches >= stki_multiply_capped(cursor->epoch + 1, iter->epoch_batches) &&
           !stki_is_cancelled(&iter->executor->monitor);
}

/* Whether what was waited for, a batch or the placer's end, belongs to a later epoch. */
static bool awaited_later_epoch(const stk_iter *iter, stk_status status)
{
    if (!(iter->opts.flags & STK_ITER_END_EACH_EPOCH) || status < 0) {
        return false;
    }
    const stki_cursor *next = status == STK_OK ? &iter->slab->batches[iter->taken].cursor
                                               : &iter->executor->scheduler.placer.cursor;
    return next->epoch > iter->state.cursor.epoch;
}

static stk_status end_epoch(stk_iter *iter)
{
    stki_cursor_next_epoch(&iter->state.cursor, iter->state.register_count);
    return STK_END;
}

/* Bad samples after an epoch's last batch travel with what was waited for, which a caller who wants
 * one epoch never takes. */
static stk_status end_awaited_epoch(stk_iter *iter, stk_status status)
{
    stki_bad_samples *awaited = status == STK_OK ? &iter->slab->batches[iter->taken].bad
                                                 : &iter->executor->scheduler.placer.bad;
    stki_bad_samples bad = stki_bad_samples_take_epoch(awaited, iter->state.cursor.epoch);
    int64_t total = iter->state.bad_samples;
    stk_error *error = report_bad_samples(iter, &bad, &total);
    if (error) {
        return finish(iter, error);
    }
    iter->state.bad_samples = total;
    return end_epoch(iter);
}

static stk_status take_batch(stk_iter *iter, stki_request request, void *stream, stk_batch **taken)
{
    stki_executor *executor = iter->executor;
    stki_failure failure;
    if (has_delivered_epoch(iter)) {
        return end_epoch(iter);
    }
    if (executor->pool.staging &&
        stki_staging_ask(executor->pool.staging, request, stream, &failure) != STK_OK) {
        return fail(iter, &failure);
    }
    int64_t ready = count_ready(iter);
    stk_status status = STK_OK;
    if (ready == 0 || !iter->slab || iter->must_note_arrival ||
        stki_is_cancelled(&executor->monitor)) {
        status = stki_iter_await(iter, STKI_NO_DEADLINE, &failure);
    }
    /* Whatever was read since a mapped file shrank may be zeros. */
    if (stki_watch_has_alarm() && check_files(&executor->plan, &failure) != STK_OK) {
        return fail(iter, &failure);
    }
    if (awaited_later_epoch(iter, status)) {
        return end_awaited_epoch(iter, status);
    }
    if (status != STK_OK) {
        return status == STK_END ? reach_end(iter) : fail(iter, &failure);
    }
    stk_batch *batch = &iter->slab->batches[iter->taken];
    if (batch->error) {
        stk_error *error = batch->error;
        batch->error = NULL;
        return finish(iter, error);
    }
    if (atomic_load_explicit(&executor->pool.held, memory_order_relaxed) >= iter->opts.max_held) {
        stki_failure_set(&failure, STK_E_BUSY, 0,
                         "%d batches are held; release one, or raise max_held",
                         iter->opts.max_held);
        return refuse(iter, &failure);
    }
    if (executor->pool.staging && stki_staging_hand_over(executor->pool.staging, batch, request,
                                                         stream, &failure) != STK_OK) {
        return fail(iter, &failure);
    }
    int64_t total = iter->state.bad_samples;
    stk_error *error = batch->bad.first ? report_bad_samples(iter, &batch->bad, &total) : NULL;
    if (error) {
        return finish(iter, error);
    }
    iter->state.bad_samples = total;
    deliver(iter, batch, iter->has_waited ? 0 : ready);
    iter->has_waited = false;
    *taken = batch;
    return STK_OK;
}

/* Clears the last call's error, and gives STK_OK if the iterator is still going. */
static stk_status begin_call(stk_iter *iter)
{
    if (!iter) {
        return STK_E_INVALID;
    }
    if (iter->passing_error) {
        set_passing_error(iter, NULL);
    }
    return iter->final_error ? iter->final_error->status : iter->has_ended ? STK_END : STK_OK;
}

static stk_status next(stk_iter *iter, stki_request request, void *stream, stk_batch **batch)
{
    if (batch) {
        *batch = NULL;
    }
    STKI_TRY(begin_call(iter));
    if (!batch) {
        stki_failure failure;
        stki_failure_set(&failure, STK_E_INVALID, 0, "the place for the batch is NULL");
        return refuse(iter, &failure);
    }
    return take_batch(iter, request, stream, batch);
}

stk_status stk_iter_next(stk_iter *iter, stk_batch **batch)
{
    return next(iter, STKI_REQUEST_COMPLETE, NULL, batch);
}

stk_status stk_iter_next_on(stk_iter *iter, void *stream, stk_batch **batch)
{
    return next(iter, STKI_REQUEST_ON_STREAM, stream, batch);
}

stk_status stk_iter_wait(stk_iter *iter, int64_t timeout_ns)
{
    stk_status status = begin_call(iter);
    if (status != STK_OK) {
        return status == STK_END ? STK_OK : status;
    }
    if ((count_ready(iter) > 0 && !stki_is_cancelled(&iter->executor->monitor)) ||
        has_delivered_epoch(iter)) {
        return STK_OK;
    }
    iter->has_waited = iter->must_note_arrival = true;
    stki_failure failure;
    if (iter->executor->pool.staging && timeout_ns > 0 &&
        stki_staging_ask(iter->executor->pool.staging, STKI_REQUEST_WAIT, NULL, &failure) !=
            STK_OK) {
        return fail(iter, &failure);
    }
    status =
        stki_iter_await(iter, stki_add_capped(stki_now_ns(), stki_max(timeout_ns, 0)), &failure);
    if (status == STK_TIMEOUT) {
        set_passing_error(iter, stki_iter_name_delay(iter));
        return STK_TIMEOUT;
    }
    return status < 0 ? fail(iter, &failure) : STK_OK;
}

stk_status stk_iter_save(stk_iter *iter, const void **state, size_t *size)
{
    stk_status status = begin_call(iter);
    if (!iter || !iter->executor) {
        return status;
    }
    stki_failure failure;
    if (!state || !size) {
        stki_failure_set(&failure, STK_E_INVALID, 0, "the place for the state or its size is NULL");
        return refuse(iter, &failure);
    }
    const stki_plan *plan = &iter->executor->plan;
    if (check_resumable(plan, &failure) != STK_OK ||
        (!iter->state.has_data_hash && check_files(plan, &failure) != STK_OK)) {
        return refuse(iter, &failure);
    }
    write_state(&iter->state, plan, iter->saved);
    *state = iter->saved;
    *size = stki_state_size(&iter->state);
    return STK_OK;
}

const stk_error *stk_iter_error(const stk_iter *iter)
{
    static const stk_error is_null = STKI_CONSTANT_ERROR(STK_E_INVALID, "the iterator is NULL");
    return !iter ? &is_null : iter->passing_error ? iter->passing_error : iter->final_error;
}

const stk_promises *stk_iter_promises(const stk_iter *iter)
{
    return iter && iter->executor ? &iter->executor->plan.promises : NULL;
}

void stk_iter_cancel(stk_iter *iter)
{
    if (iter && iter->executor && !stki_has_forked(&iter->executor->monitor)) {
        stki_executor_cancel(iter->executor);
    }
}

void stk_iter_close(stk_iter *iter)
{
    if (!iter || iter == &no_memory) {
        return;
    }
    if (iter->executor && !stki_has_forked(&iter->executor->monitor)) {
        stki_executor_close(iter->executor, iter->taken);
    }
    stk_error_free(iter->final_error);
    stk_error_free(iter->passing_error);
    free(iter);
}
