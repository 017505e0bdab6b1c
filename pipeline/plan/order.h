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
    struct stki_lanes *lanes; /* of a shuffle by groups */
    int32_t first_source;     /* sources are numbered from left to right */
    bool
        is_outermost; /* nothing but shard, take or skip is above it: such a repeat counts epochs */
} stki_order;

enum {
    STKI_STRIP = STK_LONGEST_STRIP, /* the most samples that go through a step together */
    STKI_NO_SOURCE = -1             /* a position that only pads a shard */
};

/* A strip of positions, which each node of the order maps to positions of its input. */
typedef struct stki_sample_ids {
    int64_t position[STKI_STRIP];     /* in the end, the record */
    uint64_t pass[STKI_STRIP];        /* differs each time that one record comes up */
    uint64_t policy_pass[STKI_STRIP]; /* the pass at the node that replaces bad samples */
    int32_t source[STKI_STRIP];
} stki_sample_ids;

/* NULL with no memory. */
const stki_order *stki_order_compile(const stk_dataset *dataset, uint64_t seed, stki_arena *arena);

/* Resolves entries `begin` to `end`, of which `position` and `pass` are set. */
void stki_order_resolve(const stki_order *order, stki_sample_ids *ids, int begin, int end);

/* The node that replaces the bad samples of a source, or NULL. */
const stki_order *stki_order_policy(const stki_order *order, int32_t source);

/* Streams follow the same two rules. */
uint64_t stki_order_repeat_pass(const stki_order *repeat, uint64_t pass, int64_t epoch);
void stki_order_window(const stki_order *window, uint64_t pass, int64_t number, int64_t length,
                       stki_permutation *permutation);

static inline int64_t stki_order_length(const stki_order *order)
{
    return order->node->traits.positions;
}

/* How many of the sorted values are at most `most`. */
static inline int64_t stki_count_up_to(const int64_t *sorted, int64_t count, int64_t most)
{
    int64_t low = 0;
    while (low < count) {
        int64_t middle = low + (count - low) / 2;
        if (sorted[middle] <= most) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

#endif
