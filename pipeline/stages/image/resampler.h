/* Makes rows of the resized pixels of a view, and only those that the view keeps. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_RESAMPLER_H
#define STOKER_PIPELINE_STAGES_IMAGE_RESAMPLER_H

#include "kernels/image/kernels.h"
#include "pipeline/stages/image/pass.h"

typedef struct stki_resampler {
    const stki_image_kernels *kernels;
    stki_pixel_format format;
    int32_t filter;
    stki_filter down;
    stki_filter across;
    /* The rows that `down` reads: the source's, or else those that are resized across already. */
    const uint8_t *corner;
    size_t row_stride;
    size_t plane_stride;
    uint8_t *lines[2];   /* for resize_horizontal, which reads beyond a row's end */
    float *room;         /* for resize_wide_horizontal, in their place */
    uint8_t *block_room; /* for resize_blocks, or NULL if that is not used */
} stki_resampler;

/* For a view that resizes, and has pixels. Fails only if `call` has no scratch memory to give. */
stk_status stki_resampler_start(stki_resampler *resampler, const stki_image *source,
                                const stki_view *view, const stki_image_kernels *kernels,
                                stk_call *call);

/* Writes the target of `rows`. `first` counts the view's rows of pixels. */
void stki_resampler_rows(const stki_resampler *resampler, const stki_rows *rows, size_t plane,
                         size_t first);

#endif
