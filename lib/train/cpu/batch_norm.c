/* Batch normalisation. Each span sums its own pixels, and the spans are joined in double. */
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

/* A span has two rows of partial sums. */
static float *partials_of(const stki_layer *layer, void *scratch, int64_t span, int which)
{
    return (float *)scratch + (2 * span + which) * stki_whole_lines(layer->shape.channels);
}

static void find_moments(const stki_span *span)
{
    const stki_layer *layer = span->layer;
    span->kernels->moments(stki_span_start(span, span->input->output), span->count,
                           layer->shape.channels,
                           partials_of(layer, layer->forward_scratch, span->index, 0),
                           partials_of(layer, layer->forward_scratch, span->index, 1));
}

typedef struct statistics {
    double mean;
    double variance;
} statistics;

static statistics join_moments(const stki_layer *layer, int64_t pixels, int64_t channel)
{
    int64_t span_size = stki_span_size(pixels, layer->shape.channels);
    double origin = partials_of(layer, layer->forward_scratch, 0, 0)[channel];
    double sum = 0;
    double squares = 0;
    for (int64_t span = 0; span * span_size < pixels; span++) {
        double count = (double)stki_min(span_size, pixels - span * span_size);
        double mean = partials_of(layer, layer->forward_scratch, span, 0)[channel] - origin;
        sum += count * mean;
        squares +=
            partials_of(layer, layer->forward_scratch, span, 1)[channel] + count * mean * mean;
    }
    double mean = sum / (double)pixels;
    return (statistics){origin + mean, squares / (double)pixels - mean * mean};
}

static void normalize_span(const stki_span *span)
{
    const stki_layer *layer = span->layer;
    const stki_affine map = {.mean = saved_row(layer, MEAN),
                             .x_scale = saved_row(layer, SCALE),
                             .shift = stki_tensor_of(layer, STKI_BIAS),
                             .relu = layer->applies_relu};
    span->kernels->affine(&map, stki_span_start(span, span->input->output), NULL,
                          stki_span_start(span, layer->output), span->count, layer->shape.channels);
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
    stki_run_pixels(net, layer, normalize_span);
}

static void sum_gradients(const stki_span *span)
{
    const stki_layer *layer = span->layer;
    float *gradient = stki_span_start(span, layer->gradient);
    span->kernels->mask_and_sum(layer->applies_relu ? stki_span_start(span, layer->output) : NULL,
                                gradient, span->count, layer->shape.channels,
                                partials_of(layer, layer->backward_scratch, span->index, 0));
    span->kernels->correlate(stki_span_start(span, span->input->output), gradient,
                             saved_row(layer, MEAN), span->count, layer->shape.channels,
                             partials_of(layer, layer->backward_scratch, span->index, 1));
}

static void pass_gradient(const stki_span *span)
{
    const stki_layer *layer = span->layer;
    const stki_affine map = {.mean = saved_row(layer, MEAN),
                             .x_scale = saved_row(layer, X_SCALE),
                             .gradient_scale = saved_row(layer, SCALE),
                             .shift = saved_row(layer, SHIFT),
                             .accumulate = layer->inputs[0].accumulates};
    span->kernels->affine(
        &map, stki_span_start(span, span->input->output), stki_span_start(span, layer->gradient),
        stki_span_start(span, span->input->gradient), span->count, layer->shape.channels);
}

static void backward(stk_net *net, const stki_layer *layer)
{
    double pixels = (double)stki_pixels(net, &layer->shape);
    int64_t spans = stki_run_pixels(net, layer, sum_gradients);
    float *weights = stki_gradient_of(layer, STKI_WEIGHT);
    float *biases = stki_gradient_of(layer, STKI_BIAS);
    for (int64_t channel = 0; channel < layer->shape.channels; channel++) {
        double inverse = saved_row(layer, INVERSE_DEVIATION)[channel];
        double scale = saved_row(layer, SCALE)[channel];
        double bias = 0;
        double weight = 0;
        for (int64_t span = 0; span < spans; span++) {
            bias += partials_of(layer, layer->backward_scratch, span, 0)[channel];
            weight += partials_of(layer, layer->backward_scratch, span, 1)[channel] * inverse;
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
