/* Masks, boxes, keypoints and further images follow warps, and no change of colour. */
#include <math.h>
#include <string.h>

#include "tests/augment/fixtures.h"

enum {
    RECORDS = 300,
    HEIGHT = 48,
    WIDTH = 64,
    PIXELS = HEIGHT * WIDTH,
    OBJECT = 1000, /* its index in the mask */
    IGNORED = 255,
    BRIGHT = 200
};

/* The second box is a sliver at the edge, which many warps push out. */
static const float boxes[2][4] = {{24, 14, 44, 30}, {0, 0, 1, 1}};

/* The image and its twin are a bright rectangle on grey, and the keypoint is at its centre. */
static stk_status read_scene(stk_call *call, void *user, int64_t record)
{
    (void)user;
    (void)record;
    uint8_t *image = stk_call_output(call, 0, NULL);
    uint8_t *twin = stk_call_output(call, 1, NULL);
    int32_t *mask = stk_call_output(call, 2, NULL);
    float *corners = stk_call_output(call, 3, SHAPE(2, 4));
    float *point = stk_call_output(call, 4, NULL);
    if (!image || !twin || !mask || !corners || !point) {
        return STK_E_NOMEM;
    }
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            bool is_inside = (float)x >= boxes[0][0] && (float)x < boxes[0][2] &&
                             (float)y >= boxes[0][1] && (float)y < boxes[0][3];
            image[y * WIDTH + x] = twin[y * WIDTH + x] = is_inside ? BRIGHT : BRIGHT / 2;
            mask[y * WIDTH + x] = is_inside ? OBJECT : 1;
        }
    }
    memcpy(corners, boxes, sizeof boxes);
    point[0] = (boxes[0][0] + boxes[0][2]) / 2;
    point[1] = (boxes[0][1] + boxes[0][3]) / 2;
    return STK_OK;
}

static stk_dataset *scenes(void)
{
    return stk_from_callback(FIELDS(FIELD("image", STK_U8, STK_HWC, HEIGHT, WIDTH, 1),
                                    FIELD("twin", STK_U8, STK_HWC, HEIGHT, WIDTH, 1),
                                    FIELD("mask", STK_I32, STK_CONTENT_MASK, HEIGHT, WIDTH),
                                    FIELD("boxes", STK_F32, STK_CONTENT_BOXES, ANY, 4),
                                    FIELD("points", STK_F32, STK_CONTENT_KEYPOINTS, 1, 2)),
                             RECORDS, read_scene, NULL, NULL);
}

/* The mask's object has its centre at the keypoint, and just fits the first box. Says whether
 * anything was uncovered. */
static bool check_scene(const stk_batch *batch, bool is_nearest)
{
    const uint8_t *twin = batch_data(batch, "twin");
    const int32_t *mask = batch_data(batch, "mask");
    const float *box = batch_data(batch, "boxes");
    const float *point = batch_data(batch, "points");
    double found[4] = {WIDTH, HEIGHT, 0, 0};
    double sums[3] = {0};
    bool is_uncovered = false;
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        const int32_t index = mask[pixel];
        const int place[] = {pixel % WIDTH, pixel / WIDTH};
        assert_true(index == OBJECT || index == 1 || index == IGNORED);
        assert_true(!is_nearest || twin[pixel] == (index == OBJECT ? BRIGHT
                                                   : index == 1    ? BRIGHT / 2
                                                                   : 0));
        is_uncovered |= index == IGNORED;
        for (int axis = 0; index == OBJECT && axis < 2; axis++) {
            found[axis] = fmin(found[axis], place[axis]);
            found[2 + axis] = fmax(found[2 + axis], place[axis] + 1);
            sums[axis] += place[axis] + 0.5;
        }
        sums[2] += index == OBJECT;
    }
    for (int side = 0; side < 4; side++) {
        assert_true(fabs(found[side] - box[side]) < 1.5);
    }
    assert_true(hypot(sums[0] / sums[2] - point[0], sums[1] / sums[2] - point[1]) < 0.75);
    return is_uncovered;
}

static void assert_scenes_line_up(const char *stages, bool is_nearest)
{
    stk_iter *iter = open_singly(with(scenes(), "%s", stages), STK_THREADS_INLINE);
    int moved = 0;
    int dropped = 0;
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        moved += check_scene(batch, is_nearest);
        dropped += stk_batch_field(batch, "boxes")->shape[1] == 1;
    }
    stk_iter_close(iter);
    assert_in_range(moved, RECORDS / 10, RECORDS - RECORDS / 10);
    assert_in_range(dropped, 1, moved);
}

static void everything_follows_a_warp(void **state)
{
    (void)state;
    assert_scenes_line_up("{'stage': 'invert'}, {'stage': 'affine', 'degrees': [-180, 180],"
                          " 'shear_x': [-0.2, 0.2], 'translate_y': [-0.1, 0.1], 'scale': [0.7, 1],"
                          " 'also': 'twin'}, {'stage': 'with_probability', 'probability': 0.5},"
                          "{'stage': 'random_flip', 'also': 'twin'}",
                          true);
    assert_scenes_line_up("{'stage': 'rand_augment', 'count': 1, 'also': 'twin'}", true);
    assert_scenes_line_up(
        "{'stage': 'timm_rand_augment', 'magnitude': 3, 'probability': 1, 'count': 1}", false);
}

static void the_image_is_as_it_would_be_alone(void **state)
{
    (void)state;
    static const char stages[] = "{'stage': 'trivial_augment'}, {'stage': 'gaussian_blur'},"
                                 "{'stage': 'timm_rand_augment', 'count': 3}";
    assert_same_samples(with(stk_ds_select(scenes(), NAMES("image")), "%s", stages),
                        with(scenes(), "%s", stages));
}

static void views_draw_for_themselves(void **state)
{
    (void)state;
    stk_iter *iter =
        open_singly(with(stk_ds_select(scenes(), NAMES("image")),
                         "{'stage': 'view', 'to': 'a'}, {'stage': 'invert', 'field': 'a'},"
                         "{'stage': 'with_probability', 'probability': 0.5}, {'stage': "
                         "'more_views', 'to': 'b'}"),
                    STK_THREADS_INLINE);
    int64_t counts[4] = {0};
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        assert_int_equal(*(const uint8_t *)batch_data(batch, "image"), BRIGHT / 2);
        counts[2 * (*(const uint8_t *)batch_data(batch, "a") == BRIGHT / 2) +
               (*(const uint8_t *)batch_data(batch, "b") == BRIGHT / 2)]++;
    }
    stk_iter_close(iter);
    for (size_t outcome = 0; outcome < COUNT(counts); outcome++) {
        assert_share(counts[outcome], RECORDS, 0.25);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_follows_a_warp),
        cmocka_unit_test(the_image_is_as_it_would_be_alone),
        cmocka_unit_test(views_draw_for_themselves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
