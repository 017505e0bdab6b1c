/* The three products of a matrix of weights, [outputs, inputs], with at least one row. */
#ifndef STOKER_TRAIN_CUDA_WEIGHTED_H
#define STOKER_TRAIN_CUDA_WEIGHTED_H

#include "lib/train/cuda/cuda.h"

void stki_cuda_apply(const stk_net *net, const stki_weights *weights, int64_t rows,
                     const float *input, stki_gpu_target to);

/* The input's gradient, unless `to` is nowhere. */
void stki_cuda_apply_backward(const stk_net *net, const stki_weights *weights, int64_t rows,
                              const float *gradient, stki_gpu_target to);

/* The weights' gradient. */
void stki_cuda_learn(const stk_net *net, const stki_weights *weights, int64_t rows,
                     const float *input, const float *gradient);

#endif
