/* The x86-64 variants of the JPEG kernels. */
#ifndef STOKER_KERNELS_JPEG_X86_X86_H
#define STOKER_KERNELS_JPEG_X86_X86_H

#include "kernels/jpeg/kernels.h"
#include "lib/base/cpu.h"

stki_skip_units_fn stki_skip_units_bmi2;
stki_read_units_fn stki_read_units_bmi2;
stki_read_unit_pairs_fn stki_read_unit_pairs_bmi2;
stki_idct_fn stki_idct_avx2;
stki_idct_fn stki_idct_avx512;
stki_widen_fn stki_widen_avx2;
stki_ycc_to_rgb_fn stki_ycc_to_rgb_avx2;
stki_ycc_to_rgb_fn stki_ycc_to_rgb_avx512;

#endif
