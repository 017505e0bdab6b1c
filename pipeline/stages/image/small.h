/* Pads, crops, flips and normalises a small image in one step. Strips would cost it more than the
 * pixels do. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_SMALL_H
#define STOKER_PIPELINE_STAGES_IMAGE_SMALL_H

#include "kernels/image/kernels.h"
#include "pipeline/stages/image/pass.h"

/* False, with nothing done, for any other pass. `next_source` may be NULL. */
bool stki_pass_render_small(const stki_pass *pass, const stki_image *source,
                            const stki_image *target, const stki_image_kernels *kernels,
                            const uint8_t *next_source);

#endif
