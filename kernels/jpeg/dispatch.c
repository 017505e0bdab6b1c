#include "kernels/image/x86/x86.h"
#include "kernels/jpeg/kernels.h"

stki_jpeg_kernels stki_jpeg_kernels_choose(void)
{
    stki_jpeg_kernels kernels = {
        .skip_units = stki_skip_units_c,
        .read_units = stki_read_units_c,
        .read_unit_pairs = stki_read_unit_pairs_c,
        .idct = stki_idct_c,
        .widen = stki_widen_c,
        .ycc_to_rgb = stki_ycc_to_rgb_c,
        .merge = stki_image_kernels_choose().merge,
    };
#ifdef STKI_WITH_X86
    stki_simd_level level = stki_simd_chosen();
    if (level >= STKI_SIMD_AVX2) {
        kernels.skip_units = stki_skip_units_bmi2;
        kernels.read_units = stki_read_units_bmi2;
        kernels.read_unit_pairs = stki_read_unit_pairs_bmi2;
        kernels.idct = stki_idct_avx2;
        kernels.widen = stki_widen_avx2;
        kernels.ycc_to_rgb = stki_ycc_to_rgb_avx2;
        kernels.has_simd = true;
    }
    if (level >= STKI_SIMD_AVX512) {
        kernels.idct = stki_idct_avx512;
        kernels.ycc_to_rgb = stki_ycc_to_rgb_avx512;
    }
#endif
    return kernels;
}
