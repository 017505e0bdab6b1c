#include <cpuid.h>

#include "kernels/image/x86/x86.h"

/* The built-in also checks that the system saves the registers; not every compiler's knows F16C and
 * MOVBE. */
static bool has_avx2(void)
{
    const unsigned wanted = bit_F16C | bit_MOVBE;
    unsigned eax;
    unsigned ebx;
    unsigned ecx;
    unsigned edx;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
           (ecx & wanted) == wanted;
}

/* Asking for VBMI also leaves out the first CPUs with AVX-512, which slow their clock for it. */
static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vnni");
}

stki_simd_level stki_x86_level(void)
{
    return !has_avx2() ? STKI_SIMD_NONE : has_avx512() ? STKI_SIMD_AVX512 : STKI_SIMD_AVX2;
}
