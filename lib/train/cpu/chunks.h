/* Shares a layer's rows or pixels among the threads, in chunks that depend only on their number. */
#ifndef STOKER_LIB_TRAIN_CPU_CHUNKS_H
#define STOKER_LIB_TRAIN_CPU_CHUNKS_H

#include "lib/train/cpu/cpu.h"

enum {
    /* So many partial sums are enough for any layer. */
    STKI_MOST_CHUNKS = 128
};

typedef struct stki_chunk {
    const stk_net *net;
    const stki_nn_kernels *kernels;
    const stki_layer *layer;
    const stki_layer *input; /* the first */
    int64_t index;
    int64_t first;
    int64_t count;
    int32_t thread;
} stki_chunk;

typedef void stki_chunk_fn(const stki_chunk *chunk);

/* The items in every chunk but the last. `item_size` is an item's work, counted in numbers. */
int64_t stki_chunk_size(int64_t items, int64_t item_size);

/* Returns the number of chunks. */
int64_t stki_run_chunks(const stk_net *net, const stki_layer *layer, int64_t items,
                        int64_t item_size, stki_chunk_fn *run);

/* Over the pixels of the layer's output. */
int64_t stki_run_pixels(const stk_net *net, const stki_layer *layer, stki_chunk_fn *run);

/* The chunk's first pixel in `numbers`, which have the shape of the layer's output. */
static inline float *stki_chunk_start(const stki_chunk *chunk, float *numbers)
{
    return numbers + chunk->first * chunk->layer->shape.channels;
}

/* Sums `count` rows of partial sums, `stride` apart, into `width` totals. */
void stki_sum_partials(const float *partials, int64_t count, int64_t stride, int64_t width,
                       float *totals, bool accumulate);

/* Takes the output's gradient back through a fused ReLU, and gives the bias its gradient. It uses
 * the first stki_bias_bytes() of the backward scratch. */
void stki_backward_bias_relu(const stk_net *net, const stki_layer *layer);

static inline int64_t stki_bias_bytes(const stki_layer *layer)
{
    return stki_float_bytes(STKI_MOST_CHUNKS, stki_whole_lines(layer->shape.channels));
}

#endif
