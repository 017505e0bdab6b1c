/* Walks a JPEG's segments up to its first scan, without libjpeg, which would allocate. */

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "pipeline/stages/decode/codec.h"

enum {
    MARKER_PREFIX = 0xff,
    MARKER_TEMPORARY = 0x01,
    FRAME_BASELINE = 0xc0,
    FRAME_EXTENDED = 0xc1,
    FRAME_PROGRESSIVE = 0xc2,
    FRAME_LOSSLESS = 0xc3,
    MARKER_HUFFMAN_TABLES = 0xc4,
    FRAME_ARITHMETIC = 0xc9,
    FRAME_ARITHMETIC_PROGRESSIVE = 0xca,
    MARKER_ARITHMETIC_TABLES = 0xcc,
    FRAME_LAST = 0xcf,
    MARKER_FIRST_RESTART = 0xd0,
    MARKER_END = 0xd9,
    MARKER_SCAN = 0xda,
    MARKER_EXIF = 0xe1,

    FRAME_FIXED_SIZE = 6,
    FRAME_COMPONENT_SIZE = 3,
    BLOCK_SIDE = 8
};

typedef struct segment {
    int marker;
    const uint8_t *body;
    size_t size;
} segment;

static bool has_length(int marker)
{
    return marker != MARKER_TEMPORARY && (marker < MARKER_FIRST_RESTART || marker > MARKER_END);
}

static bool is_frame(int marker)
{
    return marker >= FRAME_BASELINE && marker <= FRAME_LAST && marker != MARKER_HUFFMAN_TABLES &&
           marker != MARKER_ARITHMETIC_TABLES;
}

/* Passes over stray bytes, as libjpeg does. False if the file ends first. */
static bool next_segment(const stki_image_file *file, size_t *at, segment *found)
{
    const uint8_t *bytes = file->bytes;
    for (;; ++*at) {
        if (file->size - *at < 2) {
            return false;
        }
        if (bytes[*at] == MARKER_PREFIX && bytes[*at + 1] != MARKER_PREFIX && bytes[*at + 1] != 0) {
            break;
        }
    }
    *found = (segment){.marker = bytes[*at + 1], .body = bytes + *at};
    *at += 2;
    if (!has_length(found->marker)) {
        return true;
    }
    if (file->size - *at < 2) {
        return false;
    }
    found->size = (size_t)stki_max(stki_load_be16(bytes + *at) - 2, 0);
    found->body = bytes + *at + 2;
    *at += 2 + found->size;
    return *at <= file->size;
}

static int64_t count_blocks(const stki_image_file *file, const uint8_t *components, int count)
{
    int64_t most_across = 1;
    int64_t most_down = 1;
    int64_t in_each_mcu = 0;
    for (int index = 0; index < count; index++) {
        int64_t across = components[index * FRAME_COMPONENT_SIZE + 1] >> 4;
        int64_t down = components[index * FRAME_COMPONENT_SIZE + 1] & 0xf;
        most_across = stki_max(most_across, across);
        most_down = stki_max(most_down, down);
        in_each_mcu += across * down;
    }
    return file->width / (BLOCK_SIDE * most_across) * (file->height / (BLOCK_SIDE * most_down)) *
           in_each_mcu;
}

static stk_status read_frame(stki_image_file *file, const segment *frame, stki_failure *failure)
{
    if (frame->size < FRAME_FIXED_SIZE ||
        frame->size < FRAME_FIXED_SIZE + (size_t)frame->body[5] * FRAME_COMPONENT_SIZE) {
        return stki_fail(failure, STK_E_DATA, "the JPEG's frame header is damaged");
    }
    file->height = stki_load_be16(frame->body + 1);
    file->width = stki_load_be16(frame->body + 3);
    if (frame->body[0] != 8) {
        return stki_fail(failure, STK_E_DATA, "this is a %d-bit JPEG; only 8-bit ones are decoded",
                         frame->body[0]);
    }
    /* Huffman coding spends at least a bit on each block's mean, and outside progressive files
     * another on the rest. Arithmetic coding has no such floor. */
    int64_t blocks = count_blocks(file, frame->body + FRAME_FIXED_SIZE, frame->body[5]);
    switch (frame->marker) {
    case FRAME_BASELINE:
    case FRAME_EXTENDED:
        file->least_size = blocks * 2 / 8;
        return STK_OK;
    case FRAME_PROGRESSIVE:
        file->least_size = blocks / 8;
        return STK_OK;
    case FRAME_ARITHMETIC:
    case FRAME_ARITHMETIC_PROGRESSIVE:
        return STK_OK;
    default:
        return stki_fail(failure, STK_E_DATA, "this is a %s JPEG, which is not decoded",
                         frame->marker % 4 == FRAME_LOSSLESS % 4 ? "lossless" : "hierarchical");
    }
}

/* A file of several scans is decoded whole, into coefficients, before its first pixel. A lone scan
 * is copied without its stuffed bytes. */
static int64_t working_bytes(const stki_image_file *file, const segment *frame, const segment *scan)
{
    int components = frame->body[5];
    bool has_one_scan =
        frame->marker % 4 != FRAME_PROGRESSIVE % 4 && scan->size > 0 && scan->body[0] == components;
    int64_t blocks = count_blocks(file, frame->body + FRAME_FIXED_SIZE, components);
    return has_one_scan ? (int64_t)file->size
                        : blocks * BLOCK_SIDE * BLOCK_SIDE * (int64_t)sizeof(int16_t);
}

static stk_status read_header(stki_image_file *file, stki_failure *failure)
{
    segment frame = {0};
    segment next;
    for (size_t at = 2; next_segment(file, &at, &next);) {
        if (next.marker == MARKER_SCAN && frame.body) {
            file->working_size = working_bytes(file, &frame, &next);
            return STK_OK;
        }
        if (next.marker == MARKER_SCAN || next.marker == MARKER_END) {
            return stki_fail(failure, STK_E_DATA, "the JPEG holds no image");
        }
        if (is_frame(next.marker) && !frame.body) {
            STKI_TRY(read_frame(file, &next, failure));
            frame = next;
        }
        if (next.marker == MARKER_EXIF && file->orientation == 0) {
            file->orientation = stki_exif_orientation(next.body, next.size);
        }
    }
    return stki_fail(failure, STK_E_DATA, "the JPEG is truncated in its header");
}

const stki_codec stki_codec_jpeg = {.read_header = read_header};
