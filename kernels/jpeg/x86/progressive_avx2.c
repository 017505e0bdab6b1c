/* The same loops as the reference, but a block is corrected all at once. That takes the only PDEP,
 * so where it is slow, as before Zen 3, it costs about what the reference's loop would. */
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,bmi,bmi2,movbe,popcnt")))
#define INLINE static inline __attribute__((always_inline)) TARGET

#include "kernels/jpeg/progressive_loop.h"

/* The place of each coefficient of a block. */
#define PLACES(F)                                                                                  \
    F(63), F(62), F(58), F(57), F(49), F(48), F(36), F(35), F(61), F(59), F(56), F(50), F(47),     \
        F(37), F(34), F(21), F(60), F(55), F(51), F(46), F(38), F(33), F(22), F(20), F(54), F(52), \
        F(45), F(39), F(32), F(23), F(19), F(10), F(53), F(44), F(40), F(31), F(24), F(18), F(11), \
        F(9), F(43), F(41), F(30), F(25), F(17), F(12), F(8), F(3), F(42), F(29), F(26), F(16),    \
        F(13), F(7), F(4), F(2), F(28), F(27), F(15), F(14), F(6), F(5), F(1), F(0)
#define BYTE_OF(place) ((place) / 8)
#define BIT_OF(place) (1 << (place) % 8)

INLINE void correct(int16_t *block, uint64_t mask, uint64_t corrections, int16_t step)
{
    static const int16_t bytes[STKI_BLOCK_SIZE] = {PLACES(BYTE_OF)};
    static const int16_t bits[STKI_BLOCK_SIZE] = {PLACES(BIT_OF)};
    const __m256i by_place = _mm256_set1_epi64x((int64_t)_pdep_u64(corrections, mask));
#pragma GCC unroll 4
    for (size_t at = 0; at < STKI_BLOCK_SIZE; at += sizeof(__m256i) / sizeof *block) {
        __m256i chosen =
            _mm256_shuffle_epi8(by_place, _mm256_loadu_si256((const __m256i *)&bytes[at]));
        chosen = _mm256_and_si256(chosen, _mm256_loadu_si256((const __m256i *)&bits[at]));
        __m256i values = _mm256_loadu_si256((const __m256i *)&block[at]);
        __m256i steps =
            _mm256_sign_epi16(_mm256_sign_epi16(_mm256_set1_epi16(step), chosen), values);
        _mm256_storeu_si256((__m256i *)&block[at], _mm256_add_epi16(values, steps));
    }
}

stki_pass_fn *const stki_passes_avx2[STKI_PASS_KINDS] = {first_dc, refine_dc, first_ac, refine_ac};
