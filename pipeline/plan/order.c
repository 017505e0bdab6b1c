#include "pipeline/plan/order.h"

#include "lib/base/arith.h"
#include "pipeline/plan/lanes.h"

static bool moves_positions(const stk_dataset *node)
{
    return node->kind == STKI_NODE_SOURCE || node->kind >= STKI_NODE_SHUFFLE ||
           (node->kind == STKI_NODE_POLICY && node->mode == STK_BAD_REPLACE);
}

/* Counts the nodes of one kind along the first inputs, so that two shuffles get different keys. */
static uint64_t count_beneath(const stk_dataset *node)
{
    uint64_t count = 0;
    for (const stk_dataset *other = node->input; other; other = other->input) {
        count += other->kind == node->kind;
    }
    return count;
}

static const stki_order *compile(const stk_dataset *node, uint64_t seed, int32_t first_source,
                                 bool is_covered, stki_arena *arena)
{
    while (!moves_positions(node)) {
        node = node->input;
    }
    stki_order *order = stki_arena_zeroed(arena, 1, sizeof *order);
    if (!order) {
        return NULL;
    }
    order->node = node;
    order->first_source = first_source;
    order->is_outermost = !is_covered;
    order->key = stki_combine(stki_combine(seed, node->salt), count_beneath(node));
    order->key = stki_combine(order->key, (uint64_t)first_source);
    if (node->kind == STKI_NODE_SOURCE) {
        return order;
    }
    if (node->groups && !(order->lanes = stki_lanes_new(node->groups, arena))) {
        return NULL;
    }
    is_covered |= node->kind != STKI_NODE_SHARD && node->kind != STKI_NODE_TAKE &&
                  node->kind != STKI_NODE_SKIP;
    order->input = compile(node->input, seed, first_source, is_covered, arena);
    if (node->second) {
        order->second = compile(node->second, seed, first_source + node->input->traits.source_count,
                                is_covered, arena);
    }
    return order->input && (order->second || !node->second) ? order : NULL;
}

const stki_order *stki_order_compile(const stk_dataset *dataset, uint64_t seed, stki_arena *arena)
{
    return compile(dataset, seed, 0, dataset->schedule.repeated, arena);
}

const stki_order *stki_order_policy(const stki_order *order, int32_t source)
{
    while (order && order->node->kind != STKI_NODE_POLICY) {
        order =
            order->second && source >= order->second->first_source ? order->second : order->input;
    }
    return order;
}

uint64_t stki_order_repeat_pass(const stki_order *repeat, uint64_t pass, int64_t epoch)
{
    return repeat->is_outermost ? pass + (uint64_t)epoch : stki_combine(pass, (uint64_t)epoch);
}

void stki_order_window(const stki_order *window, uint64_t pass, int64_t number, int64_t length,
                       stki_permutation *permutation)
{
    uint64_t key = stki_combine(stki_combine(window->key, pass), (uint64_t)number);
    stki_permutation_init(permutation, key, length);
}

/* Only an endless dataset can get near the limit, where wrapping round is as good as anything. */
static int64_t advance(int64_t position, int64_t factor, int64_t offset)
{
    return (int64_t)(((uint64_t)position * (uint64_t)factor + (uint64_t)offset) & INT64_MAX);
}

static void shuffle(const stki_order *order, stki_sample_ids *ids, int begin, int end)
{
    for (int stop = begin; begin < end; begin = stop) {
        while (stop < end && ids->pass[stop] == ids->pass[begin]) {
            stop++;
        }
        uint64_t key = stki_combine(order->key, ids->pass[begin]);
        if (order->lanes) {
            stki_lanes_permute(order->lanes, key, ids->position + begin, stop - begin);
            continue;
        }
        stki_permutation permutation;
        stki_permutation_init(&permutation, key, stki_order_length(order));
        stki_permute_many(&permutation, ids->position + begin, (size_t)(stop - begin));
    }
}

static void shuffle_windows(const stki_order *order, stki_sample_ids *ids, int begin, int end)
{
    int64_t window = order->node->count;
    int64_t length = stki_order_length(order) < 0 ? INT64_MAX : stki_order_length(order);
    for (int stop = begin; begin < end; begin = stop) {
        int64_t number = ids->position[begin] / window;
        int64_t start = number * window;
        while (stop < end && ids->pass[stop] == ids->pass[begin] &&
               (uint64_t)(ids->position[stop] - start) < (uint64_t)window) {
            ids->position[stop++] -= start;
        }
        stki_permutation permutation;
        stki_order_window(order, ids->pass[begin], number, stki_clamp(length - start, 1, window),
                          &permutation);
        stki_permute_many(&permutation, ids->position + begin, (size_t)(stop - begin));
        for (int index = begin; index < stop; index++) {
            ids->position[index] += start;
        }
    }
}

static void repeat(const stki_order *order, stki_sample_ids *ids, int begin, int end)
{
    /* An empty input has no position to ask about. */
    int64_t length = stki_max(stki_order_length(order->input), 1);
    int64_t epoch = 0;
    for (int index = begin; index < end; index++) {
        /* Neighbours nearly always share an epoch, which saves a division. */
        if ((uint64_t)(ids->position[index] - epoch * length) >= (uint64_t)length) {
            epoch = ids->position[index] / length;
        }
        ids->position[index] -= epoch * length;
        ids->pass[index] = stki_order_repeat_pass(order, ids->pass[index], epoch);
    }
}

static void split(const stki_order *order, stki_sample_ids *ids, int begin, int end)
{
    for (int index = begin; index < end; index++) {
        ids->position[index] += order->node->index;
    }
    stki_permutation permutation;
    stki_permutation_init(&permutation, order->node->salt, stki_order_length(order->input));
    stki_permute_many(&permutation, ids->position + begin, (size_t)(end - begin));
}

static void draw_by_weight(const stki_order *order, stki_sample_ids *ids, int begin, int end)
{
    const int64_t *cumulative = order->node->cumulative_weights;
    int64_t length = stki_order_length(order->input);
    for (int index = begin; index < end; index++) {
        /* A record can recur within an epoch, so each draw is a pass of its own. */
        ids->pass[index] = stki_combine(ids->pass[index], (uint64_t)ids->position[index]);
        stki_random random = {stki_combine(order->key, ids->pass[index])};
        int64_t point = stki_random_below(&random, cumulative[length - 1]);
        ids->position[index] = stki_count_up_to(cumulative, length - 1, point);
    }
}

/* Sends positions within the first input there. The rest go to the second, or are padding. */
static void branch(const stki_order *order, stki_sample_ids *ids, int begin, int end)
{
    int64_t length = stki_order_length(order->input);
    for (int stop = begin; begin < end; begin = stop) {
        bool is_first = length < 0 || ids->position[begin] < length;
        while (stop < end && (length < 0 || ids->position[stop] < length) == is_first) {
            ids->position[stop] -= is_first ? 0 : length;
            ids->source[stop++] = STKI_NO_SOURCE;
        }
        if (is_first || order->second) {
            stki_order_resolve(is_first ? order->input : order->second, ids, begin, stop);
        }
    }
}

/* The copies get their passes last, or a shuffle beneath would send each to another record. */
static void copy(const stki_order *order, stki_sample_ids *ids, int begin, int end)
{
    int64_t numbers[STKI_STRIP];
    for (int index = begin; index < end; index++) {
        numbers[index] = ids->position[index] % order->node->count;
        ids->position[index] /= order->node->count;
    }
    stki_order_resolve(order->input, ids, begin, end);
    for (int index = begin; index < end; index++) {
        ids->pass[index] = stki_combine(ids->pass[index], (uint64_t)numbers[index]);
    }
}

void stki_order_resolve(const stki_order *order, stki_sample_ids *ids, int begin, int end)
{
    for (; order->input; order = order->input) {
        const stk_dataset *node = order->node;
        switch (node->kind) {
        case STKI_NODE_SHUFFLE:
            shuffle(order, ids, begin, end);
            break;
        case STKI_NODE_WINDOW:
            shuffle_windows(order, ids, begin, end);
            break;
        case STKI_NODE_REPEAT:
            repeat(order, ids, begin, end);
            break;
        case STKI_NODE_SPLIT:
            split(order, ids, begin, end);
            break;
        case STKI_NODE_WEIGHTED:
            draw_by_weight(order, ids, begin, end);
            break;
        case STKI_NODE_SKIP:
            for (int index = begin; index < end; index++) {
                ids->position[index] = advance(ids->position[index], 1, node->count);
            }
            break;
        case STKI_NODE_POLICY:
            for (int index = begin; index < end; index++) {
                ids->policy_pass[index] = ids->pass[index];
            }
            break;
        case STKI_NODE_SHARD:
            for (int index = begin; index < end; index++) {
                ids->position[index] = advance(ids->position[index], node->count, node->index);
            }
            branch(order, ids, begin, end);
            return;
        case STKI_NODE_COPIES:
            copy(order, ids, begin, end);
            return;
        case STKI_NODE_CONCAT:
            branch(order, ids, begin, end);
            return;
        default:
            break;
        }
    }
    for (int index = begin; index < end; index++) {
        ids->source[index] = order->first_source;
    }
}
