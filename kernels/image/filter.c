#include "kernels/image/filter.h"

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

/* From the centre of an output to that of a source pixel. */
static int64_t distance_to(const stki_resampling *resampling, int64_t pixel, int64_t output)
{
    return (2 * pixel + 1) * resampling->resized_size - center_of(resampling, output);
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

/* ---- The weights of two outputs, which are worked out side by side ---- */

typedef double doubles __attribute__((vector_size(2 * sizeof(double))));
typedef int64_t masks __attribute__((vector_size(2 * sizeof(int64_t))));
typedef int32_t integers __attribute__((vector_size(2 * sizeof(int32_t))));

enum {
    /* Up to this many taps, the curve is evaluated only once for each. */
    KEPT_SUMS = 64
};

/* The source pixels under them. The distances are whole numbers, and so exact in any sum. */
typedef struct footprint {
    doubles first; /* from each output's centre to the first of them */
    doubles last;
    double spacing;
    double unit;
    double per_unit;
    size_t taps;
    size_t places[2];
} footprint;

/* A triangle, or Keys' cubic with a = -0.5. It is zero beyond an output's last tap. */
static inline doubles curve(const footprint *under, doubles distance, bool is_cubic)
{
    doubles x = (doubles)((masks)distance & INT64_MAX);
    masks height = (masks)(under->unit - x);
    if (is_cubic) {
        x *= under->per_unit;
        masks is_near = x < 1;
        height = (is_near & (masks)((1.5 * x - 2.5) * x * x + 1)) |
                 (~is_near & (masks)(((2.5 - 0.5 * x) * x - 4) * x + 2));
    }
    return (doubles)(height & (distance <= under->last));
}

/* Keeps the running sums, if there is room for all. */
static inline doubles total_of(const footprint *under, doubles sums[KEPT_SUMS], bool is_cubic)
{
    doubles total = {0};
    doubles distance = under->first;
    for (size_t tap = 0; tap < under->taps; tap++, distance += under->spacing) {
        total += curve(under, distance, is_cubic);
        sums[tap % KEPT_SUMS] = total;
    }
    return total;
}

/* Rounding the running sum, and not each weight, keeps the total exact however many there are. */
static inline __attribute__((always_inline)) void weigh(const stki_filter *filter,
                                                        const footprint *under, bool is_cubic)
{
    int16_t *const weights[] = {filter->weights + under->places[0] * filter->stride,
                                filter->weights + under->places[1] * filter->stride};
    doubles sums[KEPT_SUMS];
    const doubles scale = (double)STKI_WEIGHT_ONE / total_of(under, sums, is_cubic);
    doubles sum = {0};
    integers given = {0};
    for (size_t tap = 0; tap < under->taps; tap++) {
        sum = under->taps <= KEPT_SUMS
                  ? sums[tap]
                  : sum + curve(under, under->first + (double)tap * under->spacing, is_cubic);
        doubles exact = sum * scale;
        doubles half = (doubles)(((masks)exact & INT64_MIN) | (masks)(doubles){0.5, 0.5});
        integers due = __builtin_convertvector(exact + half, integers);
        weights[0][tap] = (int16_t)(due - given)[0];
        weights[1][tap] = (int16_t)(due - given)[1];
        given = due;
    }
}

static void weigh_fractions(const stki_filter *filter, const footprint *under, bool is_cubic)
{
    doubles sums[KEPT_SUMS];
    const doubles total = total_of(under, sums, is_cubic);
    doubles distance = under->first;
    for (size_t tap = 0; tap < under->taps; tap++, distance += under->spacing) {
        doubles fractions = curve(under, distance, is_cubic) / total;
        filter->fractions[under->places[0] * filter->stride + tap] = (float)fractions[0];
        filter->fractions[under->places[1] * filter->stride + tap] = (float)fractions[1];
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

static void find_taps(stki_filter *filter, const stki_resampling *resampling)
{
    const int64_t radius = radius_of(resampling);
    const int64_t spacing = 2 * resampling->resized_size;
    int64_t start = first_tap_of(resampling, resampling->first);
    int64_t end = start;
    int64_t distance = distance_to(resampling, start, resampling->first);
    for (size_t index = 0; index < filter->count; index++) {
        for (; distance <= -radius; distance += spacing) {
            start++;
        }
        while (end < resampling->source_size && distance + (end - start) * spacing < radius) {
            end++;
        }
        set_taps(filter, place_of(filter, resampling, index), start, (int32_t)(end - start));
        distance -= 2 * resampling->source_size;
    }
}

static double first_distance(const stki_filter *filter, const stki_resampling *resampling,
                             size_t index)
{
    int64_t start = (int64_t)filter->begin + filter->starts[place_of(filter, resampling, index)];
    return (double)distance_to(resampling, start, resampling->first + (int64_t)index);
}

static void weigh_taps(const stki_filter *filter, const stki_resampling *resampling)
{
    const bool is_cubic = resampling->filter == STK_FILTER_BICUBIC;
    const double spacing = (double)(2 * resampling->resized_size);
    const double unit = (double)unit_of(resampling);
    for (size_t index = 0; index < filter->count; index += 2) {
        size_t other = index + 1 < filter->count ? index + 1 : index;
        const size_t places[] = {place_of(filter, resampling, index),
                                 place_of(filter, resampling, other)};
        const doubles first = {first_distance(filter, resampling, index),
                               first_distance(filter, resampling, other)};
        const doubles taps = {filter->taps[places[0]], filter->taps[places[1]]};
        const footprint under = {first,
                                 first + (taps - 1) * spacing,
                                 spacing,
                                 unit,
                                 1 / unit,
                                 filter->most_taps,
                                 {places[0], places[1]}};
        if (filter->fractions) {
            weigh_fractions(filter, &under, is_cubic);
        } else if (is_cubic) {
            weigh(filter, &under, true);
        } else {
            weigh(filter, &under, false);
        }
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
        find_taps(&filter, resampling);
        weigh_taps(&filter, resampling);
    } else {
        filter.weights = (int16_t *)(filter.taps + filter.count);
        memset(filter.weights, 0, filter.count * filter.stride * sizeof *filter.weights);
        find_taps(&filter, resampling);
        weigh_taps(&filter, resampling);
    }
    if (resampling->source_mirrored) {
        mirror_source(&filter, resampling->source_size);
    }
    return filter;
}
