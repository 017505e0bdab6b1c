/* The stages on pixels: their meaning, and that fusing them changes nothing. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"
#include "lib/base/cpu.h"
#include "tests/images/model.h"

static const float means[MODEL_CHANNELS] = {123.675F, 116.28F, 103.53F, 7, -20};
static const float stddevs[MODEL_CHANNELS] = {58.395F, 57.12F, 57.375F, 0.5F, 300};

static stki_random dice;
static model image;
static model mean_image;

static int64_t below(int64_t limit)
{
    return stki_random_below(&dice, limit);
}

static int32_t any_layout(void)
{
    return below(2) ? STK_HWC : STK_CHW;
}

static void make_image(stk_dtype dtype)
{
    int64_t channels = below(2) ? 3 : 1 + below(MODEL_CHANNELS);
    image.format = (stki_pixel_format){dtype, any_layout(), channels, channels >= 3 && below(2),
                                       channels == 1 && below(2)};
    image.height = 1 + below(MODEL_SIDE);
    image.width = 1 + below(MODEL_SIDE);
    model_fill(&image, &dice);
}

static bool can_normalize(stk_dtype dtype)
{
    return dtype == STK_U8 || dtype == STK_F32;
}

static stk_dtype any_output_type(stk_dtype from)
{
    const stk_dtype types[] = {STK_F32, STK_F32, STK_F16, STK_BF16, STK_U8};
    return types[below(from == STK_U8 ? 5 : 4)];
}

/* ---- Against the model. These add a stage, and do the same to `image`. ---- */

static stk_dataset *center_crop_both(stk_dataset *dataset)
{
    int64_t padding = below(2) * below(8);
    int64_t height = 1 + below(stki_min(image.height + 2 * padding, MODEL_SIDE));
    int64_t width = 1 + below(stki_min(image.width + 2 * padding, MODEL_SIDE));
    model_crop(&image,
               (stki_region){lrint((double)(image.height + 2 * padding - height) / 2) - padding,
                             lrint((double)(image.width + 2 * padding - width) / 2) - padding,
                             height, width});
    return stk_ds_center_crop(dataset, "image", height, width,
                              STK_OPTS(stk_crop_opts, .padding = padding));
}

static stk_dataset *normalize_both(stk_dataset *dataset)
{
    stk_dtype dtype = any_output_type(image.format.dtype);
    int32_t layout = any_layout();
    const float *mean = below(2) ? means : NULL;
    mean_image = image;
    mean_image.format.dtype = STK_F32;
    model_fill(&mean_image, &dice);
    blob values = model_bytes(&mean_image);
    const stk_normalize_opts opts = {sizeof opts, (float *)values.data, image.height, image.width};
    dataset = stk_ds_normalize(dataset, "image", (int32_t)image.format.channels, mean, stddevs,
                               dtype, layout, mean ? NULL : &opts);
    free(values.data);
    model_normalize(&image, mean, &mean_image, stddevs, dtype, layout);
    return dataset;
}

static void crops_flips_and_normalising_match_the_model(void **state)
{
    (void)state;
    const stk_dtype types[] = {STK_U8, STK_U8, STK_U8, STK_F32, STK_F16, STK_F64};
    for (uint64_t round = 0; round < 500; round++) {
        dice = (stki_random){stki_mix(round)};
        make_image(types[below(COUNT(types))]);
        stk_dataset *dataset = model_dataset(&image, below(2), 1);
        for (int64_t left = 1 + below(5); left > 0; left--) {
            int64_t choice = below(3);
            if (choice == 0) {
                dataset = center_crop_both(dataset);
            } else if (choice == 1 && can_normalize(image.format.dtype)) {
                dataset = normalize_both(dataset);
            } else {
                int32_t direction = below(2) ? STK_FLIP_HORIZONTAL : STK_FLIP_VERTICAL;
                dataset = stk_ds_random_flip(dataset, "image", direction, 1, NULL);
                model_flip(&image, direction);
            }
        }
        assert_same(collect(dataset, 0), model_bytes(&image));
    }
}

static void resizing_is_within_a_level_of_the_exact_filter(void **state)
{
    (void)state;
    int64_t error = 0;
    size_t count = 0;
    for (uint64_t round = 0; round < 60; round++) {
        dice = (stki_random){stki_mix(round)};
        make_image(STK_U8);
        int64_t height = 1 + below(40);
        int64_t width = 1 + below(40);
        blob actual = collect(
            stk_ds_resize(model_dataset(&image, false, 1), "image", height, width, NULL), 0);
        model_resize(&image, height, width);
        blob expected = model_bytes(&image);
        assert_memory_equal(actual.shape, expected.shape, sizeof actual.shape);
        for (size_t index = 0; index < actual.size; index++, count++) {
            REQUIRE(abs(actual.data[index] - expected.data[index]) <= 1);
            error += actual.data[index] - expected.data[index];
        }
        free(actual.data);
        free(expected.data);
    }
    assert_true(fabs((double)error / (double)count) < 0.05);
}

/* ---- Fused against unfused ---- */

static stk_status copy_input(stk_call *call, void *user)
{
    (void)user;
    const stk_tensor *input = stk_call_input(call, 0);
    void *output = stk_call_output(call, 0, input->shape);
    if (output) {
        memcpy(output, input->data, input->bytes);
    }
    return STK_OK;
}

static stk_dataset *add_any_stage(stk_dataset *dataset)
{
    const stk_field *field = stk_ds_field(dataset, "image");
    REQUIRE(field);
    const int64_t *sides = field->shape + (field->content == STK_CHW && field->ndim == 3);
    int32_t channels = (int32_t)image.format.channels;
    const stk_crop_opts opts = {sizeof opts, .padding = below(2) * below(12)};
    int64_t height = 1 + below(sides[0] + 2 * opts.padding);
    int64_t width = 1 + below(sides[1] + 2 * opts.padding);
    int64_t choice = below(field->dtype == STK_U8 ? 11 : 6);
    if (choice == 0) {
        return stk_ds_center_crop(dataset, "image", height, width, &opts);
    }
    if (choice == 1 || choice == 2) {
        return stk_ds_random_crop(dataset, "image", height, width, &opts);
    }
    if (choice == 3) {
        return stk_ds_random_erase(dataset, "image", 0.7, NULL);
    }
    if (choice == 4 && can_normalize(field->dtype)) {
        stk_dtype dtype = any_output_type(field->dtype);
        return stk_ds_normalize(dataset, "image", channels, means, stddevs, dtype, any_layout(),
                                NULL);
    }
    if (choice == 6 || choice == 7) {
        return stk_ds_resize(dataset, "image", height + 9, width + 9, NULL);
    }
    if (choice == 8) {
        return stk_ds_resize_shorter(dataset, "image", 1 + below(stki_min(sides[0], sides[1]) + 2),
                                     NULL);
    }
    if (choice == 9) {
        return stk_ds_random_resized_crop(dataset, "image", height + 5, width + 5, NULL);
    }
    if (choice == 10 && (channels == 1 || channels == 3)) {
        return stk_ds_color_jitter(dataset, "image", 0.4, 0.4, 0.4, 0.1, NULL);
    }
    return stk_ds_random_flip(dataset, "image", STK_FLIP_HORIZONTAL + (int32_t)below(2), 0.5, NULL);
}

static blob run_any_chain(uint64_t seed, bool fused)
{
    dice = (stki_random){stki_mix(seed)};
    make_image(STK_U8);
    stk_dataset *dataset = model_dataset(&image, true, 3);
    for (int64_t left = 2 + below(5); left > 0; left--) {
        dataset = add_any_stage(dataset);
        if (!fused) {
            dataset = stk_ds_map(dataset, NAMES("image"), FIELDS(stk_ds_field(dataset, "image")),
                                 copy_input, NULL, NULL);
        }
    }
    return collect(dataset, seed);
}

static void fusing_and_simd_change_no_byte(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 400; seed++) {
        stki_cpu_limit(STKI_LEVEL_C);
        blob plain = run_any_chain(seed, false);
        stki_cpu_limit(STKI_LEVEL_ANY);
        assert_same(run_any_chain(seed, true), plain);
    }
}

static stk_dataset *train_recipe(stk_dtype dtype, int32_t layout)
{
    blob file = jpeg_blob(300, 400, NULL);
    stk_dataset *dataset = copies_of_file(file, 3);
    free(file.data);
    dataset = stk_ds_decode_random_crop(dataset, "image", 224, 224, NULL, NULL);
    dataset = stk_ds_random_flip(dataset, "image", STK_FLIP_HORIZONTAL, 0.5, NULL);
    return stk_ds_normalize(dataset, "image", 3, means, stddevs, dtype, layout, NULL);
}

/* At this size the stores bypass the cache. */
static void the_train_recipe_is_the_same_at_every_level(void **state)
{
    (void)state;
    for (int round = 0; round < 2; round++) {
        stk_dtype dtype = round ? STK_F16 : STK_F32;
        int32_t layout = round ? STK_HWC : STK_CHW;
        stki_cpu_limit(STKI_LEVEL_C);
        stk_dataset *plain = train_recipe(dtype, layout);
        stki_cpu_limit(STKI_LEVEL_ANY);
        assert_same(collect(train_recipe(dtype, layout), 1), collect(plain, 1));
    }
}

static void the_train_recipe_writes_into_the_batch(void **state)
{
    (void)state;
    stk_iter *iter =
        open_iter(stk_ds_batch(train_recipe(STK_F32, STK_CHW), 3, STK_TAIL_DROP, NULL), NULL);
    assert_null(stk_iter_promises(iter)->extra_copy);
    stk_iter_close(iter);
}

/* ---- Colour ---- */

static blob jittered(const uint8_t pixels[6], const double strengths[4], uint32_t flags)
{
    const stk_field *field =
        STK_OPTS(stk_field, .name = "image", .shape = SHAPE(1, 2, 3), .ndim = 3, .dtype = STK_U8,
                 .content = STK_HWC, .flags = flags);
    stk_dataset *dataset = copies_of(field, (blob){(uint8_t *)pixels, 6, {1, 2, 3}}, 200);
    return collect(stk_ds_color_jitter(dataset, "image", strengths[0], strengths[1], strengths[2],
                                       strengths[3], NULL),
                   0);
}

static void jitter_moves_colours_by_a_factor_in_range(void **state)
{
    (void)state;
    const uint8_t pixels[] = {170, 70, 60, 60, 80, 100};
    const double greys[] = {98.76, 76.3};
    for (int change = 0; change < 3; change++) {
        double strengths[4] = {0};
        strengths[change] = 0.4;
        const double mean = (greys[0] + greys[1]) / 2;
        const double origins[][2] = {{0, 0}, {mean, mean}, {greys[0], greys[1]}};
        const double *origin = origins[change];
        blob all = jittered(pixels, strengths, 0);
        double least = 1;
        double most = 1;
        for (const uint8_t *result = all.data; result < all.data + all.size; result += 6) {
            double factor = (result[0] - origin[0]) / (pixels[0] - origin[0]);
            least = fmin(least, factor);
            most = fmax(most, factor);
            for (int index = 0; index < 6; index++) {
                double from = origin[index / 3];
                REQUIRE(fabs(from + factor * (pixels[index] - from) - result[index]) < 1);
            }
        }
        assert_true(fabs(least - 0.6) < 0.03 && fabs(most - 1.4) < 0.03);
        free(all.data);
    }
}

/* In turns. */
static double hue_of(const uint8_t *pixel)
{
    int top = pixel[1] > pixel[0];
    top = pixel[2] > pixel[top] ? 2 : top;
    double next = pixel[(top + 1) % 3];
    double last = pixel[(top + 2) % 3];
    return (2 * top + (next - last) / (pixel[top] - fmin(next, last))) / 6;
}

static void jitter_turns_all_hues_alike(void **state)
{
    (void)state;
    const uint8_t pixels[] = {250, 10, 60, 30, 130, 230};
    blob all = jittered(pixels, (double[]){0, 0, 0, 0.45}, 0);
    double most = 0;
    for (const uint8_t *result = all.data; result < all.data + all.size; result += 6) {
        double turn = remainder(hue_of(result) - hue_of(pixels), 1);
        REQUIRE(fabs(remainder(hue_of(result + 3) - hue_of(pixels + 3) - turn, 1)) < 0.002);
        REQUIRE(memchr(result, 250, 3) && memchr(result, 10, 3));
        most = fmax(most, fabs(turn));
    }
    assert_true(most > 0.43 && most < 0.451);
    free(all.data);
}

static void jitter_knows_the_channel_order(void **state)
{
    (void)state;
    const double strengths[] = {0.4, 0.4, 0.4, 0.2};
    blob rgb = jittered((const uint8_t[]){250, 10, 60, 30, 130, 230}, strengths, 0);
    blob bgr = jittered((const uint8_t[]){60, 10, 250, 230, 130, 30}, strengths, STK_FIELD_BGR);
    for (size_t index = 0; index < rgb.size; index++) {
        assert_int_equal(rgb.data[index], bgr.data[index - index % 3 + 2 - index % 3]);
    }
    free(rgb.data);
    free(bgr.data);
}

static void inverting_gives_the_negative(void **state)
{
    (void)state;
    const char *invert = "{\"stage\": \"invert\"}";
    for (uint64_t round = 0; round < 20; round++) {
        dice = (stki_random){stki_mix(round)};
        make_image(STK_U8);
        stk_dataset *dataset = center_crop_both(model_dataset(&image, below(2), 1));
        blob expected = model_bytes(&image);
        for (size_t index = 0; index < expected.size; index++) {
            expected.data[index] = (uint8_t)(255 - expected.data[index]);
        }
        assert_same(collect(stk_ds_apply_json(dataset, invert, NULL), 0), expected);
    }
    make_image(STK_F32);
    assert_refused(stk_ds_apply_json(model_dataset(&image, true, 1), invert, NULL), STK_E_INVALID,
                   "needs u8");
}

/* ---- Shapes and refusals ---- */

static stk_dataset *zeros(stk_dtype dtype, int64_t first, int64_t second, int64_t third)
{
    blob value = {.size = (size_t)(first * second * third) * stk_dtype_size(dtype),
                  .shape = {first, second, third}};
    value.data = calloc(1, value.size);
    REQUIRE(value.data);
    stk_dataset *dataset = copies_of(
        STK_OPTS(stk_field, .name = "image", .shape = value.shape, .ndim = 3, .dtype = dtype),
        value, 1);
    free(value.data);
    return dataset;
}

static stk_dataset *small(void)
{
    return zeros(STK_U8, 10, 15, 3);
}

static void assert_shape(stk_dataset *dataset, int32_t content, const int64_t shape[3])
{
    const stk_field *field = stk_ds_field(dataset, "image");
    REQUIRE(field);
    assert_int_equal(field->content, content);
    assert_memory_equal(field->shape, shape, 3 * sizeof *shape);
    free(collect(dataset, 0).data);
}

static void layouts_are_inferred_and_shapes_declared(void **state)
{
    (void)state;
    assert_shape(stk_ds_resize_shorter(small(), "image", 7, NULL), STK_HWC, SHAPE(7, 10, 3));
    assert_shape(stk_ds_resize_shorter(zeros(STK_U8, 1, 17, 9), "image", 5, NULL), STK_CHW,
                 SHAPE(1, 9, 5));
    stk_dataset *unclear = zeros(STK_U8, 3, 8, 4);
    assert_refused(stk_ds_center_crop(stk_ds_ref(unclear), "image", 2, 2, NULL), STK_E_INVALID,
                   "stk_ds_as_image");
    stk_dataset *planar = stk_ds_as_image(stk_ds_ref(unclear), "image", STK_CHW, STK_FIELD_BGR);
    assert_int_equal(stk_ds_field(planar, "image")->flags, STK_FIELD_BGR);
    assert_shape(stk_ds_center_crop(planar, "image", 2, 1, NULL), STK_CHW, SHAPE(3, 2, 1));
    assert_shape(stk_ds_as_image(unclear, "image", STK_HWC, 0), STK_HWC, SHAPE(3, 8, 4));
}

static void an_image_of_the_wrong_size_is_a_bad_sample(void **state)
{
    (void)state;
    assert_sample_fails(
        stk_ds_random_crop(small(), "image", 13, 5, STK_OPTS(stk_crop_opts, .padding = 1)),
        STK_E_DATA, "15x10, too small for a crop of 5x13");
    image = (model){.height = 2, .width = 3, .format = {STK_U8, STK_HWC, .channels = 1}};
    const stk_normalize_opts *opts =
        STK_OPTS(stk_normalize_opts, .mean_image = means, .mean_height = 2, .mean_width = 2);
    assert_sample_fails(stk_ds_normalize(model_dataset(&image, false, 1), "image", 1, NULL, NULL,
                                         STK_F32, STK_CHW, opts),
                        STK_E_DATA, "the mean image is 2x2");
    assert_refused(stk_ds_normalize(model_dataset(&image, true, 1), "image", 1, NULL, NULL, STK_F32,
                                    STK_CHW, opts),
                   STK_E_INVALID, "the mean image is 2x2");
    assert_sample_fails(stk_ds_center_crop(stk_ds_resize_shorter(model_dataset(&image, false, 1),
                                                                 "image", 1 << 24, NULL),
                                           "image", 2, 2, NULL),
                        STK_E_DATA, "no side may pass");
}

static void wrong_arguments_are_refused(void **state)
{
    (void)state;
    blob file = {.data = (uint8_t *)"x", .size = 1};
    const struct {
        stk_dataset *dataset;
        const char *text;
    } cases[] = {
        {stk_ds_resize(small(), "picture", 4, 4, NULL), "picture"},
        {stk_ds_resize(small(), "index", 4, 4, NULL), "does not hold pixels"},
        {stk_ds_resize(small(), "image", 0, 4, NULL), "height must be from 1"},
        {stk_ds_resize(zeros(STK_I32, 8, 8, 3), "image", 4, 4, NULL), "needs u8, u16 or f32"},
        {stk_ds_resize(copies_of_file(file, 1), "image", 4, 4, NULL), "stk_ds_decode_image"},
        {stk_ds_decode_image(small(), "image", NULL), "image file"},
        {stk_ds_decode_image(copies_of_file(file, 1), "image",
                             STK_OPTS(stk_decode_opts, .flags = 8)),
         "flags"},
        {stk_ds_decode_random_crop(copies_of_file(file, 1), "image", 4, -1, NULL, NULL),
         "width must be from 1"},
        {stk_ds_random_resized_crop(small(), "image", 4, 4,
                                    STK_OPTS(stk_resized_crop_opts, .max_area = 0.01)),
         "min_area"},
        {stk_ds_random_erase(small(), "image", 1, STK_OPTS(stk_erase_opts, .min_ratio = NAN)),
         "min_ratio"},
        {stk_ds_random_crop(small(), "image", 4, 4, STK_OPTS(stk_crop_opts, .padding = -1)),
         "padding"},
        {stk_ds_random_flip(small(), "image", 0, 0.5, NULL), "direction"},
        {stk_ds_random_flip(small(), "image", STK_FLIP_VERTICAL, NAN, NULL), "probability"},
        {stk_ds_color_jitter(small(), "image", 0, 0, 0, 0.6, NULL), "hue"},
        {stk_ds_color_jitter(zeros(STK_U8, 8, 8, 2), "image", 1, 0, 0, 0, NULL), "channels"},
        {stk_ds_as_image(small(), "image", 0, 0), "layout"},
        {stk_ds_normalize(small(), "image", 1, means, stddevs, STK_F32, STK_CHW, NULL),
         "3 channels"},
        {stk_ds_normalize(small(), "image", 3, means, stddevs, STK_I32, STK_CHW, NULL), "i32"},
        {stk_ds_normalize(small(), "image", 3, means, (float[]){1, 0, 1}, STK_F32, STK_CHW, NULL),
         "channel 1"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_refused(cases[index].dataset, STK_E_INVALID, cases[index].text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crops_flips_and_normalising_match_the_model),
        cmocka_unit_test(resizing_is_within_a_level_of_the_exact_filter),
        cmocka_unit_test(fusing_and_simd_change_no_byte),
        cmocka_unit_test(the_train_recipe_is_the_same_at_every_level),
        cmocka_unit_test(the_train_recipe_writes_into_the_batch),
        cmocka_unit_test(jitter_moves_colours_by_a_factor_in_range),
        cmocka_unit_test(jitter_turns_all_hues_alike),
        cmocka_unit_test(jitter_knows_the_channel_order),
        cmocka_unit_test(inverting_gives_the_negative),
        cmocka_unit_test(layouts_are_inferred_and_shapes_declared),
        cmocka_unit_test(an_image_of_the_wrong_size_is_a_bad_sample),
        cmocka_unit_test(wrong_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
