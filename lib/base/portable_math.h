/* Functions that use only IEEE arithmetic that is exact or correctly rounded. Unlike the maths
 * library's, their results are the same on every machine. Draws depend on them, so they may never
 * change. */
#ifndef STOKER_BASE_PORTABLE_MATH_H
#define STOKER_BASE_PORTABLE_MATH_H

#include <stdint.h>

/* For a value above 0 and at most 1. */
double stki_log_two(double value);

/* For a power of at most 0. */
double stki_two_to(double power);

typedef struct stki_direction {
    double cosine;
    double sine;
} stki_direction;

stki_direction stki_direction_of(double degrees);

#endif
