/* Loads and stores of eight floats in any of the element types, rounded as lib/base/half.h does. */
#ifndef STOKER_KERNELS_IMAGE_ARM_FLOATS_H
#define STOKER_KERNELS_IMAGE_ARM_FLOATS_H

#include <stoker/core.h>

#include "kernels/image/arm/vector.h"

typedef struct eight {
    float32x4_t of[2];
} eight;

/* Elements `at` and onwards. */
INLINE eight load_eight(const void *source, size_t at, stk_dtype type)
{
    if (type == STK_F32) {
        const float *values = (const float *)source + at;
        return (eight){{vld1q_f32(values), vld1q_f32(values + FLOATS)}};
    }
    if (type == STK_U8) {
        uint8x16_t bytes = vcombine_u8(vld1_u8((const uint8_t *)source + at), vdup_n_u8(0));
        return (eight){{floats_of(bytes, 0), floats_of(bytes, 1)}};
    }
    uint16x8_t words = vld1q_u16((const uint16_t *)source + at);
    if (type == STK_F16) {
        float16x8_t halves = vreinterpretq_f16_u16(words);
        return (eight){{vcvt_f32_f16(vget_low_f16(halves)), vcvt_high_f32_f16(halves)}};
    }
    if (type == STK_BF16) {
        return (eight){{vreinterpretq_f32_u32(vshll_n_u16(vget_low_u16(words), 16)),
                        vreinterpretq_f32_u32(vshll_high_n_u16(words, 16))}};
    }
    return (eight){
        {vcvtq_f32_u32(vmovl_u16(vget_low_u16(words))), vcvtq_f32_u32(vmovl_high_u16(words))}};
}

INLINE uint16x8_t are_numbers(eight values)
{
    return vuzp1q_u16(vreinterpretq_u16_u32(vceqq_f32(values.of[0], values.of[0])),
                      vreinterpretq_u16_u32(vceqq_f32(values.of[1], values.of[1])));
}

/* The instruction keeps a NaN's payload, and the reference does not. */
INLINE uint16x8_t to_f16(eight values, bool may_be_nan)
{
    const uint16x8_t payload = vdupq_n_u16(0x1ff);
    uint16x8_t bits =
        vreinterpretq_u16_f16(vcvt_high_f16_f32(vcvt_f16_f32(values.of[0]), values.of[1]));
    return may_be_nan ? bits & ~(payload & ~are_numbers(values)) : bits;
}

INLINE uint16x8_t to_bf16(eight values, bool may_be_nan)
{
    uint16x8_t first = vreinterpretq_u16_f32(values.of[0]);
    uint16x8_t second = vreinterpretq_u16_f32(values.of[1]);
    uint16x8_t kept = vuzp2q_u16(first, second);
    /* The lowest bit that is kept decides a tie. */
    uint16x8_t goes_up = vcgtq_u16(vuzp1q_u16(first, second) | (kept & 1), vdupq_n_u16(0x8000));
    return kept - (may_be_nan ? goes_up & are_numbers(values) : goes_up);
}

/* The values must be results of arithmetic, so that any NaN is quiet. */
INLINE void store_eight(void *target, size_t at, eight values, stk_dtype type, bool may_be_nan)
{
    if (type == STK_F32) {
        vst1q_f32((float *)target + at, values.of[0]);
        vst1q_f32((float *)target + at + FLOATS, values.of[1]);
    } else {
        vst1q_u16((uint16_t *)target + at,
                  type == STK_F16 ? to_f16(values, may_be_nan) : to_bf16(values, may_be_nan));
    }
}

#endif
