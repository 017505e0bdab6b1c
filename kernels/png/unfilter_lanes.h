/* A pixel needs the one to its left, so a row is a serial chain. But a row that lags one pixel
 * behind the row above has all that it needs, so four rows advance together: one in each 32-bit
 * lane.
 *
 * The file that includes this defines `bytes`, a vector of 16; LANES_INLINE; and these:
 *   lesser(), greater(), excess()  the minimum, the maximum, and the difference or else 0
 *   mean()                         rounded down
 *   pick(values, places)           a place of NOWHERE gives 0
 *   shift_in(first, values)        the last lane of `first`, and the first three of `values`
 *   transpose(vectors)             of four by four lanes */
#ifndef STOKER_KERNELS_PNG_UNFILTER_LANES_H
#define STOKER_KERNELS_PNG_UNFILTER_LANES_H

#include <stdbool.h>
#include <string.h>

#include "kernels/png/kernels.h"

enum {
    LANES = STKI_PNG_BAND_ROWS,
    NOWHERE = 0x80
};

typedef uint32_t words __attribute__((vector_size(16)));

typedef struct wave {
    /* Which neighbours each lane gives to Paeth. With the others at zero, that is every filter
     * but the average. */
    bytes takes_left;
    bytes takes_up;
    bytes takes_corner;
    bytes takes_mean;
    /* The step before: its results, and the pixels above them. */
    bytes left;
    bytes corner;
} wave;

LANES_INLINE bytes load(const uint8_t *source)
{
    bytes values;
    memcpy(&values, source, sizeof values);
    return values;
}

/* The places that give each of four dense pixels a lane. */
LANES_INLINE bytes spreading(size_t channels)
{
    return (bytes)((words){0, 1, 2, 3} * (uint32_t)(channels * 0x01010101U) + 0x03020100U);
}

/* The estimate is left + up - corner. It is nearest to the lower neighbour if the corner is at
 * least twice as far above that as below the higher one, and the other way round. */
LANES_INLINE bytes add_paeth(bytes sum, bytes left, bytes up, bytes corner)
{
    bytes rise = excess(greater(left, up), corner);
    bytes fall = excess(corner, lesser(left, up));
    bytes rises = (bytes)(fall <= excess(rise, fall));
    bytes falls = (bytes)(rise <= excess(fall, rise));
    return sum + corner + (rise & rises) - (fall & falls);
}

/* The last lane of `above` is the pixel above the first row's. */
LANES_INLINE bytes step(wave *front, bytes filtered, bytes above)
{
    bytes up = shift_in(above, front->left);
    bytes sum = filtered + (mean(front->left, up) & front->takes_mean);
    front->left = add_paeth(sum, front->left & front->takes_left, up & front->takes_up,
                            front->corner & front->takes_corner);
    front->corner = up;
    return front->left;
}

LANES_INLINE wave start_wave(words filters)
{
    bytes is_paeth = (bytes)(filters == STKI_PNG_PAETH);
    return (wave){.takes_left = is_paeth | (bytes)(filters == STKI_PNG_SUB),
                  .takes_up = is_paeth | (bytes)(filters == STKI_PNG_UP),
                  .takes_corner = is_paeth,
                  .takes_mean = (bytes)(filters == STKI_PNG_AVERAGE)};
}

LANES_INLINE void run_wave(const stki_png_band band, words filters)
{
    static const bytes packings[] = {{0, 4, 8, 12}, {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14}};
    const size_t kept = stki_png_without_alpha(band.channels);
    const bytes packing = packings[kept > 1];
    const bytes from_above = spreading(kept);
    /* A row that has yet to start must give zeros, as the pixels left of the image are. */
    bytes from_rows[LANES];
    for (uint32_t row = 0; row < LANES; row++) {
        from_rows[row] = spreading(band.channels) | ((bytes)((words){0, 1, 2, 3} < row) & NOWHERE);
    }
    wave front = start_wave(filters);
    for (size_t x = 0; x < band.width + LANES - 1; x += LANES) {
        bytes block[LANES];
#pragma GCC unroll 4
        for (size_t row = 0; row < LANES; row++) {
            const uint8_t *start = band.filtered + 1 + row * (band.stride - band.channels);
            block[row] = pick(load(start + x * band.channels), from_rows[row]);
            from_rows[row] = from_rows[0];
        }
        transpose(block);
        words above = (words)pick(load(band.above + x * kept), from_above);
#pragma GCC unroll 4
        for (size_t column = 0; column < LANES; column++) {
            block[column] = step(&front, block[column], (bytes)((words){0} + above[column]));
        }
        transpose(block);
#pragma GCC unroll 4
        for (size_t row = 0; row < LANES; row++) {
            bytes dense = pick(block[row], packing);
            memcpy(band.lines[row] - row * kept + x * kept, &dense, sizeof dense);
        }
    }
}

LANES_INLINE void unfilter(const stki_png_band *band)
{
    words filters = {0};
    bool is_serial = false;
    for (int row = 0; row < band->count; row++) {
        filters[row] = band->filtered[(size_t)row * band->stride];
        is_serial |= filters[row] != STKI_PNG_NONE && filters[row] != STKI_PNG_UP;
    }
    if (is_serial && band->count == LANES) {
        run_wave(*band, filters);
    } else {
        stki_unfilter_c(band);
    }
}

#endif
