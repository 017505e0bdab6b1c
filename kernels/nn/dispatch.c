#include "kernels/nn/variant.h"
#include "lib/base/cpu.h"

stki_nn_kernels stki_nn_kernels_choose(void)
{
#define FILL_IN(name, variant) STKI_PASTE(name, variant)(&kernels);
    stki_nn_kernels kernels = {.name = "portable"};
    STKI_EACH_FAMILY(FILL_IN, portable)
#ifdef __x86_64__
    unsigned flags = stki_cpu_flags();
    if (flags & STKI_CPU_AVX2) {
        kernels.name = "avx2";
        STKI_EACH_FAMILY(FILL_IN, avx2)
    }
    if (flags & STKI_CPU_AVX512) {
        kernels.name = "avx512";
        STKI_EACH_FAMILY(FILL_IN, avx512)
        kernels.multiply = stki_multiply_avx512;
    }
#endif
    return kernels;
}
