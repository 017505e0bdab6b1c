#include <stdlib.h>

#include "kernels/png/kernels.h"

#define INLINE static inline __attribute__((always_inline))

/* The neighbour that is nearest to left + up - corner. */
INLINE int paeth(int left, int up, int corner)
{
    int to_left = abs(up - corner);
    int to_up = abs(left - corner);
    int to_corner = abs(left + up - 2 * corner);
    int nearer = to_up < to_left ? up : left;
    return to_corner < (to_up < to_left ? to_up : to_left) ? corner : nearer;
}

INLINE int predict(int filter, int left, int up, int corner)
{
    switch (filter) {
    case STKI_PNG_NONE:
        return 0;
    case STKI_PNG_SUB:
        return left;
    case STKI_PNG_UP:
        return up;
    case STKI_PNG_AVERAGE:
        return (left + up) / 2;
    default:
        return paeth(left, up, corner);
    }
}

/* With constant `channels` and `filter`, the pixel to the left stays in registers. */
INLINE void undo_filter(uint8_t *restrict line, const uint8_t *row, const uint8_t *above,
                        size_t width, size_t channels, int filter)
{
    size_t kept = stki_png_without_alpha(channels);
    int left[3] = {0};
    int corner[3] = {0};
    for (size_t x = 0; x < width; x++, line += kept, above += kept, row += channels) {
#pragma GCC unroll 3
        for (size_t channel = 0; channel < kept; channel++) {
            int up = above[channel];
            int guess = predict(filter, left[channel], up, corner[channel]);
            left[channel] = line[channel] = (uint8_t)(row[channel] + guess);
            corner[channel] = up;
        }
    }
}

INLINE void undo_row(uint8_t *restrict line, const uint8_t *row, const uint8_t *above, size_t width,
                     size_t channels)
{
    switch (*row++) {
    case STKI_PNG_NONE:
        undo_filter(line, row, above, width, channels, STKI_PNG_NONE);
        break;
    case STKI_PNG_SUB:
        undo_filter(line, row, above, width, channels, STKI_PNG_SUB);
        break;
    case STKI_PNG_UP:
        undo_filter(line, row, above, width, channels, STKI_PNG_UP);
        break;
    case STKI_PNG_AVERAGE:
        undo_filter(line, row, above, width, channels, STKI_PNG_AVERAGE);
        break;
    default:
        undo_filter(line, row, above, width, channels, STKI_PNG_PAETH);
    }
}

void stki_unfilter_c(const stki_png_band *band)
{
    for (int number = 0; number < band->count; number++) {
        uint8_t *line = band->lines[number];
        const uint8_t *row = band->filtered + (size_t)number * band->stride;
        const uint8_t *above = number > 0 ? band->lines[number - 1] : band->above;
        if (band->channels == 1) {
            undo_row(line, row, above, band->width, 1);
        } else if (band->channels == 2) {
            undo_row(line, row, above, band->width, 2);
        } else if (band->channels == 3) {
            undo_row(line, row, above, band->width, 3);
        } else {
            undo_row(line, row, above, band->width, 4);
        }
    }
}
