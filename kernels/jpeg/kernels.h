/* The steps of decoding a sequential Huffman JPEG. Each gives what libjpeg-turbo gives with the
 * accurate IDCT and fancy upsampling, or returns false if it cannot be sure of that. */
#ifndef STOKER_KERNELS_JPEG_KERNELS_H
#define STOKER_KERNELS_JPEG_KERNELS_H

#include <stddef.h>

#include "kernels/jpeg/huffman.h"

enum {
    STKI_BLOCK_SIDE = 8,
    STKI_BLOCK_SIZE = 64,
    STKI_MOST_COMPONENTS = 4,
    STKI_MOST_MCU_BLOCKS = 10,
    /* An MCU may run this many bytes past the end of the data before that is noticed. */
    STKI_SCAN_SLACK = STKI_MOST_MCU_BLOCKS * STKI_BLOCK_SIZE * 4 + 32,
    /* The IDCT may round its count of blocks up to a multiple of this. */
    STKI_BLOCK_GROUP = 4,
    /* Upsampling may round its count of samples up to a multiple of this. */
    STKI_SAMPLE_GROUP = 32,
    /* No photograph's samples overshoot this far. Beyond it, libjpeg's own variants disagree. */
    STKI_SAMPLE_LIMIT = 512,
    STKI_LARGEST_QUANTIZER = 8191
};

/* ---- Entropy decoding. An MCU is the blocks of all components that cover one area. ---- */

/* Copies data without its stuffed zeros, and gives the size of the copy. It leaves `*source` at the
 * first marker, or else at `end` or a last lone 0xff. The target needs as much room as the source.
 */
typedef size_t stki_unstuff_fn(uint8_t *target, const uint8_t **source, const uint8_t *end);

typedef struct stki_mcu_block {
    const stki_huffman *dc;
    const stki_huffman *ac;
    int16_t *target; /* for MCU 0 */
    size_t stride;   /* to the next MCU's */
    size_t component;
} stki_mcu_block;

typedef struct stki_scan {
    const uint8_t *data; /* without stuffed bytes or markers */
    size_t position;     /* in bits */
    size_t end;
    int32_t predictions[STKI_MOST_COMPONENTS];
    size_t block_count;
    stki_mcu_block blocks[STKI_MOST_MCU_BLOCKS];
} stki_scan;

/* All are false for anything irregular. Reading fills zeroed blocks, from MCU `first` on. */
typedef bool stki_skip_mcus_fn(stki_scan *scan, size_t count);
typedef bool stki_read_mcus_fn(stki_scan *scan, size_t first, size_t count);
/* Reads from two places in the same data at once. Each look-up waits for the one before it, so two
 * chains of them take little longer than one. */
typedef bool stki_read_mcu_pairs_fn(stki_scan *const scans[2], const size_t firsts[2],
                                    size_t count);

/* ---- The inverse DCT ---- */

/* A coefficient within the bounds has a product that fits 16 bits. */
typedef struct stki_quantizer {
    int16_t factors[STKI_BLOCK_SIZE];
    int16_t lowest[STKI_BLOCK_SIZE];
    int16_t highest[STKI_BLOCK_SIZE];
} stki_quantizer;

/* False if a factor is over STKI_LARGEST_QUANTIZER. */
bool stki_quantizer_build(stki_quantizer *quantizer, const uint16_t *factors);

/* For the first half of the `side` (2, 4 or 8) outputs. The other half mirrors these, with the odd
 * frequencies negated. Each halving of the side adds a bit, to these and to both shifts. */
static inline int32_t stki_idct_weight(size_t side, size_t output, size_t frequency)
{
    static const int32_t weights[][STKI_BLOCK_SIDE] = {
        {32768, 29692, 0, -10426, 0, 6967, 0, -5906},

        {16384, 20995, 15137, 7373, 0, -4926, -6270, -4176},
        {16384, 8697, -15137, -17799, 0, 11893, 6270, -1730},

        {8192, 11363, 10703, 9633, 8192, 6437, 4433, 2260},
        {8192, 9633, 4433, -2259, -8192, -11362, -10704, -6436},
        {8192, 6437, -4433, -11362, -8192, 2261, 10704, 9633},
        {8192, 2260, -10703, -6436, 8192, 9633, -4433, -11363},
    };
    return weights[side / 2 - 1 + output][frequency];
}

enum {
    STKI_IDCT_FIRST_SHIFT = 11,
    STKI_IDCT_SECOND_SHIFT = 18,
    /* While the inputs of the two passes are within these, no sum overflows, here or in libjpeg. */
    STKI_COEFFICIENT_LIMIT = 1 << 12,
    STKI_MIDDLE_LIMIT = 1 << 14
};

/* Turns `count` blocks into squares of `side` (1, 2, 4 or 8) samples, side by side, and zeroes the
 * blocks. False if they are far outside what an image gives. */
typedef bool stki_idct_fn(uint8_t *target, size_t stride, int16_t *blocks, size_t count,
                          const stki_quantizer *quantizer, size_t side);

/* ---- Samples ---- */

/* Doubles `count` samples. Each is first 3 x `near` + `far`, and then blended with its neighbour in
 * the same proportion, so both rows are also read at -1 and at `count`. The biases round the left
 * and the right result, in sixteenths. */
typedef void stki_upsample_h2_fn(uint8_t *target, const uint8_t *near, const uint8_t *far,
                                 size_t count, int left_bias, int right_bias);
typedef void stki_ycc_to_rgb_fn(uint8_t *pixels, const uint8_t *const planes[3], size_t count);

typedef struct stki_jpeg_kernels {
    stki_unstuff_fn *unstuff;
    stki_skip_mcus_fn *skip_mcus;
    stki_read_mcus_fn *read_mcus;
    stki_read_mcu_pairs_fn *read_mcu_pairs;
    stki_idct_fn *idct;
    stki_upsample_h2_fn *upsample_h2;
    stki_ycc_to_rgb_fn *ycc_to_rgb;
    void (*merge)(uint8_t *pixels, const uint8_t *const planes[3], size_t count);
    bool has_simd;
} stki_jpeg_kernels;

/* The fastest that stki_cpu_flags() allows. Each architecture replaces the references it can. */
stki_jpeg_kernels stki_jpeg_kernels_choose(void);
void stki_jpeg_kernels_x86(stki_jpeg_kernels *kernels);

stki_unstuff_fn stki_unstuff_c;
stki_skip_mcus_fn stki_skip_mcus_c;
stki_read_mcus_fn stki_read_mcus_c;
stki_read_mcu_pairs_fn stki_read_mcu_pairs_c;
stki_idct_fn stki_idct_c;
stki_upsample_h2_fn stki_upsample_h2_c;
stki_ycc_to_rgb_fn stki_ycc_to_rgb_c;

/* ---- Kernels with no variants ---- */

/* (3 x `near` + `far` + `bias`) / 4 */
void stki_upsample_v2(uint8_t *target, const uint8_t *near, const uint8_t *far, size_t count,
                      int bias);

void stki_repeat_samples(uint8_t *target, const uint8_t *source, size_t count, size_t times);

/* Turns CMY pixels, or their complements, into RGB in place. Like Pillow and djpeg, it takes the
 * ink to be inverted, as Adobe's programs store it. */
void stki_cmyk_to_rgb(uint8_t *pixels, const uint8_t *black, size_t count, bool complemented);

#endif
