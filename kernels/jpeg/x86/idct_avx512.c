#include <immintrin.h>

#include "kernels/jpeg/x86/x86.h"

typedef __m512i vector;
#define OP(name) _mm512_##name
#define INLINE STKI_AVX512_INLINE

INLINE vector spread_row(const int16_t *row)
{
    return _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)row));
}

INLINE __m256i load_two_rows(const int16_t *row)
{
    return _mm256_loadu2_m128i((const __m128i *)(row + STKI_BLOCK_SIZE), (const __m128i *)row);
}

INLINE vector load_row(const int16_t *row)
{
    return _mm512_inserti64x4(_mm512_castsi256_si512(load_two_rows(row)),
                              load_two_rows(row + 2 * STKI_BLOCK_SIZE), 1);
}

INLINE void store_zeros(int16_t *target)
{
    _mm512_storeu_si512(target, _mm512_setzero_si512());
}

/* Each lane holds two rows of its block. */
INLINE void store_rows(uint8_t *target, size_t stride, vector rows)
{
    rows = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), rows);
    _mm256_storeu_si256((__m256i *)target, _mm512_castsi512_si256(rows));
    _mm256_storeu_si256((__m256i *)(target + stride), _mm512_extracti64x4_epi64(rows, 1));
}

INLINE vector add_products(vector sum, vector pairs, vector weights)
{
    return _mm512_dpwssd_epi32(sum, pairs, weights);
}

INLINE bool is_zero(vector value)
{
    return _mm512_test_epi32_mask(value, value) == 0;
}

#include "kernels/jpeg/x86/idct_lanes.h"

STKI_AVX512 bool stki_idct_avx512(uint8_t *target, size_t stride, int16_t *blocks, size_t count,
                                  const stki_quantizer *quantizer, size_t side)
{
    return invert_blocks(target, stride, blocks, count, quantizer, side);
}
