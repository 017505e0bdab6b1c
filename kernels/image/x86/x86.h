/* The x86-64 variants of the image kernels. */
#ifndef STOKER_KERNELS_IMAGE_X86_X86_H
#define STOKER_KERNELS_IMAGE_X86_X86_H

#include "kernels/image/kernels.h"
#include "lib/base/cpu.h"

stki_resize_vertical_fn stki_resize_vertical_avx2;
stki_resize_horizontal_fn stki_resize_horizontal_avx2;
stki_resize_vertical_fn stki_resize_vertical_avx512;
stki_resize_horizontal_fn stki_resize_horizontal_avx512;
stki_mirror_fn stki_mirror_avx2;
stki_split_fn stki_split_avx2;
stki_merge_fn stki_merge_avx2;
stki_normalize_fn stki_normalize_avx2;
stki_gather_fn stki_gather_avx2;
stki_gather_fn stki_gather_avx512;
void stki_end_streaming_avx2(void);

#endif
