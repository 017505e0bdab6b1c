/* Generated JPEGs of about the size, in pixels and in bytes, of ImageNet's. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include "bench/programs/common/terminal.h"
#include "bench/programs/pipebench/pipebench.h"

enum {
    PICTURES = 16,
    RECORDS = 1024,
    LONG_SIDE = 500,
    SHORT_SIDE = 375,
    CHANNELS = 3,
    QUALITY = 92,
    TILE = 24,
    GRAIN = 28
};

typedef struct picture {
    unsigned char *bytes;
    unsigned long size;
} picture;

static uint32_t scramble(uint32_t value)
{
    value = (value ^ value >> 16) * 0x9e3779b1U;
    value = (value ^ value >> 15) * 0x9e3779b1U;
    return value ^ value >> 16;
}

/* Slanted tiles of colour give edges, and grain gives the decoder as many bits as a photograph. */
static void paint_row(unsigned char *row, uint32_t width, uint32_t y, uint32_t seed)
{
    for (uint32_t x = 0; x < width; x++) {
        uint32_t colour = scramble(scramble(seed + (x + y / 3) / TILE) + (y + x / 5) / TILE);
        uint32_t grain = scramble(colour + y * width + x) % GRAIN;
        for (int channel = 0; channel < CHANNELS; channel++) {
            *row++ = (unsigned char)((colour >> 8 * channel & 0x7f) + (x + y) / 10 + grain);
        }
    }
}

static void encode(picture *target, uint32_t number)
{
    struct jpeg_compress_struct encoder;
    struct jpeg_error_mgr errors;
    encoder.err = jpeg_std_error(&errors);
    jpeg_create_compress(&encoder);
    jpeg_mem_dest(&encoder, &target->bytes, &target->size);
    bool is_upright = number % 4 == 0;
    encoder.image_width = is_upright ? SHORT_SIDE : LONG_SIDE;
    encoder.image_height = is_upright ? LONG_SIDE : SHORT_SIDE;
    encoder.input_components = CHANNELS;
    encoder.in_color_space = JCS_RGB;
    jpeg_set_defaults(&encoder);
    jpeg_set_quality(&encoder, QUALITY, TRUE);
    jpeg_start_compress(&encoder, TRUE);
    unsigned char pixels[LONG_SIDE * CHANNELS];
    JSAMPROW row = pixels;
    while (encoder.next_scanline < encoder.image_height) {
        paint_row(pixels, encoder.image_width, encoder.next_scanline, scramble(number + 1));
        jpeg_write_scanlines(&encoder, &row, 1);
    }
    jpeg_finish_compress(&encoder);
    jpeg_destroy_compress(&encoder);
}

static stk_status read_picture(stk_call *call, void *user, int64_t record)
{
    const picture *chosen = (const picture *)user + record % PICTURES;
    void *image = stk_call_output(call, 0, (const int64_t[]){(int64_t)chosen->size});
    int64_t *label = stk_call_output(call, 1, NULL);
    if (!image || !label) {
        return STK_E_NOMEM;
    }
    memcpy(image, chosen->bytes, chosen->size);
    *label = record % PICTURES;
    return STK_OK;
}

static void free_pictures(void *user)
{
    picture *pictures = user;
    for (int index = 0; index < PICTURES; index++) {
        free(pictures[index].bytes);
    }
    free(pictures);
}

stk_dataset *synthetic_source(void)
{
    picture *pictures = cli_need(calloc(PICTURES, sizeof *pictures));
    for (uint32_t index = 0; index < PICTURES; index++) {
        encode(&pictures[index], index);
    }
    const stk_field image = {sizeof image,
                             "image",
                             (const int64_t[]){STK_DIM_ANY},
                             1,
                             STK_U8,
                             STK_CONTENT_ENCODED_IMAGE,
                             0};
    const stk_field label = {sizeof label, "label", .dtype = STK_I64};
    return stk_from_callback((const stk_field *const[]){&image, &label, NULL}, RECORDS,
                             read_picture, pictures,
                             STK_OPTS(stk_fn_opts, .destroy = free_pictures));
}
