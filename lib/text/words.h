/* Looks at eight bytes of text at once, as one word with the first byte lowest. Most cells of a
 * table are that short, and a loop over their bytes would mispredict its end in every one. */
#ifndef STOKER_LIB_TEXT_WORDS_H
#define STOKER_LIB_TEXT_WORDS_H

#include <limits.h>

#include "lib/base/bytes.h"
#include "lib/text/utf8.h"

#define STKI_EACH_BYTE(byte) (UINT64_MAX / UINT8_MAX * (uint8_t)(byte))

/* Sets the top bit of each byte that is `byte`, and no other. */
static inline uint64_t stki_word_find(uint64_t word, char byte)
{
    const uint64_t low_bits = STKI_EACH_BYTE(INT8_MAX);
    word ^= STKI_EACH_BYTE(byte);
    return ~(((word & low_bits) + low_bits) | word | low_bits);
}

/* False unless all eight are digits. */
static inline bool stki_word_digits(uint64_t word, uint32_t *number)
{
    uint64_t digits = word - STKI_EACH_BYTE('0');
    bool are_digits = !((digits | (digits + STKI_EACH_BYTE(INT8_MAX - 9))) & STKI_EACH_BYTE(0x80));
    /* Neighbours are joined into numbers of two, four and then eight digits. */
    digits = (digits * 10 + (digits >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits * 100 + (digits >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *number = (uint32_t)(digits * 10000 + (digits >> 32));
    return are_digits;
}

/* What stki_number_parse() gives for a minus or none, and then up to eight digits, one of which
 * may be a point if `may_have_point`. False for anything else. It reads up to eight bytes past the
 * end of `text`. */
static inline bool stki_word_number(stki_span text, bool may_have_point, double *value)
{
    static const double divisors[2][sizeof(uint64_t)] = {
        {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7}, {-1e0, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7}};
    bool negative = *text.data == '-';
    size_t size = text.size - negative;
    if (size - 1 >= sizeof(uint64_t)) {
        return false;
    }
    /* The text goes to the top, with zeros before it. */
    size_t shift = (sizeof(uint64_t) - size) * CHAR_BIT;
    uint64_t word = ((stki_load_le64(text.data + negative) ^ STKI_EACH_BYTE('0')) << shift) ^
                    STKI_EACH_BYTE('0');
    uint64_t point = may_have_point && size > 1 ? stki_word_find(word, '.') : 0;
    size_t decimals = 0;
    if (point) {
        /* The digits before the first point move up over it. */
        uint64_t through_point = point ^ (point - 1);
        decimals = sizeof word - 1 - (size_t)__builtin_ctzll(point) / CHAR_BIT;
        word = (word & ~through_point) | ((word << CHAR_BIT) & through_point) | '0';
    }
    uint32_t number;
    bool is_number = stki_word_digits(word, &number);
    *value = number / divisors[negative][decimals];
    return is_number;
}

#endif
