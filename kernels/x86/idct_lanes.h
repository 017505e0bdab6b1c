/* The full-size IDCT for any width of vector, with a block in each 128-bit lane. The including file
 * defines `vector`, OP(), INLINE, and the loads, stores and test that depend on the width.
 *
 * It checks only the samples. The transform is orthogonal, so if they are within their limit, no
 * earlier value was clamped, saturated or large enough to overflow in libjpeg. */
#ifndef STOKER_KERNELS_X86_IDCT_LANES_H
#define STOKER_KERNELS_X86_IDCT_LANES_H

enum {
    SIDE = STKI_BLOCK_SIDE,
    LANES = sizeof(vector) / sizeof(__m128i)
};

/* `pairs` interleaves the frequencies `first` and `second`. */
INLINE vector weigh(vector pairs, size_t output, size_t first, size_t second)
{
    uint32_t low = (uint16_t)stki_idct_weights[output][first];
    uint32_t high = (uint16_t)stki_idct_weights[output][second];
    return OP(madd_epi16)(pairs, OP(set1_epi32)((int32_t)(high << 16 | low)));
}

INLINE vector interleave(vector first, vector second, bool high)
{
    return high ? OP(unpackhi_epi16)(first, second) : OP(unpacklo_epi16)(first, second);
}

/* Four of each block's eight columns. */
INLINE void transform_half(vector *sums, const vector *rows, bool high, int shift)
{
    const vector rounding = OP(set1_epi32)(1 << (shift - 1));
    vector pairs_04 = interleave(rows[0], rows[4], high);
    vector pairs_26 = interleave(rows[2], rows[6], high);
    vector pairs_13 = interleave(rows[1], rows[3], high);
    vector pairs_57 = interleave(rows[5], rows[7], high);
#pragma GCC unroll 4
    for (size_t output = 0; output < SIDE / 2; output++) {
        /* The even frequencies have a symmetry of their own. */
        size_t twin = output < 2 ? output : 3 - output;
        vector outer = OP(add_epi32)(weigh(pairs_04, twin, 0, 4), rounding);
        vector inner = weigh(pairs_26, twin, 2, 6);
        vector even = output < 2 ? OP(add_epi32)(outer, inner) : OP(sub_epi32)(outer, inner);
        vector odd = OP(add_epi32)(weigh(pairs_13, output, 1, 3), weigh(pairs_57, output, 5, 7));
        sums[output] = OP(srai_epi32)(OP(add_epi32)(even, odd), (uint8_t)shift);
        sums[SIDE - 1 - output] = OP(srai_epi32)(OP(sub_epi32)(even, odd), (uint8_t)shift);
    }
}

INLINE void transform(vector *rows, int shift)
{
    vector low[SIDE];
    vector high[SIDE];
    transform_half(low, rows, false, shift);
    transform_half(high, rows, true, shift);
#pragma GCC unroll 8
    for (size_t row = 0; row < SIDE; row++) {
        rows[row] = OP(packs_epi32)(low[row], high[row]);
    }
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

INLINE bool invert_blocks(uint8_t *target, size_t stride, int16_t *blocks, size_t count,
                          const stki_quantizer *quantizer)
{
    const vector zero = OP(set1_epi16)(0);
    vector largest = zero;
    for (size_t first = 0; first < count; first += LANES) {
        int16_t *group = blocks + first * STKI_BLOCK_SIZE;
        vector rows[SIDE];
#pragma GCC unroll 8
        for (size_t row = 0; row < SIDE; row++) {
            size_t at = row * SIDE;
            vector value = OP(max_epi16)(load_row(group + at), spread_row(quantizer->lowest + at));
            value = OP(min_epi16)(value, spread_row(quantizer->highest + at));
            rows[row] = OP(mullo_epi16)(value, spread_row(quantizer->factors + at));
        }
#pragma GCC unroll 8
        for (size_t row = 0; row < SIDE; row++) {
            store_zeros(group + row * SIDE * LANES);
        }
        transform(rows, STKI_IDCT_FIRST_SHIFT);
        transpose(rows);
        transform(rows, STKI_IDCT_SECOND_SHIFT);
#pragma GCC unroll 8
        for (size_t row = 0; row < SIDE; row++) {
            largest = OP(max_epu16)(largest, OP(abs_epi16)(rows[row]));
        }
        store_columns(target + first * SIDE, stride, rows);
    }
    vector excess = OP(subs_epu16)(largest, OP(set1_epi16)(STKI_SAMPLE_LIMIT - 1));
    return is_zero(excess);
}

#endif
