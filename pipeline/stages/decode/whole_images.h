/* Whole decoded images in the cache of a stage that decodes. */
#ifndef STOKER_PIPELINE_DECODE_WHOLE_IMAGES_H
#define STOKER_PIPELINE_DECODE_WHOLE_IMAGES_H

#include "pipeline/stage.h"
#include "pipeline/stages/decode/decoder.h"

enum {
    STKI_DCT_SCALES = 4
};

/* What stki_call_cached() gives. */
typedef struct stki_whole_image {
    stki_decode_plan plan; /* fresh, and without the file's bytes */
    /* At 1, 1/2, 1/4 and 1/8 of the size, as far as a crop can be decoded so. DCT scaling gives
     * other pixels than any resizing would. */
    const uint8_t *scales[STKI_DCT_SCALES];
} stki_whole_image;

/* Decodes all of a fresh plan into the cache. `*image` is NULL if there is no room, or if that
 * failed: the damage may lie outside the crop, so it is for the decode of the crop to judge. */
stk_status stki_whole_image_admit(stk_call *call, stki_decoder *decoder,
                                  const stki_decode_plan *plan, const stki_whole_image **image);

/* Gives, as a strided view, what a plan that was narrowed to `region` would decode. */
stk_status stki_whole_image_output(stk_call *call, const stki_whole_image *image,
                                   stki_region region);

#endif
