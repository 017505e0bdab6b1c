/* The loop of entropy decoding, for compiling once for each instruction set. */
#ifndef STOKER_KERNELS_JPEG_ENTROPY_LOOP_H
#define STOKER_KERNELS_JPEG_ENTROPY_LOOP_H

#include "kernels/jpeg/kernels.h"
#include "lib/base/bytes.h"

#define STKI_LOOP_INLINE static inline __attribute__((always_inline))

enum {
    STKI_LAST_INDEX = STKI_BLOCK_SIZE - 1
};

/* Zigzag index to natural order. An index past the block's end gives 0, so a stray store lands on
 * the DC coefficient, which is written last. */
static const uint8_t stki_natural_order[256] = {
    0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,
    41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,
    30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63,
};

/* A position in the data, and the zigzag index in the block that is being decoded. */
typedef struct stki_bit_cursor {
    size_t position;
    /* The next 26 bits or more at the top, and the bits just consumed at the bottom. They come from
     * the previous refill, so that a look-up never waits for a load from the data. */
    uint64_t bits;
    const stki_huffman_entry *entry; /* the last one */
    stki_huffman_entry *spare;       /* holds the entry of a code longer than the lookahead */
    size_t index;
    int16_t *block; /* only if the coefficients are stored */
} stki_bit_cursor;

STKI_LOOP_INLINE uint64_t stki_bits_at(const uint8_t *data, size_t position)
{
    return __builtin_bswap64(stki_load_le64(data + position / 8)) << position % 8;
}

STKI_LOOP_INLINE stki_bit_cursor stki_bit_cursor_of(const stki_scan *scan,
                                                    stki_huffman_entry *spare)
{
    return (stki_bit_cursor){scan->position, stki_bits_at(scan->data, scan->position),
                             .spare = spare};
}

STKI_LOOP_INLINE void stki_look_up(stki_bit_cursor *at, const uint8_t *data,
                                   const stki_huffman *table, int lookahead)
{
    at->entry = &table->entries[at->bits >> (64 - lookahead)];
    uint64_t bits = stki_bits_at(data, at->position);
    size_t taken = at->entry->bits;
    if (__builtin_expect(taken == 0, 0)) {
        *at->spare = stki_huffman_long_entry(table, bits);
        at->entry = at->spare;
        taken = at->entry->bits;
    }
    at->bits = bits << (taken & 63) | bits >> (-taken & 63);
    at->position += taken;
}

STKI_LOOP_INLINE bool stki_begin_block(stki_bit_cursor *at, stki_scan *scan,
                                       const stki_mcu_block *block, size_t mcu, bool stores)
{
    stki_look_up(at, scan->data, block->dc, STKI_DC_LOOKAHEAD);
    int32_t *dc = &scan->predictions[block->component];
    *dc += stki_huffman_value((uint32_t)at->bits, at->entry->mask);
    at->index = 0;
    at->block = stores ? block->target + mcu * block->stride : NULL;
    return at->entry->advance != STKI_ADVANCE_BAD_CODE && *dc == (int16_t)*dc;
}

STKI_LOOP_INLINE void stki_decode_ac(stki_bit_cursor *at, const uint8_t *data,
                                     const stki_huffman *table, bool stores)
{
    stki_look_up(at, data, table, STKI_AC_LOOKAHEAD);
    const stki_huffman_entry *entry = at->entry;
    size_t first_index = at->index + entry->first_advance;
    at->index += entry->advance;
    if (stores) {
        size_t mask = entry->mask;
        int16_t value = table->values[mask + (at->bits & mask)];
        at->block[stki_natural_order[first_index]] = entry->first_value;
        at->block[stki_natural_order[at->index]] = value;
    }
}

/* False if the coefficients ran past the block. There is no branch, since real files often fill a
 * block to its last coefficient, with no end-of-block symbol. */
STKI_LOOP_INLINE bool stki_end_block(stki_bit_cursor *at, const stki_scan *scan,
                                     const stki_mcu_block *block, bool stores)
{
    if (stores) {
        at->block[0] = (int16_t)scan->predictions[block->component];
    }
    /* If the first symbol filled the block, what looked like a second belongs to the next. */
    size_t first_index = at->index - at->entry->advance + at->entry->first_advance;
    size_t excess = at->entry->second_bits & -(size_t)(first_index == STKI_LAST_INDEX);
    at->position -= excess;
    at->bits = at->bits >> (excess & 63) | at->bits << (-excess & 63);
    size_t overrun = at->index - STKI_BLOCK_SIZE < STKI_ADVANCE_END - STKI_BLOCK_SIZE;
    return ((first_index / STKI_BLOCK_SIZE) | (overrun & (excess == 0))) == 0;
}

STKI_LOOP_INLINE bool stki_decode_mcus(stki_scan *scan, size_t first, size_t count, bool stores)
{
    stki_huffman_entry spare;
    stki_bit_cursor at = stki_bit_cursor_of(scan, &spare);
    const uint8_t *data = scan->data;
    const stki_mcu_block *end = scan->blocks + scan->block_count;
    for (size_t mcu = first; mcu < first + count; mcu++) {
        for (const stki_mcu_block *block = scan->blocks; block < end; block++) {
            const stki_huffman *table = block->ac;
            if (!stki_begin_block(&at, scan, block, mcu, stores)) {
                return false;
            }
            do {
                stki_decode_ac(&at, data, table, stores);
            } while (at.index < STKI_LAST_INDEX);
            if (!stki_end_block(&at, scan, block, stores)) {
                return false;
            }
        }
        if (at.position > scan->end) {
            return false;
        }
    }
    scan->position = at.position;
    return true;
}

STKI_LOOP_INLINE void stki_decode_two_blocks(stki_bit_cursor *left, stki_bit_cursor *right,
                                             const uint8_t *data, const stki_huffman *table)
{
    do {
        stki_decode_ac(left, data, table, true);
        stki_decode_ac(right, data, table, true);
    } while ((((left->index + 1) | (right->index + 1)) / STKI_BLOCK_SIZE) == 0);
    while (left->index < STKI_LAST_INDEX) {
        stki_decode_ac(left, data, table, true);
    }
    while (right->index < STKI_LAST_INDEX) {
        stki_decode_ac(right, data, table, true);
    }
}

STKI_LOOP_INLINE bool stki_decode_mcu_pairs(stki_scan *const scans[2], const size_t firsts[2],
                                            size_t count)
{
    stki_huffman_entry spares[2];
    stki_bit_cursor left = stki_bit_cursor_of(scans[0], &spares[0]);
    stki_bit_cursor right = stki_bit_cursor_of(scans[1], &spares[1]);
    const uint8_t *data = scans[0]->data;
    const stki_mcu_block *end = scans[0]->blocks + scans[0]->block_count;
    for (size_t mcu = 0; mcu < count; mcu++) {
        for (const stki_mcu_block *block = scans[0]->blocks; block < end; block++) {
            if (!stki_begin_block(&left, scans[0], block, firsts[0] + mcu, true) ||
                !stki_begin_block(&right, scans[1], block, firsts[1] + mcu, true)) {
                return false;
            }
            stki_decode_two_blocks(&left, &right, data, block->ac);
            if (!stki_end_block(&left, scans[0], block, true) ||
                !stki_end_block(&right, scans[1], block, true)) {
                return false;
            }
        }
        if (left.position > scans[0]->end || right.position > scans[1]->end) {
            return false;
        }
    }
    scans[0]->position = left.position;
    scans[1]->position = right.position;
    return true;
}

#endif
