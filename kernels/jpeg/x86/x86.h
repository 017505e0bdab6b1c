/* The x86-64 variants of the JPEG kernels. */
#ifndef STOKER_KERNELS_JPEG_X86_X86_H
#define STOKER_KERNELS_JPEG_X86_X86_H

#include "kernels/jpeg/kernels.h"
#include "lib/base/cpu.h"

stki_unstuff_fn stki_unstuff_avx512;
stki_skip_mcus_fn stki_skip_mcus_bmi2;
stki_read_mcus_fn stki_read_mcus_bmi2;
stki_read_mcu_pairs_fn stki_read_mcu_pairs_bmi2;
stki_idct_fn stki_idct_avx2;
stki_idct_fn stki_idct_avx512;
stki_upsample_h2_fn stki_upsample_h2_avx2;
stki_ycc_to_rgb_fn stki_ycc_to_rgb_avx2;
stki_ycc_to_rgb_fn stki_ycc_to_rgb_avx512;

#endif
