/* Kernels that only move bytes. */
#include <string.h>

#include "kernels/image/kernels.h"

static inline void copy_each(uint8_t *target, ptrdiff_t target_step, const uint8_t *source,
                             ptrdiff_t source_step, size_t count, size_t size)
{
    for (ptrdiff_t index = 0; index < (ptrdiff_t)count; index++) {
        memcpy(target + index * target_step, source + index * source_step, size);
    }
}

/* With a constant size, the compiler turns each memcpy() into a move or two. */
void stki_copy_spaced(uint8_t *target, ptrdiff_t target_step, const uint8_t *source,
                      ptrdiff_t source_step, size_t count, size_t size)
{
    switch (size) {
    case 1:
        copy_each(target, target_step, source, source_step, count, 1);
        break;
    case 2:
        copy_each(target, target_step, source, source_step, count, 2);
        break;
    case 3:
        copy_each(target, target_step, source, source_step, count, 3);
        break;
    case 4:
        copy_each(target, target_step, source, source_step, count, 4);
        break;
    default:
        copy_each(target, target_step, source, source_step, count, size);
    }
}

static inline void pick_each(uint8_t *restrict target, const uint8_t *source, const int32_t *places,
                             size_t count, size_t size)
{
#pragma GCC unroll 8
    for (size_t index = 0; index < count; index++) {
        memcpy(target + index * size, source + (size_t)places[index] * size, size);
    }
}

static void pick_row(uint8_t *target, const uint8_t *source, const int32_t *places, size_t count,
                     size_t size)
{
    switch (size) {
    case 1:
        pick_each(target, source, places, count, 1);
        break;
    case 2:
        pick_each(target, source, places, count, 2);
        break;
    case 3:
        pick_each(target, source, places, count, 3);
        break;
    case 4:
        pick_each(target, source, places, count, 4);
        break;
    case 8:
        pick_each(target, source, places, count, 8);
        break;
    default:
        pick_each(target, source, places, count, size);
    }
}

void stki_pick_c(const stki_rows *rows, const int32_t *down, const stki_filter *across)
{
    for (ptrdiff_t y = 0; y < (ptrdiff_t)rows->count; y++) {
        uint8_t *target = rows->target + y * rows->target_stride;
        if (y > 0 && down[y] == down[y - 1]) {
            memcpy(target, target - rows->target_stride, rows->width * rows->pixel_size);
        } else {
            pick_row(target, rows->source + down[y] * rows->source_stride, across->starts,
                     rows->width, rows->pixel_size);
        }
    }
}

void stki_copy_rows(const stki_rows *rows)
{
    size_t size = rows->width * rows->pixel_size;
    if (rows->target_stride == (ptrdiff_t)size && rows->source_stride == (ptrdiff_t)size) {
        memcpy(rows->target, rows->source, rows->count * size);
        return;
    }
    copy_each(rows->target, rows->target_stride, rows->source, rows->source_stride, rows->count,
              size);
}

void stki_mirror_c(const stki_rows *rows)
{
    ptrdiff_t step = (ptrdiff_t)rows->pixel_size;
    const uint8_t *last = rows->source + (rows->width - 1) * rows->pixel_size;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows->count; row++) {
        stki_copy_spaced(rows->target + row * rows->target_stride, step,
                         last + row * rows->source_stride, -step, rows->width, rows->pixel_size);
    }
}

void stki_split_c(uint8_t *const planes[STKI_RGB], const uint8_t *pixels, size_t count)
{
    for (size_t channel = 0; channel < STKI_RGB; channel++) {
        copy_each(planes[channel], 1, pixels + channel, STKI_RGB, count, 1);
    }
}

void stki_merge_c(uint8_t *pixels, const uint8_t *const planes[STKI_RGB], size_t count)
{
    for (size_t channel = 0; channel < STKI_RGB; channel++) {
        copy_each(pixels + channel, STKI_RGB, planes[channel], 1, count, 1);
    }
}
