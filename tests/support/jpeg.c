#include "tests/support/jpeg.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include "lib/base/random.h"
#include "tests/support/support.h"

uint8_t *make_picture(int height, int width, uint64_t seed)
{
    size_t count = (size_t)height * (size_t)width;
    uint8_t *pixels = calloc(count, 3);
    REQUIRE(pixels);
    stki_random random = {stki_mix(seed)};
    for (size_t index = 0; index < count; index++) {
        size_t across = index % (size_t)width * 160 / (size_t)width;
        size_t down = index / (size_t)width * 160 / (size_t)height;
        const size_t ramps[] = {across, down, 160 - (across + down) / 2};
        uint64_t noise = stki_random_next(&random);
        for (size_t channel = 0; channel < 3; channel++, noise >>= 16) {
            pixels[index * 3 + channel] = (uint8_t)(ramps[channel] + (noise & 0xffff) % 96);
        }
    }
    return pixels;
}

static void configure(j_compress_ptr compressor, const jpeg_style *style)
{
    static const J_COLOR_SPACE spaces[] = {JCS_YCbCr, JCS_GRAYSCALE, JCS_RGB, JCS_CMYK, JCS_YCCK};
    static const jpeg_scan_info separate_scans[] = {
        {1, {0}, 0, 63, 0, 0}, {1, {1}, 0, 63, 0, 0}, {1, {2}, 0, 63, 0, 0}, {1, {3}, 0, 63, 0, 0}};
    jpeg_set_defaults(compressor);
    jpeg_set_colorspace(compressor, spaces[style->colors]);
    jpeg_set_quality(compressor, style->quality ? style->quality : 90, TRUE);
    if (style->across) {
        compressor->comp_info[0].h_samp_factor = style->across;
        compressor->comp_info[0].v_samp_factor = style->down;
    }
    compressor->restart_interval = (unsigned)style->restart_interval;
    compressor->optimize_coding = style->optimized;
    compressor->arith_code = style->arithmetic;
    compressor->restart_in_rows = style->restart_rows;
    if (style->script) {
        compressor->scan_info = style->script;
        compressor->num_scans = style->scan_count;
    } else if (style->progressive) {
        jpeg_simple_progression(compressor);
    } else if (style->scan_each_component) {
        compressor->scan_info = separate_scans;
        compressor->num_scans = compressor->num_components;
    }
}

static void write_orientation(j_compress_ptr compressor, int orientation)
{
    /* A big-endian TIFF header, and a directory with one entry. */
    JOCTET exif[] = "Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0?\0\0\0\0\0";
    *(JOCTET *)memchr(exif, '?', sizeof exif) = (JOCTET)orientation;
    jpeg_write_marker(compressor, JPEG_APP0 + 1, exif, sizeof exif);
}

uint8_t *encode_jpeg(const uint8_t *pixels, int height, int width, const jpeg_style *style,
                     size_t *size)
{
    const jpeg_style plain = {0};
    style = style ? style : &plain;
    bool has_black = style->colors == COLORS_CMYK || style->colors == COLORS_YCCK;
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct compressor = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&compressor);
    unsigned char *file = NULL;
    unsigned long length = 0;
    jpeg_mem_dest(&compressor, &file, &length);
    compressor.image_height = (JDIMENSION)height;
    compressor.image_width = (JDIMENSION)width;
    compressor.input_components = has_black ? 4 : 3;
    compressor.in_color_space = has_black ? JCS_CMYK : JCS_RGB;
    configure(&compressor, style);
    jpeg_start_compress(&compressor, TRUE);
    if (style->orientation) {
        write_orientation(&compressor, style->orientation);
    }
    JSAMPROW row = malloc((size_t)width * 4);
    REQUIRE(row);
    for (const uint8_t *pixel = pixels; compressor.next_scanline < compressor.image_height;) {
        for (JSAMPROW sample = row; sample < row + width * compressor.input_components;
             pixel += 3) {
            /* Adobe's inverted ink: black takes what the three colours have in common. */
            int top = pixel[0] > pixel[1] ? pixel[0] : pixel[1];
            top = pixel[2] > top ? pixel[2] : top;
            for (int channel = 0; channel < 3; channel++) {
                *sample++ = has_black && top ? (JSAMPLE)((pixel[channel] * 255 + top / 2) / top)
                                             : pixel[channel];
            }
            if (has_black) {
                *sample++ = (JSAMPLE)top;
            }
        }
        jpeg_write_scanlines(&compressor, &row, 1);
    }
    free(row);
    jpeg_finish_compress(&compressor);
    jpeg_destroy_compress(&compressor);
    *size = length;
    return file;
}

uint8_t *make_jpeg(int height, int width, uint64_t seed, const jpeg_style *style, size_t *size)
{
    uint8_t *pixels = make_picture(height, width, seed);
    uint8_t *file = encode_jpeg(pixels, height, width, style, size);
    free(pixels);
    return file;
}
