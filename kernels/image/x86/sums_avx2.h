/* How the AVX2 forms of resizing make their sums, and turn them into bytes. */
#ifndef STOKER_KERNELS_IMAGE_X86_SUMS_AVX2_H
#define STOKER_KERNELS_IMAGE_X86_SUMS_AVX2_H

#include <immintrin.h>
#include <string.h>

#include "kernels/image/x86/x86.h"

STKI_AVX2_INLINE __m256i stki_add_pair_avx2(__m256i sum, __m256i pixels, const int16_t *weights)
{
    int32_t both;
    memcpy(&both, weights, sizeof both);
    return _mm256_add_epi32(sum, _mm256_madd_epi16(pixels, _mm256_set1_epi32(both)));
}

/* Within each 128-bit lane, the four sums' values as bytes, in order. */
STKI_AVX2_INLINE __m256i stki_narrow_avx2(__m256i first, __m256i second, __m256i third,
                                          __m256i fourth)
{
    return _mm256_packus_epi16(_mm256_packs_epi32(_mm256_srai_epi32(first, STKI_WEIGHT_BITS),
                                                  _mm256_srai_epi32(second, STKI_WEIGHT_BITS)),
                               _mm256_packs_epi32(_mm256_srai_epi32(third, STKI_WEIGHT_BITS),
                                                  _mm256_srai_epi32(fourth, STKI_WEIGHT_BITS)));
}

STKI_AVX2_INLINE void stki_store_lanes_avx2(uint8_t *upper, uint8_t *lower, __m256i lanes,
                                            size_t size)
{
    __m128i low = _mm256_castsi256_si128(lanes);
    __m128i high = _mm256_extracti128_si256(lanes, 1);
    memcpy(upper, &low, size);
    memcpy(lower, &high, size);
}

#endif
