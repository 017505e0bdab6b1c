#include "kernels/jpeg/arm/arm.h"
#include "lib/base/cpu.h"

void stki_jpeg_kernels_arm(stki_jpeg_kernels *kernels)
{
    if (stki_cpu_flags() & STKI_CPU_NEON) {
        kernels->idct = stki_idct_neon;
        kernels->upsample_h2 = stki_upsample_h2_neon;
        kernels->ycc_to_rgb = stki_ycc_to_rgb_neon;
        kernels->has_simd = true;
    }
}
