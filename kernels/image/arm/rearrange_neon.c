#include "kernels/image/arm/arm.h"
#include "kernels/image/arm/vector.h"

/* The pixels of a vector in reverse. RGB is taken apart into planes, and so has a size of 1. */
INLINE uint8x16_t reverse_order(uint8_t size)
{
    const uint8x16_t backward = {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
    return backward ^ (uint8_t)(size - 1);
}

INLINE void mirror_block(uint8_t *target, const uint8_t *source, uint8x16_t order, bool is_rgb)
{
    if (!is_rgb) {
        vst1q_u8(target, vqtbl1q_u8(vld1q_u8(source), order));
        return;
    }
    uint8x16x3_t planes = vld3q_u8(source);
    UNROLL
    for (size_t channel = 0; channel < STKI_RGB; channel++) {
        planes.val[channel] = vqtbl1q_u8(planes.val[channel], order);
    }
    vst3q_u8(target, planes);
}

INLINE void mirror(stki_rows rows, bool is_rgb)
{
    const uint8x16_t order = reverse_order(is_rgb ? 1 : (uint8_t)rows.pixel_size);
    const size_t block = is_rgb ? STKI_RGB * BYTES : BYTES;
    const size_t last = rows.width * rows.pixel_size - block;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows.count; row++) {
        uint8_t *target = rows.target + row * rows.target_stride;
        const uint8_t *source = rows.source + row * rows.source_stride;
        for (size_t at = 0; at < last; at += block) {
            mirror_block(target + at, source + last - at, order, is_rgb);
        }
        mirror_block(target + last, source, order, is_rgb);
    }
}

void stki_mirror_neon(const stki_rows *rows)
{
    if (rows->pixel_size == STKI_RGB && rows->width >= BYTES) {
        mirror(*rows, true);
    } else if (BYTES % rows->pixel_size == 0 && rows->width * rows->pixel_size >= BYTES) {
        mirror(*rows, false);
    } else {
        stki_mirror_c(rows);
    }
}

void stki_split_neon(uint8_t *const planes[STKI_RGB], const uint8_t *pixels, size_t count)
{
    if (count < BYTES) {
        stki_split_c(planes, pixels, count);
        return;
    }
    uint8_t *const own[] = {planes[0], planes[1], planes[2]};
    for (size_t next = 0; next < count; next += BYTES) {
        size_t at = block_start(next, BYTES, count);
        uint8x16x3_t colors = vld3q_u8(pixels + at * STKI_RGB);
        UNROLL
        for (size_t channel = 0; channel < STKI_RGB; channel++) {
            vst1q_u8(own[channel] + at, colors.val[channel]);
        }
    }
}

void stki_merge_neon(uint8_t *pixels, const uint8_t *const planes[STKI_RGB], size_t count)
{
    if (count < BYTES) {
        stki_merge_c(pixels, planes, count);
        return;
    }
    const uint8_t *const own[] = {planes[0], planes[1], planes[2]};
    for (size_t next = 0; next < count; next += BYTES) {
        size_t at = block_start(next, BYTES, count);
        uint8x16x3_t colors = {
            {vld1q_u8(own[0] + at), vld1q_u8(own[1] + at), vld1q_u8(own[2] + at)}};
        vst3q_u8(pixels + at * STKI_RGB, colors);
    }
}
