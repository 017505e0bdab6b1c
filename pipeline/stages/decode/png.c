/* PNG, through libspng. The header is read here, so that probing allocates nothing. */
#include <limits.h>
#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "pipeline/stages/decode/codec.h"

#ifdef STKI_WITH_PNG
#include <spng.h>
#endif

enum {
    SIGNATURE_SIZE = 8,
    CHUNK_TYPE = 4,
    CHUNK_BODY = 8,
    CHUNK_OVERHEAD = 12,
    /* Places in the file, whose first chunk is the header. */
    WIDTH_AT = 16,
    HEIGHT_AT = 20,
    DEPTH_AT = 24,
    HEADER_END = 33,
    DEFLATE_BEST_RATIO = 1032
};

static int32_t find_orientation(const stki_image_file *file)
{
    for (size_t at = HEADER_END; file->size - at >= CHUNK_OVERHEAD;) {
        const uint8_t *chunk = file->bytes + at;
        size_t size = stki_load_be32(chunk);
        if (size > file->size - at - CHUNK_OVERHEAD) {
            break;
        }
        if (memcmp(chunk + CHUNK_TYPE, "eXIf", 4) == 0) {
            return stki_exif_orientation(chunk + CHUNK_BODY, size);
        }
        at += CHUNK_OVERHEAD + size;
    }
    return 0;
}

static stk_status read_header(stki_image_file *file, stki_failure *failure)
{
    if (file->size < HEADER_END) {
        return stki_fail(failure, STK_E_DATA, "the PNG is truncated in its header");
    }
    if (memcmp(file->bytes + SIGNATURE_SIZE + CHUNK_TYPE, "IHDR", 4) != 0) {
        return stki_fail(failure, STK_E_DATA, "the PNG does not start with its header");
    }
    file->width = stki_load_be32(file->bytes + WIDTH_AT);
    file->height = stki_load_be32(file->bytes + HEIGHT_AT);
    file->orientation = find_orientation(file);
    int64_t row_size = file->width * file->bytes[DEPTH_AT] / 8;
    file->least_size = stki_multiply_capped(row_size, file->height) / DEFLATE_BEST_RATIO;
    int64_t wide_bytes = file->bytes[DEPTH_AT] > CHAR_BIT ? (int64_t)sizeof(uint16_t[4]) : 0;
    file->working_size = stki_multiply_capped(file->width * wide_bytes, file->height);
    return STK_OK;
}

#ifdef STKI_WITH_PNG

enum {
    RGBA = 4,
    /* For text and colour profiles, which may be compressed. */
    LARGEST_CHUNK = 64 << 20
};

/* libspng would drop the low byte; this rounds. */
static int decode_16_bit(spng_ctx *context, uint8_t *pixels, size_t count, stki_arena *scratch)
{
    const unsigned ratio = UINT16_MAX / UINT8_MAX;
    size_t size = count * RGBA * sizeof(uint16_t);
    uint16_t *wide = stki_arena_take(scratch, size);
    if (!wide) {
        return SPNG_EMEM;
    }
    int error = spng_decode_image(context, wide, size, SPNG_FMT_RGBA16, 0);
    for (size_t index = 0; !error && index < count; index++) {
        for (size_t channel = 0; channel < STKI_RGB; channel++) {
            pixels[index * STKI_RGB + channel] =
                (uint8_t)((wide[index * RGBA + channel] + ratio / 2) / ratio);
        }
    }
    return error;
}

static int decode_with(spng_ctx *context, const stki_image_file *file, uint8_t *pixels,
                       stki_arena *scratch)
{
    int error = spng_set_chunk_limits(context, LARGEST_CHUNK, LARGEST_CHUNK);
    if (!error) {
        error = spng_set_png_buffer(context, file->bytes, file->size);
    }
    if (error) {
        return error;
    }
    size_t count = (size_t)(file->height * file->width);
    if (file->bytes[DEPTH_AT] == 16) {
        return decode_16_bit(context, pixels, count, scratch);
    }
    return spng_decode_image(context, pixels, count * STKI_RGB, SPNG_FMT_RGB8, 0);
}

static stk_status decode(const stki_image_file *file, uint8_t *pixels, stki_arena *scratch,
                         stki_failure *failure)
{
    spng_ctx *context = spng_ctx_new(0);
    int error = context ? decode_with(context, file, pixels, scratch) : SPNG_EMEM;
    spng_ctx_free(context);
    switch (error) {
    case SPNG_OK:
        return STK_OK;
    case SPNG_EMEM:
    case SPNG_EZLIB_INIT:
        return stki_fail_memory(failure);
    case SPNG_IO_EOF:
        return stki_fail(failure, STK_E_DATA, "the PNG is truncated");
    default:
        return stki_fail(failure, STK_E_DATA, "bad PNG: %s", spng_strerror(error));
    }
}

const stki_codec stki_codec_png = {.read_header = read_header, .decode = decode};
#else
const stki_codec stki_codec_png = {.read_header = read_header};
#endif
