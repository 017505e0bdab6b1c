/* Decimal numbers as people write them, whatever the process's locale. */
#ifndef STOKER_LIB_TEXT_NUMBER_H
#define STOKER_LIB_TEXT_NUMBER_H

#include "lib/text/utf8.h"

/* How one file writes numbers. */
typedef struct stki_number_style {
    /* '.' or ','; zero if the file does not show which, and only numbers that need not know parse.
     */
    char decimal_mark;
    /* Whether thousands may be set off, by the other mark, a space or an apostrophe. */
    bool grouped;
} stki_number_style;

#define STKI_PLAIN_NUMBERS ((stki_number_style){.decimal_mark = '.'})

/* All of `text`, to the nearest double, which may be infinite. "nan" and "inf" are not numbers. */
bool stki_number_parse(stki_span text, stki_number_style style, double *value);

/* Which decimal marks make `text` a number. `*value` is the reading with a point, if it has one;
 * with `value` NULL, only the spelling is checked, which is quicker. */
enum {
    STKI_READS_WITH_POINT = 1,
    STKI_READS_WITH_COMMA = 2,
    /* With both, and the values differ, as for "1.234". */
    STKI_READS_AMBIGUOUSLY = 4
};

uint32_t stki_number_readings(stki_span text, double *value);

/* For a sample's value. NULL, or what is wrong with it, as in "is not a number". */
const char *stki_number_parse_f32(stki_span text, stki_number_style style, float *value);

/* Whether it is a whole number that a double holds exactly. */
static inline bool stki_number_is_whole(double value)
{
    return value > -0x1p53 && value < 0x1p53 && value == (double)(int64_t)value;
}

/* Whether it is empty, or a usual way to say that there is no value, such as "NA". */
bool stki_is_missing_value(stki_span text);

#endif
