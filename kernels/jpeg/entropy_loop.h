/* The loop of entropy decoding, for compiling once for each instruction set. */
#ifndef STOKER_KERNELS_JPEG_ENTROPY_LOOP_H
#define STOKER_KERNELS_JPEG_ENTROPY_LOOP_H

#include "kernels/jpeg/kernels.h"
#include "lib/base/bytes.h"

#define STKI_LOOP_INLINE static inline __attribute__((always_inline))

enum {
    STKI_LAST_PLACE = STKI_BLOCK_SIZE - 1
};

/* A step's stores past the block's end land on its DC coefficient, which is written last. */
static const uint8_t stki_natural_order[256] = {
    0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,
    41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,
    30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63,
};

/* A place in the data, and in the block that is being taken from there. */
typedef struct stki_bit_cursor {
    size_t position;
    /* The next 26 bits or more at the top, and those of the last step at the bottom. They come from
     * the load of the step before, so a step's own load runs beside its look-up. */
    uint64_t bits;
    const stki_huffman_step *step; /* the last one */
    stki_huffman_step *spare;      /* for a long code's */
    size_t place;
    int16_t *block; /* only if the coefficients are stored */
} stki_bit_cursor;

STKI_LOOP_INLINE uint64_t stki_bits_at(const uint8_t *data, size_t position)
{
    return __builtin_bswap64(stki_load_le64(data + position / 8)) << position % 8;
}

STKI_LOOP_INLINE stki_bit_cursor stki_bit_cursor_of(const stki_scan *scan, stki_huffman_step *spare)
{
    return (stki_bit_cursor){scan->position, stki_bits_at(scan->data, scan->position),
                             .spare = spare};
}

STKI_LOOP_INLINE void stki_take_step(stki_bit_cursor *at, const uint8_t *data,
                                     const stki_huffman *table, int window)
{
    at->step = &table->steps[at->bits >> (64 - window)];
    uint64_t bits = stki_bits_at(data, at->position);
    size_t taken = at->step->bits;
    if (__builtin_expect(taken == 0, 0)) {
        *at->spare = stki_huffman_long_step(table, bits);
        at->step = at->spare;
        taken = at->step->bits;
    }
    at->bits = bits << (taken & 63) | bits >> (-taken & 63);
    at->position += taken;
}

STKI_LOOP_INLINE bool stki_begin_block(stki_bit_cursor *at, stki_scan *scan,
                                       const stki_unit_block *kind, size_t unit, bool stores)
{
    stki_take_step(at, scan->data, kind->dc, STKI_DC_WINDOW);
    int32_t *dc = &scan->predictions[kind->component];
    *dc += stki_huffman_value((uint32_t)at->bits, at->step->mask);
    at->place = 0;
    at->block = stores ? kind->target + unit * kind->step : NULL;
    return at->step->advance != STKI_ADVANCE_BAD_CODE && *dc == (int16_t)*dc;
}

STKI_LOOP_INLINE void stki_take_values(stki_bit_cursor *at, const uint8_t *data,
                                       const stki_huffman *table, bool stores)
{
    stki_take_step(at, data, table, STKI_AC_WINDOW);
    const stki_huffman_step *step = at->step;
    size_t first_place = at->place + step->first_advance;
    at->place += step->advance;
    if (stores) {
        size_t mask = step->mask;
        int16_t value = table->values[mask + (at->bits & mask)];
        at->block[stki_natural_order[first_place]] = step->first_value;
        at->block[stki_natural_order[at->place]] = value;
    }
}

/* It has no branch, since real files often fill a block to its last place. */
STKI_LOOP_INLINE bool stki_end_block(stki_bit_cursor *at, const stki_scan *scan,
                                     const stki_unit_block *kind, bool stores)
{
    if (stores) {
        at->block[0] = (int16_t)scan->predictions[kind->component];
    }
    /* If the first symbol filled the block, what looked like a second belongs to the next. */
    size_t first_place = at->place - at->step->advance + at->step->first_advance;
    size_t excess = at->step->second_bits & -(size_t)(first_place == STKI_LAST_PLACE);
    at->position -= excess;
    at->bits = at->bits >> (excess & 63) | at->bits << (-excess & 63);
    size_t overrun = at->place - STKI_BLOCK_SIZE < STKI_ADVANCE_END - STKI_BLOCK_SIZE;
    return ((first_place / STKI_BLOCK_SIZE) | (overrun & (excess == 0))) == 0;
}

STKI_LOOP_INLINE bool stki_take_units(stki_scan *scan, size_t first, size_t count, bool stores)
{
    stki_huffman_step spare;
    stki_bit_cursor at = stki_bit_cursor_of(scan, &spare);
    const uint8_t *data = scan->data;
    const stki_unit_block *end = scan->blocks + scan->block_count;
    for (size_t unit = first; unit < first + count; unit++) {
        for (const stki_unit_block *kind = scan->blocks; kind < end; kind++) {
            const stki_huffman *table = kind->ac;
            if (!stki_begin_block(&at, scan, kind, unit, stores)) {
                return false;
            }
            do {
                stki_take_values(&at, data, table, stores);
            } while (at.place < STKI_LAST_PLACE);
            if (!stki_end_block(&at, scan, kind, stores)) {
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

STKI_LOOP_INLINE void stki_take_two_blocks(stki_bit_cursor *left, stki_bit_cursor *right,
                                           const uint8_t *data, const stki_huffman *table)
{
    do {
        stki_take_values(left, data, table, true);
        stki_take_values(right, data, table, true);
    } while ((((left->place + 1) | (right->place + 1)) / STKI_BLOCK_SIZE) == 0);
    while (left->place < STKI_LAST_PLACE) {
        stki_take_values(left, data, table, true);
    }
    while (right->place < STKI_LAST_PLACE) {
        stki_take_values(right, data, table, true);
    }
}

STKI_LOOP_INLINE bool stki_take_unit_pairs(stki_scan *const scans[2], const size_t firsts[2],
                                           size_t count)
{
    stki_huffman_step spares[2];
    stki_bit_cursor left = stki_bit_cursor_of(scans[0], &spares[0]);
    stki_bit_cursor right = stki_bit_cursor_of(scans[1], &spares[1]);
    const uint8_t *data = scans[0]->data;
    const stki_unit_block *end = scans[0]->blocks + scans[0]->block_count;
    for (size_t unit = 0; unit < count; unit++) {
        for (const stki_unit_block *kind = scans[0]->blocks; kind < end; kind++) {
            if (!stki_begin_block(&left, scans[0], kind, firsts[0] + unit, true) ||
                !stki_begin_block(&right, scans[1], kind, firsts[1] + unit, true)) {
                return false;
            }
            stki_take_two_blocks(&left, &right, data, kind->ac);
            if (!stki_end_block(&left, scans[0], kind, true) ||
                !stki_end_block(&right, scans[1], kind, true)) {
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
