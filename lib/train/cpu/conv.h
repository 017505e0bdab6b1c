/* Convolution, as products of im2col tiles with the filters. A tile fits in a core's cache, and the
 * whole matrix of columns never exists. */
#ifndef STOKER_TRAIN_CPU_CONV_H
#define STOKER_TRAIN_CPU_CONV_H

#include "lib/train/cpu/multiply.h"

enum {
    STKI_TILE_PIXELS = 192
};

/* Sizes are those of one group. */
typedef struct stki_conv {
    const stk_net *net;
    const stki_cpu *cpu;
    const stki_layer *layer;
    stki_window window;
    int64_t groups;
    int64_t filters;
    int64_t taps;
    int64_t depth;  /* taps times channels */
    int64_t pixels; /* of the output */
} stki_conv;

stki_window stki_window_of(const stki_layer *layer);

/* That part of the images' columns: in the thread's tile, or the images themselves if the window is
 * a single pixel. */
stki_matrix stki_columns_of(const stki_conv *conv, const float *images, stki_tile tile,
                            int32_t thread);

/* The filters' gradient, which needs so much backward scratch. */
void stki_conv_filter_gradient(const stki_conv *conv);
int64_t stki_conv_filter_gradient_bytes(const stki_conv *conv);

#endif
