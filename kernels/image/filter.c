#include "kernels/image/filter.h"

#include <math.h>
#include <string.h>

#include "lib/base/arith.h"

/* Places are counted in steps of 1 / (2 * resized_size) of a source pixel, which makes integers of
 * them all. The centre of source pixel i is at (2i + 1) * resized_size, that of output x is at
 * (2x + 1) * source_size, and the triangle over it has this half-width. */
static int64_t unit_of(const stki_resampling *resampling)
{
    return 2 * stki_max(resampling->source_size, resampling->resized_size);
}

static int64_t radius_of(const stki_resampling *resampling)
{
    return unit_of(resampling) * (resampling->filter == STK_FILTER_BICUBIC ? 2 : 1);
}

static size_t stride_of(const stki_resampling *resampling)
{
    if (resampling->filter == STK_FILTER_NEAREST) {
        return 0;
    }
    int64_t most_taps = stki_divide_up(radius_of(resampling), resampling->resized_size);
    return stki_align_up((size_t)stki_min(most_taps, resampling->source_size), STKI_TAP_GROUP);
}

size_t stki_filter_size(const stki_resampling *resampling, bool with_fractions)
{
    size_t weight = with_fractions ? sizeof(float) : sizeof(int16_t);
    return (size_t)resampling->count * (2 * sizeof(int32_t) + stride_of(resampling) * weight);
}

static int64_t center_of(const stki_resampling *resampling, int64_t output)
{
    return (2 * output + 1) * resampling->source_size;
}

static int64_t first_tap_of(const stki_resampling *resampling, int64_t output)
{
    int64_t edge = center_of(resampling, output) - radius_of(resampling);
    return stki_max(0, (edge + resampling->resized_size) / (2 * resampling->resized_size));
}

void stki_filter_reach(const stki_resampling *resampling, int64_t *begin, int64_t *end)
{
    int64_t size = resampling->source_size;
    int64_t edge =
        center_of(resampling, resampling->first + resampling->count - 1) + radius_of(resampling);
    int64_t low = first_tap_of(resampling, resampling->first);
    int64_t high = stki_min(
        size, stki_divide_up(edge - resampling->resized_size, 2 * resampling->resized_size));
    *begin = resampling->source_mirrored ? size - high : low;
    *end = resampling->source_mirrored ? size - low : high;
}

/* ---- The weights of one output ---- */

/* The source pixels under it. */
typedef struct footprint {
    int64_t distance; /* from the output's centre to the first of them */
    int64_t spacing;
    int64_t unit;
    double per_unit;
    int32_t taps;
} footprint;

/* Whole numbers, and so exact in any sum. */
static double triangle(const footprint *under, int32_t tap)
{
    int64_t distance = under->distance + tap * under->spacing;
    return (double)(under->unit - (distance < 0 ? -distance : distance));
}

/* Keys' cubic with a = -0.5. */
static double cubic(const footprint *under, int32_t tap)
{
    double x = fabs((double)(under->distance + tap * under->spacing) * under->per_unit);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
}

static inline double total_of(const footprint *under, double (*curve)(const footprint *, int32_t))
{
    double total = 0;
    for (int32_t tap = 0; tap < under->taps; tap++) {
        total += curve(under, tap);
    }
    return total;
}

/* Rounding the running sum, and not each weight, keeps the total exact however many there are. */
static inline void weigh(int16_t *weights, const footprint *under,
                         double (*curve)(const footprint *, int32_t))
{
    double scale = 2 * STKI_WEIGHT_ONE / total_of(under, curve); /* to halves, for rounding */
    double sum = 0;
    int32_t given = 0;
    for (int32_t tap = 0; tap < under->taps; tap++) {
        sum += curve(under, tap);
        double halves = sum * scale;
        int32_t due = (int32_t)(halves + copysign(1, halves)) / 2;
        weights[tap] = (int16_t)(due - given);
        given = due;
    }
}

static void weigh_fractions(float *fractions, const footprint *under,
                            double (*curve)(const footprint *, int32_t))
{
    double total = total_of(under, curve);
    for (int32_t tap = 0; tap < under->taps; tap++) {
        fractions[tap] = (float)(curve(under, tap) / total);
    }
}

/* ---- All outputs ---- */

static size_t place_of(const stki_filter *filter, const stki_resampling *resampling, size_t index)
{
    return resampling->mirrored ? filter->count - 1 - index : index;
}

/* Called for the outputs in the order of their sources. */
static void set_taps(stki_filter *filter, size_t place, int64_t start, int32_t taps)
{
    if (filter->span == 0) {
        filter->begin = (size_t)start;
    }
    filter->starts[place] = (int32_t)((size_t)start - filter->begin);
    filter->taps[place] = taps;
    filter->most_taps = (size_t)stki_max((int64_t)filter->most_taps, taps);
    filter->span = (size_t)(start + taps) - filter->begin;
}

static void build_weighted(stki_filter *filter, const stki_resampling *resampling,
                           bool with_fractions)
{
    const bool is_cubic = resampling->filter == STK_FILTER_BICUBIC;
    const int64_t radius = radius_of(resampling);
    int64_t start = first_tap_of(resampling, resampling->first);
    int64_t end = start;
    footprint under = {
        .distance =
            (2 * start + 1) * resampling->resized_size - center_of(resampling, resampling->first),
        .spacing = 2 * resampling->resized_size,
        .unit = unit_of(resampling),
        .per_unit = 1 / (double)unit_of(resampling),
    };
    for (size_t index = 0; index < filter->count; index++) {
        for (; under.distance <= -radius; under.distance += under.spacing) {
            start++;
        }
        while (end < resampling->source_size &&
               under.distance + (end - start) * under.spacing < radius) {
            end++;
        }
        under.taps = (int32_t)(end - start);
        size_t place = place_of(filter, resampling, index);
        if (with_fractions) {
            weigh_fractions(filter->fractions + place * filter->stride, &under,
                            is_cubic ? cubic : triangle);
        } else if (is_cubic) {
            weigh(filter->weights + place * filter->stride, &under, cubic);
        } else {
            weigh(filter->weights + place * filter->stride, &under, triangle);
        }
        set_taps(filter, place, start, under.taps);
        under.distance -= 2 * resampling->source_size;
    }
}

/* Where a centre falls on the border of two pixels, the rounding errors of this very sum decide,
 * as they do in Pillow. */
static void build_nearest(stki_filter *filter, const stki_resampling *resampling)
{
    const double step = (double)resampling->source_size / (double)resampling->resized_size;
    double center = step / 2;
    for (int64_t skipped = 0; skipped < resampling->first; skipped++) {
        center += step;
    }
    for (size_t index = 0; index < filter->count; index++) {
        set_taps(filter, place_of(filter, resampling, index),
                 stki_min((int64_t)center, resampling->source_size - 1), 1);
        center += step;
    }
}

static void mirror_source(stki_filter *filter, int64_t source_size)
{
    filter->begin = (size_t)source_size - filter->begin - filter->span;
    filter->runs_backward = true;
    for (size_t place = 0; place < filter->count; place++) {
        int32_t taps = filter->taps[place];
        filter->starts[place] = (int32_t)filter->span - filter->starts[place] - taps;
        for (int32_t tap = 0; filter->weights && tap < taps / 2; tap++) {
            int16_t *weights = filter->weights + place * filter->stride;
            int16_t other = weights[taps - 1 - tap];
            weights[taps - 1 - tap] = weights[tap];
            weights[tap] = other;
        }
    }
}

stki_filter stki_filter_build(const stki_resampling *resampling, bool with_fractions, void *memory)
{
    stki_filter filter = {.count = (size_t)resampling->count, .stride = stride_of(resampling)};
    filter.starts = memory;
    filter.taps = filter.starts + filter.count;
    if (resampling->filter == STK_FILTER_NEAREST) {
        build_nearest(&filter, resampling);
    } else if (with_fractions) {
        filter.fractions = (float *)(filter.taps + filter.count);
        build_weighted(&filter, resampling, true);
    } else {
        filter.weights = (int16_t *)(filter.taps + filter.count);
        memset(filter.weights, 0, filter.count * filter.stride * sizeof *filter.weights);
        build_weighted(&filter, resampling, false);
    }
    if (resampling->source_mirrored) {
        mirror_source(&filter, resampling->source_size);
    }
    return filter;
}
