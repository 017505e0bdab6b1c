/* Each fast kernel against its reference, in buffers of the exact size. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/half.h"
#include "lib/base/random.h"
#include "tests/support/levels.h"

static stki_random dice = {1};

static size_t below(size_t limit)
{
    return (size_t)stki_random_below(&dice, (int64_t)limit);
}

/* Half of the bytes are at an extreme. */
static uint8_t *random_bytes(size_t size)
{
    uint8_t *bytes = malloc(size);
    REQUIRE(bytes);
    for (size_t index = 0; index < size; index++) {
        bytes[index] = (uint8_t)(below(2) ? below(256) : below(2) * 255);
    }
    return bytes;
}

static stki_image_kernels fast_kernels(void **state)
{
    enter_level(state);
    stki_image_kernels kernels = stki_image_kernels_choose();
    stki_cpu_limit(STKI_LEVEL_ANY);
    assert_ptr_not_equal(kernels.normalize, stki_normalize_c);
    return kernels;
}

static void assert_equal_and_free(uint8_t *left, uint8_t *right, size_t size)
{
    assert_memory_equal(left, right, size);
    free(left);
    free(right);
}

/* free() its `starts`. */
static stki_filter new_filter(stki_resampling resampling, bool with_fractions)
{
    void *memory = malloc(stki_filter_size(&resampling, with_fractions));
    REQUIRE(memory);
    return stki_filter_build(&resampling, with_fractions, memory);
}

static stki_filter random_filter(bool with_fractions)
{
    stki_resampling resampling = {.source_size = 1 + (int64_t)below(below(4) ? 150 : 400),
                                  .resized_size = 1 + (int64_t)below(100),
                                  .mirrored = below(2),
                                  .source_mirrored = below(2),
                                  .filter = below(2) ? STK_FILTER_BILINEAR : STK_FILTER_BICUBIC};
    resampling.first = (int64_t)below((size_t)resampling.resized_size);
    resampling.count = 1 + (int64_t)below((size_t)(resampling.resized_size - resampling.first));
    return new_filter(resampling, with_fractions);
}

static void weights_add_up_and_stay_inside(void **state)
{
    (void)state;
    const int64_t sizes[] = {1, 2, 3, 7, 224, 225, 500, 65500};
    for (size_t pair = 0; pair < COUNT(sizes) * COUNT(sizes); pair++) {
        int64_t from = sizes[pair / COUNT(sizes)];
        int64_t to = sizes[pair % COUNT(sizes)];
        stki_filter filter = new_filter((stki_resampling){from, to, .count = to}, false);
        assert_int_equal(filter.begin, 0);
        assert_int_equal(filter.span, from);
        REQUIRE(filter.most_taps <= filter.stride);
        for (size_t output = 0; output < filter.count; output++) {
            int32_t sum = 0;
            for (size_t tap = 0; tap < filter.stride; tap++) {
                int16_t weight = filter.weights[output * filter.stride + tap];
                REQUIRE(weight >= 0 && (weight == 0 || tap < (size_t)filter.taps[output]));
                sum += weight;
            }
            REQUIRE(sum == STKI_WEIGHT_ONE && filter.starts[output] + filter.taps[output] <= from);
        }
        free(filter.starts);
    }
}

static void resize_vertical_matches(void **state)
{
    stki_image_kernels fast = fast_kernels(state);
    for (int round = 0; round < 400; round++) {
        stki_filter filter = random_filter(false);
        size_t size = 1 + below(200);
        size_t stride = size + below(5);
        size_t taps = (size_t)filter.taps[0];
        uint8_t *source = random_bytes((taps - 1) * stride + size);
        uint8_t *expected = random_bytes(size);
        uint8_t *actual = random_bytes(size);
        stki_resize_vertical_c(expected, source, stride, size, filter.weights, taps);
        fast.resize_vertical(actual, source, stride, size, filter.weights, taps);
        assert_equal_and_free(expected, actual, size);
        free(source);
        free(filter.starts);
    }
}

static void resize_horizontal_matches(void **state)
{
    stki_image_kernels fast = fast_kernels(state);
    for (size_t round = 0; round < 4000; round++) {
        stki_filter filter = random_filter(false);
        size_t channels = 1 + round % 4;
        size_t readable = (filter.span + filter.stride) * channels + STKI_ROW_SLACK;
        size_t size = filter.count * channels;
        uint8_t *sources[] = {random_bytes(readable), random_bytes(readable)};
        uint8_t *expected[] = {random_bytes(size), random_bytes(size)};
        uint8_t *actual[] = {random_bytes(size), random_bytes(size)};
        stki_resize_horizontal_c(expected, (const uint8_t **)sources, &filter, channels);
        fast.resize_horizontal(actual, (const uint8_t **)sources, &filter, channels);
        for (size_t row = 0; row < 2; row++) {
            assert_equal_and_free(expected[row], actual[row], size);
            free(sources[row]);
        }
        free(filter.starts);
    }
}

/* NEON has no such kernel. */
#ifndef __aarch64__
static void resize_blocks_matches(void **state)
{
    stki_image_kernels fast = fast_kernels(state);
    for (size_t round = 0; round < 1000; round++) {
        stki_filter filter = random_filter(false);
        if (filter.count >= STKI_ROW_BLOCK) {
            size_t count = STKI_ROW_BLOCK * (1 + below(2));
            size_t stride = filter.span * STKI_RGB;
            size_t size = filter.count * STKI_RGB;
            uint8_t *source =
                random_bytes(count * stride + filter.stride * STKI_RGB + STKI_ROW_SLACK);
            uint8_t *room = random_bytes(fast.resize_blocks_room(&filter));
            uint8_t *expected = random_bytes(count * size);
            uint8_t *actual = random_bytes(count * size);
            for (size_t y = 0; y < count; y += 2) {
                uint8_t *const targets[] = {expected + y * size, expected + (y + 1) * size};
                const uint8_t *const sources[] = {source + y * stride, source + (y + 1) * stride};
                stki_resize_horizontal_c(targets, sources, &filter, STKI_RGB);
            }
            const stki_rows rows = {actual, source,       (ptrdiff_t)size, (ptrdiff_t)stride,
                                    count,  filter.count, STKI_RGB};
            fast.resize_blocks(&rows, &filter, room);
            assert_equal_and_free(expected, actual, count * size);
            free(room);
            free(source);
        }
        free(filter.starts);
    }
}
#endif

static void pick_matches(void **state)
{
    stki_image_kernels fast = fast_kernels(state);
    for (size_t round = 0; round < 1000; round++) {
        stki_resampling resampling = {.source_size = 1 + (int64_t)below(400),
                                      .resized_size = 1 + (int64_t)below(400),
                                      .mirrored = below(2),
                                      .filter = STK_FILTER_NEAREST};
        resampling.count = resampling.resized_size;
        stki_filter filter = new_filter(resampling, false);
        const int32_t down[] = {2, 0, 0, 1};
        size_t pixel_size = 1 + below(6);
        size_t stride = filter.span * pixel_size;
        size_t size = filter.count * pixel_size;
        uint8_t *source = random_bytes(3 * stride);
        uint8_t *expected = random_bytes(COUNT(down) * size);
        uint8_t *actual = random_bytes(COUNT(down) * size);
        stki_rows rows = {expected,    source,       (ptrdiff_t)size, (ptrdiff_t)stride,
                          COUNT(down), filter.count, pixel_size};
        stki_pick_c(&rows, down, &filter);
        rows.target = actual;
        fast.pick(&rows, down, &filter);
        assert_equal_and_free(expected, actual, COUNT(down) * size);
        free(source);
        free(filter.starts);
    }
}

/* free() it. */
static void *random_wide_values(size_t count, stk_dtype type)
{
    void *values = random_bytes(count * stk_dtype_size(type));
    for (size_t index = 0; type == STK_F32 && index < count; index++) {
        ((float *)values)[index] = (float)stki_random_uniform(&dice) - 0.5F;
    }
    return values;
}

static void wide_resizing_matches(void **state)
{
    stki_image_kernels fast = fast_kernels(state);
    for (size_t round = 0; round < 600; round++) {
        stk_dtype type = round % 2 ? STK_U16 : STK_F32;
        stki_filter filter = random_filter(true);
        size_t channels = 1 + below(3);
        size_t pixel_size = channels * stk_dtype_size(type);
        size_t count = below(2) ? STKI_WIDE_BLOCK : 1 + below(STKI_WIDE_BLOCK);
        size_t size = count * filter.count * pixel_size;
        uint8_t *source = random_wide_values(count * filter.span * channels, type);
        float *room = random_wide_values(STKI_WIDE_BLOCK * filter.span * channels, STK_F32);
        uint8_t *expected = random_bytes(size);
        uint8_t *actual = random_bytes(size);
        size_t y = below(filter.count);
        stki_resize_wide_vertical_c(expected, source, count * channels, &filter, y, type);
        fast.resize_wide_vertical(actual, source, count * channels, &filter, y, type);
        assert_memory_equal(expected, actual, count * pixel_size);
        stki_rows rows = {expected,
                          source,
                          (ptrdiff_t)(filter.count * pixel_size),
                          (ptrdiff_t)(filter.span * pixel_size),
                          count,
                          .pixel_size = pixel_size};
        stki_resize_wide_horizontal_c(&rows, &filter, room, type);
        rows.target = actual;
        fast.resize_wide_horizontal(&rows, &filter, room, type);
        assert_equal_and_free(expected, actual, size);
        free(room);
        free(source);
        free(filter.starts);
    }
}

static void mirror_matches(void **state)
{
    stki_image_kernels fast = fast_kernels(state);
    for (size_t pixel_size = 1; pixel_size <= 6; pixel_size++) {
        for (size_t width = 1; width < 50; width++) {
            size_t size = width * pixel_size;
            uint8_t *source = random_bytes(2 * size);
            uint8_t *expected = random_bytes(2 * size);
            uint8_t *actual = random_bytes(2 * size);
            stki_rows rows = {expected, source + size, (ptrdiff_t)size, -(ptrdiff_t)size,
                              2,        width,         pixel_size};
            stki_mirror_c(&rows);
            rows.target = actual;
            fast.mirror(&rows);
            assert_equal_and_free(expected, actual, 2 * size);
            free(source);
        }
    }
}

static void split_and_merge_match(void **state)
{
    stki_image_kernels fast = fast_kernels(state);
    for (size_t count = 1; count < 70; count++) {
        uint8_t *pixels = random_bytes(3 * count);
        uint8_t *expected[] = {random_bytes(count), random_bytes(count), random_bytes(count)};
        uint8_t *actual[] = {random_bytes(count), random_bytes(count), random_bytes(count)};
        stki_split_c(expected, pixels, count);
        fast.split(actual, pixels, count);
        uint8_t *merged[] = {random_bytes(3 * count), random_bytes(3 * count)};
        stki_merge_c(merged[0], (const uint8_t **)expected, count);
        fast.merge(merged[1], (const uint8_t **)expected, count);
        assert_memory_equal(merged[0], pixels, 3 * count);
        assert_equal_and_free(merged[0], merged[1], 3 * count);
        for (size_t channel = 0; channel < 3; channel++) {
            assert_equal_and_free(expected[channel], actual[channel], count);
        }
        free(pixels);
    }
}

static void normalize_matches(void **state)
{
    stki_image_kernels fast = fast_kernels(state);
    enum {
        LONGEST = 100
    };
    for (size_t round = 0; round < 1500; round++) {
        float means[LONGEST];
        float scales[LONGEST];
        for (size_t index = 0; index < LONGEST; index++) {
            means[index] = (float)below(256 * 16) / 16;
            /* From below the smallest half to beyond the largest, with many exact ties. */
            scales[index] = ldexpf((float)(1 + below(64)), (int)below(50) - 38);
        }
        const stk_dtype types[] = {STK_F32, STK_F16, STK_BF16};
        const stk_dtype sources[] = {STK_U8, STK_U8, STK_U16, STK_F32};
        stki_scaling scaling = {
            .mean = means,
            .scale = scales,
            .period = below(8) ? STKI_FAST_PERIOD : 5,
            .mean_image = below(3) ? NULL : means,
            .source_type = sources[below(COUNT(sources))],
            .target_type = types[round % 3],
            .streaming = below(2),
        };
        size_t count = 1 + below(LONGEST);
        size_t size = count * stk_dtype_size(scaling.target_type);
        uint8_t *source = random_bytes(count * stk_dtype_size(scaling.source_type));
        uint8_t *expected = random_bytes(size);
        void *actual;
        REQUIRE(posix_memalign(&actual, below(2) ? 32 : 8, size) == 0);
        stki_normalize_c(expected, source, count, &scaling);
        fast.normalize(actual, source, count, &scaling);
        if (fast.end_streaming) {
            fast.end_streaming();
        }
        assert_equal_and_free(expected, actual, size);
        free(source);
    }
}

static void gather_matches(void **state)
{
    stki_image_kernels fast = fast_kernels(state);
    for (size_t round = 0; round < 3000; round++) {
        const stk_dtype types[] = {STK_F32, STK_F16, STK_BF16};
        size_t channels = 1 + below(4);
        size_t source_width = 1 + below(40);
        size_t width = 1 + below(40);
        size_t count = below(1 + (width < source_width ? width : source_width));
        size_t left = below(source_width - count + 1);
        bool mirrored = count > 0 && below(2);
        uint8_t *rows[] = {random_bytes(source_width * channels),
                           random_bytes(source_width * channels)};
        const stki_gather gather = {
            .rows = (const uint8_t **)rows,
            .height = 2,
            .width = (int32_t)width,
            .row_size = (int32_t)(source_width * channels),
            .before = (int32_t)below(width - count + 1),
            .count = (int32_t)count,
            .first = (int32_t)((mirrored ? left + count - 1 : left) * channels + below(channels)),
            .step = mirrored ? -(int32_t)channels : (int32_t)channels,
            .mean = (float)below(256 * 16) / 16,
            .scale = 1 / (float)(1 + below(64)),
            .target_type = types[round % 3],
        };
        size_t size = 2 * width * stk_dtype_size(gather.target_type);
        uint8_t *expected = random_bytes(size);
        uint8_t *actual = random_bytes(size);
        stki_gather_c(expected, &gather);
        fast.gather(actual, &gather);
        assert_equal_and_free(expected, actual, size);
        free(rows[0]);
        free(rows[1]);
    }
}

static void halves_round_to_nearest_even(void **state)
{
    (void)state;
    static const struct {
        float value;
        uint16_t f16;
        uint16_t bf16;
    } cases[] = {
        {-0.0F, 0x8000, 0x8000},       {1, 0x3c00, 0x3f80},         {0x1.002p0F, 0x3c00, 0x3f80},
        {0x1.006p0F, 0x3c02, 0x3f80},  {0x1.01p0F, 0x3c04, 0x3f80}, {-0x1.03p0F, 0xbc0c, 0xbf82},
        {65519, 0x7bff, 0x4780},       {65520, 0x7c00, 0x4780},     {0x1p-25F, 0, 0x3300},
        {0x1.8p-24F, 0x0002, 0x33c0},  {-INFINITY, 0xfc00, 0xff80}, {NAN, 0x7e00, 0x7fc0},
        {0x1.ffep-15F, 0x400, 0x3880},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_int_equal(stki_f16_from_float(cases[index].value), cases[index].f16);
        assert_int_equal(stki_bf16_from_float(cases[index].value), cases[index].bf16);
    }
}

static void every_half_survives_widening(void **state)
{
    (void)state;
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        float value = stki_float_from_f16((uint16_t)bits);
        assert_true(((bits & 0x7fff) > 0x7c00) == (isnan(value) != 0));
        assert_true(isnan(value) || stki_f16_from_float(value) == bits);
    }
    assert_true(stki_float_from_f16(1) == 0x1p-24F && stki_float_from_f16(0xfbff) == -65504);
}

static void the_limit_gives_the_references(void **state)
{
    (void)state;
    stki_cpu_limit(STKI_LEVEL_C);
    stki_image_kernels kernels = stki_image_kernels_choose();
    stki_cpu_limit(STKI_LEVEL_ANY);
    assert_ptr_equal(kernels.resize_vertical, stki_resize_vertical_c);
    assert_ptr_equal(kernels.normalize, stki_normalize_c);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_add_up_and_stay_inside),
        AT_EVERY_LEVEL(resize_vertical_matches),
        AT_EVERY_LEVEL(resize_horizontal_matches),
#ifndef __aarch64__
        AT_FIRST_LEVEL(resize_blocks_matches),
#endif
        AT_EVERY_LEVEL(pick_matches),
        AT_EVERY_LEVEL(wide_resizing_matches),
        AT_FIRST_LEVEL(mirror_matches),
        AT_FIRST_LEVEL(split_and_merge_match),
        AT_FIRST_LEVEL(normalize_matches),
        AT_EVERY_LEVEL(gather_matches),
        cmocka_unit_test(halves_round_to_nearest_even),
        cmocka_unit_test(every_half_survives_widening),
        cmocka_unit_test(the_limit_gives_the_references),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
