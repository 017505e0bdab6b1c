/* The table of kernels at one width of vector; see vector.h. */
#ifndef STOKER_KERNELS_AUGMENT_X86_LANES_H
#define STOKER_KERNELS_AUGMENT_X86_LANES_H

#include "kernels/augment/x86/color_lanes.h"
#include "kernels/augment/x86/mix_lanes.h"
#include "kernels/augment/x86/neighbors_lanes.h"
#include "kernels/augment/x86/warp_lanes.h"

const stki_augment_kernels KERNELS = {
    .summarize = summarize,
    .look_up = look_up,
    .grey = grey,
    .enhance = enhance,
    .saturate = saturate,
    .turn_hue = turn_hue,
    .smooth = smooth,
    .widen = widen,
    .blur_first = blur_first,
    .blur_second = blur_second,
    .sample = sample,
    .noise = noise,
    .blend = blend,
};

#endif
