/* Sequences: their input, their last step, and the LSTM. One product covers the inputs of all of an
 * LSTM's steps; each step is then one product and one kernel. It saves each position's gates, then
 * each position's cell. */
#include "lib/train/cuda/weighted.h"

static void load_steps(stk_net *net, const stki_layer *layer)
{
    stki_gpu_load_steps(stki_cuda_on(net), stki_cuda_packing(net, layer),
                        stki_cuda_batch_info(net, layer), layer->output);
}

const stki_cuda_layer stki_cuda_sequence_input = {NULL, load_steps, NULL};

static void last_step_forward(stk_net *net, const stki_layer *layer)
{
    const stki_layer *input = layer->inputs[0].from;
    stki_gpu_last_step(stki_cuda_on(net), stki_cuda_packing(net, input), input->output,
                       layer->output);
}

static void last_step_backward(stk_net *net, const stki_layer *layer)
{
    stki_gpu_last_step_backward(stki_cuda_on(net), stki_cuda_packing(net, layer->inputs[0].from),
                                layer->gradient, stki_cuda_to_input(layer, 0));
}

const stki_cuda_layer stki_cuda_last_step = {NULL, last_step_forward, last_step_backward};

/* Where a step starts in a matrix of positions by units. */
static int64_t start_of(const stki_layer *layer, int64_t step)
{
    return layer->shape.packing->starts[step] * layer->shape.channels;
}

static stki_gpu_lstm step_of(const stk_net *net, const stki_layer *layer, int64_t step)
{
    const int64_t *starts = layer->shape.packing->starts;
    float *gates = layer->saved;
    float *cells = gates + STKI_GPU_GATES * stki_cuda_most_numbers(net, layer);
    return (stki_gpu_lstm){
        .rows = (int32_t)(starts[step + 1] - starts[step]),
        .hidden = (int32_t)layer->shape.channels,
        .bias = stki_tensor_of(layer, STKI_BIAS),
        .peephole = stki_tensor_of(layer, STKI_PEEPHOLE),
        .previous_cell = step > 0 ? cells + start_of(layer, step - 1) : NULL,
        .previous_output = step > 0 ? layer->output + start_of(layer, step - 1) : NULL,
        .gates = gates + STKI_GPU_GATES * start_of(layer, step),
        .cell = cells + start_of(layer, step),
        .output = layer->output + start_of(layer, step),
    };
}

static void lstm_forward(stk_net *net, const stki_layer *layer)
{
    stki_cuda_apply(net, layer->tensors[STKI_WEIGHT], stki_pixels(net, &layer->shape),
                    layer->inputs[0].from->output, (stki_gpu_target){layer->saved, false});
    for (int64_t index = 0; index < layer->shape.packing->longest; index++) {
        stki_gpu_lstm step = step_of(net, layer, index);
        if (index > 0) {
            stki_cuda_apply(net, layer->tensors[STKI_RECURRENT], step.rows, step.previous_output,
                            (stki_gpu_target){step.gates, true});
        }
        stki_gpu_lstm_forward(stki_cuda_on(net), step);
    }
}

static void join_sums(const stk_net *net, const stki_layer *layer, const float *sums)
{
    int32_t hidden = (int32_t)layer->shape.channels;
    stki_gpu_block block = {.rows = (int32_t)net->rows,
                            .columns = STKI_GPU_GATES * hidden,
                            .from_stride = STKI_GPU_LSTM_SUMS * hidden};
    stki_gpu_sum_rows(stki_cuda_on(net), block, sums, stki_cuda_to_tensor(net, layer, STKI_BIAS));
    if (layer->tensors[STKI_PEEPHOLE]) {
        sums += block.columns;
        block.columns = block.from_stride - block.columns;
        stki_gpu_sum_rows(stki_cuda_on(net), block, sums,
                          stki_cuda_to_tensor(net, layer, STKI_PEEPHOLE));
    }
}

/* The scratch has each position's previous output, each row's cell gradient, and each row's sums.
 */
static void lstm_backward(stk_net *net, const stki_layer *layer)
{
    int64_t units = net->rows * layer->shape.channels;
    float *shifted = layer->backward_scratch;
    float *cell_gradient = shifted + stki_cuda_most_numbers(net, layer);
    float *sums = cell_gradient + units;
    stki_cuda_clear(net, cell_gradient, (size_t)((1 + STKI_GPU_LSTM_SUMS) * units) * sizeof(float));
    for (int64_t index = layer->shape.packing->longest - 1; index >= 0; index--) {
        stki_gpu_lstm step = step_of(net, layer, index);
        stki_gpu_lstm_backward(stki_cuda_on(net), step, layer->gradient + start_of(layer, index),
                               cell_gradient, sums, shifted + start_of(layer, index));
        if (index > 0) {
            stki_cuda_apply_backward(
                net, layer->tensors[STKI_RECURRENT], step.rows, step.gates,
                (stki_gpu_target){layer->gradient + start_of(layer, index - 1), true});
        }
    }
    join_sums(net, layer, sums);
    int64_t positions = stki_pixels(net, &layer->shape);
    const stki_weights *weights = layer->tensors[STKI_WEIGHT];
    stki_cuda_learn(net, layer->tensors[STKI_RECURRENT], positions, shifted, layer->saved);
    stki_cuda_learn(net, weights, positions, layer->inputs[0].from->output, layer->saved);
    stki_cuda_apply_backward(net, weights, positions, layer->saved, stki_cuda_to_input(layer, 0));
}

static void lstm_measure(const stk_net *net, stki_layer *layer)
{
    int64_t output_bytes = stki_cuda_most_numbers(net, layer) * (int64_t)sizeof(float);
    int64_t step_bytes = output_bytes / layer->shape.height;
    layer->needs = (stki_needs){
        .saved_bytes = (STKI_GPU_GATES + 1) * output_bytes,
        .backward_bytes = output_bytes + (1 + STKI_GPU_LSTM_SUMS) * step_bytes,
        .backward_reads_inputs = true,
        .backward_reads_output = true,
    };
}

const stki_cuda_layer stki_cuda_lstm = {lstm_measure, lstm_forward, lstm_backward};
