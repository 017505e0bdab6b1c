#include "kernels/image/kernels.h"
#include "lib/base/half.h"

static float load(const void *source, size_t index, stk_dtype type)
{
    if (type == STK_U8) {
        return (float)((const uint8_t *)source)[index];
    }
    return type == STK_U16 ? (float)((const uint16_t *)source)[index]
                           : ((const float *)source)[index];
}

static void store(void *target, size_t index, stk_dtype type, float value)
{
    if (type == STK_F32) {
        ((float *)target)[index] = value;
    } else if (type == STK_F16) {
        ((uint16_t *)target)[index] = stki_f16_from_float(value);
    } else {
        ((uint16_t *)target)[index] = stki_bf16_from_float(value);
    }
}

void stki_normalize_c(void *target, const void *source, size_t count, const stki_scaling *scaling)
{
    size_t phase = 0;
    for (size_t index = 0; index < count; index++) {
        float value = load(source, index, scaling->source_type);
        float mean = scaling->mean_image ? scaling->mean_image[index] : scaling->mean[phase];
        store(target, index, scaling->target_type, (value - mean) * scaling->scale[phase]);
        phase = phase + 1 == scaling->period ? 0 : phase + 1;
    }
}

void stki_gather_c(void *target, const stki_gather *gather)
{
    size_t index = 0;
    for (int32_t y = 0; y < gather->height; y++) {
        for (int32_t x = -gather->before; x < gather->width - gather->before; x++) {
            bool is_inside = x >= 0 && x < gather->count;
            float value = is_inside ? (float)gather->rows[y][gather->first + x * gather->step] : 0;
            store(target, index++, gather->target_type, (value - gather->mean) * gather->scale);
        }
    }
}
