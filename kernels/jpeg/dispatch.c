#include "kernels/image/kernels.h"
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
#ifdef __x86_64__
    stki_jpeg_kernels_x86(&kernels);
#endif
    return kernels;
}
