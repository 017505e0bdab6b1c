/* The references for filters that weigh a value's neighbours. */
#include "kernels/augment/kernels.h"

void stki_smooth_c(uint8_t *target, const uint8_t *source, size_t count, ptrdiff_t step,
                   ptrdiff_t stride)
{
    for (size_t index = 0; index < count; index++) {
        int sum = (STKI_SMOOTH_CENTER - 1) * source[index];
        for (ptrdiff_t row = -1; row <= 1; row++) {
            const uint8_t *middle = source + index + row * stride;
            sum += middle[-step] + middle[0] + middle[step];
        }
        target[index] = (uint8_t)((sum + STKI_SMOOTH_TOTAL / 2) / STKI_SMOOTH_TOTAL);
    }
}

void stki_widen_c(int16_t *target, const uint8_t *source, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        target[index] = (int16_t)(source[index] << STKI_BLUR_FRACTION_BITS);
    }
}

/* Each product is rounded by itself, so that vectors can work in 16 bits throughout. */
static int32_t blurred(const stki_blur *blur, size_t index)
{
    int32_t sum = 0;
    for (int tap = 0; tap <= blur->radius; tap++) {
        int32_t pair = blur->lines[-tap][index] + blur->lines[tap][index];
        sum += (pair * blur->weights[tap] + (1 << (STKI_BLUR_WEIGHT_BITS - 1))) >>
               STKI_BLUR_WEIGHT_BITS;
    }
    return sum;
}

void stki_blur_first_c(int16_t *target, size_t count, const stki_blur *blur)
{
    for (size_t index = 0; index < count; index++) {
        target[index] = (int16_t)blurred(blur, index);
    }
}

void stki_blur_second_c(uint8_t *target, size_t count, const stki_blur *blur)
{
    const int32_t half = 1 << (STKI_BLUR_FRACTION_BITS - 1);
    for (size_t index = 0; index < count; index++) {
        target[index] = (uint8_t)((blurred(blur, index) + half) >> STKI_BLUR_FRACTION_BITS);
    }
}
