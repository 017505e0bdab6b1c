/* Makes libjpeg take its memory from an arena, in place of a malloc() for each image. */
#ifndef STOKER_PIPELINE_DECODE_JPEG_MEMORY_H
#define STOKER_PIPELINE_DECODE_JPEG_MEMORY_H

#include <stdio.h>

#include <jpeglib.h>

#include "lib/base/arena.h"

/* From now on everything comes from `arena`, even what libjpeg means to keep between images. This
 * takes over `client_data`. */
void stki_jpeg_use_arena(j_decompress_ptr decompressor, stki_arena *arena);

#endif
