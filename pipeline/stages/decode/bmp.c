/* Windows bitmaps: with a palette, run-length coded or not, or with 16, 24 or 32 bits a pixel. */

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "pipeline/stages/decode/codec.h"

enum {
    FILE_HEADER_SIZE = 14,
    DATA_OFFSET_AT = 10,
    CORE_HEADER_SIZE = 12, /* OS/2's, with 16-bit sides */
    INFO_HEADER_SIZE = 40,
    LARGEST_HEADER_SIZE = 124,
    MASKS_AT = FILE_HEADER_SIZE + INFO_HEADER_SIZE,

    PLAIN = 0,
    RUNS_OF_8 = 1,
    RUNS_OF_4 = 2,
    MASKED = 3,
    MASKED_WITH_ALPHA = 6,

    END_OF_ROW = 0,
    END_OF_IMAGE = 1,
    JUMP = 2
};

typedef struct bitmap {
    int64_t height;
    int64_t width;
    bool top_down;
    uint32_t depth;
    uint32_t coding;
    uint32_t masks[STKI_RGB];
    size_t palette_at;
    size_t palette_step;
    size_t colors;
    size_t data_at;
    int64_t stride;
} bitmap;

static bool has_runs(const bitmap *image)
{
    return image->coding == RUNS_OF_8 || image->coding == RUNS_OF_4;
}

static bool is_known_kind(const bitmap *image)
{
    uint32_t depth = image->depth;
    switch (image->coding) {
    case PLAIN:
        return depth == 1 || depth == 2 || depth == 4 ||
               (depth % 8 == 0 && depth > 0 && depth <= 32);
    case RUNS_OF_8:
        return depth == 8;
    case RUNS_OF_4:
        return depth == 4;
    case MASKED:
    case MASKED_WITH_ALPHA:
        return depth == 16 || depth == 24 || depth == 32;
    default:
        return false;
    }
}

static void read_fields(const uint8_t *header, size_t size, bitmap *image)
{
    if (size == CORE_HEADER_SIZE) {
        image->width = stki_load_le16(header + 4);
        image->height = stki_load_le16(header + 6);
        image->depth = stki_load_le16(header + 10);
        image->palette_step = 3;
        return;
    }
    image->width = (int32_t)stki_load_le32(header + 4);
    image->height = (int32_t)stki_load_le32(header + 8);
    image->top_down = image->height < 0;
    image->height = image->top_down ? -image->height : image->height;
    image->depth = stki_load_le16(header + 14);
    image->coding = stki_load_le32(header + 16);
    image->colors = stki_load_le32(header + 32);
    image->palette_step = 4;
}

static stk_status read_colors(const stki_image_file *file, bitmap *image, stki_failure *failure)
{
    if (image->depth <= 8) {
        size_t most = (size_t)1 << image->depth;
        size_t room = (image->data_at - image->palette_at) / image->palette_step;
        image->colors = image->colors > 0 && image->colors < most ? image->colors : most;
        image->colors = image->colors < room ? image->colors : room;
        return STK_OK;
    }
    if (image->coding != PLAIN && image->data_at < MASKS_AT + sizeof image->masks) {
        return stki_fail(failure, STK_E_DATA, "the BMP lacks its colour masks");
    }
    uint32_t bits = image->depth == 16 ? 5 : 8;
    for (uint32_t channel = 0; channel < STKI_RGB; channel++) {
        image->masks[channel] = image->coding == PLAIN
                                    ? ((1U << bits) - 1) << (STKI_RGB - 1 - channel) * bits
                                    : stki_load_le32(file->bytes + MASKS_AT + 4 * (size_t)channel);
        if (image->masks[channel] == 0) {
            return stki_fail(failure, STK_E_DATA, "the BMP has an empty colour mask");
        }
    }
    return STK_OK;
}

static stk_status parse(const stki_image_file *file, bitmap *image, stki_failure *failure)
{
    *image = (bitmap){0};
    if (file->size < FILE_HEADER_SIZE + CORE_HEADER_SIZE) {
        return stki_fail(failure, STK_E_DATA, "the BMP is truncated in its header");
    }
    size_t size = stki_load_le32(file->bytes + FILE_HEADER_SIZE);
    image->palette_at = FILE_HEADER_SIZE + size;
    image->data_at = stki_load_le32(file->bytes + DATA_OFFSET_AT);
    if ((size != CORE_HEADER_SIZE && (size < INFO_HEADER_SIZE || size > LARGEST_HEADER_SIZE)) ||
        image->data_at < image->palette_at) {
        return stki_fail(failure, STK_E_DATA, "the BMP's header is damaged");
    }
    if (image->data_at > file->size) {
        return stki_fail(failure, STK_E_DATA, "the BMP is truncated in its header");
    }
    read_fields(file->bytes + FILE_HEADER_SIZE, size, image);
    if (!is_known_kind(image)) {
        return stki_fail(failure, STK_E_DATA,
                         "a BMP with %u bits a pixel and compression %u is not decoded",
                         image->depth, image->coding);
    }
    image->stride = stki_divide_up(stki_max(image->width, 0) * image->depth, 32) * 4;
    return read_colors(file, image, failure);
}

static stk_status read_header(stki_image_file *file, stki_failure *failure)
{
    bitmap image;
    STKI_TRY(parse(file, &image, failure));
    file->height = image.height;
    file->width = image.width;
    if (!has_runs(&image) && image.height > 0 && image.width > 0) {
        /* Some writers leave out the last row's padding. */
        int64_t last_row = stki_divide_up(image.width * image.depth, 8);
        file->least_size = stki_add_capped(stki_multiply_capped(image.stride, image.height - 1),
                                           last_row + (int64_t)image.data_at);
    }
    return STK_OK;
}

/* `row` counts in the file's order. */
static uint8_t *pixel_at(const bitmap *image, uint8_t *pixels, int64_t row, int64_t column)
{
    int64_t y = image->top_down ? row : image->height - 1 - row;
    return pixels + (y * image->width + column) * STKI_RGB;
}

static stk_status put_color(const stki_image_file *file, const bitmap *image, size_t index,
                            uint8_t *pixel, stki_failure *failure)
{
    if (index >= image->colors) {
        return stki_fail(failure, STK_E_DATA, "the BMP uses colour %zu of a palette of %zu", index,
                         image->colors);
    }
    const uint8_t *blue_first = file->bytes + image->palette_at + index * image->palette_step;
    for (size_t channel = 0; channel < STKI_RGB; channel++) {
        pixel[channel] = blue_first[STKI_RGB - 1 - channel];
    }
    return STK_OK;
}

static size_t packed_index(const uint8_t *bytes, size_t position, uint32_t depth)
{
    size_t bit = position * depth;
    return ((size_t)bytes[bit / 8] >> (8 - depth - bit % 8)) & ((1U << depth) - 1);
}

static void put_masked(const bitmap *image, const uint8_t *bytes, uint8_t *pixel)
{
    uint32_t value = 0;
    for (uint32_t byte = 0; byte < image->depth / 8; byte++) {
        value |= (uint32_t)bytes[byte] << 8 * byte;
    }
    for (size_t channel = 0; channel < STKI_RGB; channel++) {
        int shift = __builtin_ctz(image->masks[channel]);
        uint64_t most = image->masks[channel] >> shift;
        uint64_t level = (value & image->masks[channel]) >> shift;
        pixel[channel] =
            (uint8_t)(most == UINT8_MAX ? level : (level * UINT8_MAX + most / 2) / most);
    }
}

static stk_status decode_rows(const stki_image_file *file, const bitmap *image, uint8_t *pixels,
                              stki_failure *failure)
{
    for (int64_t row = 0; row < image->height; row++) {
        const uint8_t *bytes = file->bytes + image->data_at + row * image->stride;
        uint8_t *pixel = pixel_at(image, pixels, row, 0);
        for (size_t column = 0; column < (size_t)image->width; column++, pixel += STKI_RGB) {
            if (image->depth > 8) {
                put_masked(image, bytes + column * (image->depth / 8), pixel);
            } else {
                size_t index = packed_index(bytes, column, image->depth);
                STKI_TRY(put_color(file, image, index, pixel, failure));
            }
        }
    }
    return STK_OK;
}

/* Pixels that the runs jump over have the palette's first colour. Runs may reach into a row's
 * padding, which is dropped. */
static stk_status decode_runs(const stki_image_file *file, const bitmap *image, uint8_t *pixels,
                              stki_failure *failure)
{
    for (int64_t index = 0; index < image->height * image->width; index++) {
        STKI_TRY(put_color(file, image, 0, pixels + index * STKI_RGB, failure));
    }
    int64_t row = 0;
    int64_t column = 0;
    for (size_t at = image->data_at; row < image->height && file->size - at >= 2;) {
        const uint8_t *code = file->bytes + at;
        bool repeats = code[0] > 0;
        if (!repeats && code[1] == END_OF_IMAGE) {
            return STK_OK;
        }
        size_t count = repeats ? code[0] : code[1];
        size_t extra = count == JUMP ? 2 : stki_align_up(count * image->depth, 16) / 8;
        at += repeats ? 2 : 2 + extra;
        if (at > file->size) {
            break;
        }
        if (!repeats && count <= JUMP) {
            row += count == END_OF_ROW ? 1 : code[3];
            column = count == END_OF_ROW ? 0 : column + code[2];
            continue;
        }
        for (size_t step = 0; step < count && column < image->width; step++, column++) {
            size_t index = repeats ? packed_index(code + 1, step % (8 / image->depth), image->depth)
                                   : packed_index(code + 2, step, image->depth);
            STKI_TRY(put_color(file, image, index, pixel_at(image, pixels, row, column), failure));
        }
    }
    return row < image->height ? stki_fail(failure, STK_E_DATA, "the BMP is truncated") : STK_OK;
}

static stk_status decode(const stki_image_file *file, uint8_t *pixels, stki_arena *scratch,
                         stki_failure *failure)
{
    (void)scratch;
    bitmap image;
    STKI_TRY(parse(file, &image, failure));
    return has_runs(&image) ? decode_runs(file, &image, pixels, failure)
                            : decode_rows(file, &image, pixels, failure);
}

const stki_codec stki_codec_bmp = {.read_header = read_header, .decode = decode};
