/* Writes an image folder of distinct JPEGs that cost a decoder about what ImageNet's do. They vary
 * as those do in size, detail, quality and chroma sampling, and a few are grey or progressive.
 *
 * Usage: write-images FOLDER COUNT
 */
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <jpeglib.h>

enum {
    CLASSES = 16,
    CHANNELS = 3,
    USUAL_SIDE = 500,
    LONGEST_SIDE = 1600,
    OCTAVES = 4,
    LATTICE = 64,
    EXIT_USAGE = 2
};

typedef struct scene {
    float noise[LATTICE][LATTICE];
    float object[CHANNELS];
    float background[CHANNELS];
    float tint[CHANNELS];
    float scale;
    float grain;
} scene;

static float uniform(double low, double high)
{
    return (float)(low + (high - low) * drand48());
}

static bool chance(double probability)
{
    return drand48() < probability;
}

static void draw_scene(scene *picture)
{
    for (int index = 0; index < LATTICE * LATTICE; index++) {
        picture->noise[index / LATTICE][index % LATTICE] = uniform(-1, 1);
    }
    for (int channel = 0; channel < CHANNELS; channel++) {
        picture->object[channel] = uniform(60, 190);
        picture->background[channel] = uniform(60, 190);
        picture->tint[channel] = uniform(20, 60);
    }
    picture->scale = 1 / uniform(60, 200);
    picture->grain = uniform(1, 32);
}

static float smooth_noise(const scene *picture, float x, float y)
{
    unsigned column = (unsigned)x;
    unsigned row = (unsigned)y;
    float across = x - (float)column;
    float blends[2];
    for (unsigned below = 0; below < 2; below++) {
        const float *line = picture->noise[(row + below) % LATTICE];
        blends[below] =
            line[column % LATTICE] * (1 - across) + line[(column + 1) % LATTICE] * across;
    }
    return blends[0] + (blends[1] - blends[0]) * (y - (float)row);
}

/* Finer octaves are fainter, as in nature. Where their sum passes zero is the edge of an object,
 * which is sharper than the background. */
static void paint_pixel(const scene *picture, unsigned x, unsigned y, int channels, JSAMPLE *pixel)
{
    float shade = 0;
    float frequency = picture->scale;
    for (int octave = 0; octave < OCTAVES; octave++) {
        shade += smooth_noise(picture, (float)x * frequency, (float)y * frequency) /
                 (float)(1 << octave);
        frequency *= 3.1F;
    }
    const float *colour = shade > 0 ? picture->object : picture->background;
    float grain = picture->grain * (shade > 0 ? uniform(-1, 1) : uniform(-0.3, 0.3));
    for (int channel = 0; channel < channels; channel++) {
        float value = colour[channel] + shade * picture->tint[channel] + grain;
        pixel[channel] = (JSAMPLE)(value < 0 ? 0 : value > MAXJSAMPLE ? MAXJSAMPLE : value);
    }
}

static void draw_settings(struct jpeg_compress_struct *encoder)
{
    float longer = USUAL_SIDE;
    if (chance(0.25)) {
        longer = chance(0.9) ? uniform(100, 640) : uniform(640, LONGEST_SIDE);
    }
    float shorter = longer * (chance(0.4) ? 0.75F : uniform(0.6, 1));
    bool is_upright = chance(0.25);
    encoder->image_width = (JDIMENSION)(is_upright ? shorter : longer);
    encoder->image_height = (JDIMENSION)(is_upright ? longer : shorter);
    bool is_grey = chance(0.02);
    encoder->input_components = is_grey ? 1 : CHANNELS;
    encoder->in_color_space = is_grey ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(encoder);
    bool has_full_chroma = is_grey || chance(0.77);
    encoder->comp_info[0].h_samp_factor = has_full_chroma ? 1 : 2;
    encoder->comp_info[0].v_samp_factor = has_full_chroma ? 1 : 2;
    jpeg_set_quality(encoder, has_full_chroma ? 96 : (int)uniform(70, 95), TRUE);
    encoder->optimize_coding = TRUE;
    if (chance(0.01)) {
        jpeg_simple_progression(encoder);
    }
}

/* libjpeg ends the program if it cannot write. */
static void write_picture(FILE *file)
{
    scene picture;
    draw_scene(&picture);
    struct jpeg_compress_struct encoder;
    struct jpeg_error_mgr errors;
    encoder.err = jpeg_std_error(&errors);
    jpeg_create_compress(&encoder);
    jpeg_stdio_dest(&encoder, file);
    draw_settings(&encoder);
    jpeg_start_compress(&encoder, TRUE);
    JSAMPLE pixels[LONGEST_SIDE * CHANNELS];
    JSAMPROW row = pixels;
    int channels = encoder.input_components;
    while (encoder.next_scanline < encoder.image_height) {
        for (unsigned x = 0; x < encoder.image_width; x++) {
            paint_pixel(&picture, x, encoder.next_scanline, channels, &row[x * (size_t)channels]);
        }
        jpeg_write_scanlines(&encoder, &row, 1);
    }
    jpeg_finish_compress(&encoder);
    jpeg_destroy_compress(&encoder);
}

static void check(bool succeeded, const char *path)
{
    if (!succeeded) {
        perror(path);
        exit(EXIT_FAILURE);
    }
}

int main(int argument_count, char **arguments)
{
    long count = argument_count == 3 ? strtol(arguments[2], NULL, 10) : 0;
    if (count <= 0) {
        fputs("usage: write-images FOLDER COUNT\n", stderr);
        return EXIT_USAGE;
    }
    /* The folder must be new, so that nobody's pictures are replaced. */
    check(mkdir(arguments[1], 0777) == 0, arguments[1]);
    srand48(1);
    for (long index = 0; index < count; index++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%02ld", arguments[1], index % CLASSES);
        check(index >= CLASSES || mkdir(path, 0777) == 0, path);
        snprintf(path, sizeof path, "%s/%02ld/%04ld.jpg", arguments[1], index % CLASSES, index);
        FILE *file = fopen(path, "wb");
        check(file != NULL, path);
        write_picture(file);
        check(fclose(file) == 0, path);
    }
    return EXIT_SUCCESS;
}
