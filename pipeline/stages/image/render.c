/* A pass goes down the result in strips that fit in the first-level cache. Each strip is gathered
 * (cropped, resized, flipped, padded), rearranged if the layout changes, and normalised. */
#include "pipeline/stages/image/render.h"

#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/fill.h"
#include "pipeline/stages/image/resampler.h"
#include "pipeline/stages/image/small.h"

enum {
    STRIP_SIZE = 8 << 10,
    /* A result this large would only push the worker's data out of the cache before the trainer
     * reads it, and writing around the cache spares reading each line first. */
    STREAMING_SIZE = 256 << 10
};

/* Some dense rows of each plane. */
typedef struct strip {
    uint8_t *data;
    size_t plane_stride;
} strip;

/* Reads an image through a view. */
typedef struct gatherer {
    const stki_image_kernels *kernels;
    const stki_image *source;
    const stki_view *view;
    size_t pixel_size;
    bool resizes;
    stki_resampler resampler;
} gatherer;

static strip strip_of(const stki_image *image, int64_t first_row)
{
    size_t row_size = (size_t)image->width * stki_pixel_size(&image->format);
    return (strip){image->data + (size_t)first_row * row_size, (size_t)image->height * row_size};
}

/* ---- Gathering ---- */

static stk_status start_gathering(gatherer *from, const stki_image *source, const stki_view *view,
                                  const stki_image_kernels *kernels, stk_call *call)
{
    from->kernels = kernels;
    from->source = source;
    from->view = view;
    from->pixel_size = stki_pixel_size(&source->format);
    from->resizes = stki_view_resizes(view) && stki_view_has_pixels(view);
    return from->resizes ? stki_resampler_start(&from->resampler, source, view, kernels, call)
                         : STK_OK;
}

/* Writes the target of `rows`. `first` counts the view's rows of pixels. */
static void move_rows(const gatherer *from, stki_rows rows, size_t plane, int64_t first)
{
    const stki_axis *down = &from->view->rows;
    const stki_axis *across = &from->view->columns;
    int64_t stride = stki_row_stride(from->source);
    int64_t row = (int64_t)plane * from->source->height + down->source_start + down->pixels.first +
                  (down->pixels.mirrored ? down->pixels.count - 1 - first : first);
    int64_t column = across->source_start + across->pixels.first;
    rows.source = from->source->data + row * stride + column * (int64_t)rows.pixel_size;
    rows.source_stride = down->pixels.mirrored ? -stride : stride;
    if (across->pixels.mirrored) {
        from->kernels->mirror(&rows);
    } else {
        stki_copy_rows(&rows);
    }
}

static void pad(const gatherer *from, uint8_t *target, size_t plane, size_t size)
{
    const stki_padding *padding = &from->view->padding;
    if (padding->size == 0) {
        memset(target, 0, size);
        return;
    }
    size_t each = padding->size < from->pixel_size ? padding->size : from->pixel_size;
    stki_fill(target, padding->elements + plane * each % padding->size, each, size / each);
}

/* The view's rows from `top` to `bottom`, in the source's format. The strips of a view go into one
 * target in order, so the padding at the sides stays from the first. */
static void gather(const gatherer *from, strip target, int64_t top, int64_t bottom)
{
    const stki_axis *down = &from->view->rows;
    const stki_axis *across = &from->view->columns;
    int64_t pixel_size = (int64_t)from->pixel_size;
    int64_t target_stride = across->size * pixel_size;
    int64_t first = stki_max(top, down->before);
    int64_t count = stki_min(bottom, down->before + down->pixels.count) - first;
    for (size_t plane = 0; plane < stki_plane_count(&from->source->format); plane++) {
        uint8_t *data = target.data + plane * target.plane_stride;
        if (count < bottom - top || (top == 0 && across->pixels.count < across->size)) {
            pad(from, data, plane, (size_t)((bottom - top) * target_stride));
        }
        if (count <= 0 || across->pixels.count == 0) {
            continue;
        }
        const stki_rows rows = {
            .target = data + (first - top) * target_stride + across->before * pixel_size,
            .target_stride = target_stride,
            .count = (size_t)count,
            .width = (size_t)across->pixels.count,
            .pixel_size = from->pixel_size,
        };
        if (from->resizes) {
            stki_resampler_rows(&from->resampler, &rows, plane, (size_t)(first - down->before));
        } else {
            move_rows(from, rows, plane, first - down->before);
        }
    }
}

/* ---- Rearranging ---- */

/* Planes in another order need no copy: they are just read in that order. */
static bool needs_rearranging(const stki_pixel_format *from, const stki_pixel_format *to)
{
    return from->channels > 1 &&
           (from->layout != to->layout || (from->bgr && from->layout == STK_HWC));
}

/* The first element of a channel, by its number in RGB order. */
static uint8_t *channel_of(strip pixels, const stki_pixel_format *format, size_t channel)
{
    size_t step = format->layout == STK_CHW ? pixels.plane_stride : stk_dtype_size(format->dtype);
    return pixels.data + stki_stored_channel(format, channel) * step;
}

static void rearrange(strip target, int32_t layout, strip source, const stki_pixel_format *from,
                      size_t count, const stki_image_kernels *kernels)
{
    const stki_pixel_format to = {
        .dtype = from->dtype, .layout = layout, .channels = from->channels};
    size_t size = stk_dtype_size(from->dtype);
    bool is_rgb = size == 1 && from->channels == STKI_RGB;
    if (is_rgb && from->layout == STK_HWC && layout == STK_CHW) {
        uint8_t *planes[STKI_RGB];
        for (size_t channel = 0; channel < STKI_RGB; channel++) {
            planes[stki_stored_channel(from, channel)] = channel_of(target, &to, channel);
        }
        kernels->split(planes, source.data, count);
    } else if (is_rgb && from->layout == STK_CHW && layout == STK_HWC) {
        const uint8_t *const planes[] = {channel_of(source, from, 0), channel_of(source, from, 1),
                                         channel_of(source, from, 2)};
        kernels->merge(target.data, planes, count);
    } else if (from->layout == STK_CHW && layout == STK_CHW) {
        for (size_t channel = 0; channel < (size_t)from->channels; channel++) {
            memcpy(channel_of(target, &to, channel), channel_of(source, from, channel),
                   count * size);
        }
    } else {
        for (size_t channel = 0; channel < (size_t)from->channels; channel++) {
            stki_copy_spaced(channel_of(target, &to, channel), (ptrdiff_t)stki_pixel_size(&to),
                             channel_of(source, from, channel), (ptrdiff_t)stki_pixel_size(from),
                             count, size);
        }
    }
}

void stki_image_rearrange(const stki_image *target, const stki_image *source,
                          const stki_image_kernels *kernels)
{
    rearrange(strip_of(target, 0), target->format.layout, strip_of(source, 0), &source->format,
              (size_t)(source->height * source->width), kernels);
}

/* ---- Normalising ---- */

typedef struct normalizer {
    const stki_normalization *how;
    const gatherer *pixels;
    gatherer means;
    int64_t rows;         /* in a full strip */
    strip gathered;       /* unless the source is read as it is */
    strip rearranged;     /* if needed */
    strip gathered_means; /* if there is a mean image */
    bool streaming;
} normalizer;

static stk_status take_strip(strip *taken, const stki_pixel_format *format, int64_t pixels,
                             stk_call *call)
{
    taken->plane_stride = (size_t)pixels * stki_pixel_size(format);
    taken->data = stk_call_scratch(call, taken->plane_stride * stki_plane_count(format));
    return taken->data ? STK_OK : STK_E_NOMEM;
}

static stk_status start_normalizing(normalizer *work, const stki_pass *pass, stk_call *call)
{
    const stki_pixel_format *from = &work->pixels->source->format;
    int64_t width = pass->view.columns.size;
    int64_t row_size = width * from->channels * (int64_t)stk_dtype_size(from->dtype);
    /* Rows are resized in pairs. */
    work->rows = stki_min(stki_max(STRIP_SIZE / row_size / 2, 1) * 2, pass->view.rows.size);
    if (!stki_view_is_all_of(&pass->view, work->pixels->source)) {
        STKI_TRY(take_strip(&work->gathered, from, work->rows * width, call));
    }
    if (needs_rearranging(from, &work->how->format)) {
        stki_pixel_format between = work->how->format;
        between.dtype = from->dtype;
        STKI_TRY(take_strip(&work->rearranged, &between, work->rows * width, call));
    }
    const stki_image *mean_image = &work->how->mean_image;
    if (mean_image->data) {
        STKI_TRY(take_strip(&work->gathered_means, &mean_image->format, work->rows * width, call));
        return start_gathering(&work->means, mean_image, &pass->mean_view, work->pixels->kernels,
                               call);
    }
    return STK_OK;
}

/* Whether this strip and the one before are all padding, so that the buffers hold it already. */
static bool repeats_padding(const normalizer *work, int64_t top, int64_t bottom)
{
    const stki_axis *down = &work->pixels->view->rows;
    return top > 0 &&
           (bottom <= down->before || top - work->rows >= down->before + down->pixels.count);
}

static void normalize_strip(const normalizer *work, strip target, int64_t top, int64_t bottom)
{
    const stki_image_kernels *kernels = work->pixels->kernels;
    const stki_pixel_format *from = &work->pixels->source->format;
    const stki_pixel_format *to = &work->how->format;
    size_t count = (size_t)((bottom - top) * work->pixels->view->columns.size);
    strip gathered = work->gathered;
    bool is_ready = repeats_padding(work, top, bottom);
    if (!gathered.data) {
        gathered = strip_of(work->pixels->source, top);
    } else if (!is_ready) {
        gather(work->pixels, gathered, top, bottom);
    }
    if (to->dtype == STK_U8) {
        rearrange(target, to->layout, gathered, from, count, kernels);
        return;
    }
    if (work->rearranged.data && !is_ready) {
        rearrange(work->rearranged, to->layout, gathered, from, count, kernels);
    }
    const strip *means = &work->gathered_means;
    if (means->data) {
        gather(&work->means, *means, top, bottom);
    }
    for (size_t plane = 0; plane < stki_plane_count(to); plane++) {
        const stki_scaling scaling = {
            .mean = work->how->means + plane * work->how->period,
            .scale = work->how->scales + plane * work->how->period,
            .period = work->how->period,
            .mean_image = means->data ? (float *)(means->data + plane * means->plane_stride) : NULL,
            .source_type = from->dtype,
            .target_type = to->dtype,
            .streaming = work->streaming,
        };
        const uint8_t *source = work->rearranged.data
                                    ? work->rearranged.data + plane * work->rearranged.plane_stride
                                    : channel_of(gathered, from, plane);
        kernels->normalize(target.data + plane * target.plane_stride, source,
                           count * stki_interleaved_count(to), &scaling);
    }
}

/* To u8, a normalisation may have nothing to do. */
static bool only_gathers(const stki_pass *pass, const stki_pixel_format *from)
{
    return !pass->normalization || (pass->normalization->format.dtype == STK_U8 && !from->bgr &&
                                    !needs_rearranging(from, &pass->normalization->format));
}

stk_status stki_pass_render(const stki_pass *pass, const stki_image *source,
                            const stki_image *target, bool final, const stki_image_kernels *kernels,
                            stk_call *call, int32_t place)
{
    if (stki_pass_render_small(pass, source, target, kernels, stki_call_next_data(call, place))) {
        return STK_OK;
    }
    gatherer pixels;
    STKI_TRY(start_gathering(&pixels, source, &pass->view, kernels, call));
    strip whole = strip_of(target, 0);
    if (only_gathers(pass, &source->format)) {
        gather(&pixels, whole, 0, target->height);
        return STK_OK;
    }
    normalizer work = {
        .how = pass->normalization,
        .pixels = &pixels,
        .streaming = final && kernels->end_streaming &&
                     whole.plane_stride * stki_plane_count(&target->format) >= STREAMING_SIZE,
    };
    STKI_TRY(start_normalizing(&work, pass, call));
    for (int64_t top = 0; top < target->height; top += work.rows) {
        normalize_strip(&work, strip_of(target, top), top,
                        stki_min(top + work.rows, target->height));
    }
    if (work.streaming) {
        kernels->end_streaming();
    }
    return STK_OK;
}
