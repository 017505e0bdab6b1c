#include "kernels/image/filter.h"

#include <string.h>

#include "lib/base/arith.h"

/* Places are counted in steps of 1 / (2 * resized_size) of a source pixel, which makes integers of
 * them all. The centre of source pixel i is at (2i + 1) * resized_size, that of output x is at
 * (2x + 1) * source_size, and the triangle over it has this half-width. */
static int64_t radius_of(const stki_resampling *resampling)
{
    return 2 * stki_max(resampling->source_size, resampling->resized_size);
}

static size_t stride_of(const stki_resampling *resampling)
{
    int64_t most_taps = stki_divide_up(radius_of(resampling), resampling->resized_size);
    return stki_align_up((size_t)stki_min(most_taps, resampling->source_size), STKI_TAP_GROUP);
}

size_t stki_filter_size(const stki_resampling *resampling)
{
    size_t each = 2 * sizeof(int32_t) + stride_of(resampling) * sizeof(int16_t);
    return (size_t)resampling->count * each;
}

static int64_t triangle(int64_t radius, int64_t distance)
{
    return radius - (distance < 0 ? -distance : distance);
}

/* `distance` is from the output's centre to its first source pixel. Returns the number of taps.
 * Rounding the running sum, and not each weight, keeps the total exact however many there are. */
static int32_t weigh(int16_t *weights, int64_t distance, int64_t spacing, int64_t radius,
                     int64_t available)
{
    int32_t taps = 0;
    int64_t total = 0;
    for (int64_t place = distance; place < radius && taps < available; place += spacing) {
        total += triangle(radius, place);
        taps++;
    }
    double scale = 2 * STKI_WEIGHT_ONE / (double)total; /* to halves, for rounding */
    int64_t sum = 0;
    int32_t given = 0;
    for (int32_t tap = 0; tap < taps; tap++, distance += spacing) {
        sum += triangle(radius, distance);
        int32_t due = (int32_t)((double)sum * scale + 1) / 2;
        weights[tap] = (int16_t)(due - given);
        given = due;
    }
    return taps;
}

stki_filter stki_filter_build(const stki_resampling *resampling, void *memory)
{
    stki_filter filter = {.count = (size_t)resampling->count, .stride = stride_of(resampling)};
    filter.starts = memory;
    filter.taps = filter.starts + filter.count;
    filter.weights = (int16_t *)(filter.taps + filter.count);
    memset(filter.weights, 0, filter.count * filter.stride * sizeof *filter.weights);

    int64_t radius = radius_of(resampling);
    int64_t spacing = 2 * resampling->resized_size;
    int64_t center = (2 * resampling->first + 1) * resampling->source_size;
    int64_t start = stki_max(0, (center - radius + resampling->resized_size) / spacing);
    int64_t distance = (2 * start + 1) * resampling->resized_size - center;
    filter.begin = (size_t)start;
    for (size_t index = 0; index < filter.count; index++) {
        for (; distance <= -radius; distance += spacing) {
            start++;
        }
        size_t output = resampling->mirrored ? filter.count - 1 - index : index;
        int32_t taps = weigh(filter.weights + output * filter.stride, distance, spacing, radius,
                             resampling->source_size - start);
        filter.starts[output] = (int32_t)((size_t)start - filter.begin);
        filter.taps[output] = taps;
        filter.most_taps = (size_t)stki_max((int64_t)filter.most_taps, taps);
        filter.span = (size_t)(start + taps) - filter.begin;
        distance -= 2 * resampling->source_size;
    }
    return filter;
}
