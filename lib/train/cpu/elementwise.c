/* Layers with no weights that take each number by itself: activations, dropout, add and concat. */
#include "lib/train/cpu/chunks.h"
#include "lib/train/net/dropout.h"

static int64_t numbers_in(const stki_chunk *chunk)
{
    return chunk->count * chunk->layer->shape.channels;
}

static stki_activation activation_of(const stki_layer *layer)
{
    return layer->kind == STKI_RELU      ? STKI_ACTIVATE_RELU
           : layer->kind == STKI_SIGMOID ? STKI_ACTIVATE_SIGMOID
                                         : STKI_ACTIVATE_TANH;
}

static void activate_chunk(const stki_chunk *chunk)
{
    chunk->kernels->activate(activation_of(chunk->layer),
                             stki_chunk_start(chunk, chunk->input->output),
                             stki_chunk_start(chunk, chunk->layer->output), numbers_in(chunk));
}

static void activate_backward_chunk(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    chunk->kernels->activate_backward(activation_of(layer), stki_chunk_start(chunk, layer->output),
                                      stki_chunk_start(chunk, layer->gradient),
                                      stki_chunk_start(chunk, chunk->input->gradient),
                                      numbers_in(chunk), layer->inputs[0].accumulates);
}

static void activation_measure(const stk_net *net, stki_layer *layer)
{
    (void)net;
    layer->needs.backward_reads_output = true;
}

static void activation_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, activate_chunk);
}

static void activation_backward(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, activate_backward_chunk);
}

const stki_cpu_layer stki_cpu_activation = {activation_measure, NULL, activation_forward,
                                            activation_backward};

/* A chunk is of places in the order of rows. The mask is drawn again for the backward pass. */
static void drop_rows(const stki_chunk *chunk, const float *from, float *to, bool accumulate)
{
    const stki_shape *shape = &chunk->layer->shape;
    const stki_packing *packing = shape->packing;
    const double probability = chunk->layer->drop_probability;
    const float factors[] = {0, (float)(1 / (1 - probability))};
    const int64_t width = packing ? shape->channels : stki_row_size(shape);
    for (int64_t place = chunk->first; place < chunk->first + chunk->count; place++) {
        int64_t row = packing ? packing->rows[place] : place;
        uint64_t key = stki_dropout_row_key(chunk->net, chunk->layer, row);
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

static void drop_chunk(const stki_chunk *chunk)
{
    drop_rows(chunk, chunk->input->output, chunk->layer->output, false);
}

static void drop_backward_chunk(const stki_chunk *chunk)
{
    drop_rows(chunk, chunk->layer->gradient, chunk->input->gradient,
              chunk->layer->inputs[0].accumulates);
}

static void concat_chunk(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    float *output = stki_chunk_start(chunk, layer->output);
    for (int32_t place = 0; place < layer->input_count; place++) {
        const stki_layer *input = layer->inputs[place].from;
        int64_t channels = input->shape.channels;
        stki_block_layout layout = {chunk->count, channels, channels, layer->shape.channels};
        chunk->kernels->copy(&layout, input->output + chunk->first * channels, output, false);
        output += channels;
    }
}

static void dropout_forward(stk_net *net, const stki_layer *layer)
{
    if (net->mode == STK_PASS_TRAIN) {
        stki_run_chunks(net, layer, net->rows, stki_row_size(&layer->shape), drop_chunk);
    } else {
        stki_run_pixels(net, layer, concat_chunk);
    }
}

static void dropout_backward(stk_net *net, const stki_layer *layer)
{
    stki_run_chunks(net, layer, net->rows, stki_row_size(&layer->shape), drop_backward_chunk);
}

const stki_cpu_layer stki_cpu_dropout = {NULL, NULL, dropout_forward, dropout_backward};

/* Each input of a sum gets the whole gradient, and each of a concatenation its own channels. */
static void hand_out_chunk(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    float *gradient = stki_chunk_start(chunk, layer->gradient);
    if (layer->applies_relu) {
        chunk->kernels->mask_and_sum(stki_chunk_start(chunk, layer->output), gradient, 1,
                                     numbers_in(chunk), NULL);
    }
    for (int32_t place = 0; place < layer->input_count; place++) {
        const stki_edge *edge = &layer->inputs[place];
        int64_t channels = edge->from->shape.channels;
        stki_block_layout layout = {chunk->count, channels, layer->shape.channels, channels};
        if (edge->from->gradient) {
            chunk->kernels->copy(&layout, gradient, edge->from->gradient + chunk->first * channels,
                                 edge->accumulates);
        }
        gradient += layer->kind == STKI_CONCAT ? channels : 0;
    }
}

static void hand_out(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, hand_out_chunk);
}

static void concat_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, concat_chunk);
}

const stki_cpu_layer stki_cpu_concat = {NULL, NULL, concat_forward, hand_out};

static void add_chunk(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    chunk->kernels->add(stki_chunk_start(chunk, layer->inputs[0].from->output),
                        stki_chunk_start(chunk, layer->inputs[1].from->output),
                        stki_chunk_start(chunk, layer->output), numbers_in(chunk),
                        layer->applies_relu);
}

static void add_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, add_chunk);
}

const stki_cpu_layer stki_cpu_add = {NULL, NULL, add_forward, hand_out};
