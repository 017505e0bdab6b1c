/* Our own JPEG decoding, with and without seek points, against libjpeg's. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/image/kernels.h"
#include "kernels/jpeg/kernels.h"
#include "lib/base/cpu.h"
#include "tests/images/random_jpeg.h"

static void every_ordinary_file_is_sought_with_the_same_pixels(void **state)
{
    (void)state;
    draws = (stki_random){1};
    for (int round = 0; round < 500; round++) {
        blob file = random_file(70, round % 4 ? 90 : 400, random_style());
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
    const jpeg_style styles[] = {{.progressive = true, .arithmetic = true},
                                 {.arithmetic = true},
                                 {.scan_each_component = true}};
    for (size_t index = 0; index < COUNT(styles); index++) {
        blob file = jpeg_blob(40, 50, &styles[index]);
        route_report report = check_some_region(file, "an unusual file");
        assert_int_equal(report.status, STK_OK);
        assert_false(report.was_sought || report.was_progressive);
        free(file.data);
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
        blob file = random_file(60, 60, random_style());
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
