#include "pipeline/stages/augment/effects.h"

#include <limits.h>
#include <string.h>

#include "lib/base/arith.h"

static void list_levels(uint8_t table[STKI_LEVELS])
{
    for (int level = 0; level < STKI_LEVELS; level++) {
        table[level] = (uint8_t)level;
    }
}

/* ---- Factors ---- */

static stk_status move_all_from(stki_canvas *canvas, uint8_t base, double factor)
{
    uint8_t table[STKI_LEVELS];
    uint8_t bases[STKI_LEVELS];
    list_levels(table);
    memset(bases, base, sizeof bases);
    canvas->kernels->enhance(table, bases, STKI_LEVELS, (float)factor);
    stki_canvas_map(canvas, table);
    return STK_OK;
}

stk_status stki_adjust_brightness(stki_canvas *canvas, double amount)
{
    return move_all_from(canvas, 0, amount);
}

/* For three channels. */
static stk_status find_grey(stki_canvas *canvas, const uint8_t **grey)
{
    STKI_TRY(stki_canvas_planes(canvas));
    canvas->kernels->grey(stki_canvas_spare_plane(canvas), canvas->planes, canvas->count);
    *grey = stki_canvas_spare_plane(canvas);
    return STK_OK;
}

stk_status stki_adjust_contrast(stki_canvas *canvas, double amount)
{
    stki_summary summary = STKI_NO_VALUES;
    if (canvas->channels == 1) {
        STKI_TRY(stki_canvas_summarize(canvas));
        summary = canvas->summaries[0];
    } else {
        const uint8_t *grey;
        STKI_TRY(find_grey(canvas, &grey));
        canvas->kernels->summarize(&summary, grey, canvas->count);
    }
    int64_t count = (int64_t)canvas->count;
    return move_all_from(canvas, (uint8_t)((2 * summary.sum + count) / (2 * count)), amount);
}

stk_status stki_adjust_saturation(stki_canvas *canvas, double amount)
{
    if (canvas->channels > 1) {
        const uint8_t *grey;
        STKI_TRY(find_grey(canvas, &grey));
        for (size_t channel = 0; channel < STKI_RGB; channel++) {
            canvas->kernels->enhance(canvas->planes[channel], grey, canvas->count, (float)amount);
        }
    }
    return STK_OK;
}

stk_status stki_grayscale(stki_canvas *canvas, double amount)
{
    (void)amount;
    if (canvas->channels > 1) {
        STKI_TRY(stki_canvas_planes(canvas));
        canvas->kernels->grey(canvas->planes[0], canvas->planes, canvas->count);
        memcpy(canvas->planes[1], canvas->planes[0], canvas->count);
        memcpy(canvas->planes[2], canvas->planes[0], canvas->count);
    }
    return STK_OK;
}

/* The border stays as it is. A row changes only once the row below it has been smoothed. */
stk_status stki_adjust_sharpness(stki_canvas *canvas, double amount)
{
    const stki_image *image = &canvas->image;
    if (stki_min(image->height, image->width) <= 2) {
        return STK_OK;
    }
    const size_t step = stki_pixel_size(&image->format);
    const size_t stride = (size_t)image->width * step;
    const size_t size = stride - 2 * step;
    const size_t rows = (size_t)image->height - 2;
    stki_canvas_settle(canvas);
    uint8_t *smoothed = stki_canvas_room(canvas, 2 * size);
    if (!smoothed) {
        return STK_E_NOMEM;
    }
    for (size_t plane = 0; plane < stki_plane_count(&image->format); plane++) {
        uint8_t *inside = image->data + plane * canvas->count + stride + step;
        for (size_t row = 0; row <= rows; row++) {
            if (row < rows) {
                canvas->kernels->smooth(smoothed + row % 2 * size, inside + row * stride, size,
                                        (ptrdiff_t)step, (ptrdiff_t)stride);
            }
            if (row > 0) {
                canvas->kernels->enhance(inside + (row - 1) * stride,
                                         smoothed + (row - 1) % 2 * size, size, (float)amount);
            }
        }
    }
    return STK_OK;
}

/* ---- Tables ---- */

stk_status stki_solarize(stki_canvas *canvas, double amount)
{
    uint8_t table[STKI_LEVELS];
    for (int level = 0; level < STKI_LEVELS; level++) {
        table[level] = (uint8_t)(level < amount ? level : UINT8_MAX - level);
    }
    stki_canvas_map(canvas, table);
    return STK_OK;
}

stk_status stki_solarize_add(stki_canvas *canvas, double amount)
{
    uint8_t table[STKI_LEVELS];
    list_levels(table);
    for (int level = 0; level < STKI_LEVELS / 2; level++) {
        table[level] = (uint8_t)stki_min(level + (int)amount, UINT8_MAX);
    }
    stki_canvas_map(canvas, table);
    return STK_OK;
}

stk_status stki_posterize(stki_canvas *canvas, double amount)
{
    const int lost_bits = CHAR_BIT - (int)amount;
    uint8_t table[STKI_LEVELS];
    for (int level = 0; level < STKI_LEVELS; level++) {
        table[level] = (uint8_t)(level >> lost_bits << lost_bits);
    }
    stki_canvas_map(canvas, table);
    return STK_OK;
}

/* ---- Tables from statistics ---- */

stk_status stki_equalize(stki_canvas *canvas, double amount)
{
    (void)amount;
    for (size_t channel = 0; channel < canvas->channels; channel++) {
        int64_t counts[STKI_LEVELS];
        STKI_TRY(stki_canvas_count_levels(canvas, channel, counts));
        int highest = UINT8_MAX;
        while (highest > 0 && counts[highest] == 0) {
            highest--;
        }
        const int64_t step = ((int64_t)canvas->count - counts[highest]) / UINT8_MAX;
        if (step == 0) {
            continue;
        }
        uint8_t table[STKI_LEVELS];
        int64_t below = step / 2;
        for (int level = 0; level < STKI_LEVELS; level++) {
            table[level] = (uint8_t)stki_min(below / step, UINT8_MAX);
            below += counts[level];
        }
        stki_canvas_map_channel(canvas, channel, table);
    }
    return STK_OK;
}

stk_status stki_autocontrast(stki_canvas *canvas, double amount)
{
    (void)amount;
    STKI_TRY(stki_canvas_summarize(canvas));
    for (size_t channel = 0; channel < canvas->channels; channel++) {
        const stki_summary *summary = &canvas->summaries[channel];
        const int spread = summary->greatest - summary->least;
        if (spread == 0 || spread == UINT8_MAX) {
            continue;
        }
        const double scale = (double)UINT8_MAX / spread;
        const double offset = -summary->least * scale;
        uint8_t table[STKI_LEVELS];
        for (int level = 0; level < STKI_LEVELS; level++) {
            table[level] = (uint8_t)stki_clamp((int64_t)(level * scale + offset), 0, UINT8_MAX);
        }
        stki_canvas_map_channel(canvas, channel, table);
    }
    return STK_OK;
}
