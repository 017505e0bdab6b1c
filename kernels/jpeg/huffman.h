/* Huffman tables that decode two coefficients with one look-up, or pass over more. */
#ifndef STOKER_KERNELS_JPEG_HUFFMAN_H
#define STOKER_KERNELS_JPEG_HUFFMAN_H

#include <stdbool.h>
#include <stdint.h>

enum {
    STKI_LONGEST_CODE = 16,
    STKI_HUFFMAN_SYMBOLS = 256,
    /* The bits that index a table. Wider ones take longer to build than they save. */
    STKI_DC_LOOKAHEAD = 9,
    STKI_AC_LOOKAHEAD = 11,
    /* No entry takes more bits, so that 64 last for three look-ups and the index of a fourth. */
    STKI_MOST_ENTRY_BITS = 17,
    /* The coefficients that the symbols of a skip may cover, not counting its last. */
    STKI_MOST_LEADING = 4
};

/* A move is what one look-up takes: so many bits, plus 256 for each coefficient. A miss and an end
 * of block go far past the block's end, so that the loop needs only one test. */
enum {
    STKI_MOVE_COEFFICIENT = 256,
    STKI_MOVE_MISS = 80 * STKI_MOVE_COEFFICIENT, /* takes no bits: see stki_huffman_decode() */
    STKI_MOVE_END = 144 * STKI_MOVE_COEFFICIENT
};

/* An entry has one symbol or two, each with the extra bits of its value. The first of two is the
 * very next coefficient and lies wholly within the lookahead. Of the last, the lookahead holds at
 * least the code and the sign. Separate arrays spare the loop working out an entry's address. */
typedef struct stki_huffman {
    uint16_t moves[1 << STKI_AC_LOOKAHEAD];
    /* Added to the bits that the move takes, it gives the last value in 16 bits. */
    uint16_t biases[1 << STKI_AC_LOOKAHEAD];
    /* Of the first of two. Both are zero for a lone symbol, and storing that value is harmless. */
    int8_t first_values[1 << STKI_AC_LOOKAHEAD];
    uint8_t first_bits[1 << STKI_AC_LOOKAHEAD];
    uint16_t skips[1 << STKI_AC_LOOKAHEAD]; /* moves for when no value is wanted */
    /* By length: the first code that is too high, padded to the longest, and what turns a code into
     * its symbol's index. */
    int32_t limits[STKI_LONGEST_CODE + 1];
    int32_t offsets[STKI_LONGEST_CODE + 1];
    uint8_t symbols[STKI_HUFFMAN_SYMBOLS];
    bool is_dc;
} stki_huffman;

/* counts[n] codes have n bits, for n from 1. False if that is no valid table. */
bool stki_huffman_build(stki_huffman *table, const uint8_t *counts, const uint8_t *symbols,
                        bool is_dc);

/* Lets each skip of an AC table pass as many symbols as fit. That takes as long as it saves on some
 * thousands of symbols. */
void stki_huffman_lengthen_skips(stki_huffman *table);

typedef struct stki_huffman_entry {
    uint16_t move;
    uint16_t bias;
} stki_huffman_entry;

/* The slow way, for the few symbols that the tables miss: an entry for the one at the top of
 * `bits`. A bad code is a miss here too. */
stki_huffman_entry stki_huffman_decode(const stki_huffman *table, uint64_t bits)
    __attribute__((pure));

#endif
