/* Each fast kernel against its reference, in buffers of the exact size. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/augment/kernels.h"
#include "lib/base/random.h"
#include "tests/support/levels.h"

enum {
    ROUNDS = 300,
    LONGEST = 300
};

static const stki_augment_kernels *const reference = &stki_augment_c;
static stki_random dice = {1};

static size_t below(size_t limit)
{
    return (size_t)stki_random_below(&dice, (int64_t)limit);
}

static float between(double low, double high)
{
    return (float)(low + stki_random_uniform(&dice) * (high - low));
}

/* Two equal buffers, one for each kernel. */
typedef struct twins {
    uint8_t *of[2];
    size_t size;
} twins;

/* In half of them, half of the bytes are at an extreme. */
static twins random_twins(size_t size)
{
    twins made = {{malloc(size), malloc(size)}, size};
    REQUIRE(made.of[0] && made.of[1]);
    bool is_harsh = below(2);
    for (size_t index = 0; index < size; index++) {
        made.of[0][index] = (uint8_t)(is_harsh && below(2) ? below(2) * 255 : 1 + below(254));
    }
    memcpy(made.of[1], made.of[0], size);
    return made;
}

static void assert_alike(twins pair)
{
    assert_true(memcmp(pair.of[0], pair.of[1], pair.size) == 0);
    free(pair.of[0]);
    free(pair.of[1]);
}

static const stki_augment_kernels *fast_kernels(void **state)
{
    enter_level(state);
    const stki_augment_kernels *kernels = stki_augment_kernels_choose();
    stki_cpu_limit(STKI_LEVEL_ANY);
    assert_ptr_not_equal(kernels, reference);
    return kernels;
}

static void assert_same_summary(const stki_summary summaries[2])
{
    assert_int_equal(summaries[0].sum, summaries[1].sum);
    assert_int_equal(summaries[0].least, summaries[1].least);
    assert_int_equal(summaries[0].greatest, summaries[1].greatest);
}

static void tables_and_summaries_match(void **state)
{
    const stki_augment_kernels *const both[] = {reference, fast_kernels(state)};
    for (int round = 0; round < 10 * ROUNDS; round++) {
        twins values = random_twins(1 + below(2 * (size_t)LONGEST));
        twins table = random_twins(STKI_LEVELS);
        if (round % 3 > 0) {
            /* Straight lines have a way of their own, which one odd entry must not fool. */
            stki_move_levels(table.of[0], between(0, 255), between(0, round % 2 ? 2 : 30));
            table.of[0][below(STKI_LEVELS)] ^= (uint8_t)(round % 3 == 1 ? 1 << below(8) : 0);
            memcpy(table.of[1], table.of[0], STKI_LEVELS);
        }
        for (size_t level = 0; level < STKI_LEVELS && values.size >= STKI_LEVELS; level++) {
            values.of[0][level] = values.of[1][level] = (uint8_t)level;
        }
        stki_summary before[2] = {STKI_NO_VALUES, STKI_NO_VALUES};
        stki_summary after[2] = {{5, 100, 101}, {5, 100, 101}};
        for (int side = 0; side < 2; side++) {
            both[side]->summarize(&before[side], values.of[side], values.size);
            both[side]->look_up(&after[side], values.of[side], values.size, table.of[side]);
        }
        assert_same_summary(before);
        assert_same_summary(after);
        assert_alike(values);
        assert_alike(table);
    }
}

/* Sums that are kept in narrow lanes must be emptied in time. */
static void a_white_image_sums_up(void **state)
{
    static uint8_t values[100003];
    memset(values, UINT8_MAX, sizeof values);
    stki_summary summary = STKI_NO_VALUES;
    fast_kernels(state)->summarize(&summary, values, sizeof values);
    assert_int_equal(summary.sum, UINT8_MAX * sizeof values);
}

static void recolor(const stki_augment_kernels *kernels, int which, uint8_t *bytes, size_t count,
                    float factor, float turns)
{
    uint8_t *const planes[] = {bytes, bytes + count, bytes + 2 * count};
    if (which == 0) {
        kernels->grey(bytes, planes, count);
    } else if (which == 1) {
        kernels->enhance(planes[2], planes[0], count, factor);
    } else if (which == 2) {
        kernels->saturate(planes, count, factor);
    } else {
        kernels->turn_hue(planes, count, turns);
    }
}

static void colors_match(void **state)
{
    const stki_augment_kernels *const both[] = {reference, fast_kernels(state)};
    for (int round = 0; round < 4 * ROUNDS; round++) {
        size_t count = 1 + below(LONGEST);
        twins pixels = random_twins(STKI_RGB * count);
        float factor = below(8) ? between(0, 2) : (float)below(513) / 2;
        float turns = between(-0.5, 0.5);
        for (int side = 0; side < 2; side++) {
            recolor(both[side], round % 4, pixels.of[side], count, factor, turns);
        }
        assert_alike(pixels);
    }
}

/* The fast form rounds the shift first, so the hard amounts are those that put it at or near a half
 * for some chroma. These pixels have that chroma, and every hue. */
static void hue_matches_at_halves(void **state)
{
    const stki_augment_kernels *const both[] = {reference, fast_kernels(state)};
    const size_t count = 128;
    for (int round = 0; round < 20 * ROUNDS; round++) {
        size_t chroma = 1 + below(255);
        double offset = ldexp(between(-1, 1), -(int)(6 + below(12)));
        double shift = (double)below(6 * chroma) - 3 * (double)chroma + 0.5 + offset;
        twins pixels = random_twins(STKI_RGB * count);
        for (size_t at = 0; at < count; at++) {
            size_t bottom = below(256 - chroma);
            size_t first = below(STKI_RGB);
            size_t turn = 1 + below(2);
            const size_t levels[] = {bottom, bottom + below(chroma + 1), bottom + chroma};
            for (size_t rank = 0; rank < STKI_RGB; rank++) {
                size_t place = (first + rank * turn) % STKI_RGB * count + at;
                pixels.of[0][place] = pixels.of[1][place] = (uint8_t)levels[rank];
            }
        }
        for (int side = 0; side < 2; side++) {
            recolor(both[side], 3, pixels.of[side], count, 0, (float)(shift / 6 / (double)chroma));
        }
        assert_alike(pixels);
    }
}

static void smoothing_matches(void **state)
{
    const stki_augment_kernels *const both[] = {reference, fast_kernels(state)};
    for (int round = 0; round < ROUNDS; round++) {
        size_t step = 1 + below(3);
        twins target = random_twins(1 + below(LONGEST));
        size_t stride = target.size + 2 * step;
        twins source = random_twins(3 * stride);
        for (int side = 0; side < 2; side++) {
            if (round == 0) {
                memset(source.of[side], UINT8_MAX, source.size);
            }
            both[side]->smooth(target.of[side], source.of[side] + stride + step, target.size,
                               (ptrdiff_t)step, (ptrdiff_t)stride);
        }
        assert_alike(target);
        assert_alike(source);
    }
}

static void blurring_matches(void **state)
{
    const stki_augment_kernels *const both[] = {reference, fast_kernels(state)};
    for (int round = 0; round < ROUNDS; round++) {
        int radius = (int)below(STKI_LARGEST_BLUR_RADIUS + 1);
        int16_t weights[STKI_LARGEST_BLUR_RADIUS + 1] = {1 << (STKI_BLUR_WEIGHT_BITS - 1)};
        for (int tap = 1; tap <= radius; tap++) {
            weights[tap] = (int16_t)below((size_t)weights[0] / 4 + 1);
            weights[0] = (int16_t)(weights[0] - weights[tap]);
        }
        twins second = random_twins(1 + below(LONGEST));
        twins first = random_twins(second.size * sizeof(int16_t));
        twins source = random_twins(second.size + 2 * (size_t)radius);
        twins wide = random_twins(source.size * sizeof(int16_t));
        for (int side = 0; side < 2; side++) {
            const int16_t *lines[2 * STKI_LARGEST_BLUR_RADIUS + 1];
            for (int tap = 0; tap <= 2 * radius; tap++) {
                lines[tap] = (int16_t *)wide.of[side] + tap;
            }
            const stki_blur blur = {lines + radius, weights, radius};
            both[side]->widen((int16_t *)wide.of[side], source.of[side], source.size);
            both[side]->blur_first((int16_t *)first.of[side], second.size, &blur);
            both[side]->blur_second(second.of[side], second.size, &blur);
        }
        assert_alike(source);
        assert_alike(wide);
        assert_alike(first);
        assert_alike(second);
    }
}

/* Whole in a third of the cases. */
static int64_t random_position(size_t limit)
{
    size_t fraction = below(3) ? below((size_t)1 << STKI_POSITION_BITS) : 0;
    return (int64_t)((below(limit) << STKI_POSITION_BITS) + fraction);
}

static void sampling_matches(void **state)
{
    const stki_augment_kernels *const both[] = {reference, fast_kernels(state)};
    const size_t side_length = 90;
    for (size_t channels = 1; channels <= 4; channels++) {
        twins source = random_twins(side_length * side_length * channels + STKI_WARP_SLACK);
        for (int round = 0; round < ROUNDS; round++) {
            stki_path path = {.stride = (ptrdiff_t)(side_length * channels),
                              .channels = channels,
                              .taps = 1 << below(3)};
            size_t starts = side_length - (size_t)path.taps + 1;
            size_t count = 1 + below(starts);
            bool is_row = below(2);
            path.x = random_position(is_row ? starts - count + 1 : starts);
            path.y = random_position(starts);
            path.step_x = is_row ? INT64_C(1) << STKI_POSITION_BITS
                                 : (random_position(starts) - path.x) / (int64_t)count;
            path.step_y = is_row ? 0 : (random_position(starts) - path.y) / (int64_t)count;
            twins target = random_twins(count * channels);
            for (int side = 0; side < 2; side++) {
                path.source = source.of[side];
                both[side]->sample(target.of[side], count, &path);
            }
            assert_alike(target);
        }
        assert_alike(source);
    }
}

static void noise_matches(void **state)
{
    const stki_augment_kernels *const both[] = {reference, fast_kernels(state)};
    for (int round = 0; round < ROUNDS; round++) {
        size_t count = 1 + below(LONGEST);
        twins target = random_twins(count * sizeof(float));
        uint64_t bits = stki_random_next(&dice);
        for (int side = 0; side < 2; side++) {
            both[side]->noise((float *)target.of[side], count, (uint32_t)bits,
                              (uint32_t)(bits >> 32), 1 + (uint32_t)round % 4);
        }
        assert_alike(target);
    }
}

/* Any bits will do in one row, so that it has NaNs, infinities and subnormal numbers. The other has
 * no NaN, since which of two survives is up to the compiler. */
static void blending_matches(void **state)
{
    static const stk_dtype dtypes[] = {STK_F32, STK_F16, STK_BF16, STK_U8};
    const stki_augment_kernels *const both[] = {reference, fast_kernels(state)};
    for (size_t round = 0; round < 4 * (size_t)ROUNDS; round++) {
        stk_dtype dtype = dtypes[round % COUNT(dtypes)];
        size_t count = 1 + below(LONGEST);
        twins first = random_twins(count * stk_dtype_size(dtype));
        twins second = random_twins(first.size);
        float weight = between(0, 1);
        for (int side = 0; side < 2; side++) {
            for (size_t index = 0; index < first.size; index++) {
                first.of[side][index] &= round / 4 % 2 ? 0xfb : 0xff;
                second.of[side][index] &= 0xfb;
            }
            both[side]->blend(first.of[side], second.of[side], count, dtype, weight);
        }
        assert_alike(first);
        assert_alike(second);
    }
}

static void noise_is_nearly_normal(void **state)
{
    (void)state;
    enum {
        VALUES = 1 << 20
    };
    float *values = malloc(VALUES * sizeof *values);
    REQUIRE(values);
    reference->noise(values, VALUES, 12345, 0, 1);
    for (int quarter = -14; quarter <= 14; quarter++) {
        double limit = quarter / 4.0;
        int count = 0;
        for (int index = 0; index < VALUES; index++) {
            count += values[index] < limit;
        }
        assert_true(fabs((double)count / VALUES - erfc(-limit / M_SQRT2) / 2) < 0.003);
    }
    /* The variance, and then the correlations with near neighbours. */
    for (int lag = 0; lag <= 3; lag++) {
        double sum = 0;
        for (int index = lag; index < VALUES; index++) {
            sum += values[index] * values[index - lag];
        }
        assert_true(fabs(sum / VALUES - (lag == 0)) < 0.005);
    }
    free(values);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EVERY_LEVEL(tables_and_summaries_match),
        AT_EVERY_LEVEL(a_white_image_sums_up),
        AT_EVERY_LEVEL(colors_match),
        AT_EVERY_LEVEL(hue_matches_at_halves),
        AT_EVERY_LEVEL(smoothing_matches),
        AT_EVERY_LEVEL(blurring_matches),
        AT_EVERY_LEVEL(sampling_matches),
        AT_EVERY_LEVEL(noise_matches),
        AT_EVERY_LEVEL(blending_matches),
        cmocka_unit_test(noise_is_nearly_normal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
