/* Upsampling and colour conversion. */
#include "kernels/image/arm/vector.h"
#include "kernels/jpeg/arm/arm.h"
#include "kernels/jpeg/color_factors.h"

/* 3 x `near` + `far` + `bias` */
INLINE uint16x8_t blend_rows(const uint8_t *near, const uint8_t *far, uint16x8_t bias, int half)
{
    const uint8x16_t three = vdupq_n_u8(3);
    uint16x8_t sum = vaddw_u8(bias, half_of(vld1q_u8(far), half));
    return half ? vmlal_high_u8(sum, vld1q_u8(near), three)
                : vmlal_u8(sum, vget_low_u8(vld1q_u8(near)), vget_low_u8(three));
}

void stki_upsample_h2_neon(uint8_t *target, const uint8_t *near, const uint8_t *far, size_t count,
                           int left_bias, int right_bias)
{
    const uint16x8_t none = vdupq_n_u16(0);
    const uint16x8_t biases[] = {vdupq_n_u16((uint16_t)left_bias),
                                 vdupq_n_u16((uint16_t)right_bias)};
    for (size_t x = 0; x < count; x += BYTES) {
        uint8x16x2_t results;
        UNROLL
        for (ptrdiff_t side = 0; side < 2; side++) {
            ptrdiff_t beside = (ptrdiff_t)x + 2 * side - 1;
            uint16x8_t sums[2];
            UNROLL
            for (int half = 0; half < 2; half++) {
                sums[half] =
                    vmlaq_n_u16(blend_rows(near + beside, far + beside, biases[side], half),
                                blend_rows(near + x, far + x, none, half), 3);
            }
            results.val[side] = vshrn_high_n_u16(vshrn_n_u16(sums[0], 4), sums[1], 4);
        }
        vst2q_u8(target + 2 * x, results);
    }
}

INLINE int16x8_t centered(const uint8_t *chroma, int half)
{
    return vreinterpretq_s16_u16(vsubl_u8(half_of(vld1q_u8(chroma), half), vdup_n_u8(CENTER)));
}

INLINE int16x8_t green_part(int16x8_t cb, int16x8_t cr)
{
    int32x4_t low =
        vmlal_n_s16(vmull_n_s16(vget_low_s16(cb), GREEN_FROM_CB), vget_low_s16(cr), GREEN_FROM_CR);
    int32x4_t high = vmlal_high_n_s16(vmull_high_n_s16(cb, GREEN_FROM_CB), cr, GREEN_FROM_CR);
    return vrshrn_high_n_s32(vrshrn_n_s32(low, 16), high, 16);
}

INLINE void convert(uint8_t *pixels, const uint8_t *const planes[3], size_t x)
{
    int16x8_t colors[3][2];
    UNROLL
    for (int half = 0; half < 2; half++) {
        int16x8_t luma = words_of(vld1q_u8(planes[0] + x), half);
        int16x8_t cb = centered(planes[1] + x, half);
        int16x8_t cr = centered(planes[2] + x, half);
        colors[0][half] = luma + cr + vqrdmulhq_n_s16(cr, RED_FROM_CR);
        colors[1][half] = luma - cr + green_part(cb, cr);
        colors[2][half] = luma + cb + cb + vqrdmulhq_n_s16(cb, BLUE_FROM_CB);
    }
    uint8x16x3_t bytes;
    UNROLL
    for (size_t channel = 0; channel < 3; channel++) {
        bytes.val[channel] = clamp_to_bytes(colors[channel][0], colors[channel][1]);
    }
    vst3q_u8(pixels + 3 * x, bytes);
}

void stki_ycc_to_rgb_neon(uint8_t *pixels, const uint8_t *const planes[3], size_t count)
{
    if (count < BYTES) {
        stki_ycc_to_rgb_c(pixels, planes, count);
        return;
    }
    const uint8_t *const own[] = {planes[0], planes[1], planes[2]};
    for (size_t x = 0; x < count - BYTES; x += BYTES) {
        convert(pixels, own, x);
    }
    convert(pixels, own, count - BYTES);
}
