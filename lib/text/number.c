#include "lib/text/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"

#define MINUS_SIGN "\xe2\x88\x92"
#define LARGEST_EXACT 0x1p53
/* Halfway from the largest float to the next power of two: anything less rounds to a float. */
#define FLOAT_LIMIT 0x1.ffffffp127

enum {
    /* Far more than a double can tell apart. */
    KEPT_DIGITS = 48,
    /* Beyond this, those digits give zero or infinity. */
    LARGEST_EXPONENT = 999,
    EXACT_DIGITS = 15,
    GROUP_DIGITS = 3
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

/* Given only digits and an exponent, strtod() is the same in every locale. It gives 0 for no
 * digits. */
static double convert(const decimal *number)
{
    char plain[KEPT_DIGITS + sizeof "e-999"];
    size_t used = 0;
    int64_t exponent = number->exponent;
    for (size_t at = 0; at < number->digits.size; at++) {
        char digit = number->digits.data[at];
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

static double value_of(const decimal *number)
{
    static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    /* Most cells are short. Both operands are then exact, so the division rounds as strtod() does,
     * which would take longer than all the rest of opening a table. */
    bool is_short =
        number->count <= EXACT_DIGITS && number->exponent <= 0 && number->exponent >= -EXACT_DIGITS;
    double value = is_short ? (double)number->integer / powers[-number->exponent] : convert(number);
    return number->negative ? -value : value;
}

uint32_t stki_number_readings(stki_span text, double *value)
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
    uint32_t readings = stki_number_readings(text, NULL);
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
