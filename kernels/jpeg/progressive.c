#include "lib/base/cpu.h"

#define TARGET
#define INLINE static inline __attribute__((always_inline))

#include "kernels/jpeg/progressive_loop.h"

INLINE void correct(int16_t *block, uint64_t mask, uint64_t corrections, int16_t step)
{
    for (; corrections != 0; corrections >>= 1, mask &= mask - 1) {
        int16_t *value = &block[index_of_place[__builtin_ctzll(mask)]];
        int sign = *value >> 15 | 1;
        *value = (int16_t)(*value + sign * (step & -(int)(corrections & 1)));
    }
}

stki_pass_fn *const *stki_passes_choose(void)
{
    static stki_pass_fn *const references[] = {first_dc, refine_dc, first_ac, refine_ac};
#ifdef __x86_64__
    if (stki_cpu_flags() & STKI_CPU_AVX2) {
        return stki_passes_avx2;
    }
#endif
    return references;
}
