/* Our own JPEG decoding, with and without seek points, against libjpeg's. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/image/kernels.h"
#include "kernels/jpeg/kernels.h"
#include "lib/base/cpu.h"
#include "tests/images/harness.h"
#include "tests/images/routes.h"

static stki_random draws;

static int below(int limit)
{
    return (int)stki_random_below(&draws, limit);
}

static jpeg_style random_style(void)
{
    static const int samplings[][2] = {{1, 1}, {2, 2}, {2, 1}, {1, 2}, {4, 1}, {3, 1},
                                       {1, 4}, {3, 2}, {2, 3}, {4, 2}, {2, 4}};
    jpeg_style style = {
        .colors = below(2) ? COLORS_YCBCR : (jpeg_colors)below(COLORS_YCCK + 1),
        .quality = below(4) ? 1 + below(100) : 100,
        .restart_interval = below(3) ? 0 : 1 + below(20),
        .optimized = below(2),
    };
    /* An MCU has at most ten blocks. */
    int choices = style.colors == COLORS_YCCK ? 5 : style.colors == COLORS_CMYK ? 9 : 11;
    const int *sampling = samplings[below(below(2) ? 4 : choices)];
    style.across = sampling[0];
    style.down = sampling[1];
    return style;
}

/* Stretches of noise, of black and white, and of flat colour give every length of code and run. */
static blob random_file(int most_height, int most_width)
{
    int height = 1 + below(most_height);
    int width = 1 + below(below(4) ? most_width : 6);
    uint8_t *pixels = make_picture(height, width, stki_random_next(&draws));
    for (int y = 0, kind = 0; y < height; y++) {
        kind = y % 8 == 0 ? below(4) : kind;
        for (int x = 0; kind > 1 && x < width * 3; x++) {
            pixels[y * width * 3 + x] = (uint8_t)(kind == 2 ? below(2) * 255 : x / 100 * 90);
        }
    }
    const jpeg_style style = random_style();
    blob file = {0};
    file.data = encode_jpeg(pixels, height, width, &style, &file.size);
    free(pixels);
    return file;
}

static route_report check_some_region(blob file, const char *name)
{
    stki_image_file image;
    stki_failure failure;
    if (stki_image_file_open(&image, file.data, file.size, &failure) != STK_OK ||
        image.codec != &stki_codec_jpeg || image.height * image.width > 1 << 24 ||
        image.height * image.width == 0) {
        return (route_report){.status = STK_E_DATA};
    }
    int32_t divisor = below(2) ? 1 : 2 << below(3);
    route_report report = compare_routes(&image, divisor, random_region(&draws, &image, divisor));
    if (report.fault) {
        fail_msg("%s at 1/%d: %s", name, divisor, report.fault);
    }
    return report;
}

static void every_ordinary_file_is_sought_with_the_same_pixels(void **state)
{
    (void)state;
    draws = (stki_random){1};
    for (int round = 0; round < 500; round++) {
        blob file = random_file(70, round % 4 ? 90 : 400);
        for (int region = 0; region < 2; region++) {
            route_report report = check_some_region(file, "a sound file");
            assert_int_equal(report.status, STK_OK);
            assert_true(report.was_sought);
        }
        free(file.data);
    }
}

static void other_files_are_left_to_libjpeg(void **state)
{
    (void)state;
    const jpeg_style styles[] = {
        {.progressive = true}, {.arithmetic = true}, {.scan_each_component = true}};
    for (size_t index = 0; index < COUNT(styles); index++) {
        blob file = jpeg_blob(40, 50, &styles[index]);
        route_report report = check_some_region(file, "an unusual file");
        assert_int_equal(report.status, STK_OK);
        assert_false(report.was_sought);
        free(file.data);
    }
}

static void damage(blob *file)
{
    size_t at = (size_t)below((int)file->size - 2);
    int kind = below(5);
    if (kind == 0) {
        /* Cut short, but ended properly. */
        at = file->size - 2 - at / 4;
        memcpy(file->data + at, (const uint8_t[]){0xff, 0xd9}, 2);
        file->size = at + 2;
    } else if (kind == 1) {
        memmove(file->data + at, file->data + at + 1, --file->size - at);
    } else {
        file->data[at] = (uint8_t)(kind == 2 ? 0xff : file->data[at] ^ 1 << below(8));
    }
}

static void damaged_files_get_the_same_verdicts_and_pixels(void **state)
{
    (void)state;
    draws = (stki_random){2};
    int refused = 0;
    int sought = 0;
    int decoded_otherwise = 0;
    for (int round = 0; round < 1200; round++) {
        blob file = random_file(60, 60);
        damage(&file);
        route_report report = check_some_region(file, "a damaged file");
        refused += report.status != STK_OK;
        sought += report.was_sought;
        decoded_otherwise += report.status == STK_OK && !report.was_sought;
        free(file.data);
    }
    assert_true(refused > 100 && sought > 100 && decoded_otherwise > 100);
}

static void every_colour_converts_as_in_the_reference(void **state)
{
    (void)state;
    enum {
        COUNT = 1 << 16
    };
    static uint8_t samples[3][COUNT];
    static uint8_t expected[3 * COUNT];
    static uint8_t actual[3 * COUNT];
    const uint8_t *const planes[] = {samples[0], samples[1], samples[2]};
    for (int luma = 0; luma < 256; luma += 51) {
        for (int index = 0; index < COUNT; index++) {
            samples[0][index] = (uint8_t)luma;
            samples[1][index] = (uint8_t)index;
            samples[2][index] = (uint8_t)(index >> 8);
        }
        stki_ycc_to_rgb_c(expected, planes, COUNT);
        for (int level = 0; stki_cpu_limit(level); level++) {
            memset(actual, 0, sizeof actual);
            stki_jpeg_kernels_choose().ycc_to_rgb(actual, planes, COUNT);
            assert_true(memcmp(actual, expected, sizeof actual) == 0);
        }
    }
}

/* Returns how many of the files were sought. */
static size_t check_real_files(const char *pattern, int regions, size_t *count)
{
    glob_t found;
    REQUIRE(glob(real_data_path(pattern), 0, NULL, &found) == 0);
    size_t sought = 0;
    for (size_t index = 0; index < found.gl_pathc; index++) {
        blob file = {0};
        file.data = read_file(found.gl_pathv[index], &file.size);
        bool was_sought = true;
        for (int region = 0; region < regions; region++) {
            was_sought &= check_some_region(file, found.gl_pathv[index]).was_sought;
        }
        sought += was_sought;
        free(file.data);
    }
    *count = found.gl_pathc;
    globfree(&found);
    return sought;
}

static void real_files_match(void **state)
{
    (void)state;
    size_t count;
    size_t sought = check_real_files("images/*.jpg", 8, &count);
    assert_true(sought > count / 2);
    sought = check_real_files("photos/*/*", 1, &count);
    assert_true(sought > count * 9 / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_ordinary_file_is_sought_with_the_same_pixels),
        cmocka_unit_test(other_files_are_left_to_libjpeg),
        cmocka_unit_test(damaged_files_get_the_same_verdicts_and_pixels),
        cmocka_unit_test(every_colour_converts_as_in_the_reference),
        cmocka_unit_test(real_files_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
