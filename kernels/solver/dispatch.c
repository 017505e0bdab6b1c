#include "kernels/solver/solver.h"
#include "lib/base/cpu.h"

const stki_solver_kernels *stki_solver_kernels_choose(void)
{
#ifdef __x86_64__
    unsigned flags = stki_cpu_flags();
    if (flags & STKI_CPU_AVX512) {
        return &stki_solver_kernels_avx512;
    }
    if (flags & STKI_CPU_AVX2) {
        return &stki_solver_kernels_avx2;
    }
#elif defined(__aarch64__)
    if (stki_cpu_flags() & STKI_CPU_NEON) {
        return &stki_solver_kernels_neon;
    }
#endif
    return &stki_solver_kernels_c;
}
