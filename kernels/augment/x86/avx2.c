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

HELPER half_vector to_f16(floats values)
{
    return _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
}

HELPER uint64_t top_bits(vector bytes)
{
    return (uint32_t)_mm256_movemask_epi8(bytes);
}

#include "kernels/augment/x86/table_avx2.h"

/* This needs all of the above. */
#include "kernels/augment/x86/lanes.h"
