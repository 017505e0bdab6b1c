#include <immintrin.h>

#include "kernels/jpeg/x86/x86.h"

enum {
    STEP = 64
};

/* There is no branch for a stuffed byte, which comes at no foreseeable place. */
STKI_AVX512 size_t stki_unstuff_avx512(uint8_t *target, const uint8_t **source, const uint8_t *end)
{
    const uint8_t *next = *source;
    uint8_t *out = target;
    while (end - next > STEP) {
        __m512i bytes = _mm512_loadu_si512(next);
        __m512i following = _mm512_loadu_si512(next + 1);
        uint64_t prefixes = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(-1));
        if (_mm512_mask_test_epi8_mask(prefixes, following, following) != 0) {
            break;
        }
        _mm512_storeu_si512(out, _mm512_maskz_compress_epi8(~(prefixes << 1), bytes));
        out += STEP - (size_t)__builtin_popcountll(prefixes << 1);
        next += STEP;
        /* One in 256 or so, and then the next load need not wait for this one. */
        if (__builtin_expect(prefixes >> (STEP - 1) != 0, 0)) {
            __asm__ volatile("");
            next++;
        }
    }
    *source = next;
    return (size_t)(out - target) + stki_unstuff_c(out, source, end);
}
