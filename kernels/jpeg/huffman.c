#include "kernels/jpeg/huffman.h"

#include <string.h>

enum {
    LARGEST_SIZE = 15,
    SIXTEEN_ZEROS = 0xf0
};

static const stki_huffman_entry bad_code = {
    .bits = 1, .first_advance = 1, .advance = STKI_ADVANCE_BAD_CODE};

static stki_huffman_entry single_entry(int length, int symbol, bool is_dc)
{
    int size = symbol & LARGEST_SIZE;
    if (size > STKI_LARGEST_AC_SIZE && !is_dc) {
        return bad_code;
    }
    bool ends = size == 0 && symbol != SIXTEEN_ZEROS;
    return (stki_huffman_entry){
        .bits = (uint8_t)(length + size),
        .first_advance = 1,
        .advance = (uint8_t)(ends ? STKI_ADVANCE_END : (symbol >> 4) + 1),
        .mask = (uint16_t)((1 << size) - 1),
    };
}

static stki_huffman_entry *fill(stki_huffman_entry *next, int count, stki_huffman_entry entry)
{
    for (int index = 0; index < count; index++) {
        next[index] = entry;
    }
    return next + count;
}

/* Fills the entries that start with `first`, after which `room` bits of the lookahead are left. */
static void fill_pairs(stki_huffman_entry *next, int room, stki_huffman_entry first, int16_t value,
                       const uint8_t *counts, const uint8_t *symbols)
{
    stki_huffman_entry *end = next + (1 << room);
    for (int length = 1; length <= room; length++) {
        for (int index = 0; index < counts[length]; index++) {
            stki_huffman_entry pair = single_entry(length, *symbols++, false);
            if (pair.advance == STKI_ADVANCE_BAD_CODE) {
                next = fill(next, 1 << (room - length), first);
                continue;
            }
            pair.second_bits = pair.bits;
            pair.bits = (uint8_t)(pair.bits + first.bits);
            pair.first_advance = first.advance;
            pair.advance = (uint8_t)(pair.advance + first.advance);
            pair.first_value = value;
            next = fill(next, 1 << (room - length), pair);
        }
    }
    fill(next, (int)(end - next), first);
}

/* Codes rise with their length, so each takes the entries that follow those of the one before. */
static void fill_entries(stki_huffman *table, const uint8_t *counts)
{
    int lookahead = table->is_dc ? STKI_DC_LOOKAHEAD : STKI_AC_LOOKAHEAD;
    stki_huffman_entry *next = table->entries;
    const uint8_t *symbol = table->symbols;
    for (int length = 1; length <= lookahead; length++) {
        for (int index = 0; index < counts[length]; index++) {
            stki_huffman_entry entry = single_entry(length, *symbol++, table->is_dc);
            int room = lookahead - entry.bits;
            if (table->is_dc || entry.advance >= STKI_ADVANCE_BAD_CODE || room <= 0) {
                next = fill(next, 1 << (lookahead - length), entry);
                continue;
            }
            for (uint32_t bits = 0; bits <= entry.mask; bits++, next += 1 << room) {
                fill_pairs(next, room, entry, (int16_t)stki_huffman_value(bits, entry.mask), counts,
                           table->symbols);
            }
        }
    }
    fill(next, (int)(table->entries + (1 << lookahead) - next), (stki_huffman_entry){0});
}

static void fill_values(int16_t *values)
{
    for (uint32_t mask = 0; mask < 1 << STKI_LARGEST_AC_SIZE; mask = 2 * mask + 1) {
        for (uint32_t bits = 0; bits <= mask; bits++) {
            *values++ = (int16_t)stki_huffman_value(bits, mask);
        }
    }
}

bool stki_huffman_build(stki_huffman *table, const uint8_t *counts, const uint8_t *symbols,
                        bool is_dc)
{
    int32_t code = 0;
    int32_t total = 0;
    for (int length = 1; length <= STKI_LONGEST_CODE; length++, code *= 2) {
        table->offsets[length] = total - code;
        code += counts[length];
        total += counts[length];
        table->limits[length] = code;
        /* No code may be all ones. */
        if (code >= 1 << length || total > STKI_HUFFMAN_SYMBOLS) {
            return false;
        }
    }
    for (int32_t index = 0; is_dc && index < total; index++) {
        if (symbols[index] > LARGEST_SIZE) {
            return false;
        }
    }
    memcpy(table->symbols, symbols, (size_t)total);
    table->is_dc = is_dc;
    fill_entries(table, counts);
    if (!is_dc) {
        fill_values(table->values);
    }
    return true;
}

stki_huffman_entry stki_huffman_long_entry(const stki_huffman *table, uint64_t bits)
{
    int lookahead = table->is_dc ? STKI_DC_LOOKAHEAD : STKI_AC_LOOKAHEAD;
    for (int length = lookahead + 1; length <= STKI_LONGEST_CODE; length++) {
        int32_t code = (int32_t)(bits >> (64 - length));
        if (code < table->limits[length]) {
            return single_entry(length, table->symbols[code + table->offsets[length]],
                                table->is_dc);
        }
    }
    return bad_code;
}
