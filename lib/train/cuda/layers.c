/* The layers that are a kernel or two in each pass. */
#include "lib/train/cuda/cuda.h"

static const float *input_of(const stki_layer *layer)
{
    return layer->inputs[0].from->output;
}

static stki_gpu_target to_output(const stki_layer *layer)
{
    return (stki_gpu_target){layer->output, false};
}

static void dense_forward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_load(stki_cuda_on(net), stki_cuda_count(net, layer), stki_cuda_batch_info(net, layer),
                  layer->output);
}

const stki_cuda_layer stki_cuda_dense_input = {NULL, dense_forward, NULL};

/* ---- Activations and dropout ---- */

static stki_gpu_activation activation_of(const stki_layer *layer)
{
    return layer->kind == STKI_RELU      ? STKI_GPU_RELU
           : layer->kind == STKI_SIGMOID ? STKI_GPU_SIGMOID
                                         : STKI_GPU_TANH;
}

static void activation_measure(const stk_net *net, stki_layer *layer)
{
    (void)net;
    layer->needs.backward_reads_output = true;
}

static void activation_forward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_activate(stki_cuda_on(net), activation_of(layer), stki_cuda_count(net, layer),
                      input_of(layer), layer->output);
}

static void activation_backward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_activate_backward(stki_cuda_on(net), activation_of(layer), stki_cuda_count(net, layer),
                               layer->output, layer->gradient, stki_cuda_to_input(layer, 0));
}

const stki_cuda_layer stki_cuda_activation = {activation_measure, activation_forward,
                                              activation_backward};

static void drop(const stk_net *net, const stki_layer *layer, const float *from, stki_gpu_target to)
{
    const stki_gpu_dropout_key *key = stki_cuda_batch_info(net, layer);
    if (layer->shape.packing) {
        stki_gpu_dropout_steps(stki_cuda_on(net), stki_cuda_packing(net, layer), key,
                               layer->drop_probability, from, to);
    } else {
        stki_gpu_dropout(stki_cuda_on(net), stki_cuda_shape(net, layer), key,
                         layer->drop_probability, from, to);
    }
}

static void dropout_forward(stk_net *net, const stki_layer *layer)
{
    if (net->mode == STK_PASS_TRAIN) {
        drop(net, layer, input_of(layer), to_output(layer));
    } else {
        stki_cuda_concat.forward(net, layer);
    }
}

static void dropout_backward(stk_net *net, const stki_layer *layer)
{
    drop(net, layer, layer->gradient, stki_cuda_to_input(layer, 0));
}

const stki_cuda_layer stki_cuda_dropout = {NULL, dropout_forward, dropout_backward};

/* ---- Joins. Flattening moves no number, so it is a concatenation of one input. ---- */

/* The numbers in a row, or in a step. */
static int32_t width_of(const stk_net *net, const stki_layer *layer)
{
    stki_gpu_shape shape = stki_cuda_shape(net, layer);
    return shape.channels * shape.inner;
}

static void concat_forward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_target to = to_output(layer);
    for (int32_t place = 0; place < layer->input_count; place++) {
        const stki_layer *input = layer->inputs[place].from;
        int32_t width = width_of(net, input);
        stki_gpu_block block = {stki_cuda_shape(net, layer).outer, width, width,
                                width_of(net, layer)};
        stki_gpu_copy(stki_cuda_on(net), block, input->output, to);
        to.numbers += width;
    }
}

/* Each input of a sum gets the whole gradient, and each of a concatenation its own channels. */
static void hand_out(stk_net *net, const stki_layer *layer)
{
    const float *gradient = layer->gradient;
    for (int32_t place = 0; place < layer->input_count; place++) {
        int32_t width = width_of(net, layer->inputs[place].from);
        stki_gpu_block block = {stki_cuda_shape(net, layer).outer, width, width_of(net, layer),
                                width};
        stki_gpu_target to = stki_cuda_to_input(layer, place);
        if (to.numbers && layer->applies_relu) {
            stki_gpu_activate_backward(stki_cuda_on(net), STKI_GPU_RELU,
                                       stki_cuda_count(net, layer), layer->output, gradient, to);
        } else if (to.numbers) {
            stki_gpu_copy(stki_cuda_on(net), block, gradient, to);
        }
        gradient += layer->kind == STKI_CONCAT ? width : 0;
    }
}

const stki_cuda_layer stki_cuda_concat = {NULL, concat_forward, hand_out};

static void add_forward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_add(stki_cuda_on(net), stki_cuda_count(net, layer), input_of(layer),
                 layer->inputs[1].from->output, layer->applies_relu, layer->output);
}

const stki_cuda_layer stki_cuda_add = {NULL, add_forward, hand_out};

/* ---- Pooling and normalisation ---- */

stki_gpu_window stki_cuda_window(const stki_layer *layer, int64_t images)
{
    const stki_shape *input = &layer->inputs[0].from->shape;
    return (stki_gpu_window){
        .planes = (int32_t)(images * input->channels),
        .in_height = (int32_t)input->height,
        .in_width = (int32_t)input->width,
        .out_height = (int32_t)layer->shape.height,
        .out_width = (int32_t)layer->shape.width,
        .height = (int32_t)layer->window.height,
        .width = (int32_t)layer->window.width,
        .stride = (int32_t)layer->window.stride,
        .padding = (int32_t)layer->window.padding,
        .dilation = (int32_t)layer->window.dilation,
    };
}

static void pool_measure(const stk_net *net, stki_layer *layer)
{
    if (layer->kind == STKI_MAX_POOL) {
        layer->needs.saved_bytes = stki_cuda_most_numbers(net, layer) * (int64_t)sizeof(uint16_t);
    }
}

static void pool_forward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_pool(stki_cuda_on(net), stki_cuda_window(layer, net->rows), input_of(layer),
                  layer->output, layer->saved);
}

static void pool_backward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_pool_backward(stki_cuda_on(net), stki_cuda_window(layer, net->rows), layer->saved,
                           layer->gradient, stki_cuda_to_input(layer, 0));
}

const stki_cuda_layer stki_cuda_pooling = {pool_measure, pool_forward, pool_backward};

static stki_gpu_lrn lrn_of(const stk_net *net, const stki_layer *layer)
{
    return (stki_gpu_lrn){stki_cuda_shape(net, layer), (int32_t)layer->lrn.size, layer->lrn.alpha,
                          layer->lrn.beta, layer->lrn.k};
}

static void lrn_measure(const stk_net *net, stki_layer *layer)
{
    layer->needs.backward_reads_inputs = true;
    layer->needs.backward_bytes = stki_cuda_most_numbers(net, layer) * (int64_t)sizeof(float);
}

static void lrn_forward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_lrn_forward(stki_cuda_on(net), lrn_of(net, layer), input_of(layer), layer->output);
}

static void lrn_backward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_lrn_backward(stki_cuda_on(net), lrn_of(net, layer), input_of(layer), layer->gradient,
                          layer->backward_scratch, stki_cuda_to_input(layer, 0));
}

const stki_cuda_layer stki_cuda_lrn = {lrn_measure, lrn_forward, lrn_backward};

static stki_gpu_norm norm_of(const stk_net *net, const stki_layer *layer)
{
    return (stki_gpu_norm){
        .shape = stki_cuda_shape(net, layer),
        .input = input_of(layer),
        .weight = stki_tensor_of(layer, STKI_WEIGHT),
        .bias = stki_tensor_of(layer, STKI_BIAS),
        .output = layer->output,
        .running_mean = stki_tensor_of(layer, STKI_RUNNING_MEAN),
        .running_variance = stki_tensor_of(layer, STKI_RUNNING_VARIANCE),
        .saved = layer->saved,
        .epsilon = layer->norm.epsilon,
        .momentum = layer->norm.momentum,
        .training = net->mode == STK_PASS_TRAIN,
        .relu = layer->applies_relu,
    };
}

static void norm_measure(const stk_net *net, stki_layer *layer)
{
    stki_cuda_measure_biased(net, layer);
    layer->needs.forward_bytes = layer->needs.backward_bytes;
    layer->needs.saved_bytes = layer->shape.channels * STKI_GPU_NORM_SAVED * (int64_t)sizeof(float);
}

static void norm_forward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_norm_forward(stki_cuda_on(net), norm_of(net, layer), layer->forward_scratch);
}

static void norm_backward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_norm_backward(stki_cuda_on(net), norm_of(net, layer), layer->gradient,
                           layer->backward_scratch, stki_cuda_to_tensor(net, layer, STKI_WEIGHT),
                           stki_cuda_to_tensor(net, layer, STKI_BIAS),
                           stki_cuda_to_input(layer, 0));
}

const stki_cuda_layer stki_cuda_batch_norm = {norm_measure, norm_forward, norm_backward};

/* ---- Losses. The forward pass saves the gradient. ---- */

static void loss_measure(const stk_net *net, stki_layer *layer)
{
    layer->needs.saved_bytes =
        stki_cuda_most_numbers(net, layer->inputs[0].from) * (int64_t)sizeof(float);
    layer->needs.forward_bytes = net->info.max_rows * (int64_t)sizeof(stki_gpu_score);
}

static void loss_forward(stk_net *net, const stki_layer *layer)
{
    const stki_gpu_loss loss = {
        .rows = (int32_t)net->rows,
        .width = width_of(net, layer->inputs[0].from),
        .weight = layer->loss_weight,
        .fields = stki_cuda_batch_info(net, layer),
        .input = input_of(layer),
        .gradient = layer->saved,
        .scores = layer->forward_scratch,
        .totals = (void *)stki_cuda_of(net)->batch_info,
    };
    if (layer->kind == STKI_SOFTMAX_LOSS) {
        stki_gpu_softmax_loss(stki_cuda_on(net), loss);
    } else if (layer->kind == STKI_SIGMOID_LOSS) {
        stki_gpu_sigmoid_loss(stki_cuda_on(net), loss);
    } else {
        stki_gpu_squared_loss(stki_cuda_on(net), loss);
    }
}

static void loss_backward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_block block = {.rows = 1, .columns = stki_cuda_count(net, layer->inputs[0].from)};
    stki_gpu_copy(stki_cuda_on(net), block, layer->saved, stki_cuda_to_input(layer, 0));
}

const stki_cuda_layer stki_cuda_loss = {loss_measure, loss_forward, loss_backward};
