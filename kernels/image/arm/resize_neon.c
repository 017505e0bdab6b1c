#include "kernels/image/arm/arm.h"
#include "kernels/image/arm/sums.h"

INLINE uint8x16_t round_to_bytes(const int32x4_t sums[4])
{
    uint16x8_t low =
        vqrshrun_high_n_s32(vqrshrun_n_s32(sums[0], STKI_WEIGHT_BITS), sums[1], STKI_WEIGHT_BITS);
    uint16x8_t high =
        vqrshrun_high_n_s32(vqrshrun_n_s32(sums[2], STKI_WEIGHT_BITS), sums[3], STKI_WEIGHT_BITS);
    return vqmovn_high_u16(vqmovn_u16(low), high);
}

/* ---- Down ---- */

enum {
    MOST_VECTORS = 3
};

/* Several vectors share the load of each weight, and the loop over the taps. */
INLINE void down(uint8_t *target, const uint8_t *source, size_t stride, const int16_t *weights,
                 size_t taps, size_t vectors)
{
    int32x4_t sums[MOST_VECTORS][4];
    UNROLL
    for (size_t part = 0; part < vectors; part++) {
        weigh_bytes(sums[part], vld1q_u8(source + part * BYTES), weights[0], true);
    }
    for (size_t tap = 1; tap < taps; tap++) {
        source += stride;
        UNROLL
        for (size_t part = 0; part < vectors; part++) {
            weigh_bytes(sums[part], vld1q_u8(source + part * BYTES), weights[tap], false);
        }
    }
    UNROLL
    for (size_t part = 0; part < vectors; part++) {
        vst1q_u8(target + part * BYTES, round_to_bytes(sums[part]));
    }
}

void stki_resize_vertical_neon(uint8_t *target, const uint8_t *source, size_t stride, size_t size,
                               const int16_t *weights, size_t taps)
{
    if (size < BYTES) {
        stki_resize_vertical_c(target, source, stride, size, weights, taps);
        return;
    }
    const size_t block = (size_t)MOST_VECTORS * BYTES;
    size_t next = 0;
    for (; next + block <= size; next += block) {
        down(target + next, source + next, stride, weights, taps, MOST_VECTORS);
    }
    for (; next < size; next += BYTES) {
        size_t at = block_start(next, BYTES, size);
        down(target + at, source + at, stride, weights, taps, 1);
    }
}

/* ---- Across. Every output takes as many taps as the longest, so no branch depends on it. ---- */

/* With one channel the lanes are taps, and what they sum to is left for the caller to add up. */
INLINE int32x4_t weigh_group(const int32x4_t *before, const uint8_t *source, int16x4_t weights,
                             size_t taps, size_t channels, const pixel_orders *orders)
{
    if (channels > 1) {
        return weigh_pixels(before, source, weights, taps, orders);
    }
    int16x4_t words = vget_low_s16(words_of(vld1q_u8(source), 0));
    return before ? vmlal_s16(*before, words, weights) : vmull_s16(words, weights);
}

INLINE void store_outputs(uint8_t *target, const int32x4_t sums[PIXELS], size_t channels,
                          const pixel_orders *orders)
{
    if (channels > 1) {
        store_pixels(target, round_to_bytes(sums), channels, orders);
        return;
    }
    int32x4_t totals = vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3]));
    uint16x4_t words = vqrshrun_n_s32(totals, STKI_WEIGHT_BITS);
    uint8x8_t bytes = vqmovn_u16(vcombine_u16(words, vdup_n_u16(0)));
    memcpy(target, &bytes, PIXELS);
}

/* The taps of outputs `x` and onwards, from `tap` to the end of its group, in both rows. */
INLINE void add_group(int32x4_t sums[2][PIXELS], const uint8_t *const rows[2],
                      const stki_filter *filter, size_t x, size_t tap, size_t taps, size_t channels,
                      const pixel_orders *orders)
{
    UNROLL
    for (size_t pixel = 0; pixel < PIXELS; pixel++) {
        int16x4_t weights = vld1_s16(filter->weights + (x + pixel) * filter->stride + tap);
        size_t offset = (size_t)filter->starts[x + pixel] * channels;
        UNROLL
        for (size_t row = 0; row < 2; row++) {
            sums[row][pixel] =
                weigh_group(tap > 0 ? &sums[row][pixel] : NULL, rows[row] + tap * channels + offset,
                            weights, taps - tap, channels, orders);
        }
    }
}

INLINE void across(uint8_t *const targets[2], const uint8_t *const sources[2], stki_filter filter,
                   size_t channels, size_t taps)
{
    const pixel_orders orders = orders_for(channels);
    const uint8_t *const rows[] = {sources[0], sources[1]};
    uint8_t *upper = targets[0];
    uint8_t *lower = targets[1];
    for (size_t next = 0; next < filter.count; next += PIXELS) {
        size_t x = block_start(next, PIXELS, filter.count);
        int32x4_t sums[2][PIXELS];
        add_group(sums, rows, &filter, x, 0, taps, channels, &orders);
        for (size_t tap = STKI_TAP_GROUP; tap < taps; tap += STKI_TAP_GROUP) {
            add_group(sums, rows, &filter, x, tap, taps, channels, &orders);
        }
        store_outputs(upper + x * channels, sums[0], channels, &orders);
        store_outputs(lower + x * channels, sums[1], channels, &orders);
    }
}

void stki_resize_horizontal_neon(uint8_t *const targets[2], const uint8_t *const sources[2],
                                 const stki_filter *filter, size_t channels)
{
    const size_t taps = filter->most_taps;
    const size_t padded = (taps + STKI_TAP_GROUP - 1) / STKI_TAP_GROUP * STKI_TAP_GROUP;
    if (filter->count < PIXELS || (channels != 1 && channels != STKI_RGB && channels != 4)) {
        stki_resize_horizontal_c(targets, sources, filter, channels);
    } else if (channels == 1) {
        across(targets, sources, *filter, 1, padded);
    } else if (channels == 4) {
        across(targets, sources, *filter, 4, padded);
    } else if (taps <= 2) {
        across(targets, sources, *filter, STKI_RGB, 2);
    } else if (taps <= 4) {
        across(targets, sources, *filter, STKI_RGB, 4);
    } else if (taps <= 6) {
        across(targets, sources, *filter, STKI_RGB, 6);
    } else {
        across(targets, sources, *filter, STKI_RGB, padded);
    }
}
