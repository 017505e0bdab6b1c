/* Fully connected layers, for dense and for sparse rows. */
#include <string.h>

#include "lib/train/cpu/chunks.h"
#include "lib/train/cpu/multiply.h"

void stki_linear_forward(const stk_net *net, const stki_layer *layer, float *out)
{
    const stki_layer *input = layer->inputs[0].from;
    int64_t outputs = layer->tensors[STKI_WEIGHT]->shape[0];
    int64_t inputs = input->shape.channels;
    stki_product product = {
        .rows = stki_pixels(net, &input->shape),
        .columns = outputs,
        .depth = inputs,
        .left = stki_rows_of(input->output, inputs),
        .right = stki_transpose_of(stki_tensor_of(layer, STKI_WEIGHT), inputs),
        .out = out,
        .out_stride = outputs,
        .bias = stki_tensor_of(layer, STKI_BIAS),
        .relu = layer->applies_relu,
    };
    stki_multiply_shared(stki_cpu_of(net), &product);
}

void stki_linear_backward(const stk_net *net, const stki_layer *layer, const float *gradient)
{
    const stki_layer *input = layer->inputs[0].from;
    int64_t outputs = layer->tensors[STKI_WEIGHT]->shape[0];
    int64_t inputs = input->shape.channels;
    int64_t rows = stki_pixels(net, &input->shape);
    stki_product to_weights = {
        .rows = outputs,
        .columns = inputs,
        .depth = rows,
        .left = stki_transpose_of(gradient, outputs),
        .right = stki_rows_of(input->output, inputs),
        .out = stki_gradient_of(layer, STKI_WEIGHT),
        .out_stride = inputs,
        .accumulate = net->accumulates,
    };
    stki_multiply_shared(stki_cpu_of(net), &to_weights);
    if (!input->gradient) {
        return;
    }
    stki_product to_input = {
        .rows = rows,
        .columns = inputs,
        .depth = outputs,
        .left = stki_rows_of(gradient, outputs),
        .right = stki_rows_of(stki_tensor_of(layer, STKI_WEIGHT), inputs),
        .out = input->gradient,
        .out_stride = inputs,
        .accumulate = layer->inputs[0].accumulates,
    };
    stki_multiply_shared(stki_cpu_of(net), &to_input);
}

static void measure(const stk_net *net, stki_layer *layer)
{
    (void)net;
    layer->needs.backward_reads_inputs = true;
    layer->needs.backward_bytes = stki_bias_bytes(layer);
}

static void dense_forward(stk_net *net, const stki_layer *layer)
{
    stki_linear_forward(net, layer, layer->output);
}

static void dense_backward(stk_net *net, const stki_layer *layer)
{
    stki_backward_bias_relu(net, layer);
    stki_linear_backward(net, layer, layer->gradient);
}

const stki_cpu_layer stki_cpu_linear = {measure, NULL, dense_forward, dense_backward};

typedef struct sparse_rows {
    const float *values;
    const int32_t *indices;
    const int64_t *offsets;
    int64_t columns;
} sparse_rows;

static sparse_rows rows_of(const stki_layer *input)
{
    return (sparse_rows){input->fields[STKI_FIELD_DATA].data,
                         input->fields[STKI_FIELD_INDICES].data,
                         input->fields[STKI_FIELD_OFFSETS].data, input->shape.channels};
}

/* A chunk is of outputs, each of which has its own row of weights. */
static void sparse_forward_chunk(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    const sparse_rows rows = rows_of(chunk->input);
    const float *bias = stki_tensor_of(layer, STKI_BIAS);
    for (int64_t output = chunk->first; output < chunk->first + chunk->count; output++) {
        const float *weights = stki_tensor_of(layer, STKI_WEIGHT) + output * rows.columns;
        for (int64_t row = 0; row < chunk->net->rows; row++) {
            float sum = bias ? bias[output] : 0;
            for (int64_t entry = rows.offsets[row]; entry < rows.offsets[row + 1]; entry++) {
                int32_t column = rows.indices[entry];
                sum += column < rows.columns ? rows.values[entry] * weights[column] : 0;
            }
            layer->output[row * layer->shape.channels + output] = sum;
        }
    }
}

static void sparse_backward_chunk(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    const sparse_rows rows = rows_of(chunk->input);
    for (int64_t output = chunk->first; output < chunk->first + chunk->count; output++) {
        float *weights = stki_gradient_of(layer, STKI_WEIGHT) + output * rows.columns;
        if (!chunk->net->accumulates) {
            memset(weights, 0, (size_t)rows.columns * sizeof *weights);
        }
        for (int64_t row = 0; row < chunk->net->rows; row++) {
            float gradient = layer->gradient[row * layer->shape.channels + output];
            for (int64_t entry = rows.offsets[row]; entry < rows.offsets[row + 1]; entry++) {
                if (rows.indices[entry] < rows.columns) {
                    weights[rows.indices[entry]] += gradient * rows.values[entry];
                }
            }
        }
    }
}

static int64_t count_entries(const stk_net *net, const stki_layer *layer)
{
    const int64_t *offsets = rows_of(layer->inputs[0].from).offsets;
    return offsets[net->rows] - offsets[0];
}

static void sparse_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_chunks(net, layer, layer->shape.channels, count_entries(net, layer),
                    sparse_forward_chunk);
}

static void sparse_backward(stk_net *net, const stki_layer *layer)
{
    stki_backward_bias_relu(net, layer);
    stki_run_chunks(net, layer, layer->shape.channels,
                    count_entries(net, layer) + layer->inputs[0].from->shape.channels,
                    sparse_backward_chunk);
}

const stki_cpu_layer stki_cpu_sparse_linear = {measure, NULL, sparse_forward, sparse_backward};
