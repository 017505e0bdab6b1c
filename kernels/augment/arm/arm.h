/* The NEON variants of the kernels that change an image's values. */
#ifndef STOKER_KERNELS_AUGMENT_ARM_ARM_H
#define STOKER_KERNELS_AUGMENT_ARM_ARM_H

#include "kernels/augment/kernels.h"

stki_summarize_fn stki_summarize_neon;
stki_look_up_fn stki_look_up_neon;
stki_enhance_fn stki_enhance_neon;
stki_recolor_fn stki_saturate_neon;
stki_recolor_fn stki_turn_hue_neon;
stki_blur_first_fn stki_blur_first_neon;
stki_blur_second_fn stki_blur_second_neon;
stki_sample_fn stki_sample_neon;
stki_blend_fn stki_blend_neon;

#endif
