#include "lib/train/net/numbers.h"

#include <string.h>

static float from_bits(uint32_t bits)
{
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static float from_bf16(uint16_t bits)
{
    return from_bits((uint32_t)bits << 16);
}

static float from_f16(uint16_t bits)
{
    const uint32_t smallest_normal = 0x400;
    const uint32_t infinity = 0x7c00;
    const uint32_t bias_difference = (127 - 15) << 23;
    uint32_t magnitude = bits & 0x7fffU;
    /* Twice the difference takes the highest exponent of one type to that of the other. */
    uint32_t widened = (magnitude << 13) + bias_difference * (magnitude >= infinity ? 2 : 1);
    float size = magnitude < smallest_normal ? (float)magnitude * 0x1p-24F : from_bits(widened);
    return bits >> 15 ? -size : size;
}

/* Each type, with what it is stored as and the function, if any, that decodes that. */
#define EACH_TYPE(DO)                                                                              \
    DO(STK_U8, uint8_t, )                                                                          \
    DO(STK_BOOL, unsigned char, )                                                                  \
    DO(STK_I8, int8_t, )                                                                           \
    DO(STK_U16, uint16_t, )                                                                        \
    DO(STK_I16, int16_t, )                                                                         \
    DO(STK_U32, uint32_t, )                                                                        \
    DO(STK_I32, int32_t, )                                                                         \
    DO(STK_U64, uint64_t, )                                                                        \
    DO(STK_I64, int64_t, )                                                                         \
    DO(STK_F16, uint16_t, from_f16)                                                                \
    DO(STK_BF16, uint16_t, from_bf16)                                                              \
    DO(STK_F32, float, )                                                                           \
    DO(STK_F64, double, )

double stki_number_at(const stki_field *field, int64_t index)
{
#define READ(dtype, stored, decode)                                                                \
    case dtype:                                                                                    \
        return (double)decode(((const stored *)field->data)[index]);
    switch (field->dtype) {
        EACH_TYPE(READ)
    default:
        return 0;
    }
}

void stki_numbers_to_floats(const stki_field *field, int64_t first, int64_t count, float *floats)
{
    const void *data = field->data;
#define CONVERT(dtype, stored, decode)                                                             \
    case dtype:                                                                                    \
        for (int64_t index = 0; index < count; index++) {                                          \
            floats[index] = (float)decode(((const stored *)data)[first + index]);                  \
        }                                                                                          \
        break;
    switch (field->dtype) {
        EACH_TYPE(CONVERT)
    default:
        break;
    }
}
