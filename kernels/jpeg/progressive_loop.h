/* The loops of progressive entropy decoding, for compiling once for each instruction set. The
 * including file defines INLINE and TARGET before it, and correct() after it. */
#ifndef STOKER_KERNELS_JPEG_PROGRESSIVE_LOOP_H
#define STOKER_KERNELS_JPEG_PROGRESSIVE_LOOP_H

#include "kernels/jpeg/progressive.h"
#include "lib/base/bytes.h"

enum {
    /* A load gives at least this many bits, and so many can go without harming the lookahead. */
    WINDOW_BITS = 57,
    SPARE_BITS = WINDOW_BITS - STKI_CODE_LOOKAHEAD
};

/* Where in a block the coefficient of each place is. */
static const uint8_t index_of_place[STKI_BLOCK_SIZE] = {
    63, 62, 55, 47, 54, 61, 60, 53, 46, 39, 31, 38, 45, 52, 59, 58, 51, 44, 37, 30, 23, 15,
    22, 29, 36, 43, 50, 57, 56, 49, 42, 35, 28, 21, 14, 7,  6,  13, 20, 27, 34, 41, 48, 40,
    33, 26, 19, 12, 5,  4,  11, 18, 25, 32, 24, 17, 10, 3,  2,  9,  16, 8,  1,  0,
};

/* Moves each coefficient in `mask` away from zero by `step`, if its bit of `corrections` is set.
 * The lowest bit there is for the lowest place in the mask. */
INLINE void correct(int16_t *block, uint64_t mask, uint64_t corrections, int16_t step);

/* ---- Bits and codes ---- */

typedef struct cursor {
    const uint8_t *data;
    size_t position;
    /* The lookahead, at the top. It comes from the previous position's load, so that a look-up
     * never waits for the data. */
    uint64_t bits;
} cursor;

INLINE uint64_t window_at(const cursor *at)
{
    return __builtin_bswap64(stki_load_le64(at->data + at->position / 8)) << at->position % 8;
}

INLINE cursor cursor_of(const stki_pass *pass)
{
    cursor at = {.data = pass->data, .position = pass->position};
    at.bits = window_at(&at);
    return at;
}

/* Returns the `count` bits at the bottom, with others above them. */
INLINE uint64_t take_bits(cursor *at, size_t count)
{
    uint64_t window = window_at(at);
    at->bits = window << count;
    at->position += count;
    return window >> (-count & 63);
}

INLINE uint64_t append(uint64_t bits, uint64_t more, size_t count)
{
    return bits << count | (more & (((uint64_t)1 << count) - 1));
}

/* Takes up to 63 bits, and appends them to `bits`. */
INLINE uint64_t take_corrections(cursor *at, uint64_t bits, size_t count)
{
    if (__builtin_expect(count > SPARE_BITS, 0)) {
        bits = append(bits, take_bits(at, SPARE_BITS), SPARE_BITS);
        count -= SPARE_BITS;
    }
    return append(bits, take_bits(at, count), count);
}

/* Hides where a value came from. Each code waits for the one before it, and compilers would
 * otherwise reorder sums so that more of their steps lie on that chain. */
INLINE size_t opaque(size_t value)
{
    __asm__("" : "+r"(value));
    return value;
}

/* Finds the next code, and takes its advance from `room`. False if that is too small. */
INLINE bool look_up(const stki_code **code, const cursor *at, const stki_codebook *book,
                    size_t *room)
{
    *code = &book->by_prefix[at->bits >> (64 - STKI_CODE_LOOKAHEAD)];
    size_t advance = opaque((*code)->advance);
    if (__builtin_expect(advance > *room, 0)) {
        if (__builtin_expect(advance != STKI_CODE_IS_LONG, 1)) {
            return false;
        }
        *code = stki_codebook_search(book, window_at(at));
        advance = (*code)->advance;
        if (advance > *room) {
            return false;
        }
    }
    *room -= advance;
    return true;
}

/* Takes a code, and returns its value. The lower half of each size stands for negative numbers. */
INLINE int32_t take_value(cursor *at, const stki_code *code)
{
    int32_t value = (int32_t)(take_bits(at, code->bits) & code->mask);
    int32_t negative = (2 * value - code->mask) >> 31;
    return value - (negative & code->mask);
}

/* Takes the code that did not fit the band, which must be an end of band. But a band that was
 * filled to its last place has none, and `code` is the next block's. */
INLINE bool end_band(cursor *at, const stki_code *code, bool is_full, size_t *run)
{
    /* A branch here could not be predicted. */
    size_t is_ours = opaque((size_t)is_full - 1);
    size_t mask = code->mask & is_ours;
    *run = mask + (take_bits(at, code->bits & is_ours) & mask);
    return ((code->advance ^ STKI_CODE_ENDS_BAND) & is_ours) == 0;
}

INLINE int16_t *block_of(const stki_pass_block *block, const stki_pass_span *span, size_t mcu)
{
    return block->target + (span->first + mcu) * block->stride;
}

/* ---- DC scans ---- */

static TARGET bool first_dc(stki_pass *pass, const stki_pass_span *span)
{
    cursor at = cursor_of(pass);
    for (size_t mcu = 0; mcu < span->count; mcu++) {
        for (size_t index = 0; index < pass->block_count; index++) {
            const stki_pass_block *block = &pass->blocks[index];
            const stki_code *code;
            if (!look_up(&code, &at, block->book, &(size_t){1})) {
                return false;
            }
            int32_t value = pass->predictions[block->component] += take_value(&at, code);
            if (value != (int16_t)value) {
                return false;
            }
            if (span->stores) {
                *block_of(block, span, mcu) = (int16_t)((uint32_t)value << pass->shift);
            }
        }
        if (at.position > pass->end) {
            return false;
        }
    }
    pass->position = at.position;
    return true;
}

static TARGET bool refine_dc(stki_pass *pass, const stki_pass_span *span)
{
    cursor at = cursor_of(pass);
    pass->position += span->count * pass->block_count;
    if (pass->position > pass->end) {
        return false;
    }
    for (size_t mcu = 0; span->stores && mcu < span->count; mcu++) {
        uint64_t bits = window_at(&at);
        at.position += pass->block_count;
        for (size_t index = 0; index < pass->block_count; index++, bits <<= 1) {
            int16_t *target = block_of(&pass->blocks[index], span, mcu);
            *target = (int16_t)(*target | (int)(bits >> 63) << pass->shift);
        }
    }
    return true;
}

/* ---- The first scan of an AC band ---- */

INLINE bool first_ac_blocks(stki_pass *pass, const stki_pass_span *span, bool stores)
{
    const stki_codebook *book = pass->blocks[0].book;
    const size_t bottom = (size_t)pass->bottom;
    const uint8_t *indices = index_of_place + bottom;
    const int shift = pass->shift;
    cursor at = cursor_of(pass);
    size_t index = pass->run;
    while (index < span->count) {
        int16_t *block = stores ? block_of(pass->blocks, span, index) : NULL;
        size_t room = (size_t)pass->top + 1 - bottom;
        uint64_t found = 0;
        const stki_code *code;
        while (look_up(&code, &at, book, &room)) {
            found |= (uint64_t)(code->mask & 1) << room;
            int32_t value = take_value(&at, code);
            if (stores) {
                block[indices[room]] = (int16_t)((uint32_t)value << shift);
            }
        }
        size_t run;
        if (!end_band(&at, code, room == 0, &run) || at.position > pass->end) {
            return false;
        }
        span->masks[index] |= found << bottom;
        index += 1 + run;
    }
    pass->run = index - span->count;
    pass->position = at.position;
    return true;
}

static TARGET bool first_ac(stki_pass *pass, const stki_pass_span *span)
{
    return span->stores ? first_ac_blocks(pass, span, true) : first_ac_blocks(pass, span, false);
}

/* ---- Refining an AC band. A code counts only the zeros that it passes, and is followed by a
 * correction bit for each other coefficient on the way. ---- */

/* Lists the places in `mask` from the bottom up, and returns their number. With the zeros listed, a
 * code finds its place with one load, and needs no loop over the coefficients. */
INLINE size_t list_places(uint8_t *places, uint64_t mask, const stki_bit_lists *lists)
{
    size_t count = 0;
#pragma GCC unroll 8
    for (uint64_t low = 0; low < STKI_BLOCK_SIZE; low += 8) {
        uint8_t byte = (uint8_t)(mask >> low);
        stki_store_le64(places + count, lists->places[byte] + low * 0x0101010101010101);
        count += lists->counts[byte];
    }
    return count;
}

typedef struct refinement {
    uint64_t found; /* the mask of the new coefficients */
    uint64_t corrections;
    size_t uncorrected; /* coefficients, after the last code */
} refinement;

/* Reads a block's codes. `values` has a zero and the two that a new coefficient can have, or is
 * NULL if the block is not stored. */
INLINE bool refine_codes(refinement *result, stki_pass *pass, cursor *at, uint64_t zeros,
                         int16_t *block, const int16_t *values)
{
    const stki_codebook *book = pass->blocks[0].book;
    uint8_t places[STKI_BLOCK_SIZE];
    size_t room = list_places(places, zeros, pass->lists);
    size_t place = (size_t)pass->top + 1;
    const stki_code *code;
    while (look_up(&code, at, book, &room)) {
        const stki_code taken = *code;
        size_t count = opaque(place - taken.advance + taken.bits) - places[room];
        size_t passed = count - taken.bits;
        place = places[room];
        result->found |= (uint64_t)taken.mask << place;
        size_t sign = window_at(at) >> (-(size_t)taken.bits & 63) & taken.mask;
        if (__builtin_expect(count <= SPARE_BITS, 1)) {
            result->corrections = append(result->corrections, take_bits(at, count), passed);
        } else {
            at->position += taken.bits;
            result->corrections = take_corrections(at, result->corrections, passed);
        }
        if (values) {
            block[index_of_place[place]] = values[taken.mask + sign];
        }
    }
    result->uncorrected = place - (size_t)pass->bottom - room;
    return end_band(at, code, place == (size_t)pass->bottom, &pass->run);
}

INLINE bool refine_ac_blocks(stki_pass *pass, const stki_pass_span *span, bool stores, bool is_last)
{
    const uint64_t band = ((uint64_t)2 << pass->top) - ((uint64_t)1 << pass->bottom);
    const int16_t step = (int16_t)(1 << pass->shift);
    const int16_t values[] = {0, (int16_t)-step, step};
    int16_t *block = stores ? block_of(pass->blocks, span, 0) : NULL;
    cursor at = cursor_of(pass);
    for (uint64_t *mask = span->masks, *end = mask + span->count; mask < end; mask++) {
        uint64_t known = *mask & band;
        refinement result = {0};
        if (pass->run > 0) {
            pass->run--;
            result.uncorrected = (size_t)__builtin_popcountll(known);
        } else {
            at.bits = window_at(&at);
            if (!refine_codes(&result, pass, &at, band & ~known, block, stores ? values : NULL)) {
                return false;
            }
            *mask |= is_last ? 0 : result.found;
        }
        if (stores) {
            correct(block, known, take_corrections(&at, result.corrections, result.uncorrected),
                    step);
            block += STKI_BLOCK_SIZE;
        } else {
            at.position += result.uncorrected;
        }
        if (at.position > pass->end) {
            return false;
        }
    }
    pass->position = at.position;
    return true;
}

static TARGET bool refine_ac(stki_pass *pass, const stki_pass_span *span)
{
    /* After a band's last bit, nothing reads its masks. */
    if (pass->shift == 0) {
        return span->stores ? refine_ac_blocks(pass, span, true, true)
                            : refine_ac_blocks(pass, span, false, true);
    }
    return span->stores ? refine_ac_blocks(pass, span, true, false)
                        : refine_ac_blocks(pass, span, false, false);
}

#endif
