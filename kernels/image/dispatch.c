#include "kernels/image/kernels.h"

stki_image_kernels stki_image_kernels_choose(void)
{
    stki_image_kernels kernels = {
        .resize_down = stki_resize_down_c,
        .resize_across = stki_resize_across_c,
        .mirror = stki_mirror_c,
        .split = stki_split_c,
        .merge = stki_merge_c,
        .normalize = stki_normalize_c,
        .pick = stki_pick_c,
    };
#ifdef __x86_64__
    stki_image_kernels_x86(&kernels);
#endif
    return kernels;
}
