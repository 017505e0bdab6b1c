/* The kernels of lanes.h on vectors of 512 bits. */
#include <immintrin.h>

#include "kernels/augment/kernels.h"
#include "lib/base/cpu.h"

#define KERNELS stki_augment_avx512
#define KERNEL static STKI_AVX512
#define HELPER STKI_AVX512_INLINE
#define V(name) _mm512_##name

typedef __m512i vector;
typedef __m512 floats;
typedef __m256i half_vector;

HELPER __m128i load_lane(const void *lane, ptrdiff_t offset)
{
    return _mm_loadu_si128((const __m128i *)((const char *)lane + offset));
}

HELPER vector load_lanes(const void *const lanes[], ptrdiff_t offset)
{
    vector all = _mm512_castsi128_si512(load_lane(lanes[0], offset));
    all = _mm512_inserti32x4(all, load_lane(lanes[1], offset), 1);
    all = _mm512_inserti32x4(all, load_lane(lanes[2], offset), 2);
    return _mm512_inserti32x4(all, load_lane(lanes[3], offset), 3);
}

HELPER vector in_every_lane(const void *lane)
{
    return _mm512_broadcast_i32x4(load_lane(lane, 0));
}

HELPER vector put_in_order(vector packed)
{
    return _mm512_permutexvar_epi64(_mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0), packed);
}

HELPER vector join_words(vector even, vector odd)
{
    return _mm512_mask_blend_epi16(0xaaaaaaaa, even, odd);
}

/* The form with no mask makes GCC warn when it does not optimise. */
HELPER half_vector to_f16(floats values)
{
    return _mm512_maskz_cvtps_ph(UINT16_MAX, values, _MM_FROUND_TO_NEAREST_INT);
}

HELPER uint64_t top_bits(vector bytes)
{
    return _mm512_movepi8_mask(bytes);
}

typedef struct vector_table {
    vector quarters[4];
} vector_table;

HELPER void prepare_table(vector_table *prepared, const uint8_t table[STKI_LEVELS])
{
    for (size_t quarter = 0; quarter < 4; quarter++) {
        prepared->quarters[quarter] = _mm512_loadu_si512(table + quarter * sizeof(vector));
    }
}

HELPER vector entries_of(const vector_table *table, vector values)
{
    vector lower = _mm512_permutex2var_epi8(table->quarters[0], values, table->quarters[1]);
    vector upper = _mm512_permutex2var_epi8(table->quarters[2], values, table->quarters[3]);
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(values), lower, upper);
}

#include "kernels/augment/x86/lanes.h"
