/* Byte shuffles do not cross 128-bit lanes, so these work lane by lane. A run's last step
 * overlaps the one before, so that there is no scalar tail. */
#include <immintrin.h>

#include "kernels/image/x86/x86.h"

enum {
    STEP = 16,
    WIDE_STEP = 2 * STEP,
    RGB_STEP = 5, /* the whole pixels in STEP bytes */
    Z = -1        /* a shuffle gives zero */
};

STKI_AVX2_INLINE __m128i load(const void *bytes)
{
    return _mm_loadu_si128(bytes);
}

STKI_AVX2_INLINE void store(void *bytes, __m128i value)
{
    _mm_storeu_si128(bytes, value);
}

STKI_AVX2_INLINE void mirror_bytes(uint8_t *target, const uint8_t *source, size_t size,
                                   __m128i order)
{
    size_t last = size - STEP;
    for (size_t at = 0; at < last; at += STEP) {
        store(target + at, _mm_shuffle_epi8(load(source + last - at), order));
    }
    store(target + last, _mm_shuffle_epi8(load(source), order));
}

/* Each step moves five pixels and spoils one byte more, which is written again afterwards. */
STKI_AVX2_INLINE void mirror_rgb(uint8_t *target, const uint8_t *source, size_t size)
{
    const __m128i order = _mm_setr_epi8(13, 14, 15, 10, 11, 12, 7, 8, 9, 4, 5, 6, 1, 2, 3, Z);
    const __m128i last_order = _mm_setr_epi8(Z, 12, 13, 14, 9, 10, 11, 6, 7, 8, 3, 4, 5, 0, 1, 2);
    size_t last = size - STEP;
    for (size_t at = 0; at < last; at += RGB_STEP * STKI_RGB) {
        store(target + at, _mm_shuffle_epi8(load(source + last - at), order));
    }
    store(target + last, _mm_shuffle_epi8(load(source), last_order));
    target[last] = source[(RGB_STEP + 1) * STKI_RGB - 1];
}

STKI_AVX2 void stki_mirror_avx2(const stki_rows *given)
{
    static const int8_t orders[][STEP] = {
        {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0},
        {14, 15, 12, 13, 10, 11, 8, 9, 6, 7, 4, 5, 2, 3, 0, 1},
        {12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3},
    };
    const stki_rows rows = *given;
    size_t size = rows.width * rows.pixel_size;
    if (size < STEP || rows.pixel_size > 4) {
        stki_mirror_c(given);
        return;
    }
    __m128i order = load(orders[rows.pixel_size / 2]);
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows.count; row++) {
        uint8_t *target = rows.target + row * rows.target_stride;
        const uint8_t *source = rows.source + row * rows.source_stride;
        if (rows.pixel_size == STKI_RGB) {
            mirror_rgb(target, source, size);
        } else {
            mirror_bytes(target, source, size, order);
        }
    }
}

/* ---- Planes. Each lane has STEP pixels, so their interleaved bytes lie three lanes apart. ---- */

#define BOTH_LANES(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)

STKI_AVX2_INLINE __m256i load_plane(const void *bytes)
{
    return _mm256_loadu_si256(bytes);
}

STKI_AVX2_INLINE void store_plane(void *bytes, __m256i value)
{
    _mm256_storeu_si256(bytes, value);
}

STKI_AVX2_INLINE __m256i load_pixels(const void *bytes)
{
    return _mm256_loadu2_m128i((const __m128i *)bytes + STKI_RGB, bytes);
}

STKI_AVX2_INLINE void store_pixels(void *bytes, __m256i value)
{
    _mm256_storeu2_m128i((__m128i *)bytes + STKI_RGB, bytes, value);
}

/* 48 bytes in three vectors: place p of vector v holds channel (p + v) % 3. So choosing by p % 3
 * collects one channel in one vector, and a single shuffle puts it in order. */
STKI_AVX2_INLINE __m256i choose(__m256i at_0, __m256i at_1, __m256i at_2)
{
    const __m256i ones = BOTH_LANES(0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0);
    const __m256i twos = BOTH_LANES(0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0);
    return _mm256_blendv_epi8(_mm256_blendv_epi8(at_0, at_1, ones), at_2, twos);
}

STKI_AVX2 void stki_split_avx2(uint8_t *const planes[STKI_RGB], const uint8_t *pixels, size_t count)
{
    /* Pixel i's channel c is at place (3i + c) % 16. */
    const __m256i red_order = BOTH_LANES(0, 3, 6, 9, 12, 15, 2, 5, 8, 11, 14, 1, 4, 7, 10, 13);
    const __m256i green_order = BOTH_LANES(1, 4, 7, 10, 13, 0, 3, 6, 9, 12, 15, 2, 5, 8, 11, 14);
    const __m256i blue_order = BOTH_LANES(2, 5, 8, 11, 14, 1, 4, 7, 10, 13, 0, 3, 6, 9, 12, 15);
    if (count < WIDE_STEP) {
        stki_split_c(planes, pixels, count);
        return;
    }
    uint8_t *red = planes[0];
    uint8_t *green = planes[1];
    uint8_t *blue = planes[2];
    for (size_t next = 0; next < count; next += WIDE_STEP) {
        size_t at = next + WIDE_STEP <= count ? next : count - WIDE_STEP;
        __m256i first = load_pixels(pixels + at * STKI_RGB);
        __m256i second = load_pixels(pixels + at * STKI_RGB + STEP);
        __m256i third = load_pixels(pixels + at * STKI_RGB + 2 * STEP);
        store_plane(red + at, _mm256_shuffle_epi8(choose(first, third, second), red_order));
        store_plane(green + at, _mm256_shuffle_epi8(choose(second, first, third), green_order));
        store_plane(blue + at, _mm256_shuffle_epi8(choose(third, second, first), blue_order));
    }
}

STKI_AVX2 void stki_merge_avx2(uint8_t *pixels, const uint8_t *const planes[STKI_RGB], size_t count)
{
    /* The inverses of the orders that split uses. */
    const __m256i red_order = BOTH_LANES(0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10, 5);
    const __m256i green_order = BOTH_LANES(5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10);
    const __m256i blue_order = BOTH_LANES(10, 5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15);
    if (count < WIDE_STEP) {
        stki_merge_c(pixels, planes, count);
        return;
    }
    for (size_t next = 0; next < count; next += WIDE_STEP) {
        size_t at = next + WIDE_STEP <= count ? next : count - WIDE_STEP;
        __m256i red = _mm256_shuffle_epi8(load_plane(planes[0] + at), red_order);
        __m256i green = _mm256_shuffle_epi8(load_plane(planes[1] + at), green_order);
        __m256i blue = _mm256_shuffle_epi8(load_plane(planes[2] + at), blue_order);
        store_pixels(pixels + at * STKI_RGB, choose(red, green, blue));
        store_pixels(pixels + at * STKI_RGB + STEP, choose(green, blue, red));
        store_pixels(pixels + at * STKI_RGB + 2 * STEP, choose(blue, red, green));
    }
}
