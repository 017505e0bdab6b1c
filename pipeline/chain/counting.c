/* Builders of the nodes that count: take, skip, repeat, batch and prefetch. Take, skip and repeat
 * are arithmetic on positions while every position is a sample. After a stage that drops samples,
 * or after batch, they go into the schedule instead. */
#include <math.h>

#include "lib/base/arith.h"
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

typedef struct count_arguments {
    int64_t count;
} count_arguments;

static stk_status add_slice(stk_dataset **dataset, stki_node_kind kind, int64_t count,
                            bool counts_holes, stki_failure *failure)
{
    STKI_TRY(stki_node_push(dataset, kind, failure));
    stk_dataset *node = *dataset;
    bool is_take = kind == STKI_NODE_TAKE;
    node->count = count;
    node->settings = stki_combine(stki_combine_text(0, is_take ? "take" : "skip"), (uint64_t)count);
    if ((node->traits.has_holes && !counts_holes) || node->schedule.batch_size > 0) {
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

static stk_status build_take(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    return add_slice(dataset, STKI_NODE_TAKE, ((count_arguments *)arguments)->count, false,
                     failure);
}

static stk_status build_skip(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    return add_slice(dataset, STKI_NODE_SKIP, ((count_arguments *)arguments)->count, false,
                     failure);
}

static const stki_param slice_params[] = {
    {STKI_PARAM(count_arguments, count, INTEGER), "Samples, or batches after batch",
     .is_required = true, .most = INFINITY},
    {0},
};

const stki_definition stki_def_take = {"take", "Keeps only the first samples or batches",
                                       slice_params, STKI_ARGUMENTS(count_arguments),
                                       .build = build_take};

const stki_definition stki_def_skip = {"skip", "Leaves out the first samples or batches",
                                       slice_params, STKI_ARGUMENTS(count_arguments),
                                       .build = build_skip};

stk_dataset *stk_ds_take(stk_dataset *dataset, int64_t count)
{
    return stki_ds_invoke(dataset, &stki_def_take, &(count_arguments){count});
}

stk_dataset *stk_ds_skip(stk_dataset *dataset, int64_t count)
{
    return stki_ds_invoke(dataset, &stki_def_skip, &(count_arguments){count});
}

stk_dataset *stki_ds_take_positions(stk_dataset *dataset, int64_t count)
{
    stki_failure failure;
    stk_status status = add_slice(&dataset, STKI_NODE_TAKE, count, true, &failure);
    return status == STK_OK ? dataset : stki_ds_fail(dataset, "take", &failure);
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

static stk_status build_repeat(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    int64_t epochs = ((count_arguments *)arguments)->count;
    if (epochs < 0 && epochs != STK_FOREVER) {
        return stki_fail(failure, STK_E_INVALID, "the number of epochs is negative");
    }
    STKI_TRY(stki_node_push(dataset, STKI_NODE_REPEAT, failure));
    stk_dataset *node = *dataset;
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

const stki_definition stki_def_repeat = {
    "repeat",
    "Goes through the dataset several times",
    (const stki_param[]){
        {STKI_PARAM_AT("epochs", count_arguments, count, INTEGER), "How often; -1 is for ever",
         .number = STK_FOREVER},
        {0},
    },
    STKI_ARGUMENTS(count_arguments),
    .build = build_repeat,
};

stk_dataset *stk_ds_repeat(stk_dataset *dataset, int64_t epochs)
{
    return stki_ds_invoke(dataset, &stki_def_repeat, &(count_arguments){epochs});
}

typedef struct batch_arguments {
    int64_t size;
    int32_t tail;
    stk_batch_opts opts;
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

static stk_status build_batch(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const batch_arguments *given = arguments;
    STKI_TRY(stki_node_push(dataset, STKI_NODE_SCHEDULE, failure));
    stk_dataset *node = *dataset;
    if (node->schedule.batch_size > 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "the dataset is batched already");
    }
    node->schedule.batch_size = given->size;
    node->schedule.tail = given->tail;
    /* Saved state treats the size and the tail apart, since they go together with the shards. */
    node->settings = stki_combine_text(0, "batch");
    return add_buckets(node, &given->opts, failure);
}

const stki_definition stki_def_batch = {
    "batch",
    "Stacks samples along a new first axis",
    (const stki_param[]){
        {STKI_PARAM(batch_arguments, size, INTEGER), "The samples in a batch", .is_required = true,
         .least = 1, .most = INT32_MAX},
        {STKI_PARAM(batch_arguments, tail, CHOICE), "What happens to a last batch that is not full",
         .number = STK_TAIL_KEEP, .choices = stki_tail_choices},
        {STKI_OPTION(batch_arguments, bucket_by, TEXT),
         "Batches together the samples in which this field is about as long"},
        {STKI_OPTION(batch_arguments, bucket_window, INTEGER),
         "The batches that are sorted together; 0 means 64", .most = INFINITY},
        {STKI_OPTION(batch_arguments, max_elements, INTEGER),
         "With buckets, the most rows times longest length; 0 means any", .most = INFINITY},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(batch_arguments),
    .build = build_batch,
};

stk_dataset *stk_ds_batch(stk_dataset *dataset, int64_t size, int32_t tail,
                          const stk_batch_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_batch, &(batch_arguments){.size = size, .tail = tail},
                         opts);
}

int64_t stk_ds_batch_size(const stk_dataset *dataset)
{
    return dataset ? dataset->schedule.batch_size : 0;
}

stk_dataset *stk_ds_samples(stk_dataset *dataset)
{
    while (stk_ds_batch_size(dataset) > 0) {
        dataset = dataset->input;
    }
    return dataset;
}

static stk_status build_prefetch(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    if ((*dataset)->schedule.batch_size == 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "it counts batches; put it after batch");
    }
    STKI_TRY(stki_node_push(dataset, STKI_NODE_SCHEDULE, failure));
    (*dataset)->schedule.prefetch = ((count_arguments *)arguments)->count;
    return STK_OK;
}

const stki_definition stki_def_prefetch = {
    "prefetch",
    "Keeps batches ready ahead of the consumer",
    (const stki_param[]){
        {STKI_PARAM_AT("batches", count_arguments, count, INTEGER),
         "How many; 0 lets the tuner choose, and -1 loads only while the consumer waits",
         .least = STK_PREFETCH_NONE, .most = INT32_MAX},
        {0},
    },
    STKI_ARGUMENTS(count_arguments),
    .build = build_prefetch,
};

stk_dataset *stk_ds_prefetch(stk_dataset *dataset, int64_t batches)
{
    return stki_ds_invoke(dataset, &stki_def_prefetch, &(count_arguments){batches});
}
