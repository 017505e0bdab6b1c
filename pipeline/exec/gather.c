/* Placing after a prepare step: takes runs in order, gathers their survivors, and makes batches. */
#include <inttypes.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "pipeline/exec/placer.h"

static int64_t gathered_rows(const stki_gathered *gathered)
{
    return gathered->sample_count + gathered->padding_count;
}

static void release_samples(stki_placer *placer, int64_t begin, int64_t end)
{
    stki_gathered *gathered = &placer->gathered;
    for (int64_t index = begin; index < stki_min(end, gathered->sample_count); index++) {
        stki_runs_release(placer->runs, gathered->samples[index]->run);
    }
}

/* Empties the gathering, whose next batch starts where the placer stands. */
static void restart_gathering(stki_placer *placer)
{
    stki_gathered *gathered = &placer->gathered;
    gathered->sample_count = gathered->padding_count = 0;
    gathered->cut_count = gathered->next_cut = 0;
    stki_cursor_copy(&gathered->start, &placer->cursor, placer->register_count);
}

/* The bad sample had a place in the window when its first batches went out. Without it the window
 * sorts otherwise, and those batches could not be told from the rest. */
static void refuse_changed_window(stki_placer *placer)
{
    stki_failure failure;
    stki_failure_set(&failure, STK_E_STATE, 0,
                     "the state was saved under fail, in a window of buckets that the policy would "
                     "now sort otherwise; use an earlier state, or start the epoch afresh with no "
                     "state and a first_epoch of %" PRIu64 ". The window's bad sample is %s",
                     stki_plan_pass(placer->plan, placer->gathered.start.epoch),
                     placer->bad.first->error->message);
    stki_placer_end(placer, stki_error_new(&failure, NULL, NULL, -1));
}

/* Cuts what is gathered into batches. Rows in no batch, and batches that were delivered before a
 * resume, are let go. */
static void seal(stki_placer *placer)
{
    stki_gathered *gathered = &placer->gathered;
    if (placer->delivered_cuts > 0 && placer->is_window_without_policy && placer->bad.first) {
        refuse_changed_window(placer);
        return;
    }
    stki_cursor_copy(&gathered->end, &placer->cursor, placer->register_count);
    if (!stki_gathered_cut(gathered, placer->plan)) {
        stki_placer_end(placer, (stk_error *)&stki_error_no_memory);
        return;
    }
    int64_t cut_rows = 0;
    for (int64_t index = 0; index < gathered->cut_count; index++) {
        const stki_cut *cut = &gathered->cuts[index];
        cut_rows += cut->count;
        if (index < placer->delivered_cuts) {
            release_samples(placer, cut->begin, cut->begin + cut->count);
            stki_bad_samples_free(&placer->bad);
            gathered->next_cut++;
        }
    }
    release_samples(placer, cut_rows, gathered->sample_count);
    placer->delivered_cuts = 0;
    if (gathered->next_cut == gathered->cut_count) {
        restart_gathering(placer);
    }
}

/* Rows gathered before the error are still written, so that a failure at a lower position wins. */
static void fail(stki_placer *placer, stk_error *error)
{
    stki_gathered *gathered = &placer->gathered;
    if (gathered->sample_count == 0 || placer->plan->bucket_column >= 0) {
        stki_placer_end(placer, error);
        return;
    }
    gathered->error = error;
    seal(placer);
}

static void fail_spinning(stki_placer *placer, const char *what)
{
    const stki_bad_sample *entry = placer->bad.last;
    stki_failure failure;
    stki_failure_set(&failure, STK_E_DATA, 0,
                     "an endless dataset gave no %s in over %" PRId64 " positions%s%s", what,
                     placer->drop_limit, entry ? "; the last bad sample was " : "",
                     entry ? entry->error->message : "");
    fail(placer, stki_error_new(&failure, "batch", NULL, -1));
}

static bool place_cut(stki_placer *placer)
{
    const stki_schedule *schedule = &placer->plan->schedule;
    stki_gathered *gathered = &placer->gathered;
    const stki_cut *cut = &gathered->cuts[gathered->next_cut];
    int64_t valid_rows = stki_clamp(gathered->sample_count - cut->begin, 0, cut->count);
    stk_batch *batch = stki_placer_open_batch(
        placer, valid_rows > 0 ? gathered->samples + cut->begin : NULL, valid_rows,
        schedule->tail == STK_TAIL_PAD ? schedule->batch_size : cut->count);
    if (!batch) {
        return false;
    }
    bool is_last = ++gathered->next_cut == gathered->cut_count;
    stki_cursor_copy(&batch->cursor, is_last ? &gathered->end : &gathered->start,
                     placer->register_count);
    batch->cursor.window_batches = is_last ? 0 : gathered->next_cut;
    batch->cursor.batches = placer->batches;
    stki_bad_samples_move(&batch->bad, &placer->bad);
    batch->error = gathered->error;
    batch->error_row = STKI_NO_LIMIT;
    gathered->error = NULL;
    if (batch->error || placer->batches >= schedule->batch_limit) {
        stki_placer_end(placer, NULL);
    } else if (is_last) {
        restart_gathering(placer);
    }
    return true;
}

static void end_epoch(stki_placer *placer)
{
    const stki_schedule *schedule = &placer->plan->schedule;
    stki_gathered *gathered = &placer->gathered;
    stki_cursor *cursor = &placer->cursor;
    bool carries_on = schedule->batches_span_epochs && cursor->epoch + 1 < schedule->epochs;
    if (!carries_on) {
        seal(placer);
    }
    bool was_empty = carries_on
                         ? cursor->survivors <= schedule->skip
                         : placer->batches == placer->epoch_first_batch && gathered->cut_count == 0;
    placer->empty_positions = was_empty ? placer->empty_positions + cursor->position + 1 : 0;
    placer->epoch_first_batch = placer->batches + gathered->cut_count - gathered->next_cut;
    stki_cursor_next_epoch(cursor, placer->register_count);
    if (!carries_on && gathered->cut_count == 0) {
        restart_gathering(placer);
    }
    if (placer->empty_positions > placer->drop_limit && !placer->has_ended) {
        fail_spinning(placer, "batch");
    }
}

static void add_survivor(stki_placer *placer, stki_sample *sample)
{
    const stki_schedule *schedule = &placer->plan->schedule;
    stki_gathered *gathered = &placer->gathered;
    placer->drops_in_a_row = 0;
    if (placer->cursor.survivors++ < schedule->skip) {
        return;
    }
    if (sample->outcome == STKI_PADDING) {
        gathered->padding_count++;
    } else if (STKI_RESERVE(gathered->samples, gathered->sample_capacity,
                            gathered->sample_count + 1)) {
        gathered->samples[gathered->sample_count++] = sample;
        sample->run->references++;
    } else {
        stki_placer_end(placer, (stk_error *)&stki_error_no_memory);
        return;
    }
    int64_t batches = schedule->bucket_field ? schedule->bucket_batches : 1;
    if (gathered_rows(gathered) == stki_multiply_capped(schedule->batch_size, batches)) {
        seal(placer);
    }
}

static void take_sample(stki_placer *placer, stki_run *run)
{
    stki_sample *sample = &run->samples[run->placed];
    for (int32_t index = 0; index < placer->register_count; index++) {
        placer->cursor.registers[index] =
            run->registers[run->placed * placer->register_count + index];
    }
    run->placed++;
    placer->cursor.position++;
    for (stki_bad_sample *entry = sample->bad.first; entry; entry = entry->next) {
        entry->epoch = placer->cursor.epoch;
    }
    stki_bad_samples_move(&placer->bad, &sample->bad);
    if (sample->outcome == STKI_FAILED) {
        stk_error *error = sample->error;
        sample->error = NULL;
        fail(placer, error);
    } else if (sample->outcome != STKI_DROPPED) {
        add_survivor(placer, sample);
    } else if (++placer->drops_in_a_row > placer->drop_limit) {
        fail_spinning(placer, "sample");
    }
}

/* Takes one step through the oldest run. False if that is not prepared yet. */
static bool take_from_run(stki_placer *placer)
{
    stki_run *run = placer->runs->oldest;
    if (!run || run->phase != STKI_RUN_PREPARED) {
        return false;
    }
    /* A take can end an epoch before its positions do. */
    bool is_current = run->epoch == placer->cursor.epoch;
    if (is_current && run->placed < run->count) {
        take_sample(placer, run);
        return true;
    }
    if (is_current && run->error) {
        stk_error *error = run->error;
        run->error = NULL;
        fail(placer, error);
    } else if (is_current && run->ends_epoch) {
        end_epoch(placer);
    }
    stki_runs_retire_oldest(placer->runs);
    return true;
}

void stki_placer_gather(stki_placer *placer)
{
    const stki_schedule *schedule = &placer->plan->schedule;
    for (bool has_moved = true; has_moved && !placer->has_ended;) {
        if (placer->gathered.cut_count > 0) {
            has_moved = place_cut(placer);
        } else if (stki_placer_check_end(placer)) {
            return;
        } else if (placer->cursor.survivors - schedule->skip >= schedule->take) {
            end_epoch(placer);
        } else {
            has_moved = take_from_run(placer);
        }
    }
}
