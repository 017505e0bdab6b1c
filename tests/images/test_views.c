/* Views, and decoding only the part of a JPEG that they and other crops keep. */
#include <stdlib.h>
#include <string.h>

#include "tests/images/chains.h"
#include "tests/images/harness.h"

enum {
    RECORDS = 12,
    HEIGHT = 120,
    WIDTH = 90
};

static stk_dataset *files(const jpeg_style *style)
{
    blob file = jpeg_blob(HEIGHT, WIDTH, style);
    stk_dataset *data = copies_of_file(file, RECORDS);
    free(file.data);
    return data;
}

#define WHOLE "{'stage': 'decode_image', 'exif': true},"
/* With dct_min_side every pixel is decoded, and one this large scales nothing. */
#define EVERY_PIXEL "{'stage': 'decode_image', 'exif': true, 'dct_min_side': 99999},"
#define PARTIAL "{'stage': 'decode_image', 'exif': true, 'partial': true},"
#define CROP "'height': 16, 'width': 20, 'filter': 'bicubic', 'max_area': 0.2}"
#define VIEW(name)                                                                                 \
    "{'stage': 'view', 'to': '" name "'},"                                                         \
    "{'stage': 'random_resized_crop', 'field': '" name "', " CROP ","                              \
    "{'stage': 'random_flip', 'field': '" name "'},"                                               \
    "{'stage': 'color_jitter', 'field': '" name "', 'contrast': 0.4},"                             \
    "{'stage': 'with_probability', 'probability': 0.8},"                                           \
    "{'stage': 'normalize', 'field': '" name "'},"
#define ONLY_VIEWS "{'stage': 'drop', 'names': ['image']}"
#define THREE_VIEWS VIEW("a") "{'stage': 'more_views', 'to': ['b', 'c']}," ONLY_VIEWS

static void a_partial_decode_changes_no_byte(void **state)
{
    (void)state;
    const char *const chains[] = {
        THREE_VIEWS,
        VIEW("a") "{'stage': 'center_crop', 'height': 9, 'width': 9}",
        VIEW("a") "{'stage': 'cast', 'field': 'image', 'dtype': 'f32'}",
        "{'stage': 'view', 'to': 'a'}, {'stage': 'random_crop', 'field': 'a', 'height': 9,"
        " 'width': 9}",
        "{'stage': 'random_flip'}, {'stage': 'random_scale', 'min_scale': 0.2, 'max_scale': 3},"
        "{'stage': 'crop_or_pad', 'height': 40, 'width': 40, 'crop_at': 'random',"
        " 'size_field': 'size'}",
        "{'stage': 'random_flip', 'direction': 'vertical'},"
        "{'stage': 'resize_shorter', 'side': 37, 'filter': 'bicubic'},"
        "{'stage': 'random_crop', 'height': 9, 'width': 9}, {'stage': 'normalize'}",
        "{'stage': 'resize_longer', 'side': 200, 'filter': 'nearest'}, {'stage': 'random_flip'},"
        "{'stage': 'random_crop', 'height': 9, 'width': 9}",
        "{'stage': 'random_crop', 'height': 30, 'width': 30, 'padding': 70}, {'stage': "
        "'normalize'}",
        "{'stage': 'random_crop', 'height': 50, 'width': 50}, {'stage': 'random_flip'},"
        "{'stage': 'resize', 'height': 9, 'width': 9}, {'stage': 'resize_longer', 'side': 20}",
        "{'stage': 'random_flip', 'probability': 1},"
        "{'stage': 'with_probability', 'probability': 0.5},"
        "{'stage': 'random_crop', 'height': 9, 'width': 9}",
        "{'stage': 'color_jitter', 'contrast': 0.9},"
        "{'stage': 'center_crop', 'height': 9, 'width': 9}",
        "{'stage': 'cache', 'budget': 9999999}, {'stage': 'repeat', 'epochs': 2},"
        "{'stage': 'random_crop', 'height': 9, 'width': 9}",
        "{'stage': 'on_bad_sample', 'policy': 'skip'},"
        "{'stage': 'random_crop', 'height': 9, 'width': 9}",
    };
    for (size_t round = 0; round < 2 * COUNT(chains); round++) {
        const jpeg_style style = {.orientation = round % 2 ? 6 : 0};
        const char *chain = chains[round / 2];
        assert_same_samples(with(files(&style), EVERY_PIXEL "%s", chain),
                            with(files(&style), WHOLE "%s", chain));
        assert_same_samples(with(files(&style), EVERY_PIXEL "%s", chain),
                            with(files(&style), PARTIAL "%s", chain));
    }
}

/* The last rows of this one cannot be decoded. */
static stk_dataset *damaged_files(void)
{
    blob file = jpeg_blob(HEIGHT, WIDTH, NULL);
    file.size -= file.size / 8;
    memcpy(file.data + file.size - 2, (uint8_t[]){0xff, 0xd9}, 2);
    stk_dataset *data = copies_of_file(file, RECORDS);
    free(file.data);
    return data;
}

static void only_what_the_views_keep_is_decoded(void **state)
{
    (void)state;
    const char *const views =
        "{'stage': 'view', 'to': 'a'}, {'stage': 'resize_shorter', 'field': 'a', 'side': 45},"
        "{'stage': 'center_crop', 'field': 'a', 'height': 9, 'width': 9},"
        "{'stage': 'more_views', 'to': ['b']}";
    assert_same_samples(with(files(NULL), WHOLE "%s," ONLY_VIEWS, views),
                        with(damaged_files(), PARTIAL "%s," ONLY_VIEWS, views));
    assert_some_sample_is_bad(with(damaged_files(), WHOLE "%s," ONLY_VIEWS, views), "JPEG");
    assert_some_sample_is_bad(with(damaged_files(), PARTIAL "%s", views), "JPEG");
}

static void each_view_has_draws_of_its_own(void **state)
{
    (void)state;
    stk_dataset *data = with(files(NULL), PARTIAL THREE_VIEWS);
    assert_null(stk_ds_warning(data, 0));
    assert_same_samples(stk_ds_ref(data),
                        with(files(NULL), WHOLE VIEW("a") VIEW("b") VIEW("c") ONLY_VIEWS));
    stk_iter *iter = open_singly(data, 1);
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        size_t size = stk_batch_field(batch, "a")->bytes;
        assert_memory_not_equal(batch_data(batch, "a"), batch_data(batch, "b"), size);
        assert_memory_not_equal(batch_data(batch, "b"), batch_data(batch, "c"), size);
    }
    stk_iter_close(iter);
}

static void the_guarantees_hold(void **state)
{
    (void)state;
    assert_guarantees(with(files(NULL), PARTIAL THREE_VIEWS));
}

static stk_status add_boxes(stk_call *call, void *user)
{
    (void)user;
    const float boxes[] = {0, 0, 30, 40, 20, 50, 90, 120};
    float *output = stk_call_output(call, 0, NULL);
    if (output) {
        memcpy(output, boxes, sizeof boxes);
    }
    return STK_OK;
}

static stk_dataset *files_with_boxes(void)
{
    return stk_ds_map(files(NULL), NULL, FIELDS(FIELD("boxes", STK_F32, STK_CONTENT_BOXES, 2, 4)),
                      add_boxes, NULL, NULL);
}

static void boxes_follow_a_crop_while_decoding(void **state)
{
    (void)state;
    for (int budget = 0; budget <= 200000; budget += 200000) {
        assert_same_samples(
            with(files_with_boxes(), WHOLE "{'stage': 'random_resized_crop', " CROP),
            with(files_with_boxes(), "{'stage': 'decode_random_crop', 'cache_bytes': %d, " CROP,
                 budget));
    }
    assert_same_samples(with(files(NULL), "{'stage': 'decode_random_crop', " CROP),
                        with(files(NULL), WHOLE "{'stage': 'random_resized_crop', " CROP));
}

static void mistakes_are_refused(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"{'stage': 'view', 'to': 'image'}", "there is a field \"image\" already"},
        {"{'stage': 'more_views', 'to': ['b']}", "directly after a view"},
        {VIEW("a") "{'stage': 'more_views', 'to': []}", "at least one name"},
        {VIEW("a") "{'stage': 'more_views', 'to': ['a']}", "there is a field \"a\" already"},
        {VIEW("a") "{'stage': 'invert'}, {'stage': 'more_views', 'to': ['b']}",
         "invert comes after the view \"a\", but works on \"image\""},
        {"{'stage': 'drop', 'names': ['images']}", "there is no field \"images\""},
        {"{'stage': 'drop', 'names': ['index']}", "stays"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_refused(with(files(NULL), WHOLE "%s", cases[index][0]), STK_E_INVALID,
                       cases[index][1]);
    }
    assert_refused(with(files_with_boxes(), "{'stage': 'decode_image', 'dct_min_side': 9}"),
                   STK_E_UNSUPPORTED, "\"boxes\" would not line up");
    assert_refused(
        with(files(NULL), "{'stage': 'decode_image', 'dct_min_side': 9, 'partial': true}"),
        STK_E_UNSUPPORTED, "not both");
}

static void views_are_described_as_they_were_written(void **state)
{
    (void)state;
    const char *const stages = "{'stage': 'files', 'paths': ['photos']}," PARTIAL THREE_VIEWS
                               ",{'stage': 'batch', 'size': 2}";
    assert_described_by(pipeline(stages, NULL), stages, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_partial_decode_changes_no_byte),
        cmocka_unit_test(only_what_the_views_keep_is_decoded),
        cmocka_unit_test(each_view_has_draws_of_its_own),
        cmocka_unit_test(the_guarantees_hold),
        cmocka_unit_test(boxes_follow_a_crop_while_decoding),
        cmocka_unit_test(mistakes_are_refused),
        cmocka_unit_test(views_are_described_as_they_were_written),
    };
    return cmocka_run_group_tests(tests, enter_data_folder, NULL);
}
