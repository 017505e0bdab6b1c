/* Which numbers dropout keeps. Every back end must agree, and so must a resumed run. */
#ifndef STOKER_TRAIN_NET_DROPOUT_H
#define STOKER_TRAIN_NET_DROPOUT_H

#include "lib/base/random.h"
#include "lib/train/net/net.h"

static inline uint64_t stki_dropout_step_key(const stk_net *net, const stki_layer *layer)
{
    uint64_t key = stki_combine_text(net->plan.seed, layer->info.name);
    return stki_combine(key, (uint64_t)net->pass.step);
}

static inline uint64_t stki_dropout_row_key(const stk_net *net, const stki_layer *layer,
                                            int64_t row)
{
    uint64_t global_row =
        (uint64_t)net->pass.first_row + (uint64_t)row * (uint64_t)net->pass.row_stride;
    return stki_combine(stki_dropout_step_key(net, layer), global_row);
}

/* `index` counts a row's numbers pixel by pixel, or step by step, with the channels innermost. */
static inline bool stki_dropout_keeps(uint64_t row_key, int64_t index, double probability)
{
    stki_random random = {row_key + (uint64_t)index * STKI_GOLDEN_GAMMA};
    return stki_random_uniform(&random) >= probability;
}

#endif
