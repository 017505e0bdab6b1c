#include "lib/train/net/numbers.h"

#include "lib/base/element.h"

double stki_number_at(const stki_field *field, int64_t index)
{
    return (double)stki_element_load(field->data, (size_t)index, field->dtype);
}

/* A loop for each type, so that the compiler can use vectors. */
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
        CONVERT(STK_U8, uint8_t, )
        CONVERT(STK_BOOL, unsigned char, )
        CONVERT(STK_I8, int8_t, )
        CONVERT(STK_U16, uint16_t, )
        CONVERT(STK_I16, int16_t, )
        CONVERT(STK_U32, uint32_t, )
        CONVERT(STK_I32, int32_t, )
        CONVERT(STK_U64, uint64_t, )
        CONVERT(STK_I64, int64_t, )
        CONVERT(STK_F16, uint16_t, stki_float_from_f16)
        CONVERT(STK_BF16, uint16_t, stki_float_from_bf16)
        CONVERT(STK_F32, float, )
        CONVERT(STK_F64, double, )
    default:
        break;
    }
}
