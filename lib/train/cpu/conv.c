/* Convolution: the forward pass, and the gradient of the input. */
#include "lib/train/cpu/conv.h"

#include <string.h>

#include "lib/train/cpu/chunks.h"

enum {
    /* With fewer tiles than this, they are made half as large. */
    WANTED_TILES = 32
};

stki_window stki_window_of(const stki_layer *layer)
{
    const stki_shape *input = &layer->inputs[0].from->shape;
    return (stki_window){
        .channels = input->channels / layer->window.groups,
        .pixel_stride = input->channels,
        .in_height = input->height,
        .in_width = input->width,
        .out_height = layer->shape.height,
        .out_width = layer->shape.width,
        .height = layer->window.height,
        .width = layer->window.width,
        .stride = layer->window.stride,
        .padding = layer->window.padding,
        .dilation = layer->window.dilation,
    };
}

static stki_conv conv_of(const stk_net *net, const stki_layer *layer, int64_t rows)
{
    stki_window window = stki_window_of(layer);
    return (stki_conv){
        .net = net,
        .cpu = stki_cpu_of(net),
        .layer = layer,
        .window = window,
        .groups = layer->window.groups,
        .filters = layer->shape.channels / layer->window.groups,
        .taps = window.height * window.width,
        .depth = window.height * window.width * window.channels,
        .pixels = rows * window.out_height * window.out_width,
    };
}

/* With a stride of 1, the input's gradient is itself a convolution: of the output's gradient, with
 * the filters turned round. That writes each number once, where col2im adds to it for every tap. */
static stki_conv reverse_of(const stki_conv *conv, int64_t rows)
{
    const stki_window *window = &conv->window;
    stki_conv reverse = *conv;
    reverse.window.channels = conv->filters;
    reverse.window.pixel_stride = conv->filters * conv->groups;
    reverse.window.in_height = window->out_height;
    reverse.window.in_width = window->out_width;
    reverse.window.out_height = window->in_height;
    reverse.window.out_width = window->in_width;
    reverse.window.padding = window->dilation * (window->height - 1) - window->padding;
    reverse.filters = window->channels;
    reverse.depth = conv->taps * conv->filters;
    reverse.pixels = rows * window->in_height * window->in_width;
    return reverse;
}

stki_matrix stki_columns_of(const stki_conv *conv, const float *images, stki_tile tile,
                            int32_t thread)
{
    const stki_window *window = &conv->window;
    if (conv->taps == 1 && window->stride == 1 && window->padding == 0) {
        return stki_matrix_at(stki_rows_of(images, window->pixel_stride), tile.first_row,
                              tile.first_column);
    }
    float *columns = stki_thread_tile(conv->cpu, thread);
    tile.stride = stki_odd_lines(tile.columns);
    conv->cpu->kernels.im2col(window, &tile, images, columns);
    return stki_rows_of(columns, tile.stride);
}

typedef struct conv_job {
    stki_conv conv;
    float *packed; /* the filters of all groups */
    const float *images;
    float *out;
    const float *bias;
    bool relu;
    bool accumulate;
    int64_t tile_pixels;
} conv_job;

static int64_t packed_bytes(const stki_conv *conv)
{
    return stki_float_bytes(conv->groups, stki_packed_size(conv->depth, conv->filters));
}

static stki_matrix packed_filters(const conv_job *job, int64_t group)
{
    const stki_conv *conv = &job->conv;
    return stki_packed(conv->cpu,
                       job->packed + group * stki_packed_size(conv->depth, conv->filters),
                       conv->depth, conv->filters);
}

/* A task packs one panel of one group. */
typedef struct panel {
    int64_t first;
    int64_t width;
    const float *weights; /* of the group */
    float *data;
    int64_t stride;
} panel;

static panel panel_of(const conv_job *job, int64_t task)
{
    const stki_conv *conv = &job->conv;
    int64_t group = task % conv->groups;
    int64_t first = task / conv->groups * STKI_PANEL;
    stki_matrix matrix = stki_matrix_at(packed_filters(job, group), 0, first);
    return (panel){
        .first = first,
        .width = stki_min(STKI_PANEL, conv->filters - first),
        .weights = stki_tensor_of(conv->layer, STKI_WEIGHT) + group * conv->filters * conv->depth,
        .data = (float *)matrix.data,
        .stride = matrix.stride,
    };
}

/* From [filter, channel, tap] to [tap, channel, filter]. */
static void pack_forward(void *context, int64_t task, int32_t thread)
{
    (void)thread;
    const conv_job *job = context;
    const stki_conv *conv = &job->conv;
    const panel part = panel_of(job, task);
    const float *weights = part.weights + part.first * conv->depth;
    int64_t channels = conv->window.channels;
    if (conv->taps == 1) {
        stki_block_layout whole = {part.width, channels, channels, part.stride};
        conv->cpu->kernels.transpose(&whole, weights, part.data, false);
        return;
    }
    stki_block_layout layout = {part.width, conv->taps, conv->depth, channels * part.stride};
    for (int64_t channel = 0; channel < channels; channel++) {
        conv->cpu->kernels.transpose(&layout, weights + channel * conv->taps,
                                     part.data + channel * part.stride, false);
    }
}

/* The same for a reversed convolution, whose channels are the filters, with the last tap first. */
static void pack_reverse(void *context, int64_t task, int32_t thread)
{
    (void)thread;
    const conv_job *job = context;
    const stki_conv *conv = &job->conv;
    const panel part = panel_of(job, task);
    const float *weights = part.weights + part.first * conv->taps;
    int64_t channels = conv->window.channels;
    if (conv->taps == 1) {
        stki_block_layout whole = {channels, part.width, conv->filters, part.stride};
        conv->cpu->kernels.copy(&whole, weights, part.data, false);
        return;
    }
    stki_block_layout layout = {part.width, conv->taps, conv->taps, -channels * part.stride};
    float *last_tap = part.data + (conv->taps - 1) * channels * part.stride;
    for (int64_t channel = 0; channel < channels; channel++) {
        conv->cpu->kernels.transpose(&layout, weights + channel * conv->filters * conv->taps,
                                     last_tap + channel * part.stride, false);
    }
}

static void convolve_tile(void *context, int64_t task, int32_t thread)
{
    const conv_job *job = context;
    const stki_conv *conv = &job->conv;
    int64_t most_depth = stki_even_part(conv->depth, STKI_PRODUCT_SIDE, STKI_LINE);
    int64_t out_stride = conv->filters * conv->groups;
    stki_tile tile = {.first_row = task * job->tile_pixels};
    tile.rows = stki_min(job->tile_pixels, conv->pixels - tile.first_row);
    for (int64_t group = 0; group < conv->groups; group++) {
        for (tile.first_column = 0; tile.first_column < conv->depth;
             tile.first_column += most_depth) {
            tile.columns = stki_min(most_depth, conv->depth - tile.first_column);
            bool last = tile.first_column + tile.columns == conv->depth;
            stki_product product = {
                .rows = tile.rows,
                .columns = conv->filters,
                .depth = tile.columns,
                .left = stki_columns_of(conv, job->images + group * conv->window.channels, tile,
                                        thread),
                .right = stki_matrix_at(packed_filters(job, group), tile.first_column, 0),
                .out = job->out + tile.first_row * out_stride + group * conv->filters,
                .out_stride = out_stride,
                .bias = last && job->bias ? job->bias + group * conv->filters : NULL,
                .accumulate = job->accumulate || tile.first_column > 0,
                .relu = last && job->relu,
            };
            stki_multiply_tile(conv->cpu, &product, thread);
        }
    }
}

static void convolve(conv_job *job, stki_task_fn *pack)
{
    const stki_conv *conv = &job->conv;
    stki_task_pool *pool = conv->cpu->pool;
    stki_task_pool_run(pool, conv->groups * stki_divide_up(conv->filters, STKI_PANEL), pack, job);
    bool few = conv->pixels < WANTED_TILES * STKI_TILE_PIXELS;
    job->tile_pixels = few ? STKI_TILE_PIXELS / 2 : STKI_TILE_PIXELS;
    stki_task_pool_run(pool, stki_divide_up(conv->pixels, job->tile_pixels), convolve_tile, job);
}

static void forward(stk_net *net, const stki_layer *layer)
{
    conv_job job = {
        .conv = conv_of(net, layer, net->rows),
        .packed = layer->forward_scratch,
        .images = layer->inputs[0].from->output,
        .out = layer->output,
        .bias = stki_tensor_of(layer, STKI_BIAS),
        .relu = layer->applies_relu,
    };
    convolve(&job, pack_forward);
}

/* From [filter, channel, tap] to [filter, tap, channel]. */
static void put_channels_last(const stki_chunk *chunk)
{
    const stki_conv conv = conv_of(chunk->net, chunk->layer, 1);
    const float *weights = stki_tensor_of(chunk->layer, STKI_WEIGHT);
    float *rearranged = chunk->layer->backward_scratch;
    stki_block_layout layout = {conv.window.channels, conv.taps, conv.taps, conv.window.channels};
    for (int64_t filter = chunk->first; filter < chunk->first + chunk->count; filter++) {
        chunk->kernels->transpose(&layout, weights + filter * conv.depth,
                                  rearranged + filter * conv.depth, false);
    }
}

static void scatter_tile(const stki_conv *conv, stki_tile tile, int64_t group, int32_t thread)
{
    const stki_layer *layer = conv->layer;
    int64_t most_depth = stki_even_part(conv->depth, STKI_PRODUCT_SIDE, STKI_LINE);
    stki_matrix gradient = stki_rows_of(layer->gradient, layer->shape.channels);
    stki_matrix filters = stki_rows_of(layer->backward_scratch, conv->depth);
    for (tile.first_column = 0; tile.first_column < conv->depth; tile.first_column += most_depth) {
        tile.columns = stki_min(most_depth, conv->depth - tile.first_column);
        tile.stride = stki_odd_lines(tile.columns);
        stki_product product = {
            .rows = tile.rows,
            .columns = tile.columns,
            .depth = conv->filters,
            .left = stki_matrix_at(gradient, tile.first_row, group * conv->filters),
            .right = stki_matrix_at(filters, group * conv->filters, tile.first_column),
            .out = stki_thread_tile(conv->cpu, thread),
            .out_stride = tile.stride,
        };
        stki_multiply_tile(conv->cpu, &product, thread);
        conv->cpu->kernels.col2im(&conv->window, &tile, product.out,
                                  layer->inputs[0].from->gradient + group * conv->window.channels);
    }
}

/* A chunk is of whole images, since the tiles of one image add to the same pixels. */
static void scatter_images(const stki_chunk *chunk)
{
    const stki_conv conv = conv_of(chunk->net, chunk->layer, chunk->count);
    int64_t image_size = stki_row_size(&chunk->input->shape);
    if (!chunk->layer->inputs[0].accumulates) {
        memset(chunk->input->gradient + chunk->first * image_size, 0,
               (size_t)(chunk->count * image_size) * sizeof(float));
    }
    int64_t first = chunk->first * conv.window.out_height * conv.window.out_width;
    int64_t tile_pixels = stki_even_part(conv.pixels, STKI_TILE_PIXELS, 1);
    for (int64_t done = 0; done < conv.pixels; done += tile_pixels) {
        stki_tile tile = {.first_row = first + done,
                          .rows = stki_min(tile_pixels, conv.pixels - done)};
        for (int64_t group = 0; group < conv.groups; group++) {
            scatter_tile(&conv, tile, group, chunk->thread);
        }
    }
}

static void backward(stk_net *net, const stki_layer *layer)
{
    const stki_conv conv = conv_of(net, layer, net->rows);
    const stki_layer *input = layer->inputs[0].from;
    stki_backward_bias_relu(net, layer);
    stki_conv_filter_gradient(&conv);
    if (input->gradient && conv.window.stride == 1) {
        conv_job job = {
            .conv = reverse_of(&conv, net->rows),
            .packed = layer->backward_scratch,
            .images = layer->gradient,
            .out = input->gradient,
            .accumulate = layer->inputs[0].accumulates,
        };
        convolve(&job, pack_reverse);
    } else if (input->gradient) {
        stki_run_chunks(net, layer, layer->shape.channels, conv.depth, put_channels_last);
        stki_run_chunks(net, layer, net->rows, stki_row_size(&input->shape), scatter_images);
    }
}

static void measure(const stk_net *net, stki_layer *layer)
{
    const stki_conv conv = conv_of(net, layer, net->info.max_rows);
    const stki_conv reverse = reverse_of(&conv, net->info.max_rows);
    stki_need_tile(stki_cpu_of(net), STKI_TILE_PIXELS * stki_odd_lines(STKI_PRODUCT_SIDE));
    layer->needs.backward_reads_inputs = true;
    layer->needs.forward_bytes = packed_bytes(&conv);
    /* The three steps of the backward pass use it in turn. */
    layer->needs.backward_bytes =
        stki_max(stki_max(stki_bias_bytes(layer), stki_conv_filter_gradient_bytes(&conv)),
                 packed_bytes(&reverse));
}

const stki_cpu_layer stki_cpu_conv = {measure, NULL, forward, backward};
