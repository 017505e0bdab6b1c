/* As in the AVX2 variants, taps are weighed in pairs, and a row's last step overlaps the one
 * before.
 */
#include <immintrin.h>
#include <string.h>

#include "kernels/image/x86/x86.h"

enum {
    VERTICAL_STEP = 64,   /* bytes */
    HORIZONTAL_STEP = 16, /* pixels */
    /* The bytes that one permutation can choose from. */
    WINDOW = 128,
    MOST_PAIRS = 4
};

STKI_AVX512_INLINE __m512i load(const void *bytes)
{
    return _mm512_loadu_si512(bytes);
}

/* ---- Vertical ---- */

STKI_AVX512_INLINE __m512i narrow_pair(__m512i first, __m512i second)
{
    return _mm512_packs_epi32(_mm512_srai_epi32(first, STKI_WEIGHT_BITS),
                              _mm512_srai_epi32(second, STKI_WEIGHT_BITS));
}

STKI_AVX512_INLINE __m512i vertical_step(const uint8_t *source, size_t stride,
                                         const int16_t *weights, size_t taps)
{
    const __m512i zero = _mm512_setzero_si512();
    const __m512i half = _mm512_set1_epi32(STKI_WEIGHT_ONE / 2);
    __m512i sums[4] = {half, half, half, half};
    for (size_t tap = 0; tap < taps; tap += 2) {
        int32_t both;
        memcpy(&both, weights + tap, sizeof both);
        __m512i pair = _mm512_set1_epi32(both);
        __m512i upper = load(source + tap * stride);
        __m512i lower = tap + 1 < taps ? load(source + (tap + 1) * stride) : zero;
        __m512i left = _mm512_unpacklo_epi8(upper, lower);
        __m512i right = _mm512_unpackhi_epi8(upper, lower);
        sums[0] = _mm512_dpwssd_epi32(sums[0], _mm512_unpacklo_epi8(left, zero), pair);
        sums[1] = _mm512_dpwssd_epi32(sums[1], _mm512_unpackhi_epi8(left, zero), pair);
        sums[2] = _mm512_dpwssd_epi32(sums[2], _mm512_unpacklo_epi8(right, zero), pair);
        sums[3] = _mm512_dpwssd_epi32(sums[3], _mm512_unpackhi_epi8(right, zero), pair);
    }
    return _mm512_packus_epi16(narrow_pair(sums[0], sums[1]), narrow_pair(sums[2], sums[3]));
}

STKI_AVX512_INLINE void vertical_row(uint8_t *restrict target, const uint8_t *source, size_t stride,
                                     size_t size, const int16_t *restrict weights, size_t taps)
{
    size_t last = size - VERTICAL_STEP;
    for (size_t at = 0; at < last; at += VERTICAL_STEP) {
        _mm512_storeu_si512(target + at, vertical_step(source + at, stride, weights, taps));
    }
    _mm512_storeu_si512(target + last, vertical_step(source + last, stride, weights, taps));
}

STKI_AVX512 void stki_resize_vertical_avx512(uint8_t *target, const uint8_t *source, size_t stride,
                                             size_t size, const int16_t *weights, size_t taps)
{
    if (size < VERTICAL_STEP) {
        stki_resize_vertical_avx2(target, source, stride, size, weights, taps);
    } else if (taps == 2) {
        vertical_row(target, source, stride, size, weights, 2);
    } else if (taps == 3) {
        vertical_row(target, source, stride, size, weights, 3);
    } else if (taps == 4) {
        vertical_row(target, source, stride, size, weights, 4);
    } else {
        vertical_row(target, source, stride, size, weights, taps);
    }
}

/* ---- Horizontal ---- */

/* A vector holds one channel of 16 outputs, picked from a window of the row. */

/* The weights of one pair of taps, for 16 outputs that have `stride` (4 or 8) weights each. */
STKI_AVX512_INLINE __m512i weights_of_pair(const int16_t *weights, size_t stride, size_t pair)
{
    const size_t in_two_vectors = 64;
    const __m512i outputs = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m512i places = _mm512_add_epi32(_mm512_slli_epi32(outputs, stride == 4 ? 1 : 2),
                                      _mm512_set1_epi32((int)pair));
    __m512i low =
        _mm512_permutex2var_epi32(load(weights), places, load(weights + in_two_vectors / 2));
    if (stride == 4) {
        return low;
    }
    weights += in_two_vectors;
    __m512i high =
        _mm512_permutex2var_epi32(load(weights), places, load(weights + in_two_vectors / 2));
    return _mm512_mask_blend_epi32(0xff00, low, high);
}

/* `places` has, in bytes 0 and 2 of each output, where the red of its first two taps is. */
STKI_AVX512_INLINE void horizontal_step(uint8_t *target, const uint8_t *window, __m512i places,
                                        const __m512i *weights, size_t pairs)
{
    /* Packing leaves four reds, four greens and four blues in each 16 bytes. */
    static const uint8_t interleaved[64] = {0,  4,  8,  1,  5,  9,  2,  6,  10, 3,  7,  11,
                                            16, 20, 24, 17, 21, 25, 18, 22, 26, 19, 23, 27,
                                            32, 36, 40, 33, 37, 41, 34, 38, 42, 35, 39, 43,
                                            48, 52, 56, 49, 53, 57, 50, 54, 58, 51, 55, 59};
    const __mmask64 low_bytes = 0x5555555555555555;
    __m512i low = load(window);
    __m512i high = load(window + WINDOW / 2);
    __m512i sums[STKI_RGB];
#pragma GCC unroll 3
    for (size_t channel = 0; channel < STKI_RGB; channel++) {
        sums[channel] = _mm512_set1_epi32(STKI_WEIGHT_ONE / 2);
#pragma GCC unroll 4
        for (size_t pair = 0; pair < pairs; pair++) {
            __m512i offset = _mm512_set1_epi8((char)(2 * pair * STKI_RGB + channel));
            __m512i pixels = _mm512_maskz_permutex2var_epi8(low_bytes, low,
                                                            _mm512_add_epi8(places, offset), high);
            sums[channel] = _mm512_dpwssd_epi32(sums[channel], pixels, weights[pair]);
        }
    }
    __m512i bytes =
        _mm512_packus_epi16(narrow_pair(sums[0], sums[1]), narrow_pair(sums[2], sums[2]));
    bytes = _mm512_permutexvar_epi8(load(interleaved), bytes);
    _mm256_storeu_si256((__m256i *)target, _mm512_castsi512_si256(bytes));
    _mm_storeu_si128((__m128i *)(target + sizeof(__m256i)), _mm512_extracti32x4_epi32(bytes, 2));
}

/* False, with the rows unfinished, if some step's taps do not fit in a window. */
STKI_AVX512_INLINE bool horizontal_rows(uint8_t *const targets[2], const uint8_t *const sources[2],
                                        const stki_filter *given, size_t stride, size_t pairs)
{
    const stki_filter filter = *given;
    uint8_t *const rows[] = {targets[0], targets[1]};
    const uint8_t *const lines[] = {sources[0], sources[1]};
    for (size_t next = 0; next < filter.count; next += HORIZONTAL_STEP) {
        size_t x = next + HORIZONTAL_STEP <= filter.count ? next : filter.count - HORIZONTAL_STEP;
        int32_t left = filter.starts[x];
        int32_t right = filter.starts[x + HORIZONTAL_STEP - 1];
        int32_t first = left < right ? left : right;
        if (((size_t)(left + right - 2 * first) + 2 * pairs) * STKI_RGB > WINDOW) {
            return false;
        }
        __m512i places = _mm512_sub_epi32(load(filter.starts + x), _mm512_set1_epi32(first));
        places = _mm512_add_epi32(_mm512_mullo_epi32(places, _mm512_set1_epi32(STKI_RGB * 0x10001)),
                                  _mm512_set1_epi32(STKI_RGB << 16));
        __m512i weights[MOST_PAIRS];
#pragma GCC unroll 4
        for (size_t pair = 0; pair < pairs; pair++) {
            weights[pair] = weights_of_pair(filter.weights + x * stride, stride, pair);
        }
#pragma GCC unroll 2
        for (size_t row = 0; row < 2; row++) {
            horizontal_step(rows[row] + x * STKI_RGB, lines[row] + (size_t)first * STKI_RGB, places,
                            weights, pairs);
        }
    }
    return true;
}

STKI_AVX512 void stki_resize_horizontal_avx512(uint8_t *const targets[2],
                                               const uint8_t *const sources[2],
                                               const stki_filter *filter, size_t channels)
{
    bool is_done = false;
    if (channels == STKI_RGB && filter->count >= HORIZONTAL_STEP) {
        if (filter->stride == 4) {
            is_done = filter->most_taps <= 2 ? horizontal_rows(targets, sources, filter, 4, 1)
                                             : horizontal_rows(targets, sources, filter, 4, 2);
        } else if (filter->stride == 8) {
            is_done = filter->most_taps <= 6 ? horizontal_rows(targets, sources, filter, 8, 3)
                                             : horizontal_rows(targets, sources, filter, 8, 4);
        }
    }
    if (!is_done) {
        stki_resize_horizontal_avx2(targets, sources, filter, channels);
    }
}
