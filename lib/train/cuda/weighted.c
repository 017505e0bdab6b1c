/* Layers that multiply by a matrix of weights, or look up its rows: linear, sparse, embedding. */
#include "lib/train/cuda/weighted.h"

void stki_cuda_measure_biased(const stk_net *net, stki_layer *layer)
{
    layer->needs.backward_reads_inputs = true;
    layer->needs.backward_bytes =
        stki_gpu_sum_bytes(stki_cuda_shape_for(layer, stki_most_pixels(net, &layer->shape)));
}

void stki_cuda_bias_forward(const stk_net *net, const stki_layer *layer)
{
    stki_gpu_bias_relu(stki_cuda_on(net), stki_cuda_shape(net, layer),
                       stki_tensor_of(layer, STKI_BIAS), layer->applies_relu, layer->output);
}

void stki_cuda_bias_backward(const stk_net *net, const stki_layer *layer)
{
    const float *rectified = layer->applies_relu ? layer->output : NULL;
    if (layer->tensors[STKI_BIAS]) {
        stki_gpu_bias_backward(stki_cuda_on(net), stki_cuda_shape(net, layer), rectified,
                               layer->gradient, layer->backward_scratch,
                               stki_cuda_to_tensor(net, layer, STKI_BIAS));
    } else if (rectified) {
        stki_gpu_activate_backward(stki_cuda_on(net), STKI_GPU_RELU, stki_cuda_count(net, layer),
                                   rectified, layer->gradient,
                                   (stki_gpu_target){layer->gradient, false});
    }
}

void stki_cuda_apply(const stk_net *net, const stki_weights *weights, int64_t rows,
                     const float *input, stki_gpu_target to)
{
    stki_cuda_multiply(
        net, &(stki_blas_product){.rows = rows,
                                  .columns = weights->shape[0],
                                  .depth = weights->shape[1],
                                  .left = {.numbers = input},
                                  .right = {.numbers = weights->tensor.data, .transposed = true},
                                  .out = to.numbers,
                                  .accumulate = to.accumulate});
}

void stki_cuda_apply_backward(const stk_net *net, const stki_weights *weights, int64_t rows,
                              const float *gradient, stki_gpu_target to)
{
    if (to.numbers) {
        stki_cuda_multiply(net, &(stki_blas_product){.rows = rows,
                                                     .columns = weights->shape[1],
                                                     .depth = weights->shape[0],
                                                     .left = {.numbers = gradient},
                                                     .right = {.numbers = weights->tensor.data},
                                                     .out = to.numbers,
                                                     .accumulate = to.accumulate});
    }
}

void stki_cuda_learn(const stk_net *net, const stki_weights *weights, int64_t rows,
                     const float *input, const float *gradient)
{
    stki_cuda_multiply(net, &(stki_blas_product){.rows = weights->shape[0],
                                                 .columns = weights->shape[1],
                                                 .depth = rows,
                                                 .left = {.numbers = gradient, .transposed = true},
                                                 .right = {.numbers = input},
                                                 .out = weights->gradient.data,
                                                 .accumulate = net->accumulates});
}

static void linear_forward(stk_net *net, const stki_layer *layer)
{
    stki_cuda_apply(net, layer->tensors[STKI_WEIGHT], stki_pixels(net, &layer->shape),
                    layer->inputs[0].from->output, (stki_gpu_target){layer->output, false});
    stki_cuda_bias_forward(net, layer);
}

static void linear_backward(stk_net *net, const stki_layer *layer)
{
    const stki_weights *weights = layer->tensors[STKI_WEIGHT];
    int64_t rows = stki_pixels(net, &layer->shape);
    stki_cuda_bias_backward(net, layer);
    stki_cuda_learn(net, weights, rows, layer->inputs[0].from->output, layer->gradient);
    stki_cuda_apply_backward(net, weights, rows, layer->gradient, stki_cuda_to_input(layer, 0));
}

const stki_cuda_layer stki_cuda_linear = {stki_cuda_measure_biased, linear_forward,
                                          linear_backward};

/* The weights' gradient, for a kernel that adds to some of it. */
static float *gradient_to_add_to(const stk_net *net, const stki_layer *layer)
{
    const stk_tensor *gradient = &layer->tensors[STKI_WEIGHT]->gradient;
    if (!net->accumulates) {
        stki_cuda_clear(net, gradient->data, gradient->bytes);
    }
    return gradient->data;
}

static stki_gpu_sparse sparse_of(const stk_net *net, const stki_layer *layer)
{
    const stki_layer *input = layer->inputs[0].from;
    return (stki_gpu_sparse){stki_cuda_batch_info(net, input), (int32_t)net->rows,
                             (int32_t)input->shape.channels, (int32_t)layer->shape.channels};
}

static void sparse_forward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_sparse_forward(stki_cuda_on(net), sparse_of(net, layer),
                            stki_tensor_of(layer, STKI_WEIGHT), stki_tensor_of(layer, STKI_BIAS),
                            layer->output);
}

static void sparse_backward(stk_net *net, const stki_layer *layer)
{
    stki_cuda_bias_backward(net, layer);
    stki_gpu_sparse_backward(stki_cuda_on(net), sparse_of(net, layer), layer->gradient,
                             net->plan.flags & STK_PLAN_DETERMINISTIC,
                             gradient_to_add_to(net, layer));
}

const stki_cuda_layer stki_cuda_sparse_linear = {stki_cuda_measure_biased, sparse_forward,
                                                 sparse_backward};

static void embedding_measure(const stk_net *net, stki_layer *layer)
{
    layer->needs.saved_bytes = stki_most_pixels(net, &layer->shape) * (int64_t)sizeof(int32_t);
}

static void embedding_forward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_embed(stki_cuda_on(net), stki_cuda_packing(net, layer),
                   stki_cuda_batch_info(net, layer->inputs[0].from),
                   stki_tensor_of(layer, STKI_WEIGHT), layer->saved, layer->output);
}

static void embedding_backward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_embed_backward(stki_cuda_on(net), stki_cuda_shape(net, layer), layer->saved,
                            layer->gradient, net->plan.flags & STK_PLAN_DETERMINISTIC,
                            gradient_to_add_to(net, layer));
}

const stki_cuda_layer stki_cuda_embedding = {embedding_measure, embedding_forward,
                                             embedding_backward};
