/* Convolution: the gradient of the filters. A task takes a band of the depth and a share of the
 * pixels. The shares' sums are then added up in a fixed order. */
#include "lib/train/cpu/conv.h"

enum {
    /* The sums of a band should stay in the cache beside a tile. */
    BAND_FLOATS = 96 * 1024,
    WANTED_TASKS = 32,
    /* A smaller share would spend too much of its time on adding up. */
    LEAST_SHARE_PIXELS = 8 * STKI_TILE_PIXELS
};

typedef struct filter_job {
    const stki_conv *conv;
    int64_t band_depth;
    int64_t bands;
    int64_t shares;
    int64_t sum_stride;
} filter_job;

/* Fewer pixels never give more shares, so the scratch that was planned is enough. */
static filter_job divide(const stki_conv *conv)
{
    filter_job job = {.conv = conv, .sum_stride = stki_whole_lines(conv->filters)};
    int64_t units = stki_clamp(BAND_FLOATS / conv->filters / STKI_ROW_UNIT, 2,
                               STKI_PRODUCT_SIDE / STKI_ROW_UNIT);
    job.band_depth = stki_even_part(conv->depth, units * STKI_ROW_UNIT, STKI_ROW_UNIT);
    job.bands = stki_divide_up(conv->depth, job.band_depth);
    job.shares = stki_clamp(conv->pixels / LEAST_SHARE_PIXELS, 1,
                            stki_divide_up(WANTED_TASKS, job.bands * conv->groups));
    return job;
}

/* [tap, channel, filter] */
static float *sums_of(const filter_job *job, int64_t share, int64_t group)
{
    const stki_conv *conv = job->conv;
    float *scratch = conv->layer->backward_scratch;
    return scratch + (share * conv->groups + group) * conv->depth * job->sum_stride;
}

static void sum_band(void *context, int64_t task, int32_t thread)
{
    const filter_job *job = context;
    const stki_conv *conv = job->conv;
    const stki_layer *layer = conv->layer;
    int64_t share = task % job->shares;
    int64_t group = task / job->shares % conv->groups;
    int64_t first = share * conv->pixels / job->shares;
    int64_t end = (share + 1) * conv->pixels / job->shares;
    int64_t tile_pixels = stki_even_part(end - first, STKI_TILE_PIXELS, 1);
    const float *images = layer->inputs[0].from->output + group * conv->window.channels;
    stki_matrix gradient = stki_rows_of(layer->gradient, layer->shape.channels);
    stki_tile tile = {.first_column = task / job->shares / conv->groups * job->band_depth};
    tile.columns = stki_min(job->band_depth, conv->depth - tile.first_column);
    for (tile.first_row = first; tile.first_row < end; tile.first_row += tile_pixels) {
        tile.rows = stki_min(tile_pixels, end - tile.first_row);
        stki_matrix columns = stki_columns_of(conv, images, tile, thread);
        stki_product product = {
            .rows = tile.columns,
            .columns = conv->filters,
            .depth = tile.rows,
            .left = stki_transpose_of(columns.data, columns.stride),
            .right = stki_matrix_at(gradient, tile.first_row, group * conv->filters),
            .out = sums_of(job, share, group) + tile.first_column * job->sum_stride,
            .out_stride = job->sum_stride,
            .accumulate = tile.first_row > first,
        };
        stki_multiply_tile(conv->cpu, &product, thread);
    }
}

/* Adds up the shares for a line of channels, and stores them as [filter, channel, tap]. */
static void gather_channels(void *context, int64_t task, int32_t thread)
{
    (void)thread;
    const filter_job *job = context;
    const stki_conv *conv = job->conv;
    const stki_nn_kernels *kernels = &conv->cpu->kernels;
    int64_t group = task % conv->groups;
    int64_t first = task / conv->groups * STKI_LINE;
    int64_t channels = stki_min(STKI_LINE, conv->window.channels - first);
    int64_t tap_stride = conv->window.channels * job->sum_stride;
    float *sums = sums_of(job, 0, group) + first * job->sum_stride;
    for (int64_t share = 1; share < job->shares; share++) {
        stki_block_layout layout = {conv->taps, channels * job->sum_stride, tap_stride, tap_stride};
        kernels->copy(&layout, sums_of(job, share, group) + first * job->sum_stride, sums, true);
    }
    float *gradient = stki_gradient_of(conv->layer, STKI_WEIGHT) +
                      group * conv->filters * conv->depth + first * conv->taps;
    if (conv->taps == 1) {
        stki_block_layout whole = {channels, conv->filters, job->sum_stride, conv->depth};
        kernels->transpose(&whole, sums, gradient, conv->net->accumulates);
        return;
    }
    stki_block_layout layout = {conv->taps, conv->filters, tap_stride, conv->depth};
    for (int64_t channel = 0; channel < channels; channel++) {
        kernels->transpose(&layout, sums + channel * job->sum_stride,
                           gradient + channel * conv->taps, conv->net->accumulates);
    }
}

void stki_conv_filter_gradient(const stki_conv *conv)
{
    filter_job job = divide(conv);
    stki_task_pool *pool = conv->cpu->pool;
    stki_task_pool_run(pool, job.bands * conv->groups * job.shares, sum_band, &job);
    stki_task_pool_run(pool, conv->groups * stki_divide_up(conv->window.channels, STKI_LINE),
                       gather_channels, &job);
}

int64_t stki_conv_filter_gradient_bytes(const stki_conv *conv)
{
    filter_job job = divide(conv);
    return stki_float_bytes(job.shares * conv->groups, conv->depth * job.sum_stride);
}
