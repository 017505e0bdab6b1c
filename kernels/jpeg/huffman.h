/* Huffman tables that decode up to two coefficients with one look-up. */
#ifndef STOKER_KERNELS_JPEG_HUFFMAN_H
#define STOKER_KERNELS_JPEG_HUFFMAN_H

#include <stdbool.h>
#include <stdint.h>

enum {
    STKI_LONGEST_CODE = 16,
    STKI_HUFFMAN_SYMBOLS = 256,
    /* The bits that index a table. */
    STKI_DC_LOOKAHEAD = 8,
    STKI_AC_LOOKAHEAD = 10,
    /* Of an AC value in an 8-bit file, in bits. A symbol with more counts as a bad code. */
    STKI_LARGEST_AC_SIZE = 10,
    /* A bad code and the end-of-block symbol move the zigzag index by this much, so that the loop
     * needs only one test to leave a block. */
    STKI_ADVANCE_BAD_CODE = 64,
    STKI_ADVANCE_END = 128
};

/* What one look-up decodes: one symbol or two, each with the extra bits of its value. The first of
 * two lies wholly within the lookahead, so its value is stored here. The last one's value is read
 * from the final bits that the entry consumes. A lone symbol is given a "first" that stores a zero
 * in the next coefficient, so that the loop need not tell the two cases apart. */
typedef struct stki_huffman_entry {
    uint8_t bits;        /* 0 if the code is longer than the lookahead */
    uint8_t second_bits; /* how many of them belong to a second symbol */
    uint8_t first_advance;
    uint8_t advance; /* in zigzag order, by both symbols */
    int16_t first_value;
    uint16_t mask; /* of the last value's bits */
} stki_huffman_entry;

typedef struct stki_huffman {
    stki_huffman_entry entries[1 << STKI_AC_LOOKAHEAD];
    /* Of AC tables: stki_huffman_value(), by the sum of the mask and the masked bits. */
    int16_t values[2 << STKI_LARGEST_AC_SIZE];
    /* By length: the first code that is too high, and what turns a code into its symbol's index. */
    int32_t limits[STKI_LONGEST_CODE + 1];
    int32_t offsets[STKI_LONGEST_CODE + 1];
    uint8_t symbols[STKI_HUFFMAN_SYMBOLS];
    bool is_dc;
} stki_huffman;

/* counts[n] codes have n bits, for n from 1. False if that is no valid table. */
bool stki_huffman_build(stki_huffman *table, const uint8_t *counts, const uint8_t *symbols,
                        bool is_dc);

/* The entry for a code longer than the lookahead, at the top of `bits`. */
stki_huffman_entry stki_huffman_long_entry(const stki_huffman *table, uint64_t bits)
    __attribute__((cold, pure));

/* The lower half of the values of each size stands for negative numbers. Compilers turn a
 * conditional here into a branch, which cannot be predicted. */
static inline int32_t stki_huffman_value(uint32_t bits, uint32_t mask)
{
    int32_t value = (int32_t)(bits & mask);
    int32_t negative = (2 * value - (int32_t)mask) >> 31;
    return value - (negative & (int32_t)mask);
}

#endif
