/* The training engine's CUDA kernels. Each function queues its work and returns.
 *
 * Images lie with their channels outermost, as cuDNN and PyTorch have them. Sequences are packed as
 * on the CPU. No array may hold more than INT32_MAX numbers, so that indices have 32 bits. Only the
 * two functions with a `deterministic` argument add in an order that can vary. */
#ifndef STOKER_KERNELS_CUDA_NET_KERNELS_H
#define STOKER_KERNELS_CUDA_NET_KERNELS_H

#include <stdbool.h>

#include <stoker/core.h>

#include "kernels/solver/solver.h"

STK_BEGIN_DECLS

typedef struct stki_launcher {
    struct CUstream_st *stream;
    int error; /* the first cudaError_t; from then on nothing is launched */
} stki_launcher;

/* `outer` rows or steps, each with `channels` planes of `inner` numbers. */
typedef struct stki_gpu_shape {
    int32_t outer, channels, inner;
} stki_gpu_shape;

/* Where a gradient goes. */
typedef struct stki_gpu_target {
    float *numbers;
    bool accumulate;
} stki_gpu_target;

/* ---- What changes from pass to pass. Kernels read it from the device's memory, so that a captured
 * graph serves every batch. ---- */

typedef struct stki_gpu_field {
    const void *data; /* NULL if the batch has no such field */
    int64_t row_count;
    stk_dtype dtype;
} stki_gpu_field;

typedef struct stki_gpu_dropout_key {
    uint64_t key; /* of the seed, the layer and the step */
    uint64_t first_row;
    uint64_t row_stride;
} stki_gpu_dropout_key;

typedef struct stki_gpu_totals {
    double loss_sum;
    int64_t correct;
    int64_t correct_top5;
} stki_gpu_totals;

/* A stki_packing whose arrays are on the device, with the width of a step. */
typedef struct stki_gpu_packing {
    const int32_t *starts, *rows, *lengths;
    int32_t row_count, longest, width;
} stki_gpu_packing;

/* ---- elementwise.cu ---- */

/* Sends a few bytes as kernel arguments, so `host` is free at once. All are multiples of 4. */
void stki_gpu_send(stki_launcher *on, void *device, const void *host, size_t bytes);

typedef struct stki_gpu_block {
    int32_t rows, columns, from_stride, to_stride;
} stki_gpu_block;

void stki_gpu_copy(stki_launcher *on, stki_gpu_block block, const float *from, stki_gpu_target to);
/* Adds up the block's rows, in order. */
void stki_gpu_sum_rows(stki_launcher *on, stki_gpu_block block, const float *from,
                       stki_gpu_target to);
void stki_gpu_load(stki_launcher *on, int32_t count, const stki_gpu_field *field, float *output);
void stki_gpu_add(stki_launcher *on, int32_t count, const float *left, const float *right,
                  bool relu, float *output);
/* `bias` may be NULL. */
void stki_gpu_bias_relu(stki_launcher *on, stki_gpu_shape shape, const float *bias, bool relu,
                        float *numbers);

typedef enum stki_gpu_activation {
    STKI_GPU_RELU,
    STKI_GPU_SIGMOID,
    STKI_GPU_TANH
} stki_gpu_activation;

void stki_gpu_activate(stki_launcher *on, stki_gpu_activation kind, int32_t count,
                       const float *input, float *output);
void stki_gpu_activate_backward(stki_launcher *on, stki_gpu_activation kind, int32_t count,
                                const float *output, const float *gradient, stki_gpu_target to);

/* Both serve either pass, and draw what lib/train/net/dropout.h does. */
void stki_gpu_dropout(stki_launcher *on, stki_gpu_shape shape, const stki_gpu_dropout_key *key,
                      double probability, const float *from, stki_gpu_target to);
void stki_gpu_dropout_steps(stki_launcher *on, stki_gpu_packing packing,
                            const stki_gpu_dropout_key *key, double probability, const float *from,
                            stki_gpu_target to);

/* ---- windows.cu ---- */

typedef struct stki_gpu_window {
    int32_t planes; /* images times channels */
    int32_t in_height, in_width, out_height, out_width;
    int32_t height, width, stride, padding, dilation;
} stki_gpu_window;

/* The columns are [planes, height, width, out_height, out_width]. */
void stki_gpu_im2col(stki_launcher *on, stki_gpu_window window, const float *input, float *columns);
void stki_gpu_col2im(stki_launcher *on, stki_gpu_window window, const float *columns,
                     stki_gpu_target to);

/* With no `winners`, the average. */
void stki_gpu_pool(stki_launcher *on, stki_gpu_window window, const float *input, float *output,
                   uint16_t *winners);
void stki_gpu_pool_backward(stki_launcher *on, stki_gpu_window window, const uint16_t *winners,
                            const float *gradient, stki_gpu_target to);

typedef struct stki_gpu_lrn {
    stki_gpu_shape shape;
    int32_t size;
    float alpha, beta, k;
} stki_gpu_lrn;

void stki_gpu_lrn_forward(stki_launcher *on, stki_gpu_lrn lrn, const float *input, float *output);
/* It overwrites `gradient`, and `scratch` of the same size. */
void stki_gpu_lrn_backward(stki_launcher *on, stki_gpu_lrn lrn, const float *input, float *gradient,
                           float *scratch, stki_gpu_target to);

/* ---- channels.cu ---- */

/* The scratch that a sum over each channel needs, for this shape or one with fewer rows. */
int64_t stki_gpu_sum_bytes(stki_gpu_shape shape);

/* Given the `rectified` output, it first zeroes the gradient wherever that is zero. */
void stki_gpu_bias_backward(stki_launcher *on, stki_gpu_shape shape, const float *rectified,
                            float *gradient, void *scratch, stki_gpu_target to);

enum {
    STKI_GPU_NORM_SAVED = 4 /* numbers for each channel */
};

typedef struct stki_gpu_norm {
    stki_gpu_shape shape;
    const float *input, *weight, *bias;
    float *output, *running_mean, *running_variance, *saved;
    double epsilon, momentum;
    bool training, relu;
} stki_gpu_norm;

void stki_gpu_norm_forward(stki_launcher *on, stki_gpu_norm norm, void *scratch);
/* `to_input.numbers` may be NULL. */
void stki_gpu_norm_backward(stki_launcher *on, stki_gpu_norm norm, float *gradient, void *scratch,
                            stki_gpu_target to_weight, stki_gpu_target to_bias,
                            stki_gpu_target to_input);

/* ---- losses.cu. `fields` are the labels, and mixup's other labels and weights. ---- */

typedef struct stki_gpu_score {
    double loss;
    int64_t rank; /* of the label: 0 if it is the best class */
} stki_gpu_score;

typedef struct stki_gpu_loss {
    int32_t rows, width;
    double weight;
    const stki_gpu_field *fields;
    const float *input;
    float *gradient;
    stki_gpu_score *scores; /* scratch, for each row */
    stki_gpu_totals *totals;
} stki_gpu_loss;

void stki_gpu_softmax_loss(stki_launcher *on, stki_gpu_loss loss);
void stki_gpu_sigmoid_loss(stki_launcher *on, stki_gpu_loss loss);
void stki_gpu_squared_loss(stki_launcher *on, stki_gpu_loss loss);

/* ---- lookups.cu ---- */

void stki_gpu_load_steps(stki_launcher *on, stki_gpu_packing packing, const stki_gpu_field *field,
                         float *output);
/* Saves each position's token in `tokens`. */
void stki_gpu_embed(stki_launcher *on, stki_gpu_packing packing, const stki_gpu_field *field,
                    const float *table, int32_t *tokens, float *output);
/* Adds to `table_gradient`. */
void stki_gpu_embed_backward(stki_launcher *on, stki_gpu_shape shape, const int32_t *tokens,
                             const float *gradient, bool deterministic, float *table_gradient);
void stki_gpu_last_step(stki_launcher *on, stki_gpu_packing packing, const float *input,
                        float *output);
void stki_gpu_last_step_backward(stki_launcher *on, stki_gpu_packing packing, const float *gradient,
                                 stki_gpu_target to);

typedef struct stki_gpu_sparse {
    const stki_gpu_field *fields; /* values, indices, offsets */
    int32_t rows, columns, outputs;
} stki_gpu_sparse;

/* `bias` may be NULL. */
void stki_gpu_sparse_forward(stki_launcher *on, stki_gpu_sparse sparse, const float *weights,
                             const float *bias, float *output);
/* Adds to `weight_gradient`. */
void stki_gpu_sparse_backward(stki_launcher *on, stki_gpu_sparse sparse, const float *gradient,
                              bool deterministic, float *weight_gradient);

/* ---- lstm.cu ---- */

enum {
    STKI_GPU_GATES = 4,
    STKI_GPU_LSTM_SUMS = 7 /* the gradients of four biases and three peepholes */
};

/* One step's rows. At the first step, the previous cell and output are NULL. */
typedef struct stki_gpu_lstm {
    int32_t rows, hidden;
    const float *bias, *peephole; /* the latter may be NULL */
    const float *previous_cell, *previous_output;
    float *gates; /* the products; after forward, the gates; after backward, their gradients */
    float *cell, *output;
} stki_gpu_lstm;

void stki_gpu_lstm_forward(stki_launcher *on, stki_gpu_lstm step);
/* `cell_gradient` and `sums` carry on from the step after. It copies the previous output to
 * `shifted`, so that one product can give the recurrent weights' gradient. */
void stki_gpu_lstm_backward(stki_launcher *on, stki_gpu_lstm step, const float *gradient,
                            float *cell_gradient, float *sums, float *shifted);

/* ---- solver.cu ---- */

/* What the device decides about the next update. */
typedef struct stki_gpu_verdict {
    float scale;
    int32_t halts;
} stki_gpu_verdict;

/* Updates do nothing from now on if the loss is not finite, and work again if it is. */
void stki_gpu_judge_loss(stki_launcher *on, const stki_gpu_totals *totals,
                         stki_gpu_verdict *verdict);
/* `count` is a multiple of 4. To clip, `scratch` must do for a sum of shape {1, 1, count}. */
void stki_gpu_update(stki_launcher *on, stki_update update, stki_update_arrays arrays,
                     int32_t count, double clip_norm, stki_gpu_verdict *verdict, void *scratch);

STK_END_DECLS
#endif
