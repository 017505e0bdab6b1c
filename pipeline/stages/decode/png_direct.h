/* The pixels of an ordinary PNG, by libdeflate, which is two to three times as fast as zlib but
 * needs all the data at once. libpng decodes all other files, and says what is wrong with any. */
#ifndef STOKER_PIPELINE_DECODE_PNG_DIRECT_H
#define STOKER_PIPELINE_DECODE_PNG_DIRECT_H

#include "pipeline/stages/decode/codec.h"

/* Of a file that has 8-bit samples and is not interlaced. */
typedef struct stki_png_data {
    const uint8_t *stream; /* zlib's */
    size_t size;
    size_t channels;
    const uint8_t *palette; /* 256 colours to look the samples up in, or NULL */
} stki_png_data;

/* Alpha is left out. All of the data is inflated and checked, whatever the region. False if
 * anything is amiss, or without libdeflate. */
bool stki_png_decode_directly(const stki_image_file *file, const stki_png_data *data,
                              stki_region region, uint8_t *pixels, stki_arena *scratch);

/* Frees what `*file->inflater` was set to. NULL is fine. */
void stki_png_free_inflater(void *inflater);

#endif
