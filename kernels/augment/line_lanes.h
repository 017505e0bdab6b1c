/* Chooses the loop that reads pixels along a line, for any kind of vector. The file that includes
 * this defines:
 *
 *   HELPER              how a function is declared so that it is inlined
 *   sample_shifted()    for at least BYTES bytes of a row, which all have the same weights
 *   sample_any()        for at least BLOCK_PIXELS pixels of any line */
#ifndef STOKER_KERNELS_AUGMENT_LINE_LANES_H
#define STOKER_KERNELS_AUGMENT_LINE_LANES_H

#include "kernels/augment/kernels.h"

HELPER void sample_with(uint8_t *target, size_t count, const stki_path *path, int taps)
{
    const size_t size = count * path->channels;
    const ptrdiff_t pixel_size = (ptrdiff_t)path->channels;
    const uint8_t *corner = stki_first_tap(path, path->x, path->y, path->channels);
    const int16_t *across = stki_weights_at(path->x, taps);
    const int16_t *down = stki_weights_at(path->y, taps);
    /* With no fraction, this tap has all of the weight. */
    const ptrdiff_t own = taps / 2 - 1;
    bool is_row =
        path->step_x == INT64_C(1) << STKI_POSITION_BITS && path->step_y == 0 && size >= BYTES;
    if (is_row && down == stki_weights_at(0, taps)) {
        sample_shifted(target, size, corner + own * path->stride, pixel_size, across, taps);
    } else if (is_row && across == stki_weights_at(0, taps)) {
        sample_shifted(target, size, corner + own * pixel_size, path->stride, down, taps);
    } else if (count >= BLOCK_PIXELS && path->channels == STKI_RGB) {
        sample_any(target, count, *path, STKI_RGB, taps);
    } else if (count >= BLOCK_PIXELS && path->channels == 1) {
        sample_any(target, count, *path, 1, taps);
    } else {
        stki_sample_c(target, count, path);
    }
}

/* The nearest pixel is only a copy, which vectors cannot speed up. */
HELPER void sample_line(uint8_t *target, size_t count, const stki_path *path)
{
    if (path->taps == STKI_CUBIC_TAPS) {
        sample_with(target, count, path, STKI_CUBIC_TAPS);
    } else if (path->taps == STKI_LINEAR_TAPS) {
        sample_with(target, count, path, STKI_LINEAR_TAPS);
    } else {
        stki_sample_c(target, count, path);
    }
}

#endif
