/* Affine warps, which keep an image's size. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_WARP_H
#define STOKER_PIPELINE_STAGES_IMAGE_WARP_H

#include "pipeline/stages/image/canvas.h"
#include "pipeline/stages/image/pass.h"

/* Takes the point (x, y) to (x[0] * x + x[1] * y + x[2], y[0] * x + y[1] * y + y[2]). The first
 * pixel covers the square from (0, 0) to (1, 1). */
typedef struct stki_affine {
    double x[3];
    double y[3];
} stki_affine;

typedef struct stki_warp {
    /* From the result to the source. No point of the image may go beyond 2^32 pixels. */
    stki_affine backward;
    int taps; /* see stki_path */
} stki_warp;

/* Warps a dense image in place, with the kernels and the room of a settled canvas. It is u8, unless
 * there is just one tap. What lies outside the source is `padding`. */
stk_status stki_warp_image(stki_canvas *canvas, const stki_image *image, const stki_warp *warp,
                           const stki_padding *padding);

#endif
