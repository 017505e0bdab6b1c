/* Resizes RGB rows across, eight at a time. They are first turned into columns, in which a vector
 * holds one channel of two neighbouring pixels from every row. A pair of taps then costs one madd
 * with no shuffle and no idle lane, which repays the turning when there are four taps or more. */
#include <immintrin.h>
#include <string.h>

#include "kernels/image/x86/sums_avx2.h"
#include "lib/base/arith.h"

#define UNROLL _Pragma("GCC unroll 12")

enum {
    LANE_ROWS = STKI_ROW_BLOCK / 2,
    STEP = 4, /* pixels */
    STEP_BYTES = STEP * STKI_RGB,
    ZERO = -1 /* in a shuffle */
};

/* Two neighbouring pixels, the first at an even place. */
typedef struct column_pair {
    __m256i channels[STKI_RGB];
} column_pair;

/* The filter, with every output's taps made to start at an even place. */
typedef struct paired_filter {
    column_pair *columns;
    const column_pair **firsts; /* of each output */
    int16_t *weights;
    size_t span;
} paired_filter;

/* An output that starts at an odd place gets a weight of zero in front. */
static size_t most_pairs(const stki_filter *filter)
{
    return filter->most_taps / 2 + 1;
}

static size_t column_count(const stki_filter *filter)
{
    return stki_align_up(filter->span, STEP) / 2 + most_pairs(filter);
}

size_t stki_resize_blocks_room_avx2(const stki_filter *filter)
{
    return sizeof(__m256i) + column_count(filter) * sizeof(column_pair) +
           filter->count * (sizeof(void *) + most_pairs(filter) * sizeof(int16_t[2]));
}

static paired_filter pair_taps(const stki_filter *filter, uint8_t *room)
{
    size_t pairs = most_pairs(filter);
    paired_filter paired = {(column_pair *)(room + -(uintptr_t)room % sizeof(__m256i)),
                            .span = filter->span};
    paired.firsts = (const column_pair **)(paired.columns + column_count(filter));
    paired.weights = (int16_t *)(paired.firsts + filter->count);
    memset(paired.columns + column_count(filter) - pairs, 0, pairs * sizeof(column_pair));
    memset(paired.weights, 0, filter->count * pairs * sizeof(int16_t[2]));
    for (size_t x = 0; x < filter->count; x++) {
        size_t start = (size_t)filter->starts[x];
        paired.firsts[x] = paired.columns + start / 2;
        memcpy(paired.weights + x * pairs * 2 + start % 2, filter->weights + x * filter->stride,
               filter->most_taps * sizeof(int16_t));
    }
    return paired;
}

STKI_AVX2_INLINE void turn_rows(column_pair *columns, const uint8_t *source, ptrdiff_t stride,
                                size_t width)
{
    const __m256i zero = _mm256_setzero_si256();
    const __m256i pair_up = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11, ZERO, ZERO, ZERO, ZERO));
    for (size_t x = 0; x < width; x += STEP, source += STEP_BYTES, columns += STEP / 2) {
        __m256i rows[LANE_ROWS];
        UNROLL
        for (ptrdiff_t row = 0; row < LANE_ROWS; row++) {
            rows[row] = _mm256_shuffle_epi8(
                _mm256_loadu2_m128i((const __m128i *)(source + (row + LANE_ROWS) * stride),
                                    (const __m128i *)(source + row * stride)),
                pair_up);
        }
        __m256i upper = _mm256_unpacklo_epi16(rows[0], rows[1]);
        __m256i lower = _mm256_unpacklo_epi16(rows[2], rows[3]);
        __m256i first = _mm256_unpacklo_epi32(upper, lower);
        __m256i second = _mm256_unpackhi_epi32(upper, lower);
        __m256i third = _mm256_unpacklo_epi32(_mm256_unpackhi_epi16(rows[0], rows[1]),
                                              _mm256_unpackhi_epi16(rows[2], rows[3]));
        columns[0].channels[0] = _mm256_unpacklo_epi8(first, zero);
        columns[0].channels[1] = _mm256_unpackhi_epi8(first, zero);
        columns[0].channels[2] = _mm256_unpacklo_epi8(second, zero);
        columns[1].channels[0] = _mm256_unpackhi_epi8(second, zero);
        columns[1].channels[1] = _mm256_unpacklo_epi8(third, zero);
        columns[1].channels[2] = _mm256_unpackhi_epi8(third, zero);
    }
}

/* One sum for each channel of output `x`, with a row in each of its integers. */
STKI_AVX2_INLINE void weigh(__m256i sums[STKI_RGB], const paired_filter *filter, size_t x,
                            size_t pairs)
{
    const column_pair *taps = filter->firsts[x];
    sums[0] = sums[1] = sums[2] = _mm256_set1_epi32(STKI_WEIGHT_ONE / 2);
#pragma GCC unroll 6
    for (size_t pair = 0; pair < pairs; pair++) {
        UNROLL
        for (size_t channel = 0; channel < STKI_RGB; channel++) {
            sums[channel] = stki_add_pair_avx2(sums[channel], taps[pair].channels[channel],
                                               filter->weights + (x * pairs + pair) * 2);
            /* Otherwise GCC does all the products first, and runs out of registers. */
            __asm__("" : "+x"(sums[channel]));
        }
    }
}

/* Four sums as four bytes in each row's integer. */
STKI_AVX2_INLINE __m256i narrow_by_row(const __m256i sums[4])
{
    const __m256i by_row = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    return _mm256_shuffle_epi8(stki_narrow_avx2(sums[0], sums[1], sums[2], sums[3]), by_row);
}

STKI_AVX2_INLINE void store_rows(uint8_t *target, ptrdiff_t stride, const __m256i sums[STEP_BYTES],
                                 size_t size)
{
    __m256i first = narrow_by_row(sums);
    __m256i second = narrow_by_row(sums + 4);
    __m256i third = narrow_by_row(sums + 8);
    __m256i upper = _mm256_unpacklo_epi32(first, second);
    __m256i lower = _mm256_unpackhi_epi32(first, second);
    __m256i odd_thirds = _mm256_srli_epi64(third, 32);
    const __m256i rows[LANE_ROWS] = {
        _mm256_unpacklo_epi64(upper, third),
        _mm256_alignr_epi8(odd_thirds, upper, 8),
        _mm256_blend_epi32(lower, third, 0xcc),
        _mm256_unpackhi_epi64(lower, odd_thirds),
    };
    UNROLL
    for (ptrdiff_t row = 0; row < LANE_ROWS; row++) {
        stki_store_lanes_avx2(target + row * stride, target + (row + LANE_ROWS) * stride, rows[row],
                              size);
    }
}

STKI_AVX2_INLINE void resize_step(uint8_t *target, ptrdiff_t stride, const paired_filter *filter,
                                  size_t x, size_t pairs, size_t size)
{
    __m256i sums[STEP_BYTES];
    UNROLL
    for (size_t output = 0; output < STEP; output++) {
        weigh(sums + output * STKI_RGB, filter, x + output, pairs);
    }
    store_rows(target + x * STKI_RGB, stride, sums, size);
}

/* A row's last step overlaps the one before. */
STKI_AVX2_INLINE void resize_rows(stki_rows rows, const paired_filter *filter, size_t pairs)
{
    for (ptrdiff_t y = 0; y < (ptrdiff_t)rows.count; y += STKI_ROW_BLOCK) {
        turn_rows(filter->columns, rows.source + y * rows.source_stride, rows.source_stride,
                  filter->span);
        uint8_t *target = rows.target + y * rows.target_stride;
        size_t x = 0;
        for (; x * STKI_RGB + sizeof(__m128i) <= rows.width * STKI_RGB; x += STEP) {
            resize_step(target, rows.target_stride, filter, x, pairs, sizeof(__m128i));
        }
        for (; x < rows.width; x += STEP) {
            size_t at = x + STEP <= rows.width ? x : rows.width - STEP;
            resize_step(target, rows.target_stride, filter, at, pairs, STEP_BYTES);
        }
    }
}

STKI_AVX2 void stki_resize_blocks_avx2(const stki_rows *rows, const stki_filter *filter,
                                       uint8_t *room)
{
    const paired_filter paired = pair_taps(filter, room);
    size_t pairs = most_pairs(filter);
    if (pairs == 3) {
        resize_rows(*rows, &paired, 3);
    } else if (pairs == 4) {
        resize_rows(*rows, &paired, 4);
    } else if (pairs == 5) {
        resize_rows(*rows, &paired, 5);
    } else if (pairs == 6) {
        resize_rows(*rows, &paired, 6);
    } else {
        resize_rows(*rows, &paired, pairs);
    }
}
