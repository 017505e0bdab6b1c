#include <immintrin.h>

#include "kernels/jpeg/x86/x86.h"

typedef __m256i vector;
#define OP(name) _mm256_##name
#define INLINE STKI_AVX2_INLINE

INLINE vector load_row(const int16_t *row)
{
    return _mm256_loadu2_m128i((const __m128i *)(row + STKI_BLOCK_SIZE), (const __m128i *)row);
}

INLINE vector spread_row(const int16_t *row)
{
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)row));
}

INLINE void store_zeros(int16_t *target)
{
    _mm256_storeu_si256((vector *)target, _mm256_setzero_si256());
}

/* Each lane holds two rows of its block. */
INLINE void store_rows(uint8_t *target, size_t stride, vector rows)
{
    _mm256_storeu2_m128i((__m128i *)(target + stride), (__m128i *)target,
                         _mm256_permute4x64_epi64(rows, _MM_SHUFFLE(3, 1, 2, 0)));
}

INLINE vector add_products(vector sum, vector pairs, vector weights)
{
    return _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, weights));
}

INLINE bool is_zero(vector value)
{
    return _mm256_testz_si256(value, value);
}

#include "kernels/jpeg/x86/idct_lanes.h"

STKI_AVX2 bool stki_idct_avx2(uint8_t *target, size_t stride, int16_t *blocks, size_t count,
                              const stki_quantizer *quantizer, size_t side)
{
    return invert_blocks(target, stride, blocks, count, quantizer, side);
}
