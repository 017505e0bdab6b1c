#include "kernels/augment/arm/arm.h"
#include "kernels/image/arm/floats.h"
#include "kernels/image/blend.h"

INLINE eight mix(eight own, eight other, float weight)
{
    const float rest = 1 - weight;
    return (eight){
        {weight * own.of[0] + rest * other.of[0], weight * own.of[1] + rest * other.of[1]}};
}

INLINE void blend_as(uint16_t *first, uint16_t *second, size_t count, stk_dtype dtype, float weight)
{
    size_t at = 0;
    for (; at + WORDS <= count; at += WORDS) {
        eight own = load_eight(first, at, dtype);
        eight other = load_eight(second, at, dtype);
        store_eight(first, at, mix(own, other, weight), dtype, true);
        store_eight(second, at, mix(other, own, weight), dtype, true);
    }
    stki_blend_pair(first + at, second + at, count - at, dtype, weight);
}

/* For the other types, the compiler puts the reference into vectors by itself. */
void stki_blend_neon(void *first, void *second, size_t count, stk_dtype dtype, float weight)
{
    if (dtype == STK_F16) {
        blend_as(first, second, count, STK_F16, weight);
    } else if (dtype == STK_BF16) {
        blend_as(first, second, count, STK_BF16, weight);
    } else {
        stki_blend_pair(first, second, count, dtype, weight);
    }
}
