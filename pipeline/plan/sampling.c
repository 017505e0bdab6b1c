/* Builders of weighted orders. They are here, above the order, because balancing has to resolve
 * positions to find their labels. */
#include <stoker/sampling.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "pipeline/chain/reorder.h"
#include "pipeline/plan/order.h"

typedef struct sampling_arguments {
    stki_list datasets;
    stki_list weights;
    int64_t length;
    stk_shuffle_opts opts;
} sampling_arguments;

#define LENGTH                                                                                     \
    STKI_PARAM(sampling_arguments, length, INTEGER),                                               \
        "The samples in an epoch; 0 means as many as there are", .most = INFINITY

static stk_status find_largest(const double *weights, int64_t count, double *largest,
                               stki_failure *failure)
{
    *largest = 0;
    for (int64_t index = 0; weights && index < count; index++) {
        if (!isfinite(weights[index]) || weights[index] < 0) {
            return stki_fail(failure, STK_E_INVALID, "weight %" PRId64 " is negative or not finite",
                             index);
        }
        *largest = fmax(*largest, weights[index]);
    }
    return *largest > 0 ? STK_OK : stki_fail(failure, STK_E_INVALID, "no weight is above zero");
}

/* Sums are kept as integers: in floating point, the last of many weights would be rounded away. */
static stk_status accumulate(stk_dataset *node, const double *weights, int64_t count,
                             stki_failure *failure)
{
    double largest;
    STKI_TRY(find_largest(weights, count, &largest, failure));
    int64_t *cumulative = stki_arena_zeroed(&node->arena, (size_t)count, sizeof *cumulative);
    if (!cumulative) {
        return stki_fail_memory(failure);
    }
    const int64_t unit = (INT64_C(1) << 62) / count;
    int64_t sum = 0;
    for (int64_t index = 0; index < count; index++) {
        cumulative[index] = sum += (int64_t)(weights[index] / largest * (double)unit);
        node->settings = stki_combine(node->settings, (uint64_t)sum);
    }
    node->cumulative_weights = cumulative;
    return STK_OK;
}

static const stki_source *find_source(const stki_order *order, int32_t number)
{
    while (order->input) {
        order =
            order->second && number >= order->second->first_source ? order->second : order->input;
    }
    return &order->node->source;
}

static stk_status read_labels(const stki_order *order, int64_t *labels, stki_failure *failure)
{
    stki_sample_ids ids;
    int64_t count = stki_order_length(order);
    for (int64_t first = 0; first < count; first += STKI_STRIP) {
        int strip = (int)stki_min(count - first, STKI_STRIP);
        for (int index = 0; index < strip; index++) {
            ids.position[index] = first + index;
            ids.pass[index] = 0;
        }
        stki_order_resolve(order, &ids, 0, strip);
        for (int index = 0; index < strip; index++) {
            const stki_source *source = find_source(order, ids.source[index]);
            if (!source->label_of) {
                return stki_fail(failure, STK_E_UNSUPPORTED,
                                 "this %s source has no class labels that can be read ahead; give "
                                 "weights to sample_weighted",
                                 source->stage.kind);
            }
            labels[first + index] = source->label_of(source->stage.state, ids.position[index]);
        }
    }
    return STK_OK;
}

static int compare_labels(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

static stk_status balance(stk_dataset *node, int64_t count, stki_arena *scratch,
                          stki_failure *failure)
{
    const stki_order *order = stki_order_compile(node->input, 0, scratch);
    int64_t *labels = stki_arena_zeroed(scratch, (size_t)count, sizeof *labels);
    double *weights = stki_arena_zeroed(scratch, (size_t)count, sizeof *weights);
    if (!order || !labels || !weights) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(read_labels(order, labels, failure));
    int64_t *sorted = stki_arena_copy(scratch, labels, (size_t)count * sizeof *labels);
    if (!sorted) {
        return stki_fail_memory(failure);
    }
    qsort(sorted, (size_t)count, sizeof *sorted, compare_labels);
    if (count == 0 || sorted[count - 1] < 0) {
        return stki_fail(failure, STK_E_INVALID, "no record has a class label");
    }
    /* A record whose label cannot be read is bad, and is never drawn. */
    for (int64_t index = 0; index < count; index++) {
        int64_t label = labels[index];
        if (label >= 0) {
            weights[index] = 1 / (double)(stki_count_up_to(sorted, count, label) -
                                          stki_count_up_to(sorted, count, label - 1));
        }
    }
    return accumulate(node, weights, count, failure);
}

static stk_status begin_sampling(stk_dataset **dataset, const sampling_arguments *given,
                                 stki_failure *failure)
{
    STKI_TRY(stki_need_stable_order(*dataset, failure));
    STKI_TRY(stki_node_push(dataset, STKI_NODE_WEIGHTED, failure));
    stk_dataset *node = *dataset;
    node->traits.positions = given->length ? given->length : node->traits.positions;
    node->traits.is_reordered = true;
    node->salt = stki_combine(stki_combine_text(0, "weighted"), given->opts.seed);
    node->settings = stki_combine(node->salt, (uint64_t)node->traits.positions);
    return stki_warn_of_scattering(node, "sampling", failure);
}

static stk_status build_weighted(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const sampling_arguments *given = arguments;
    int64_t samples = (*dataset)->traits.positions;
    STKI_TRY(begin_sampling(dataset, given, failure));
    if (given->weights.count != samples) {
        return stki_fail(failure, STK_E_INVALID,
                         "there are %" PRId64 " weights for %" PRId64 " samples",
                         given->weights.count, samples);
    }
    return accumulate(*dataset, given->weights.items, samples, failure);
}

const stki_definition stki_def_sample_weighted = {
    "sample_weighted",
    "Draws samples with replacement, each in proportion to its weight",
    (const stki_param[]){
        {STKI_PARAM(sampling_arguments, weights, NUMBERS), "One for each sample",
         .is_required = true},
        {LENGTH},
        {STKI_ORDER_SEED(sampling_arguments)},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(sampling_arguments),
    .build = build_weighted,
};

stk_dataset *stk_ds_sample_weighted(stk_dataset *dataset, const double *weights, int64_t count,
                                    int64_t length, const stk_shuffle_opts *opts)
{
    sampling_arguments arguments = {.weights = {weights, count}, .length = length};
    return stki_ds_build(dataset, &stki_def_sample_weighted, &arguments, opts);
}

static stk_status build_balanced(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    int64_t samples = (*dataset)->traits.positions;
    STKI_TRY(begin_sampling(dataset, arguments, failure));
    stki_arena scratch = {0};
    stk_status status = balance(*dataset, samples, &scratch, failure);
    stki_arena_free(&scratch);
    return status;
}

const stki_definition stki_def_sample_balanced = {
    "sample_balanced",
    "Draws samples with replacement, so that every class is equally likely",
    (const stki_param[]){{LENGTH}, {STKI_ORDER_SEED(sampling_arguments)}, {0}},
    STKI_ARGUMENTS_WITH_OPTS(sampling_arguments),
    .build = build_balanced,
};

stk_dataset *stk_ds_sample_balanced(stk_dataset *dataset, int64_t length,
                                    const stk_shuffle_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_sample_balanced,
                         &(sampling_arguments){.length = length}, opts);
}

/* Sets `*length` to the samples of all parts, and `*total` to the sum of the weights over the
 * largest. */
static stk_status check_mix(const sampling_arguments *given, int64_t *length, double *largest,
                            double *total, stki_failure *failure)
{
    stk_dataset *const *datasets = given->datasets.items;
    const double *weights = given->weights.items;
    int64_t count = given->datasets.count;
    if (!datasets || count < 1 || count != given->weights.count) {
        return stki_fail(failure, STK_E_INVALID,
                         "it needs at least one dataset, and a weight for each");
    }
    STKI_TRY(find_largest(weights, count, largest, failure));
    for (int64_t index = 0; index < count; index++) {
        STKI_TRY(stki_node_check(datasets[index], failure));
        int64_t positions = datasets[index]->traits.positions;
        if (positions < 0 || (positions == 0 && weights[index] > 0)) {
            return stki_fail(failure, STK_E_INVALID,
                             "dataset %" PRId64 " is empty, endless or a stream", index);
        }
        *length = stki_add_capped(*length, positions);
        *total += weights[index] / *largest;
    }
    return STK_OK;
}

static stk_status build_mix(stk_dataset **mixed, void *arguments, stki_failure *failure)
{
    const sampling_arguments *given = arguments;
    stk_dataset *const *datasets = given->datasets.items;
    const double *weights = given->weights.items;
    int64_t length = 0;
    double largest;
    double total = 0;
    STKI_TRY(check_mix(given, &length, &largest, &total, failure));
    length = given->length ? given->length : length;
    const stk_shuffle_opts *opts = STK_OPTS(stk_shuffle_opts, .seed = given->opts.seed);
    double share = 0;
    for (int64_t index = 0, begin = 0; index < given->datasets.count; index++) {
        /* Rounding the running sum makes the parts add up to the length exactly. */
        share += weights[index] / largest;
        double boundary = share / total * (double)length + 0.5;
        int64_t end = boundary >= (double)length ? length : (int64_t)boundary;
        stk_dataset *part = stk_ds_shuffle(stk_ds_ref(datasets[index]), opts);
        part = stki_ds_take_positions(stk_ds_repeat(part, STK_FOREVER), end - begin);
        *mixed = *mixed ? stk_ds_concat(*mixed, part) : part;
        begin = end;
    }
    *mixed = stk_ds_shuffle(*mixed, opts);
    return STK_OK;
}

const stki_definition stki_def_mix = {
    "mix",
    "Shuffles together datasets with the same fields, each with its share of an epoch",
    (const stki_param[]){
        {STKI_PARAM(sampling_arguments, datasets, PIPELINES), "The parts, finite and indexed",
         .is_required = true},
        {STKI_PARAM(sampling_arguments, weights, NUMBERS), "One for each part",
         .is_required = true},
        {LENGTH},
        {STKI_ORDER_SEED(sampling_arguments)},
        {0},
    },
    STKI_ARGUMENTS_WITH_OPTS(sampling_arguments),
    .is_source = true,
    .build = build_mix,
};

stk_dataset *stk_ds_mix(stk_dataset *const *datasets, const double *weights, int32_t count,
                        int64_t length, const stk_shuffle_opts *opts)
{
    sampling_arguments arguments = {
        .datasets = {datasets, count}, .weights = {weights, count}, .length = length};
    return stki_ds_release_parts(stki_ds_build(NULL, &stki_def_mix, &arguments, opts), datasets,
                                 count);
}
