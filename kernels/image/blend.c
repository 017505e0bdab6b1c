#include "kernels/image/blend.h"

#include "lib/base/half.h"

static float float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float from_bf16(uint16_t value)
{
    return float_of_bits((uint32_t)value << 16);
}

static float from_f16(uint16_t value)
{
    const uint32_t infinity = 0x7c00;
    uint32_t magnitude = value & 0x7fffU;
    /* Scaling corrects the exponent's bias, for subnormal halves too. */
    uint32_t bits = magnitude >= infinity
                        ? magnitude << 13 | STKI_F32_INFINITY
                        : stki_float_bits(float_of_bits(magnitude << 13) * 0x1p112F);
    return float_of_bits(bits | (value & 0x8000U) << 16);
}

static uint8_t to_u8(float value)
{
    return (uint8_t)(value + 0.5F);
}

#define BLEND(type, widen, narrow)                                                                 \
    for (size_t index = 0; index < count; index++) {                                               \
        float own = widen(((type *)first)[index]);                                                 \
        float other = widen(((type *)second)[index]);                                              \
        ((type *)first)[index] = narrow(weight * own + rest * other);                              \
        ((type *)second)[index] = narrow(weight * other + rest * own);                             \
    }

void stki_blend_pair(void *first, void *second, size_t count, stk_dtype dtype, float weight)
{
    const float rest = 1 - weight;
    if (dtype == STK_F32) {
        BLEND(float, +, +)
    } else if (dtype == STK_F16) {
        BLEND(uint16_t, from_f16, stki_f16_from_float)
    } else if (dtype == STK_BF16) {
        BLEND(uint16_t, from_bf16, stki_bf16_from_float)
    } else {
        BLEND(uint8_t, (float), to_u8)
    }
}

void stki_swap_bytes(unsigned char *restrict first, unsigned char *restrict second, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        unsigned char byte = first[index];
        first[index] = second[index];
        second[index] = byte;
    }
}
