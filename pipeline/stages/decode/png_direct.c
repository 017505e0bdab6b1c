#include "pipeline/stages/decode/png_direct.h"

#ifdef STKI_WITH_DEFLATE

#include <stdlib.h>
#include <string.h>

#include <libdeflate.h>

#include "kernels/image/kernels.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    FILTER_NONE,
    FILTER_SUB,
    FILTER_UP,
    FILTER_AVERAGE,
    FILTER_PAETH
};

enum {
    MOST_CHANNELS = 4
};

/* The neighbour that is nearest to left + up - corner. */
INLINE int paeth(int left, int up, int corner)
{
    int to_left = abs(up - corner);
    int to_up = abs(left - corner);
    int to_corner = abs(left + up - 2 * corner);
    int nearer = to_up < to_left ? up : left;
    return to_corner < (to_up < to_left ? to_up : to_left) ? corner : nearer;
}

/* With constant arguments, the pixel to the left stays in registers. */
INLINE void undo_from_left(uint8_t *restrict row, const uint8_t *above, size_t size,
                           size_t channels, int filter)
{
    int left[MOST_CHANNELS] = {0};
    int corner[MOST_CHANNELS] = {0};
    for (size_t at = 0; at < size; at += channels) {
#pragma GCC unroll 4
        for (size_t channel = 0; channel < channels; channel++) {
            int up = above[at + channel];
            int guess = filter == FILTER_SUB       ? left[channel]
                        : filter == FILTER_AVERAGE ? (left[channel] + up) / 2
                                                   : paeth(left[channel], up, corner[channel]);
            left[channel] = row[at + channel] = (uint8_t)(row[at + channel] + guess);
            corner[channel] = up;
        }
    }
}

INLINE void undo_filter(uint8_t *restrict row, const uint8_t *above, size_t size, size_t channels,
                        int filter)
{
    if (filter == FILTER_UP) {
        for (size_t at = 0; at < size; at++) {
            row[at] = (uint8_t)(row[at] + above[at]);
        }
    } else if (filter == FILTER_SUB) {
        undo_from_left(row, above, size, channels, FILTER_SUB);
    } else if (filter == FILTER_AVERAGE) {
        undo_from_left(row, above, size, channels, FILTER_AVERAGE);
    } else if (filter == FILTER_PAETH) {
        undo_from_left(row, above, size, channels, FILTER_PAETH);
    }
}

/* Each row starts with the number of its filter. A row of zeros lies before the first. */
INLINE bool undo_filters(const stki_image_file *file, uint8_t *rows, size_t channels,
                         uint8_t *pixels)
{
    size_t width = (size_t)file->width;
    size_t stride = 1 + width * channels;
    size_t kept = channels < STKI_RGB ? 1 : STKI_RGB;
    for (int64_t y = 0; y < file->height; y++, rows += stride, pixels += width * kept) {
        if (*rows > FILTER_PAETH) {
            return false;
        }
        undo_filter(rows + 1, rows + 1 - stride, stride - 1, channels, *rows);
        if (kept == channels) {
            memcpy(pixels, rows + 1, stride - 1);
        } else {
            stki_copy_spaced(pixels, (ptrdiff_t)kept, rows + 1, (ptrdiff_t)channels, width, kept);
        }
    }
    return true;
}

bool stki_png_decode_directly(const stki_image_file *file, const uint8_t *stream, size_t size,
                              int channels, uint8_t *pixels, stki_arena *scratch)
{
    size_t stride = 1 + (size_t)file->width * (size_t)channels;
    if ((size_t)file->height > STKI_LARGEST_DIRECT_PNG / stride) {
        return false;
    }
    size_t total = stride * (size_t)file->height;
    uint8_t *zeros = stki_arena_take(scratch, stride + total);
    *file->inflater = *file->inflater ? *file->inflater : libdeflate_alloc_decompressor();
    if (!zeros || !*file->inflater ||
        libdeflate_zlib_decompress(*file->inflater, stream, size, zeros + stride, total, NULL) !=
            LIBDEFLATE_SUCCESS) {
        return false;
    }
    uint8_t *rows = (uint8_t *)memset(zeros, 0, stride) + stride;
    switch (channels) {
    case 1:
        return undo_filters(file, rows, 1, pixels);
    case 2:
        return undo_filters(file, rows, 2, pixels);
    case STKI_RGB:
        return undo_filters(file, rows, STKI_RGB, pixels);
    default:
        return undo_filters(file, rows, MOST_CHANNELS, pixels);
    }
}

void stki_png_free_inflater(void *inflater)
{
    libdeflate_free_decompressor(inflater);
}

#else

/* NOLINTNEXTLINE(readability-non-const-parameter): the other form writes them. */
bool stki_png_decode_directly(const stki_image_file *file, const uint8_t *stream, size_t size,
                              int channels, uint8_t *pixels, stki_arena *scratch)
{
    (void)file, (void)stream, (void)size, (void)channels, (void)pixels, (void)scratch;
    return false;
}

void stki_png_free_inflater(void *inflater)
{
    (void)inflater;
}

#endif
