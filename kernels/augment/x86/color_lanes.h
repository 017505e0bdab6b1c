/* Changes of value and colour, at either width of vector. */
#ifndef STOKER_KERNELS_AUGMENT_X86_COLOR_LANES_H
#define STOKER_KERNELS_AUGMENT_X86_COLOR_LANES_H

#include <math.h>

#include "kernels/augment/x86/vector.h"

/* ---- Tables and statistics ---- */

typedef struct tally {
    vector sums;
    vector least;
    vector greatest;
} tally;

HELPER tally start_tally(const stki_summary *summary)
{
    return (tally){.least = V(set1_epi8)((char)summary->least),
                   .greatest = V(set1_epi8)((char)summary->greatest)};
}

HELPER void add_to_tally(tally *so_far, vector values)
{
    so_far->sums = V(add_epi64)(so_far->sums, V(sad_epu8)(values, (vector){0}));
    so_far->least = V(min_epu8)(so_far->least, values);
    so_far->greatest = V(max_epu8)(so_far->greatest, values);
}

HELPER void end_tally(stki_summary *summary, tally done)
{
    int64_t sums[BYTES / sizeof(int64_t)];
    uint8_t least[BYTES];
    uint8_t greatest[BYTES];
    store(sums, done.sums);
    store(least, done.least);
    store(greatest, done.greatest);
    stki_summary whole = *summary;
    for (size_t index = 0; index < BYTES / sizeof(int64_t); index++) {
        whole.sum += sums[index];
    }
    for (size_t index = 0; index < BYTES; index++) {
        whole.least = least[index] < whole.least ? least[index] : whole.least;
        whole.greatest = greatest[index] > whole.greatest ? greatest[index] : whole.greatest;
    }
    *summary = whole;
}

KERNEL void summarize(stki_summary *summary, const uint8_t *values, size_t count)
{
    tally so_far = start_tally(summary);
    size_t at = 0;
    for (; at + BYTES <= count; at += BYTES) {
        add_to_tally(&so_far, load(values + at));
    }
    end_tally(summary, so_far);
    stki_summarize_c(summary, values + at, count - at);
}

KERNEL void look_up(stki_summary *summary, uint8_t *values, size_t count,
                    const uint8_t table[STKI_LEVELS])
{
    vector_table prepared;
    prepare_table(&prepared, table);
    tally so_far = start_tally(summary);
    size_t at = 0;
    for (; at + BYTES <= count; at += BYTES) {
        vector entries = entries_of(&prepared, load(values + at));
        store(values + at, entries);
        add_to_tally(&so_far, entries);
    }
    end_tally(summary, so_far);
    stki_look_up_c(summary, values + at, count - at, table);
}

/* ---- Moving to and from grey ---- */

typedef struct colors {
    vector of[STKI_RGB];
} colors;

/* A copy of the pointers, which a store of bytes cannot be taken to change. */
typedef struct plane_list {
    uint8_t *of[STKI_RGB];
} plane_list;

HELPER plane_list planes_from(uint8_t *const planes[STKI_RGB], size_t at)
{
    return (plane_list){{planes[0] + at, planes[1] + at, planes[2] + at}};
}

HELPER colors load_colors(plane_list planes, size_t at)
{
    return (colors){{load(planes.of[0] + at), load(planes.of[1] + at), load(planes.of[2] + at)}};
}

/* Green's weight may not fit a signed word, so it is shared between two pairs. */
HELPER vector weigh_colors(colors pixels, int quarter, int red, int green, int blue)
{
    vector greens = words_of(pixels.of[1], quarter / 2);
    vector with_red = pairs_of(words_of(pixels.of[0], quarter / 2), greens, quarter % 2);
    vector with_blue = pairs_of(words_of(pixels.of[2], quarter / 2), greens, quarter % 2);
    return V(add_epi32)(V(madd_epi16)(with_red, factors(red, green / 2)),
                        V(madd_epi16)(with_blue, factors(blue, green - green / 2)));
}

KERNEL void grey(uint8_t *target, uint8_t *const planes[STKI_RGB], size_t count)
{
    const plane_list own = planes_from(planes, 0);
    const vector half = V(set1_epi32)(1 << (STKI_GREY_BITS - 1));
    size_t at = 0;
    for (; at + BYTES <= count; at += BYTES) {
        colors pixels = load_colors(own, at);
        vector greys[4];
        UNROLL
        for (int quarter = 0; quarter < 4; quarter++) {
            vector sum =
                weigh_colors(pixels, quarter, STKI_RED_WEIGHT, STKI_GREEN_WEIGHT, STKI_BLUE_WEIGHT);
            greys[quarter] = V(srli_epi32)(V(add_epi32)(sum, half), STKI_GREY_BITS);
        }
        store(target + at, pack_quarters(greys));
    }
    const plane_list rest = planes_from(planes, at);
    stki_grey_c(target + at, rest.of, count - at);
}

HELPER floats move_from(floats origins, vector bytes, int quarter, float factor)
{
    return origins + factor * (V(cvtepi32_ps)(quarter_of(bytes, quarter)) - origins);
}

KERNEL void enhance(uint8_t *values, const uint8_t *bases, size_t count, float factor)
{
    size_t at = 0;
    for (; at + BYTES <= count; at += BYTES) {
        vector moved[4];
        UNROLL
        for (int quarter = 0; quarter < 4; quarter++) {
            floats origins = V(cvtepi32_ps)(quarter_of(load(bases + at), quarter));
            moved[quarter] =
                V(cvttps_epi32)(move_from(origins, load(values + at), quarter, factor));
        }
        store(values + at, pack_quarters(moved));
    }
    stki_enhance_c(values + at, bases + at, count - at, factor);
}

KERNEL void saturate(uint8_t *const planes[STKI_RGB], size_t count, float amount)
{
    const plane_list own = planes_from(planes, 0);
    size_t at = 0;
    for (; at + BYTES <= count; at += BYTES) {
        colors pixels = load_colors(own, at);
        vector moved[STKI_RGB][4];
        UNROLL
        for (int quarter = 0; quarter < 4; quarter++) {
            floats levels[STKI_RGB];
            UNROLL
            for (int channel = 0; channel < STKI_RGB; channel++) {
                levels[channel] = V(cvtepi32_ps)(quarter_of(pixels.of[channel], quarter));
            }
            /* The sum is a whole number below 2^24, and so is exact. */
            floats greys = (levels[0] * (float)STKI_RED_PART + levels[1] * (float)STKI_GREEN_PART +
                            levels[2] * (float)STKI_BLUE_PART) /
                           (float)STKI_ALL_PARTS;
            UNROLL
            for (int channel = 0; channel < STKI_RGB; channel++) {
                moved[channel][quarter] =
                    V(cvttps_epi32)(move_from(greys, pixels.of[channel], quarter, amount) + 0.5F);
            }
        }
        UNROLL
        for (int channel = 0; channel < STKI_RGB; channel++) {
            store(own.of[channel] + at, pack_quarters(moved[channel]));
        }
    }
    const plane_list rest = planes_from(planes, at);
    stki_saturate_c(rest.of, count - at, amount);
}

/* ---- Hue ----
 *
 * The reference works in floats, but only one number in it is not whole: the shift, 6 * chroma *
 * amount. Each result is a whole number, plus or minus the shift or neither, so rounding the shift
 * first gives the same result, and all else fits in words. That fails only if the shift is so near
 * to a half that the reference's own errors decide. About one pixel in a thousand is, and goes to
 * the reference. */

enum {
    SHIFT_BITS = 16,
    /* In units of the last of those bits, the reference's errors add up to less than this. */
    REFERENCE_ERROR = 20
};

HELPER vector channel_at(vector distance, vector top, vector chroma, vector full_turn)
{
    distance = V(abs_epi16)(distance);
    distance = V(min_epi16)(distance, V(abs_epi16)(V(sub_epi16)(full_turn, distance)));
    return V(sub_epi16)(top, V(min_epi16)(V(subs_epu16)(distance, chroma), chroma));
}

/* Turns pixels that are held as words. `sixths` is 6 * amount with SHIFT_BITS of fraction. Gives a
 * negative word for each pixel whose rounding is in doubt. */
HELPER vector turn_words(colors *pixels, int32_t sixths)
{
    const words red = (words)pixels->of[0];
    const words green = (words)pixels->of[1];
    const words blue = (words)pixels->of[2];
    vector top = V(max_epi16)((vector)red, V(max_epi16)((vector)green, (vector)blue));
    vector bottom = V(min_epi16)((vector)red, V(min_epi16)((vector)green, (vector)blue));
    vector chroma = V(sub_epi16)(top, bottom);
    words third = (words)chroma + (words)chroma;
    vector if_not_red = choose((vector)((words)top == green), (vector)(third + blue - red),
                               (vector)(third + third + red - green));
    words hue = (words)choose((vector)((words)top == red), (vector)(green - blue), if_not_red);

    const vector fraction_factor = V(set1_epi16)((int16_t)sixths);
    vector fraction = V(mullo_epi16)(chroma, fraction_factor);
    hue += (words)V(mullo_epi16)(chroma, V(set1_epi16)((int16_t)(sixths >> SHIFT_BITS))) +
           (words)V(mulhi_epu16)(chroma, fraction_factor) +
           (words)V(srli_epi16)(fraction, SHIFT_BITS - 1);
    vector full_turn = V(mullo_epi16)(chroma, V(set1_epi16)(6));
    UNROLL
    for (int channel = 0; channel < STKI_RGB; channel++) {
        pixels->of[channel] = channel_at((vector)hue, top, chroma, full_turn);
        hue -= third;
    }
    /* `sixths` is off by up to half a unit, which the chroma multiplies. */
    vector error = V(add_epi16)(V(srli_epi16)(chroma, 1), V(set1_epi16)(REFERENCE_ERROR));
    return V(sub_epi16)(V(abs_epi16)(fraction ^ V(set1_epi16)(INT16_MIN)), error);
}

/* Does the pixels in `doubts` again, from their values before. */
HELPER void settle_doubts(plane_list block, const colors *before, uint64_t doubts, float amount)
{
    for (; doubts; doubts &= doubts - 1) {
        size_t index = (size_t)__builtin_ctzll(doubts);
        const plane_list pixel = planes_from(block.of, index);
        for (int channel = 0; channel < STKI_RGB; channel++) {
            *pixel.of[channel] = ((const uint8_t *)&before->of[channel])[index];
        }
        stki_turn_hue_c(pixel.of, 1, amount);
    }
}

KERNEL void turn_hue(uint8_t *const planes[STKI_RGB], size_t count, float amount)
{
    const plane_list own = planes_from(planes, 0);
    const int32_t sixths = (int32_t)lround(6.0 * amount * (1 << SHIFT_BITS));
    size_t at = 0;
    for (; at + BYTES <= count; at += BYTES) {
        const colors pixels = load_colors(own, at);
        colors halves[2];
        vector doubts[2];
        UNROLL
        for (int half = 0; half < 2; half++) {
            halves[half] = (colors){{words_of(pixels.of[0], half), words_of(pixels.of[1], half),
                                     words_of(pixels.of[2], half)}};
            doubts[half] = turn_words(&halves[half], sixths);
        }
        UNROLL
        for (int channel = 0; channel < STKI_RGB; channel++) {
            store(own.of[channel] + at,
                  V(packus_epi16)(halves[0].of[channel], halves[1].of[channel]));
        }
        settle_doubts(planes_from(own.of, at), &pixels,
                      top_bits(V(packs_epi16)(doubts[0], doubts[1])), amount);
    }
    const plane_list rest = planes_from(planes, at);
    stki_turn_hue_c(rest.of, count - at, amount);
}

#endif
