/* Moves between the public arrangement of numbers and the back end's: inputs, flattening, reading.
 */
#include <inttypes.h>
#include <string.h>

#include "lib/train/cpu/chunks.h"
#include "lib/train/net/numbers.h"

enum {
    CONVERTED_PIXELS = 256
};

static void load_image(const stki_chunk *chunk, int64_t row)
{
    const stki_shape *shape = &chunk->layer->shape;
    int64_t pixels = shape->height * shape->width;
    int64_t start = row * stki_row_size(shape);
    float *planes = stki_thread_tile(stki_cpu_of(chunk->net), chunk->thread);
    for (int64_t first = 0; first < pixels; first += CONVERTED_PIXELS) {
        int64_t count = stki_min(CONVERTED_PIXELS, pixels - first);
        for (int64_t channel = 0; channel < shape->channels; channel++) {
            stki_numbers_to_floats(&chunk->layer->fields[STKI_FIELD_DATA],
                                   start + channel * pixels + first, count,
                                   planes + channel * count);
        }
        stki_block_layout layout = {shape->channels, count, count, shape->channels};
        chunk->kernels->transpose(&layout, planes,
                                  chunk->layer->output + start + first * shape->channels, false);
    }
}

static bool needs_turning(const stki_shape *shape)
{
    return shape->form == STKI_IMAGE && shape->channels > 1 && shape->height * shape->width > 1;
}

static void load_rows(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    int64_t size = stki_row_size(&layer->shape);
    if (!needs_turning(&layer->shape)) {
        stki_numbers_to_floats(&layer->fields[STKI_FIELD_DATA], chunk->first * size,
                               chunk->count * size, layer->output + chunk->first * size);
        return;
    }
    for (int64_t row = chunk->first; row < chunk->first + chunk->count; row++) {
        load_image(chunk, row);
    }
}

static void dense_measure(const stk_net *net, stki_layer *layer)
{
    const stki_shape *shape = &layer->shape;
    if (needs_turning(shape)) {
        stki_need_tile(stki_cpu_of(net),
                       shape->channels * stki_min(CONVERTED_PIXELS, shape->height * shape->width));
    }
}

static void dense_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_chunks(net, layer, net->rows, stki_row_size(&layer->shape), load_rows);
}

const stki_cpu_layer stki_cpu_dense_input = {dense_measure, NULL, dense_forward, NULL};

static void load_steps(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    const stki_field *field = &layer->fields[STKI_FIELD_DATA];
    const stki_packing *packing = layer->shape.packing;
    int64_t width = layer->shape.channels;
    for (int64_t place = chunk->first; place < chunk->first + chunk->count; place++) {
        int64_t row = packing->rows[place];
        for (int64_t step = 0; step < packing->lengths[row]; step++) {
            stki_numbers_to_floats(field, row * field->row_count + step * width, width,
                                   layer->output + (packing->starts[step] + place) * width);
        }
    }
}

static void sequence_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_chunks(net, layer, net->rows, stki_row_size(&layer->shape), load_steps);
}

const stki_cpu_layer stki_cpu_sequence_input = {NULL, NULL, sequence_forward, NULL};

static stk_status sparse_check(const stk_net *net, const stki_layer *layer, stki_failure *failure)
{
    const int64_t *offsets = layer->fields[STKI_FIELD_OFFSETS].data;
    const int32_t *indices = layer->fields[STKI_FIELD_INDICES].data;
    int64_t entries = layer->fields[STKI_FIELD_INDICES].count;
    for (int64_t row = 0; row < net->rows; row++) {
        if (offsets[row] < 0 || offsets[row] > offsets[row + 1] || offsets[row + 1] > entries) {
            return stki_fail(failure, STK_E_DATA,
                             "row %" PRId64 " runs from %" PRId64 " to %" PRId64
                             ", which is no range of the %" PRId64 " entries",
                             row, offsets[row], offsets[row + 1], entries);
        }
        for (int64_t entry = offsets[row]; entry < offsets[row + 1]; entry++) {
            if (indices[entry] < 0 ||
                (indices[entry] >= layer->shape.channels && !layer->ignores_unknown)) {
                return stki_fail(failure, STK_E_DATA,
                                 "row %" PRId64
                                 " has the column %d, which is not from 0 to %" PRId64,
                                 row, indices[entry], layer->shape.channels - 1);
            }
        }
    }
    return STK_OK;
}

const stki_cpu_layer stki_cpu_sparse_input = {NULL, sparse_check, NULL, NULL};

/* Transposes each of `images` matrices of `rows` by `columns`. */
static void turn_images(const stki_nn_kernels *kernels, int64_t images, int64_t rows,
                        int64_t columns, const float *from, float *to, bool accumulate)
{
    int64_t size = rows * columns;
    if (rows == 1 || columns == 1) {
        kernels->copy(&(stki_block_layout){images, size, size, size}, from, to, accumulate);
        return;
    }
    for (int64_t image = 0; image < images; image++) {
        kernels->transpose(&(stki_block_layout){rows, columns, columns, rows}, from + image * size,
                           to + image * size, accumulate);
    }
}

static void flatten_chunk(const stki_chunk *chunk)
{
    const stki_shape *image = &chunk->input->shape;
    turn_images(chunk->kernels, chunk->count, image->height * image->width, image->channels,
                stki_chunk_start(chunk, chunk->input->output),
                stki_chunk_start(chunk, chunk->layer->output), false);
}

static void flatten_backward_chunk(const stki_chunk *chunk)
{
    const stki_shape *image = &chunk->input->shape;
    turn_images(chunk->kernels, chunk->count, image->channels, image->height * image->width,
                stki_chunk_start(chunk, chunk->layer->gradient),
                stki_chunk_start(chunk, chunk->input->gradient),
                chunk->layer->inputs[0].accumulates);
}

static void flatten_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, flatten_chunk);
}

static void flatten_backward(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, flatten_backward_chunk);
}

const stki_cpu_layer stki_cpu_flatten = {NULL, NULL, flatten_forward, flatten_backward};

void stki_cpu_read(stk_net *net, const stki_layer *layer, const float *numbers, float *host)
{
    const stki_shape *shape = &layer->shape;
    const stki_packing *packing = shape->packing;
    if (!packing) {
        turn_images(&stki_cpu_of(net)->kernels, net->rows, shape->height * shape->width,
                    shape->channels, numbers, host, false);
        return;
    }
    memset(host, 0, (size_t)(net->rows * stki_row_size(shape)) * sizeof *host);
    for (int64_t place = 0; place < net->rows; place++) {
        int64_t row = packing->rows[place];
        for (int64_t step = 0; step < packing->lengths[row]; step++) {
            memcpy(host + (row * shape->height + step) * shape->channels,
                   numbers + (packing->starts[step] + place) * shape->channels,
                   (size_t)shape->channels * sizeof *host);
        }
    }
}
