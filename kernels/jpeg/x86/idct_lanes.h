/* The IDCT for any width of vector, with a block in each 128-bit lane. The including file
 * defines `vector`, OP(), INLINE, add_products(), and the loads, stores and test of its width.
 *
 * At full size it checks only the samples. That transform is orthogonal, so if they are within
 * their limit, no earlier value was clamped, saturated or large enough to overflow in libjpeg. */
#ifndef STOKER_KERNELS_JPEG_X86_IDCT_LANES_H
#define STOKER_KERNELS_JPEG_X86_IDCT_LANES_H

#include <string.h>

enum {
    SIDE = STKI_BLOCK_SIDE,
    LANES = sizeof(vector) / sizeof(__m128i)
};

INLINE vector both_weights(int32_t first, int32_t second)
{
    return OP(set1_epi32)((int32_t)((uint32_t)second << 16 | (uint16_t)first));
}

INLINE vector interleave(vector first, vector second, bool high)
{
    return high ? OP(unpackhi_epi16)(first, second) : OP(unpacklo_epi16)(first, second);
}

/* Adds what two frequencies give to an output, in four of each block's eight columns, to `*sum`,
 * which may be NULL. */
INLINE vector part(const vector *sum, const vector *rows, size_t first, size_t second, bool high,
                   size_t side, size_t output)
{
    int32_t weight = stki_idct_weight(side, output, first);
    /* If it does not fit 16 bits, the pair's other weight is zero, so use half of it twice. */
    bool is_split = weight > INT16_MAX;
    vector pairs = interleave(rows[first], rows[is_split ? first : second], high);
    vector weights = is_split ? both_weights(weight / 2, weight / 2)
                              : both_weights(weight, stki_idct_weight(side, output, second));
    return sum ? add_products(*sum, pairs, weights) : OP(madd_epi16)(pairs, weights);
}

INLINE void transform_half(vector *sums, const vector *rows, bool high, size_t side, int shift)
{
    const vector rounding = OP(set1_epi32)(1 << (shift - 1));
#pragma GCC unroll 4
    for (size_t output = 0; output < side / 2; output++) {
        /* The even frequencies have a symmetry of their own. */
        bool is_twin = side > 2 && output >= side / 4;
        size_t twin = is_twin ? side / 2 - 1 - output : output;
        vector outer = part(&rounding, rows, 0, 4, high, side, twin);
        vector inner = part(NULL, rows, 2, 6, high, side, twin);
        vector even = is_twin ? OP(sub_epi32)(outer, inner) : OP(add_epi32)(outer, inner);
        vector odd = part(NULL, rows, 1, 3, high, side, output);
        odd = part(&odd, rows, 5, 7, high, side, output);
        sums[output] = OP(srai_epi32)(OP(add_epi32)(even, odd), (uint8_t)shift);
        sums[side - 1 - output] = OP(srai_epi32)(OP(sub_epi32)(even, odd), (uint8_t)shift);
    }
}

/* Leaves `side` rows of results, and zeros. Only the first `columns` columns count. */
INLINE void transform(vector *rows, size_t side, size_t columns, int shift)
{
    const vector zero = OP(set1_epi16)(0);
    vector low[SIDE];
    vector high[SIDE];
    shift += __builtin_ctzl(SIDE / side);
    transform_half(low, rows, false, side, shift);
    transform_half(high, rows, true, side, shift);
#pragma GCC unroll 8
    for (size_t row = 0; row < SIDE; row++) {
        rows[row] =
            row < side ? OP(packs_epi32)(low[row], columns == SIDE ? high[row] : zero) : zero;
    }
}

/* Adds to `excess` whatever the first `count` rows have beyond `limit`. */
INLINE vector add_excess(vector excess, const vector *rows, size_t count, int16_t limit)
{
    vector largest = OP(abs_epi16)(rows[0]);
#pragma GCC unroll 8
    for (size_t row = 1; row < count; row++) {
        largest = OP(max_epu16)(largest, OP(abs_epi16)(rows[row]));
    }
    return OP(max_epu16)(excess, OP(subs_epu16)(largest, OP(set1_epi16)((int16_t)(limit - 1))));
}

/* Three perfect shuffles. */
INLINE void transpose(vector *rows)
{
#pragma GCC unroll 3
    for (int round = 0; round < 3; round++) {
        vector next[SIDE];
#pragma GCC unroll 8
        for (size_t row = 0; row < SIDE; row++) {
            next[row] = interleave(rows[row / 2], rows[row / 2 + SIDE / 2], row % 2);
        }
#pragma GCC unroll 8
        for (size_t row = 0; row < SIDE; row++) {
            rows[row] = next[row];
        }
    }
}

INLINE void store_columns(uint8_t *target, size_t stride, const vector *columns)
{
    const vector center = OP(set1_epi8)(INT8_MIN);
    vector bytes_02 = OP(add_epi8)(OP(packs_epi16)(columns[0], columns[2]), center);
    vector bytes_13 = OP(add_epi8)(OP(packs_epi16)(columns[1], columns[3]), center);
    vector bytes_46 = OP(add_epi8)(OP(packs_epi16)(columns[4], columns[6]), center);
    vector bytes_57 = OP(add_epi8)(OP(packs_epi16)(columns[5], columns[7]), center);
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; half++) {
        vector left = interleave(OP(unpacklo_epi8)(bytes_02, bytes_13),
                                 OP(unpackhi_epi8)(bytes_02, bytes_13), half);
        vector right = interleave(OP(unpacklo_epi8)(bytes_46, bytes_57),
                                  OP(unpackhi_epi8)(bytes_46, bytes_57), half);
        store_rows(target + 4 * half * stride, stride, OP(unpacklo_epi32)(left, right));
        store_rows(target + (4 * half + 2) * stride, stride, OP(unpackhi_epi32)(left, right));
    }
}

INLINE void store_corners(uint8_t *target, size_t stride, const vector *columns, size_t side)
{
    uint8_t samples[SIDE][LANES * SIDE];
    store_columns((uint8_t *)samples, sizeof *samples, columns);
    for (size_t row = 0; row < side; row++) {
        for (size_t lane = 0; lane < LANES; lane++) {
            memcpy(target + row * stride + lane * side, &samples[row][lane * SIDE], side);
        }
    }
}

INLINE void take_blocks(vector *rows, int16_t *blocks, const stki_quantizer *quantizer)
{
#pragma GCC unroll 8
    for (size_t row = 0; row < SIDE; row++) {
        size_t at = row * SIDE;
        vector value = OP(max_epi16)(load_row(blocks + at), spread_row(quantizer->lowest + at));
        value = OP(min_epi16)(value, spread_row(quantizer->highest + at));
        rows[row] = OP(mullo_epi16)(value, spread_row(quantizer->factors + at));
    }
#pragma GCC unroll 8
    for (size_t row = 0; row < SIDE; row++) {
        store_zeros(blocks + row * SIDE * LANES);
    }
}

INLINE bool invert_to(uint8_t *target, size_t stride, int16_t *blocks, size_t count,
                      const stki_quantizer *quantizer, size_t side)
{
    vector excess = OP(set1_epi16)(0);
    for (size_t first = 0; first < count; first += LANES) {
        vector rows[SIDE];
        take_blocks(rows, blocks + first * STKI_BLOCK_SIZE, quantizer);
        excess = side < SIDE ? add_excess(excess, rows, SIDE, STKI_COEFFICIENT_LIMIT) : excess;
        transform(rows, side, SIDE, STKI_IDCT_FIRST_SHIFT);
        excess = side < SIDE ? add_excess(excess, rows, side, STKI_MIDDLE_LIMIT) : excess;
        transpose(rows);
        transform(rows, side, side, STKI_IDCT_SECOND_SHIFT);
        excess = add_excess(excess, rows, side, STKI_SAMPLE_LIMIT);
        if (side < SIDE) {
            store_corners(target + first * side, stride, rows, side);
        } else {
            store_columns(target + first * SIDE, stride, rows);
        }
    }
    return is_zero(excess);
}

INLINE bool invert_blocks(uint8_t *target, size_t stride, int16_t *blocks, size_t count,
                          const stki_quantizer *quantizer, size_t side)
{
    return side == SIDE ? invert_to(target, stride, blocks, count, quantizer, SIDE)
           : side == 4  ? invert_to(target, stride, blocks, count, quantizer, 4)
           : side == 2  ? invert_to(target, stride, blocks, count, quantizer, 2)
                        : stki_idct_c(target, stride, blocks, count, quantizer, side);
}

#endif
