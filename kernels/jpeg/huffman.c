#include "kernels/jpeg/huffman.h"

#include <string.h>

enum {
    SIZE_MASK = 15,
    /* Of a value in an 8-bit file, in bits. A symbol with more counts as a bad code. */
    LARGEST_AC_SIZE = 10,
    LARGEST_DC_SIZE = 15,
    LARGEST_FIRST_SIZE = 7,
    SIXTEEN_ZEROS = 0xf0
};

typedef struct symbol {
    uint32_t code;
    int length;
    int size; /* of its value, in bits */
    uint16_t move;
} symbol;

static int lookahead_of(const stki_huffman *table)
{
    return table->is_dc ? STKI_DC_LOOKAHEAD : STKI_AC_LOOKAHEAD;
}

static int bits_of(uint32_t move)
{
    return (int)(move % STKI_MOVE_COEFFICIENT);
}

static symbol symbol_of(const stki_huffman *table, int32_t code, int length)
{
    int value = table->symbols[code + table->offsets[length]];
    int size = value & SIZE_MASK;
    bool ends = !table->is_dc && size == 0 && value != SIXTEEN_ZEROS;
    int move = length + size + (ends ? STKI_MOVE_END : ((value >> 4) + 1) * STKI_MOVE_COEFFICIENT);
    bool is_bad = !table->is_dc && size > LARGEST_AC_SIZE;
    return (symbol){(uint32_t)code, length, size, (uint16_t)(is_bad ? STKI_MOVE_MISS : move)};
}

/* Those that a table can hold, shortest first, and then one that is too long. */
static void list_symbols(symbol *next, const stki_huffman *table)
{
    for (int length = 1; length <= STKI_AC_LOOKAHEAD; length++) {
        int padding = STKI_LONGEST_CODE - length;
        for (int32_t code = table->limits[length - 1] >> padding;
             code < table->limits[length] >> padding; code++) {
            *next = symbol_of(table, code, length);
            next->move = bits_of(next->move) > STKI_MOST_ENTRY_BITS ? STKI_MOVE_MISS : next->move;
            next++;
        }
    }
    *next = (symbol){.length = STKI_LONGEST_CODE};
}

static void fill(uint16_t *entries, size_t count, uint16_t value)
{
    for (size_t index = 0; index < count; index++) {
        entries[index] = value;
    }
}

/* ---- Reading ---- */

/* What turns a value's bits into the value. Those that begin with a zero stand for negative ones.
 */
static uint32_t sign_bias(int size, bool is_positive)
{
    return is_positive ? 0 : 1 - (1U << size);
}

static uint16_t bias_of(const symbol *last, bool is_positive)
{
    return (uint16_t)(sign_bias(last->size, is_positive) - (last->code << last->size));
}

/* Fills the entries that `width` bits index with one symbol each. Codes rise with their length, so
 * each takes the entries that follow those of the one before. */
static void enter_lone_symbols(uint16_t *moves, uint16_t *biases, int width, const symbol *next)
{
    size_t at = 0;
    for (; next->length <= width; next++) {
        size_t count = (size_t)1 << (width - next->length);
        fill(moves + at, count, count > 1 || next->size == 0 ? next->move : STKI_MOVE_MISS);
        fill(biases + at, count / 2, bias_of(next, false));
        fill(biases + at + count / 2, count - count / 2, bias_of(next, true));
        at += count;
    }
    fill(moves + at, ((size_t)1 << width) - at, STKI_MOVE_MISS);
    fill(biases + at, ((size_t)1 << width) - at, 0);
}

/* Lets each value of `first` be followed by a symbol, where that shows in the bits that are left.
 */
static void enter_pairs(stki_huffman *table, const symbol *first, const symbol *symbols)
{
    const int taken = bits_of(first->move);
    const size_t count = (size_t)1 << (STKI_AC_LOOKAHEAD - taken);
    uint16_t moves[1 << (STKI_AC_LOOKAHEAD - 2)];
    uint16_t biases[1 << (STKI_AC_LOOKAHEAD - 2)];
    enter_lone_symbols(moves, biases, STKI_AC_LOOKAHEAD - taken, symbols);
    for (uint32_t bits = 0; bits < 1U << first->size; bits++) {
        const uint32_t prefix = first->code << first->size | bits;
        const int8_t value = (int8_t)(bits + sign_bias(first->size, 2 * bits >> first->size));
        for (size_t index = 0, at = prefix * count; index < count; index++, at++) {
            int more = bits_of(moves[index]);
            if (more > 0 && taken + more <= STKI_MOST_ENTRY_BITS) {
                table->moves[at] = (uint16_t)(first->move + moves[index]);
                table->biases[at] = (uint16_t)(biases[index] - (prefix << more));
                table->first_values[at] = value;
                table->first_bits[at] = (uint8_t)taken;
            }
        }
    }
}

static void enter_all_pairs(stki_huffman *table, const symbol *symbols)
{
    memset(table->first_values, 0, sizeof table->first_values);
    memset(table->first_bits, 0, sizeof table->first_bits);
    for (const symbol *first = symbols; first->length < STKI_AC_LOOKAHEAD; first++) {
        if (first->move / STKI_MOVE_COEFFICIENT == 1 && first->size <= LARGEST_FIRST_SIZE &&
            bits_of(first->move) < STKI_AC_LOOKAHEAD) {
            enter_pairs(table, first, symbols);
        }
    }
}

/* ---- Skipping ---- */

/* A skip is a symbol, and then the skip that a narrower table has for the bits after it. So the
 * tables of all widths are built in turn, each at the index of its size. */
typedef struct skip_tables {
    uint16_t moves[2 << STKI_AC_LOOKAHEAD];
    uint8_t leading[2 << STKI_AC_LOOKAHEAD]; /* the coefficients before the last symbol */
} skip_tables;

/* Fills `count` entries with `first`, and what follows it in the table of that size. */
static void prepend(uint16_t *restrict moves, uint8_t *restrict leading, size_t count,
                    uint16_t first, const skip_tables *all)
{
    const uint8_t advance = (uint8_t)(first / STKI_MOVE_COEFFICIENT);
    for (size_t index = 0; index < count; index++) {
        uint16_t both = (uint16_t)(first + all->moves[count + index]);
        uint8_t covered = (uint8_t)(advance + all->leading[count + index]);
        bool fits = (all->moves[count + index] != STKI_MOVE_MISS) & (covered <= STKI_MOST_LEADING) &
                    ((uint8_t)both <= STKI_MOST_ENTRY_BITS);
        moves[index] = fits ? both : first;
        leading[index] = fits ? covered : 0;
    }
}

static void enter_skips(skip_tables *all, int width, const symbol *first)
{
    const size_t size = (size_t)1 << width;
    size_t at = size;
    memset(all->leading + at, 0, size);
    for (; first->length <= width; first++) {
        size_t count = size >> first->length;
        size_t each = count >> first->size; /* for one of its values */
        if (each > 1 && first->move / STKI_MOVE_COEFFICIENT <= STKI_MOST_LEADING) {
            prepend(all->moves + at, all->leading + at, each, first->move, all);
            for (; each < count; each *= 2) {
                memcpy(all->moves + at + each, all->moves + at, each * sizeof *all->moves);
                memcpy(all->leading + at + each, all->leading + at, each);
            }
        } else {
            fill(all->moves + at, count, first->move);
        }
        at += count;
    }
    fill(all->moves + at, 2 * size - at, STKI_MOVE_MISS);
}

void stki_huffman_lengthen_skips(stki_huffman *table)
{
    symbol symbols[STKI_HUFFMAN_SYMBOLS + 1];
    list_symbols(symbols, table);
    skip_tables all;
    /* A symbol that others follow has a bit of code and a bit of value at least. */
    for (int width = 1; width <= STKI_AC_LOOKAHEAD - 2; width++) {
        enter_skips(&all, width, symbols);
    }
    enter_skips(&all, STKI_AC_LOOKAHEAD, symbols);
    memcpy(table->skips, all.moves + (1 << STKI_AC_LOOKAHEAD), sizeof table->skips);
}

/* ---- The code itself ---- */

static bool read_code(stki_huffman *table, const uint8_t *counts, const uint8_t *symbols)
{
    int32_t code = 0;
    int32_t total = 0;
    table->limits[0] = 0;
    for (int length = 1; length <= STKI_LONGEST_CODE; length++, code *= 2) {
        table->offsets[length] = total - code;
        code += counts[length];
        total += counts[length];
        /* No code may be all ones. */
        if (code >= 1 << length || total > STKI_HUFFMAN_SYMBOLS) {
            return false;
        }
        table->limits[length] = code << (STKI_LONGEST_CODE - length);
    }
    for (int32_t index = 0; table->is_dc && index < total; index++) {
        if (symbols[index] > LARGEST_DC_SIZE) {
            return false;
        }
    }
    memcpy(table->symbols, symbols, (size_t)total);
    return true;
}

bool stki_huffman_build(stki_huffman *table, const uint8_t *counts, const uint8_t *symbols,
                        bool is_dc)
{
    table->is_dc = is_dc;
    if (!read_code(table, counts, symbols)) {
        return false;
    }
    symbol list[STKI_HUFFMAN_SYMBOLS + 1];
    list_symbols(list, table);
    enter_lone_symbols(table->moves, table->biases, lookahead_of(table), list);
    if (!is_dc) {
        enter_all_pairs(table, list);
        memcpy(table->skips, table->moves, sizeof table->skips);
    }
    return true;
}

stki_huffman_entry stki_huffman_decode(const stki_huffman *table, uint64_t bits)
{
    /* Counting, since a search would end on a branch that cannot be predicted. */
    int length = 1;
#pragma GCC unroll 1
    for (int shorter = 1; shorter <= STKI_LONGEST_CODE; shorter++) {
        length += (int32_t)(bits >> (64 - STKI_LONGEST_CODE)) >= table->limits[shorter];
    }
    if (length > STKI_LONGEST_CODE) {
        return (stki_huffman_entry){.move = STKI_MOVE_MISS};
    }
    symbol found = symbol_of(table, (int32_t)(bits >> (64 - length)), length);
    return (stki_huffman_entry){found.move, bias_of(&found, bits << length >> 63)};
}
