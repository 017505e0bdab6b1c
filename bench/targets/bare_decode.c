/* The floor for the train recipe: libjpeg-turbo alone, decoding only the region of a random resized
 * crop, from files that are in memory already. It prints the CPU seconds for each image.
 *
 *     bare_decode PASSES FILE...
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"

enum {
    CROP_TRIES = 10,
    LARGEST_FILE = 1 << 26,
    WIDEST_ROW = JPEG_MAX_DIMENSION * 4
};

typedef struct file {
    void *bytes;
    size_t size;
} file;

typedef struct region {
    JDIMENSION left, top, width, height;
} region;

static region draw_region(JDIMENSION width, JDIMENSION height)
{
    for (int attempt = 0; attempt < CROP_TRIES; attempt++) {
        double area = (0.08 + 0.92 * drand48()) * width * height;
        double ratio = pow(4.0 / 3, 2 * drand48() - 1);
        region crop = {0, 0, (JDIMENSION)lround(sqrt(area * ratio)),
                       (JDIMENSION)lround(sqrt(area / ratio))};
        if (crop.width > 0 && crop.width <= width && crop.height > 0 && crop.height <= height) {
            crop.left = (JDIMENSION)(drand48() * (width - crop.width + 1));
            crop.top = (JDIMENSION)(drand48() * (height - crop.height + 1));
            return crop;
        }
    }
    JDIMENSION side = width < height ? width : height;
    return (region){(width - side) / 2, (height - side) / 2, side, side};
}

static void decode(struct jpeg_decompress_struct *decoder, const file *photo)
{
    /* Every row lands on the last, so not even the cache is troubled. */
    static JSAMPLE pixels[WIDEST_ROW];
    jpeg_mem_src(decoder, photo->bytes, photo->size);
    jpeg_read_header(decoder, TRUE);
    decoder->out_color_space = decoder->num_components == 4 ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(decoder);
    region crop = draw_region(decoder->output_width, decoder->output_height);
    jpeg_crop_scanline(decoder, &crop.left, &crop.width);
    jpeg_skip_scanlines(decoder, crop.top);
    for (JSAMPROW row = pixels; decoder->output_scanline < crop.top + crop.height;) {
        jpeg_read_scanlines(decoder, &row, 1);
    }
    jpeg_abort_decompress(decoder);
}

int main(int argument_count, char **arguments)
{
    if (argument_count < 3) {
        return cli_fail("usage: bare_decode PASSES FILE...");
    }
    long count = argument_count - 2;
    long total = count * strtol(arguments[1], NULL, 10);
    file *photos = cli_need(calloc((size_t)count, sizeof *photos));
    int status = 0;
    for (long index = 0; index < count && status == 0; index++) {
        status = cli_read_file(arguments[index + 2], LARGEST_FILE, &photos[index].bytes,
                               &photos[index].size);
    }
    struct jpeg_decompress_struct decoder;
    struct jpeg_error_mgr errors;
    decoder.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&decoder);
    srand48((long)(cli_now() * 1e9));
    double start = cli_cpu_seconds();
    for (long done = 0; done < total && status == 0; done++) {
        decode(&decoder, &photos[done % count]);
    }
    printf("%.9f\n", (cli_cpu_seconds() - start) / (double)total);
    jpeg_destroy_decompress(&decoder);
    for (long index = 0; index < count; index++) {
        free(photos[index].bytes);
    }
    free(photos);
    return status;
}
