#include "kernels/augment/arm/arm.h"

/* Where this names a reference, the compiler puts that into vectors by itself. */
const stki_augment_kernels stki_augment_neon = {
    .summarize = stki_summarize_neon,
    .look_up = stki_look_up_neon,
    .grey = stki_grey_c,
    .enhance = stki_enhance_neon,
    .saturate = stki_saturate_neon,
    .turn_hue = stki_turn_hue_neon,
    .smooth = stki_smooth_c,
    .widen = stki_widen_c,
    .blur_first = stki_blur_first_neon,
    .blur_second = stki_blur_second_neon,
    .sample = stki_sample_neon,
    .noise = stki_noise_c,
    .blend = stki_blend_neon,
};
