/* For the vector forms of YCbCr to RGB. */
#ifndef STOKER_KERNELS_JPEG_COLOR_FACTORS_H
#define STOKER_KERNELS_JPEG_COLOR_FACTORS_H

/* The reference's factors less their nearest whole numbers, which makes them fit 16 bits. Red and
 * blue have 15 bits of fraction, which rounds the same for every chroma; green has 16. */
enum {
    CENTER = 128,
    RED_FROM_CR = 13173,
    BLUE_FROM_CB = -7471,
    GREEN_FROM_CB = -22554,
    GREEN_FROM_CR = 18734
};

#endif
