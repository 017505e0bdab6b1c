#include <stdatomic.h>

#include "kernels/image/kernels.h"
#include "kernels/image/x86/x86.h"

/* Only tests change it, and no level changes any output. */
static _Atomic stki_simd_level highest_allowed = STKI_SIMD_AVX512;

stki_simd_level stki_simd_available(void)
{
#ifdef STKI_WITH_X86
    return stki_x86_level();
#else
    return STKI_SIMD_NONE;
#endif
}

void stki_simd_limit(stki_simd_level level)
{
    highest_allowed = level;
}

stki_simd_level stki_simd_chosen(void)
{
    stki_simd_level allowed = highest_allowed;
    stki_simd_level available = stki_simd_available();
    return allowed < available ? allowed : available;
}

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
#ifdef STKI_WITH_X86
    stki_simd_level level = stki_simd_chosen();
    if (level >= STKI_SIMD_AVX2) {
        kernels.resize_down = stki_resize_down_avx2;
        kernels.resize_across = stki_resize_across_avx2;
        kernels.mirror = stki_mirror_avx2;
        kernels.split = stki_split_avx2;
        kernels.merge = stki_merge_avx2;
        kernels.normalize = stki_normalize_avx2;
        kernels.pick = stki_pick_avx2;
        kernels.end_streaming = stki_end_streaming_avx2;
    }
    if (level >= STKI_SIMD_AVX512) {
        kernels.resize_down = stki_resize_down_avx512;
        kernels.resize_across = stki_resize_across_avx512;
        kernels.pick = stki_pick_avx512;
    }
#endif
    return kernels;
}
