/* Smoothing and blurring, at either width of vector. */
#ifndef STOKER_KERNELS_AUGMENT_X86_NEIGHBORS_LANES_H
#define STOKER_KERNELS_AUGMENT_X86_NEIGHBORS_LANES_H

#include "kernels/augment/x86/vector.h"

HELPER words load_as_words(const uint8_t *bytes)
{
    return (words)V(cvtepu8_epi16)(load_half(bytes));
}

HELPER void store_as_bytes(uint8_t *target, vector first, vector second)
{
    store(target, put_in_order(V(packus_epi16)(first, second)));
}

HELPER vector smoothed(const uint8_t *source, ptrdiff_t step, ptrdiff_t stride)
{
    /* Multiplying by this divides exactly, for sums as small as these. */
    const int16_t reciprocal = UINT16_MAX / STKI_SMOOTH_TOTAL + 1;
    words sum = load_as_words(source) * (STKI_SMOOTH_CENTER - 1) + STKI_SMOOTH_TOTAL / 2;
    UNROLL
    for (ptrdiff_t row = -1; row <= 1; row++) {
        const uint8_t *middle = source + row * stride;
        sum += load_as_words(middle - step) + load_as_words(middle) + load_as_words(middle + step);
    }
    return V(mulhi_epu16)((vector)sum, V(set1_epi16)(reciprocal));
}

KERNEL void smooth(uint8_t *target, const uint8_t *source, size_t count, ptrdiff_t step,
                   ptrdiff_t stride)
{
    if (count < BYTES) {
        stki_smooth_c(target, source, count, step, stride);
        return;
    }
    for (size_t next = 0; next < count; next += BYTES) {
        size_t at = block_start(next, BYTES, count);
        store_as_bytes(target + at, smoothed(source + at, step, stride),
                       smoothed(source + at + WORDS, step, stride));
    }
}

KERNEL void widen(int16_t *target, const uint8_t *source, size_t count)
{
    if (count < WORDS) {
        stki_widen_c(target, source, count);
        return;
    }
    for (size_t next = 0; next < count; next += WORDS) {
        size_t at = block_start(next, WORDS, count);
        store(target + at, (vector)(load_as_words(source + at) << STKI_BLUR_FRACTION_BITS));
    }
}

/* Two vectors of results, which share the loads of each tap's weight and lines. */
HELPER void blur_block(vector sums[2], stki_blur blur, size_t at)
{
    UNROLL
    for (int part = 0; part < 2; part++) {
        vector center = load(blur.lines[0] + at + part * WORDS);
        sums[part] = V(mulhrs_epi16)(V(add_epi16)(center, center), V(set1_epi16)(blur.weights[0]));
    }
    for (ptrdiff_t tap = 1; tap <= blur.radius; tap++) {
        vector weight = V(set1_epi16)(blur.weights[tap]);
        UNROLL
        for (int part = 0; part < 2; part++) {
            vector pair = V(add_epi16)(load(blur.lines[-tap] + at + part * WORDS),
                                       load(blur.lines[tap] + at + part * WORDS));
            sums[part] = V(add_epi16)(sums[part], V(mulhrs_epi16)(pair, weight));
        }
    }
}

KERNEL void blur_first(int16_t *target, size_t count, const stki_blur *blur)
{
    if (count < BYTES) {
        stki_blur_first_c(target, count, blur);
        return;
    }
    const stki_blur own = *blur;
    for (size_t next = 0; next < count; next += BYTES) {
        size_t at = block_start(next, BYTES, count);
        vector sums[2];
        blur_block(sums, own, at);
        store(target + at, sums[0]);
        store(target + at + WORDS, sums[1]);
    }
}

KERNEL void blur_second(uint8_t *target, size_t count, const stki_blur *blur)
{
    if (count < BYTES) {
        stki_blur_second_c(target, count, blur);
        return;
    }
    const stki_blur own = *blur;
    const vector scale = V(set1_epi16)(1 << (STKI_BLUR_WEIGHT_BITS - STKI_BLUR_FRACTION_BITS));
    for (size_t next = 0; next < count; next += BYTES) {
        size_t at = block_start(next, BYTES, count);
        vector sums[2];
        blur_block(sums, own, at);
        store_as_bytes(target + at, V(mulhrs_epi16)(sums[0], scale),
                       V(mulhrs_epi16)(sums[1], scale));
    }
}

#endif
