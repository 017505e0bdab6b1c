/* Opens batches, and places the rows of direct plans, which is mere arithmetic. */
#include "pipeline/exec/placer.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/exec/layout.h"

enum {
    FEWEST_DROPS = 10000,
    DROPS_PER_RECORD = 3,
    STREAM_DROPS = 1000000
};

static int64_t choose_drop_limit(const stki_plan *plan, int64_t given)
{
    if (stki_order_length(plan->order) != STK_LENGTH_ENDLESS &&
        plan->schedule.epochs != STKI_NO_LIMIT) {
        return STKI_NO_LIMIT;
    }
    if (given > 0) {
        return given;
    }
    int64_t limit = 0;
    for (int32_t number = 0; number < plan->program_count; number++) {
        const stki_source *source = plan->programs[number].source;
        limit = stki_add_capped(
            limit,
            source->stream ? STREAM_DROPS : stki_multiply_capped(source->length, DROPS_PER_RECORD));
    }
    return stki_max(limit, FEWEST_DROPS);
}

/* Whether it is certain, without reading anything, that no epoch has a batch. */
static bool is_empty(const stki_plan *plan)
{
    const stki_schedule *schedule = &plan->schedule;
    int64_t length = stki_order_length(plan->order);
    int64_t most = length < 0 ? schedule->take : stki_min(length - schedule->skip, schedule->take);
    bool needs_full = plan->is_direct && schedule->tail == STK_TAIL_DROP;
    return (schedule->take == 0 && schedule->skip == 0) || length == 0 ||
           (plan->is_direct && most < (needs_full ? schedule->batch_size : 1));
}

stk_status stki_placer_init(stki_placer *placer, int64_t drop_limit, stki_arena *arena,
                            stki_failure *failure)
{
    const stki_plan *plan = placer->plan;
    size_t count = (size_t)placer->register_count;
    int64_t *registers = stki_arena_zeroed(arena, 3 * count, sizeof *registers);
    if (!registers || !stki_layout_init(&placer->layout, plan, arena)) {
        return stki_fail_memory(failure);
    }
    placer->cursor.registers = registers;
    placer->gathered.start.registers = registers + count;
    placer->gathered.end.registers = registers + 2 * count;
    placer->drop_limit = choose_drop_limit(plan, drop_limit);
    return plan->is_fixed ? stki_layout_measure(&placer->layout, plan, NULL, 0,
                                                plan->schedule.batch_size, NULL, failure)
                          : STK_OK;
}

void stki_placer_start(stki_placer *placer, const stki_cursor *cursor)
{
    stki_cursor_copy(&placer->cursor, cursor, placer->register_count);
    placer->cursor.window_batches = 0;
    placer->cursor.is_window_without_policy = false;
    stki_cursor_copy(&placer->gathered.start, &placer->cursor, placer->register_count);
    placer->batches = cursor->batches;
    placer->delivered_cuts = cursor->window_batches;
    placer->is_window_without_policy = cursor->is_window_without_policy;
    placer->epoch_first_batch = -1;
    if (is_empty(placer->plan)) {
        stki_failure failure;
        stki_failure_set(
            &failure, STK_E_INVALID, 0,
            "the dataset is repeated forever, but an epoch has too few samples for a batch");
        bool is_endless = placer->plan->schedule.epochs == STKI_NO_LIMIT;
        stki_placer_end(placer, is_endless ? stki_error_new(&failure, "batch", NULL, -1) : NULL);
    }
}

void stki_placer_free(stki_placer *placer)
{
    stki_bad_samples_free(&placer->bad);
    stk_error_free(placer->error);
    stk_error_free(placer->gathered.error);
    free(placer->gathered.samples);
    free(placer->gathered.cuts);
}

void stki_placer_end(stki_placer *placer, stk_error *error)
{
    placer->has_ended = true;
    placer->error = error;
    pthread_cond_broadcast(&placer->queue->monitor->consumer_wakes);
}

bool stki_placer_check_end(stki_placer *placer)
{
    const stki_schedule *schedule = &placer->plan->schedule;
    if (!placer->has_ended &&
        (placer->cursor.epoch >= schedule->epochs || placer->batches >= schedule->batch_limit)) {
        stki_placer_end(placer, NULL);
    }
    return placer->has_ended;
}

stk_batch *stki_placer_open_batch(stki_placer *placer, stki_sample *const *samples,
                                  int64_t valid_rows, int64_t rows)
{
    const stki_plan *plan = placer->plan;
    stki_layout *layout = &placer->layout;
    if (!stki_queue_wants_batch(placer->queue)) {
        return NULL;
    }
    stki_failure failure;
    const stki_sample *misfit = NULL;
    stk_batch *batch = NULL;
    stk_status status = STK_OK;
    if (!plan->is_fixed || layout->shapes[0] != rows) {
        status = stki_layout_measure(layout, plan, samples, valid_rows, rows, &misfit, &failure);
    }
    if (status != STK_OK ||
        stki_queue_add_batch(placer->queue, layout->bytes, &batch, &failure) != STK_OK) {
        stki_placer_end(placer, misfit ? stki_sample_error(plan, misfit, "batch", &failure)
                                       : stki_error_new(&failure, "batch", NULL, -1));
    }
    if (!batch) {
        return NULL;
    }
    batch->rows = rows;
    batch->valid_rows = valid_rows;
    batch->pending = rows + (plan->batch_stage != NULL);
    batch->has_stage_begun = false;
    if (samples) {
        memcpy(batch->samples, samples, (size_t)valid_rows * sizeof *samples);
    }
    if (!plan->is_fixed || batch->laid_out_rows != rows) {
        stki_layout_apply(layout, plan, batch,
                          batch->slab->memory + (batch - batch->slab->batches) * layout->bytes);
    }
    placer->batches++;
    return batch;
}

/* Where the positions that hold samples end, and a final shard's padding begins. */
static int64_t end_of_samples(const stki_plan *plan)
{
    const stki_order *shard = stki_plan_final_shard(plan);
    if (!shard || stki_order_length(shard->input) < 0) {
        return STKI_NO_LIMIT;
    }
    int64_t from_ours = stki_max(stki_order_length(shard->input) - shard->node->index, 0);
    return stki_divide_up(from_ours, shard->node->count);
}

static void place_directly(stki_placer *placer)
{
    const stki_plan *plan = placer->plan;
    const stki_schedule *schedule = &plan->schedule;
    stki_cursor *cursor = &placer->cursor;
    int64_t most = stki_add_capped(schedule->skip, schedule->take);
    int64_t fewest = schedule->tail == STK_TAIL_DROP ? schedule->batch_size : 1;
    int64_t samples_end = end_of_samples(plan);
    while (!stki_placer_check_end(placer)) {
        int64_t first = stki_max(cursor->position, schedule->skip);
        int64_t end = stki_min(stki_plan_epoch_length(plan, cursor->epoch), most);
        int64_t count = stki_min(end - first, schedule->batch_size);
        if (count < fewest) {
            cursor->epoch++;
            cursor->position = 0;
            continue;
        }
        stk_batch *batch =
            stki_placer_open_batch(placer, NULL, stki_clamp(samples_end - first, 0, count),
                                   schedule->tail == STK_TAIL_PAD ? schedule->batch_size : count);
        if (!batch) {
            return;
        }
        batch->first_position = first;
        cursor->position = cursor->survivors = first + count;
        cursor->batches = placer->batches;
        stki_cursor_copy(&batch->cursor, cursor, 0);
    }
}

void stki_placer_advance(stki_placer *placer)
{
    if (placer->plan->is_direct) {
        place_directly(placer);
    } else {
        stki_placer_gather(placer);
    }
}
