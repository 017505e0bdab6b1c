#include <cpuid.h>

#include "kernels/x86/x86.h"

bool stki_x86_has_avx2(void)
{
    unsigned eax;
    unsigned ebx;
    unsigned ecx;
    unsigned edx;
    /* The built-in also checks that the system saves the registers; not every compiler's knows
     * F16C. */
    return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
           (ecx & bit_F16C) != 0;
}
