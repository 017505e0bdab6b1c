#include "kernels/augment/kernels.h"
#include "kernels/image/blend.h"
#include "lib/base/cpu.h"

const stki_augment_kernels stki_augment_c = {
    .summarize = stki_summarize_c,
    .look_up = stki_look_up_c,
    .grey = stki_grey_c,
    .enhance = stki_enhance_c,
    .saturate = stki_saturate_c,
    .turn_hue = stki_turn_hue_c,
    .smooth = stki_smooth_c,
    .widen = stki_widen_c,
    .blur_first = stki_blur_first_c,
    .blur_second = stki_blur_second_c,
    .sample = stki_sample_c,
    .noise = stki_noise_c,
    .blend = stki_blend_pair,
};

const stki_augment_kernels *stki_augment_kernels_choose(void)
{
#ifdef __x86_64__
    unsigned flags = stki_cpu_flags();
    if (flags & STKI_CPU_AVX512_ICL) {
        return &stki_augment_avx512;
    }
    if (flags & STKI_CPU_AVX2) {
        return &stki_augment_avx2;
    }
#elif defined(__aarch64__)
    if (stki_cpu_flags() & STKI_CPU_NEON) {
        return &stki_augment_neon;
    }
#endif
    return &stki_augment_c;
}
