/* Conversions from and to the two 16-bit floating-point types, rounding to nearest even. */
#ifndef STOKER_LIB_BASE_HALF_H
#define STOKER_LIB_BASE_HALF_H

#include <stdint.h>
#include <string.h>

#define STKI_F32_MAGNITUDE UINT32_C(0x7fffffff)
#define STKI_F32_INFINITY UINT32_C(0x7f800000)

static inline uint32_t stki_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float stki_float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float stki_float_from_bf16(uint16_t bits)
{
    return stki_float_of_bits((uint32_t)bits << 16);
}

/* No step uses a subnormal float, which the engine's threads would flush to zero. */
static inline float stki_float_from_f16(uint16_t bits)
{
    const uint32_t smallest_normal = 0x400;
    const uint32_t infinity = 0x7c00;
    const uint32_t bias_difference = (127 - 15) << 23;
    uint32_t magnitude = bits & 0x7fffU;
    /* Twice the difference takes the highest exponent of one type to that of the other. */
    uint32_t widened = (magnitude << 13) + bias_difference * (magnitude >= infinity ? 2 : 1);
    uint32_t size =
        magnitude < smallest_normal ? stki_float_bits((float)magnitude * 0x1p-24F) : widened;
    return stki_float_of_bits(size | (bits & 0x8000U) << 16);
}

static inline uint32_t stki_shift_to_even(uint32_t bits, unsigned shift)
{
    return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

static inline uint16_t stki_bf16_from_float(float value)
{
    const uint32_t quiet = 0x40;
    uint32_t bits = stki_float_bits(value);
    if ((bits & STKI_F32_MAGNITUDE) > STKI_F32_INFINITY) {
        return (uint16_t)(bits >> 16 | quiet);
    }
    return (uint16_t)stki_shift_to_even(bits, 16);
}

static inline uint16_t stki_f16_from_float(float value)
{
    const uint32_t infinity = 0x7c00;
    const uint32_t not_a_number = 0x7e00;
    const uint32_t bias_difference = (127 - 15) << 23;
    uint32_t sign = stki_float_bits(value) >> 16 & 0x8000;
    uint32_t magnitude = stki_float_bits(value) & STKI_F32_MAGNITUDE;
    if (magnitude >= stki_float_bits(0x1p16F)) {
        return (uint16_t)(sign | (magnitude > STKI_F32_INFINITY ? not_a_number : infinity));
    }
    if (magnitude < stki_float_bits(0x1p-14F)) {
        /* Floats just above 0.5 are as far apart as subnormal halves, so adding it rounds. */
        float shifted = (sign ? -value : value) + 0.5F;
        return (uint16_t)(sign | (stki_float_bits(shifted) - stki_float_bits(0.5F)));
    }
    return (uint16_t)(sign | stki_shift_to_even(magnitude - bias_difference, 13));
}

#endif
