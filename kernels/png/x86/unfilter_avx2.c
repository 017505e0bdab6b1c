#include <immintrin.h>
#include <stdint.h>

#include "lib/base/cpu.h"

#define LANES_INLINE STKI_AVX2_INLINE

typedef uint8_t bytes __attribute__((vector_size(16)));

LANES_INLINE bytes lesser(bytes left, bytes right)
{
    return (bytes)_mm_min_epu8((__m128i)left, (__m128i)right);
}

LANES_INLINE bytes greater(bytes left, bytes right)
{
    return (bytes)_mm_max_epu8((__m128i)left, (__m128i)right);
}

LANES_INLINE bytes excess(bytes left, bytes right)
{
    return (bytes)_mm_subs_epu8((__m128i)left, (__m128i)right);
}

LANES_INLINE bytes mean(bytes left, bytes right)
{
    return (bytes)_mm_avg_epu8((__m128i)left, (__m128i)right) - ((left ^ right) & 1);
}

LANES_INLINE bytes pick(bytes values, bytes places)
{
    return (bytes)_mm_shuffle_epi8((__m128i)values, (__m128i)places);
}

LANES_INLINE bytes shift_in(bytes first, bytes values)
{
    return (bytes)_mm_alignr_epi8((__m128i)values, (__m128i)first, 12);
}

LANES_INLINE void transpose(bytes vectors[4])
{
    __m128 rows[] = {(__m128)vectors[0], (__m128)vectors[1], (__m128)vectors[2],
                     (__m128)vectors[3]};
    _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
    for (int row = 0; row < 4; row++) {
        vectors[row] = (bytes)rows[row];
    }
}

#include "kernels/png/unfilter_lanes.h"

STKI_AVX2 void stki_unfilter_avx2(const stki_png_band *band)
{
    unfilter(band);
}
