/* The NEON variants of the image kernels. */
#ifndef STOKER_KERNELS_IMAGE_ARM_ARM_H
#define STOKER_KERNELS_IMAGE_ARM_ARM_H

#include "kernels/image/kernels.h"

stki_resize_vertical_fn stki_resize_vertical_neon;
stki_resize_horizontal_fn stki_resize_horizontal_neon;
stki_resize_wide_vertical_fn stki_resize_wide_vertical_neon;
stki_resize_wide_horizontal_fn stki_resize_wide_horizontal_neon;
stki_pick_fn stki_pick_neon;
stki_mirror_fn stki_mirror_neon;
stki_split_fn stki_split_neon;
stki_merge_fn stki_merge_neon;
stki_normalize_fn stki_normalize_neon;
stki_gather_fn stki_gather_neon;

#endif
