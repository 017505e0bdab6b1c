/* The x86-64 variants of the image kernels. */
#ifndef STOKER_KERNELS_X86_H
#define STOKER_KERNELS_X86_H

#include "kernels/image/kernels.h"

#define STKI_AVX2 __attribute__((target("avx2,f16c")))
/* For helpers that must be specialised for their constant arguments. */
#define STKI_AVX2_INLINE static inline __attribute__((always_inline)) STKI_AVX2

/* F16C too. */
bool stki_x86_has_avx2(void);

stki_resize_down_fn stki_resize_down_avx2;
stki_resize_across_fn stki_resize_across_avx2;
stki_mirror_fn stki_mirror_avx2;
stki_split_fn stki_split_avx2;
stki_merge_fn stki_merge_avx2;
stki_normalize_fn stki_normalize_avx2;
void stki_end_streaming_avx2(void);

#endif
