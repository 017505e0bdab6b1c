/* Leaves the last pass's flips, zeros, normalising and erasure to the CUDA kernel; see
 * stki_stage.split. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_SPLIT_H
#define STOKER_PIPELINE_STAGES_IMAGE_SPLIT_H

#include "kernels/image/kernels.h"
#include "pipeline/stages/image/pass.h"

/* Describes making `output` from pixels of `input`. False if the kernel cannot give the same bytes.
 */
bool stki_finish_describe(stki_finish *finish, const stki_pixel_format *input,
                          const stki_normalization *how, const stk_field *output);

/* Writes the kernel's input in place of the result of `pass`. It has the size of that result, and
 * the format of `source`. `erasure` is NULL unless the field ends with one. */
stk_status stki_pass_write_unfinished(const stki_pass *pass, const stki_image *source,
                                      const stki_erasure *erasure,
                                      const stki_image_kernels *kernels, stk_call *call,
                                      int32_t place);

#endif
