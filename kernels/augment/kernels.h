/* The kernels that change an image's values. Every variant gives the reference's bytes. */
#ifndef STOKER_KERNELS_AUGMENT_KERNELS_H
#define STOKER_KERNELS_AUGMENT_KERNELS_H

#include "kernels/image/kernels.h"

/* ---- Values and colours. Planes are red, green and blue. ---- */

enum {
    STKI_LEVELS = UINT8_MAX + 1,
    /* ITU-R BT.601's weights for grey, in thousandths, which colour jitter uses. */
    STKI_RED_PART = 299,
    STKI_GREEN_PART = 587,
    STKI_BLUE_PART = 114,
    STKI_ALL_PARTS = 1000,
    /* The same as Pillow has them, in 16 bits. */
    STKI_RED_WEIGHT = 19595,
    STKI_GREEN_WEIGHT = 38470,
    STKI_BLUE_WEIGHT = 7471,
    STKI_GREY_BITS = 16
};

typedef struct stki_summary {
    int64_t sum;
    uint8_t least;
    uint8_t greatest;
} stki_summary;

#define STKI_NO_VALUES ((stki_summary){.least = UINT8_MAX})

/* Adds the values to `summary`. */
typedef void stki_summarize_fn(stki_summary *summary, const uint8_t *values, size_t count);
/* Replaces each value by its entry, and adds the results to `summary`. */
typedef void stki_look_up_fn(stki_summary *summary, uint8_t *values, size_t count,
                             const uint8_t table[STKI_LEVELS]);
/* `target` may be one of the planes. */
typedef void stki_grey_fn(uint8_t *target, uint8_t *const planes[STKI_RGB], size_t count);
/* Each value becomes base + factor * (value - base), clamped and truncated as in Pillow. */
typedef void stki_enhance_fn(uint8_t *values, const uint8_t *bases, size_t count, float factor);
/* Colour jitter's changes, which round. For saturation, `amount` is the factor on the distance from
 * grey. For hue, it is the part of a full turn, from -0.5 to 0.5. */
typedef void stki_recolor_fn(uint8_t *const planes[STKI_RGB], size_t count, float amount);

/* Colour jitter's table: origin + factor * (level - origin), rounded. */
void stki_move_levels(uint8_t table[STKI_LEVELS], float origin, float factor);

/* Sets `counts` to how often each level occurs. */
void stki_count_levels(int64_t counts[STKI_LEVELS], const uint8_t *values, size_t count);

/* ---- Neighbours ---- */

enum {
    /* A 3x3 square of ones with this weight in its centre is what sharpening moves away from. */
    STKI_SMOOTH_CENTER = 5,
    STKI_SMOOTH_TOTAL = 13,
    /* Between its two directions, a blur keeps values with this many bits of fraction. */
    STKI_BLUR_FRACTION_BITS = 6,
    STKI_BLUR_WEIGHT_BITS = 15,
    /* Up to here, the rounding of all taps together cannot change a flat area. */
    STKI_LARGEST_BLUR_RADIUS = 30
};

/* A symmetric filter. Result i is the sum, for k from 0 to `radius`, of
 * weights[k] * (lines[-k][i] + lines[k][i]). The centre counts twice, so its weight is halved. */
typedef struct stki_blur {
    const int16_t *const *lines;
    const int16_t *weights;
    int radius;
} stki_blur;

/* Reads the neighbours that lie `step` and `stride` bytes to either side. */
typedef void stki_smooth_fn(uint8_t *target, const uint8_t *source, size_t count, ptrdiff_t step,
                            ptrdiff_t stride);
/* Gives bytes the fraction that a blur works with. */
typedef void stki_widen_fn(int16_t *target, const uint8_t *source, size_t count);
/* The first direction keeps the fraction, and the second rounds it away. */
typedef void stki_blur_first_fn(int16_t *target, size_t count, const stki_blur *blur);
typedef void stki_blur_second_fn(uint8_t *target, size_t count, const stki_blur *blur);

/* ---- Warps ---- */

enum {
    STKI_POSITION_BITS = 28, /* of fraction */
    /* Weights depend on the top bits of that fraction. */
    STKI_PHASE_BITS = 10,
    STKI_PHASES = 1 << STKI_PHASE_BITS,
    STKI_WARP_WEIGHT_BITS = 14,
    /* A row's weighted sum loses this many bits, to fit in 16. */
    STKI_WARP_ROW_SHIFT = 8,
    STKI_LINEAR_TAPS = 2,
    STKI_CUBIC_TAPS = 4,
    /* The source must be readable for this many bytes beyond its last tap. */
    STKI_WARP_SLACK = 16
};

/* Points on a straight line through interleaved pixels. The whole part of a position is the column
 * or row of its first tap. */
typedef struct stki_path {
    const uint8_t *source;
    ptrdiff_t stride;
    int64_t x;
    int64_t y;
    int64_t step_x;
    int64_t step_y;
    size_t channels;
    int taps; /* in each direction: 1 for the nearest pixel, or one of the two above */
} stki_path;

/* Writes the pixels at the first `count` points, at least one. It truncates, as Pillow does. */
typedef void stki_sample_fn(uint8_t *target, size_t count, const stki_path *path);

/* For each phase. One more entry makes it safe to load a whole vector. */
extern const int16_t stki_linear_weights[STKI_PHASES + 1][STKI_CUBIC_TAPS];
extern const int16_t stki_cubic_weights[STKI_PHASES + 1][STKI_CUBIC_TAPS];

static inline const int16_t *stki_weights_at(int64_t position, int taps)
{
    int64_t phase = (position >> (STKI_POSITION_BITS - STKI_PHASE_BITS)) & (STKI_PHASES - 1);
    return taps == STKI_CUBIC_TAPS ? stki_cubic_weights[phase] : stki_linear_weights[phase];
}

static inline const uint8_t *stki_first_tap(const stki_path *path, int64_t x, int64_t y,
                                            size_t channels)
{
    return path->source + (y >> STKI_POSITION_BITS) * path->stride +
           (x >> STKI_POSITION_BITS) * (int64_t)channels;
}

/* ---- Erasing and mixing ---- */

/* Value i is stki_noise(key, first + i * step). */
typedef void stki_noise_fn(float *target, size_t count, uint32_t key, uint32_t first,
                           uint32_t step);
/* The reference is stki_blend_pair(). */
typedef void stki_blend_fn(void *first, void *second, size_t count, stk_dtype dtype, float weight);

/* ---- The table ---- */

typedef struct stki_augment_kernels {
    stki_summarize_fn *summarize;
    stki_look_up_fn *look_up;
    stki_grey_fn *grey;
    stki_enhance_fn *enhance;
    stki_recolor_fn *saturate;
    stki_recolor_fn *turn_hue;
    stki_smooth_fn *smooth;
    stki_widen_fn *widen;
    stki_blur_first_fn *blur_first;
    stki_blur_second_fn *blur_second;
    stki_sample_fn *sample;
    stki_noise_fn *noise;
    stki_blend_fn *blend;
} stki_augment_kernels;

/* The fastest that stki_cpu_flags() allows. */
const stki_augment_kernels *stki_augment_kernels_choose(void);

extern const stki_augment_kernels stki_augment_c;
extern const stki_augment_kernels stki_augment_avx2;
extern const stki_augment_kernels stki_augment_avx512;
extern const stki_augment_kernels stki_augment_neon;

/* The references. Variants leave to them what does not fill a vector. */
stki_summarize_fn stki_summarize_c;
stki_look_up_fn stki_look_up_c;
stki_grey_fn stki_grey_c;
stki_enhance_fn stki_enhance_c;
stki_recolor_fn stki_saturate_c;
stki_recolor_fn stki_turn_hue_c;
stki_smooth_fn stki_smooth_c;
stki_widen_fn stki_widen_c;
stki_blur_first_fn stki_blur_first_c;
stki_blur_second_fn stki_blur_second_c;
stki_sample_fn stki_sample_c;
stki_noise_fn stki_noise_c;

#endif
