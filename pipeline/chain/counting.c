/* Builders of the nodes that count: take, skip, repeat, batch and prefetch. Take, skip and repeat
 * are arithmetic on positions while every position is a sample. After a stage that drops samples,
 * or after batch, they go into the schedule instead. */
#include "lib/base/arith.h"
#include "lib/base/options.h"
#include "pipeline/chain/reorder.h"

enum {
    DEFAULT_BUCKET_BATCHES = 64
};

static stk_status slice_schedule(stki_schedule *schedule, bool is_take, int64_t count,
                                 stki_failure *failure)
{
    bool is_batched = schedule->batch_size > 0;
    if (is_take && is_batched && (schedule->repeated || schedule->bucket_field)) {
        schedule->batch_limit = stki_min(schedule->batch_limit, count);
        return STK_OK;
    }
    if (schedule->repeated || schedule->bucket_field) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "put it before %s",
                         schedule->repeated ? "repeat" : "a batch that is bucketed");
    }
    int64_t samples = is_batched ? stki_multiply_capped(count, schedule->batch_size) : count;
    if (is_take) {
        schedule->take = stki_min(schedule->take, samples);
        schedule->skip = samples > 0 ? schedule->skip : 0;
    } else {
        samples = stki_min(samples, schedule->take);
        schedule->skip = stki_add_capped(schedule->skip, samples);
        schedule->take -= schedule->take != STKI_NO_LIMIT ? samples : 0;
    }
    schedule->counts_survivors |= !is_batched;
    return STK_OK;
}

typedef struct slice_arguments {
    int64_t count;
    bool counts_holes;
} slice_arguments;

static stk_status build_slice(stk_dataset *node, const void *arguments, stki_failure *failure)
{
    bool is_take = node->kind == STKI_NODE_TAKE;
    const slice_arguments *given = arguments;
    int64_t count = given->count;
    if (count < 0) {
        return stki_fail(failure, STK_E_INVALID, "the count is negative");
    }
    node->count = count;
    node->settings = stki_combine(stki_combine_text(0, is_take ? "take" : "skip"), (uint64_t)count);
    if ((node->traits.has_holes && !given->counts_holes) || node->schedule.batch_size > 0) {
        node->kind = STKI_NODE_SCHEDULE;
        return slice_schedule(&node->schedule, is_take, count, failure);
    }
    int64_t *length = &node->traits.positions;
    if (*length >= 0) {
        *length = is_take ? stki_min(*length, count) : stki_max(*length - count, 0);
    } else if (*length == STK_LENGTH_ENDLESS && is_take) {
        *length = node->traits.is_stream ? STK_LENGTH_UNKNOWN : count;
    }
    return STK_OK;
}

stk_dataset *stk_ds_take(stk_dataset *dataset, int64_t count)
{
    return stki_node_build(dataset, STKI_NODE_TAKE, "take", build_slice,
                           &(slice_arguments){count, false});
}

stk_dataset *stk_ds_skip(stk_dataset *dataset, int64_t count)
{
    return stki_node_build(dataset, STKI_NODE_SKIP, "skip", build_slice,
                           &(slice_arguments){count, false});
}

stk_dataset *stki_ds_take_positions(stk_dataset *dataset, int64_t count)
{
    return stki_node_build(dataset, STKI_NODE_TAKE, "take", build_slice,
                           &(slice_arguments){count, true});
}

static stk_status repeat_schedule(stk_dataset *node, stki_failure *failure)
{
    stki_schedule *schedule = &node->schedule;
    if (schedule->repeated || schedule->batch_limit != STKI_NO_LIMIT) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "after batch or a take of survivors there can be one repeat, and it must "
                         "come before a take of bucketed batches");
    }
    node->kind = STKI_NODE_SCHEDULE;
    schedule->epochs = node->count;
    schedule->repeated = true;
    schedule->batches_span_epochs = schedule->batch_size == 0;
    /* Repeating whole batches only lengthens the run, so it leaves the fingerprint alone. */
    node->settings = schedule->batches_span_epochs ? node->settings : 0;
    return STK_OK;
}

static stk_status build_repeat(stk_dataset *node, const void *arguments, stki_failure *failure)
{
    int64_t epochs = *(const int64_t *)arguments;
    if (epochs < 0 && epochs != STK_FOREVER) {
        return stki_fail(failure, STK_E_INVALID, "the number of epochs is negative");
    }
    node->count = epochs == STK_FOREVER ? STKI_NO_LIMIT : epochs;
    node->settings = stki_combine_text(0, "repeat");
    if (node->schedule.counts_survivors || node->schedule.batch_size > 0) {
        return repeat_schedule(node, failure);
    }
    int64_t *length = &node->traits.positions;
    if (*length == STK_LENGTH_ENDLESS) {
        return stki_fail(failure, STK_E_INVALID, "the dataset is endless already");
    }
    if (node->count == STKI_NO_LIMIT) {
        *length = *length == 0 ? 0 : STK_LENGTH_ENDLESS;
    } else if (*length >= 0 && !stki_multiply(*length, epochs, length)) {
        return stki_fail(failure, STK_E_INVALID, "the length overflows; use STK_FOREVER");
    }
    node->traits.is_reordered = true;
    return STK_OK;
}

stk_dataset *stk_ds_repeat(stk_dataset *dataset, int64_t epochs)
{
    return stki_node_build(dataset, STKI_NODE_REPEAT, "repeat", build_repeat, &epochs);
}

typedef struct batch_arguments {
    int64_t size;
    int32_t tail;
    const stk_batch_opts *opts;
} batch_arguments;

static stk_status add_buckets(stk_dataset *node, const stk_batch_opts *opts, stki_failure *failure)
{
    stki_schedule *schedule = &node->schedule;
    if (!opts->bucket_by) {
        return opts->bucket_window || opts->max_elements
                   ? stki_fail(failure, STK_E_INVALID,
                               "bucket_window and max_elements need bucket_by")
                   : STK_OK;
    }
    const stk_field *field;
    STKI_TRY(stki_ds_need_field(node->input, opts->bucket_by, &field, failure));
    if (field->ndim == 0 || field->shape[0] != STK_DIM_ANY) {
        return stki_fail(failure, STK_E_INVALID, "field \"%s\" has no varying length to bucket by",
                         field->name);
    }
    if (opts->bucket_window < 0 || opts->max_elements < 0) {
        return stki_fail(failure, STK_E_INVALID, "bucket_window or max_elements is negative");
    }
    if (opts->max_elements > 0 && schedule->tail != STK_TAIL_KEEP) {
        return stki_fail(failure, STK_E_INVALID,
                         "max_elements makes batches of many sizes, so it needs STK_TAIL_KEEP");
    }
    schedule->bucket_field = field->name;
    schedule->bucket_batches = opts->bucket_window ? opts->bucket_window : DEFAULT_BUCKET_BATCHES;
    schedule->bucket_budget = opts->max_elements;
    node->settings = stki_combine_text(node->settings, field->name);
    node->settings = stki_combine(node->settings, (uint64_t)schedule->bucket_batches);
    node->settings = stki_combine(node->settings, (uint64_t)schedule->bucket_budget);
    return STK_OK;
}

static stk_status build_batch(stk_dataset *node, const void *arguments, stki_failure *failure)
{
    const batch_arguments *given = arguments;
    stk_batch_opts opts;
    STKI_TRY(STKI_LOAD_OPTIONS(&opts, given->opts, failure));
    if (node->schedule.batch_size > 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "the dataset is batched already");
    }
    if (given->size < 1 || given->size > INT32_MAX) {
        return stki_fail(failure, STK_E_INVALID, "the size must be from 1 to %d", INT32_MAX);
    }
    STKI_TRY(stki_check_tail(given->tail, failure));
    node->schedule.batch_size = given->size;
    node->schedule.tail = given->tail;
    /* Saved state treats the size and the tail apart, since they go together with the shards. */
    node->settings = stki_combine_text(0, "batch");
    return add_buckets(node, &opts, failure);
}

stk_dataset *stk_ds_batch(stk_dataset *dataset, int64_t size, int32_t tail,
                          const stk_batch_opts *opts)
{
    return stki_node_build(dataset, STKI_NODE_SCHEDULE, "batch", build_batch,
                           &(batch_arguments){size, tail, opts});
}

static stk_status build_prefetch(stk_dataset *node, const void *arguments, stki_failure *failure)
{
    int64_t batches = *(const int64_t *)arguments;
    if (batches < STK_PREFETCH_NONE || batches > INT32_MAX) {
        return stki_fail(failure, STK_E_INVALID, "the depth must be from 1 to %d, or STK_AUTO",
                         INT32_MAX);
    }
    if (node->schedule.batch_size == 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "it counts batches; put it after batch");
    }
    node->schedule.prefetch = batches;
    return STK_OK;
}

stk_dataset *stk_ds_prefetch(stk_dataset *dataset, int64_t batches)
{
    return stki_node_build(dataset, STKI_NODE_SCHEDULE, "prefetch", build_prefetch, &batches);
}
