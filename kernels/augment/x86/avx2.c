/* The kernels of lanes.h on vectors of 256 bits. */
#include <immintrin.h>

#include "kernels/augment/kernels.h"
#include "lib/base/cpu.h"

#define KERNELS stki_augment_avx2
#define KERNEL static STKI_AVX2
#define HELPER STKI_AVX2_INLINE
#define V(name) _mm256_##name

typedef __m256i vector;
typedef __m256 floats;
typedef __m128i half_vector;

HELPER vector load_lanes(const void *const lanes[], ptrdiff_t offset)
{
    return _mm256_loadu2_m128i((const __m128i *)((const char *)lanes[1] + offset),
                               (const __m128i *)((const char *)lanes[0] + offset));
}

HELPER vector in_every_lane(const void *lane)
{
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(lane));
}

HELPER vector put_in_order(vector packed)
{
    return _mm256_permute4x64_epi64(packed, _MM_SHUFFLE(3, 1, 2, 0));
}

HELPER vector join_words(vector even, vector odd)
{
    return _mm256_blend_epi16(even, odd, 0xaa);
}

HELPER uint64_t top_bits(vector bytes)
{
    return (uint32_t)_mm256_movemask_epi8(bytes);
}

enum {
    SLICE = 16, /* the entries that one shuffle can choose among */
    SLICES = STKI_LEVELS / SLICE,
    HALF = SLICES / 2
};

/* A shuffle gives zero for a negative index. So if the index goes down by 16 for each slice, just
 * the slices up to its own contribute, and each holds its difference from the one before. */
typedef struct vector_table {
    vector differences[SLICES];
} vector_table;

HELPER void prepare_table(vector_table *prepared, const uint8_t table[STKI_LEVELS])
{
    for (size_t slice = 0; slice < SLICES; slice++) {
        prepared->differences[slice] = in_every_lane(table + slice * SLICE);
        if (slice % HALF > 0) {
            prepared->differences[slice] ^= in_every_lane(table + (slice - 1) * SLICE);
        }
    }
}

HELPER vector entries_of(const vector_table *table, vector values)
{
    vector index = values & _mm256_set1_epi8(INT8_MAX);
    vector lower = {0};
    vector upper = {0};
#pragma GCC unroll 8
    for (size_t slice = 0; slice < HALF; slice++) {
        lower ^= _mm256_shuffle_epi8(table->differences[slice], index);
        upper ^= _mm256_shuffle_epi8(table->differences[HALF + slice], index);
        /* Saturating does no more here than keep the compiler to one constant. */
        index = _mm256_subs_epi8(index, _mm256_set1_epi8(SLICE));
    }
    return _mm256_blendv_epi8(lower, upper, values);
}

#include "kernels/augment/x86/lanes.h"
