/* One number in an array of any type. A long double holds every value of every type exactly, on
 * x86-64 and on 64-bit Arm. */
#ifndef STOKER_BASE_ELEMENT_H
#define STOKER_BASE_ELEMENT_H

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include <stoker/core.h>

#include "lib/base/half.h"

static inline bool stki_dtype_is_real(stk_dtype dtype)
{
    return dtype == STK_F16 || dtype == STK_BF16 || dtype == STK_F32 || dtype == STK_F64;
}

static inline long double stki_element_load(const void *data, size_t index, stk_dtype dtype)
{
    switch (dtype) {
    case STK_I8:
        return ((const int8_t *)data)[index];
    case STK_I16:
        return ((const int16_t *)data)[index];
    case STK_U16:
        return ((const uint16_t *)data)[index];
    case STK_I32:
        return ((const int32_t *)data)[index];
    case STK_U32:
        return ((const uint32_t *)data)[index];
    case STK_I64:
        return (long double)((const int64_t *)data)[index];
    case STK_U64:
        return (long double)((const uint64_t *)data)[index];
    case STK_F16:
        return stki_float_from_f16(((const uint16_t *)data)[index]);
    case STK_BF16:
        return stki_float_from_bf16(((const uint16_t *)data)[index]);
    case STK_F32:
        return ((const float *)data)[index];
    case STK_F64:
        return ((const double *)data)[index];
    default:
        return ((const uint8_t *)data)[index];
    }
}

/* Rounds to odd, so that rounding again to 16 bits gives the value nearest to the original. */
static inline float stki_narrow_to_odd(long double value)
{
    float nearest = (float)value;
    if (!isfinite(nearest) || nearest == value || (stki_float_bits(nearest) & 1)) {
        return nearest;
    }
    return nextafterf(nearest, value > nearest ? INFINITY : -INFINITY);
}

static inline bool stki_store_real(void *data, size_t index, stk_dtype dtype, long double value)
{
    if (dtype == STK_F64) {
        ((double *)data)[index] = (double)value;
    } else if (dtype == STK_F32) {
        ((float *)data)[index] = (float)value;
    } else {
        float single = stki_narrow_to_odd(value);
        ((uint16_t *)data)[index] =
            dtype == STK_F16 ? stki_f16_from_float(single) : stki_bf16_from_float(single);
    }
    return !isfinite(value) || isfinite(stki_element_load(data, index, dtype));
}

static inline bool stki_store_integer(void *data, size_t index, stk_dtype dtype, long double value)
{
    if (!(value >= -0x1p63L && value < (dtype == STK_BOOL ? 2 : 0x1p64L))) {
        return false;
    }
    uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    size_t size = stk_dtype_size(dtype);
    size_t skipped = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof bits - size : 0;
    memcpy((char *)data + index * size, (const char *)&bits + skipped, size);
    return stki_element_load(data, index, dtype) == value;
}

/* Returns whether the type can hold the value, which only the real types may round. */
static inline bool stki_element_store(void *data, size_t index, stk_dtype dtype, long double value)
{
    return stki_dtype_is_real(dtype) ? stki_store_real(data, index, dtype, value)
                                     : stki_store_integer(data, index, dtype, value);
}

#endif
