/* Mixes two arrays into each other. */
#ifndef STOKER_KERNELS_IMAGE_BLEND_H
#define STOKER_KERNELS_IMAGE_BLEND_H

#include <stoker/core.h>

/* Each becomes weight * itself + (1 - weight) * the other, in f32 and rounded to `dtype`, which is
 * STK_U8, STK_F16, STK_BF16 or STK_F32. */
void stki_blend_pair(void *first, void *second, size_t count, stk_dtype dtype, float weight);

void stki_swap_bytes(unsigned char *restrict first, unsigned char *restrict second, size_t count);

#endif
