#include "kernels/image/kernels.h"
#include "lib/base/arith.h"

/* A cubic's weights can be negative, which takes the sum beyond either end. */
static uint8_t weighted_sum(const uint8_t *source, size_t step, const int16_t *weights, size_t taps)
{
    int32_t sum = STKI_WEIGHT_ONE / 2;
    for (size_t tap = 0; tap < taps; tap++) {
        sum += weights[tap] * source[tap * step];
    }
    return (uint8_t)stki_min(stki_max(sum, 0) >> STKI_WEIGHT_BITS, UINT8_MAX);
}

void stki_resize_vertical_c(uint8_t *target, const uint8_t *source, size_t stride, size_t size,
                            const int16_t *weights, size_t taps)
{
    for (size_t index = 0; index < size; index++) {
        target[index] = weighted_sum(source + index, stride, weights, taps);
    }
}

void stki_resize_horizontal_c(uint8_t *const targets[2], const uint8_t *const sources[2],
                              const stki_filter *filter, size_t channels)
{
    for (size_t row = 0; row < 2; row++) {
        for (size_t x = 0; x < filter->count; x++) {
            const uint8_t *first = sources[row] + (size_t)filter->starts[x] * channels;
            const int16_t *weights = filter->weights + x * filter->stride;
            for (size_t channel = 0; channel < channels; channel++) {
                targets[row][x * channels + channel] =
                    weighted_sum(first + channel, channels, weights, (size_t)filter->taps[x]);
            }
        }
    }
}
