/* The saved state and the pixels of every image stage of 1.0.0, as that release gave them. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/fingerprint.h"
#include "tests/images/harness.h"

enum {
    HEIGHT = 18,
    WIDTH = 20,
    VALUES = HEIGHT * WIDTH * 3,
    BMP_HEADER = 54,
    COPIES = 6
};

static const float mean[] = {123.675F, 116.28F, 103.53F};
static const float stddev[] = {58.395F, 57.12F, 57.375F};

static void fill(uint8_t values[VALUES])
{
    for (uint64_t index = 0; index < VALUES; index++) {
        values[index] = (uint8_t)stki_mix(index);
    }
}

static stk_dataset *pixels(void)
{
    uint8_t values[VALUES];
    fill(values);
    blob value = {values, VALUES, {HEIGHT, WIDTH, 3}};
    return copies_of(
        STK_OPTS(stk_field, .name = "image", .shape = value.shape, .ndim = 3, .dtype = STK_U8),
        value, COPIES);
}

static stk_dataset *planar_bgr(void)
{
    uint8_t values[VALUES];
    fill(values);
    return copies_of(STK_OPTS(stk_field, .name = "image",
                              .shape = SHAPE(3, STK_DIM_ANY, STK_DIM_ANY), .ndim = 3,
                              .dtype = STK_U8, .content = STK_CHW, .flags = STK_FIELD_BGR),
                     (blob){values, VALUES, {3, HEIGHT, WIDTH}}, COPIES);
}

/* BMP, so that no library's version matters. */
static stk_dataset *files(void)
{
    uint8_t file[BMP_HEADER + VALUES] = {
        'B', 'M', [10] = BMP_HEADER, [14] = 40, [18] = WIDTH, [22] = HEIGHT, [26] = 1, [28] = 24};
    fill(file + BMP_HEADER);
    return copies_of_file((blob){.data = file, .size = sizeof file}, COPIES);
}

static stk_dataset *every_stage(void)
{
    stk_dataset *dataset = stk_ds_decode_random_crop(files(), "image", 16, 17, NULL, NULL);
    for (int round = 0; round < 2; round++) {
        dataset = stk_ds_random_flip(dataset, "image", STK_FLIP_HORIZONTAL, 0.5, NULL);
        dataset = stk_ds_random_resized_crop(dataset, "image", 14, 13, NULL);
        dataset = stk_ds_color_jitter(dataset, "image", 0.4, 0.3, 0.2, 0.1, NULL);
        dataset =
            stk_ds_random_crop(dataset, "image", 12, 12, STK_OPTS(stk_crop_opts, .padding = 2));
        dataset = stk_ds_random_erase(dataset, "image", 0.5, NULL);
    }
    return stk_ds_normalize(dataset, "image", 3, mean, stddev, STK_F16, STK_CHW, NULL);
}

static uint64_t hash_state(stk_dataset *dataset)
{
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL),
                               STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    const void *bytes;
    size_t size;
    assert_int_equal(stk_iter_save(iter, &bytes, &size), STK_OK);
    uint64_t hash = stki_fingerprint_bytes(0, bytes, size);
    stk_iter_close(iter);
    return hash;
}

static void states_and_pixels_are_those_of_1_0_0(void **state)
{
    (void)state;
    static const float mean_image[VALUES] = {1, 2, 3, [VALUES - 1] = 4};
    const stk_crop_opts *padded = STK_OPTS(stk_crop_opts, .padding = 3);
    const stk_resized_crop_opts *narrow =
        STK_OPTS(stk_resized_crop_opts, 0.3, 0.9, 0.5, .max_ratio = 1.5);
    const stk_decode_opts *strict =
        STK_OPTS(stk_decode_opts, STK_DECODE_EXIF, 4, 5000, .max_scans = 7);
    stk_dataset *const datasets[] = {
        stk_ds_decode_image(files(), "image", NULL),
        stk_ds_decode_image(files(), "image", strict),
        stk_ds_decode_image(files(), "image",
                            STK_OPTS(stk_decode_opts, .max_pixels = 1 << 28, .max_scans = 100)),
        stk_ds_decode_random_crop(files(), "image", 7, 9, NULL, NULL),
        stk_ds_decode_random_crop(files(), "image", 7, 9, narrow, strict),
        stk_ds_decode_random_crop(files(), "image", 7, 9, NULL,
                                  STK_OPTS(stk_decode_opts, .cache_bytes = 1 << 20)),
        stk_ds_as_image(pixels(), "image", STK_HWC, 0),
        stk_ds_as_image(pixels(), "image", STK_CHW, STK_FIELD_BGR),
        stk_ds_resize(pixels(), "image", 7, 29, NULL),
        stk_ds_resize(planar_bgr(), "image", 7, 9, NULL),
        stk_ds_resize_shorter(pixels(), "image", 11, NULL),
        stk_ds_resize_shorter(planar_bgr(), "image", 23, NULL),
        stk_ds_random_resized_crop(pixels(), "image", 7, 9, NULL),
        stk_ds_random_resized_crop(planar_bgr(), "image", 7, 9, narrow),
        stk_ds_center_crop(pixels(), "image", 7, 9, NULL),
        stk_ds_center_crop(planar_bgr(), "image", 21, 9, padded),
        stk_ds_random_crop(pixels(), "image", 7, 9, NULL),
        stk_ds_random_crop(planar_bgr(), "image", 21, 9, padded),
        stk_ds_random_flip(pixels(), "image", STK_FLIP_HORIZONTAL, 0.5, NULL),
        stk_ds_random_flip(planar_bgr(), "image", STK_FLIP_VERTICAL, 0.7, NULL),
        stk_ds_random_flip(pixels(), "image", STK_FLIP_HORIZONTAL, 0, NULL),
        stk_ds_color_jitter(pixels(), "image", 0, 0, 0, 0, NULL),
        stk_ds_color_jitter(planar_bgr(), "image", 0.4, 0.3, 0.2, 0.1, NULL),
        stk_ds_random_erase(pixels(), "image", 0.5, NULL),
        stk_ds_random_erase(planar_bgr(), "image", 1, STK_OPTS(stk_erase_opts, 0.1, 0.2, 0.5, 4)),
        stk_ds_normalize(pixels(), "image", 3, NULL, NULL, STK_F32, STK_CHW, NULL),
        stk_ds_normalize(planar_bgr(), "image", 3, mean, stddev, STK_BF16, STK_HWC, NULL),
        stk_ds_normalize(pixels(), "image", 3, mean, stddev, STK_U8, STK_CHW, NULL),
        stk_ds_normalize(planar_bgr(), "image", 3, NULL, stddev, STK_F16, STK_CHW,
                         STK_OPTS(stk_normalize_opts, mean_image, HEIGHT, WIDTH)),
        every_stage(),
    };
    static const uint64_t pinned[COUNT(datasets)][2] = {
        {0xce998aa93e2f4281, 0xb1e67a88385fb2c1}, {0x6e16e0b511123fcb, 0xb1e67a88385fb2c1},
        {0x7d5cb6f7bb48cf1b, 0xb1e67a88385fb2c1}, {0x3962296d25633d74, 0xb82a0a57ec3e2b23},
        {0x3b0084e92470c6b4, 0xc4a5d656e669d6c3}, {0x3962296d25633d74, 0xb82a0a57ec3e2b23},
        {0xeadd6bcd8809d151, 0xd2cb6cb37224528e}, {0x6b46acd84358779f, 0xd2cb6cb37224528e},
        {0xdac55e26336da7fc, 0x82b09ac3499352fd}, {0x99b1b6b03dc05216, 0x5d5aac49a47256cc},
        {0x7668d0f254fc5363, 0x5affec3ad15747ae}, {0xecda8098b54b6526, 0x799b6038e1aee1e8},
        {0x4664260f5301c967, 0x680cf9b3a7192e74}, {0xcfe486119c5523bb, 0x595537d75d6e911d},
        {0x6bb1abcea7958598, 0xc60d132fd2121442}, {0x83c41e0907c92798, 0x985007a121e3d619},
        {0xc55836ae998d23c1, 0x973d72076117a651}, {0x4238f2ab696c7946, 0xdff7264ae5937ceb},
        {0x2d07bc51601e453f, 0xfa363e65fbc466b6}, {0x93b986e5c42b137d, 0x2336502abdb34a79},
        {0x505c858a11a90144, 0xd2cb6cb37224528e}, {0x3e91530e0fec4b31, 0xd2cb6cb37224528e},
        {0x6de4d8e9af817a3e, 0x9bc9257d797173cf}, {0x3bc80bf33c5f07af, 0x14bb2c2394215dc0},
        {0x12b17ae685c70eed, 0x764c68fef7f5df92}, {0x42d8ab2c327774af, 0x9653fe5fd79de350},
        {0x5da0895753a0139c, 0x74519bbad5fd10e0}, {0xb08ecf82e68b92b4, 0xa1ef33d6f03bedaf},
        {0xf17036e86bbb38d7, 0xb79621cab5c7b97b}, {0x31aa9b866e602006, 0x53f39570fa8b5142},
    };
    for (size_t index = 0; index < COUNT(datasets); index++) {
        uint64_t saved = hash_state(stk_ds_ref(datasets[index]));
        blob all = collect(datasets[index], 42);
        uint64_t made = stki_fingerprint_bytes(0, all.data, all.size);
        free(all.data);
        if (saved != pinned[index][0] || made != pinned[index][1]) {
            fail_msg("case %zu gives {%#018llx, %#018llx},", index, (unsigned long long)saved,
                     (unsigned long long)made);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(states_and_pixels_are_those_of_1_0_0)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
