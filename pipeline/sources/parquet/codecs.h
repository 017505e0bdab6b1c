/* The compressions of pages. */
#ifndef STOKER_PIPELINE_SOURCES_PARQUET_CODECS_H
#define STOKER_PIPELINE_SOURCES_PARQUET_CODECS_H

#include <stdbool.h>

#include "lib/base/error.h"

enum {
    STKI_PARQUET_UNCOMPRESSED = 0
};

/* Loads what the codec needs, or refuses it by name. The other two need that to have gone well. */
stk_status stki_parquet_codec_check(int32_t codec, stki_failure *failure);

/* Whether `size` bytes can stand for so many. */
bool stki_parquet_codec_may_give(int32_t codec, int64_t size, int64_t unpacked_size);

/* STK_E_DATA unless it gives exactly `output_size` bytes. */
stk_status stki_parquet_decompress(int32_t codec, const uint8_t *input, size_t size,
                                   uint8_t *output, size_t output_size, stki_failure *failure);

#endif
