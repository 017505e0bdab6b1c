/* A row of a small image fits in two registers, so one permutation crops, flips, pads and widens
 * sixteen of its values, and each store is a whole cache line. */
#include <immintrin.h>

#include "kernels/image/x86/x86.h"

enum {
    LANES = 16,
    AHEAD = 512, /* values: a batch has left the cache since it was last written */
    HALF = sizeof(__m512i)
};

typedef struct column {
    __m512i places;
    __mmask64 kept; /* the low byte of each lane that has a pixel */
    __mmask16 stored;
} column;

STKI_AVX512_INLINE column plan_column(const stki_gather *plane, int32_t x)
{
    const __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m512i pixels = _mm512_add_epi32(_mm512_set1_epi32(x - plane->before), lanes);
    __mmask16 inside = _mm512_cmplt_epu32_mask(pixels, _mm512_set1_epi32(plane->count));
    return (column){
        _mm512_add_epi32(_mm512_set1_epi32(plane->first),
                         _mm512_mullo_epi32(pixels, _mm512_set1_epi32(plane->step))),
        _pdep_u64(inside, UINT64_C(0x1111111111111111)),
        _mm512_cmplt_epi32_mask(lanes, _mm512_set1_epi32(plane->width - x)),
    };
}

STKI_AVX512_INLINE void gather_columns(float *target, const stki_gather *given, int32_t count)
{
    const stki_gather plane = *given;
    const __m512 mean = _mm512_set1_ps(plane.mean);
    const __m512 scale = _mm512_set1_ps(plane.scale);
    size_t low_size = plane.row_size < HALF ? (size_t)plane.row_size : HALF;
    const __mmask64 low_bytes = _bzhi_u64(UINT64_MAX, (unsigned)low_size);
    const __mmask64 high_bytes =
        _bzhi_u64(UINT64_MAX, (unsigned)((size_t)plane.row_size - low_size));
    column columns[STKI_WIDEST_GATHER / LANES];
    for (int32_t index = 0; index < count; index++) {
        columns[index] = plan_column(&plane, index * LANES);
    }
    for (int32_t y = 0; y < plane.height; y++, target += plane.width) {
        __m512i low = _mm512_maskz_loadu_epi8(low_bytes, plane.rows[y]);
        __m512i high = _mm512_maskz_loadu_epi8(high_bytes, plane.rows[y] + low_size);
        for (int32_t index = 0; index < count; index++) {
            const column *next = &columns[index];
            __m512 values = _mm512_cvtepi32_ps(
                _mm512_maskz_permutex2var_epi8(next->kept, low, next->places, high));
            __builtin_prefetch(target + index * LANES + AHEAD, 1);
            _mm512_mask_storeu_ps(target + index * LANES, next->stored,
                                  _mm512_mul_ps(_mm512_sub_ps(values, mean), scale));
        }
    }
}

STKI_AVX512 void stki_gather_avx512(void *target, const stki_gather *gather)
{
    int32_t count = (gather->width + LANES - 1) / LANES;
    if (gather->target_type != STK_F32 || gather->row_size > 2 * HALF) {
        stki_gather_avx2(target, gather);
    } else if (count == 2) {
        /* The usual sizes, 28 and 32, keep their plan in registers. */
        gather_columns(target, gather, 2);
    } else {
        gather_columns(target, gather, count);
    }
}
