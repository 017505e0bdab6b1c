/* The order: which record stands at each position. It is the dataset's tree with only the nodes
 * that move positions, and it holds no state, so any worker can resolve any position. */
#ifndef STOKER_PIPELINE_PLAN_ORDER_H
#define STOKER_PIPELINE_PLAN_ORDER_H

#include "lib/base/permutation.h"
#include "pipeline/chain/node.h"

typedef struct stki_order {
    const stk_dataset *node;
    const struct stki_order *input;
    const struct stki_order *second;
    uint64_t key;
    int32_t first_leaf; /* sources are numbered from left to right */
    bool
        is_outermost; /* nothing but shard, take or skip is above it: such a repeat counts epochs */
} stki_order;

enum {
    STKI_STRIP = 64,
    STKI_PADDING_LEAF = -1
};

/* Positions on their way down the tree, a strip at a time. */
typedef struct stki_visits {
    int64_t position[STKI_STRIP]; /* in the end, the record */
    uint64_t pass[STKI_STRIP];    /* tells apart the visits to one record */
    uint64_t policy_pass[STKI_STRIP];
    int32_t leaf[STKI_STRIP];
} stki_visits;

/* NULL with no memory. */
const stki_order *stki_order_compile(const stk_dataset *dataset, uint64_t seed, stki_arena *arena);

/* Resolves entries `begin` to `end`, of which `position` and `pass` are set. */
void stki_order_resolve(const stki_order *order, stki_visits *visits, int begin, int end);

/* The node that replaces the bad samples of source `leaf`, or NULL. */
const stki_order *stki_order_policy(const stki_order *order, int32_t leaf);

/* Streams follow the same two rules. */
uint64_t stki_order_repeat_pass(const stki_order *repeat, uint64_t pass, int64_t epoch);
void stki_order_window(const stki_order *window, uint64_t pass, int64_t number, int64_t length,
                       stki_permutation *permutation);

static inline int64_t stki_order_length(const stki_order *order)
{
    return order->node->traits.positions;
}

#endif
