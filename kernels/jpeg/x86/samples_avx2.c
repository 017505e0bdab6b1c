#include <immintrin.h>

#include "kernels/image/kernels.h"
#include "kernels/jpeg/x86/x86.h"

typedef __m256i vector;
#define OP(name) _mm256_##name
#define INLINE STKI_AVX2_INLINE

#include "kernels/jpeg/x86/color_lanes.h"

enum {
    LANE = 16,
    STEP = 32
};

INLINE vector load(const uint8_t *bytes)
{
    return _mm256_loadu_si256((const vector *)bytes);
}

/* 3 x near + far, for half of each lane. */
INLINE vector blend_down(const uint8_t *near, const uint8_t *far, bool high)
{
    vector pairs = high ? _mm256_unpackhi_epi8(load(near), load(far))
                        : _mm256_unpacklo_epi8(load(near), load(far));
    return _mm256_maddubs_epi16(pairs, _mm256_set1_epi16(1 << 8 | 3));
}

INLINE vector blend_across(const uint8_t *near, const uint8_t *far, bool high, vector left_bias,
                           vector right_bias)
{
    vector middle = _mm256_mullo_epi16(blend_down(near, far, high), _mm256_set1_epi16(3));
    vector left = _mm256_add_epi16(blend_down(near - 1, far - 1, high), left_bias);
    vector right = _mm256_add_epi16(blend_down(near + 1, far + 1, high), right_bias);
    left = _mm256_srli_epi16(_mm256_add_epi16(middle, left), 4);
    right = _mm256_srli_epi16(_mm256_add_epi16(middle, right), 4);
    return _mm256_or_si256(left, _mm256_slli_epi16(right, 8));
}

STKI_AVX2 void stki_upsample_h2_avx2(uint8_t *target, const uint8_t *near, const uint8_t *far,
                                     size_t count, int left_bias, int right_bias)
{
    const vector left = _mm256_set1_epi16((int16_t)left_bias);
    const vector right = _mm256_set1_epi16((int16_t)right_bias);
    for (size_t x = 0; x < count; x += STEP) {
        vector low = blend_across(near + x, far + x, false, left, right);
        vector high = blend_across(near + x, far + x, true, left, right);
        vector *pair = (vector *)(target + 2 * x);
        _mm256_storeu_si256(pair, _mm256_permute2x128_si256(low, high, 0x20));
        _mm256_storeu_si256(pair + 1, _mm256_permute2x128_si256(low, high, 0x31));
    }
}

/* Place p of each lane comes from the argument number p % 3. */
INLINE vector choose(vector at_0, vector at_1, vector at_2)
{
    const vector ones = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0));
    return _mm256_blendv_epi8(_mm256_blendv_epi8(at_0, at_1, ones), at_2,
                              _mm256_slli_si256(ones, 1));
}

INLINE vector reorder(vector bytes, __m128i order)
{
    return _mm256_shuffle_epi8(bytes, _mm256_broadcastsi128_si256(order));
}

/* Each lane's pixels make three stores, as in stki_merge_avx2(). */
INLINE void store_part(uint8_t *pixels, vector bytes)
{
    _mm256_storeu2_m128i((__m128i *)(pixels + LANE * STKI_RGB), (__m128i *)pixels, bytes);
}

STKI_AVX2 void stki_ycc_to_rgb_avx2(uint8_t *pixels, const uint8_t *const planes[3], size_t count)
{
    const __m128i red_order = _mm_setr_epi8(0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10, 5);
    const __m128i green_order = _mm_setr_epi8(5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10);
    const __m128i blue_order = _mm_setr_epi8(10, 5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15);
    if (count < STEP) {
        stki_ycc_to_rgb_c(pixels, planes, count);
        return;
    }
    const uint8_t *luma = planes[0];
    const uint8_t *cb = planes[1];
    const uint8_t *cr = planes[2];
    for (size_t next = 0; next < count; next += STEP) {
        size_t at = next + STEP <= count ? next : count - STEP;
        colors planar = convert(load(luma + at), load(cb + at), load(cr + at));
        vector red = reorder(planar.red, red_order);
        vector green = reorder(planar.green, green_order);
        vector blue = reorder(planar.blue, blue_order);
        store_part(pixels + at * STKI_RGB, choose(red, green, blue));
        store_part(pixels + at * STKI_RGB + LANE, choose(green, blue, red));
        store_part(pixels + at * STKI_RGB + 2 * LANE, choose(blue, red, green));
    }
}
