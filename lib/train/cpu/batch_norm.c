/* Batch normalisation. Each chunk sums its own pixels, and the chunks are joined in double. */
#include <math.h>

#include "lib/train/cpu/chunks.h"

/* The rows, each of all channels, of what a layer saves. */
enum {
    MEAN,
    INVERSE_DEVIATION,
    SCALE,
    X_SCALE, /* this and the next are of the backward pass */
    SHIFT,
    SAVED_ROWS
};

static float *saved_row(const stki_layer *layer, int row)
{
    return (float *)layer->saved + row * stki_whole_lines(layer->shape.channels);
}

/* A chunk has two rows of partial sums. */
static float *partials_of(const stki_layer *layer, void *scratch, int64_t chunk, int which)
{
    return (float *)scratch + (2 * chunk + which) * stki_whole_lines(layer->shape.channels);
}

static void find_moments(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    chunk->kernels->moments(stki_chunk_start(chunk, chunk->input->output), chunk->count,
                            layer->shape.channels,
                            partials_of(layer, layer->forward_scratch, chunk->index, 0),
                            partials_of(layer, layer->forward_scratch, chunk->index, 1));
}

typedef struct statistics {
    double mean;
    double variance;
} statistics;

static statistics join_moments(const stki_layer *layer, int64_t pixels, int64_t channel)
{
    int64_t chunk_size = stki_chunk_size(pixels, layer->shape.channels);
    double origin = partials_of(layer, layer->forward_scratch, 0, 0)[channel];
    double sum = 0;
    double squares = 0;
    for (int64_t chunk = 0; chunk * chunk_size < pixels; chunk++) {
        double count = (double)stki_min(chunk_size, pixels - chunk * chunk_size);
        double mean = partials_of(layer, layer->forward_scratch, chunk, 0)[channel] - origin;
        sum += count * mean;
        squares +=
            partials_of(layer, layer->forward_scratch, chunk, 1)[channel] + count * mean * mean;
    }
    double mean = sum / (double)pixels;
    return (statistics){origin + mean, squares / (double)pixels - mean * mean};
}

static void normalize_chunk(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    const stki_affine map = {.mean = saved_row(layer, MEAN),
                             .x_scale = saved_row(layer, SCALE),
                             .shift = stki_tensor_of(layer, STKI_BIAS),
                             .relu = layer->applies_relu};
    chunk->kernels->affine(&map, stki_chunk_start(chunk, chunk->input->output), NULL,
                           stki_chunk_start(chunk, layer->output), chunk->count,
                           layer->shape.channels);
}

static void forward(stk_net *net, const stki_layer *layer)
{
    bool training = net->mode == STK_PASS_TRAIN;
    int64_t pixels = stki_pixels(net, &layer->shape);
    double unbias = (double)pixels / (double)stki_max(pixels - 1, 1);
    float *means = stki_tensor_of(layer, STKI_RUNNING_MEAN);
    float *variances = stki_tensor_of(layer, STKI_RUNNING_VARIANCE);
    if (training) {
        stki_run_pixels(net, layer, find_moments);
    }
    for (int64_t channel = 0; channel < layer->shape.channels; channel++) {
        statistics used = {means[channel], variances[channel]};
        if (training) {
            used = join_moments(layer, pixels, channel);
            means[channel] += (float)(layer->norm.momentum * (used.mean - means[channel]));
            variances[channel] +=
                (float)(layer->norm.momentum * (used.variance * unbias - variances[channel]));
        }
        float inverse = (float)(1 / sqrt(used.variance + layer->norm.epsilon));
        saved_row(layer, MEAN)[channel] = (float)used.mean;
        saved_row(layer, INVERSE_DEVIATION)[channel] = inverse;
        saved_row(layer, SCALE)[channel] = inverse * stki_tensor_of(layer, STKI_WEIGHT)[channel];
    }
    stki_run_pixels(net, layer, normalize_chunk);
}

static void sum_gradients(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    float *gradient = stki_chunk_start(chunk, layer->gradient);
    chunk->kernels->mask_and_sum(
        layer->applies_relu ? stki_chunk_start(chunk, layer->output) : NULL, gradient, chunk->count,
        layer->shape.channels, partials_of(layer, layer->backward_scratch, chunk->index, 0));
    chunk->kernels->correlate(stki_chunk_start(chunk, chunk->input->output), gradient,
                              saved_row(layer, MEAN), chunk->count, layer->shape.channels,
                              partials_of(layer, layer->backward_scratch, chunk->index, 1));
}

static void pass_gradient(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    const stki_affine map = {.mean = saved_row(layer, MEAN),
                             .x_scale = saved_row(layer, X_SCALE),
                             .gradient_scale = saved_row(layer, SCALE),
                             .shift = saved_row(layer, SHIFT),
                             .accumulate = layer->inputs[0].accumulates};
    chunk->kernels->affine(&map, stki_chunk_start(chunk, chunk->input->output),
                           stki_chunk_start(chunk, layer->gradient),
                           stki_chunk_start(chunk, chunk->input->gradient), chunk->count,
                           layer->shape.channels);
}

static void backward(stk_net *net, const stki_layer *layer)
{
    double pixels = (double)stki_pixels(net, &layer->shape);
    int64_t chunks = stki_run_pixels(net, layer, sum_gradients);
    float *weights = stki_gradient_of(layer, STKI_WEIGHT);
    float *biases = stki_gradient_of(layer, STKI_BIAS);
    for (int64_t channel = 0; channel < layer->shape.channels; channel++) {
        double inverse = saved_row(layer, INVERSE_DEVIATION)[channel];
        double scale = saved_row(layer, SCALE)[channel];
        double bias = 0;
        double weight = 0;
        for (int64_t chunk = 0; chunk < chunks; chunk++) {
            bias += partials_of(layer, layer->backward_scratch, chunk, 0)[channel];
            weight += partials_of(layer, layer->backward_scratch, chunk, 1)[channel] * inverse;
        }
        biases[channel] = (float)bias + (net->accumulates ? biases[channel] : 0);
        weights[channel] = (float)weight + (net->accumulates ? weights[channel] : 0);
        saved_row(layer, X_SCALE)[channel] = (float)(-scale * inverse * weight / pixels);
        saved_row(layer, SHIFT)[channel] = (float)(-scale * bias / pixels);
    }
    if (layer->inputs[0].from->gradient) {
        stki_run_pixels(net, layer, pass_gradient);
    }
}

static void measure(const stk_net *net, stki_layer *layer)
{
    (void)net;
    layer->needs = (stki_needs){
        .saved_bytes = stki_float_bytes(SAVED_ROWS, stki_whole_lines(layer->shape.channels)),
        .forward_bytes = 2 * stki_bias_bytes(layer),
        .backward_bytes = 2 * stki_bias_bytes(layer),
        .backward_reads_inputs = true,
    };
}

const stki_cpu_layer stki_cpu_batch_norm = {measure, NULL, forward, backward};
