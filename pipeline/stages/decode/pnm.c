/* Netpbm's PGM and PPM, with binary or written samples. */
#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "lib/text/utf8.h"
#include "pipeline/stages/decode/codec.h"

enum {
    MAGIC_SIZE = 2
};

typedef struct pnm_reader {
    const uint8_t *at;
    const uint8_t *end;
} pnm_reader;

typedef struct pnm_header {
    int64_t width;
    int64_t height;
    int64_t largest;
    bool is_written;
    pnm_reader samples;
} pnm_header;

static void skip_comment(pnm_reader *reader)
{
    if (reader->at < reader->end && *reader->at == '#') {
        while (reader->at < reader->end && *reader->at != '\n' && *reader->at != '\r') {
            reader->at++;
        }
    }
}

/* -1 if there is none. One that is too large gives INT32_MAX. */
static int64_t take_number(pnm_reader *reader)
{
    for (skip_comment(reader); reader->at < reader->end && stki_is_space(*reader->at);
         skip_comment(reader)) {
        reader->at++;
    }
    int64_t number = -1;
    for (; reader->at < reader->end && stki_is_digit(*reader->at); reader->at++) {
        number = stki_min(stki_max(number, 0) * 10 + (*reader->at - '0'), INT32_MAX);
    }
    return number;
}

static bool parse_header(const stki_image_file *file, pnm_header *header)
{
    pnm_reader reader = {file->bytes + MAGIC_SIZE, file->bytes + file->size};
    header->is_written = file->bytes[1] == '2' || file->bytes[1] == '3';
    header->width = take_number(&reader);
    header->height = take_number(&reader);
    header->largest = take_number(&reader);
    skip_comment(&reader);
    /* One space ends the header; the next byte is a sample, even if it looks like another. */
    bool is_ended = reader.at < reader.end && stki_is_space(*reader.at);
    header->samples = (pnm_reader){reader.at + is_ended, reader.end};
    return is_ended && header->largest > 0 && header->largest <= UINT16_MAX;
}

static stk_status read_header(stki_image_file *file, stki_failure *failure)
{
    pnm_header header;
    if (!parse_header(file, &header)) {
        return stki_fail(failure, STK_E_DATA, "the %s's header is truncated or damaged",
                         file->format);
    }
    file->height = header.height;
    file->width = header.width;
    file->stored = (stki_samples){file->bytes[1] == '3' || file->bytes[1] == '6' ? STKI_RGB : 1,
                                  (int32_t)header.largest};
    file->has_indices = stki_bytes_per_pixel(file->stored) == 1;
    int64_t pixel_size = header.is_written ? 1 : stki_bytes_per_pixel(file->stored);
    int64_t size = stki_multiply_capped(header.height * header.width, pixel_size);
    file->least_size = stki_min(size, INT64_MAX / 2) + (header.samples.at - file->bytes);
    return STK_OK;
}

static int64_t take_sample(pnm_header *header)
{
    pnm_reader *reader = &header->samples;
    if (header->is_written) {
        return take_number(reader);
    }
    if (header->largest <= UINT8_MAX) {
        return *reader->at++;
    }
    reader->at += sizeof(uint16_t);
    return stki_load_be16(reader->at - sizeof(uint16_t));
}

static stk_status decode(const stki_image_file *file, uint8_t *pixels, stki_arena *scratch,
                         stki_failure *failure)
{
    (void)scratch;
    pnm_header header;
    parse_header(file, &header);
    int64_t count = file->height * file->width * file->stored.channels;
    if (!header.is_written && header.samples.at[-1] == '\r' && header.samples.at[0] == '\n' &&
        header.samples.end - header.samples.at ==
            1 + file->height * file->width * stki_bytes_per_pixel(file->stored)) {
        /* The header's lines end as on Windows, which the one byte too many confirms. */
        header.samples.at++;
    }
    if (!header.is_written && header.largest == UINT8_MAX) {
        memcpy(pixels, header.samples.at, (size_t)count);
        return STK_OK;
    }
    for (int64_t index = 0; index < count; index++) {
        int64_t value = take_sample(&header);
        if (value < 0 || value > header.largest) {
            return stki_fail(failure, STK_E_DATA, "the %s %s", file->format,
                             value < 0 ? "is truncated or damaged"
                                       : "has a value above the largest that its header gives");
        }
        stki_store_sample(pixels, index, stki_is_deep(file->stored), (uint32_t)value);
    }
    return STK_OK;
}

const stki_codec stki_codec_pnm = {.read_header = read_header, .decode = decode};
