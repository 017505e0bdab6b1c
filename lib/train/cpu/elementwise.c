/* Layers with no weights that take each number by itself: activations, dropout, add and concat. */
#include "lib/train/cpu/chunks.h"
#include "lib/train/net/dropout.h"

static int64_t numbers_in(const stki_span *span)
{
    return span->count * span->layer->shape.channels;
}

static stki_activation activation_of(const stki_layer *layer)
{
    return layer->kind == STKI_RELU      ? STKI_ACTIVATE_RELU
           : layer->kind == STKI_SIGMOID ? STKI_ACTIVATE_SIGMOID
                                         : STKI_ACTIVATE_TANH;
}

static void activate_span(const stki_span *span)
{
    span->kernels->activate(activation_of(span->layer), stki_span_start(span, span->input->output),
                            stki_span_start(span, span->layer->output), numbers_in(span));
}

static void activate_backward_span(const stki_span *span)
{
    const stki_layer *layer = span->layer;
    span->kernels->activate_backward(activation_of(layer), stki_span_start(span, layer->output),
                                     stki_span_start(span, layer->gradient),
                                     stki_span_start(span, span->input->gradient), numbers_in(span),
                                     layer->inputs[0].accumulates);
}

static void activation_measure(const stk_net *net, stki_layer *layer)
{
    (void)net;
    layer->needs.backward_reads_output = true;
}

static void activation_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, activate_span);
}

static void activation_backward(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, activate_backward_span);
}

const stki_cpu_layer stki_cpu_activation = {activation_measure, NULL, activation_forward,
                                            activation_backward};

/* A span is of places in the order of rows. The mask is drawn again for the backward pass. */
static void drop_rows(const stki_span *span, const float *from, float *to, bool accumulate)
{
    const stki_shape *shape = &span->layer->shape;
    const stki_packing *packing = shape->packing;
    const double probability = span->layer->drop_probability;
    const float factors[] = {0, (float)(1 / (1 - probability))};
    const int64_t width = packing ? shape->channels : stki_row_size(shape);
    for (int64_t place = span->first; place < span->first + span->count; place++) {
        int64_t row = packing ? packing->rows[place] : place;
        uint64_t key = stki_dropout_row_key(span->net, span->layer, row);
        for (int64_t step = 0; step < (packing ? packing->lengths[row] : 1); step++) {
            int64_t start = ((packing ? packing->starts[step] : 0) + place) * width;
            for (int64_t index = 0; index < width; index++) {
                float factor = factors[stki_dropout_keeps(key, step * width + index, probability)];
                to[start + index] =
                    from[start + index] * factor + (accumulate ? to[start + index] : 0);
            }
        }
    }
}

static void drop_span(const stki_span *span)
{
    drop_rows(span, span->input->output, span->layer->output, false);
}

static void drop_backward_span(const stki_span *span)
{
    drop_rows(span, span->layer->gradient, span->input->gradient,
              span->layer->inputs[0].accumulates);
}

static void concat_span(const stki_span *span)
{
    const stki_layer *layer = span->layer;
    float *output = stki_span_start(span, layer->output);
    for (int32_t place = 0; place < layer->input_count; place++) {
        const stki_layer *input = layer->inputs[place].from;
        int64_t channels = input->shape.channels;
        stki_block_layout layout = {span->count, channels, channels, layer->shape.channels};
        span->kernels->copy(&layout, input->output + span->first * channels, output, false);
        output += channels;
    }
}

static void dropout_forward(stk_net *net, const stki_layer *layer)
{
    if (net->mode == STK_PASS_TRAIN) {
        stki_run_spans(net, layer, net->rows, stki_row_size(&layer->shape), drop_span);
    } else {
        stki_run_pixels(net, layer, concat_span);
    }
}

static void dropout_backward(stk_net *net, const stki_layer *layer)
{
    stki_run_spans(net, layer, net->rows, stki_row_size(&layer->shape), drop_backward_span);
}

const stki_cpu_layer stki_cpu_dropout = {NULL, NULL, dropout_forward, dropout_backward};

/* Each input of a sum gets the whole gradient, and each of a concatenation its own channels. */
static void hand_out_span(const stki_span *span)
{
    const stki_layer *layer = span->layer;
    float *gradient = stki_span_start(span, layer->gradient);
    if (layer->applies_relu) {
        span->kernels->mask_and_sum(stki_span_start(span, layer->output), gradient, 1,
                                    numbers_in(span), NULL);
    }
    for (int32_t place = 0; place < layer->input_count; place++) {
        const stki_edge *edge = &layer->inputs[place];
        int64_t channels = edge->from->shape.channels;
        stki_block_layout layout = {span->count, channels, layer->shape.channels, channels};
        if (edge->from->gradient) {
            span->kernels->copy(&layout, gradient, edge->from->gradient + span->first * channels,
                                edge->accumulates);
        }
        gradient += layer->kind == STKI_CONCAT ? channels : 0;
    }
}

static void hand_out(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, hand_out_span);
}

static void concat_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, concat_span);
}

const stki_cpu_layer stki_cpu_concat = {NULL, NULL, concat_forward, hand_out};

static void add_span(const stki_span *span)
{
    const stki_layer *layer = span->layer;
    span->kernels->add(stki_span_start(span, layer->inputs[0].from->output),
                       stki_span_start(span, layer->inputs[1].from->output),
                       stki_span_start(span, layer->output), numbers_in(span), layer->applies_relu);
}

static void add_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, add_span);
}

const stki_cpu_layer stki_cpu_add = {NULL, NULL, add_forward, hand_out};
