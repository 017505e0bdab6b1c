/* Both passes widen two neighbouring taps to 16 bits, and weigh the pair with one madd. A row's
 * last step overlaps the one before, so that there is no scalar tail. */
#include <immintrin.h>

#include "kernels/image/x86/sums_avx2.h"

enum {
    VERTICAL_STEP = 32,  /* bytes */
    HORIZONTAL_STEP = 4, /* pixels */
    ZERO = -1            /* in a shuffle */
};

/* ---- Vertical ---- */

STKI_AVX2_INLINE __m256i vertical_step(const uint8_t *source, size_t stride, const int16_t *weights,
                                       size_t taps)
{
    const __m256i zero = _mm256_setzero_si256();
    const __m256i half = _mm256_set1_epi32(STKI_WEIGHT_ONE / 2);
    __m256i sums[4] = {half, half, half, half};
    for (size_t tap = 0; tap < taps; tap += 2) {
        const uint8_t *row = source + tap * stride;
        __m256i upper = _mm256_loadu_si256((const __m256i *)row);
        __m256i lower = tap + 1 < taps ? _mm256_loadu_si256((const __m256i *)(row + stride)) : zero;
        __m256i left = _mm256_unpacklo_epi8(upper, lower);
        __m256i right = _mm256_unpackhi_epi8(upper, lower);
        sums[0] = stki_add_pair_avx2(sums[0], _mm256_unpacklo_epi8(left, zero), weights + tap);
        sums[1] = stki_add_pair_avx2(sums[1], _mm256_unpackhi_epi8(left, zero), weights + tap);
        sums[2] = stki_add_pair_avx2(sums[2], _mm256_unpacklo_epi8(right, zero), weights + tap);
        sums[3] = stki_add_pair_avx2(sums[3], _mm256_unpackhi_epi8(right, zero), weights + tap);
    }
    return stki_narrow_avx2(sums[0], sums[1], sums[2], sums[3]);
}

STKI_AVX2_INLINE void vertical_row(uint8_t *restrict target, const uint8_t *source, size_t stride,
                                   size_t size, const int16_t *restrict weights, size_t taps)
{
    size_t last = size - VERTICAL_STEP;
    for (size_t at = 0; at < last; at += VERTICAL_STEP) {
        _mm256_storeu_si256((__m256i *)(target + at),
                            vertical_step(source + at, stride, weights, taps));
    }
    _mm256_storeu_si256((__m256i *)(target + last),
                        vertical_step(source + last, stride, weights, taps));
}

STKI_AVX2 void stki_resize_vertical_avx2(uint8_t *target, const uint8_t *source, size_t stride,
                                         size_t size, const int16_t *weights, size_t taps)
{
    if (size < VERTICAL_STEP) {
        stki_resize_vertical_c(target, source, stride, size, weights, taps);
    } else if (taps == 2) {
        vertical_row(target, source, stride, size, weights, 2);
    } else if (taps == 3) {
        vertical_row(target, source, stride, size, weights, 3);
    } else if (taps == 4) {
        vertical_row(target, source, stride, size, weights, 4);
    } else if (taps == 5) {
        vertical_row(target, source, stride, size, weights, 5);
    } else if (taps == 6) {
        vertical_row(target, source, stride, size, weights, 6);
    } else {
        vertical_row(target, source, stride, size, weights, taps);
    }
}

/* ---- Horizontal ---- */

/* Each of the two rows has a 128-bit lane, so they share offsets and weights. */

/* A copy of what the loops read: a byte store could alias the originals, and force reloads. */
typedef struct row_pair {
    const uint8_t *upper;
    const uint8_t *lower;
    const int32_t *starts;
    const int16_t *weights;
    size_t stride;
} row_pair;

STKI_AVX2_INLINE __m256i load_lanes(const row_pair *rows, size_t offset)
{
    return _mm256_loadu2_m128i((const __m128i *)(rows->lower + offset),
                               (const __m128i *)(rows->upper + offset));
}

/* In each lane, output `x` as red, green, blue and an unused sum. */
STKI_AVX2_INLINE __m256i rgb_pixel(const row_pair *rows, size_t x, size_t taps)
{
    const __m256i first_pair = _mm256_broadcastsi128_si256(_mm_setr_epi8(
        0, ZERO, 3, ZERO, 1, ZERO, 4, ZERO, 2, ZERO, 5, ZERO, ZERO, ZERO, ZERO, ZERO));
    const __m256i second_pair = _mm256_broadcastsi128_si256(_mm_setr_epi8(
        6, ZERO, 9, ZERO, 7, ZERO, 10, ZERO, 8, ZERO, 11, ZERO, ZERO, ZERO, ZERO, ZERO));
    const int16_t *weights = rows->weights + x * rows->stride;
    __m256i sum = _mm256_set1_epi32(STKI_WEIGHT_ONE / 2);
    for (size_t tap = 0; tap < taps; tap += STKI_TAP_GROUP) {
        __m256i pixels = load_lanes(rows, ((size_t)rows->starts[x] + tap) * STKI_RGB);
        sum = stki_add_pair_avx2(sum, _mm256_shuffle_epi8(pixels, first_pair), weights + tap);
        if (tap + 2 < taps) {
            sum = stki_add_pair_avx2(sum, _mm256_shuffle_epi8(pixels, second_pair),
                                     weights + tap + 2);
        }
    }
    return sum;
}

/* In each lane, four outputs in the first twelve bytes. */
STKI_AVX2_INLINE __m256i rgb_step(const row_pair *rows, size_t x, size_t taps)
{
    const __m256i close_gaps = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, ZERO, ZERO, ZERO, ZERO));
    return _mm256_shuffle_epi8(
        stki_narrow_avx2(rgb_pixel(rows, x, taps), rgb_pixel(rows, x + 1, taps),
                         rgb_pixel(rows, x + 2, taps), rgb_pixel(rows, x + 3, taps)),
        close_gaps);
}

STKI_AVX2_INLINE void rgb_rows(uint8_t *upper, uint8_t *lower, const row_pair *rows, size_t count,
                               size_t taps)
{
    size_t x = 0;
    for (; x * STKI_RGB + sizeof(__m128i) <= count * STKI_RGB; x += HORIZONTAL_STEP) {
        _mm256_storeu2_m128i((__m128i *)(lower + x * STKI_RGB), (__m128i *)(upper + x * STKI_RGB),
                             rgb_step(rows, x, taps));
    }
    for (; x < count; x += HORIZONTAL_STEP) {
        size_t at = x + HORIZONTAL_STEP <= count ? x : count - HORIZONTAL_STEP;
        stki_store_lanes_avx2(upper + at * STKI_RGB, lower + at * STKI_RGB,
                              rgb_step(rows, at, taps), HORIZONTAL_STEP * STKI_RGB);
    }
}

/* In each lane, two partial sums of output `x`, and then two of the next. */
STKI_AVX2_INLINE __m256i grey_pixels(const row_pair *rows, size_t x, size_t taps)
{
    const int16_t *weights = rows->weights + x * rows->stride;
    __m256i sums = _mm256_set1_epi32(STKI_WEIGHT_ONE / 4);
    for (size_t tap = 0; tap < taps; tap += STKI_TAP_GROUP) {
        __m256i pixels = _mm256_unpacklo_epi32(load_lanes(rows, (size_t)rows->starts[x] + tap),
                                               load_lanes(rows, (size_t)rows->starts[x + 1] + tap));
        __m128i both =
            _mm_unpacklo_epi64(_mm_loadl_epi64((const __m128i *)(weights + tap)),
                               _mm_loadl_epi64((const __m128i *)(weights + rows->stride + tap)));
        __m256i wide = _mm256_unpacklo_epi8(pixels, _mm256_setzero_si256());
        sums = _mm256_add_epi32(sums, _mm256_madd_epi16(wide, _mm256_broadcastsi128_si256(both)));
    }
    return sums;
}

STKI_AVX2_INLINE void grey_rows(uint8_t *upper, uint8_t *lower, const row_pair *rows, size_t count,
                                size_t taps)
{
    for (size_t x = 0; x < count; x += HORIZONTAL_STEP) {
        size_t at = x + HORIZONTAL_STEP <= count ? x : count - HORIZONTAL_STEP;
        __m256i sums =
            _mm256_hadd_epi32(grey_pixels(rows, at, taps), grey_pixels(rows, at + 2, taps));
        stki_store_lanes_avx2(upper + at, lower + at, stki_narrow_avx2(sums, sums, sums, sums),
                              HORIZONTAL_STEP);
    }
}

STKI_AVX2 void stki_resize_horizontal_avx2(uint8_t *const targets[2],
                                           const uint8_t *const sources[2],
                                           const stki_filter *filter, size_t channels)
{
    row_pair rows = {sources[0], sources[1], filter->starts, filter->weights, filter->stride};
    size_t taps = filter->most_taps;
    if (filter->count < HORIZONTAL_STEP || (channels != 1 && channels != STKI_RGB)) {
        stki_resize_horizontal_c(targets, sources, filter, channels);
    } else if (channels == 1) {
        grey_rows(targets[0], targets[1], &rows, filter->count, taps);
    } else if (taps <= 2) {
        rgb_rows(targets[0], targets[1], &rows, filter->count, 2);
    } else if (taps <= 4) {
        rgb_rows(targets[0], targets[1], &rows, filter->count, 4);
    } else if (taps <= 6) {
        rgb_rows(targets[0], targets[1], &rows, filter->count, 6);
    } else if (taps <= 8) {
        rgb_rows(targets[0], targets[1], &rows, filter->count, 8);
    } else {
        rgb_rows(targets[0], targets[1], &rows, filter->count, taps);
    }
}
