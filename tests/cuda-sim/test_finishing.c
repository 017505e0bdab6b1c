/* Images that are finished on the device have the very bytes of those finished by the workers. */
#include <stdlib.h>
#include <string.h>

#include "stamps.h"
#include "tests/storage/far.h"

enum {
    RECORDS = 11,
    BATCH = 4,
    HEIGHT = 12,
    WIDTH = 14
};

static const float means[] = {123.675F, 116.28F, 103.53F, 7, 0, 1, 2, 3, 4};
static const float deviations[] = {58.395F, 57.12F, 57.375F, 0.001F, 1, 2, 3, 4, 5};

/* What the pixels are like, and what is made of them. */
typedef struct form {
    int32_t channels;
    int32_t source_layout;
    uint32_t flags;
    int32_t layout;
    stk_dtype dtype;
    bool varies;
} form;

static void image_shape(const form *kind, int64_t height, int64_t width, int64_t shape[3])
{
    bool planar = kind->source_layout == STK_CHW;
    shape[planar ? 0 : 2] = kind->channels;
    shape[planar ? 1 : 0] = height;
    shape[planar ? 2 : 1] = width;
}

static stk_status read_image(stk_call *call, void *user, int64_t record)
{
    const form *kind = user;
    int64_t extra = kind->varies ? record % 3 : 0;
    int64_t shape[3];
    image_shape(kind, HEIGHT + extra, WIDTH + 2 * extra, shape);
    uint8_t *pixels = stk_call_output(call, 0, shape);
    unsigned seed = (unsigned)record;
    for (int64_t index = 0; pixels != NULL && index < shape[0] * shape[1] * shape[2]; index++) {
        pixels[index] = (uint8_t)rand_r(&seed);
    }
    int32_t *label = stk_call_output(call, 1, NULL);
    if (label != NULL) {
        *label = (int32_t)record % 3;
    }
    return STK_OK;
}

static stk_dataset *images(form *kind)
{
    int64_t shape[3];
    image_shape(kind, kind->varies ? STK_DIM_ANY : HEIGHT, kind->varies ? STK_DIM_ANY : WIDTH,
                shape);
    const stk_field image = {sizeof image,        "image",    shape, 3, STK_U8,
                             kind->source_layout, kind->flags};
    const stk_field label = {.struct_size = sizeof label, .name = "label", .dtype = STK_I32};
    return stk_from_callback(FIELDS(&image, &label), RECORDS, read_image, kind, NULL);
}

static stk_status keep_most(stk_call *call, void *user, int32_t *keep)
{
    (void)user;
    *keep = stk_call_record(call) != 5;
    return STK_OK;
}

static stk_dataset *add_operation(stk_dataset *data, char letter, const form *kind)
{
    static const float mean_image[HEIGHT * WIDTH * COUNT(means)] = {1, 2, 3};
    const stk_crop_opts padded = {sizeof padded, .padding = letter == 'P' ? 20 : 3};
    switch (letter) {
    case 'p':
    case 'P':
        return stk_ds_random_crop(data, "image", HEIGHT, WIDTH, &padded);
    case 'c':
        return stk_ds_random_crop(data, "image", HEIGHT - 2, WIDTH - 3, NULL);
    case 'r':
        return stk_ds_random_resized_crop(data, "image", HEIGHT, WIDTH, NULL);
    case 's':
        return stk_ds_resize_shorter(data, "image", HEIGHT + 5, NULL);
    case 'h':
    case 'v':
        return stk_ds_random_flip(
            data, "image", letter == 'h' ? STK_FLIP_HORIZONTAL : STK_FLIP_VERTICAL, 0.5, NULL);
    case 'e':
        return stk_ds_random_erase(data, "image", 0.5, NULL);
    case 'k':
        return stk_ds_on_bad_sample(data, STK_BAD_SKIP, NULL);
    case 'f':
    case 'F':
        return stk_ds_filter(data, NAMES(letter == 'f' ? "label" : "image"), keep_most, NULL, NULL);
    case '2':
        return stk_ds_concat(data, stk_ds_ref(data));
    case 'm':
        return stk_ds_normalize(data, "image", kind->channels, NULL, deviations, STK_F32,
                                kind->layout,
                                STK_OPTS(stk_normalize_opts, mean_image, HEIGHT, WIDTH));
    default:
        return stk_ds_normalize(data, "image", kind->channels, means, deviations, kind->dtype,
                                kind->layout, NULL);
    }
}

static stk_dataset *chain(const char *recipe, form *kind, int32_t tail)
{
    stk_dataset *data = images(kind);
    for (; *recipe != '\0'; recipe++) {
        data = add_operation(data, *recipe, kind);
    }
    return stk_ds_repeat(stk_ds_batch(data, BATCH, tail, NULL), 2);
}

static void assert_same_field(const stk_tensor *expected, const stk_tensor *actual)
{
    size_t axis_bytes = (size_t)expected->ndim * sizeof(int64_t);
    assert_string_equal(actual->name, expected->name);
    assert_int_equal(actual->dtype, expected->dtype);
    assert_int_equal(actual->ndim, expected->ndim);
    assert_int_equal(actual->bytes, expected->bytes);
    assert_memory_equal(actual->shape, expected->shape, axis_bytes);
    assert_memory_equal(actual->strides, expected->strides, axis_bytes);
    assert_int_equal((uintptr_t)actual->data % 256, 0);
    void *copy =
        actual->device == STK_DEVICE_CUDA ? download(actual->data, actual->bytes, NULL) : NULL;
    assert_memory_equal(copy != NULL ? copy : actual->data, expected->data, expected->bytes);
    free(copy);
}

/* Consumes `data`, and returns the bytes that were uploaded. */
static int64_t compare_with_host(stk_dataset *data, uint64_t flags)
{
    stk_iter *host = open_iter(stk_ds_ref(data),
                               STK_OPTS(stk_iter_opts, .seed = 7, .threads = STK_THREADS_INLINE));
    stk_iter *device = open_iter(data, ON_CUDA(.seed = 7, .threads = 1, .flags = flags));
    for (stk_batch *expected; (expected = next_batch(host)) != NULL;) {
        stk_batch *actual = next_on(device, NULL);
        assert_int_equal(stk_batch_field_count(actual), stk_batch_field_count(expected));
        for (int32_t field = 0; field < stk_batch_field_count(expected); field++) {
            assert_same_field(stk_batch_field_at(expected, field),
                              stk_batch_field_at(actual, field));
        }
        stk_batch_release(expected);
        stk_batch_release(actual);
    }
    stk_stats *stats = stk_iter_stats(device);
    REQUIRE(stats != NULL);
    int64_t bytes = stats->upload_bytes;
    stk_stats_free(stats);
    stk_iter_close(host);
    stk_iter_close(device);
    return bytes;
}

static void test_every_form_and_recipe(void **state)
{
    (void)state;
    need_devices(1);
    static const char *const recipes[] = {"phvn", "hpn",  "Pvn",  "cphn", "ppn",  "rhn",
                                          "schn", "rpvn", "pnhc", "pern", "phnk", "pnf",
                                          "p2n",  "phn2", "pne",  "pnhe"};
    static const stk_dtype dtypes[] = {STK_F32, STK_F16, STK_BF16, STK_U8};
    static const int32_t channels[] = {3, 1, 4, 3, 5};
    unsigned seed = 3;
    for (size_t round = 0; round < 8 * COUNT(recipes); round++) {
        int bits = rand_r(&seed);
        form kind = {.channels = channels[rand_r(&seed) % COUNT(channels)],
                     .source_layout = bits & 1 ? STK_HWC : STK_CHW,
                     .flags = bits & 2 ? STK_FIELD_BGR : 0,
                     .layout = bits & 4 ? STK_HWC : STK_CHW,
                     .dtype = dtypes[round / COUNT(recipes) % COUNT(dtypes)],
                     .varies = (bits & 8) != 0};
        int32_t tail = bits & 16 ? STK_TAIL_PAD : STK_TAIL_KEEP;
#if SIMULATED
        sim_reset();
#endif
        compare_with_host(chain(recipes[round % COUNT(recipes)], &kind, tail), 0);
#if SIMULATED
        assert_true(sim_count().loader_kernels > 0);
#endif
    }
}

static void test_far_fewer_bytes_cross_the_bus(void **state)
{
    (void)state;
    need_devices(1);
    form kind = {3, STK_HWC, 0, STK_CHW, STK_F32, false};
    int64_t bytes = compare_with_host(chain("phn", &kind, STK_TAIL_PAD), 0);
    int64_t unsplit = compare_with_host(chain("phn", &kind, STK_TAIL_PAD), STK_ITER_FINISH_ON_CPU);
    assert_true(bytes > 0 && bytes < unsplit / 3);
}

/* Rows are padded, odd in number, mixed in each way, and left alone. */
static void test_erasing_and_mixing_are_left_to_the_kernel(void **state)
{
    (void)state;
    need_devices(1);
    static const stk_dtype dtypes[] = {STK_F32, STK_F16, STK_BF16, STK_U8};
    static const char *const mixings[] = {
        "{\"stage\": \"timm_mixup\", \"classes\": 3, \"probability\": 0.8}",
        "{\"stage\": \"mixup\", \"other_alpha\": 0.2, \"skip_probability\": 0.2}"};
    static const char noise[] = "{\"stage\": \"random_erase\", \"fill\": \"noise\"}";
    for (size_t round = 0; round < 8 * COUNT(dtypes); round++) {
        size_t bits = round / COUNT(dtypes);
        form kind = {3,   STK_HWC, 0, bits & 1 ? STK_HWC : STK_CHW, dtypes[round % COUNT(dtypes)],
                     true};
        stk_dataset *data = add_operation(add_operation(images(&kind), 'r', &kind), 'h', &kind);
        data = stk_ds_apply_json(data, "{\"stage\": \"timm_rand_augment\"}", NULL);
        data = add_operation(data, 'n', &kind);
        if (bits & 2) {
            data = kind.dtype == STK_U8 ? add_operation(data, 'e', &kind)
                                        : stk_ds_apply_json(data, noise, NULL);
        }
        data = stk_ds_repeat(stk_ds_batch(data, BATCH, STK_TAIL_PAD, NULL), 4);
#if SIMULATED
        sim_reset();
#endif
        compare_with_host(stk_ds_apply_json(data, mixings[bits / 4], NULL), 0);
#if SIMULATED
        assert_true(sim_count().loader_kernels > 0);
#endif
    }
}

static void test_what_the_kernel_cannot_do_stays_on_the_cpu(void **state)
{
    (void)state;
    need_devices(1);
    static const char *const recipes[] = {"mh", "np", "neh", "nee", "nF", "nn", "ph"};
    form kind = {3, STK_CHW, STK_FIELD_BGR, STK_HWC, STK_F32, false};
    for (size_t index = 0; index < COUNT(recipes); index++) {
        compare_with_host(chain(recipes[index], &kind, STK_TAIL_PAD), 0);
    }
    stk_dataset *unlike = stk_ds_concat(add_operation(images(&kind), 'n', &kind),
                                        add_operation(images(&kind), 'm', &kind));
    compare_with_host(stk_ds_batch(unlike, BATCH, STK_TAIL_KEEP, NULL), 0);
    kind.channels = COUNT(means);
    compare_with_host(chain("hn", &kind, STK_TAIL_KEEP), 0);
#if SIMULATED
    assert_int_equal(sim_count().loader_kernels, 0);
#endif
}

static stk_status copy_image(stk_call *call, void *user)
{
    (void)user;
    const stk_tensor *image = stk_call_input(call, 0);
    void *copy = stk_call_output(call, 0, image->shape);
    if (copy != NULL) {
        memcpy(copy, image->data, image->bytes);
    }
    return STK_OK;
}

/* "image" and its copy "twin" share every geometric stage. `normalized` get a last stage. */
static stk_dataset *twins(form *kind, bool resizes, const char *const *normalized)
{
    stk_dataset *data = images(kind);
    stk_field twin = *stk_ds_field(data, "image");
    twin.name = "twin";
    data = stk_ds_map(data, NAMES("image"), FIELDS(&twin), copy_image, NULL, NULL);
    const char *const *also = NAMES("twin");
    if (resizes) {
        data = stk_ds_resize_shorter(data, "image", 19, STK_OPTS(stk_resize_opts, .also = also));
        data = stk_ds_random_resized_crop(data, "image", HEIGHT, WIDTH,
                                          STK_OPTS(stk_resized_crop_opts, .also = also));
        data = stk_ds_resize(data, "image", 15, 16, STK_OPTS(stk_resize_opts, .also = also));
    }
    data = stk_ds_random_crop(data, "image", HEIGHT, WIDTH, STK_OPTS(stk_crop_opts, 3, also));
    for (; *normalized != NULL; normalized++) {
        data = stk_ds_normalize(data, *normalized, 3, NULL, NULL, STK_F32, STK_HWC, NULL);
    }
    data = stk_ds_random_flip(data, "image", STK_FLIP_HORIZONTAL, 0.5,
                              STK_OPTS(stk_flip_opts, .also = also));
    data = stk_ds_center_crop(data, "image", 10, 11, STK_OPTS(stk_crop_opts, .also = also));
    return stk_ds_batch(data, BATCH, STK_TAIL_KEEP, NULL);
}

static float value_at(const stk_tensor *tensor, const void *copy, size_t index)
{
    return tensor->dtype == STK_U8 ? (float)((const uint8_t *)copy)[index]
                                   : ((const float *)copy)[index];
}

static void assert_twins_line_up(stk_dataset *data)
{
    stk_iter *iter = open_iter(data, ON_CUDA(.seed = 7, .threads = 2));
    for (int row = 0; row < RECORDS; row += BATCH) {
        stk_batch *batch = next_on(iter, NULL);
        const stk_tensor *image = stk_batch_field(batch, "image");
        const stk_tensor *twin = stk_batch_field(batch, "twin");
        void *left = download(image->data, image->bytes, NULL);
        void *right = download(twin->data, twin->bytes, NULL);
        for (size_t index = 0; index < image->bytes / stk_dtype_size(image->dtype); index++) {
            REQUIRE(value_at(image, left, index) == value_at(twin, right, index));
        }
        free(left);
        free(right);
        stk_batch_release(batch);
    }
    stk_iter_close(iter);
}

static void test_fields_that_share_geometry_are_each_finished(void **state)
{
    (void)state;
    need_devices(1);
    const char *const *const lists[] = {NAMES("image"), NAMES("twin"), NAMES("image", "twin")};
    for (size_t round = 0; round < 2 * COUNT(lists); round++) {
        form kind = {3, STK_HWC, 0, STK_HWC, STK_F32, round % 2 == 1};
        stk_dataset *data = twins(&kind, kind.varies, lists[round / 2]);
        int64_t bytes = compare_with_host(stk_ds_ref(data), 0);
        int64_t unsplit = compare_with_host(stk_ds_ref(data), STK_ITER_FINISH_ON_CPU);
        /* One finished field of two leaves about 2/5 of the bytes, and both about 1/4. */
        assert_true(bytes < (round / 2 == 2 ? unsplit / 3 : unsplit / 2));
        assert_twins_line_up(data);
    }
}

static void test_views_and_coloured_padding_are_finished(void **state)
{
    (void)state;
    need_devices(1);
    static const char *const stages[] = {
        "[{\"stage\": \"random_flip\"}, {\"stage\": \"letterbox\", \"height\": 20, \"width\": 30,"
        " \"filter\": \"bicubic\", \"fill\": [1, 2, 3]}, {\"stage\": \"normalize\"}]",
        /* Without its fill, this is a shift that the kernel would pad with zeros. */
        "[{\"stage\": \"random_crop\", \"height\": 12, \"width\": 14, \"padding\": 3,"
        " \"fill\": [9]}, {\"stage\": \"normalize\"}]",
        "[{\"stage\": \"view\", \"to\": \"a\"}, {\"stage\": \"random_resized_crop\", \"field\": "
        "\"a\","
        " \"height\": 12, \"width\": 14}, {\"stage\": \"normalize\", \"field\": \"a\"},"
        "{\"stage\": \"more_views\", \"to\": [\"b\"]}, {\"stage\": \"drop\", \"names\": "
        "[\"image\"]}]",
    };
    form kind = {3, STK_HWC, 0, STK_CHW, STK_F32, false};
    for (size_t index = 0; index < COUNT(stages); index++) {
        stk_dataset *data = stk_ds_apply_json(images(&kind), stages[index], NULL);
        data = stk_ds_batch(data, BATCH, STK_TAIL_KEEP, NULL);
        int64_t bytes = compare_with_host(stk_ds_ref(data), 0);
        assert_true(bytes < compare_with_host(data, STK_ITER_FINISH_ON_CPU) / 3);
    }
}

/* Such a storage finishes its reads on threads of its own, and the workers wait for those. */
static void test_images_from_a_remote_storage(void **state)
{
    (void)state;
    need_devices(1);
    char file[] = "P6 2 1 255\nabcdef";
    for (int record = 0; record < RECORDS; record++) {
        file[sizeof file - 2] = (char)('a' + record);
        write_text(temporary_path("far/%d.ppm", record), file);
    }
    far_reset(1);
    stk_dataset *data =
        stk_ds_apply_json(stk_from_path(far_path(temporary_path("far")), NULL),
                          "[{\"stage\": \"shuffle\"}, {\"stage\": \"decode_image\"},"
                          "{\"stage\": \"random_resized_crop\", \"height\": 20, \"width\": 20},"
                          "{\"stage\": \"normalize\"}, {\"stage\": \"batch\", \"size\": 4}]",
                          NULL);
    int64_t bytes = compare_with_host(stk_ds_ref(data), 0);
    assert_true(bytes < compare_with_host(data, STK_ITER_FINISH_ON_CPU) / 3);
    assert_true(far.requests - far.waited_for >= RECORDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(test_every_form_and_recipe),
        CUDA_TEST(test_far_fewer_bytes_cross_the_bus),
        CUDA_TEST(test_erasing_and_mixing_are_left_to_the_kernel),
        CUDA_TEST(test_what_the_kernel_cannot_do_stays_on_the_cpu),
        CUDA_TEST(test_fields_that_share_geometry_are_each_finished),
        CUDA_TEST(test_views_and_coloured_padding_are_finished),
        CUDA_TEST(test_images_from_a_remote_storage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
