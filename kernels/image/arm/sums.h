/* Weighted sums of bytes, in 32 bits, for resizing and for warps. */
#ifndef STOKER_KERNELS_IMAGE_ARM_SUMS_H
#define STOKER_KERNELS_IMAGE_ARM_SUMS_H

#include "kernels/image/arm/vector.h"

/* ---- Down: every byte of a vector has the same weight. ---- */

INLINE void weigh_bytes(int32x4_t sums[4], uint8x16_t bytes, int16_t weight, bool is_first)
{
    UNROLL
    for (int half = 0; half < 2; half++, sums += 2) {
        int16x8_t words = words_of(bytes, half);
        int16x4_t low = vget_low_s16(words);
        sums[0] = is_first ? vmull_n_s16(low, weight) : vmlal_n_s16(sums[0], low, weight);
        sums[1] =
            is_first ? vmull_high_n_s16(words, weight) : vmlal_high_n_s16(sums[1], words, weight);
    }
}

/* ---- Across: a vector of sums is one pixel, of up to four channels. ---- */

enum {
    PIXELS = 4 /* in a vector of bytes */
};

typedef struct pixel_orders {
    uint8x16_t pairs[2]; /* widen pixels 0 and 1, or 2 and 3, to four words each */
    uint8x16_t dense;    /* closes the gaps between pixels of four bytes */
} pixel_orders;

INLINE pixel_orders orders_for(size_t channels)
{
    const uint16x8_t channel = {0, 1, 2, 3, 0, 1, 2, 3};
    const uint16x8_t pixel = {0, 0, 0, 0, 1, 1, 1, 1};
    const uint8x16_t place = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const uint8_t size = (uint8_t)channels;
    uint16x8_t first = pixel * size + channel + (NO_BYTE << 8);
    return (pixel_orders){
        {vreinterpretq_u8_u16(first), vreinterpretq_u8_u16(first + (uint16_t)(2 * size))},
        place / size * 4 + place % size,
    };
}

/* Weighs the two or four pixels at `source`, and adds `*before` if there is one. It reads a whole
 * vector. */
INLINE int32x4_t weigh_pixels(const int32x4_t *before, const uint8_t *source, int16x4_t weights,
                              size_t taps, const pixel_orders *orders)
{
    uint8x16_t bytes = vld1q_u8(source);
    int16x8_t pair = vreinterpretq_s16_u8(vqtbl1q_u8(bytes, orders->pairs[0]));
    int32x4_t sum = before ? vmlal_lane_s16(*before, vget_low_s16(pair), weights, 0)
                           : vmull_lane_s16(vget_low_s16(pair), weights, 0);
    sum = vmlal_high_lane_s16(sum, pair, weights, 1);
    if (taps > 2) {
        pair = vreinterpretq_s16_u8(vqtbl1q_u8(bytes, orders->pairs[1]));
        sum = vmlal_lane_s16(sum, vget_low_s16(pair), weights, 2);
        sum = vmlal_high_lane_s16(sum, pair, weights, 3);
    }
    return sum;
}

INLINE void store_pixels(uint8_t *target, uint8x16_t pixels, size_t channels,
                         const pixel_orders *orders)
{
    pixels = vqtbl1q_u8(pixels, orders->dense);
    if (channels == 3) {
        uint32_t last = vgetq_lane_u32(vreinterpretq_u32_u8(pixels), 2);
        vst1_u8(target, vget_low_u8(pixels));
        memcpy(target + WORDS, &last, sizeof last);
    } else {
        memcpy(target, &pixels, PIXELS * channels);
    }
}

#endif
