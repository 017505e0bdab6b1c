/* The CPU back end. Images lie with their channels innermost, so that every layer works on runs of
 * channels, and a batch of any form is one matrix of pixels by channels. */
#ifndef STOKER_TRAIN_CPU_CPU_H
#define STOKER_TRAIN_CPU_CPU_H

#include "kernels/nn/kernels.h"
#include "lib/base/arith.h"
#include "lib/train/cpu/pool.h"
#include "lib/train/net/net.h"

enum {
    STKI_TOP_CLASSES = 5
};

typedef struct stki_cpu {
    stki_task_pool *pool;
    stki_nn_kernels kernels;
    /* For each thread, a product's workspace and then a tile. */
    float *thread_memory;
    int64_t tile_floats;
} stki_cpu;

static inline stki_cpu *stki_cpu_of(const stk_net *net)
{
    return net->device;
}

static inline float *stki_workspace(const stki_cpu *cpu, int32_t thread)
{
    return cpu->thread_memory + thread * (STKI_PRODUCT_WORKSPACE + cpu->tile_floats);
}

static inline float *stki_thread_tile(const stki_cpu *cpu, int32_t thread)
{
    return stki_workspace(cpu, thread) + STKI_PRODUCT_WORKSPACE;
}

/* While planning. */
static inline void stki_need_tile(stki_cpu *cpu, int64_t floats)
{
    cpu->tile_floats = stki_max(cpu->tile_floats, stki_whole_lines(floats));
}

static inline int64_t stki_float_bytes(int64_t rows, int64_t columns)
{
    return stki_multiply_capped(stki_multiply_capped(rows, columns), sizeof(float));
}

/* How the CPU runs one kind of layer. Any entry may be NULL. */
typedef struct stki_cpu_layer {
    void (*measure)(const stk_net *net, stki_layer *layer);
    stk_status (*check)(const stk_net *net, const stki_layer *layer, stki_failure *failure);
    void (*forward)(stk_net *net, const stki_layer *layer);
    void (*backward)(stk_net *net, const stki_layer *layer);
} stki_cpu_layer;

extern const stki_cpu_layer stki_cpu_dense_input, stki_cpu_sparse_input, stki_cpu_sequence_input,
    stki_cpu_conv, stki_cpu_pooling, stki_cpu_lrn, stki_cpu_batch_norm, stki_cpu_activation,
    stki_cpu_dropout, stki_cpu_flatten, stki_cpu_linear, stki_cpu_sparse_linear, stki_cpu_concat,
    stki_cpu_add, stki_cpu_embedding, stki_cpu_lstm, stki_cpu_last_step, stki_cpu_softmax_loss,
    stki_cpu_squared_loss, stki_cpu_sigmoid_loss, stki_cpu_token_loss, stki_cpu_linear_token_loss;

void stki_cpu_read(stk_net *net, const stki_layer *layer, const float *numbers, float *host);

void stki_cpu_update(stk_net *net, stki_update update, const stki_update_arrays *arrays,
                     double clip_norm);

#endif
