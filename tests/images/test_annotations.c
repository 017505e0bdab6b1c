/* Masks, boxes and keypoints. A scene has rectangles, which every field describes in its own way,
 * and the fields must still agree after any geometry. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/images/chains.h"

enum {
    RECORDS = 24,
    MOST_OBJECTS = 3,
    BAND = 20, /* each object lies in its own band of columns */
    RED_STEP = 60,
    IGNORED = 255
};

/* Objects are numbered from 1. "boxes" holds x, y, width and height, and "points" the centre. */
static stk_status read_scene(stk_call *call, void *user, int64_t record)
{
    (void)user;
    int64_t count = record % (MOST_OBJECTS + 1);
    int64_t height = 40 + record % 7;
    int64_t width = MOST_OBJECTS * BAND + record % 5;
    size_t area = (size_t)(height * width);
    uint8_t *image = stk_call_output(call, 0, SHAPE(height, width, 3));
    uint8_t *mask = stk_call_output(call, 1, SHAPE(height, width));
    int32_t *boxes = stk_call_output(call, 2, SHAPE(count * 4));
    int64_t *labels = stk_call_output(call, 3, SHAPE(count));
    float *points = stk_call_output(call, 4, SHAPE(count, 1, 3));
    uint8_t *instances = stk_call_output(call, 5, SHAPE(count, height, width));
    if (!image || !mask || !boxes || !labels || !points || !instances) {
        return STK_E_NOMEM;
    }
    memset(image, 0, area * 3);
    memset(mask, 0, area);
    memset(instances, 0, area * (size_t)count);
    for (int64_t object = 0; object < count; object++) {
        const int32_t box[] = {(int32_t)(object * BAND + record % 4), (int32_t)(object * 11), 12,
                               (int32_t)(10 + record % 6)};
        memcpy(boxes + 4 * object, box, sizeof box);
        labels[object] = object + 1;
        memcpy(points + 3 * object, (float[]){(float)box[0] + 6, (float)box[1] + 5, 2}, 12);
        for (int64_t y = box[1]; y < box[1] + box[3]; y++) {
            for (int64_t at = y * width + box[0]; at < y * width + box[0] + box[2]; at++) {
                mask[at] = (uint8_t)(object + 1);
                image[3 * at] = (uint8_t)(mask[at] * RED_STEP);
                instances[object * height * width + at] = 1;
            }
        }
    }
    return STK_OK;
}

static stk_dataset *unmarked_scenes(void)
{
    return stk_from_callback(
        FIELDS(FIELD("image", STK_U8, STK_HWC, ANY, ANY, 3), FIELD("mask", STK_U8, 0, ANY, ANY),
               FIELD("boxes", STK_I32, 0, ANY), FIELD("labels", STK_I64, 0, ANY),
               FIELD("points", STK_F32, 0, ANY, 1, 3),
               FIELD("instances", STK_U8, 0, ANY, ANY, ANY)),
        RECORDS, read_scene, NULL, NULL);
}

static stk_dataset *scenes(void)
{
    return with(unmarked_scenes(),
                "{'stage': 'as_mask'}, {'stage': 'as_mask', 'field': 'instances'},"
                "{'stage': 'as_keypoints', 'field': 'points'},"
                "{'stage': 'as_boxes', 'format': 'xywh',"
                " 'per_box': ['labels', 'points', 'instances']}");
}

typedef struct scene {
    int64_t height;
    int64_t width;
    int64_t count;
    const uint8_t *image;
    const uint8_t *mask;
    const float *boxes;
    const int64_t *labels;
    const float *points;
    const uint8_t *instances;
} scene;

static scene scene_of(const stk_batch *batch)
{
    const int64_t *shape = stk_batch_field(batch, "image")->shape;
    int64_t count = stk_batch_field(batch, "boxes")->shape[1];
    assert_memory_equal(stk_batch_field(batch, "mask")->shape, shape, 3 * sizeof *shape);
    assert_memory_equal(stk_batch_field(batch, "instances")->shape,
                        SHAPE(1, count, shape[1], shape[2]), 4 * sizeof *shape);
    assert_int_equal(stk_batch_field(batch, "labels")->shape[1], count);
    assert_int_equal(stk_batch_field(batch, "points")->shape[1], count);
    return (scene){shape[1],
                   shape[2],
                   count,
                   batch_data(batch, "image"),
                   batch_data(batch, "mask"),
                   batch_data(batch, "boxes"),
                   batch_data(batch, "labels"),
                   batch_data(batch, "points"),
                   batch_data(batch, "instances")};
}

/* The centre of each of the object's pixels is in its box; unless it is turned, no other is. */
static void check_object(const scene *seen, int64_t object, bool is_turned)
{
    const float slack = 0.01F;
    const float *box = seen->boxes + 4 * object;
    const float *point = seen->points + 3 * object;
    REQUIRE(0 <= box[0] && box[0] < box[2] && box[2] <= (float)seen->width);
    REQUIRE(0 <= box[1] && box[1] < box[3] && box[3] <= (float)seen->height);
    for (int64_t at = 0; at < seen->height * seen->width; at++) {
        int64_t row = at / seen->width;
        float x = (float)(at % seen->width) + 0.5F;
        float y = (float)row + 0.5F;
        float depth = fminf(fminf(x - box[0], box[2] - x), fminf(y - box[1], box[3] - y));
        bool is_own = seen->mask[at] == seen->labels[object];
        REQUIRE(is_own ? depth > -slack : is_turned || depth < slack);
        REQUIRE(seen->instances[object * seen->height * seen->width + at] == is_own);
    }
    if (point[2] > 0) {
        REQUIRE(point[2] == 2 && point[0] >= box[0] && point[0] <= box[2]);
        REQUIRE(point[1] >= box[1] && point[1] <= box[3]);
    }
}

/* Returns how many boxes there are. The stages resize by the nearest pixel. */
static int64_t check_scenes(stk_dataset *data, bool is_turned)
{
    assert_null(stk_ds_warning(data, 0));
    stk_iter *iter = open_singly(data, 2);
    int64_t total = 0;
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        const scene seen = scene_of(batch);
        bool has_box[MOST_OBJECTS + 1] = {true};
        for (int64_t object = 0; object < seen.count; object++) {
            check_object(&seen, object, is_turned);
            has_box[seen.labels[object]] = true;
        }
        for (int64_t at = 0; at < seen.height * seen.width; at++) {
            int id = seen.mask[at] == IGNORED ? 0 : seen.mask[at];
            REQUIRE(id <= MOST_OBJECTS && has_box[id] && seen.image[3 * at] == id * RED_STEP);
        }
        total += seen.count;
    }
    stk_iter_close(iter);
    return total;
}

#define NEAREST ", 'filter': 'nearest'}"
#define FLIP "{'stage': 'random_flip'}"
#define SCALE "{'stage': 'random_scale', 'min_scale': 0.4, 'max_scale': 2" NEAREST
#define SQUARE                                                                                     \
    "{'stage': 'crop_or_pad', 'height': 30, 'width': 30, 'crop_at': 'random', 'pad_at': 'random'}"

static const int64_t all_boxes = RECORDS * MOST_OBJECTS / 2;

static void all_follow_each_stage_that_keeps_the_whole_image(void **state)
{
    (void)state;
    const char *const stages[] = {
        FLIP,
        SCALE,
        "{'stage': 'random_flip', 'direction': 'vertical'}",
        "{'stage': 'resize', 'height': 21, 'width': 90" NEAREST,
        "{'stage': 'resize_shorter', 'side': 33" NEAREST,
        "{'stage': 'resize_longer', 'side': 33" NEAREST,
        "{'stage': 'random_resize_shorter', 'min_side': 20, 'max_side': 70" NEAREST,
        "{'stage': 'letterbox', 'height': 50, 'width': 50" NEAREST,
        "{'stage': 'pad_if_needed', 'height': 50, 'multiple': 8, 'pad_at': 'random'}",
        FLIP "," SCALE ", {'stage': 'with_probability', 'probability': 0.5, 'count': 2}",
    };
    for (size_t index = 0; index < COUNT(stages); index++) {
        assert_int_equal(check_scenes(with(scenes(), "%s", stages[index]), false), all_boxes);
    }
}

static void crops_drop_boxes_with_all_their_entries(void **state)
{
    (void)state;
    const char *const stages[] = {
        SQUARE,
        "{'stage': 'center_crop', 'height': 20, 'width': 20}",
        "{'stage': 'random_crop', 'height': 30, 'width': 30, 'padding': 9}",
        "{'stage': 'random_resized_crop', 'height': 25, 'width': 35" NEAREST,
        FLIP "," SCALE "," SQUARE ", {'stage': 'pad_if_needed', 'multiple': 16}," FLIP,
    };
    for (size_t index = 0; index < COUNT(stages); index++) {
        assert_in_range(check_scenes(with(scenes(), "%s", stages[index]), false), 1, all_boxes - 1);
    }
}

static void they_come_out_the_same_together_as_apart(void **state)
{
    (void)state;
    stk_dataset *each = with(apart(with(apart(with(scenes(), FLIP)), SCALE)), SQUARE);
    assert_same_samples(each, with(scenes(), FLIP "," SCALE "," SQUARE));
}

static void neither_colour_nor_the_filter_touches_them(void **state)
{
    (void)state;
    assert_same_samples(
        with(scenes(), SCALE "," SQUARE ", {'stage': 'drop', 'names': ['image']}"),
        with(scenes(),
             "{'stage': 'invert'},"
             "{'stage': 'random_scale', 'min_scale': 0.4, 'max_scale': 2, 'filter': 'bicubic'},"
             "{'stage': 'color_jitter', 'brightness': 0.5}," SQUARE ","
             "{'stage': 'normalize'}, {'stage': 'random_erase', 'probability': 1}"));
}

static void the_guarantees_hold(void **state)
{
    (void)state;
    assert_guarantees(
        with(scenes(),
             FLIP ", {'stage': 'random_scale', 'min_scale': 0.4, 'max_scale': 2,"
                  " 'filter': 'bicubic'}," SQUARE ", {'stage': 'normalize'},"
                  "{'stage': 'drop', 'names': ['points', 'instances']},"
                  "{'stage': 'pad_to', 'field': 'boxes', 'length': 3, 'length_field': 'count'},"
                  "{'stage': 'pad_to', 'field': 'labels', 'length': 3}"));
}

static void a_mask_is_padded_with_what_losses_ignore(void **state)
{
    (void)state;
    const char *const options[] = {"", ", 'mask_fill': 9"};
    for (size_t index = 0; index < COUNT(options); index++) {
        stk_iter *iter = open_singly(
            with(scenes(), "{'stage': 'letterbox', 'height': 30, 'width': 9%s}", options[index]),
            STK_THREADS_INLINE);
        stk_batch *batch = next_batch(iter);
        assert_int_equal(*scene_of(batch).mask, index == 0 ? IGNORED : 9);
        stk_batch_release(batch);
        stk_iter_close(iter);
    }
}

static void the_first_stage_on_its_image_decodes_a_mask(void **state)
{
    (void)state;
    stk_dataset *data = stk_from_callback(
        FIELDS(FIELD("image", STK_U8, STK_HWC, ANY, ANY, 3), FIELD("mask", STK_U8, 0, ANY)), 1,
        read_scene, NULL, NULL);
    data = with(data, "{'stage': 'as_mask'}");
    assert_int_equal(stk_ds_field(data, "mask")->content, STK_CONTENT_ENCODED_MASK);
    data = with(data, SQUARE ", {'stage': 'decode_image', 'field': 'mask'}");
    const stk_field *mask = stk_ds_field(data, "mask");
    REQUIRE(mask && mask->content == STK_CONTENT_MASK && mask->shape[0] == 30);
    stk_ds_release(data);
}

/* ---- Exact numbers ---- */

/* One image of 10 by 20, with `numbers` in the field "numbers". */
static stk_dataset *one_image_with(const float *numbers, int64_t count)
{
    static const uint8_t pixels[10 * 20];
    return stk_from_arrays(
        FIELDS(FIELD("image", STK_U8, 0, 10, 20), FIELD("numbers", STK_F32, 0, count)),
        (const void *const[]){pixels, numbers}, 1, NULL);
}

static void assert_numbers(stk_dataset *data, const float *expected, size_t count)
{
    stk_iter *iter = open_singly(data, STK_THREADS_INLINE);
    stk_batch *batch = next_batch(iter);
    const float *actual = batch_data(batch, "numbers");
    assert_int_equal(stk_batch_field(batch, "numbers")->bytes, count * sizeof *expected);
    for (size_t index = 0; index < count; index++) {
        REQUIRE(actual[index] == expected[index]);
    }
    stk_batch_release(batch);
    stk_iter_close(iter);
}

#define BOXES "{'stage': 'as_boxes', 'field': 'numbers'"
#define POINTS "{'stage': 'as_keypoints', 'field': 'numbers', 'values': 3}"
#define MIRROR "{'stage': 'random_flip', 'probability': 1"
#define MIDDLE "{'stage': 'center_crop', 'height': 10, 'width': 10}"

static void boxes_have_continuous_corners(void **state)
{
    (void)state;
    /* The second only touches the crop, and the third has no area. */
    const float boxes[] = {2, 1, 8, 4, 0, 0, 5, 9, 7, 7, 7, 8};
    assert_numbers(with(one_image_with(boxes, 12), BOXES "}," MIDDLE), (float[]){0, 1, 3, 4}, 4);
    assert_numbers(with(one_image_with(boxes, 4), BOXES "}," MIRROR "}"), (float[]){12, 1, 18, 4},
                   4);
    assert_numbers(with(one_image_with(boxes, 4), BOXES ", 'format': 'cxcywh'}"),
                   (float[]){-2, -1, 6, 3}, 4);
    assert_numbers(
        with(one_image_with(boxes, 4), BOXES "}, {'stage': 'letterbox', 'height': 9, 'width': 10}"),
        (float[]){1, 2.5F, 4, 4}, 4);
}

static void keypoints_leave_the_image_and_change_sides(void **state)
{
    (void)state;
    const float points[] = {1, 2, 2, 8, 3, 1, 9, 4, 2};
    assert_numbers(with(one_image_with(points, 9), POINTS "," MIDDLE),
                   (float[]){-4, 2, 0, 3, 3, 1, 4, 4, 2}, 9);
    assert_numbers(with(one_image_with(points, 9), POINTS "," MIRROR ", 'keypoint_pairs': [0, 1]}"),
                   (float[]){12, 3, 1, 19, 2, 2, 11, 4, 2}, 9);
    assert_numbers(with(one_image_with(points, 9),
                        POINTS ", {'stage': 'random_flip', 'probability': 0,"
                               " 'keypoint_pairs': [0, 1]}"),
                   points, 9);
    assert_some_sample_is_bad(
        with(one_image_with(points, 9), POINTS "," MIRROR ", 'keypoint_pairs': [0, 3]}"),
        "an object has only 3");
}

/* ---- Mistakes ---- */

static void annotations_that_do_not_fit_are_bad_samples(void **state)
{
    (void)state;
    assert_some_sample_is_bad(with(one_image_with((float[]){5, 5, 2, 2}, 4), BOXES "}," FLIP),
                              "box 0 of \"numbers\" is 5, 5, 2, 2");
    assert_some_sample_is_bad(with(one_image_with((float[]){0, 0, NAN, 2}, 4), BOXES "}," FLIP),
                              "not the corners");
    assert_some_sample_is_bad(with(one_image_with((float[]){1, 2, 3, 4, 5}, 5), BOXES "}"),
                              "not a multiple of 4");
    assert_some_sample_is_bad(
        with(scenes(), "{'stage': 'pad_to', 'field': 'labels', 'length': 2}," FLIP),
        "\"labels\" has 2 entries, but \"boxes\" has 0 boxes");
    assert_some_sample_is_bad(
        with(scenes(), "{'stage': 'resize', 'field': 'mask', 'height': 3, 'width': 3}," FLIP),
        "\"image\" is 60x40 and \"mask\" is 3x3");
}

static void open_shapes_are_checked_for_each_sample(void **state)
{
    (void)state;
    assert_some_sample_is_bad(with(unmarked_scenes(), "{'stage': 'as_boxes', 'field': 'mask'}"),
                              "\"mask\" has 60 numbers in a row, and not 4");
    stk_dataset *data = with(unmarked_scenes(), "{'stage': 'as_keypoints', 'field': 'instances',"
                                                " 'values': 2}");
    assert_memory_equal(stk_ds_field(data, "instances")->shape, SHAPE(ANY, ANY, 2),
                        3 * sizeof(int64_t));
    assert_some_sample_is_bad(data, "\"instances\" has 61 numbers in a row, and not 2");
}

static void what_cannot_follow_is_refused(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"{'stage': 'as_mask', 'field': 'image'}", "holds colours"},
        {"{'stage': 'as_mask', 'field': 'labels'}", "neither image files nor pixels"},
        {"{'stage': 'as_boxes', 'field': 'points'}", "rows of four"},
        {"{'stage': 'as_keypoints', 'field': 'labels'}", "set values"},
        {"{'stage': 'random_flip', 'also': ['boxes']}", "follow their image by themselves"},
        {"{'stage': 'random_flip', 'keypoint_pairs': [1]}", "pairs of whole numbers"},
        {"{'stage': 'pad_if_needed', 'mask_fill': -1}", "mask_fill is -1"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_refused(with(scenes(), "%s", cases[index][0]), STK_E_INVALID, cases[index][1]);
    }
}

static void names_say_which_image_they_belong_to(void **state)
{
    (void)state;
    const char *const two = "{'stage': 'view', 'to': 'right'},"
                            "{'stage': 'rename', 'field': 'image', 'to': 'left'}";
    assert_refused(with(with(scenes(), "%s", two), "{'stage': 'random_flip', 'field': 'left'}"),
                   STK_E_INVALID, "\"mask\" could belong to \"left\" or to \"right\"");
    /* With one image, its name does not matter. */
    assert_same_samples(with(scenes(), SQUARE),
                        with(scenes(), "{'stage': 'rename', 'field': 'image', 'to': 'photo'},"
                                       "{'stage': 'crop_or_pad', 'field': 'photo', 'height': 30,"
                                       " 'width': 30, 'crop_at': 'random', 'pad_at': 'random'},"
                                       "{'stage': 'rename', 'field': 'photo', 'to': 'image'}"));
    /* A view has its own, and leaves those of the image alone. */
    stk_dataset *viewed = with(scenes(), "{'stage': 'view', 'to': 'a'},"
                                         "{'stage': 'random_crop', 'field': 'a', 'height': 20,"
                                         " 'width': 20}");
    assert_same_samples(scenes(), stk_ds_ref(viewed));
    const char *const names[] = {"mask", "boxes", "labels", "points", "instances"};
    viewed = with(viewed, "{'stage': 'drop', 'names': ['image']},"
                          "{'stage': 'rename', 'field': 'a', 'to': 'image'}");
    for (size_t index = 0; index < COUNT(names); index++) {
        const char *name = names[index];
        viewed = with(viewed,
                      "{'stage': 'drop', 'names': ['%s']},"
                      "{'stage': 'rename', 'field': 'a_%s', 'to': '%s'}",
                      name, name, name);
    }
    assert_same_samples(viewed,
                        with(scenes(), "{'stage': 'random_crop', 'height': 20, 'width': 20}"));
}

static void leaving_a_mask_out_of_step_raises_a_warning(void **state)
{
    (void)state;
    stk_dataset *data = with(scenes(), FLIP ", {'stage': 'random_flip', 'field': 'mask'}");
    REQUIRE(stk_ds_warning(data, 0) && strstr(stk_ds_warning(data, 0), "will not line up"));
    stk_ds_release(data);
    data = with(scenes(), SQUARE
                ", {'stage': 'select', 'names': ['image', 'mask', 'labels']},"
                "{'stage': 'pad_to', 'field': 'labels', 'length': 3, 'length_field': 'label'},"
                "{'stage': 'batch', 'size': 2}, {'stage': 'cutmix'}");
    REQUIRE(stk_ds_warning(data, 0) && strstr(stk_ds_warning(data, 0), "but not \"mask\""));
    stk_ds_release(data);
}

/* With no `text`, fails if there is a warning. Releases `data`. */
static void assert_warns(stk_dataset *data, const char *text)
{
    assert_null(stk_ds_error(data));
    const char *warning = stk_ds_warning(data, 0);
    REQUIRE(text ? warning && strstr(warning, text) : !warning);
    stk_ds_release(data);
}

static stk_status never_runs(stk_call *call, void *user)
{
    (void)call;
    (void)user;
    return STK_E_CALLBACK;
}

static stk_dataset *replace_by_plain_rows(stk_dataset *data, const char *name)
{
    return stk_ds_map(data, NULL, FIELDS(FIELD(name, STK_F32, 0, ANY, 2)), never_runs, NULL, NULL);
}

static void coordinates_that_stay_behind_raise_a_warning(void **state)
{
    (void)state;
    const char *const mark = "{'stage': 'as_keypoints', 'field': 'points'}";
    const char *const no_boxes = "{'stage': 'drop', 'names': ['boxes']}";
    assert_warns(with(scenes(), SQUARE "," FLIP), NULL);
    assert_warns(with(unmarked_scenes(), "{'stage': 'invert'}"), NULL);
    assert_warns(with(unmarked_scenes(), FLIP), "\"boxes\" has no mark");
    assert_warns(with(replace_by_plain_rows(scenes(), "points"), FLIP), "\"points\" has no mark");
    stk_dataset *flipped = with(unmarked_scenes(), "%s," FLIP, no_boxes);
    assert_warns(with(stk_ds_ref(flipped), "%s", mark), "\"points\" is declared after \"image\"");
    assert_warns(with(replace_by_plain_rows(flipped, "points"), "%s", mark), NULL);
    assert_warns(with(scenes(), "{'stage': 'view', 'to': 'a'},"
                                "{'stage': 'rename', 'field': 'a', 'to': 'b'},"
                                "{'stage': 'random_flip', 'field': 'b'}"),
                 "\"a_mask\" does not follow \"b\"");
}

static stk_dataset *only(const char *name, const char *stages)
{
    return with(unmarked_scenes(), "{'stage': 'select', 'names': ['%s']}, %s", name, stages);
}

static void the_sides_of_a_zip_that_move_apart_raise_a_warning(void **state)
{
    (void)state;
    const char *const mark = "{'stage': 'as_boxes'}";
    const char *const other_flip = "{'stage': 'rename', 'field': 'image', 'to': 'other'},"
                                   "{'stage': 'random_flip', 'field': 'other'}";
    const char *const invert = "{'stage': 'invert'}";
    const char *const cast = "{'stage': 'cast', 'field': 'boxes', 'dtype': 'f32'}";
    assert_warns(with(stk_ds_zip(only("image", invert), only("boxes", mark)), FLIP), NULL);
    assert_warns(stk_ds_zip(only("image", FLIP), only("boxes", mark)), "zip them first");
    assert_warns(stk_ds_zip(only("boxes", mark), only("image", FLIP)), "zip them first");
    assert_warns(with(stk_ds_zip(only("boxes", cast), only("image", FLIP)), "%s", mark),
                 "declare it first");
    assert_warns(stk_ds_zip(only("image", FLIP), only("image", other_flip)), "separate random");
    assert_warns(with(stk_ds_zip(only("image", invert), only("image", other_flip)), FLIP),
                 "separate random");
}

static void corners_are_not_converted_again(void **state)
{
    (void)state;
    assert_refused(with(scenes(), "{'stage': 'as_boxes', 'format': 'xywh'}"), STK_E_INVALID,
                   "holds corners already");
    assert_same_samples(scenes(), with(scenes(), "{'stage': 'as_boxes'}"));
}

static void boxes_in_fractions_are_bad_samples(void **state)
{
    (void)state;
    assert_some_sample_is_bad(with(one_image_with((float[]){0.75F, 0.5F, 0.51F, 0.2F}, 4),
                                   BOXES ", 'format': 'cxcywh'}," FLIP),
                              "fractions");
    assert_numbers(with(one_image_with((float[]){0, 0, 1, 1}, 4), BOXES "}," MIRROR "}"),
                   (float[]){19, 0, 20, 1}, 4);
    /* A crop may leave as little. */
    stk_dataset *cropped = with(one_image_with((float[]){0, 0, 5.5F, 0.5F}, 4), BOXES "}," MIDDLE);
    assert_numbers(with(apart(cropped), MIRROR "}"), (float[]){9.5F, 0, 10, 0.5F}, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_follow_each_stage_that_keeps_the_whole_image),
        cmocka_unit_test(crops_drop_boxes_with_all_their_entries),
        cmocka_unit_test(they_come_out_the_same_together_as_apart),
        cmocka_unit_test(neither_colour_nor_the_filter_touches_them),
        cmocka_unit_test(the_guarantees_hold),
        cmocka_unit_test(a_mask_is_padded_with_what_losses_ignore),
        cmocka_unit_test(the_first_stage_on_its_image_decodes_a_mask),
        cmocka_unit_test(boxes_have_continuous_corners),
        cmocka_unit_test(keypoints_leave_the_image_and_change_sides),
        cmocka_unit_test(annotations_that_do_not_fit_are_bad_samples),
        cmocka_unit_test(open_shapes_are_checked_for_each_sample),
        cmocka_unit_test(what_cannot_follow_is_refused),
        cmocka_unit_test(names_say_which_image_they_belong_to),
        cmocka_unit_test(leaving_a_mask_out_of_step_raises_a_warning),
        cmocka_unit_test(coordinates_that_stay_behind_raise_a_warning),
        cmocka_unit_test(the_sides_of_a_zip_that_move_apart_raise_a_warning),
        cmocka_unit_test(corners_are_not_converted_again),
        cmocka_unit_test(boxes_in_fractions_are_bad_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
