#include "kernels/solver/solver.h"

stki_solver_level stki_solver_level_available(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) {
        return STKI_SOLVER_AVX512;
    }
    if (__builtin_cpu_supports("avx2")) {
        return STKI_SOLVER_AVX2;
    }
#endif
    return STKI_SOLVER_PLAIN;
}

const stki_solver_kernels *stki_solver_kernels_at(stki_solver_level level)
{
    switch (level) {
#ifdef __x86_64__
    case STKI_SOLVER_AVX512:
        return &stki_solver_kernels_avx512;
    case STKI_SOLVER_AVX2:
        return &stki_solver_kernels_avx2;
#endif
    default:
        return &stki_solver_kernels_c;
    }
}
