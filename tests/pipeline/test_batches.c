/* What the random chains do not cover: padding on several axes, misfits, mixup and cutmix. */
#include <math.h>
#include <string.h>

#include "kernels/image/blend.h"
#include "lib/base/half.h"
#include "tests/pipeline/fixtures.h"

enum {
    ROWS = 5,
    PLANES = 2,
    HEIGHT = 12,
    WIDTH = 16,
    AREA = HEIGHT * WIDTH
};

/* Record r is r + 1 by 3 - r, and all its elements are r + 1. */
static stk_status read_block(stk_call *call, void *user, int64_t record)
{
    (void)user;
    int16_t *block = stk_call_output(call, 0, SHAPE(record + 1, 3 - record));
    for (int64_t index = 0; block && index < (record + 1) * (3 - record); index++) {
        block[index] = (int16_t)(record + 1);
    }
    return STK_OK;
}

static stk_dataset *blocks(void)
{
    const stk_field block = {sizeof block, "block", SHAPE(STK_DIM_ANY, STK_DIM_ANY), 2,
                             .dtype = STK_I16};
    return stk_from_callback(FIELDS(&block), 3, read_block, NULL, NULL);
}

static void padding_fills_every_axis(void **unused)
{
    (void)unused;
    stk_dataset *dataset = stk_ds_pad_to_longest(
        blocks(), "block", STK_OPTS(stk_pad_opts, .value = -2, .multiple = 4));
    stk_iter *iter = open_iter(batched(dataset, 4, STK_TAIL_PAD), NULL);
    stk_batch *batch = next_batch(iter);
    const stk_tensor *tensor = stk_batch_field(batch, "block");
    assert_memory_equal(tensor->shape, SHAPE(4, 4, 3), 3 * sizeof(int64_t));
    assert_memory_equal(tensor->strides, SHAPE(12, 3, 1), 3 * sizeof(int64_t));
    assert_memory_equal(batch_data(batch, "length"), SHAPE(1, 2, 3, 0), 4 * sizeof(int64_t));
    for (int index = 0; index < 48; index++) {
        int row = index / 12;
        bool is_inside = index / 3 % 4 <= row && index % 3 < 3 - row;
        assert_int_equal(((int16_t *)tensor->data)[index], row == 3 ? 0 : is_inside ? row + 1 : -2);
    }
    stk_batch_release(batch);
    stk_iter_close(iter);
    assert_refused(stk_ds_pad_to(blocks(), "block", 2, STK_OPTS(stk_pad_opts, .value = 40000)),
                   STK_E_INVALID, "i16");
}

static void shapes_that_differ_are_named(void **unused)
{
    (void)unused;
    stk_iter *iter = open_iter(batched(blocks(), 2, STK_TAIL_KEEP), NULL);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_DATA);
    assert_error(stk_iter_error(iter), STK_E_DATA,
                 "record 1: batch: field \"block\" has shape [2, 2]");
    stk_iter_close(iter);
}

/* Every element of image r is 10 r, and its label is r. */
static stk_dataset *flat_images(int32_t layout)
{
    static float pixels[ROWS][PLANES * AREA];
    static int32_t labels[ROWS];
    for (int row = 0; row < ROWS; row++) {
        labels[row] = row;
        for (int index = 0; index < PLANES * AREA; index++) {
            pixels[row][index] = (float)(10 * row);
        }
    }
    const stk_field image = {sizeof image,
                             "image",
                             layout == STK_CHW ? SHAPE(PLANES, HEIGHT, WIDTH)
                                               : SHAPE(HEIGHT, WIDTH, PLANES),
                             3,
                             STK_F32,
                             layout,
                             0};
    const stk_field label = {sizeof label, "label", .dtype = STK_I32};
    stk_dataset *dataset =
        stk_from_arrays(FIELDS(&image, &label), (const void *[]){pixels, labels}, ROWS, NULL);
    return stk_ds_repeat(batched(dataset, ROWS + 2, STK_TAIL_PAD), 30);
}

/* Checks that each row's pixels say what its weight says. Returns how many rows were blended. */
static int check_mixed(const stk_batch *batch, int32_t layout, double *weight_sum)
{
    const int32_t *others = batch_data(batch, "other_label");
    const float *weights = batch_data(batch, "label_weight");
    int blended = 0;
    for (int row = 0; row < ROWS; row++) {
        const float *pixels = (const float *)batch_data(batch, "image") + row * PLANES * AREA;
        double sum = 0;
        for (int place = 0; place < AREA; place++) {
            float first = pixels[layout == STK_CHW ? place : PLANES * place];
            assert_true(first == pixels[layout == STK_CHW ? AREA + place : PLANES * place + 1]);
            sum += first;
        }
        assert_int_equal(((int32_t *)batch_data(batch, "label"))[row], row);
        assert_int_equal(others[row], ROWS - 1 - row);
        assert_true(fabs(sum / AREA - 10 * (weights[row] * (double)row +
                                            (1.0 - weights[row]) * others[row])) < 1e-4);
        blended += pixels[0] != (float)(10 * row) && pixels[0] != (float)(10 * others[row]);
        *weight_sum += weights[row];
    }
    assert_true(weights[ROWS] == 0 && weights[ROWS / 2] == 1);
    return blended;
}

static int count_blended(stk_dataset *dataset, int32_t layout)
{
    double weight_sums[2] = {0};
    int blended = 0;
    for (int run = 0; run < 2; run++) {
        stk_iter *iter = open_iter(
            stk_ds_ref(dataset), STK_OPTS(stk_iter_opts, .threads = run ? 3 : STK_THREADS_INLINE));
        blended = 0;
        for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
            blended += check_mixed(batch, layout, &weight_sums[run]);
        }
        stk_iter_close(iter);
    }
    stk_ds_release(dataset);
    assert_true(weight_sums[0] == weight_sums[1] && weight_sums[0] < 0.85 * 30 * ROWS);
    return blended;
}

static void mixed_pixels_agree_with_their_weights(void **unused)
{
    (void)unused;
    assert_int_equal(count_blended(stk_ds_mixup(flat_images(STK_CHW), "image", 1, NULL), STK_CHW),
                     120);
    assert_int_equal(count_blended(stk_ds_cutmix(flat_images(STK_CHW), "image", 1, NULL), STK_CHW),
                     0);
    assert_int_equal(count_blended(stk_ds_cutmix(flat_images(STK_HWC), "image", 1, NULL), STK_HWC),
                     0);
    const stk_mixup_opts both = {sizeof both, .other_alpha = 1};
    assert_in_range(count_blended(stk_ds_mixup(flat_images(STK_HWC), "image", 1, &both), STK_HWC),
                    35, 85);
    assert_refused(stk_ds_mixup(flat_images(STK_HWC), "image", 0, NULL), STK_E_INVALID, "alpha");
}

static void blending_rounds_to_each_type(void **unused)
{
    (void)unused;
    uint8_t bytes[] = {255, 10};
    stki_blend_pair(bytes, bytes + 1, 1, STK_U8, 0.75F);
    assert_true(bytes[0] == 194 && bytes[1] == 71);
    uint16_t halves[] = {stki_f16_from_float(-2), stki_f16_from_float(0x1p-20F),
                         stki_f16_from_float(6), 0};
    stki_blend_pair(halves, halves + 2, 2, STK_F16, 0.75F);
    assert_true(halves[0] == 0 && halves[1] == stki_f16_from_float(0x3p-22F) &&
                halves[2] == stki_f16_from_float(4));
    uint16_t brains[] = {stki_bf16_from_float(-2), stki_bf16_from_float(10)};
    stki_blend_pair(brains, brains + 1, 1, STK_BF16, 0.75F);
    assert_true(brains[0] == stki_bf16_from_float(1) && brains[1] == stki_bf16_from_float(7));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(padding_fills_every_axis),
        cmocka_unit_test(shapes_that_differ_are_named),
        cmocka_unit_test(mixed_pixels_agree_with_their_weights),
        cmocka_unit_test(blending_rounds_to_each_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
