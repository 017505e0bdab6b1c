/* YCbCr to RGB for any width of vector. The including file defines `vector`, OP() and INLINE. */
#ifndef STOKER_KERNELS_JPEG_X86_COLOR_LANES_H
#define STOKER_KERNELS_JPEG_X86_COLOR_LANES_H

#include "kernels/jpeg/color_factors.h"

typedef struct colors {
    vector red;
    vector green;
    vector blue;
} colors;

INLINE vector green_part(vector pairs)
{
    const vector factors = OP(set1_epi32)(GREEN_FROM_CR << 16 | (uint16_t)GREEN_FROM_CB);
    vector sums = OP(add_epi32)(OP(madd_epi16)(pairs, factors), OP(set1_epi32)(1 << 15));
    return OP(srai_epi32)(sums, 16);
}

INLINE vector widen_half(vector bytes, bool high)
{
    const vector zero = OP(set1_epi8)(0);
    return high ? OP(unpackhi_epi8)(bytes, zero) : OP(unpacklo_epi8)(bytes, zero);
}

INLINE colors convert_half(vector luma, vector cb, vector cr, bool high)
{
    luma = widen_half(luma, high);
    cb = OP(sub_epi16)(widen_half(cb, high), OP(set1_epi16)(CENTER));
    cr = OP(sub_epi16)(widen_half(cr, high), OP(set1_epi16)(CENTER));
    vector red = OP(mulhrs_epi16)(cr, OP(set1_epi16)(RED_FROM_CR));
    vector green = OP(packs_epi32)(green_part(OP(unpacklo_epi16)(cb, cr)),
                                   green_part(OP(unpackhi_epi16)(cb, cr)));
    vector blue = OP(mulhrs_epi16)(cb, OP(set1_epi16)(BLUE_FROM_CB));
    return (colors){
        OP(add_epi16)(OP(add_epi16)(luma, cr), red),
        OP(add_epi16)(OP(sub_epi16)(luma, cr), green),
        OP(add_epi16)(OP(add_epi16)(luma, OP(add_epi16)(cb, cb)), blue),
    };
}

/* From bytes to bytes, in the same order. */
INLINE colors convert(vector luma, vector cb, vector cr)
{
    colors low = convert_half(luma, cb, cr, false);
    colors high = convert_half(luma, cb, cr, true);
    return (colors){OP(packus_epi16)(low.red, high.red), OP(packus_epi16)(low.green, high.green),
                    OP(packus_epi16)(low.blue, high.blue)};
}

#endif
