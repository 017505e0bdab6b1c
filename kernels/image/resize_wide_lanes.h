/* Resizing u16 and f32 pixels, written once for any width of vector. Each lane makes one sum, in
 * the reference's order. The file that includes this defines LANES and INLINE first. */
#ifndef STOKER_KERNELS_IMAGE_RESIZE_WIDE_LANES_H
#define STOKER_KERNELS_IMAGE_RESIZE_WIDE_LANES_H

#include <string.h>

#include "kernels/image/resize_wide.h"

enum {
    VECTORS = STKI_WIDE_BLOCK / LANES
};

typedef float reals __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t wholes __attribute__((vector_size(LANES * sizeof(int32_t))));
typedef uint16_t shorts __attribute__((vector_size(LANES * sizeof(uint16_t))));

INLINE size_t size_of(stk_dtype type)
{
    return type == STK_U16 ? sizeof(uint16_t) : sizeof(float);
}

INLINE reals load(const uint8_t *source, stk_dtype type)
{
    reals values;
    if (type == STK_F32) {
        memcpy(&values, source, sizeof values);
        return values;
    }
    shorts narrow;
    memcpy(&narrow, source, sizeof narrow);
    return __builtin_convertvector(__builtin_convertvector(narrow, wholes), reals);
}

INLINE void store(uint8_t *target, reals sums, stk_dtype type)
{
    if (type == STK_F32) {
        memcpy(target, &sums, sizeof sums);
        return;
    }
    wholes values = __builtin_convertvector(sums + 0.5F, wholes);
    values = (values & (values > 0)) | (values > UINT16_MAX);
    shorts narrow = __builtin_convertvector(values, shorts);
    memcpy(target, &narrow, sizeof narrow);
}

/* STKI_WIDE_BLOCK sums for one `output`, from rows of `stride` values. */
INLINE void sum_block(uint8_t *target, const uint8_t *source, size_t stride,
                      const stki_filter *filter, size_t output, stk_dtype from, stk_dtype to)
{
    const float *fractions = filter->fractions + output * filter->stride;
    reals sums[VECTORS] = {0};
    for (int32_t tap = 0; tap < filter->taps[output]; tap++) {
        const uint8_t *row = source + stki_wide_pixel(filter, output, tap) * stride * size_of(from);
        for (size_t vector = 0; vector < VECTORS; vector++) {
            sums[vector] += fractions[tap] * load(row + vector * LANES * size_of(from), from);
        }
    }
    for (size_t vector = 0; vector < VECTORS; vector++) {
        store(target + vector * LANES * size_of(to), sums[vector], to);
    }
}

/* The last block overlaps the one before. */
INLINE void down(uint8_t *target, const uint8_t *source, size_t count, const stki_filter *filter,
                 size_t y, stk_dtype type)
{
    for (size_t next = 0; next < count; next += STKI_WIDE_BLOCK) {
        size_t first = next + STKI_WIDE_BLOCK <= count ? next : count - STKI_WIDE_BLOCK;
        size_t offset = first * size_of(type);
        sum_block(target + offset, source + offset, count, filter, y, type, type);
    }
}

INLINE void resize_vertical(void *target, const void *source, size_t count,
                            const stki_filter *filter, size_t y, stk_dtype type)
{
    if (count < STKI_WIDE_BLOCK) {
        stki_resize_wide_vertical_c(target, source, count, filter, y, type);
    } else if (type == STK_U16) {
        down(target, source, count, filter, y, STK_U16);
    } else {
        down(target, source, count, filter, y, STK_F32);
    }
}

/* The rows are transposed into `room`, so that the sums across them lie side by side too. */
INLINE void across(stki_rows rows, const stki_filter *filter, float *room, stk_dtype type)
{
    const size_t size = size_of(type);
    const size_t channels = rows.pixel_size / size;
    for (size_t at = 0, end = filter->span * channels; at < end; at++) {
        for (ptrdiff_t row = 0; row < STKI_WIDE_BLOCK; row++) {
            room[at * STKI_WIDE_BLOCK + (size_t)row] =
                stki_wide_load(rows.source + row * rows.source_stride, at, type);
        }
    }
    for (size_t x = 0; x < filter->count; x++) {
        for (size_t channel = 0; channel < channels; channel++, rows.target += size) {
            uint8_t column[STKI_WIDE_BLOCK * sizeof(float)];
            sum_block(column, (const uint8_t *)(room + channel * STKI_WIDE_BLOCK),
                      channels * STKI_WIDE_BLOCK, filter, x, STK_F32, type);
            for (ptrdiff_t row = 0; row < STKI_WIDE_BLOCK; row++) {
                memcpy(rows.target + row * rows.target_stride, column + (size_t)row * size, size);
            }
        }
    }
}

INLINE void resize_horizontal(const stki_rows *rows, const stki_filter *filter, float *room,
                              stk_dtype type)
{
    if (rows->count < STKI_WIDE_BLOCK) {
        stki_resize_wide_horizontal_c(rows, filter, room, type);
    } else if (type == STK_U16) {
        across(*rows, filter, room, STK_U16);
    } else {
        across(*rows, filter, room, STK_F32);
    }
}

#endif
