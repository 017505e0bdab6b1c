/* Decodes a region of an image file in any format, within limits and the right way up. */
#ifndef STOKER_PIPELINE_DECODE_DECODER_H
#define STOKER_PIPELINE_DECODE_DECODER_H

#include <stoker/image.h>

#include "pipeline/stages/decode/jpeg.h"

/* For one thread at a time. */
typedef struct stki_decoder stki_decoder;

/* NULL with no memory. */
stki_decoder *stki_decoder_new(void);
void stki_decoder_free(stki_decoder *decoder);

/* What to decode of one file. */
typedef struct stki_decode_plan {
    stki_image_file file;
    const stk_decode_opts *opts;
    int32_t orientation; /* the one to apply: 1 to 8 */
    stki_jpeg_request request;
    /* Of the result. */
    stki_samples samples;
    int64_t height;
    int64_t width;
} stki_decode_plan;

static inline size_t stki_decode_plan_size(const stki_decode_plan *plan)
{
    return (size_t)(plan->height * plan->width * stki_bytes_per_pixel(plan->samples));
}

/* Reads the header, checks the limits, and plans for the whole image at full size. `bytes` and
 * `opts` are borrowed. */
stk_status stki_decode_plan_open(stki_decode_plan *plan, const void *bytes, size_t size,
                                 const stk_decode_opts *opts, stki_failure *failure);

/* Narrows a fresh plan to a region of its result, and applies DCT scaling if that is on. */
void stki_decode_plan_narrow(stki_decode_plan *plan, stki_region region);

/* Makes a fresh plan give the whole image at a DCT scale. */
void stki_decode_plan_scale(stki_decode_plan *plan, int32_t divisor);

/* Where the result of `part` lies in that of `whole`, which is the whole image at the same scale.
 */
stki_region stki_decode_plan_window(const stki_decode_plan *whole, const stki_decode_plan *part);

/* About how many bytes running the plan takes, besides its result. */
size_t stki_decode_plan_memory(const stki_decode_plan *plan);

/* Gives back the memory kept between images, if it is more than `most` bytes. */
void stki_decoder_trim(stki_decoder *decoder, size_t most);

/* Gives `plan->height` dense rows of `plan->width` pixels. */
stk_status stki_decoder_run(stki_decoder *decoder, const stki_decode_plan *plan, uint8_t *pixels,
                            stki_failure *failure);

/* For a fresh plan of a mask: gives one byte a pixel, its index. */
stk_status stki_decoder_run_mask(stki_decoder *decoder, const stki_decode_plan *plan,
                                 uint8_t *indices, stki_failure *failure);

#endif
