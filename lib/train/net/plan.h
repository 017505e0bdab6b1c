/* The steps of planning. */
#ifndef STOKER_TRAIN_NET_PLAN_H
#define STOKER_TRAIN_NET_PLAN_H

#include "lib/train/net/net.h"

/* Memory that is in use from moment `first` to moment `last`, both included. */
typedef struct stki_block {
    int64_t bytes;
    int64_t first;
    int64_t last;
    int64_t offset;
} stki_block;

/* Gives each block an offset, a multiple of 64, so that no two in use at once overlap. Returns the
 * bytes that they span, at most INT64_MAX, or -1 with no memory. */
int64_t stki_place_blocks(stki_block *blocks, size_t count);

/* Takes `bytes` from the back end, and counts them. */
stk_status stki_plan_allocate(stk_net *net, int64_t bytes, const char *purpose, void **memory,
                              stki_failure *failure);

/* Gives the layers their outputs, gradients and scratch, all in one piece of memory. */
stk_status stki_plan_values(stk_net *net, stki_failure *failure);

/* Makes the flat arrays, and fills in the first weights. */
stk_status stki_plan_tensors(stk_net *net, stki_failure *failure);

/* Undoes as much of planning as was done. */
void stki_plan_release(stk_net *net);

static inline bool stki_plan_trains(const stk_net *net)
{
    return !(net->plan.flags & STK_PLAN_NO_TRAINING);
}

#endif
