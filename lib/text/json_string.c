/* Undoes the escapes of a JSON string. The tests compare it with Jansson. */
#include <string.h>
#include <utf8proc.h>

#include "lib/base/bytes.h"
#include "lib/text/json_walk.h"

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

enum {
    /* Of \uXXXX. */
    UNIT_SIZE = 6,
    FIRST_HIGH_SURROGATE = 0xd800,
    FIRST_LOW_SURROGATE = 0xdc00,
    SURROGATE_BITS = 10,
    FIRST_PAIRED_CODE = 0x10000
};

/* Sets the top bit of the first byte that is below `limit`, and perhaps of later ones. */
static uint64_t mark_below(uint64_t word, uint8_t limit)
{
    return (word - EACH_BYTE(limit)) & ~word & EACH_BYTE(0x80);
}

/* Copies up to a backslash or a control character, and gives the count. It may write as many bytes
 * as `text` has. */
static size_t copy_plain(stki_span text, char *target)
{
    size_t at = 0;
    for (; text.size - at >= sizeof(uint64_t); at += sizeof(uint64_t)) {
        uint64_t word = stki_load_le64(text.data + at);
        stki_store_le64((uint8_t *)target + at, word);
        uint64_t marks = mark_below(word, ' ') | mark_below(word ^ EACH_BYTE('\\'), 1);
        if (marks) {
            return at + (size_t)__builtin_ctzll(marks) / 8;
        }
    }
    for (; at < text.size && text.data[at] != '\\' && (uint8_t)text.data[at] >= ' '; at++) {
        target[at] = text.data[at];
    }
    return at;
}

/* The value of the \uXXXX that `text` starts with, or -1. */
static int32_t read_unit(stki_span text)
{
    if (text.size < UNIT_SIZE || text.data[0] != '\\' || text.data[1] != 'u') {
        return -1;
    }
    int32_t unit = 0;
    for (size_t at = 2; at < UNIT_SIZE; at++) {
        int32_t digit = stki_ascii_lower(text.data[at]);
        if (!stki_is_digit(digit) && (digit < 'a' || digit > 'f')) {
            return -1;
        }
        unit = 16 * unit + (stki_is_digit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return unit;
}

static bool is_surrogate(int32_t unit, int32_t first)
{
    return unit >= first && unit < first + (1 << SURROGATE_BITS);
}

/* Takes an escape off `*rest`, and gives its character. */
static stk_status take_escape(stki_span *rest, int32_t *code, stki_failure *failure)
{
    static const uint8_t meanings[UINT8_MAX + 1] = {
        ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    size_t size = 2;
    *code = rest->size >= size ? meanings[(uint8_t)rest->data[1]] : 0;
    if (*code == 0) {
        *code = read_unit(*rest);
        size = UNIT_SIZE;
    }
    if (*code < 0) {
        return stki_fail(failure, STK_E_DATA, "bad JSON: an invalid escape at \"%s\"",
                         stki_excerpt_of(*rest).text);
    }
    if (is_surrogate(*code, FIRST_HIGH_SURROGATE) || is_surrogate(*code, FIRST_LOW_SURROGATE)) {
        int32_t low = read_unit(stki_span_after(*rest, size));
        if (*code >= FIRST_LOW_SURROGATE || !is_surrogate(low, FIRST_LOW_SURROGATE)) {
            return stki_fail(failure, STK_E_DATA,
                             "%.6s is half of a surrogate pair, and so is no character",
                             rest->data);
        }
        *code = FIRST_PAIRED_CODE + ((*code - FIRST_HIGH_SURROGATE) << SURROGATE_BITS) + low -
                FIRST_LOW_SURROGATE;
        size += UNIT_SIZE;
    }
    *rest = stki_span_after(*rest, size);
    return STK_OK;
}

stk_status stki_json_read_string(stki_span value, char *room, size_t *size, stki_failure *failure)
{
    if (value.size < 2 || !stki_json_starts(value, '"')) {
        return stki_fail(failure, STK_E_DATA, "%s is not a string", stki_excerpt_of(value).text);
    }
    stki_span rest = {value.data + 1, value.size - 2};
    for (char *end = room;;) {
        size_t count = copy_plain(rest, end);
        end += count;
        rest = stki_span_after(rest, count);
        if (rest.size == 0) {
            *size = (size_t)(end - room);
            return STK_OK;
        }
        if (*rest.data != '\\') {
            return stki_fail(failure, STK_E_DATA,
                             "bad JSON: a string holds the control character 0x%02x, not escaped",
                             (unsigned)*rest.data);
        }
        int32_t code;
        STKI_TRY(take_escape(&rest, &code, failure));
        end += utf8proc_encode_char(code, (uint8_t *)end);
    }
}
