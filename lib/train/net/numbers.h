/* Reading the numbers of a field, whatever their type. */
#ifndef STOKER_TRAIN_NET_NUMBERS_H
#define STOKER_TRAIN_NET_NUMBERS_H

#include "lib/train/net/net.h"

double stki_number_at(const stki_field *field, int64_t index);

void stki_numbers_to_floats(const stki_field *field, int64_t first, int64_t count, float *floats);

/* Whether `number` is a whole number from 0 to `limit` - 1. */
static inline bool stki_is_index(double number, int64_t limit)
{
    return number >= 0 && number < (double)limit && number == (double)(int64_t)number;
}

#endif
