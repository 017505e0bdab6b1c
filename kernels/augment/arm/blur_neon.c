#include "kernels/augment/arm/arm.h"
#include "kernels/image/arm/vector.h"

/* Several vectors of results share the loads of each tap's weight and lines. */
enum {
    PARTS = 4,
    BLOCK = PARTS * WORDS
};

INLINE int16x8_t weigh_pair(stki_blur blur, ptrdiff_t tap, size_t at, size_t part)
{
    const int16_t *before = blur.lines[-tap] + at;
    const int16_t *after = blur.lines[tap] + at;
    return vqrdmulhq_n_s16(vld1q_s16(before + part * WORDS) + vld1q_s16(after + part * WORDS),
                           blur.weights[tap]);
}

INLINE void blur_block(int16x8_t sums[PARTS], stki_blur blur, size_t at)
{
    UNROLL
    for (size_t part = 0; part < PARTS; part++) {
        sums[part] = weigh_pair(blur, 0, at, part);
    }
    for (ptrdiff_t tap = 1; tap <= blur.radius; tap++) {
        UNROLL
        for (size_t part = 0; part < PARTS; part++) {
            sums[part] += weigh_pair(blur, tap, at, part);
        }
    }
}

void stki_blur_first_neon(int16_t *target, size_t count, const stki_blur *blur)
{
    if (count < BLOCK) {
        stki_blur_first_c(target, count, blur);
        return;
    }
    const stki_blur own = *blur;
    for (size_t next = 0; next < count; next += BLOCK) {
        size_t at = block_start(next, BLOCK, count);
        int16x8_t sums[PARTS];
        blur_block(sums, own, at);
        UNROLL
        for (size_t part = 0; part < PARTS; part++) {
            vst1q_s16(target + at + part * WORDS, sums[part]);
        }
    }
}

void stki_blur_second_neon(uint8_t *target, size_t count, const stki_blur *blur)
{
    if (count < BLOCK) {
        stki_blur_second_c(target, count, blur);
        return;
    }
    const stki_blur own = *blur;
    for (size_t next = 0; next < count; next += BLOCK) {
        size_t at = block_start(next, BLOCK, count);
        int16x8_t sums[PARTS];
        blur_block(sums, own, at);
        UNROLL
        for (size_t part = 0; part < PARTS; part += 2) {
            uint8x8_t low = vqrshrun_n_s16(sums[part], STKI_BLUR_FRACTION_BITS);
            vst1q_u8(target + at + part * WORDS,
                     vqrshrun_high_n_s16(low, sums[part + 1], STKI_BLUR_FRACTION_BITS));
        }
    }
}
