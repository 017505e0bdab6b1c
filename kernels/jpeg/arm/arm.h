/* The NEON variants of the JPEG kernels. */
#ifndef STOKER_KERNELS_JPEG_ARM_ARM_H
#define STOKER_KERNELS_JPEG_ARM_ARM_H

#include "kernels/jpeg/kernels.h"

void stki_jpeg_kernels_arm(stki_jpeg_kernels *kernels);

stki_idct_fn stki_idct_neon;
stki_upsample_h2_fn stki_upsample_h2_neon;
stki_ycc_to_rgb_fn stki_ycc_to_rgb_neon;

#endif
