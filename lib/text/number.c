#include "lib/text/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/arith.h"

#define MINUS_SIGN "\xe2\x88\x92"
#define LARGEST_EXACT 0x1p53
/* Halfway from the largest float to the next power of two: anything less rounds to a float. */
#define FLOAT_LIMIT 0x1.ffffffp127

enum {
    /* Far more than a double can tell apart. */
    KEPT_DIGITS = 48,
    EXPONENT_ROOM = 24,
    DIGITS_IN_U64 = 19,
    GROUP_DIGITS = 3
};

/* The value is `digits` times ten to the `exponent`. */
typedef struct decimal {
    char digits[KEPT_DIGITS + EXPONENT_ROOM];
    int32_t count;
    int64_t exponent;
    /* The digits as an integer, while they fit. */
    uint64_t mantissa;
} decimal;

static bool take_byte(stki_span *text, char byte)
{
    if (text->size == 0 || *text->data != byte) {
        return false;
    }
    *text = stki_span_after(*text, 1);
    return true;
}

static bool take_prefix(stki_span *text, const char *prefix)
{
    if (!stki_span_starts_with(*text, prefix)) {
        return false;
    }
    *text = stki_span_after(*text, stki_span_of(prefix).size);
    return true;
}

/* True for a minus. */
static bool take_sign(stki_span *text)
{
    if (text->size == 0 || stki_is_digit(*text->data) || take_byte(text, '+')) {
        return false;
    }
    return take_byte(text, '-') || take_prefix(text, MINUS_SIGN);
}

/* Returns how many it took. */
static size_t take_digits(stki_span *text, decimal *number)
{
    size_t at = 0;
    for (; at < text->size && stki_is_digit(text->data[at]); at++) {
        char digit = text->data[at];
        if (number->count == KEPT_DIGITS) {
            number->exponent++;
        } else if (number->count > 0 || digit != '0') {
            number->digits[number->count++] = digit;
            number->mantissa = number->mantissa * 10 + (uint64_t)(digit - '0');
        }
    }
    *text = stki_span_after(*text, at);
    return at;
}

static bool take_group_mark(stki_span *text, char decimal_mark)
{
    return text->size > GROUP_DIGITS &&
           (take_byte(text, decimal_mark == '.' ? ',' : '.') || take_byte(text, ' ') ||
            take_byte(text, '\'') || take_prefix(text, "\xc2\xa0") ||
            take_prefix(text, "\xe2\x80\xaf"));
}

static bool take_exponent(stki_span *text, decimal *number)
{
    if (!take_byte(text, 'e') && !take_byte(text, 'E')) {
        return true;
    }
    bool negative = take_sign(text);
    int64_t exponent = 0;
    size_t at = 0;
    for (; at < text->size && stki_is_digit(text->data[at]); at++) {
        exponent = stki_min(exponent * 10 + (text->data[at] - '0'), INT32_MAX);
    }
    *text = stki_span_after(*text, at);
    number->exponent += negative ? -exponent : exponent;
    return at > 0;
}

static double value_of(decimal *number)
{
    /* Each is exact, as is a small mantissa, so one operation rounds correctly. */
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (number->count == 0) {
        return 0;
    }
    size_t power = (size_t)imaxabs(number->exponent);
    if (number->count <= DIGITS_IN_U64 && number->mantissa <= (uint64_t)LARGEST_EXACT &&
        power < STKI_COUNT(powers)) {
        double mantissa = (double)number->mantissa;
        return number->exponent < 0 ? mantissa / powers[power] : mantissa * powers[power];
    }
    /* With no decimal mark in its input, strtod() is the same in every locale. */
    snprintf(number->digits + number->count, EXPONENT_ROOM, "e%" PRId64, number->exponent);
    return strtod(number->digits, NULL);
}

static bool parse_in(stki_span text, stki_number_style style, double *value)
{
    decimal number = {0};
    bool negative = take_sign(&text);
    size_t whole = take_digits(&text, &number);
    if (style.grouped && whole > 0 && whole <= GROUP_DIGITS && (size_t)number.count == whole) {
        while (take_group_mark(&text, style.decimal_mark)) {
            if (take_digits(&text, &number) != GROUP_DIGITS) {
                return false;
            }
        }
    }
    size_t fraction = take_byte(&text, style.decimal_mark) ? take_digits(&text, &number) : 0;
    number.exponent -= (int64_t)fraction;
    if (whole + fraction == 0 || !take_exponent(&text, &number) || text.size > 0) {
        return false;
    }
    *value = negative ? -value_of(&number) : value_of(&number);
    return true;
}

uint32_t stki_number_readings(stki_span text, double *value)
{
    double other;
    if (!parse_in(text, (stki_number_style){'.', true}, value)) {
        return parse_in(text, (stki_number_style){',', true}, value) ? STKI_READS_WITH_COMMA : 0;
    }
    bool has_mark = stki_span_has(text, '.') || stki_span_has(text, ',');
    if (has_mark && !parse_in(text, (stki_number_style){',', true}, &other)) {
        return STKI_READS_WITH_POINT;
    }
    return STKI_READS_WITH_POINT | STKI_READS_WITH_COMMA | (has_mark ? STKI_READS_AMBIGUOUSLY : 0);
}

bool stki_number_parse(stki_span text, stki_number_style style, double *value)
{
    if (style.decimal_mark) {
        return parse_in(text, style, value);
    }
    return stki_number_readings(text, value) == (STKI_READS_WITH_POINT | STKI_READS_WITH_COMMA);
}

const char *stki_number_parse_f32(stki_span text, stki_number_style style, float *value)
{
    double wide;
    if (stki_number_parse(text, style, &wide)) {
        if (fabs(wide) >= FLOAT_LIMIT) {
            return "is too large for a 32-bit float";
        }
        *value = (float)wide;
        return NULL;
    }
    uint32_t readings = stki_number_readings(text, &wide);
    if (readings & STKI_READS_AMBIGUOUSLY) {
        return "is ambiguous: its mark may set off decimals or thousands";
    }
    if (readings) {
        return "is not written like the file's other numbers";
    }
    return stki_is_missing_value(text) ? "is a missing value" : "is not a number";
}

bool stki_number_is_whole(double value)
{
    return fabs(value) < LARGEST_EXACT && value == floor(value);
}

bool stki_is_missing_value(stki_span text)
{
    static const char *const markers[] = {"",      "?",       "NA",     "N/A",   "NaN",
                                          "null",  "<NA>",    "#N/A",   "#REF!", "#DIV/0!",
                                          "#NUM!", "#VALUE!", "#NAME?", NULL};
    return stki_span_among(text, markers) >= 0;
}
