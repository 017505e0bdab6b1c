#include "pipeline/stages/image/small.h"

#include "lib/base/prefetch.h"

enum {
    LONGEST_SIDE = STKI_WIDEST_GATHER,
    MOST_CHANNELS = 4
};

static bool is_small(const stki_pass *pass, const stki_image *source, const stki_image *target)
{
    const stki_normalization *how = pass->normalization;
    return how && !how->mean_image.data && how->format.dtype != STK_U8 &&
           stki_interleaved_count(&how->format) == 1 && source->format.dtype == STK_U8 &&
           source->format.channels <= MOST_CHANNELS && !stki_view_resizes(&pass->view) &&
           pass->view.padding.size == 0 && stki_view_has_pixels(&pass->view) &&
           source->height <= LONGEST_SIDE && source->width <= LONGEST_SIDE &&
           target->height <= LONGEST_SIDE && target->width <= LONGEST_SIDE;
}

/* Where in the source the first pixel after the zeros comes from. */
static int64_t first_of(const stki_axis *axis)
{
    int64_t start = axis->source_start + axis->pixels.first;
    return axis->pixels.mirrored ? start + axis->pixels.count - 1 : start;
}

/* Leaves the rows of zeros alone. */
static void list_rows(const uint8_t **rows, const stki_axis *down, const uint8_t *plane,
                      int64_t stride)
{
    int64_t step = down->pixels.mirrored ? -stride : stride;
    int64_t offset = first_of(down) * stride;
    const uint8_t **inside = rows + down->before;
#pragma GCC unroll 4
    for (int64_t y = 0; y < down->pixels.count; y++, offset += step) {
        inside[y] = plane + offset;
    }
}

bool stki_pass_render_small(const stki_pass *pass, const stki_image *source,
                            const stki_image *target, const stki_image_kernels *kernels,
                            const uint8_t *next_source)
{
    if (!is_small(pass, source, target)) {
        return false;
    }
    const stki_normalization *how = pass->normalization;
    const stki_axis *across = &pass->view.columns;
    int32_t pixel_size = (int32_t)stki_interleaved_count(&source->format);
    static const uint8_t zeros[LONGEST_SIDE * MOST_CHANNELS];
    const uint8_t *rows[LONGEST_SIDE];
    for (size_t y = 0; y < LONGEST_SIDE; y++) {
        rows[y] = zeros;
    }
    stki_gather gather = {
        .rows = rows,
        .height = (int32_t)target->height,
        .width = (int32_t)target->width,
        .row_size = (int32_t)source->width * pixel_size,
        .before = (int32_t)across->before,
        .count = (int32_t)across->pixels.count,
        .step = across->pixels.mirrored ? -pixel_size : pixel_size,
        .target_type = how->format.dtype,
    };
    int64_t stride = source->row_stride ? source->row_stride : gather.row_size;
    size_t plane_size = (size_t)(target->height * target->width) * stki_pixel_size(&how->format);
    int64_t channel_size = source->height * source->width;
    int64_t ahead = next_source ? channel_size : 0;
    bool is_planar = source->format.layout == STK_CHW;
    for (size_t channel = 0; channel < (size_t)source->format.channels; channel++) {
        int32_t stored = (int32_t)stki_stored_channel(&source->format, channel);
        if (is_planar || channel == 0) {
            list_rows(rows, &pass->view.rows,
                      source->data + (is_planar ? stored * source->height * stride : 0), stride);
        }
        /* The next image comes from main memory while this one is written. */
#pragma GCC unroll 4
        for (int64_t at = 0; at < ahead; at += STKI_CACHE_LINE) {
            __builtin_prefetch(next_source + (int64_t)channel * channel_size + at);
        }
        gather.first = (int32_t)first_of(across) * pixel_size + (is_planar ? 0 : stored);
        gather.mean = how->means[channel * how->period];
        gather.scale = how->scales[channel * how->period];
        kernels->gather(target->data + channel * plane_size, &gather);
    }
    return true;
}
