/* Makes the pixels of a pass. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_RENDER_H
#define STOKER_PIPELINE_STAGES_IMAGE_RENDER_H

#include "kernels/image/kernels.h"
#include "pipeline/stages/image/pass.h"

/* `target` has the pass's size and format. `final` says that the stage will not touch it again.
 * `place` is the number of the stage's input. Fails only if `call` has no scratch memory to give.
 */
stk_status stki_pass_render(const stki_pass *pass, const stki_image *source,
                            const stki_image *target, bool final, const stki_image_kernels *kernels,
                            stk_call *call, int32_t place);

/* Copies `source` to `target`, which differs at most in layout and in being in RGB order. */
void stki_image_rearrange(const stki_image *target, const stki_image *source,
                          const stki_image_kernels *kernels);

#endif
