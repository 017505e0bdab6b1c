/* Decodes a region of an ordinary JPEG with our own kernels, and with a seek index if there is one.
 * It either gives libjpeg's pixels, for a request that libjpeg would grant, or declines. So all
 * verdicts on bad files are libjpeg's. */
#ifndef STOKER_PIPELINE_DECODE_JPEG_DIRECT_H
#define STOKER_PIPELINE_DECODE_JPEG_DIRECT_H

#include "pipeline/stages/decode/jpeg.h"
#include "pipeline/stages/decode/jpeg_layout.h"

/* `header` has been read, and its source stands at the scan's data. It is left unchanged. */
stki_jpeg_route stki_jpeg_decode_directly(const struct jpeg_decompress_struct *header,
                                          const stki_image_file *file,
                                          const stki_jpeg_request *request, uint8_t *pixels,
                                          const stki_jpeg_kernels *kernels, stki_arena *scratch);

#endif
