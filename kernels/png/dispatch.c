#include "kernels/png/kernels.h"
#include "lib/base/cpu.h"

stki_png_kernels stki_png_kernels_choose(void)
{
    stki_png_kernels kernels = {.unfilter = stki_unfilter_c};
#ifdef __x86_64__
    if (stki_cpu_flags() & STKI_CPU_AVX2) {
        kernels.unfilter = stki_unfilter_avx2;
    }
#endif
    return kernels;
}
