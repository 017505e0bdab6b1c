/* Only + - * / and square roots are used, which IEEE 754 rounds the same way on every machine. */
#include "pipeline/stages/region.h"

#include <math.h>
#include <stdbool.h>

#include "kernels/image/filter.h"
#include "lib/base/arith.h"

enum {
    ATTEMPTS = 10,
    RATIO_BITS = 24
};

stk_status stki_region_limits_check(const stki_region_limits *limits, stki_failure *failure)
{
    if (!(limits->min_area > 0 && limits->min_area <= limits->max_area && limits->max_area <= 1)) {
        return stki_fail(failure, STK_E_INVALID,
                         "the areas must have 0 < min_area <= max_area <= 1");
    }
    if (!(limits->min_ratio >= 1.0 / STKI_MAX_SIDE && limits->min_ratio <= limits->max_ratio &&
          limits->max_ratio <= STKI_MAX_SIDE)) {
        return stki_fail(failure, STK_E_INVALID,
                         "the ratios must have 2^-24 <= min_ratio <= max_ratio <= 2^24");
    }
    return STK_OK;
}

/* low * (high / low)^u for a uniform u: each set bit of u multiplies by one more square root. */
static double draw_log_uniform(stki_random *random, double low, double high)
{
    uint64_t bits = stki_random_next(random);
    double root = high / low;
    double value = low;
    for (int bit = 0; bit < RATIO_BITS; bit++, bits <<= 1) {
        root = sqrt(root);
        /* A table, since a branch on a random bit is mispredicted half the time. */
        const double factors[] = {1, root};
        value *= factors[bits >> 63];
    }
    return value;
}

/* As Python's round(), for a value that is not negative. */
static int64_t round_to_even(double value)
{
    int64_t whole = (int64_t)value;
    double rest = value - (double)whole;
    return whole + (rest > 0.5 || (rest == 0.5 && whole % 2 == 1));
}

void stki_fit_within(int64_t *height, int64_t *width, int64_t max_height, int64_t max_width)
{
    if (*height * max_width >= *width * max_height) {
        *width = stki_max(1, round_to_even((double)(*width * max_height) / (double)*height));
        *height = max_height;
    } else {
        *height = stki_max(1, round_to_even((double)(*height * max_width) / (double)*width));
        *width = max_width;
    }
}

/* The ratio is the width over the height. */
static stki_region draw_size(stki_random *random, const stki_region_limits *limits, int64_t height,
                             int64_t width)
{
    double range = limits->max_area - limits->min_area;
    double area =
        (double)(height * width) * (limits->min_area + stki_random_uniform(random) * range);
    double ratio = draw_log_uniform(random, limits->min_ratio, limits->max_ratio);
    return (stki_region){.height = round_to_even(sqrt(area / ratio)),
                         .width = round_to_even(sqrt(area * ratio))};
}

static stki_region draw_place(stki_random *random, stki_region region, int64_t height,
                              int64_t width)
{
    region.top = stki_random_below(random, height - region.height + 1);
    region.left = stki_random_below(random, width - region.width + 1);
    return region;
}

stki_region stki_draw_crop(stki_random *random, const stki_region_limits *limits, int64_t height,
                           int64_t width)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        stki_region crop = draw_size(random, limits, height, width);
        if (crop.height > 0 && crop.height <= height && crop.width > 0 && crop.width <= width) {
            return draw_place(random, crop, height, width);
        }
    }
    stki_region crop = {.height = height, .width = width};
    double ratio = (double)width / (double)height;
    if (ratio < limits->min_ratio) {
        crop.height = stki_clamp(round_to_even((double)width / limits->min_ratio), 1, height);
    } else if (ratio > limits->max_ratio) {
        crop.width = stki_clamp(round_to_even((double)height * limits->max_ratio), 1, width);
    }
    crop.top = (height - crop.height) / 2;
    crop.left = (width - crop.width) / 2;
    return crop;
}

stki_region stki_draw_erasure(stki_random *random, const stki_region_limits *limits, int64_t height,
                              int64_t width)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        /* Here torchvision's ratio is the height over the width. */
        stki_region turned = draw_size(random, limits, height, width);
        stki_region patch = {.height = turned.width, .width = turned.height};
        if (patch.height < height && patch.width < width) {
            return draw_place(random, patch, height, width);
        }
    }
    return (stki_region){0};
}
