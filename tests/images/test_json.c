/* The image stages as pipeline files name them. */
#include "tests/spec/fixtures.h"

#define PHOTOS "{'stage': 'files', 'paths': ['photos']},"
#define PIXELS PHOTOS "{'stage': 'decode_random_crop', 'height': 2, 'width': 2},"
#define BATCH ",{'stage': 'batch', 'size': 1}"

static stk_dataset *photos(void)
{
    return pipeline("{'stage': 'files', 'paths': ['photos']}", NULL);
}

static stk_dataset *batched(stk_dataset *data)
{
    return stk_ds_batch(data, 1, STK_TAIL_KEEP, NULL);
}

static void defaults_are_the_usual_ones(void **state)
{
    (void)state;
    stk_dataset *data = stk_ds_decode_image(photos(), "image", NULL);
    data = stk_ds_resize_shorter(data, "image", 14, NULL);
    data = stk_ds_random_resized_crop(data, "image", 12, 11, NULL);
    data = stk_ds_random_flip(data, "image", STK_FLIP_HORIZONTAL, 0.5, NULL);
    data = stk_ds_color_jitter(data, "image", 0, 0.2, 0, 0, NULL);
    data = stk_ds_random_erase(data, "image", 0.5, NULL);
    data = stk_ds_normalize(data, "image", 3, (float[]){1, 2, 3}, NULL, STK_F32, STK_CHW, NULL);
    assert_described_by(
        batched(data),
        PHOTOS "{'stage': 'decode_image'}, {'stage': 'resize_shorter', 'side': 14},"
               "{'stage': 'random_resized_crop', 'height': 12, 'width': 11},"
               "{'stage': 'random_flip'}, {'stage': 'color_jitter', 'contrast': 0.2},"
               "{'stage': 'random_erase'}, {'stage': 'normalize', 'mean': [1, 2, 3]}" BATCH,
        NULL);
}

static void every_option_is_written_and_read(void **state)
{
    (void)state;
    stk_dataset *data = stk_ds_decode_random_crop(
        photos(), "image", 9, 8, STK_OPTS(stk_resized_crop_opts, 0.2, 0.9, 0.5, .max_ratio = 2),
        STK_OPTS(stk_decode_opts, STK_DECODE_EXIF, 4, 1 << 28, 100, .cache_bytes = 99999));
    data = stk_ds_as_image(data, "image", STK_HWC, STK_FIELD_BGR);
    data = stk_ds_random_crop(data, "image", 7, 6, STK_OPTS(stk_crop_opts, .padding = 2));
    data = stk_ds_random_flip(data, "image", STK_FLIP_VERTICAL, 0, NULL);
    data = stk_ds_random_erase(data, "image", 1, STK_OPTS(stk_erase_opts, 0.1, 0.2, 0.5, 3));
    data = stk_ds_center_crop(stk_ds_resize(data, "image", 3, 4, NULL), "image", 1, 2, NULL);
    data = stk_ds_normalize(data, "image", 3, NULL, (float[]){0.1F, 2, 3}, STK_F16, STK_HWC,
                            STK_OPTS(stk_normalize_opts, (float[]){1, 2, 3, 4, 5, 6}, 1, 2));
    assert_described_by(
        batched(data),
        PHOTOS
        "{'stage': 'decode_random_crop', 'height': 9, 'width': 8, 'min_area': 0.2,"
        " 'max_area': 0.9, 'min_ratio': 0.5, 'max_ratio': 2, 'exif': true, 'dct_min_side': 4,"
        " 'max_pixels': 268435456, 'max_scans': 100, 'cache_bytes': 99999},"
        "{'stage': 'as_image', 'layout': 'hwc', 'bgr': true},"
        "{'stage': 'random_crop', 'height': 7, 'width': 6, 'padding': 2},"
        "{'stage': 'random_flip', 'direction': 'vertical', 'probability': 0},"
        "{'stage': 'random_erase', 'probability': 1, 'min_area': 0.1, 'max_area': 0.2,"
        " 'min_ratio': 0.5, 'max_ratio': 3},"
        "{'stage': 'resize', 'height': 3, 'width': 4},"
        "{'stage': 'center_crop', 'height': 1, 'width': 2},"
        "{'stage': 'normalize', 'stddev': [0.1, 2, 3], 'dtype': 'f16', 'layout': 'hwc',"
        " 'mean_image': [1, 2, 3, 4, 5, 6], 'mean_height': 1, 'mean_width': 2}" BATCH,
        NULL);
}

static void zeros_and_lists_of_the_wrong_length_are_refused(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {PHOTOS "{'stage': 'decode_image', 'max_pixels': 0}", "max_pixels"},
        {PHOTOS "{'stage': 'decode_image', 'max_scans': 0}", "max_scans"},
        {PHOTOS "{'stage': 'decode_random_crop', 'height': 2, 'width': 2, 'min_area': 0}",
         "min_area"},
        {PIXELS "{'stage': 'random_resized_crop', 'height': 2, 'width': 2, 'max_ratio': 0}",
         "max_ratio"},
        {PIXELS "{'stage': 'random_erase', 'max_area': 0}", "max_area"},
        {PIXELS "{'stage': 'resize_shorter', 'side': 0}", "side"},
        {PIXELS "{'stage': 'random_flip', 'also': ['label']}", "\"label\" does not hold pixels"},
        {PIXELS "{'stage': 'normalize', 'channels': 0}", "3 channels"},
        {PIXELS "{'stage': 'normalize', 'mean': [1, 2]}", "each of the 3 channels"},
        {PIXELS "{'stage': 'normalize', 'stddev': []}", "each of the 3 channels"},
        {PIXELS "{'stage': 'normalize', 'mean_image': [1]}", "mean_height"},
        {PIXELS "{'stage': 'normalize', 'mean_image': [1], 'mean_height': 2, 'mean_width': 2}",
         "needs 12"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_refused(pipeline(cases[index][0], NULL), STK_E_INVALID, cases[index][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_the_usual_ones),
        cmocka_unit_test(every_option_is_written_and_read),
        cmocka_unit_test(zeros_and_lists_of_the_wrong_length_are_refused),
    };
    return cmocka_run_group_tests(tests, enter_data_folder, NULL);
}
