/* The ways into and out of a sequence: embedding, and the last step. */
#include <inttypes.h>
#include <string.h>

#include "lib/train/cpu/chunks.h"
#include "lib/train/net/numbers.h"

static int64_t vocabulary_of(const stki_layer *layer)
{
    return layer->tensors[STKI_WEIGHT]->shape[0];
}

static double token_at(const stki_layer *layer, int64_t row, int64_t step)
{
    const stki_field *tokens = &layer->inputs[0].from->fields[STKI_FIELD_DATA];
    return stki_number_at(tokens, row * tokens->row_count + step);
}

static stk_status embedding_check(const stk_net *net, const stki_layer *layer,
                                  stki_failure *failure)
{
    for (int64_t row = 0; row < net->rows; row++) {
        for (int64_t step = 0; step < layer->shape.packing->lengths[row]; step++) {
            if (!stki_is_index(token_at(layer, row, step), vocabulary_of(layer))) {
                return stki_fail(failure, STK_E_DATA,
                                 "row %" PRId64
                                 " has the token %.17g, which is not from 0 to %" PRId64,
                                 row, token_at(layer, row, step), vocabulary_of(layer) - 1);
            }
        }
    }
    return STK_OK;
}

/* Saves each position's token for the backward pass. */
static void look_up_chunk(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    const stki_packing *packing = layer->shape.packing;
    int64_t width = layer->shape.channels;
    int32_t *tokens = layer->saved;
    for (int64_t place = chunk->first; place < chunk->first + chunk->count; place++) {
        int64_t row = packing->rows[place];
        for (int64_t step = 0; step < packing->lengths[row]; step++) {
            int64_t position = packing->starts[step] + place;
            tokens[position] = (int32_t)token_at(layer, row, step);
            memcpy(layer->output + position * width,
                   stki_tensor_of(layer, STKI_WEIGHT) + tokens[position] * width,
                   (size_t)width * sizeof(float));
        }
    }
}

/* A chunk is of the vocabulary, so that no two add to the same row. */
static void scatter_chunk(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    int64_t width = layer->shape.channels;
    int64_t positions = stki_pixels(chunk->net, &layer->shape);
    const int32_t *tokens = layer->saved;
    float *gradient = stki_gradient_of(layer, STKI_WEIGHT);
    if (!chunk->net->accumulates) {
        memset(gradient + chunk->first * width, 0, (size_t)(chunk->count * width) * sizeof(float));
    }
    const stki_block_layout layout = {.rows = 1, .columns = width};
    const int64_t first = chunk->first;
    const uint64_t count = (uint64_t)chunk->count;
    for (int64_t position = 0; position < positions; position++) {
        if ((uint64_t)(tokens[position] - first) < count) {
            chunk->kernels->copy(&layout, layer->gradient + position * width,
                                 gradient + tokens[position] * width, true);
        }
    }
}

static void embedding_measure(const stk_net *net, stki_layer *layer)
{
    layer->needs.saved_bytes = stki_most_pixels(net, &layer->shape) * (int64_t)sizeof(int32_t);
}

static void embedding_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_chunks(net, layer, net->rows, stki_row_size(&layer->shape), look_up_chunk);
}

static void embedding_backward(stk_net *net, const stki_layer *layer)
{
    /* Every chunk reads all the tokens, so a row counts for little and the chunks are few. */
    stki_run_chunks(net, layer, vocabulary_of(layer), layer->shape.channels / STKI_LINE,
                    scatter_chunk);
}

const stki_cpu_layer stki_cpu_embedding = {embedding_measure, embedding_check, embedding_forward,
                                           embedding_backward};

static void last_step_forward(stk_net *net, const stki_layer *layer)
{
    const stki_layer *input = layer->inputs[0].from;
    const stki_packing *packing = input->shape.packing;
    int64_t width = layer->shape.channels;
    for (int64_t place = 0; place < net->rows; place++) {
        int64_t length = packing->lengths[packing->rows[place]];
        float *output = layer->output + packing->rows[place] * width;
        if (length > 0) {
            memcpy(output, input->output + (packing->starts[length - 1] + place) * width,
                   (size_t)width * sizeof *output);
        } else {
            memset(output, 0, (size_t)width * sizeof *output);
        }
    }
}

static void clear_input_chunk(const stki_chunk *chunk)
{
    memset(stki_chunk_start(chunk, chunk->input->gradient), 0,
           (size_t)(chunk->count * chunk->layer->shape.channels) * sizeof(float));
}

static void last_step_backward(stk_net *net, const stki_layer *layer)
{
    const stki_layer *input = layer->inputs[0].from;
    const stki_packing *packing = input->shape.packing;
    int64_t width = layer->shape.channels;
    if (!layer->inputs[0].accumulates) {
        stki_run_chunks(net, layer, stki_pixels(net, &input->shape), width, clear_input_chunk);
    }
    const stki_block_layout layout = {.rows = 1, .columns = width};
    for (int64_t place = 0; place < net->rows; place++) {
        int64_t length = packing->lengths[packing->rows[place]];
        if (length > 0) {
            stki_cpu_of(net)->kernels.copy(
                &layout, layer->gradient + packing->rows[place] * width,
                input->gradient + (packing->starts[length - 1] + place) * width, true);
        }
    }
}

const stki_cpu_layer stki_cpu_last_step = {NULL, NULL, last_step_forward, last_step_backward};
