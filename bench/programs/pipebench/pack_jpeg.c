/* Encodes the images that `pack` has shrunk. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include "bench/programs/pipebench/pack.h"

enum {
    RGB = 3
};

typedef struct encoder {
    struct jpeg_compress_struct compressor; /* first, so that a callback can find the rest */
    struct jpeg_error_mgr errors;
    jmp_buf escape;
} encoder;

static _Noreturn void on_error(j_common_ptr common)
{
    longjmp(((encoder *)common)->escape, 1);
}

static void write_orientation(j_compress_ptr compressor, uint8_t orientation)
{
    /* clang-format off */
    const uint8_t exif[] = {
        'E', 'x', 'i', 'f', 0, 0,
        'I', 'I', 42, 0, 8, 0, 0, 0,                        /* little-endian TIFF */
        1, 0,                                               /* with one entry: */
        0x12, 0x01, 3, 0, 1, 0, 0, 0, orientation, 0, 0, 0, /* Orientation, one short */
        0, 0, 0, 0,
    };
    /* clang-format on */
    jpeg_write_marker(compressor, JPEG_APP0 + 1, exif, sizeof exif);
}

static bool try_encoding(encoder *work, FILE *stream, const stk_tensor *pixels, int quality,
                         int64_t orientation)
{
    if (setjmp(work->escape)) {
        return false;
    }
    j_compress_ptr compressor = &work->compressor;
    jpeg_create_compress(compressor);
    jpeg_stdio_dest(compressor, stream);
    compressor->image_height = (JDIMENSION)pixels->shape[0];
    compressor->image_width = (JDIMENSION)pixels->shape[1];
    compressor->input_components = RGB;
    compressor->in_color_space = JCS_RGB;
    jpeg_set_defaults(compressor);
    jpeg_set_quality(compressor, quality, TRUE);
    compressor->optimize_coding = TRUE;
    jpeg_start_compress(compressor, TRUE);
    if (orientation > 1) {
        write_orientation(compressor, (uint8_t)orientation);
    }
    for (int64_t y = 0; y < pixels->shape[0]; y++) {
        JSAMPROW row = (uint8_t *)pixels->data + y * pixels->shape[1] * RGB;
        jpeg_write_scanlines(compressor, &row, 1);
    }
    jpeg_finish_compress(compressor);
    return true;
}

stk_status pack_encode(stk_call *call, const stk_tensor *pixels, int quality, int64_t orientation,
                       unsigned char **file, size_t *size)
{
    if (pixels->shape[0] > JPEG_MAX_DIMENSION || pixels->shape[1] > JPEG_MAX_DIMENSION) {
        return stk_call_fail(call, STK_E_DATA, "the shrunk image is too long for a JPEG");
    }
    FILE *stream = open_memstream((char **)file, size);
    encoder work = {0};
    work.compressor.err = jpeg_std_error(&work.errors);
    work.errors.error_exit = on_error;
    bool is_whole = stream && try_encoding(&work, stream, pixels, quality, orientation);
    jpeg_destroy_compress(&work.compressor);
    is_whole &= stream && fclose(stream) == 0;
    return is_whole ? STK_OK : stk_call_fail(call, STK_E_NOMEM, "out of memory for a JPEG");
}
