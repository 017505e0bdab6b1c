/* The pixels of an ordinary PNG, by libdeflate, which is two to three times as fast as zlib but
 * needs all the data at once. libpng decodes all other files, and says what is wrong with any. */
#ifndef STOKER_PIPELINE_DECODE_PNG_DIRECT_H
#define STOKER_PIPELINE_DECODE_PNG_DIRECT_H

#include "pipeline/stages/decode/codec.h"

enum {
    /* For the data and for the rows, of each of which it holds a copy. */
    STKI_LARGEST_DIRECT_PNG = 8 << 20
};

/* `stream` is the zlib data of a file that is not interlaced, with `channels` bytes for each pixel.
 * Alpha is left out. False if anything is amiss, if the image is too large, or without libdeflate.
 */
bool stki_png_decode_directly(const stki_image_file *file, const uint8_t *stream, size_t size,
                              int channels, uint8_t *pixels, stki_arena *scratch);

/* Frees what `*file->inflater` was set to. NULL is fine. */
void stki_png_free_inflater(void *inflater);

#endif
