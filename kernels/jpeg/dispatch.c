#include "kernels/image/kernels.h"
#include "kernels/jpeg/kernels.h"

void stki_jpeg_kernels_arm(stki_jpeg_kernels *kernels);

stki_jpeg_kernels stki_jpeg_kernels_choose(void)
{
    stki_jpeg_kernels kernels = {
        .unstuff = stki_unstuff_c,
        .skip_mcus = stki_skip_mcus_c,
        .read_mcus = stki_read_mcus_c,
        .read_mcu_pairs = stki_read_mcu_pairs_c,
        .idct = stki_idct_c,
        .upsample_h2 = stki_upsample_h2_c,
        .ycc_to_rgb = stki_ycc_to_rgb_c,
        .merge = stki_image_kernels_choose().merge,
    };
#ifdef __x86_64__
    stki_jpeg_kernels_x86(&kernels);
#elif defined(__aarch64__)
    stki_jpeg_kernels_arm(&kernels);
#endif
    return kernels;
}
