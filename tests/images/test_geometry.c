/* The filters, the stages that choose a size, and padding. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/element.h"
#include "lib/base/random.h"
#include "tests/images/chains.h"

/* Records of noise. A side of ANY differs between them. */
typedef struct noise {
    stk_dtype dtype;
    int32_t layout;
    int64_t channels;
    int64_t height;
    int64_t width;
} noise;

static double top_of(stk_dtype dtype)
{
    return dtype == STK_U8 ? UINT8_MAX : UINT16_MAX;
}

static stk_status read_noise(stk_call *call, void *user, int64_t record)
{
    const noise *kind = user;
    int64_t height = kind->height == ANY ? 9 + record * 7 % 40 : kind->height;
    int64_t width = kind->width == ANY ? 50 - record * 11 % 43 : kind->width;
    void *pixels = stk_call_output(call, 0,
                                   kind->layout == STK_CHW ? SHAPE(kind->channels, height, width)
                                                           : SHAPE(height, width, kind->channels));
    stki_random random = {(uint64_t)record};
    for (int64_t at = 0; pixels && at < height * width * kind->channels; at++) {
        double value = stki_random_uniform(&random) * top_of(kind->dtype);
        (void)stki_element_store(pixels, (size_t)at, kind->dtype, floor(value));
    }
    return STK_OK;
}

static stk_dataset *images(const noise *kind, int64_t count)
{
    return stk_from_callback(
        FIELDS(
            kind->layout == STK_CHW
                ? FIELD("image", kind->dtype, STK_CHW, kind->channels, kind->height, kind->width)
                : FIELD("image", kind->dtype, STK_HWC, kind->height, kind->width, kind->channels)),
        count, read_noise, (void *)kind, NULL);
}

static const noise kinds[] = {
    {STK_U8, STK_HWC, 3, ANY, ANY},  {STK_U8, STK_CHW, 3, ANY, ANY},
    {STK_U8, STK_HWC, 1, ANY, ANY},  {STK_U16, STK_HWC, 1, ANY, ANY},
    {STK_U16, STK_HWC, 3, ANY, ANY}, {STK_F32, STK_CHW, 2, ANY, ANY},
};

static const char *const filters[] = {"bilinear", "bicubic", "nearest"};

/* The image of a batch of one. */
typedef struct picture {
    const stk_tensor *tensor;
    bool is_planar;
    int64_t height;
    int64_t width;
} picture;

static picture picture_of(const stk_batch *batch, const noise *kind)
{
    const stk_tensor *tensor = stk_batch_field(batch, "image");
    bool is_planar = kind->layout == STK_CHW;
    return (picture){tensor, is_planar, tensor->shape[1 + is_planar], tensor->shape[2 + is_planar]};
}

static double value_at(const picture *image, int64_t y, int64_t x, int64_t channel)
{
    int64_t at = image->is_planar ? (channel * image->height + y) * image->width + x
                                  : (y * image->width + x) * image->tensor->shape[3] + channel;
    return (double)stki_element_load(image->tensor->data, (size_t)at, image->tensor->dtype);
}

/* ---- The filters, as their definitions say ---- */

/* Of source pixel `tap` in `output`, before the weights are scaled to sum to one. */
static double weight_of(size_t filter, int64_t tap, int64_t output, int64_t from, int64_t to)
{
    double scale = (double)from / (double)to;
    double center = ((double)output + 0.5) * scale;
    double x = fabs((double)tap + 0.5 - center) / fmax(scale, 1);
    if (filter == STK_FILTER_NEAREST) {
        return tap == (int64_t)center;
    }
    if (filter == STK_FILTER_BILINEAR) {
        return fmax(0, 1 - x);
    }
    if (x < 1) {
        return 1.5 * x * x * x - 2.5 * x * x + 1;
    }
    return x < 2 ? -0.5 * x * x * x + 2.5 * x * x - 4 * x + 2 : 0;
}

static double limited(double value, stk_dtype dtype)
{
    return dtype == STK_F32 ? value : fmin(fmax(value, 0), top_of(dtype));
}

static double expected_at(const picture *source, const picture *result, size_t filter,
                          const int64_t place[3])
{
    double sum = 0;
    double total = 0;
    for (int64_t y = 0; y < source->height; y++) {
        double down = weight_of(filter, y, place[0], source->height, result->height);
        double row_sum = 0;
        double row_total = 0;
        for (int64_t x = 0; down != 0 && x < source->width; x++) {
            double across = weight_of(filter, x, place[1], source->width, result->width);
            row_sum += across != 0 ? across * value_at(source, y, x, place[2]) : 0;
            row_total += across;
        }
        sum += down != 0 ? down * limited(row_sum / row_total, source->tensor->dtype) : 0;
        total += down;
    }
    return limited(sum / total, source->tensor->dtype);
}

static void each_filter_follows_its_definition(void **state)
{
    (void)state;
    for (size_t round = 0; round < COUNT(kinds) * COUNT(filters); round++) {
        const noise *kind = &kinds[round / COUNT(filters)];
        size_t filter = round % COUNT(filters);
        stk_iter *sources = open_singly(images(kind, 5), STK_THREADS_INLINE);
        /* With powers of two, the nearest pixel's sums are exact. */
        stk_iter *results = open_singly(
            with(images(kind, 5), "{'stage': 'resize', 'height': 16, 'width': 32, 'filter': '%s'}",
                 filters[filter]),
            STK_THREADS_INLINE);
        /* Each direction rounds, and a cubic makes a little more of the first one's error. */
        double allowed = kind->dtype == STK_F32 ? 0.05 : 1.25;
        allowed = filter == STK_FILTER_NEAREST ? 0 : allowed;
        for (stk_batch *before; (before = next_batch(sources)); stk_batch_release(before)) {
            stk_batch *after = next_batch(results);
            const picture source = picture_of(before, kind);
            const picture result = picture_of(after, kind);
            for (int64_t at = 0; at < result.height * result.width; at++) {
                const int64_t place[] = {at / result.width, at % result.width, at % kind->channels};
                double actual = value_at(&result, place[0], place[1], place[2]);
                REQUIRE(fabs(actual - expected_at(&source, &result, filter, place)) <= allowed);
            }
            stk_batch_release(after);
        }
        stk_iter_close(sources);
        stk_iter_close(results);
    }
}

/* ---- Running as one ---- */

static stk_dataset *add_random_stage(stk_dataset *data, stki_random random)
{
    int height = 1 + (int)stki_random_below(&random, 45);
    int width = 1 + (int)stki_random_below(&random, 45);
    int fill = (int)stki_random_below(&random, 3);
    const char *filter = filters[stki_random_below(&random, COUNT(filters))];
    switch (stki_random_below(&random, 7)) {
    case 0:
        return with(data, "{'stage': 'random_flip'}");
    case 1:
        return with(data, "{'stage': 'random_flip', 'direction': 'vertical'}");
    case 2:
        return with(data,
                    "{'stage': 'random_scale', 'min_scale': 0.3, 'max_scale': 2, 'filter': '%s'}",
                    filter);
    case 3:
        return with(data,
                    "{'stage': 'letterbox', 'height': %d, 'width': %d, 'filter': '%s',"
                    " 'fill': [%d]}",
                    height, width, filter, fill);
    case 4:
        return with(data,
                    "{'stage': 'random_resized_crop', 'height': %d, 'width': %d, 'filter': '%s'}",
                    height, width, filter);
    case 5:
        return with(data, "{'stage': 'pad_if_needed', 'height': %d, 'width': %d, 'fill': [%d]}",
                    height, width, fill);
    default:
        return with(data,
                    "{'stage': 'crop_or_pad', 'height': %d, 'width': %d, 'crop_at': 'random',"
                    " 'pad_at': 'random', 'fill': [%d]}",
                    height, width, fill);
    }
}

static void stages_give_the_same_bytes_together_as_apart(void **state)
{
    (void)state;
    stki_random dice = {3};
    for (size_t round = 0; round < 240; round++) {
        stk_dataset *together = images(&kinds[round % COUNT(kinds)], 6);
        stk_dataset *each = stk_ds_ref(together);
        for (int stage = 0; stage < 4; stage++) {
            const stki_random random = {stki_random_next(&dice)};
            together = add_random_stage(together, random);
            each = apart(add_random_stage(each, random));
        }
        if (stki_random_below(&dice, 2)) {
            together = with(together, "{'stage': 'normalize'}");
            each = with(each, "{'stage': 'normalize'}");
        }
        assert_same_samples(each, together);
    }
}

/* ---- Sizes ---- */

static void assert_size(int64_t height, int64_t width, const char *stage, const int64_t expected[2])
{
    const noise kind = {STK_U8, STK_HWC, 1, height, width};
    stk_dataset *data = with(images(&kind, 1), "{'stage': %s}", stage);
    REQUIRE(!stk_ds_error(data));
    const int64_t *declared = stk_ds_field(data, "image")->shape;
    REQUIRE(strstr(stage, "random") ? declared[0] == ANY && declared[1] == ANY
                                    : declared[0] == expected[0] && declared[1] == expected[1]);
    stk_iter *iter = open_singly(data, STK_THREADS_INLINE);
    stk_batch *batch = next_batch(iter);
    assert_memory_equal(stk_batch_field(batch, "image")->shape + 1, expected, 2 * sizeof *expected);
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void sides_are_rounded_as_documented(void **state)
{
    (void)state;
    assert_size(30, 47, "'resize_shorter', 'side': 20", SHAPE(20, 31));
    assert_size(47, 30, "'resize_shorter', 'side': 20, 'max_longer': 25", SHAPE(25, 16));
    assert_size(30, 47, "'resize_shorter', 'side': 20, 'max_longer': 31", SHAPE(20, 31));
    assert_size(30, 47, "'resize_longer', 'side': 20", SHAPE(13, 20));
    assert_size(40, 5, "'resize_longer', 'side': 20", SHAPE(20, 2));
    assert_size(1, 99, "'resize_longer', 'side': 20", SHAPE(1, 20));
    assert_size(30, 47, "'random_scale', 'min_scale': 0.5, 'max_scale': 0.5", SHAPE(15, 23));
    assert_size(30, 40, "'random_scale', 'min_scale': 2, 'max_scale': 2, 'height': 10, 'width': 10",
                SHAPE(15, 20));
    assert_size(49, 49, "'random_scale', 'min_scale': 1, 'max_scale': 1, 'height': 2, 'width': 9",
                SHAPE(2, 2));
    assert_size(30, 47, "'pad_if_needed', 'height': 33, 'width': 33", SHAPE(33, 47));
    assert_size(32, 47, "'pad_if_needed', 'multiple': 16", SHAPE(32, 48));
}

static void a_random_side_takes_each_step_and_both_ends(void **state)
{
    (void)state;
    const noise kind = {STK_U8, STK_HWC, 1, 4, 6};
    stk_iter *iter = open_singly(
        with(images(&kind, 600),
             "{'stage': 'random_resize_shorter', 'min_side': 2, 'max_side': 10, 'step': 4}"),
        STK_THREADS_INLINE);
    int counts[3] = {0};
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        const picture result = picture_of(batch, &kind);
        REQUIRE(result.height % 4 == 2 && result.height <= 10);
        assert_int_equal(result.width, result.height * 3 / 2);
        counts[result.height / 4]++;
    }
    for (size_t index = 0; index < COUNT(counts); index++) {
        assert_in_range(counts[index], 160, 240);
    }
    stk_iter_close(iter);
}

/* ---- Padding ---- */

/* `kept` is the top, left, height and width of what is not padding, and `from` its corner in the
 * source, or NULL if it is resized. */
static void assert_padded(const noise *kind, const char *stage, const int64_t kept[4],
                          const int64_t from[2])
{
    stk_iter *sources = open_singly(images(kind, 1), STK_THREADS_INLINE);
    stk_iter *results = open_singly(
        with(images(kind, 1), "{'stage': %s, 'fill': [7, 8, 9], 'size_field': 'size'}", stage),
        STK_THREADS_INLINE);
    stk_batch *before = next_batch(sources);
    stk_batch *after = next_batch(results);
    const picture source = picture_of(before, kind);
    const picture result = picture_of(after, kind);
    assert_memory_equal(batch_data(after, "size"), kept + 2, 2 * sizeof *kept);
    for (int64_t at = 0; at < result.height * result.width * 3; at++) {
        int64_t y = at / 3 / result.width - kept[0];
        int64_t x = at / 3 % result.width - kept[1];
        double actual = value_at(&result, y + kept[0], x + kept[1], at % 3);
        if (y < 0 || y >= kept[2] || x < 0 || x >= kept[3]) {
            REQUIRE(actual == (double)(7 + at % 3));
        } else if (from) {
            REQUIRE(actual == value_at(&source, y + from[0], x + from[1], at % 3));
        }
    }
    stk_batch_release(before);
    stk_batch_release(after);
    stk_iter_close(sources);
    stk_iter_close(results);
}

static void padding_has_its_place_and_its_colour(void **state)
{
    (void)state;
    const noise fixed[] = {{STK_U8, STK_HWC, 3, 6, 12}, {STK_F32, STK_CHW, 3, 6, 12}};
    for (const noise *kind = fixed; kind < fixed + COUNT(fixed); kind++) {
        assert_padded(kind, "'pad_if_needed', 'height': 9, 'width': 13", SHAPE(0, 0, 6, 12),
                      SHAPE(0, 0));
        assert_padded(kind, "'crop_or_pad', 'height': 9, 'width': 9", SHAPE(1, 0, 6, 9),
                      SHAPE(0, 2));
        assert_padded(kind,
                      "'crop_or_pad', 'height': 9, 'width': 9, 'crop_at': 'start',"
                      " 'pad_at': 'start'",
                      SHAPE(0, 0, 6, 9), SHAPE(0, 0));
        assert_padded(kind, "'letterbox', 'height': 9, 'width': 8", SHAPE(2, 0, 4, 8), NULL);
    }
}

static void a_fill_is_in_rgb_order_and_is_normalized(void **state)
{
    (void)state;
    stk_dataset *data = stk_ds_as_image(images(&kinds[0], 1), "image", STK_HWC, STK_FIELD_BGR);
    stk_iter *iter =
        open_singly(with(data, "{'stage': 'crop_or_pad', 'height': 1, 'width': 1},"
                               "{'stage': 'center_crop', 'height': 3, 'width': 3, 'padding': 1,"
                               " 'fill': [10, 20, 30]}, {'stage': 'normalize', 'mean': [1, 1, 1]}"),
                    STK_THREADS_INLINE);
    stk_batch *batch = next_batch(iter);
    const float *values = batch_data(batch, "image");
    REQUIRE(values[0] == 9 && values[9] == 19 && values[18] == 29);
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void a_padded_batch_gives_each_true_size(void **state)
{
    (void)state;
    for (size_t index = 0; index < 2; index++) {
        stk_dataset *data = stk_ds_pad_to_longest(images(&kinds[index], 2), "image",
                                                  STK_OPTS(stk_pad_opts, .size_field = "size"));
        stk_iter *iter = open_iter(stk_ds_batch(data, 2, STK_TAIL_KEEP, NULL), NULL);
        stk_batch *batch = next_batch(iter);
        assert_memory_equal(batch_data(batch, "size"), SHAPE(9, 50, 16, 39), 4 * sizeof(int64_t));
        REQUIRE(picture_of(batch, &kinds[index]).height == 16);
        REQUIRE(picture_of(batch, &kinds[index]).width == 50);
        stk_batch_release(batch);
        stk_iter_close(iter);
    }
}

static void sixteen_bits_are_normalized_whole(void **state)
{
    (void)state;
    assert_same_samples(with(images(&kinds[4], 4), "{'stage': 'normalize', 'mean': [9, 8, 7]}"),
                        with(stk_ds_cast(images(&kinds[4], 4), "image", STK_F32, NULL),
                             "{'stage': 'normalize', 'mean': [9, 8, 7]}"));
}

/* ---- Mistakes, and saved states ---- */

static void mistakes_are_refused(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"'resize', 'height': 1, 'width': 1, 'filter': 'lanczos'", "bilinear, bicubic, nearest"},
        {"'pad_if_needed', 'fill': [1, 2]", "one for each of the 3 channels"},
        {"'pad_if_needed', 'fill': [0.5]", "cannot hold"},
        {"'pad_if_needed', 'size_field': 'image'", "already"},
        {"'random_scale', 'min_scale': 2, 'max_scale': 1", "min_scale <= max_scale"},
        {"'random_scale', 'min_scale': 1, 'max_scale': 2, 'height': 3", "both height and width"},
        {"'random_resize_shorter', 'min_side': 3, 'max_side': 2", "at most max_side"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_refused(with(images(&kinds[0], 1), "{'stage': %s}", cases[index][0]), STK_E_INVALID,
                       cases[index][1]);
    }
    assert_refused(with(stk_ds_cast(images(&kinds[0], 1), "image", STK_I32, NULL),
                        "{'stage': 'resize_longer', 'side': 3}"),
                   STK_E_INVALID, "needs u8, u16 or f32");
    assert_some_sample_is_bad(
        with(images(&kinds[0], 1), "{'stage': 'random_scale', 'min_scale': 1e7, 'max_scale': 1e7}"),
        "no side may pass");
}

static void a_state_knows_every_setting(void **state)
{
    (void)state;
    const char *const stages[] = {
        "'resize_shorter', 'side': 9",
        "'resize_shorter', 'side': 9, 'filter': 'bicubic'",
        "'resize_shorter', 'side': 9, 'max_longer': 20",
        "'random_resized_crop', 'height': 9, 'width': 9",
        "'random_resized_crop', 'height': 9, 'width': 9, 'filter': 'nearest'",
        "'random_scale', 'min_scale': 1, 'max_scale': 2",
        "'random_scale', 'min_scale': 1, 'max_scale': 3",
        "'letterbox', 'height': 9, 'width': 9",
        "'letterbox', 'height': 9, 'width': 9, 'fill': [1]",
        "'letterbox', 'height': 9, 'width': 9, 'pad_at': 'start'",
        "'letterbox', 'height': 9, 'width': 9, 'filter': 'bicubic'",
    };
    for (size_t saver = 0; saver < COUNT(stages); saver++) {
        stk_iter *iter = open_singly(with(images(&kinds[0], 1), "{'stage': %s}", stages[saver]),
                                     STK_THREADS_INLINE);
        stk_iter_opts opts = {sizeof opts, .seed = 11, .threads = STK_THREADS_INLINE};
        assert_int_equal(stk_iter_save(iter, &opts.state, &opts.state_size), STK_OK);
        for (size_t loader = saver; loader < COUNT(stages); loader++) {
            stk_dataset *data =
                with(images(&kinds[0], 1), "{'stage': %s}, {'stage': 'batch', 'size': 1}",
                     stages[loader]);
            stk_iter *resumed = stk_iter_open(data, &opts);
            const stk_error *error = stk_iter_error(resumed);
            assert_int_equal(error ? error->status : STK_OK,
                             loader == saver ? STK_OK : STK_E_STATE);
            stk_iter_close(resumed);
            stk_ds_release(data);
        }
        stk_iter_close(iter);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_filter_follows_its_definition),
        cmocka_unit_test(stages_give_the_same_bytes_together_as_apart),
        cmocka_unit_test(sides_are_rounded_as_documented),
        cmocka_unit_test(a_random_side_takes_each_step_and_both_ends),
        cmocka_unit_test(padding_has_its_place_and_its_colour),
        cmocka_unit_test(a_fill_is_in_rgb_order_and_is_normalized),
        cmocka_unit_test(a_padded_batch_gives_each_true_size),
        cmocka_unit_test(sixteen_bits_are_normalized_whole),
        cmocka_unit_test(mistakes_are_refused),
        cmocka_unit_test(a_state_knows_every_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
