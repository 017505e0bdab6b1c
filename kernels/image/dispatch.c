#include "kernels/image/kernels.h"

stki_image_kernels stki_image_kernels_choose(void)
{
    stki_image_kernels kernels = {
        .resize_vertical = stki_resize_vertical_c,
        .resize_horizontal = stki_resize_horizontal_c,
        .resize_wide_vertical = stki_resize_wide_vertical_c,
        .resize_wide_horizontal = stki_resize_wide_horizontal_c,
        .pick = stki_pick_c,
        .mirror = stki_mirror_c,
        .split = stki_split_c,
        .merge = stki_merge_c,
        .normalize = stki_normalize_c,
        .gather = stki_gather_c,
    };
#ifdef __x86_64__
    stki_image_kernels_x86(&kernels);
#elif defined(__aarch64__)
    stki_image_kernels_arm(&kernels);
#endif
    return kernels;
}
