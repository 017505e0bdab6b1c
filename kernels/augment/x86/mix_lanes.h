/* Noise and the blending of two rows, at either width of vector. */
#ifndef STOKER_KERNELS_AUGMENT_X86_MIX_LANES_H
#define STOKER_KERNELS_AUGMENT_X86_MIX_LANES_H

#include "kernels/augment/noise.h"
#include "kernels/augment/x86/vector.h"
#include "kernels/image/blend.h"
#include "lib/base/half.h"

/* The compiler puts this loop into vectors by itself. */
KERNEL void noise(float *target, size_t count, uint32_t key, uint32_t first, uint32_t step)
{
    for (size_t index = 0; index < count; index++) {
        target[index] = stki_noise(key, first + (uint32_t)index * step);
    }
}

/* Elements `at` and onwards. */
HELPER floats load_elements(const void *row, size_t at, stk_dtype dtype)
{
    if (dtype == STK_F32) {
        return (floats)load((const float *)row + at);
    }
    half_vector halves = load_half((const uint16_t *)row + at);
    return dtype == STK_F16 ? V(cvtph_ps)(halves)
                            : (floats)V(slli_epi32)(V(cvtepu16_epi32)(halves), 16);
}

/* None may be a NaN. */
HELPER void store_elements(void *row, size_t at, floats values, stk_dtype dtype)
{
    vector bits = (vector)values;
    if (dtype == STK_F32) {
        store((float *)row + at, bits);
    } else if (dtype == STK_F16) {
        half_vector halves = to_f16(values);
        memcpy((uint16_t *)row + at, &halves, sizeof halves);
    } else {
        vector odd = V(srli_epi32)(bits, 16) & V(set1_epi32)(1);
        bits = V(srli_epi32)(V(add_epi32)(bits, V(add_epi32)(odd, V(set1_epi32)(INT16_MAX))), 16);
        bits = put_in_order(V(packus_epi32)(bits, bits));
        memcpy((uint16_t *)row + at, &bits, sizeof(half_vector));
    }
}

HELPER bool has_nan(floats values)
{
    integers magnitudes = (integers)values & (int32_t)STKI_F32_MAGNITUDE;
    return top_bits((vector)(magnitudes > (int32_t)STKI_F32_INFINITY)) != 0;
}

/* From the first NaN on it leaves the work to the reference, whose conversions differ there. */
HELPER void blend_as(void *first, void *second, size_t count, stk_dtype dtype, float weight)
{
    const float rest = 1 - weight;
    size_t at = 0;
    for (; at + FLOATS <= count; at += FLOATS) {
        floats own = load_elements(first, at, dtype);
        floats other = load_elements(second, at, dtype);
        floats for_first = weight * own + rest * other;
        floats for_second = weight * other + rest * own;
        if (has_nan(for_first + for_second)) {
            break;
        }
        store_elements(first, at, for_first, dtype);
        store_elements(second, at, for_second, dtype);
    }
    size_t done = at * stk_dtype_size(dtype);
    stki_blend_pair((char *)first + done, (char *)second + done, count - at, dtype, weight);
}

KERNEL void blend(void *first, void *second, size_t count, stk_dtype dtype, float weight)
{
    if (dtype == STK_F32) {
        blend_as(first, second, count, STK_F32, weight);
    } else if (dtype == STK_F16) {
        blend_as(first, second, count, STK_F16, weight);
    } else if (dtype == STK_BF16) {
        blend_as(first, second, count, STK_BF16, weight);
    } else {
        stki_blend_pair(first, second, count, dtype, weight);
    }
}

#endif
