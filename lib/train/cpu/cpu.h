/* The CPU back end. Images lie with their channels innermost, so that every layer works on runs of
 * channels, and a batch of any form is one matrix of pixels by channels. */
#ifndef STOKER_TRAIN_CPU_CPU_H
#define STOKER_TRAIN_CPU_CPU_H

#include "lib/train/cpu/pool.h"
#include "lib/train/net/net.h"

typedef struct stki_cpu {
    stki_pool *pool;
} stki_cpu;

static inline stki_cpu *stki_cpu_of(const stk_net *net)
{
    return net->device;
}

#endif
