#include "kernels/image/half.h"
#include "kernels/image/kernels.h"

void stki_normalize_c(void *target, const void *source, size_t count, const stki_scaling *scaling)
{
    size_t phase = 0;
    for (size_t index = 0; index < count; index++) {
        float value = scaling->source_type == STK_U8 ? (float)((const uint8_t *)source)[index]
                                                     : ((const float *)source)[index];
        float mean = scaling->mean_image ? scaling->mean_image[index] : scaling->mean[phase];
        value = (value - mean) * scaling->scale[phase];
        if (scaling->target_type == STK_F32) {
            ((float *)target)[index] = value;
        } else if (scaling->target_type == STK_F16) {
            ((uint16_t *)target)[index] = stki_f16_from_float(value);
        } else {
            ((uint16_t *)target)[index] = stki_bf16_from_float(value);
        }
        phase = phase + 1 == scaling->period ? 0 : phase + 1;
    }
}
