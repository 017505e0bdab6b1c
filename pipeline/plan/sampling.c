/* Builders of weighted orders. They are here, above the order, because balancing has to resolve
 * positions to find their labels. */
#include <stoker/sampling.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/options.h"
#include "pipeline/chain/reorder.h"
#include "pipeline/plan/order.h"

typedef struct sampling_arguments {
    const double *weights; /* NULL to balance */
    int64_t count;
    int64_t length;
    const stk_shuffle_opts *opts;
} sampling_arguments;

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
    uint64_t *cumulative = stki_arena_zeroed(&node->arena, (size_t)count, sizeof *cumulative);
    if (!cumulative) {
        return stki_fail_memory(failure);
    }
    const int64_t unit = (INT64_C(1) << 62) / count;
    uint64_t sum = 0;
    for (int64_t index = 0; index < count; index++) {
        cumulative[index] = sum += (uint64_t)(weights[index] / largest * (double)unit);
        node->settings = stki_combine(node->settings, sum);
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

static int64_t count_up_to(const int64_t *sorted, int64_t count, int64_t label)
{
    int64_t low = 0;
    while (low < count) {
        int64_t middle = low + (count - low) / 2;
        if (sorted[middle] <= label) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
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
            weights[index] = 1 / (double)(count_up_to(sorted, count, label) -
                                          count_up_to(sorted, count, label - 1));
        }
    }
    return accumulate(node, weights, count, failure);
}

static stk_status begin_sampling(stk_dataset *node, const sampling_arguments *given,
                                 stki_failure *failure)
{
    stk_shuffle_opts opts;
    STKI_TRY(STKI_LOAD_OPTIONS(&opts, given->opts, failure));
    STKI_TRY(stki_need_stable_order(node->input, failure));
    if (given->length < 0) {
        return stki_fail(failure, STK_E_INVALID, "the length is negative");
    }
    node->traits.positions = given->length ? given->length : node->traits.positions;
    node->traits.is_reordered = true;
    node->salt = stki_combine(stki_combine_text(0, "weighted"), opts.seed);
    node->settings = stki_combine(node->salt, (uint64_t)node->traits.positions);
    return STK_OK;
}

static stk_status build_weighted(stk_dataset *node, const void *arguments, stki_failure *failure)
{
    const sampling_arguments *given = arguments;
    STKI_TRY(begin_sampling(node, given, failure));
    if (given->count != node->input->traits.positions) {
        return stki_fail(failure, STK_E_INVALID,
                         "there are %" PRId64 " weights for %" PRId64 " samples", given->count,
                         node->input->traits.positions);
    }
    return accumulate(node, given->weights, given->count, failure);
}

static stk_status build_balanced(stk_dataset *node, const void *arguments, stki_failure *failure)
{
    STKI_TRY(begin_sampling(node, arguments, failure));
    stki_arena scratch = {0};
    stk_status status = balance(node, node->input->traits.positions, &scratch, failure);
    stki_arena_free(&scratch);
    return status;
}

stk_dataset *stk_ds_sample_weighted(stk_dataset *dataset, const double *weights, int64_t count,
                                    int64_t length, const stk_shuffle_opts *opts)
{
    return stki_node_build(dataset, STKI_NODE_WEIGHTED, "sample_weighted", build_weighted,
                           &(sampling_arguments){weights, count, length, opts});
}

stk_dataset *stk_ds_sample_balanced(stk_dataset *dataset, int64_t length,
                                    const stk_shuffle_opts *opts)
{
    return stki_node_build(dataset, STKI_NODE_WEIGHTED, "sample_balanced", build_balanced,
                           &(sampling_arguments){.length = length, .opts = opts});
}

/* Sets `*length` if it is 0, and `*total` to the sum of the weights over the largest. */
static stk_status check_mix(stk_dataset *const *datasets, const double *weights, int32_t count,
                            int64_t *length, double *largest, double *total, stki_failure *failure)
{
    if (!datasets || count < 1 || *length < 0) {
        return stki_fail(failure, STK_E_INVALID,
                         "it needs at least one dataset, and no negative length");
    }
    STKI_TRY(find_largest(weights, count, largest, failure));
    int64_t all = 0;
    for (int32_t index = 0; index < count; index++) {
        const stk_dataset *dataset = datasets[index];
        STKI_TRY(stki_node_check(dataset, failure));
        int64_t positions = dataset->traits.positions;
        if (positions < 0 || (positions == 0 && weights[index] > 0)) {
            return stki_fail(failure, STK_E_INVALID, "dataset %d is empty, endless or a stream",
                             index);
        }
        all = stki_add_capped(all, positions);
        *total += weights[index] / *largest;
    }
    *length = *length ? *length : all;
    return STK_OK;
}

/* Releases all of `datasets` but the first that has failed, whose error is the one to pass on. */
static stk_dataset *fail_mix(stk_dataset *const *datasets, int32_t count,
                             const stki_failure *failure)
{
    stk_dataset *failed = NULL;
    for (int32_t index = 0; datasets && index < count; index++) {
        if (!failed && datasets[index] && datasets[index]->error) {
            failed = datasets[index];
        } else {
            stk_ds_release(datasets[index]);
        }
    }
    return stki_ds_fail(failed, "mix", failure);
}

stk_dataset *stk_ds_mix(stk_dataset *const *datasets, const double *weights, int32_t count,
                        int64_t length, const stk_shuffle_opts *opts)
{
    stki_failure failure;
    double largest;
    double total = 0;
    if (check_mix(datasets, weights, count, &length, &largest, &total, &failure) != STK_OK) {
        return fail_mix(datasets, count, &failure);
    }
    stk_dataset *mixed = NULL;
    double share = 0;
    for (int64_t index = 0, begin = 0; index < count; index++) {
        /* Rounding the running sum makes the parts add up to the length exactly. */
        share += weights[index] / largest;
        double boundary = share / total * (double)length + 0.5;
        int64_t end = boundary >= (double)length ? length : (int64_t)boundary;
        stk_dataset *part = stk_ds_repeat(stk_ds_shuffle(datasets[index], opts), STK_FOREVER);
        part = stki_ds_take_positions(part, end - begin);
        mixed = mixed ? stk_ds_concat(mixed, part) : part;
        begin = end;
    }
    return stk_ds_shuffle(mixed, opts);
}
