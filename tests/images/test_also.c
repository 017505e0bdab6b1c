/* Fields that share their geometry. Each is made of the image's channels, and must stay so. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/stages/image/fused.h"
#include "tests/images/harness.h"

enum {
    RECORDS = 40,
    SIDE = 12,
    /* This record's "odd" is a column wider than its image. */
    ODD_RECORD = 7
};

#define ANY STK_DIM_ANY

/* "mask" is the green of "image", "planes" its red and blue, and "depth" its green as f32. */
static stk_status read_fields(stk_call *call, void *user, int64_t record)
{
    (void)user;
    int64_t height = 16 + record % 5;
    int64_t width = 17 + record % 7;
    int64_t odd_width = width + (record == ODD_RECORD);
    uint8_t *image = stk_call_output(call, 0, SHAPE(height, width, 3));
    uint8_t *mask = stk_call_output(call, 1, SHAPE(height, width));
    uint8_t *planes = stk_call_output(call, 2, SHAPE(2, height, width));
    float *depth = stk_call_output(call, 3, SHAPE(height, width, 1));
    uint8_t *odd = stk_call_output(call, 4, SHAPE(height, odd_width));
    if (!image || !mask || !planes || !depth || !odd) {
        return STK_E_NOMEM;
    }
    stki_random random = {(uint64_t)record};
    for (int64_t at = 0; at < height * width; at++) {
        planes[at] = image[3 * at] = (uint8_t)stki_random_next(&random);
        depth[at] = mask[at] = image[3 * at + 1] = (uint8_t)stki_random_next(&random);
        planes[height * width + at] = image[3 * at + 2] = (uint8_t)stki_random_next(&random);
    }
    memset(odd, 0, (size_t)(height * odd_width));
    return STK_OK;
}

#define FIELD(label, type, ...)                                                                    \
    STK_OPTS(stk_field, .name = (label), .shape = SHAPE(__VA_ARGS__),                              \
             .ndim = COUNT(SHAPE(__VA_ARGS__)), .dtype = (type))

static stk_dataset *samples(void)
{
    return stk_from_callback(
        FIELDS(FIELD("image", STK_U8, ANY, ANY, 3), FIELD("mask", STK_U8, ANY, ANY),
               FIELD("planes", STK_U8, 2, ANY, ANY), FIELD("depth", STK_F32, ANY, ANY, 1),
               FIELD("odd", STK_U8, ANY, ANY)),
        RECORDS, read_fields, NULL, NULL);
}

static stk_dataset *add(stk_dataset *data, const char *recipe, const char *field,
                        const char *const *also)
{
    for (; *recipe; recipe++) {
        const stk_crop_opts crop = {sizeof crop, *recipe == 'p' ? 3 : 0, also};
        const stk_resize_opts resize = {sizeof resize, .also = also};
        if (*recipe == 'c') {
            data = stk_ds_center_crop(data, field, SIDE, SIDE, &crop);
        } else if (*recipe == 'p' || *recipe == 'x') {
            data = stk_ds_random_crop(data, field, SIDE, SIDE, &crop);
        } else if (*recipe == 'z') {
            data = stk_ds_resize(data, field, SIDE + 9, SIDE + 1, &resize);
        } else if (*recipe == 's') {
            data = stk_ds_resize_shorter(data, field, SIDE + 2, &resize);
        } else if (*recipe == 'r') {
            data = stk_ds_random_resized_crop(data, field, SIDE + 1, SIDE + 3,
                                              STK_OPTS(stk_resized_crop_opts, .also = also));
        } else if (*recipe == 'j') {
            data = stk_ds_color_jitter(data, field, 0, 0, 0, 0, NULL);
        } else if (*recipe == 'k') {
            data = stk_ds_on_bad_sample(data, STK_BAD_SKIP, NULL);
        } else {
            data = stk_ds_random_flip(data, field,
                                      *recipe == 'h' ? STK_FLIP_HORIZONTAL : STK_FLIP_VERTICAL, 0.5,
                                      STK_OPTS(stk_flip_opts, .also = also));
        }
    }
    return data;
}

static stk_iter *open_singly(stk_dataset *data, int32_t threads)
{
    return open_iter(stk_ds_batch(stk_ds_repeat(data, 2), 1, STK_TAIL_KEEP, NULL),
                     STK_OPTS(stk_iter_opts, .seed = 5, .threads = threads));
}

static void assert_same_tensor(const stk_tensor *left, const stk_tensor *right)
{
    assert_memory_equal(left->shape, right->shape, (size_t)left->ndim * sizeof *left->shape);
    assert_memory_equal(left->data, right->data, left->bytes);
}

static void assert_lined_up(const stk_batch *batch, bool has_depth)
{
    const stk_tensor *image = stk_batch_field(batch, "image");
    const uint8_t *pixels = image->data;
    const uint8_t *mask = batch_data(batch, "mask");
    const uint8_t *planes = batch_data(batch, "planes");
    const float *depth = batch_data(batch, "depth");
    size_t count = image->bytes / 3;
    assert_memory_equal(stk_batch_field(batch, "mask")->shape, image->shape, 3 * sizeof(int64_t));
    for (size_t at = 0; at < count; at++, pixels += 3) {
        REQUIRE(planes[at] == pixels[0] && mask[at] == pixels[1] &&
                planes[count + at] == pixels[2]);
        REQUIRE(!has_depth || depth[at] == pixels[1]);
    }
}

static void fields_line_up_and_the_first_is_as_without_them(void **state)
{
    (void)state;
    const char *const recipes[] = {"c", "x",   "p",   "h",     "v",   "z",    "s",
                                   "r", "phv", "sxh", "hrvpz", "pjh", "rkhj", "jsjr"};
    const int32_t threads[] = {STK_THREADS_INLINE, 1, 4};
    for (size_t round = 0; round < COUNT(recipes) * COUNT(threads); round++) {
        const char *recipe = recipes[round / COUNT(threads)];
        bool has_depth = !strpbrk(recipe, "zsr");
        const char *const also[] = {"planes", "mask", has_depth ? "depth" : NULL, NULL};
        stk_iter *alone = open_singly(add(samples(), recipe, "image", NULL), STK_THREADS_INLINE);
        stk_dataset *shared = add(samples(), recipe, "image", also);
        assert_null(stk_ds_warning(shared, 0));
        stk_iter *iter = open_singly(shared, threads[round % COUNT(threads)]);
        for (int sample = 0; sample < 2 * RECORDS; sample++) {
            stk_batch *expected = next_batch(alone);
            stk_batch *batch = next_batch(iter);
            REQUIRE(expected && batch);
            assert_same_tensor(stk_batch_field(batch, "image"), stk_batch_field(expected, "image"));
            assert_lined_up(batch, has_depth);
            stk_batch_release(expected);
            stk_batch_release(batch);
        }
        stk_iter_close(alone);
        stk_iter_close(iter);
    }
}

static int32_t count_fused(stk_dataset *data)
{
    return ((const stki_fused *)stki_ds_previous_stage(data)->state)->step_count;
}

static void stages_on_any_of_the_fields_are_fused(void **state)
{
    (void)state;
    stk_dataset *data = add(samples(), "j", "mask", NULL);
    data = add(data, "r", "image", NAMES("mask", "planes"));
    data = add(data, "hp", "planes", NAMES("image", "mask"));
    data = stk_ds_normalize(data, "image", 3, NULL, NULL, STK_U8, STK_HWC, NULL);
    data = add(data, "j", "mask", NULL);
    assert_int_equal(count_fused(data), 6);
    stk_iter *iter = open_singly(stk_ds_ref(data), 2);
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        assert_lined_up(batch, false);
    }
    stk_iter_close(iter);

    /* Fusing would bring back the fields that have gone. */
    data = add(stk_ds_select(data, NAMES("image")), "v", "image", NULL);
    assert_int_equal(count_fused(data), 1);
    assert_null(stk_ds_field(data, "mask"));
    free(collect(data, 0).data);
}

static stk_status copy_file(stk_call *call, void *user)
{
    (void)user;
    const stk_tensor *input = stk_call_input(call, 0);
    void *output = stk_call_output(call, 0, input->shape);
    if (output) {
        memcpy(output, input->data, input->bytes);
    }
    return STK_OK;
}

/* "image" is a JPEG, and "mask" its pixels. */
static stk_dataset *files(void)
{
    blob file = jpeg_blob(40, 56, NULL);
    stk_dataset *data = stk_ds_map(copies_of_file(file, RECORDS), NAMES("image"),
                                   FIELDS(FIELD("mask", STK_U8, ANY)), copy_file, NULL, NULL);
    free(file.data);
    return stk_ds_decode_image(data, "mask", NULL);
}

static stk_dataset *decode(stk_dataset *data, const char *const *also, const stk_decode_opts *opts)
{
    return stk_ds_decode_random_crop(data, "image", SIDE + 2, SIDE + 5,
                                     STK_OPTS(stk_resized_crop_opts, .also = also), opts);
}

static void a_crop_while_decoding_is_shared_too(void **state)
{
    (void)state;
    for (int round = 0; round < 4; round++) {
        const stk_decode_opts opts = {sizeof opts, .cache_bytes = round & 1 ? 1 << 20 : 0};
        stk_iter *alone = open_singly(add(decode(files(), NULL, NULL), "hr", "image", NULL), 1);
        stk_dataset *data =
            add(decode(files(), NAMES("mask"), &opts), "hr", "image", NAMES("mask"));
        assert_int_equal(count_fused(data), 3);
        stk_iter *iter = open_singly(data, round & 2 ? 4 : STK_THREADS_INLINE);
        for (int sample = 0; sample < 2 * RECORDS; sample++) {
            stk_batch *expected = next_batch(alone);
            stk_batch *batch = next_batch(iter);
            REQUIRE(expected && batch);
            assert_same_tensor(stk_batch_field(batch, "image"), stk_batch_field(expected, "image"));
            assert_same_tensor(stk_batch_field(batch, "mask"), stk_batch_field(expected, "image"));
            stk_batch_release(expected);
            stk_batch_release(batch);
        }
        stk_iter_close(alone);
        stk_iter_close(iter);
    }
}

static void a_field_of_another_size_is_a_bad_sample(void **state)
{
    (void)state;
    for (const char *letter = "cxhzsr"; *letter; letter++) {
        const char recipe[] = {*letter, 'k', '\0'};
        stk_iter *iter = open_singly(add(samples(), recipe, "image", NAMES("odd", "mask")), 2);
        int count = 0;
        for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch), count++) {
            assert_int_not_equal(*(int64_t *)batch_data(batch, "index"), ODD_RECORD);
        }
        assert_int_equal(count, 2 * (RECORDS - 1));
        stk_iter_close(iter);
    }
    assert_sample_fails(add(add(samples(), "z", "mask", NULL), "h", "image", NAMES("mask")),
                        STK_E_DATA, "\"image\" is 17x16 and \"mask\" is 13x21");
    assert_sample_fails(decode(add(files(), "c", "mask", NULL), NAMES("mask"), NULL), STK_E_DATA,
                        "\"image\" is 56x40 and \"mask\" is 12x12");
}

static void what_cannot_line_up_is_refused(void **state)
{
    (void)state;
    stk_dataset *unlike = add(add(samples(), "z", "mask", NULL), "c", "image", NULL);
    assert_refused(add(unlike, "h", "image", NAMES("mask")), STK_E_INVALID, "of one size");
    assert_refused(add(samples(), "h", "image", NAMES("image")), STK_E_INVALID, "repeats");
    assert_refused(add(samples(), "h", "image", NAMES("mask", "mask")), STK_E_INVALID, "repeats");
    assert_refused(add(samples(), "h", "image", NAMES("masks")), STK_E_INVALID, "masks");
    assert_refused(add(samples(), "h", "image", NAMES("index")), STK_E_INVALID, "not hold pixels");
    assert_refused(
        add(stk_ds_cast(samples(), "depth", STK_F64, NULL), "z", "image", NAMES("depth")),
        STK_E_INVALID, "needs u8, u16 or f32");
    assert_refused(decode(files(), NAMES("image"), NULL), STK_E_INVALID, "holds image files");
    assert_refused(decode(files(), NAMES("mask"), STK_OPTS(stk_decode_opts, .dct_min_side = 4)),
                   STK_E_UNSUPPORTED, "dct_min_side");
}

static void a_state_knows_which_fields_were_shared(void **state)
{
    (void)state;
    stk_iter *iter = open_singly(add(samples(), "h", "image", NAMES("mask")), 1);
    stk_iter_opts opts = {sizeof opts, .seed = 5};
    assert_int_equal(stk_iter_save(iter, &opts.state, &opts.state_size), STK_OK);
    const char *const *const lists[] = {NAMES("mask"), NAMES("odd"), NULL};
    for (size_t index = 0; index < COUNT(lists); index++) {
        stk_dataset *data = stk_ds_repeat(add(samples(), "h", "image", lists[index]), 2);
        data = stk_ds_batch(data, 1, STK_TAIL_KEEP, NULL);
        stk_iter *resumed = stk_iter_open(data, &opts);
        const stk_error *error = stk_iter_error(resumed);
        assert_int_equal(error ? error->status : STK_OK, index == 0 ? STK_OK : STK_E_STATE);
        stk_iter_close(resumed);
        stk_ds_release(data);
    }
    stk_iter_close(iter);
}

/* Releases `data`. */
static bool warns(stk_dataset *data)
{
    assert_null(stk_ds_error(data));
    const char *text = stk_ds_warning(data, 0);
    REQUIRE(!text ||
            (strstr(text, "also") && strstr(text, "\"image\"") && strstr(text, "\"mask\"")));
    assert_null(stk_ds_warning(data, 1));
    stk_ds_release(data);
    return text != NULL;
}

static void separate_draws_on_two_fields_raise_one_warning(void **state)
{
    (void)state;
    assert_true(warns(add(add(samples(), "rh", "image", NULL), "rh", "mask", NULL)));
    assert_true(warns(add(decode(files(), NULL, NULL), "x", "mask", NULL)));
    stk_dataset *shared = add(samples(), "x", "image", NAMES("mask"));
    assert_true(warns(add(add(stk_ds_ref(shared), "h", "image", NULL), "h", "mask", NULL)));
    assert_false(warns(add(shared, "h", "image", NULL)));
    assert_false(warns(add(add(samples(), "rh", "image", NULL), "zscj", "mask", NULL)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_line_up_and_the_first_is_as_without_them),
        cmocka_unit_test(stages_on_any_of_the_fields_are_fused),
        cmocka_unit_test(a_crop_while_decoding_is_shared_too),
        cmocka_unit_test(a_field_of_another_size_is_a_bad_sample),
        cmocka_unit_test(what_cannot_line_up_is_refused),
        cmocka_unit_test(a_state_knows_which_fields_were_shared),
        cmocka_unit_test(separate_draws_on_two_fields_raise_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
