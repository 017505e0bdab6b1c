/* Entropy decoding of a progressive Huffman JPEG. Each scan gives a band of coefficients down to
 * some bit, or refines a band by one bit. To pass over a block, a refinement needs to know only
 * which of its coefficients are not zero. So each block has a mask of those, and only the wanted
 * blocks have values.
 *
 * A coefficient's "place" is its bit in the mask, which is 63 less its zigzag index. Masks then run
 * in the order of the data's bits, from the top down. */
#ifndef STOKER_KERNELS_JPEG_PROGRESSIVE_H
#define STOKER_KERNELS_JPEG_PROGRESSIVE_H

#include "kernels/jpeg/kernels.h"

typedef enum stki_pass_kind {
    STKI_FIRST_DC,
    STKI_REFINE_DC,
    STKI_FIRST_AC,
    STKI_REFINE_AC,
    STKI_PASS_KINDS
} stki_pass_kind;

enum {
    STKI_CODE_LOOKAHEAD = 10,
    STKI_CODE_LENGTHS = 16,
    STKI_MOST_CODES = 256,
    /* A block or an MCU may run this many bytes past the end before that is noticed. */
    STKI_PASS_SLACK = STKI_BLOCK_SIZE * 4 + 16,
    /* These advances leave any band, so that a block's loop needs only one test. */
    STKI_CODE_ENDS_BAND = 128,
    STKI_CODE_IS_LONG,
    STKI_CODE_IS_BAD
};

/* A Huffman code with the extra bits that follow it: a value, or the length of a run of bands. */
typedef struct stki_code {
    uint8_t bits;    /* of both */
    uint8_t advance; /* the zeros that it passes, and one */
    uint16_t mask;   /* of the extra bits */
} stki_code;

/* Every scan has its own, so it is small and quick to build. */
typedef struct stki_codebook {
    stki_code by_prefix[1 << STKI_CODE_LOOKAHEAD];
    stki_code in_order[STKI_MOST_CODES];
    /* By length: the first code that is too high, and what turns a code into its index. */
    int32_t limits[STKI_CODE_LENGTHS + 1];
    int32_t offsets[STKI_CODE_LENGTHS + 1];
} stki_codebook;

/* `counts` has the number of codes of each length, from one bit on. Values will be shifted left by
 * `shift`. False if that is no valid table. */
bool stki_codebook_build(stki_codebook *book, const uint8_t *counts, const uint8_t *symbols,
                         stki_pass_kind kind, int shift);

/* For a code longer than the lookahead, at the top of `bits`. */
const stki_code *stki_codebook_search(const stki_codebook *book, uint64_t bits)
    __attribute__((cold, pure, returns_nonnull));

/* For each byte, the numbers of its set bits, from the bottom up, and how many they are. */
typedef struct stki_bit_lists {
    uint64_t places[UINT8_MAX + 1];
    uint8_t counts[UINT8_MAX + 1];
} stki_bit_lists;

void stki_bit_lists_build(stki_bit_lists *lists);

typedef struct stki_pass_block {
    const stki_codebook *book;
    int16_t *target; /* for the first MCU that is stored */
    size_t stride;   /* to the next MCU's; one block in an AC scan */
    size_t component;
} stki_pass_block;

/* One scan, under way. Only a DC scan can have more than one block in an MCU. */
typedef struct stki_pass {
    const uint8_t *data; /* without stuffed bytes or markers */
    size_t position;     /* in bits */
    size_t end;
    int top; /* the band's highest and lowest places */
    int bottom;
    int shift;
    size_t run; /* the blocks to come that have no codes */
    int32_t predictions[STKI_MOST_COMPONENTS];
    const stki_bit_lists *lists;
    size_t block_count;
    stki_pass_block blocks[STKI_MOST_MCU_BLOCKS];
} stki_pass;

/* Neighbouring MCUs of a scan. */
typedef struct stki_pass_span {
    size_t count;
    uint64_t *masks; /* of its blocks, in an AC scan */
    bool stores;
    size_t first; /* if so, the number of stored MCUs before it */
} stki_pass_span;

/* False for anything irregular. Blocks and masks hold what the earlier scans gave. */
typedef bool stki_pass_fn(stki_pass *pass, const stki_pass_span *span);

/* The fastest that stki_cpu_flags() allows, by kind. */
stki_pass_fn *const *stki_passes_choose(void);

extern stki_pass_fn *const stki_passes_avx2[STKI_PASS_KINDS];

#endif
