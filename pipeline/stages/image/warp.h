/* Affine warps, which keep an image's size. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_WARP_H
#define STOKER_PIPELINE_STAGES_IMAGE_WARP_H

#include "pipeline/stages/image/canvas.h"

/* Takes the point (x, y) to (x[0] * x + x[1] * y + x[2], y[0] * x + y[1] * y + y[2]). The first
 * pixel covers the square from (0, 0) to (1, 1). */
typedef struct stki_affine {
    double x[3];
    double y[3];
} stki_affine;

typedef struct stki_warp {
    /* From the result to the source. No point of the image may go beyond 2^32 pixels. */
    stki_affine backward;
    int taps;               /* see stki_path */
    uint8_t fill[STKI_RGB]; /* for where that lies outside the source; in RGB order */
} stki_warp;

/* Warps the canvas's image, and whatever follows it. */
stk_status stki_canvas_warp(stki_canvas *canvas, const stki_warp *warp);

/* Warps any dense u8 image in place, with the kernels and the room of a settled canvas. Unless the
 * image has three channels, all of them take the first value of the fill. */
stk_status stki_warp_image(stki_canvas *canvas, const stki_image *image, const stki_warp *warp);

#endif
