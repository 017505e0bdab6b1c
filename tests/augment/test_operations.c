/* Each operation against its definition, and what may not change its bytes. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/cpu.h"
#include "lib/base/random.h"
#include "tests/augment/fixtures.h"

static const int64_t sizes[][2] = {{37, 45}, {1, 1}, {2, 70}, {70, 2}, {3, 3}, {9, 4}};

/* ---- The definitions, one value at a time ---- */

typedef struct spot {
    blob image;
    int64_t y;
    int64_t x;
    int64_t channel;
} spot;

typedef double definition(spot at, double amount);

/* Beyond the edge it gives the edge. */
static int value_at(spot at, int64_t down, int64_t across)
{
    const int64_t *shape = at.image.shape;
    int64_t y = stki_clamp(at.y + down, 0, shape[0] - 1);
    int64_t x = stki_clamp(at.x + across, 0, shape[1] - 1);
    return at.image.data[(y * shape[1] + x) * shape[2] + at.channel];
}

static int grey_of(blob image, int64_t pixel)
{
    const uint8_t *rgb = image.data + pixel * image.shape[2];
    return image.shape[2] == 1 ? *rgb
                               : (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16;
}

static double away_from(int base, spot at, double factor)
{
    return floorf((float)base + (float)factor * (float)(value_at(at, 0, 0) - base));
}

static double brightness(spot at, double factor)
{
    return away_from(0, at, factor);
}

static double saturation(spot at, double factor)
{
    return away_from(grey_of(at.image, at.y * at.image.shape[1] + at.x), at, factor);
}

static double contrast(spot at, double factor)
{
    const int64_t count = at.image.shape[0] * at.image.shape[1];
    double sum = 0;
    for (int64_t pixel = 0; pixel < count; pixel++) {
        sum += grey_of(at.image, pixel);
    }
    return away_from((int)(sum / (double)count + 0.5), at, factor);
}

static double sharpness(spot at, double factor)
{
    if (at.y == 0 || at.x == 0 || at.y == at.image.shape[0] - 1 || at.x == at.image.shape[1] - 1) {
        return value_at(at, 0, 0);
    }
    int sum = 4 * value_at(at, 0, 0);
    for (int tap = 0; tap < 9; tap++) {
        sum += value_at(at, tap / 3 - 1, tap % 3 - 1);
    }
    return away_from((int)lround(sum / 13.0), at, factor);
}

static double solarize(spot at, double threshold)
{
    return value_at(at, 0, 0) >= threshold ? 255 - value_at(at, 0, 0) : value_at(at, 0, 0);
}

static double solarize_add(spot at, double amount)
{
    return value_at(at, 0, 0) + (value_at(at, 0, 0) < 128 ? amount : 0);
}

static double posterize(spot at, double bits)
{
    return value_at(at, 0, 0) & (0xff00 >> (int)bits);
}

typedef struct census {
    int least;
    int greatest;
    int below_own;
    int below_greatest;
} census;

static census census_of(spot at)
{
    const size_t step = (size_t)at.image.shape[2];
    const int own = value_at(at, 0, 0);
    census found = {.least = 255};
    for (size_t index = (size_t)at.channel; index < at.image.size; index += step) {
        found.least = (int)stki_min(found.least, at.image.data[index]);
        found.greatest = (int)stki_max(found.greatest, at.image.data[index]);
    }
    for (size_t index = (size_t)at.channel; index < at.image.size; index += step) {
        found.below_own += at.image.data[index] < own;
        found.below_greatest += at.image.data[index] < found.greatest;
    }
    return found;
}

static double equalize(spot at, double unused)
{
    (void)unused;
    const census found = census_of(at);
    const int step = found.below_greatest / 255;
    const int level = step ? (found.below_own + step / 2) / step : value_at(at, 0, 0);
    return level;
}

static double autocontrast(spot at, double unused)
{
    (void)unused;
    const census found = census_of(at);
    const double scale = 255.0 / (found.greatest - found.least);
    return isinf(scale) ? found.least : floor(value_at(at, 0, 0) * scale - found.least * scale);
}

static int64_t mirrored(int64_t at, int64_t size)
{
    int64_t period = stki_max(2 * (size - 1), 1);
    at = (at % period + period) % period;
    return at < size ? at : period - at;
}

static double blur(spot at, double sigma)
{
    const int radius = (int)ceil(3 * sigma);
    double sum = 0;
    double total = 0;
    for (int down = -radius; down <= radius; down++) {
        for (int across = -radius; across <= radius; across++) {
            double weight = exp(-(down * down + across * across) / (2 * sigma * sigma));
            sum += weight * value_at(at, mirrored(at.y + down, at.image.shape[0]) - at.y,
                                     mirrored(at.x + across, at.image.shape[1]) - at.x);
            total += weight;
        }
    }
    return sum / total;
}

static void check(const char *stage, definition *expected, double amount, double tolerance)
{
    for (size_t round = 0; round < 2 * COUNT(sizes); round++) {
        const int64_t width = sizes[round / 2][1];
        const int64_t channels = round % 2 ? 1 : 3;
        blob image = picture(sizes[round / 2][0], width, channels);
        blob result = changed(image, stage);
        assert_memory_equal(result.shape, image.shape, sizeof image.shape);
        for (int64_t index = 0; index < (int64_t)image.size; index++) {
            spot at = {image, index / channels / width, index / channels % width, index % channels};
            double level = fmin(fmax(expected(at, amount), 0), 255);
            if (!(fabs(result.data[index] - level) <= tolerance)) {
                fail_msg("%s, round %zu: value %lld is %d, not %g", stage, round, (long long)index,
                         result.data[index], level);
            }
        }
        free(image.data);
        free(result.data);
    }
}

static void values_follow_their_definitions(void **state)
{
    (void)state;
    check("{'stage': 'adjust_brightness', 'factor': 1.81}", brightness, 1.81, 0);
    check("{'stage': 'adjust_contrast', 'factor': 0.19}", contrast, 0.19, 0);
    check("{'stage': 'adjust_saturation', 'factor': 3.7}", saturation, 3.7, 0);
    check("{'stage': 'grayscale'}", saturation, 0, 0);
    check("{'stage': 'adjust_sharpness', 'factor': 1.9}", sharpness, 1.9, 0);
    check("{'stage': 'adjust_sharpness', 'factor': 0}", sharpness, 0, 0);
    check("{'stage': 'solarize', 'threshold': 128}", solarize, 128, 0);
    check("{'stage': 'solarize', 'threshold': 99.5}", solarize, 100, 0);
    check("{'stage': 'solarize_add', 'amount': 150}", solarize_add, 150, 0);
    check("{'stage': 'posterize', 'bits': 3}", posterize, 3, 0);
    check("{'stage': 'posterize', 'bits': 0}", posterize, 0, 0);
    check("{'stage': 'equalize'}", equalize, 0, 0);
    check("{'stage': 'autocontrast'}", autocontrast, 0, 0);
    check("{'stage': 'gaussian_blur', 'sigma': 0.1}", blur, 0.1, 0.001);
    check("{'stage': 'gaussian_blur', 'sigma': 0.6}", blur, 0.6, 0.6);
    check("{'stage': 'gaussian_blur', 'sigma': 2}", blur, 2, 0.6);
}

static void no_blur_changes_a_flat_image(void **state)
{
    (void)state;
    blob image = picture(3, 70, 1);
    for (int level = 0; level <= 255; level += 15) {
        memset(image.data, level, image.size);
        blob all = collect(
            with(pictures(image, 10), "{'stage': 'gaussian_blur', 'sigma': [0.01, 10]}"), 1);
        for (size_t index = 0; index < all.size; index++) {
            assert_int_equal(all.data[index], level);
        }
        free(all.data);
    }
    free(image.data);
}

/* ---- Warps ---- */

static double tap_weight(double distance, int taps)
{
    distance = fabs(distance);
    if (taps == 2) {
        return 1 - distance;
    }
    return distance < 1 ? (distance - 2) * distance * distance + 1
                        : ((5 - distance) * distance - 8) * distance + 4;
}

/* Less half a level if it is interpolated, since that is truncated. */
static double sample_at(spot at, double x, double y, int taps)
{
    if (x < 0 || y < 0 || x >= (double)at.image.shape[1] || y >= (double)at.image.shape[0]) {
        return 200;
    }
    at.x = (int64_t)floor(x - (taps - 1) / 2.0);
    at.y = (int64_t)floor(y - (taps - 1) / 2.0);
    if (taps == 1) {
        return value_at(at, 0, 0);
    }
    double sum = -0.5;
    for (int down = 0; down < taps; down++) {
        for (int across = 0; across < taps; across++) {
            sum += value_at(at, down, across) * tap_weight((double)(at.y + down) + 0.5 - y, taps) *
                   tap_weight((double)(at.x + across) + 0.5 - x, taps);
        }
    }
    return sum;
}

static double turned(spot at, double taps)
{
    const double height = (double)at.image.shape[0];
    const double width = (double)at.image.shape[1];
    const double angle = 111 * M_PI / 180;
    const double x = ((double)at.x + 0.5 - width / 2 - 0.1 * width) / 1.3;
    const double y = ((double)at.y + 0.5 - height / 2) / 1.3;
    return sample_at(at, width / 2 + x * cos(angle) - y * sin(angle),
                     height / 2 + x * sin(angle) + y * cos(angle), (int)taps);
}

static double sheared_across(spot at, double taps)
{
    double y = (double)at.y + 0.5;
    return sample_at(at, (double)at.x + 0.5 - 0.271 * y, y, (int)taps);
}

static double sheared_down(spot at, double taps)
{
    double x = (double)at.x + 0.5;
    return sample_at(at, x, (double)at.y + 0.5 + 0.271 * x, (int)taps);
}

static double shifted_up(spot at, double taps)
{
    return sample_at(at, (double)at.x + 0.5, (double)at.y + 0.5 + 0.41 * (double)at.image.shape[0],
                     (int)taps);
}

static void warps_follow_their_definitions(void **state)
{
    (void)state;
    static const char *const filters[] = {"nearest", "bilinear", "bicubic"};
    static const struct {
        const char *parameters;
        definition *expected;
    } warps[] = {
        {"'degrees': 111, 'scale': 1.3, 'translate_x': 0.1", turned},
        {"'shear_x': -0.271, 'origin': 'corner'", sheared_across},
        {"'shear_y': 0.271, 'origin': 'corner'", sheared_down},
        {"'translate_y': -0.41", shifted_up},
    };
    for (size_t round = 0; round < COUNT(warps) * COUNT(filters); round++) {
        const size_t filter = round % COUNT(filters);
        char stage[200];
        snprintf(stage, sizeof stage, "{'stage': 'affine', 'fill': 200, 'filter': '%s', %s}",
                 filters[filter], warps[round / COUNT(filters)].parameters);
        check(stage, warps[round / COUNT(filters)].expected, 1 << filter, filter ? 0.7 : 0);
    }
}

static void quarter_turns_lose_nothing(void **state)
{
    (void)state;
    blob image = picture(40, 40, 3);
    assert_same(changed(image, "{'stage': 'affine', 'degrees': 90, 'filter': 'bicubic'},"
                               "{'stage': 'affine', 'degrees': -180, 'filter': 'bilinear'},"
                               "{'stage': 'affine', 'degrees': -270}"),
                image);
}

/* ---- What changes no byte ---- */

static const char *const stages[] = {
    "{'stage': 'adjust_brightness', 'factor': 1.2}",
    "{'stage': 'adjust_contrast', 'factor': 1.3}",
    "{'stage': 'adjust_saturation', 'factor': 1.6}",
    "{'stage': 'adjust_sharpness', 'factor': 1.7}",
    "{'stage': 'grayscale'}",
    "{'stage': 'solarize', 'threshold': 150}",
    "{'stage': 'solarize_add', 'amount': 30}",
    "{'stage': 'posterize', 'bits': 6}",
    "{'stage': 'equalize'}",
    "{'stage': 'autocontrast'}",
    "{'stage': 'invert'}",
    "{'stage': 'gaussian_blur', 'sigma': 0.8, 'kernel_size': 3}",
    "{'stage': 'affine', 'degrees': 20, 'filter': 'bicubic', 'fill': [9, 99, 199]}",
    "{'stage': 'affine', 'shear_x': 0.1, 'fill': [9, 99, 199]}",
    "{'stage': 'random_flip', 'probability': 1}",
    /* Each of these has one place in a chain, since a second of a kind draws differently. */
    "{'stage': 'color_jitter', 'brightness': 0.4, 'contrast': 0.4, 'saturation': 0.4, 'hue': 0.2}",
    "{'stage': 'timm_rand_augment', 'count': 4, 'magnitude': 4, 'filter': 'random'}",
    "{'stage': 'random_erase', 'probability': 1}",
};

enum {
    DRAWING_STAGES = 3
};

/* The same pixels in planes or not, and in the order blue, green, red or not. */
static stk_dataset *stored_as(blob image, bool is_planar, bool is_bgr)
{
    const int64_t count = image.shape[0] * image.shape[1];
    blob stored = picture(image.shape[0], image.shape[1], 3);
    for (int64_t index = 0; index < 3 * count; index++) {
        int64_t channel = is_bgr ? 2 - index % 3 : index % 3;
        stored.data[is_planar ? channel * count + index / 3 : index / 3 * 3 + channel] =
            image.data[index];
    }
    if (is_planar) {
        memcpy(stored.shape, SHAPE(3, image.shape[0], image.shape[1]), sizeof stored.shape);
    }
    stk_dataset *dataset = copies_of(
        STK_OPTS(stk_field, .name = "image", .shape = stored.shape, .ndim = 3, .dtype = STK_U8,
                 .content = is_planar ? STK_CHW : STK_HWC, .flags = is_bgr ? STK_FIELD_BGR : 0),
        stored, 1);
    free(stored.data);
    return dataset;
}

static void a_chain_in_any_layout_equals_its_stages_one_by_one(void **state)
{
    (void)state;
    const int64_t fixed = (int64_t)COUNT(stages) - DRAWING_STAGES;
    stki_random dice = {5};
    for (int round = 0; round < 150; round++) {
        blob expected = picture(30 + round % 5, 33 + round % 7, 3);
        stki_cpu_limit(round % 3 ? STKI_LEVEL_ANY : STKI_LEVEL_C);
        stk_dataset *chain = stored_as(expected, round & 1, round & 2);
        const int64_t drawing_place = stki_random_below(&dice, 6);
        for (int64_t place = 0; place < 5; place++) {
            const char *stage = stages[place == drawing_place ? fixed + round / 4 % DRAWING_STAGES
                                                              : stki_random_below(&dice, fixed)];
            chain = with(chain, "%s", stage);
            blob next = changed(expected, stage);
            free(expected.data);
            expected = next;
        }
        chain = with(chain, "{'stage': 'normalize', 'dtype': 'u8', 'layout': 'hwc'}");
        assert_same(collect(chain, 1), expected);
    }
    stki_cpu_limit(STKI_LEVEL_ANY);
}

static void noise_is_the_same_in_every_layout_and_place(void **state)
{
    (void)state;
    static const char erase[] = "{'stage': 'random_erase', 'probability': 1, 'fill': 'noise'}";
    static const char to_pixels[] = "{'stage': 'normalize', 'dtype': 'f16', 'layout': 'hwc'}";
    blob image = picture(20, 400, 3);
    blob plain = changed(image, to_pixels);
    blob last = collect(with(pictures(image, 1), "%s, %s", to_pixels, erase), 1);
    assert_true(memcmp(plain.data, last.data, plain.size) != 0);
    assert_same(
        last,
        collect(with(pictures(image, 1), "{'stage': 'normalize'}, %s, %s", erase, to_pixels), 1));
    free(plain.data);
    free(image.data);
}

/* ---- Mistakes ---- */

static void mistakes_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'stage': 'solarize'}", "\"threshold\" is missing"},
        {"{'stage': 'solarize', 'threshold': 300}", "threshold must be from 0 to 256, and is 300"},
        {"{'stage': 'posterize', 'bits': 2.5}", "bits must be a whole number"},
        {"{'stage': 'adjust_contrast', 'factor': [2, 1]}", "the least and the greatest"},
        {"{'stage': 'adjust_contrast', 'factor': []}", "the least and the greatest"},
        {"{'stage': 'adjust_contrast', 'factor': 'nan'}", "factor must be from 0 to 255"},
        {"{'stage': 'gaussian_blur', 'sigma': [0, 2]}", "sigma must be from 0.01 to 10"},
        {"{'stage': 'gaussian_blur', 'kernel_size': 4}", "must be odd"},
        {"{'stage': 'affine', 'translate_x': 20}", "translate_x must be from -1 to 1"},
        {"{'stage': 'affine', 'fill': [1, 2]}", "fill has 2 values"},
        {"{'stage': 'affine', 'fill': 0.5}", "fill is 0.5, which the u8"},
        {"{'stage': 'timm_rand_augment', 'magnitude': 15}", "magnitude must be from 0 to 10"},
        {"{'stage': 'random_erase', 'fill': 'noise'}", "holds u8; put this after normalize"},
        {"{'stage': 'normalize'}, {'stage': 'equalize'}", "field \"image\" holds f32"},
        {"{'stage': 'cast', 'field': 'image', 'dtype': 'u16'}, {'stage': 'rand_augment'}",
         "field \"image\" holds u16"},
    };
    blob image = picture(8, 8, 3);
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_refused(with(pictures(image, 1), "%s", cases[index][0]), STK_E_INVALID,
                       cases[index][1]);
    }
    free(image.data);
    image = picture(8, 8, 4);
    assert_refused(with(pictures(image, 1), "{'stage': 'trivial_augment'}"), STK_E_INVALID,
                   "one or three channels, and field \"image\" has 4");
    free(image.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_follow_their_definitions),
        cmocka_unit_test(no_blur_changes_a_flat_image),
        cmocka_unit_test(warps_follow_their_definitions),
        cmocka_unit_test(quarter_turns_lose_nothing),
        cmocka_unit_test(a_chain_in_any_layout_equals_its_stages_one_by_one),
        cmocka_unit_test(noise_is_the_same_in_every_layout_and_place),
        cmocka_unit_test(mistakes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
