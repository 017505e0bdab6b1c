#include <immintrin.h>

#include "kernels/image/x86/x86.h"

#define INLINE STKI_AVX512_INLINE

typedef __m512i vector;

INLINE vector permute(vector low, vector high, vector order)
{
    return _mm512_permutex2var_epi8(low, order, high);
}

#include "kernels/image/pick_lanes.h"

STKI_AVX512 void stki_pick_avx512(const stki_rows *rows, const int32_t *down,
                                  const stki_filter *across)
{
    if (!pick_rows(rows, down, across)) {
        stki_pick_avx2(rows, down, across);
    }
}
