/* Decodes a region of a progressive JPEG with our own kernels. It either gives libjpeg's pixels or
 * declines, so all verdicts on bad files are libjpeg's. */
#ifndef STOKER_PIPELINE_STAGES_DECODE_JPEG_PROGRESSIVE_H
#define STOKER_PIPELINE_STAGES_DECODE_JPEG_PROGRESSIVE_H

#include "kernels/jpeg/progressive.h"
#include "pipeline/stages/decode/jpeg.h"
#include "pipeline/stages/decode/jpeg_layout.h"

/* `header` has been read, and its source stands at the first scan's data, within `file`. It is
 * left unchanged. */
bool stki_jpeg_decode_progressive(const struct jpeg_decompress_struct *header,
                                  const stki_image_file *file, const stki_jpeg_request *request,
                                  uint8_t *pixels, const stki_jpeg_kernels *kernels,
                                  stki_pass_fn *const *passes, stki_arena *scratch);

#endif
