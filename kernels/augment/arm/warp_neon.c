/* Reading pixels along a line. */
#include "kernels/augment/arm/arm.h"
#include "kernels/image/arm/sums.h"

enum {
    BLOCK_PIXELS = PIXELS,
    /* The bits of fraction after both directions. Narrowing takes 16, and then the rest. */
    SUM_BITS = 2 * STKI_WARP_WEIGHT_BITS - STKI_WARP_ROW_SHIFT
};

INLINE int16x8_t upper_halves(int32x4_t first, int32x4_t second)
{
    return vuzp2q_s16(vreinterpretq_s16_s32(first), vreinterpretq_s16_s32(second));
}

/* ---- Any line ---- */

INLINE int16x4_t weigh_row(const uint8_t *row, int16x4_t across, int taps,
                           const pixel_orders *orders)
{
    return vshrn_n_s32(weigh_pixels(NULL, row, across, (size_t)taps, orders), STKI_WARP_ROW_SHIFT);
}

INLINE int32x4_t interpolate(const stki_path *path, size_t channels, int taps,
                             const pixel_orders *orders)
{
    const uint8_t *corner = stki_first_tap(path, path->x, path->y, channels);
    const ptrdiff_t stride = path->stride;
    const int16x4_t across = vld1_s16(stki_weights_at(path->x, taps));
    const int16x4_t down = vld1_s16(stki_weights_at(path->y, taps));
    int32x4_t sum = vmull_lane_s16(weigh_row(corner, across, taps, orders), down, 0);
    sum = vmlal_lane_s16(sum, weigh_row(corner + stride, across, taps, orders), down, 1);
    if (taps == STKI_CUBIC_TAPS) {
        sum = vmlal_lane_s16(sum, weigh_row(corner + 2 * stride, across, taps, orders), down, 2);
        sum = vmlal_lane_s16(sum, weigh_row(corner + 3 * stride, across, taps, orders), down, 3);
    }
    return sum;
}

INLINE void sample_any(uint8_t *target, size_t count, stki_path path, size_t channels, int taps)
{
    const pixel_orders orders = orders_for(channels);
    for (size_t next = 0; next < count; next += PIXELS) {
        size_t at = block_start(next, PIXELS, count);
        stki_path point = path;
        point.x += (int64_t)at * path.step_x;
        point.y += (int64_t)at * path.step_y;
        int32x4_t sums[PIXELS];
        UNROLL
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            sums[pixel] = interpolate(&point, channels, taps, &orders);
            point.x += path.step_x;
            point.y += path.step_y;
        }
        uint8x8_t low = vqshrun_n_s16(upper_halves(sums[0], sums[1]), SUM_BITS - 16);
        uint8x16_t pixels = vqshrun_high_n_s16(low, upper_halves(sums[2], sums[3]), SUM_BITS - 16);
        store_pixels(target + at * channels, pixels, channels, &orders);
    }
}

/* ---- Along a row, with a fraction in only one direction: shifts, and shears across. Every byte
 * then has the same weights, for taps that lie `spacing` bytes apart. ---- */

INLINE int16x8_t truncate_sums(int32x4_t first, int32x4_t second)
{
    return vshrn_high_n_s32(vshrn_n_s32(first, STKI_WARP_WEIGHT_BITS), second,
                            STKI_WARP_WEIGHT_BITS);
}

INLINE void sample_shifted(uint8_t *target, size_t size, const uint8_t *source, ptrdiff_t spacing,
                           const int16_t *weights, int taps)
{
    const int16_t own[] = {weights[0], weights[1], weights[2], weights[3]};
    for (size_t next = 0; next < size; next += BYTES) {
        size_t at = block_start(next, BYTES, size);
        int32x4_t sums[4];
        UNROLL
        for (int tap = 0; tap < taps; tap++) {
            weigh_bytes(sums, vld1q_u8(source + at + tap * spacing), own[tap], tap == 0);
        }
        vst1q_u8(target + at,
                 clamp_to_bytes(truncate_sums(sums[0], sums[1]), truncate_sums(sums[2], sums[3])));
    }
}

#define HELPER INLINE
#include "kernels/augment/line_lanes.h"

void stki_sample_neon(uint8_t *target, size_t count, const stki_path *path)
{
    sample_line(target, count, path);
}
