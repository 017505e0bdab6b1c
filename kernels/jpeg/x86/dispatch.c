#include "kernels/jpeg/x86/x86.h"

void stki_jpeg_kernels_x86(stki_jpeg_kernels *kernels)
{
    unsigned flags = stki_cpu_flags();
    if (flags & STKI_CPU_AVX2) {
        kernels->skip_mcus = stki_skip_mcus_bmi2;
        kernels->read_mcus = stki_read_mcus_bmi2;
        kernels->read_mcu_pairs = stki_read_mcu_pairs_bmi2;
        kernels->idct = stki_idct_avx2;
        kernels->upsample_h2 = stki_upsample_h2_avx2;
        kernels->ycc_to_rgb = stki_ycc_to_rgb_avx2;
        kernels->has_simd = true;
    }
    if (flags & STKI_CPU_AVX512_ICL) {
        kernels->unstuff = stki_unstuff_avx512;
        kernels->idct = stki_idct_avx512;
        kernels->ycc_to_rgb = stki_ycc_to_rgb_avx512;
    }
}
