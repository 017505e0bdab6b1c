#include "kernels/png/kernels.h"
#include "lib/base/cpu.h"

stki_png_kernels stki_png_kernels_choose(void)
{
    stki_png_kernels kernels = {.unfilter = stki_unfilter_c};
#ifdef __x86_64__
    if (stki_cpu_flags() & STKI_CPU_AVX2) {
        kernels.unfilter = stki_unfilter_avx2;
    }
#elif defined(__aarch64__)
    /* Every level above plain C has NEON. */
    if (stki_cpu_flags() != 0) {
        kernels.unfilter = stki_unfilter_neon;
    }
#endif
    return kernels;
}
