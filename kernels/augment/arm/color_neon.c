/* Changes of value and colour. */
#include <math.h>

#include "kernels/augment/arm/arm.h"
#include "kernels/image/arm/vector.h"

/* ---- Tables and statistics ---- */

enum {
    /* The sums of this many values fit a vector of words. */
    STRETCH = UINT16_MAX / UINT8_MAX / 2 * BYTES,
    /* One instruction looks up in this many entries. */
    PAGE = sizeof(uint8x16x4_t),
    PAGES = STKI_LEVELS / PAGE
};

INLINE uint8x16_t entries_of(const uint8x16x4_t pages[PAGES], uint8x16_t values)
{
    uint8x16_t entries = vqtbl4q_u8(pages[0], values);
    UNROLL
    for (size_t page = 1; page < PAGES; page++) {
        entries = vqtbx4q_u8(entries, pages[page], values ^ (uint8_t)(page * PAGE));
    }
    return entries;
}

/* Tallies whole vectors, and gives how many values that was. If `has_pages`, it tallies their
 * entries, which also go to `target`. */
INLINE size_t tally(stki_summary *summary, uint8_t *target, const uint8_t *values, size_t count,
                    const uint8x16x4_t *pages, bool has_pages)
{
    const size_t whole = count - count % BYTES;
    uint8x16_t least = vdupq_n_u8(summary->least);
    uint8x16_t greatest = vdupq_n_u8(summary->greatest);
    for (size_t at = 0; at < whole;) {
        uint16x8_t sums = vdupq_n_u16(0);
        for (size_t end = whole - at < STRETCH ? whole : at + STRETCH; at < end; at += BYTES) {
            uint8x16_t bytes = vld1q_u8(values + at);
            if (has_pages) {
                bytes = entries_of(pages, bytes);
                vst1q_u8(target + at, bytes);
            }
            sums = vpadalq_u8(sums, bytes);
            least = vminq_u8(least, bytes);
            greatest = vmaxq_u8(greatest, bytes);
        }
        summary->sum += vaddlvq_u16(sums);
    }
    summary->least = vminvq_u8(least);
    summary->greatest = vmaxvq_u8(greatest);
    return whole;
}

void stki_summarize_neon(stki_summary *summary, const uint8_t *values, size_t count)
{
    size_t done = tally(summary, NULL, values, count, NULL, false);
    stki_summarize_c(summary, values + done, count - done);
}

void stki_look_up_neon(stki_summary *summary, uint8_t *values, size_t count,
                       const uint8_t table[STKI_LEVELS])
{
    uint8x16x4_t pages[PAGES];
    UNROLL
    for (size_t page = 0; page < PAGES; page++) {
        pages[page] = vld1q_u8_x4(table + page * PAGE);
    }
    size_t done = tally(summary, values, values, count, pages, true);
    stki_look_up_c(summary, values + done, count - done, table);
}

/* ---- Moving to and from grey ---- */

/* A copy of the pointers, which a store of bytes cannot be taken to change. */
typedef struct plane_list {
    uint8_t *of[STKI_RGB];
} plane_list;

INLINE plane_list planes_from(uint8_t *const planes[STKI_RGB], size_t at)
{
    return (plane_list){{planes[0] + at, planes[1] + at, planes[2] + at}};
}

INLINE uint8x16x3_t load_colors(plane_list planes, size_t at)
{
    return (uint8x16x3_t){
        {vld1q_u8(planes.of[0] + at), vld1q_u8(planes.of[1] + at), vld1q_u8(planes.of[2] + at)}};
}

INLINE float32x4_t move_from(float32x4_t origins, float32x4_t levels, float factor)
{
    return origins + factor * (levels - origins);
}

/* Each step saturates. */
INLINE uint8x16_t truncate_to_levels(const float32x4_t values[4])
{
    uint16x8_t low =
        vqmovn_high_u32(vqmovn_u32(vcvtq_u32_f32(values[0])), vcvtq_u32_f32(values[1]));
    uint16x8_t high =
        vqmovn_high_u32(vqmovn_u32(vcvtq_u32_f32(values[2])), vcvtq_u32_f32(values[3]));
    return vqmovn_high_u16(vqmovn_u16(low), high);
}

void stki_enhance_neon(uint8_t *values, const uint8_t *bases, size_t count, float factor)
{
    size_t at = 0;
    for (; at + BYTES <= count; at += BYTES) {
        float32x4_t moved[4];
        UNROLL
        for (int quarter = 0; quarter < 4; quarter++) {
            moved[quarter] = move_from(floats_of(vld1q_u8(bases + at), quarter),
                                       floats_of(vld1q_u8(values + at), quarter), factor);
        }
        vst1q_u8(values + at, truncate_to_levels(moved));
    }
    stki_enhance_c(values + at, bases + at, count - at, factor);
}

void stki_saturate_neon(uint8_t *const planes[STKI_RGB], size_t count, float amount)
{
    const plane_list own = planes_from(planes, 0);
    size_t at = 0;
    for (; at + BYTES <= count; at += BYTES) {
        const uint8x16x3_t colors = load_colors(own, at);
        float32x4_t moved[STKI_RGB][4];
        UNROLL
        for (int quarter = 0; quarter < 4; quarter++) {
            /* The sum is a whole number below 2^24, so fusing its steps changes nothing. */
            float32x4_t parts = floats_of(colors.val[0], quarter) * (float)STKI_RED_PART;
            parts = vfmaq_n_f32(parts, floats_of(colors.val[1], quarter), STKI_GREEN_PART);
            parts = vfmaq_n_f32(parts, floats_of(colors.val[2], quarter), STKI_BLUE_PART);
            float32x4_t greys = parts / (float)STKI_ALL_PARTS;
            UNROLL
            for (int channel = 0; channel < STKI_RGB; channel++) {
                moved[channel][quarter] =
                    move_from(greys, floats_of(colors.val[channel], quarter), amount) + 0.5F;
            }
        }
        UNROLL
        for (int channel = 0; channel < STKI_RGB; channel++) {
            vst1q_u8(own.of[channel] + at, truncate_to_levels(moved[channel]));
        }
    }
    const plane_list rest = planes_from(planes, at);
    stki_saturate_c(rest.of, count - at, amount);
}

/* ---- Hue ----
 *
 * As on x86, the shift is rounded first and all else fits in words; x86/color_lanes.h says why. A
 * vector with a pixel whose rounding is in doubt goes to the reference. */

enum {
    SHIFT_BITS = 16,
    /* In units of the last of those bits, the reference's errors add up to less than this. */
    REFERENCE_ERROR = 20
};

/* How far a channel lies below the top. */
INLINE uint16x8_t drop_at(int16x8_t hue, int16x8_t own_hue, int16x8_t chroma)
{
    int16x8_t distance = vabdq_s16(hue, own_hue);
    distance = vminq_s16(distance, vabdq_s16(chroma * 6, distance));
    uint16x8_t limit = vreinterpretq_u16_s16(chroma);
    return vminq_u16(vqsubq_u16(vreinterpretq_u16_s16(distance), limit), limit);
}

INLINE int16x8_t hue_of(uint8x16x3_t colors, uint8x16_t top, int16x8_t third, int half)
{
    const int16x8_t red = words_of(colors.val[0], half);
    const int16x8_t green = words_of(colors.val[1], half);
    const int16x8_t blue = words_of(colors.val[2], half);
    int16x8_t if_not_red =
        third + vbslq_s16(vceqq_s16(words_of(top, half), green), blue - red, third + red - green);
    return vbslq_s16(vceqq_s16(words_of(top, half), red), green - blue, if_not_red);
}

/* `sixths` is 6 * amount with SHIFT_BITS of fraction. Adds to `doubts`. */
INLINE int16x8_t shift_of(int16x8_t chroma, int32_t sixths, uint16x8_t *doubts)
{
    const int16_t part = (int16_t)sixths;
    const int16_t whole = (int16_t)((sixths - part) >> SHIFT_BITS);
    const uint16x8_t size = vreinterpretq_u16_s16(chroma);
    /* `sixths` is off by up to half a unit, which the chroma multiplies. */
    uint16x8_t error = vsraq_n_u16(vdupq_n_u16(REFERENCE_ERROR), size, 1);
    *doubts |= vcltq_u16(vabdq_u16(size * (uint16_t)part, vdupq_n_u16(0x8000)), error);
    /* The instruction doubles the product, which leaves a bit to round by. */
    return chroma * whole + vrshrq_n_s16(vqdmulhq_n_s16(chroma, part), 1);
}

/* False, with nothing changed, if a pixel is in doubt. */
INLINE bool turn_vector(plane_list planes, size_t at, int32_t sixths)
{
    const uint8x16x3_t colors = load_colors(planes, at);
    uint8x16_t top = vmaxq_u8(colors.val[0], vmaxq_u8(colors.val[1], colors.val[2]));
    uint8x16_t chromas = top - vminq_u8(colors.val[0], vminq_u8(colors.val[1], colors.val[2]));
    uint16x8_t doubts = vdupq_n_u16(0);
    uint8x16_t drops[STKI_RGB][2];
    UNROLL
    for (int half = 0; half < 2; half++) {
        int16x8_t chroma = words_of(chromas, half);
        int16x8_t third = chroma + chroma;
        int16x8_t hue = hue_of(colors, top, third, half) + shift_of(chroma, sixths, &doubts);
        UNROLL
        for (int channel = 0; channel < STKI_RGB; channel++) {
            drops[channel][half] =
                vreinterpretq_u8_u16(drop_at(hue, third * (int16_t)channel, chroma));
        }
    }
    if (vmaxvq_u16(doubts)) {
        return false;
    }
    UNROLL
    for (int channel = 0; channel < STKI_RGB; channel++) {
        vst1q_u8(planes.of[channel] + at, top - vuzp1q_u8(drops[channel][0], drops[channel][1]));
    }
    return true;
}

void stki_turn_hue_neon(uint8_t *const planes[STKI_RGB], size_t count, float amount)
{
    const plane_list own = planes_from(planes, 0);
    const int32_t sixths = (int32_t)lround(6.0 * amount * (1 << SHIFT_BITS));
    for (size_t at = 0; at < count; at += BYTES) {
        while (at + BYTES <= count && turn_vector(own, at, sixths)) {
            at += BYTES;
        }
        const plane_list rest = planes_from(planes, at);
        stki_turn_hue_c(rest.of, count - at < BYTES ? count - at : BYTES, amount);
    }
}
