#include <stdatomic.h>

#include "kernels/image/kernels.h"
#include "kernels/x86/x86.h"

/* Only tests change it, and no level changes any output. */
static _Atomic stki_simd_level highest_allowed = STKI_SIMD_AVX2;

stki_simd_level stki_simd_available(void)
{
#ifdef STKI_WITH_X86
    if (stki_x86_has_avx2()) {
        return STKI_SIMD_AVX2;
    }
#endif
    return STKI_SIMD_NONE;
}

void stki_simd_limit(stki_simd_level level)
{
    highest_allowed = level;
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
    };
#ifdef STKI_WITH_X86
    if (highest_allowed >= STKI_SIMD_AVX2 && stki_simd_available() >= STKI_SIMD_AVX2) {
        kernels.resize_down = stki_resize_down_avx2;
        kernels.resize_across = stki_resize_across_avx2;
        kernels.mirror = stki_mirror_avx2;
        kernels.split = stki_split_avx2;
        kernels.merge = stki_merge_avx2;
        kernels.normalize = stki_normalize_avx2;
        kernels.end_streaming = stki_end_streaming_avx2;
    }
#endif
    return kernels;
}
