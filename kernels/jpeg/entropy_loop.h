/* The loops of entropy decoding, for compiling once for each instruction set. The including file
 * defines INLINE and top_bits(). Each look-up waits for the one before it, so nothing but the load
 * and two shifts may lie between them. */
#ifndef STOKER_KERNELS_JPEG_ENTROPY_LOOP_H
#define STOKER_KERNELS_JPEG_ENTROPY_LOOP_H

#include "kernels/jpeg/kernels.h"
#include "lib/base/bytes.h"

#define LIKELY(condition) __builtin_expect(condition, 1)

enum {
    STEPS_FOR_EACH_REFILL = 3,
    FULL = STKI_BLOCK_SIZE * STKI_MOVE_COEFFICIENT,
    /* From here on, what follows a symbol within an entry might belong to the next block. */
    READING_TAIL = FULL - STKI_MOVE_COEFFICIENT,
    SKIPPING_TAIL = FULL - STKI_MOST_LEADING * STKI_MOVE_COEFFICIENT
};

/* The place of a block's nth coefficient, from 1. A count past the block's end gives 0, so a stray
 * store lands on the DC coefficient, which is written last. */
static const uint8_t natural_order[256] = {
    0,  0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40,
    48, 41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15,
    23, 30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63,
};

typedef struct cursor {
    uint64_t bits;       /* the next ones are at the top */
    const uint8_t *next; /* the first byte that is not wholly among those counted */
    size_t moved;        /* the sum of the moves: the bits lacking from 63, and the coefficients */
    int16_t *block;      /* only if the coefficients are stored */
    size_t count;        /* of them, as `moved` has it */
} cursor;

INLINE size_t top_bits(uint64_t bits, size_t count);

/* Makes all 64 bits right, and counts 56 or more. */
INLINE void refill(cursor *at)
{
    at->bits |= __builtin_bswap64(stki_load_le64(at->next)) >> (~at->moved & 63);
    at->next += (at->moved & 56) / 8;
    at->moved &= ~(size_t)56;
}

INLINE cursor cursor_of(const stki_scan *scan)
{
    cursor at = {.next = scan->data + scan->position / 8, .moved = 63};
    refill(&at);
    at.bits <<= scan->position % 8;
    at.moved += scan->position % 8;
    return at;
}

INLINE size_t position_of(const cursor *at, const stki_scan *scan)
{
    return 8 * (size_t)(at->next - scan->data) + (at->moved & 63) - 63;
}

/* Makes a move, and gives its last value. */
INLINE int16_t take(cursor *at, size_t move, uint16_t bias)
{
    uint64_t bits = at->bits;
    at->bits = bits << (move & 63);
    at->moved += move;
    return (int16_t)((bits >> (-move & 63)) + bias);
}

/* For a miss. False for a bad code. */
INLINE bool take_slowly(cursor *at, const stki_huffman *table, int16_t *value)
{
    refill(at);
    stki_huffman_entry entry = stki_huffman_decode(table, at->bits);
    *value = take(at, entry.move, entry.bias);
    refill(at);
    return entry.move != STKI_MOVE_MISS;
}

INLINE void store(cursor *at, int16_t value, bool stores)
{
    at->count = at->moved / STKI_MOVE_COEFFICIENT;
    if (stores) {
        at->block[natural_order[at->count]] = value;
    }
}

/* A refill comes after the index is taken, so that the look-up does not wait for it. */
INLINE void read_step(cursor *at, const stki_huffman *table, bool stores, bool refills)
{
    size_t index = top_bits(at->bits, STKI_AC_LOOKAHEAD);
    if (refills) {
        refill(at);
    }
    size_t move = table->moves[index];
    if (stores) {
        at->block[natural_order[at->count + 1]] = (int16_t)table->first_values[index];
    }
    store(at, take(at, move, table->biases[index]), stores);
}

/* False once the block's tail is reached. */
INLINE bool step(cursor *at, const stki_huffman *table, bool stores, bool refills)
{
    if (stores) {
        read_step(at, table, true, refills);
        return LIKELY(at->moved < READING_TAIL);
    }
    size_t move = table->skips[top_bits(at->bits, STKI_AC_LOOKAHEAD)];
    if (refills) {
        refill(at);
    }
    take(at, move, 0);
    return LIKELY(at->moved < SKIPPING_TAIL);
}

INLINE void go_to_tail(cursor *at, const stki_huffman *table, bool stores)
{
    for (;;) {
#pragma GCC unroll 3
        for (int turn = 1; turn <= STEPS_FOR_EACH_REFILL; turn++) {
            if (!step(at, table, stores, turn == STEPS_FOR_EACH_REFILL)) {
                return;
            }
        }
    }
}

/* Takes one look-up's worth of a block's tail, or a miss. False for anything irregular. */
INLINE bool take_with_care(cursor *at, const stki_huffman *table, bool stores)
{
    if (at->moved >= STKI_MOVE_MISS) {
        int16_t value;
        at->moved -= STKI_MOVE_MISS;
        bool is_valid = take_slowly(at, table, &value);
        store(at, value, stores);
        return is_valid;
    }
    if (at->moved >= FULL) {
        return false;
    }
    refill(at);
    size_t index = top_bits(at->bits, STKI_AC_LOOKAHEAD);
    if (at->moved >= READING_TAIL && table->first_bits[index] > 0) {
        take(at, STKI_MOVE_COEFFICIENT + table->first_bits[index], 0);
        store(at, table->first_values[index], stores);
    } else {
        read_step(at, table, stores, false);
    }
    return true;
}

INLINE bool begin_block(cursor *at, stki_scan *scan, const stki_mcu_block *block, size_t mcu,
                        bool stores)
{
    size_t index = top_bits(at->bits, STKI_DC_LOOKAHEAD);
    at->moved %= STKI_MOVE_COEFFICIENT;
    at->count = 1;
    at->block = stores ? block->target + mcu * block->stride : NULL;
    refill(at);
    int16_t difference;
    if (LIKELY(block->dc->moves[index] != STKI_MOVE_MISS)) {
        difference = take(at, block->dc->moves[index], block->dc->biases[index]);
    } else if (!take_slowly(at, block->dc, &difference)) {
        return false;
    }
    int32_t dc = scan->predictions[block->component] += difference;
    return dc == (int16_t)dc;
}

INLINE bool has_ended(const cursor *at)
{
    return LIKELY(at->moved >= STKI_MOVE_END) ||
           at->moved / STKI_MOVE_COEFFICIENT == STKI_BLOCK_SIZE;
}

/* Takes the rest of a block. There must have been at most one move since a refill. */
INLINE bool end_block(cursor *at, const stki_scan *scan, const stki_mcu_block *block, bool stores)
{
    const stki_huffman *table = block->ac;
    for (;;) {
        if (at->moved < (stores ? READING_TAIL : SKIPPING_TAIL)) {
            go_to_tail(at, table, stores);
        }
        if (has_ended(at)) {
            break;
        }
        if (!take_with_care(at, table, stores)) {
            return false;
        }
    }
    if (stores) {
        at->block[0] = (int16_t)scan->predictions[block->component];
    }
    return true;
}

INLINE bool decode_mcus(stki_scan *scan, size_t first, size_t count, bool stores)
{
    cursor at = cursor_of(scan);
    const stki_mcu_block *end = scan->blocks + scan->block_count;
    for (size_t mcu = first; mcu < first + count; mcu++) {
        for (const stki_mcu_block *block = scan->blocks; block < end; block++) {
            if (!begin_block(&at, scan, block, mcu, stores) ||
                !end_block(&at, scan, block, stores)) {
                return false;
            }
        }
        if (position_of(&at, scan) > scan->end) {
            return false;
        }
    }
    scan->position = position_of(&at, scan);
    return true;
}

/* Until either reaches its tail. One test for both means one mispredicted branch. */
INLINE void step_by_turns(cursor *left, cursor *right, const stki_huffman *table)
{
    for (;;) {
#pragma GCC unroll 3
        for (int turn = 1; turn <= STEPS_FOR_EACH_REFILL; turn++) {
            read_step(left, table, true, turn == STEPS_FOR_EACH_REFILL);
            read_step(right, table, true, turn == STEPS_FOR_EACH_REFILL);
            if (!LIKELY(((left->count + 1) | (right->count + 1)) < STKI_BLOCK_SIZE)) {
                return;
            }
        }
    }
}

INLINE bool decode_mcu_pairs(stki_scan *const scans[2], const size_t firsts[2], size_t count)
{
    cursor left = cursor_of(scans[0]);
    cursor right = cursor_of(scans[1]);
    const stki_mcu_block *end = scans[0]->blocks + scans[0]->block_count;
    for (size_t mcu = 0; mcu < count; mcu++) {
        for (const stki_mcu_block *block = scans[0]->blocks; block < end; block++) {
            if (!begin_block(&left, scans[0], block, firsts[0] + mcu, true) ||
                !begin_block(&right, scans[1], block, firsts[1] + mcu, true)) {
                return false;
            }
            step_by_turns(&left, &right, block->ac);
            refill(&left);
            refill(&right);
            if (!end_block(&left, scans[0], block, true) ||
                !end_block(&right, scans[1], block, true)) {
                return false;
            }
        }
        if (position_of(&left, scans[0]) > scans[0]->end ||
            position_of(&right, scans[1]) > scans[1]->end) {
            return false;
        }
    }
    scans[0]->position = position_of(&left, scans[0]);
    scans[1]->position = position_of(&right, scans[1]);
    return true;
}

#endif
