#include "pipeline/stages/decode/png_direct.h"

#ifdef STKI_WITH_DEFLATE

#include <string.h>

#include <libdeflate.h>

#include "kernels/image/kernels.h"
#include "kernels/png/kernels.h"
#include "lib/base/arith.h"

/* NULL if the data is bad, or with no memory. */
static const uint8_t *inflate_rows(const stki_image_file *file, const stki_png_data *data,
                                   size_t stride, stki_arena *scratch)
{
    size_t total = stride * (size_t)file->height;
    uint8_t *rows = stki_arena_take(scratch, total + STKI_PNG_MARGIN);
    *file->inflater = *file->inflater ? *file->inflater : libdeflate_alloc_decompressor();
    if (!rows || !*file->inflater ||
        libdeflate_zlib_decompress(*file->inflater, data->stream, data->size, rows, total, NULL) !=
            LIBDEFLATE_SUCCESS) {
        return NULL;
    }
    for (size_t at = 0; at < total; at += stride) {
        if (rows[at] > STKI_PNG_PAETH) {
            return NULL;
        }
    }
    return rows;
}

static bool take_lines(stki_png_band *band, stki_arena *scratch)
{
    size_t size = band->width * stki_png_without_alpha(band->channels) + 2 * STKI_PNG_MARGIN;
    uint8_t *memory = stki_arena_take(scratch, (1 + STKI_PNG_BAND_ROWS) * size);
    if (!memory) {
        return false;
    }
    band->above = (uint8_t *)memset(memory, 0, size) + STKI_PNG_MARGIN;
    for (size_t row = 0; row < STKI_PNG_BAND_ROWS; row++) {
        band->lines[row] = band->above + (1 + row) * size;
    }
    return true;
}

/* The nearest row at or above `top` that does not depend on the one before it. */
static int64_t find_first_row(const uint8_t *rows, size_t stride, int64_t top)
{
    while (top > 0 && rows[(size_t)top * stride] > STKI_PNG_SUB) {
        top--;
    }
    return top;
}

/* Gives the end of what it wrote. */
static uint8_t *copy_columns(uint8_t *pixels, const uint8_t *line, const stki_png_data *data,
                             stki_region region)
{
    size_t kept = stki_png_without_alpha(data->channels);
    size_t size = (size_t)region.width * kept;
    line += (size_t)region.left * kept;
    if (!data->palette) {
        return (uint8_t *)memcpy(pixels, line, size) + size;
    }
    for (size_t x = 0; x < size; x++, pixels += STKI_RGB) {
        memcpy(pixels, data->palette + (size_t)line[x] * STKI_RGB, STKI_RGB);
    }
    return pixels;
}

bool stki_png_decode_directly(const stki_image_file *file, const stki_png_data *data,
                              stki_region region, uint8_t *pixels, stki_arena *scratch)
{
    stki_png_band band = {.stride = 1 + (size_t)file->width * data->channels,
                          .channels = data->channels,
                          .width = (size_t)(region.left + region.width)};
    const uint8_t *rows = inflate_rows(file, data, band.stride, scratch);
    if (!rows || !take_lines(&band, scratch)) {
        return false;
    }
    stki_unfilter_fn *unfilter = stki_png_kernels_choose().unfilter;
    int64_t bottom = region.top + region.height;
    for (int64_t y = find_first_row(rows, band.stride, region.top); y < bottom; y += band.count) {
        band.filtered = rows + (size_t)y * band.stride;
        band.count = (int)stki_min(bottom - y, STKI_PNG_BAND_ROWS);
        unfilter(&band);
        for (int64_t row = stki_max(region.top - y, 0); row < band.count; row++) {
            pixels = copy_columns(pixels, band.lines[row], data, region);
        }
        uint8_t *last = band.lines[band.count - 1];
        band.lines[band.count - 1] = band.above;
        band.above = last;
    }
    return true;
}

void stki_png_free_inflater(void *inflater)
{
    libdeflate_free_decompressor(inflater);
}

#else

bool stki_png_decode_directly(const stki_image_file *file, const stki_png_data *data,
                              /* NOLINTNEXTLINE(readability-non-const-parameter): as above. */
                              stki_region region, uint8_t *pixels, stki_arena *scratch)
{
    (void)file, (void)data, (void)region, (void)pixels, (void)scratch;
    return false;
}

void stki_png_free_inflater(void *inflater)
{
    (void)inflater;
}

#endif
