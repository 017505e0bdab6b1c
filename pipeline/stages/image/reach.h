/* Tells a decoder which part of an image the later stages will read. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_REACH_H
#define STOKER_PIPELINE_STAGES_IMAGE_REACH_H

#include "pipeline/stage.h"
#include "pipeline/stages/region.h"

/* For an `output` of the running stage with this size. It is never empty, and is the whole image
 * unless only stages on pixels read it. Pass the part to stki_call_output_part(). */
stki_region stki_image_reach(stk_call *call, int32_t output, int64_t height, int64_t width);

#endif
