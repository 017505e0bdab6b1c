#include "kernels/image/blend.h"

#include "lib/base/half.h"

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
        BLEND(uint16_t, stki_float_from_f16, stki_f16_from_float)
    } else if (dtype == STK_BF16) {
        BLEND(uint16_t, stki_float_from_bf16, stki_bf16_from_float)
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
