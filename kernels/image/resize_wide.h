/* The loops that resize u16 and f32 pixels, in single precision. The reference and the variants
 * compile these same loops, each for its own vectors. Every sum takes its taps in the same order.
 */
#ifndef STOKER_KERNELS_IMAGE_RESIZE_WIDE_H
#define STOKER_KERNELS_IMAGE_RESIZE_WIDE_H

#include "kernels/image/kernels.h"

#define STKI_WIDE_INLINE static inline __attribute__((always_inline))

STKI_WIDE_INLINE float stki_wide_load(const void *source, size_t index, stk_dtype type)
{
    return type == STK_U16 ? (float)((const uint16_t *)source)[index]
                           : ((const float *)source)[index];
}

STKI_WIDE_INLINE void stki_wide_store(void *target, size_t index, float sum, stk_dtype type)
{
    if (type == STK_U16) {
        int32_t whole = (int32_t)(sum + 0.5F);
        whole = whole < 0 ? 0 : whole;
        ((uint16_t *)target)[index] = (uint16_t)(whole > UINT16_MAX ? UINT16_MAX : whole);
    } else {
        ((float *)target)[index] = sum;
    }
}

/* The source pixel that a fraction of `output` belongs to. */
STKI_WIDE_INLINE size_t stki_wide_pixel(const stki_filter *filter, size_t output, int32_t tap)
{
    int32_t offset = filter->runs_backward ? filter->taps[output] - 1 - tap : tap;
    return (size_t)filter->starts[output] + (size_t)offset;
}

/* The sum for one `output`, of values that lie `stride` apart. */
STKI_WIDE_INLINE float stki_wide_sum(const void *source, size_t stride, const stki_filter *filter,
                                     size_t output, stk_dtype type)
{
    const float *fractions = filter->fractions + output * filter->stride;
    float sum = 0;
    for (int32_t tap = 0; tap < filter->taps[output]; tap++) {
        sum += fractions[tap] *
               stki_wide_load(source, stki_wide_pixel(filter, output, tap) * stride, type);
    }
    return sum;
}

#endif
