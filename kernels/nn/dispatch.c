#include <stdatomic.h>

#include "kernels/nn/variant.h"

static _Atomic stki_nn_level highest_allowed = STKI_NN_AVX512;

stki_nn_level stki_nn_available(void)
{
#ifdef STKI_WITH_X86
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
        return STKI_NN_AVX512;
    }
    if (__builtin_cpu_supports("avx2")) {
        return STKI_NN_AVX2;
    }
#endif
    return STKI_NN_PORTABLE;
}

void stki_nn_limit(stki_nn_level level)
{
    highest_allowed = level;
}

stki_nn_kernels stki_nn_kernels_choose(void)
{
#define FILL_IN(name, variant) STKI_PASTE(name, variant)(&kernels);
    stki_nn_kernels kernels = {.name = "portable"};
    STKI_EACH_FAMILY(FILL_IN, portable)
#ifdef STKI_WITH_X86
    stki_nn_level available = stki_nn_available();
    if (available >= STKI_NN_AVX2 && highest_allowed >= STKI_NN_AVX2) {
        kernels.name = "avx2";
        STKI_EACH_FAMILY(FILL_IN, avx2)
    }
    if (available >= STKI_NN_AVX512 && highest_allowed >= STKI_NN_AVX512) {
        kernels.name = "avx512";
        STKI_EACH_FAMILY(FILL_IN, avx512)
        kernels.multiply = stki_multiply_avx512;
    }
#endif
    return kernels;
}
