/* Layers over windows of pixels or of channels: pooling and LRN. */
#include "lib/train/cpu/chunks.h"
#include "lib/train/cpu/conv.h"

enum {
    /* LRN takes as many pixels at a time as keep its workspace in the nearest cache. */
    LRN_BLOCK_FLOATS = 4096
};

static int64_t winners_per_image(const stki_layer *layer)
{
    return layer->shape.height * layer->shape.width * stki_whole_lines(layer->shape.channels);
}

static uint16_t *winners_of(const stki_layer *layer, int64_t image)
{
    return (uint16_t *)layer->saved + image * winners_per_image(layer);
}

static void pool_images(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    const stki_window window = stki_window_of(layer);
    for (int64_t image = chunk->first; image < chunk->first + chunk->count; image++) {
        const float *input = chunk->input->output + image * stki_row_size(&chunk->input->shape);
        float *output = layer->output + image * stki_row_size(&layer->shape);
        if (layer->kind == STKI_MAX_POOL) {
            chunk->kernels->max_pool(&window, input, output, winners_of(layer, image));
        } else {
            chunk->kernels->average_pool(&window, input, output);
        }
    }
}

static void pool_images_backward(const stki_chunk *chunk)
{
    const stki_layer *layer = chunk->layer;
    const stki_window window = stki_window_of(layer);
    bool accumulate = layer->inputs[0].accumulates;
    for (int64_t image = chunk->first; image < chunk->first + chunk->count; image++) {
        float *input = chunk->input->gradient + image * stki_row_size(&chunk->input->shape);
        const float *output = layer->gradient + image * stki_row_size(&layer->shape);
        if (layer->kind == STKI_MAX_POOL) {
            chunk->kernels->max_pool_backward(&window, winners_of(layer, image), output, input,
                                              accumulate);
        } else {
            chunk->kernels->average_pool_backward(&window, output, input, accumulate);
        }
    }
}

static void pool_measure(const stk_net *net, stki_layer *layer)
{
    if (layer->kind == STKI_MAX_POOL) {
        layer->needs.saved_bytes =
            stki_multiply_capped(net->info.max_rows * winners_per_image(layer), sizeof(uint16_t));
    }
}

static void pool_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_chunks(net, layer, net->rows, stki_row_size(&layer->inputs[0].from->shape),
                    pool_images);
}

static void pool_backward(stk_net *net, const stki_layer *layer)
{
    stki_run_chunks(net, layer, net->rows, stki_row_size(&layer->inputs[0].from->shape),
                    pool_images_backward);
}

const stki_cpu_layer stki_cpu_pooling = {pool_measure, NULL, pool_forward, pool_backward};

static stki_lrn lrn_of(const stki_layer *layer)
{
    return (stki_lrn){layer->shape.channels, layer->lrn.size, layer->lrn.alpha, layer->lrn.beta,
                      layer->lrn.k};
}

static int64_t lrn_block_pixels(const stki_lrn *lrn)
{
    return stki_divide_up(LRN_BLOCK_FLOATS, stki_lrn_workspace(lrn));
}

static void lrn_blocks(const stki_chunk *chunk, bool backward)
{
    const stki_layer *layer = chunk->layer;
    const stki_lrn lrn = lrn_of(layer);
    float *workspace = stki_thread_tile(stki_cpu_of(chunk->net), chunk->thread);
    int64_t block = lrn_block_pixels(&lrn);
    for (int64_t done = 0; done < chunk->count; done += block) {
        int64_t pixels = stki_min(block, chunk->count - done);
        int64_t start = (chunk->first + done) * lrn.channels;
        const float *input = chunk->input->output + start;
        if (backward) {
            chunk->kernels->lrn_backward(&lrn, pixels, input, layer->gradient + start,
                                         chunk->input->gradient + start,
                                         layer->inputs[0].accumulates, workspace);
        } else {
            chunk->kernels->lrn(&lrn, pixels, input, layer->output + start, workspace);
        }
    }
}

static void lrn_chunk(const stki_chunk *chunk)
{
    lrn_blocks(chunk, false);
}

static void lrn_backward_chunk(const stki_chunk *chunk)
{
    lrn_blocks(chunk, true);
}

static void lrn_measure(const stk_net *net, stki_layer *layer)
{
    const stki_lrn lrn = lrn_of(layer);
    stki_need_tile(stki_cpu_of(net), lrn_block_pixels(&lrn) * stki_lrn_workspace(&lrn));
    layer->needs.backward_reads_inputs = true;
}

static void lrn_forward(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, lrn_chunk);
}

static void lrn_backward(stk_net *net, const stki_layer *layer)
{
    stki_run_pixels(net, layer, lrn_backward_chunk);
}

const stki_cpu_layer stki_cpu_lrn = {lrn_measure, NULL, lrn_forward, lrn_backward};
