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
    /* The lookahead at the top, and the bits just taken at the bottom. They come from the previous
     * position's load, so that a look-up never waits for the data. */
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

INLINE void advance(cursor *at, uint64_t window, size_t count)
{
    at->bits = window << (count & 63) | window >> (-count & 63);
    at->position += count;
}

INLINE uint64_t low_bits(uint64_t bits, size_t count)
{
    return bits & (((uint64_t)1 << count) - 1);
}

/* Appends the next `count` bits, up to 63, to `bits`. */
INLINE uint64_t append_bits(cursor *at, uint64_t bits, size_t count)
{
    if (__builtin_expect(count > SPARE_BITS, 0)) {
        advance(at, window_at(at), SPARE_BITS);
        bits = bits << SPARE_BITS | low_bits(at->bits, SPARE_BITS);
        count -= SPARE_BITS;
    }
    advance(at, window_at(at), count);
    return bits << count | low_bits(at->bits, count);
}

/* Finds the next code. False unless it advances by `room` or less. */
INLINE bool look_up(const stki_code **code, const cursor *at, const stki_codebook *book,
                    size_t room)
{
    *code = &book->by_prefix[at->bits >> (64 - STKI_CODE_LOOKAHEAD)];
    if (__builtin_expect((*code)->advance <= room, 1)) {
        return true;
    }
    if (__builtin_expect((*code)->advance != STKI_CODE_IS_LONG, 1)) {
        return false;
    }
    *code = stki_codebook_search(book, window_at(at));
    return (*code)->advance <= room;
}

/* Takes a code, and returns its value. The lower half of each size stands for negative numbers. */
INLINE int32_t take_value(cursor *at, const stki_code *code)
{
    advance(at, window_at(at), code->bits);
    int32_t value = (int32_t)(at->bits & code->mask);
    int32_t negative = (2 * value - code->mask) >> 31;
    return value - (negative & code->mask);
}

/* Takes the code that did not fit the band, which must be an end of band. But a band that was
 * filled to its last place has none, and `code` is the next block's. */
INLINE bool end_band(cursor *at, const stki_code *code, bool is_full, size_t *run)
{
    static const stki_code no_code = {.advance = STKI_CODE_ENDS_BAND};
    const stki_code *const choices[] = {code, &no_code};
    code = choices[is_full];
    advance(at, window_at(at), code->bits);
    *run = code->mask + (at->bits & code->mask);
    return code->advance == STKI_CODE_ENDS_BAND;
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
            if (!look_up(&code, &at, block->book, 1)) {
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
        while (look_up(&code, &at, book, room)) {
            room -= code->advance;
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

/* Lists the places in `mask` from the top down, and returns their number. With the zeros listed, a
 * code finds its place with one load, and needs no loop over the coefficients. */
INLINE size_t list_places(uint8_t *places, uint64_t mask, const stki_bit_lists *lists)
{
    size_t count = 0;
#pragma GCC unroll 8
    for (int low = STKI_BLOCK_SIZE - 8; low >= 0; low -= 8) {
        uint8_t byte = (uint8_t)(mask >> low);
        stki_store_le64(places + count, lists->places[byte] + (uint64_t)low * 0x0101010101010101);
        count += lists->counts[byte];
    }
    return count;
}

typedef struct refinement {
    uint64_t found;       /* the mask of the new coefficients */
    uint64_t corrections; /* only if the block is stored */
    size_t uncorrected;   /* coefficients, after the last code */
} refinement;

/* Reads a block's codes. `block` may be NULL. */
INLINE bool refine_codes(refinement *result, stki_pass *pass, cursor *at, uint64_t zeros,
                         int16_t *block, bool stores)
{
    const stki_codebook *book = pass->blocks[0].book;
    const int16_t values[] = {0, (int16_t) - (1 << pass->shift), (int16_t)(1 << pass->shift)};
    uint8_t places[1 + STKI_BLOCK_SIZE];
    size_t room = list_places(places + 1, zeros, pass->lists);
    const uint8_t *last = places;
    size_t place = (size_t)pass->top + 1;
    const stki_code *code;
    while (look_up(&code, at, book, room)) {
        size_t next = last[code->advance];
        size_t passed = place - code->advance - next;
        last += code->advance;
        room -= code->advance;
        place = next;
        result->found |= (uint64_t)code->mask << place;
        uint64_t window = window_at(at);
        if (stores) {
            size_t sign = window >> (-(size_t)code->bits & 63) & code->mask;
            block[index_of_place[place]] = values[code->mask + sign];
        }
        if (__builtin_expect(code->bits + passed <= SPARE_BITS, 1)) {
            advance(at, window, code->bits + passed);
            result->corrections = result->corrections << passed | low_bits(at->bits, passed);
        } else {
            at->position += code->bits;
            result->corrections = append_bits(at, result->corrections, passed);
        }
    }
    result->uncorrected = place - (size_t)pass->bottom - room;
    return end_band(at, code, place == (size_t)pass->bottom, &pass->run);
}

INLINE bool refine_ac_blocks(stki_pass *pass, const stki_pass_span *span, bool stores)
{
    const uint64_t band = ((uint64_t)2 << pass->top) - ((uint64_t)1 << pass->bottom);
    cursor at = cursor_of(pass);
    for (size_t index = 0; index < span->count; index++) {
        int16_t *block = stores ? block_of(pass->blocks, span, index) : NULL;
        uint64_t known = span->masks[index] & band;
        refinement result = {0};
        if (pass->run > 0) {
            pass->run--;
            result.uncorrected = (size_t)__builtin_popcountll(known);
        } else {
            at.bits = window_at(&at);
            if (!refine_codes(&result, pass, &at, band & ~known, block, stores)) {
                return false;
            }
            span->masks[index] |= result.found;
        }
        if (stores) {
            correct(block, known, append_bits(&at, result.corrections, result.uncorrected),
                    (int16_t)(1 << pass->shift));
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
    return span->stores ? refine_ac_blocks(pass, span, true) : refine_ac_blocks(pass, span, false);
}

#endif
