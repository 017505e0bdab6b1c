#include "tests/augment/fixtures.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/random.h"

blob picture(int64_t height, int64_t width, int64_t channels)
{
    blob made = {.size = (size_t)(height * width * channels), .shape = {height, width, channels}};
    made.data = malloc(made.size);
    REQUIRE(made.data);
    stki_random random = {made.size};
    for (int64_t index = 0; index < (int64_t)made.size; index++) {
        int64_t channel = index % channels % 3;
        int64_t pixel = index / channels;
        int64_t slope = (pixel / width * (3 + channel) + pixel % width * (5 - 2 * channel)) % 120;
        made.data[index] = (uint8_t)(7 + 30 * channel + slope + stki_random_below(&random, 60));
    }
    return made;
}

stk_dataset *pictures(blob pixels, int64_t copies)
{
    return copies_of(STK_OPTS(stk_field, .name = "image", .shape = pixels.shape, .ndim = 3,
                              .dtype = STK_U8, .content = STK_HWC),
                     pixels, copies);
}

blob changed(blob pixels, const char *stages)
{
    return collect(with(pictures(pixels, 1), "%s", stages), 1);
}

void assert_share(int64_t count, int64_t total, double expected)
{
    double mean = expected * (double)total;
    if (fabs((double)count - mean) > 5 * sqrt(mean * (1 - expected))) {
        fail_msg("%lld of %lld is not a share of %g", (long long)count, (long long)total, expected);
    }
}
