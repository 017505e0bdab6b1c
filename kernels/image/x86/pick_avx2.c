#include <immintrin.h>

#include "kernels/image/x86/x86.h"

#define INLINE STKI_AVX2_INLINE

/* Byte shuffles do not cross 128-bit lanes. */
typedef __m128i vector;

/* Bit 4 of each byte of `order` chooses between the two. */
INLINE vector permute(vector low, vector high, vector order)
{
    return _mm_blendv_epi8(_mm_shuffle_epi8(low, order), _mm_shuffle_epi8(high, order),
                           _mm_slli_epi16(order, 3));
}

#include "kernels/image/pick_lanes.h"

STKI_AVX2 void stki_pick_avx2(const stki_rows *rows, const int32_t *down, const stki_filter *across)
{
    if (!pick_rows(rows, down, across)) {
        stki_pick_c(rows, down, across);
    }
}
