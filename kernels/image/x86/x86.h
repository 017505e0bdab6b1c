/* The x86-64 variants of the image and JPEG kernels. */
#ifndef STOKER_KERNELS_IMAGE_X86_X86_H
#define STOKER_KERNELS_IMAGE_X86_X86_H

#include "kernels/image/kernels.h"
#include "kernels/jpeg/kernels.h"

#define STKI_BMI2 __attribute__((target("bmi,bmi2,movbe")))
#define STKI_AVX512                                                                                \
    __attribute__((target("avx2,f16c,bmi2,avx512f,avx512bw,avx512vl,avx512vbmi,avx512vnni")))
#define STKI_AVX2 __attribute__((target("avx2,f16c")))
/* For helpers that must be specialised for their constant arguments. */
#define STKI_AVX2_INLINE static inline __attribute__((always_inline)) STKI_AVX2
#define STKI_AVX512_INLINE static inline __attribute__((always_inline)) STKI_AVX512

stki_simd_level stki_x86_level(void);

stki_resize_down_fn stki_resize_down_avx2;
stki_resize_across_fn stki_resize_across_avx2;
stki_resize_down_fn stki_resize_down_avx512;
stki_resize_across_fn stki_resize_across_avx512;
stki_mirror_fn stki_mirror_avx2;
stki_split_fn stki_split_avx2;
stki_merge_fn stki_merge_avx2;
stki_normalize_fn stki_normalize_avx2;
stki_pick_fn stki_pick_avx2;
stki_pick_fn stki_pick_avx512;
void stki_end_streaming_avx2(void);

stki_skip_units_fn stki_skip_units_bmi2;
stki_read_units_fn stki_read_units_bmi2;
stki_read_unit_pairs_fn stki_read_unit_pairs_bmi2;
stki_idct_fn stki_idct_avx2;
stki_idct_fn stki_idct_avx512;
stki_widen_fn stki_widen_avx2;
stki_ycc_to_rgb_fn stki_ycc_to_rgb_avx2;
stki_ycc_to_rgb_fn stki_ycc_to_rgb_avx512;

#endif
