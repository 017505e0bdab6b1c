/* CUDA's entries in the table of back ends. */
#include <inttypes.h>
#include <stdlib.h>

#include "lib/train/cuda/cuda.h"

/* The layer after them reads these straight from their fields. */
static const stki_cuda_layer indexed_input;

static const stki_cuda_layer *const layers[STKI_LAYER_KINDS] = {
    [STKI_DENSE_INPUT] = &stki_cuda_dense_input,
    [STKI_SPARSE_INPUT] = &indexed_input,
    [STKI_TOKEN_INPUT] = &indexed_input,
    [STKI_SEQUENCE_INPUT] = &stki_cuda_sequence_input,
    [STKI_CONV] = &stki_cuda_conv,
    [STKI_MAX_POOL] = &stki_cuda_pooling,
    [STKI_AVERAGE_POOL] = &stki_cuda_pooling,
    [STKI_LRN] = &stki_cuda_lrn,
    [STKI_BATCH_NORM] = &stki_cuda_batch_norm,
    [STKI_RELU] = &stki_cuda_activation,
    [STKI_SIGMOID] = &stki_cuda_activation,
    [STKI_TANH] = &stki_cuda_activation,
    [STKI_DROPOUT] = &stki_cuda_dropout,
    [STKI_FLATTEN] = &stki_cuda_concat,
    [STKI_LINEAR] = &stki_cuda_linear,
    [STKI_SPARSE_LINEAR] = &stki_cuda_sparse_linear,
    [STKI_CONCAT] = &stki_cuda_concat,
    [STKI_ADD] = &stki_cuda_add,
    [STKI_EMBEDDING] = &stki_cuda_embedding,
    [STKI_LSTM] = &stki_cuda_lstm,
    [STKI_LAST_STEP] = &stki_cuda_last_step,
    [STKI_SOFTMAX_LOSS] = &stki_cuda_loss,
    [STKI_SQUARED_LOSS] = &stki_cuda_loss,
    [STKI_SIGMOID_LOSS] = &stki_cuda_loss,
};

/* The longest array that a kernel indexes for the layer. */
static int64_t most_numbers(const stk_net *net, const stki_layer *layer)
{
    int64_t numbers = layer->shape.form == STKI_SPARSE ? 0 : stki_cuda_most_numbers(net, layer);
    if (layer->kind == STKI_LSTM) {
        return stki_multiply_capped(numbers, STKI_GPU_LSTM_SUMS);
    }
    return layer->kind == STKI_CONV ? stki_max(numbers, stki_cuda_im2col_numbers(layer)) : numbers;
}

static stk_status refuse_cpu_layers(const stk_net *net, stki_failure *failure)
{
    for (int32_t index = net->layer_count - 1; index >= 0; index--) {
        const stki_layer *layer = net->layers[index];
        bool has_segments = layer->shape.packing && layer->fields[STKI_FIELD_SEGMENTS].name;
        if (layer->kind == STKI_TOKEN_LOSS || has_segments) {
            return stki_fail(failure, STK_E_UNSUPPORTED,
                             "'%s' %s, which runs only on the CPU, not with CUDA", layer->info.name,
                             has_segments ? "has STK_INPUT_SEGMENTS" : "is a loss at each step");
        }
    }
    return STK_OK;
}

static stk_status open_cuda(stk_net *net, stki_failure *failure)
{
    STKI_TRY(refuse_cpu_layers(net, failure));
    if (net->parameters.count > INT32_MAX) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "the net has %" PRId64 " parameters, and with CUDA the most is %d",
                         net->parameters.count, INT32_MAX);
    }
    for (int32_t index = 0; index < net->layer_count; index++) {
        stki_layer *layer = net->layers[index];
        if (most_numbers(net, layer) > INT32_MAX) {
            return stki_fail(failure, STK_E_UNSUPPORTED,
                             "'%s' needs an array of %" PRId64 " numbers at a batch of %" PRId64
                             ", and with CUDA the most is %d",
                             layer->info.name, most_numbers(net, layer), net->info.max_rows,
                             INT32_MAX);
        }
        if (layers[layer->kind]->measure) {
            layers[layer->kind]->measure(net, layer);
        }
    }
    net->info.threads = 1;
    return stki_cuda_open(net, failure);
}

/* stki_cuda_adopt() has put on the host whatever these checks read. */
static stk_status check(stk_net *net, const stki_layer *layer, stki_failure *failure)
{
    return stki_cpu_backend.check(net, layer, failure);
}

static void run(stk_net *net, const stki_layer *layer, void (*pass)(stk_net *, const stki_layer *))
{
    stki_cuda *cuda = stki_cuda_of(net);
    if (pass && stki_cuda_ok(cuda)) {
        stki_cuda_start_timer(net, &cuda->states[layer->index].timer);
        pass(net, layer);
        stki_cuda_stop_timer(net, &cuda->states[layer->index].timer);
    }
}

static void forward(stk_net *net, const stki_layer *layer)
{
    run(net, layer, layers[layer->kind]->forward);
}

static void backward(stk_net *net, const stki_layer *layer)
{
    run(net, layer, layers[layer->kind]->backward);
}

static void read_value(stk_net *net, const stki_layer *layer, const float *numbers, float *host)
{
    const stki_shape *shape = &layer->shape;
    size_t bytes = (size_t)stki_cuda_count(net, layer) * sizeof *host;
    if (!shape->packing) {
        stki_cuda_download(net, host, numbers, bytes);
        return;
    }
    stki_cuda *cuda = stki_cuda_of(net);
    float *packed = malloc(bytes + 1);
    if (!packed) {
        STKI_CUDA_DO(cuda, stki_fail_memory(&cuda->failure));
        return;
    }
    stki_cuda_download(net, packed, numbers, bytes);
    /* Both back ends pack steps alike. */
    stki_cpu_backend.read(net, layer, packed, host);
    free(packed);
}

const stki_backend stki_cuda_backend = {
    .open = open_cuda,
    .close = stki_cuda_close,
    .allocate = stki_cuda_allocate,
    .release = stki_cuda_release,
    .zero = stki_cuda_zero,
    .upload = stki_cuda_upload,
    .download = stki_cuda_download,
    .check = check,
    .forward = forward,
    .backward = backward,
    .read = read_value,
    .update = stki_cuda_update,
    .status = stki_cuda_status,
    .wait = stki_cuda_wait,
    .adopt = stki_cuda_adopt,
    .run_pass = stki_cuda_run_pass,
    .post_result = stki_cuda_post_result,
    .await_result = stki_cuda_await_result,
};
