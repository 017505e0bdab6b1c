/* Resizing to the nearest pixel, at either width of vector. One permutation makes a vector of the
 * target from two of the source, and serves every row. The file that includes this defines INLINE,
 * `vector` and permute(). */
#ifndef STOKER_KERNELS_IMAGE_PICK_LANES_H
#define STOKER_KERNELS_IMAGE_PICK_LANES_H

#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"

enum {
    BYTES = sizeof(vector),
    WINDOW = 2 * BYTES,
    /* As many rows as stay in the cache while the work goes across them. */
    BAND = 64
};

INLINE vector load(const void *from)
{
    vector loaded;
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

/* Gives where in a source row the window for the bytes from `at` starts, or -1 if none has all. */
INLINE int64_t plan(vector *order, const stki_filter *across, size_t pixel_size, size_t at)
{
    const int32_t *places = across->starts + at / pixel_size;
    int64_t left = places[0];
    int64_t right = across->starts[(at + BYTES - 1) / pixel_size];
    int64_t window = stki_min(stki_min(left, right) * (int64_t)pixel_size,
                              (int64_t)(across->span * pixel_size) - WINDOW);
    if ((stki_max(left, right) + 1) * (int64_t)pixel_size > window + WINDOW) {
        return -1;
    }
    uint8_t bytes[BYTES];
    size_t within = at % pixel_size;
    for (size_t index = 0; index < BYTES; index++) {
        bytes[index] = (uint8_t)((size_t)*places * pixel_size + within - (size_t)window);
        if (++within == pixel_size) {
            within = 0;
            places++;
        }
    }
    *order = load(bytes);
    return window;
}

/* False, with the rows unfinished, if they are too short or shrink too much. */
INLINE bool pick_rows(const stki_rows *given, const int32_t *down, const stki_filter *across)
{
    const stki_rows rows = *given;
    size_t size = rows.width * rows.pixel_size;
    if (size < BYTES || across->span * rows.pixel_size < WINDOW) {
        return false;
    }
    for (ptrdiff_t top = 0; top < (ptrdiff_t)rows.count; top += BAND) {
        ptrdiff_t bottom = stki_min(top + BAND, (int64_t)rows.count);
        for (size_t next = 0; next < size; next += BYTES) {
            size_t at = next + BYTES <= size ? next : size - BYTES;
            vector order;
            int64_t window = plan(&order, across, rows.pixel_size, at);
            if (window < 0) {
                return false;
            }
#pragma GCC unroll 4
            for (ptrdiff_t y = top; y < bottom; y++) {
                const uint8_t *source = rows.source + window + down[y] * rows.source_stride;
                vector picked = permute(load(source), load(source + BYTES), order);
                memcpy(rows.target + at + y * rows.target_stride, &picked, sizeof picked);
            }
        }
    }
    return true;
}

#endif
