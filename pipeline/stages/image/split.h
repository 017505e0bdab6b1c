/* Leaves the last pass's flips, zeros and normalising to the CUDA kernel; see stki_stage.split. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_SPLIT_H
#define STOKER_PIPELINE_STAGES_IMAGE_SPLIT_H

#include "pipeline/stages/image/geometry.h"
#include "pipeline/stages/image/stage.h"

/* `result` has the size of the stage's output. False if the kernel cannot give the same bytes. */
bool stki_augment_split(const stki_augment *state, const stki_image *result, stki_finish *finish);

/* Writes the kernel's input in place of the result of `pass`. It has the size of that result, and
 * the format of `source`. */
stk_status stki_pass_write_unfinished(const stki_pass *pass, const stki_image *source,
                                      const stki_image_kernels *kernels, stk_call *call);

#endif
