#include "lib/text/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/text/words.h"

#define MINUS_SIGN "\xe2\x88\x92"
/* Halfway from the largest float to the next power of two: anything less rounds to a float. */
#define FLOAT_LIMIT 0x1.ffffffp127

enum {
    /* Far more than a double can tell apart. */
    KEPT_DIGITS = 48,
    /* Beyond this, those digits give zero or infinity. */
    LARGEST_EXPONENT = 999,
    EXACT_DIGITS = 15,
    GROUP_DIGITS = 3,
    /* So many always fit in 64 bits. */
    WORD_DIGITS = 19,
    EXACT_POWER = 22,
    /* The bits that a double has beyond a float's, and how far two roundings can move them. */
    SPARE_BITS = 29,
    ROUNDING_SLACK = 4
};

/* The value is the digits, read as one integer, times ten to the `exponent`. */
typedef struct decimal {
    stki_span digits; /* with any marks between them */
    uint64_t integer; /* wraps if there are too many */
    int64_t exponent;
    size_t count;
    size_t decimals;
    bool negative;
    bool has_groups;
    bool has_mark;
} decimal;

static const double powers[EXACT_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                               1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                               1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static inline bool take(stki_span *text, const char *prefix)
{
    size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->data, prefix, size) != 0) {
        return false;
    }
    *text = stki_span_after(*text, size);
    return true;
}

/* True for a minus. */
static inline bool take_sign(stki_span *text)
{
    return !take(text, "+") && (take(text, "-") || take(text, MINUS_SIGN));
}

/* Returns how many it took. */
static inline size_t take_digits(stki_span *text, decimal *number)
{
    size_t at = 0;
    uint64_t integer = number->integer;
    for (; at < text->size && stki_is_digit(text->data[at]); at++) {
        integer = integer * 10 + (uint64_t)(text->data[at] - '0');
    }
    number->integer = integer;
    number->count += at;
    *text = stki_span_after(*text, at);
    return at;
}

static inline bool take_group_mark(stki_span *text, char decimal_mark)
{
    return text->size > GROUP_DIGITS && *text->data != decimal_mark &&
           (take(text, ",") || take(text, ".") || take(text, " ") || take(text, "'") ||
            take(text, "\xc2\xa0") || take(text, "\xe2\x80\xaf"));
}

/* Whether the rest of a number is an exponent. */
static bool scan_exponent(stki_span text, decimal *number)
{
    if (!take(&text, "e") && !take(&text, "E")) {
        return false;
    }
    bool negative = take_sign(&text);
    int64_t exponent = 0;
    size_t at = 0;
    for (; at < text.size && stki_is_digit(text.data[at]); at++) {
        exponent = stki_min(exponent * 10 + (text.data[at] - '0'), INT32_MAX);
    }
    number->exponent += negative ? -exponent : exponent;
    return at > 0 && at == text.size;
}

/* Checks the spelling, since strtod() knows no thousands marks and would take "nan" and "0x1". */
static bool scan(stki_span text, stki_number_style style, decimal *number)
{
    *number = (decimal){.negative = take_sign(&text)};
    const char *first = text.data;
    size_t whole = take_digits(&text, number);
    if (style.grouped && whole > 0 && whole <= GROUP_DIGITS && *first != '0') {
        while (take_group_mark(&text, style.decimal_mark)) {
            number->has_groups = true;
            if (take_digits(&text, number) != GROUP_DIGITS) {
                return false;
            }
        }
    }
    if (text.size > 0 && *text.data == style.decimal_mark) {
        text = stki_span_after(text, 1);
        number->has_mark = true;
        number->decimals = take_digits(&text, number);
        number->exponent = -(int64_t)number->decimals;
    }
    number->digits = (stki_span){first, (size_t)(text.data - first)};
    return number->count > 0 && (text.size == 0 || scan_exponent(text, number));
}

static inline const char *add_digits(const char *at, const char *end, uint64_t *integer)
{
    for (uint64_t digit; at < end && (digit = (uint8_t)*at - (uint64_t)'0') < 10; at++) {
        *integer = *integer * 10 + digit;
    }
    return at;
}

/* What scan() gives for the spelling that programs write, as in "-12.5" or "1e-05", but sooner.
 * False for anything else, which may still be a number. */
static inline __attribute__((always_inline)) bool scan_plain(stki_span text, decimal *number)
{
    if (text.size == 0) {
        return false;
    }
    const char *end = text.data + text.size;
    const bool negative = *text.data == '-';
    const char *first = text.data + negative;
    uint64_t integer = 0;
    const char *mark = add_digits(first, end, &integer);
    const char *at = mark;
    const bool has_mark = at < end && *at == '.';
    if (has_mark) {
        at++;
        for (uint32_t eight;
             end - at >= (ptrdiff_t)sizeof integer && stki_word_digits(stki_load_le64(at), &eight);
             at += sizeof integer) {
            integer = integer * 100000000 + eight;
        }
        at = add_digits(at, end, &integer);
    }
    size_t decimals = (size_t)(at - mark) - has_mark;
    *number = (decimal){.digits = {first, (size_t)(at - first)},
                        .integer = integer,
                        .exponent = -(int64_t)decimals,
                        .count = (size_t)(at - first) - has_mark,
                        .decimals = decimals,
                        .negative = negative,
                        .has_mark = has_mark};
    if (at == end) {
        return number->count > 0;
    }
    decimal scaled = {0};
    bool is_sound =
        number->count > 0 && scan_exponent((stki_span){at, (size_t)(end - at)}, &scaled);
    number->exponent += scaled.exponent;
    return is_sound;
}

/* Given only digits and an exponent, strtod() is the same in every locale. It gives 0 for no
 * digits. */
static double convert(stki_span digits, int64_t exponent)
{
    char plain[KEPT_DIGITS + sizeof "e-999"];
    size_t used = 0;
    for (size_t at = 0; at < digits.size; at++) {
        char digit = digits.data[at];
        if (stki_is_digit(digit) && (used > 0 || digit != '0')) {
            plain[used] = digit;
            exponent += used == KEPT_DIGITS;
            used += used < KEPT_DIGITS;
        }
    }
    int64_t power = stki_min(llabs(exponent), LARGEST_EXPONENT);
    const char ending[] = {'e',
                           exponent < 0 ? '-' : '+',
                           (char)('0' + power / 100),
                           (char)('0' + power / 10 % 10),
                           (char)('0' + power % 10),
                           '\0'};
    memcpy(plain + used, ending, sizeof ending);
    return strtod(plain, NULL);
}

static inline double value_of(const decimal *number)
{
    /* Most cells are short. Both operands are then exact, so the division rounds as strtod() does,
     * which would take longer than all the rest of opening a table. */
    bool is_short =
        number->count <= EXACT_DIGITS && number->exponent <= 0 && number->exponent >= -EXACT_DIGITS;
    double value = is_short ? (double)number->integer / powers[-number->exponent]
                            : convert(number->digits, number->exponent);
    return number->negative ? -value : value;
}

static inline bool fits_word(const decimal *number)
{
    size_t count = number->count;
    for (const char *at = number->digits.data; count > WORD_DIGITS && (*at == '0' || *at == '.');
         at++) {
        count -= *at == '0';
    }
    return count <= WORD_DIGITS;
}

/* The float that the nearest double rounds to, without finding that double: one that is a few
 * units off rounds alike, unless it lies right between two floats. False if that is not sure. */
static inline bool round_quickly(const decimal *number, float *value)
{
    if (!fits_word(number) || number->exponent > 0 || number->exponent < -EXACT_POWER) {
        return false;
    }
    double near = (double)number->integer / powers[-number->exponent];
    uint64_t bits;
    memcpy(&bits, &near, sizeof bits);
    const uint64_t half = UINT64_C(1) << (SPARE_BITS - 1);
    if (((bits + ROUNDING_SLACK - half) & (2 * half - 1)) <= UINT64_C(2) * ROUNDING_SLACK) {
        return false;
    }
    /* A branch on the sign would be mispredicted half of the time. */
    static const float signs[] = {1, -1};
    *value = (float)near * signs[number->negative];
    return true;
}

static __attribute__((noinline)) uint32_t read_with_any_marks(stki_span text, double *value)
{
    const stki_number_style with_comma = {',', true};
    decimal number;
    decimal other;
    uint32_t readings = STKI_READS_WITH_POINT;
    if (!scan(text, (stki_number_style){'.', true}, &number)) {
        readings = scan(text, with_comma, &number) ? STKI_READS_WITH_COMMA : 0;
    } else if (!number.has_mark && !(number.has_groups && stki_span_has(text, ','))) {
        readings |= STKI_READS_WITH_COMMA;
    } else if ((!number.has_mark || number.decimals == GROUP_DIGITS) &&
               scan(text, with_comma, &other)) {
        readings |= STKI_READS_WITH_COMMA | STKI_READS_AMBIGUOUSLY;
    }
    if (readings && value) {
        *value = value_of(&number);
    }
    return readings;
}

uint32_t stki_number_readings(stki_span text, double *value)
{
    decimal number;
    if (!scan_plain(text, &number)) {
        bool is_word = text.size > 0 && (int8_t)*text.data >= 'A';
        return is_word ? 0 : read_with_any_marks(text, value);
    }
    if (value) {
        *value = value_of(&number);
    }
    if (!number.has_mark) {
        return STKI_READS_WITH_POINT | STKI_READS_WITH_COMMA;
    }
    bool may_be_grouped = number.decimals == GROUP_DIGITS && number.count > GROUP_DIGITS &&
                          number.count <= (size_t)2 * GROUP_DIGITS && *number.digits.data != '0';
    return STKI_READS_WITH_POINT |
           (may_be_grouped ? STKI_READS_WITH_COMMA | STKI_READS_AMBIGUOUSLY : 0U);
}

bool stki_number_parse(stki_span text, stki_number_style style, double *value)
{
    if (!style.decimal_mark) {
        return stki_number_readings(text, value) == (STKI_READS_WITH_POINT | STKI_READS_WITH_COMMA);
    }
    decimal number;
    if (!scan(text, style, &number)) {
        return false;
    }
    *value = value_of(&number);
    return true;
}

static __attribute__((noinline)) const char *
parse_f32_in_full(stki_span text, stki_number_style style, float *value)
{
    double wide;
    if (stki_number_parse(text, style, &wide)) {
        if (fabs(wide) >= FLOAT_LIMIT) {
            return "is too large for a 32-bit float";
        }
        *value = (float)wide;
        return NULL;
    }
    uint32_t readings = stki_number_readings(text, NULL);
    if (readings & STKI_READS_AMBIGUOUSLY) {
        return "is ambiguous: its mark may set off decimals or thousands";
    }
    if (readings) {
        return "is not written like the file's other numbers";
    }
    return stki_is_missing_value(text) ? "is a missing value" : "is not a number";
}

const char *stki_number_parse_f32(stki_span text, stki_number_style style, float *value)
{
    decimal number;
    bool is_done = scan_plain(text, &number) && (!number.has_mark || style.decimal_mark == '.') &&
                   round_quickly(&number, value);
    return is_done ? NULL : parse_f32_in_full(text, style, value);
}

bool stki_is_missing_value(stki_span text)
{
    static const char *const markers[] = {"",      "?",       "NA",     "N/A",   "NaN",
                                          "null",  "<NA>",    "#N/A",   "#REF!", "#DIV/0!",
                                          "#NUM!", "#VALUE!", "#NAME?", NULL};
    /* Every word of a table comes this way. */
    bool may_be_one = text.size == 0 || strchr("?Nn<#", *text.data);
    return may_be_one && stki_span_among(text, markers) >= 0;
}
