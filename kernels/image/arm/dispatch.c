#include "kernels/image/arm/arm.h"
#include "lib/base/cpu.h"

void stki_image_kernels_arm(stki_image_kernels *kernels)
{
    if (stki_cpu_flags() & STKI_CPU_NEON) {
        kernels->resize_vertical = stki_resize_vertical_neon;
        kernels->resize_horizontal = stki_resize_horizontal_neon;
        kernels->resize_wide_vertical = stki_resize_wide_vertical_neon;
        kernels->resize_wide_horizontal = stki_resize_wide_horizontal_neon;
        kernels->pick = stki_pick_neon;
        kernels->mirror = stki_mirror_neon;
        kernels->split = stki_split_neon;
        kernels->merge = stki_merge_neon;
        kernels->normalize = stki_normalize_neon;
        kernels->gather = stki_gather_neon;
    }
}
