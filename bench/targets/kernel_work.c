/* Calls one kernel on a small input, for bench/targets/arm to count its instructions:
 *
 *     kernel_work                 lists the kernels, each with the unit of its work
 *     kernel_work NUMBER ROUNDS   runs that one, and prints the units in a round
 *
 * STOKER_CPU chooses the variant. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/augment/kernels.h"
#include "kernels/jpeg/kernels.h"
#include "kernels/solver/solver.h"
#include "lib/base/arith.h"
#include "lib/base/random.h"

enum {
    SOURCE_WIDTH = 360,
    WIDTH = 224,
    ROWS = 16,
    PIXELS = WIDTH * ROWS,
    ROW_SIZE = WIDTH * STKI_RGB,
    SOURCE_ROW_SIZE = SOURCE_WIDTH * STKI_RGB,
    SMALL_SIDE = 32,
    BLOCKS = 32,
    ROOM = 1 << 15
};

static stki_image_kernels image;
static stki_jpeg_kernels jpeg;
static const stki_augment_kernels *augment;

static _Alignas(64) uint8_t bytes[ROOM];
static _Alignas(64) uint8_t results[4 * ROOM];
static float reals[ROOM];
static float room[ROOM];
static int16_t words[ROOM];
static uint8_t *const planes[] = {bytes, bytes + PIXELS, bytes + (size_t)2 * PIXELS};
static stki_filter filters[3];
static stki_filter wide_filter;
static stki_quantizer quantizer;

/* ---- Images. Each function gives the units that it did. ---- */

static size_t resize_down(int filter)
{
    const stki_filter *down = &filters[filter];
    for (size_t y = 0; y < ROWS; y++) {
        image.resize_vertical(results, bytes, ROW_SIZE, ROW_SIZE, down->weights + y * down->stride,
                              (size_t)down->taps[y]);
    }
    return PIXELS;
}

static size_t resize_across(int filter)
{
    uint8_t *const targets[] = {results, results + ROW_SIZE};
    const uint8_t *const sources[] = {bytes, bytes + SOURCE_ROW_SIZE};
    image.resize_horizontal(targets, sources, &filters[filter], STKI_RGB);
    return (size_t)2 * WIDTH;
}

static size_t resize_wide(int is_across)
{
    const size_t size = sizeof *words;
    const stki_rows rows = {
        results, bytes, WIDTH * (ptrdiff_t)size, SOURCE_WIDTH * (ptrdiff_t)size, ROWS, WIDTH, size};
    if (is_across) {
        image.resize_wide_horizontal(&rows, &wide_filter, room, STK_U16);
    }
    for (size_t y = 0; y < ROWS && !is_across; y++) {
        image.resize_wide_vertical(results, bytes, WIDTH, &wide_filter, y, STK_U16);
    }
    return PIXELS;
}

static size_t pick(int channels)
{
    int32_t down[WIDTH];
    for (int32_t y = 0; y < WIDTH; y++) {
        down[y] = y % ROWS;
    }
    const stki_rows rows = {results, bytes, 0, SOURCE_ROW_SIZE, WIDTH, WIDTH, (size_t)channels};
    image.pick(&rows, down, &filters[STK_FILTER_NEAREST]);
    return (size_t)WIDTH * WIDTH;
}

static size_t mirror(int channels)
{
    image.mirror(&(stki_rows){results, bytes, ROW_SIZE, ROW_SIZE, ROWS, WIDTH, (size_t)channels});
    return PIXELS;
}

static size_t rearrange(int is_merge)
{
    if (is_merge) {
        image.merge(results, (const uint8_t *const *)planes, PIXELS);
    } else {
        image.split(planes, results, PIXELS);
    }
    return PIXELS;
}

static size_t normalize(int type)
{
    const stki_scaling scaling = {reals, reals, STKI_FAST_PERIOD, NULL, STK_U8, type, false};
    image.normalize(results, bytes, PIXELS, &scaling);
    return PIXELS;
}

static size_t gather(int type)
{
    const uint8_t *rows[SMALL_SIDE];
    for (size_t y = 0; y < SMALL_SIDE; y++) {
        rows[y] = bytes + y * ROW_SIZE;
    }
    image.gather(results, &(stki_gather){rows, SMALL_SIDE, SMALL_SIDE, SMALL_SIDE * STKI_RGB, 2,
                                         SMALL_SIDE - 2, 0, STKI_RGB, 120, 0.02F, type});
    return (size_t)SMALL_SIDE * SMALL_SIDE;
}

/* ---- JPEG ---- */

/* The highest frequency is there, so that no variant can cut its work short. */
static size_t idct(int side)
{
    static int16_t blocks[BLOCKS * STKI_BLOCK_SIZE];
    for (size_t block = 1; block <= BLOCKS; block++) {
        blocks[block * STKI_BLOCK_SIZE - 1] = 1;
    }
    jpeg.idct(results, ROW_SIZE, blocks, BLOCKS, &quantizer, (size_t)side);
    return BLOCKS;
}

static size_t samples(int is_color)
{
    if (is_color) {
        jpeg.ycc_to_rgb(results, (const uint8_t *const *)planes, WIDTH);
        return WIDTH;
    }
    jpeg.upsample_h2(results, planes[1], planes[2], WIDTH, 8, 7);
    return (size_t)2 * WIDTH;
}

/* ---- Augmentation ---- */

enum {
    SUMMARIZE,
    LOOK_UP,
    ENHANCE,
    SATURATE,
    TURN_HUE
};

static size_t recolor(int which)
{
    stki_summary summary = STKI_NO_VALUES;
    switch (which) {
    case SUMMARIZE:
        augment->summarize(&summary, bytes, PIXELS);
        break;
    case LOOK_UP:
        augment->look_up(&summary, bytes, PIXELS, planes[1]);
        break;
    case ENHANCE:
        augment->enhance(planes[0], planes[1], PIXELS, 1.3F);
        break;
    case SATURATE:
        augment->saturate(planes, PIXELS, 1.3F);
        break;
    default:
        augment->turn_hue(planes, PIXELS, 0.0731F);
    }
    return PIXELS;
}

static size_t blur(int is_second)
{
    static const int16_t weights[] = {4000, 6000, 4000, 2000, 384};
    const int16_t *lines[2 * STKI_COUNT(weights) - 1];
    for (size_t tap = 0; tap < STKI_COUNT(lines); tap++) {
        lines[tap] = words + tap * ROW_SIZE;
    }
    const int radius = STKI_COUNT(weights) - 1;
    const stki_blur filter = {lines + radius, weights, radius};
    if (is_second) {
        augment->blur_second(results, ROW_SIZE, &filter);
    } else {
        augment->blur_first((int16_t *)results, ROW_SIZE, &filter);
    }
    return ROW_SIZE;
}

static size_t warp(int taps, int64_t step_x, int64_t step_y)
{
    const int64_t fraction = 12345678;
    augment->sample(
        results, WIDTH,
        &(stki_path){bytes, SOURCE_ROW_SIZE, fraction, 0, step_x, step_y, STKI_RGB, taps});
    return WIDTH;
}

static size_t rotate(int taps)
{
    const int64_t one = INT64_C(1) << STKI_POSITION_BITS;
    return warp(taps, one - one / 200, one / 10);
}

static size_t shear(int taps)
{
    return warp(taps, INT64_C(1) << STKI_POSITION_BITS, 0);
}

static size_t blend(int type)
{
    augment->blend(words, words + PIXELS, PIXELS, type, 0.3F);
    return PIXELS;
}

/* ---- Solvers ---- */

static size_t update(int rule)
{
    const stki_update constants = {
        (stki_update_rule)rule, 1, INFINITY, 1e-4F, 0, 0.01F, 1e-8F, 0, 0.9F, 0.1F, 0.99F, 0.01F};
    const stki_update_arrays arrays = {reals, reals + PIXELS, room, room + PIXELS};
    stki_solver_kernels_choose()->update(&constants, &arrays, 0, PIXELS);
    return PIXELS;
}

static size_t sum_squares(int count)
{
    return stki_solver_kernels_choose()->sum_squares(reals, (size_t)count) > 0 ? (size_t)count : 0;
}

static const struct {
    const char *name;
    const char *unit;
    size_t (*run)(int);
    int argument;
} kernels[] = {
    {"IDCT", "block", idct, 8},
    {"IDCT to half size", "block", idct, 4},
    {"IDCT to quarter size", "block", idct, 2},
    {"upsample chroma", "value", samples, false},
    {"YCbCr to RGB", "pixel", samples, true},
    {"bilinear down", "pixel", resize_down, STK_FILTER_BILINEAR},
    {"bilinear across", "pixel", resize_across, STK_FILTER_BILINEAR},
    {"bicubic down", "pixel", resize_down, STK_FILTER_BICUBIC},
    {"bicubic across", "pixel", resize_across, STK_FILTER_BICUBIC},
    {"bilinear down, u16", "value", resize_wide, false},
    {"bilinear across, u16", "value", resize_wide, true},
    {"nearest, a mask", "value", pick, 1},
    {"nearest", "pixel", pick, STKI_RGB},
    {"mirror, a mask", "value", mirror, 1},
    {"mirror", "pixel", mirror, STKI_RGB},
    {"split into planes", "pixel", rearrange, false},
    {"merge planes", "pixel", rearrange, true},
    {"normalise to f32", "value", normalize, STK_F32},
    {"normalise to f16", "value", normalize, STK_F16},
    {"normalise to bf16", "value", normalize, STK_BF16},
    {"crop and normalise 32x32", "value", gather, STK_F32},
    {"sum and range", "value", recolor, SUMMARIZE},
    {"look up", "value", recolor, LOOK_UP},
    {"enhance", "value", recolor, ENHANCE},
    {"saturation", "pixel", recolor, SATURATE},
    {"hue", "pixel", recolor, TURN_HUE},
    {"blur of 9 taps, first pass", "value", blur, false},
    {"blur of 9 taps, second pass", "value", blur, true},
    {"rotate, bilinear", "pixel", rotate, STKI_LINEAR_TAPS},
    {"rotate, bicubic", "pixel", rotate, STKI_CUBIC_TAPS},
    {"shear, bicubic", "pixel", shear, STKI_CUBIC_TAPS},
    {"mixup, f16", "pair", blend, STK_F16},
    {"mixup, bf16", "pair", blend, STK_BF16},
    {"SGD", "weight", update, STKI_RULE_SGD},
    {"Adam", "weight", update, STKI_RULE_ADAM},
    {"sum of squares", "weight", sum_squares, PIXELS},
};

static void prepare(void)
{
    static _Alignas(64) uint8_t memory[STKI_COUNT(filters) + 1][ROOM];
    image = stki_image_kernels_choose();
    jpeg = stki_jpeg_kernels_choose();
    augment = stki_augment_kernels_choose();
    for (size_t index = 0; index < ROOM; index++) {
        bytes[index] = (uint8_t)stki_mix(index);
        reals[index] = (float)(1 + bytes[index]) / 256;
        words[index] = (int16_t)(0x3800 + bytes[index]);
    }
    stki_resampling resampling = {SOURCE_WIDTH, WIDTH, .count = WIDTH};
    wide_filter = stki_filter_build(&resampling, true, memory[STKI_COUNT(filters)]);
    for (size_t filter = 0; filter < STKI_COUNT(filters); filter++) {
        resampling.filter = (int32_t)filter;
        filters[filter] = stki_filter_build(&resampling, false, memory[filter]);
    }
    uint16_t factors[STKI_BLOCK_SIZE];
    for (size_t index = 0; index < STKI_BLOCK_SIZE; index++) {
        factors[index] = (uint16_t)(2 + index);
    }
    stki_quantizer_build(&quantizer, factors);
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        for (size_t index = 0; index < STKI_COUNT(kernels); index++) {
            printf("%s\t%s\n", kernels[index].name, kernels[index].unit);
        }
        return 0;
    }
    size_t number = strtoul(argv[1], NULL, 10);
    if (argc != 3 || number >= STKI_COUNT(kernels)) {
        (void)fputs("usage: kernel_work [NUMBER ROUNDS]\n", stderr);
        return 2;
    }
    prepare();
    size_t units = 0;
    for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--) {
        units = kernels[number].run(kernels[number].argument);
    }
    printf("%zu\n", units);
    return 0;
}
