#include "lib/train/net/numbers.h"

#include <string.h>

#include "lib/base/half.h"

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
    DO(STK_F16, uint16_t, stki_float_from_f16)                                                     \
    DO(STK_BF16, uint16_t, stki_float_from_bf16)                                                   \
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
