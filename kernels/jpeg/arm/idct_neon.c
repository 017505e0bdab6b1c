/* The IDCT, with a row of a block in each vector.
 *
 * At full size it checks only that the coefficients fit, and the samples. That transform is
 * orthogonal, so if they are within their limit, no earlier value was saturated or large enough to
 * overflow in libjpeg. */
#include "kernels/image/arm/vector.h"
#include "kernels/jpeg/arm/arm.h"

enum {
    SIDE = STKI_BLOCK_SIDE,
    HALF = SIDE / 2,
    /* The weight of frequency 0 is a power of two. */
    FLAT_SHIFT = 13,
    /* The second pass narrows by 16 bits first, and then by the rest. */
    LAST_SHIFT = STKI_IDCT_SECOND_SHIFT - 16
};

typedef struct range {
    int16x8_t least;
    int16x8_t greatest;
} range;

typedef struct inversion {
    size_t side;
    int16x8_t weights[HALF]; /* for each output, a lane for each frequency */
    int16x8_t excess;        /* not zero after a coefficient that is too large */
    range middle;
    range samples; /* before their last shift */
} inversion;

INLINE int halvings(size_t side)
{
    return __builtin_ctzl(SIDE / side);
}

INLINE void widen_range(range *so_far, const int16x8_t *rows, size_t count)
{
    UNROLL
    for (size_t row = 0; row < count; row++) {
        so_far->least = vminq_s16(so_far->least, rows[row]);
        so_far->greatest = vmaxq_s16(so_far->greatest, rows[row]);
    }
}

INLINE bool is_within(range values, int shift, int32_t limit)
{
    const int32_t rounding = (1 << shift) / 2;
    return (vminvq_s16(values.least) + rounding) >> shift >= -limit &&
           (vmaxvq_s16(values.greatest) + rounding) >> shift < limit;
}

/* ---- One pass. Rows from `used` on are zero. ---- */

INLINE int32x4_t odd_part(const int16x8_t *rows, size_t used, int half, int16x8_t weights)
{
    int32x4_t sum = vmull_laneq_s16(half_of_words(rows[1], half), weights, 1);
    sum = vmlal_laneq_s16(sum, half_of_words(rows[3], half), weights, 3);
    if (used > HALF) {
        sum = vmlal_laneq_s16(sum, half_of_words(rows[5], half), weights, 5);
        sum = vmlal_laneq_s16(sum, half_of_words(rows[7], half), weights, 7);
    }
    return sum;
}

/* The even frequencies have a symmetry of their own, and the smaller sizes lack some of them. */
INLINE int32x4_t even_part(const inversion *work, const int16x8_t *rows, size_t used, int half,
                           size_t output)
{
    const size_t side = work->side;
    const bool is_twin = output >= side / 4;
    const size_t twin = is_twin ? side / 2 - 1 - output : output;
    int16x8_t flat = rows[0];
    if (side == SIDE && used > HALF) {
        flat = twin == 0 ? vqaddq_s16(flat, rows[4]) : vqsubq_s16(flat, rows[4]);
    }
    int16x4_t own = half_of_words(flat, half);
    if (side == 2) {
        return vshll_n_s16(own, FLAT_SHIFT + 2);
    }
    int32x4_t outer = side == 4 ? vshll_n_s16(own, FLAT_SHIFT + 1) : vshll_n_s16(own, FLAT_SHIFT);
    int32x4_t inner = vmull_laneq_s16(half_of_words(rows[2], half), work->weights[twin], 2);
    if (used > HALF) {
        inner = vmlal_laneq_s16(inner, half_of_words(rows[6], half), work->weights[twin], 6);
    }
    return is_twin ? outer - inner : outer + inner;
}

INLINE int16x4_t end_first_pass(int32x4_t sums, size_t side)
{
    return side == SIDE ? vqrshrn_n_s32(sums, STKI_IDCT_FIRST_SHIFT)
           : side == 4  ? vqrshrn_n_s32(sums, STKI_IDCT_FIRST_SHIFT + 1)
                        : vqrshrn_n_s32(sums, STKI_IDCT_FIRST_SHIFT + 2);
}

/* Leaves `side` rows of results, and zeros. It skips the right half unless there are more than four
 * `columns`. */
INLINE void transform(const inversion *work, int16x8_t *rows, size_t used, size_t columns,
                      bool is_first)
{
    const size_t side = work->side;
    const int halves_used = columns > HALF ? 2 : 1;
    int16x4_t halves[SIDE][2] = {0};
    UNROLL
    for (size_t output = 0; output < side / 2; output++) {
        UNROLL
        for (int half = 0; half < halves_used; half++) {
            int32x4_t even = even_part(work, rows, used, half, output);
            int32x4_t odd = odd_part(rows, used, half, work->weights[output]);
            halves[output][half] =
                is_first ? end_first_pass(even + odd, side) : vaddhn_s32(even, odd);
            halves[side - 1 - output][half] =
                is_first ? end_first_pass(even - odd, side) : vsubhn_s32(even, odd);
        }
    }
    UNROLL
    for (size_t row = 0; row < SIDE; row++) {
        rows[row] = vcombine_s16(halves[row][0], halves[row][1]);
    }
}

/* ---- A block ---- */

/* Three perfect shuffles. The compiler drops those whose results are not used. */
INLINE void transpose(int16x8_t *rows)
{
    UNROLL
    for (int round = 0; round < 3; round++) {
        int16x8_t next[SIDE];
        UNROLL
        for (size_t row = 0; row < HALF; row++) {
            next[2 * row] = vzip1q_s16(rows[row], rows[row + HALF]);
            next[2 * row + 1] = vzip2q_s16(rows[row], rows[row + HALF]);
        }
        UNROLL
        for (size_t row = 0; row < SIDE; row++) {
            rows[row] = next[row];
        }
    }
}

INLINE int8x16_t end_second_pass(int16x8_t column, size_t side)
{
    int8x8_t samples = side == SIDE ? vqrshrn_n_s16(column, LAST_SHIFT)
                       : side == 4  ? vqrshrn_n_s16(column, LAST_SHIFT + 1)
                                    : vqrshrn_n_s16(column, LAST_SHIFT + 2);
    return vcombine_s8(samples, vdup_n_s8(0));
}

INLINE void store_columns(uint8_t *target, size_t stride, const int16x8_t *columns, size_t side)
{
    int8x16_t pairs[HALF];
    UNROLL
    for (size_t column = 0; column < HALF; column++) {
        pairs[column] = vzip1q_s8(end_second_pass(columns[column], side),
                                  end_second_pass(columns[column + HALF], side)) ^
                        INT8_MIN;
    }
    const int8x16x2_t even = vzipq_s8(pairs[0], pairs[2]);
    const int8x16x2_t odd = vzipq_s8(pairs[1], pairs[3]);
    UNROLL
    for (size_t row = 0; row < side; row++) {
        int8x16_t two_rows = vzipq_s8(even.val[row / 4], odd.val[row / 4]).val[row / 2 % 2];
        int8x8_t samples = row % 2 ? vget_high_s8(two_rows) : vget_low_s8(two_rows);
        memcpy(target + row * stride, &samples, side);
    }
}

/* The rounded upper half of a doubled product is zero only while the product is within 2^14. With
 * four times the factor, that is STKI_COEFFICIENT_LIMIT. */
INLINE void take_block(inversion *work, int16x8_t *rows, int16_t *block, const int16_t *factors)
{
    UNROLL
    for (size_t row = 0; row < SIDE; row++) {
        int16x8_t values = vld1q_s16(block + row * SIDE);
        int16x8_t factor = vld1q_s16(factors + row * SIDE);
        work->excess |= vqrdmulhq_s16(values, work->side < SIDE ? factor << 2 : factor);
        rows[row] =
            vreinterpretq_s16_u16(vreinterpretq_u16_s16(values) * vreinterpretq_u16_s16(factor));
    }
    UNROLL
    for (size_t row = 0; row < SIDE; row++) {
        vst1q_s16(block + row * SIDE, vdupq_n_s16(0));
    }
}

/* Smooth blocks, and most of chroma, have none of the upper horizontal frequencies. */
INLINE bool is_right_half_zero(const int16x8_t *rows)
{
    int16x8_t any = rows[0];
    UNROLL
    for (size_t row = 1; row < SIDE; row++) {
        any |= rows[row];
    }
    return vgetq_lane_u64(vreinterpretq_u64_s16(any), 1) == 0;
}

INLINE void invert(inversion *work, int16x8_t *rows, size_t columns)
{
    transform(work, rows, SIDE, columns, true);
    widen_range(&work->middle, rows, work->side < SIDE ? work->side : 0);
    transpose(rows);
    transform(work, rows, columns, work->side, false);
}

INLINE bool invert_to(uint8_t *target, size_t stride, int16_t *blocks, size_t count,
                      const int16_t *factors, size_t side)
{
    inversion work = {.side = side};
    UNROLL
    for (size_t output = 0; output < side / 2; output++) {
        UNROLL
        for (size_t frequency = 1; frequency < SIDE; frequency++) {
            work.weights[output][frequency] = (int16_t)stki_idct_weight(side, output, frequency);
        }
    }
    for (size_t index = 0; index < count; index++) {
        int16x8_t rows[SIDE];
        take_block(&work, rows, blocks + index * STKI_BLOCK_SIZE, factors);
        if (side == SIDE && is_right_half_zero(rows)) {
            invert(&work, rows, HALF);
        } else {
            invert(&work, rows, SIDE);
        }
        widen_range(&work.samples, rows, side);
        store_columns(target + index * side, stride, rows, side);
    }
    return vmaxvq_u16(vreinterpretq_u16_s16(work.excess)) == 0 &&
           is_within(work.middle, 0, STKI_MIDDLE_LIMIT) &&
           is_within(work.samples, LAST_SHIFT + halvings(side), STKI_SAMPLE_LIMIT);
}

bool stki_idct_neon(uint8_t *target, size_t stride, int16_t *blocks, size_t count,
                    const stki_quantizer *quantizer, size_t side)
{
    const int16_t *factors = quantizer->factors;
    return side == SIDE ? invert_to(target, stride, blocks, count, factors, SIDE)
           : side == 4  ? invert_to(target, stride, blocks, count, factors, 4)
           : side == 2  ? invert_to(target, stride, blocks, count, factors, 2)
                        : stki_idct_c(target, stride, blocks, count, quantizer, side);
}
