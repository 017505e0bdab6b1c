/* Repeated augmentation, timm's mixing, and the four guarantees on a chain of all the stages. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/cpu.h"
#include "tests/augment/fixtures.h"

enum {
    RECORDS = 50,
    CLASSES = 5,
    HEIGHT = 12,
    WIDTH = 25,
    VALUES = HEIGHT * WIDTH * 3,
    NO_RECORD = -1
};

typedef struct source {
    bool is_flat; /* each value is the record's number */
    int64_t bad_record;
} source;

static source flat = {true, NO_RECORD};
static source sound = {false, NO_RECORD};
static source damaged = {false, 7};

static stk_status read_record(stk_call *call, void *user, int64_t record)
{
    const source *kind = user;
    if (record == kind->bad_record) {
        return stk_call_fail(call, STK_E_DATA, "it is damaged");
    }
    uint8_t *pixels = stk_call_output(call, 0, NULL);
    int32_t *label = stk_call_output(call, 1, NULL);
    if (!pixels || !label) {
        return STK_E_NOMEM;
    }
    for (int64_t index = 0; index < VALUES; index++) {
        pixels[index] = (uint8_t)(record + (kind->is_flat ? 0 : index * index / 7));
    }
    *label = (int32_t)(record % CLASSES);
    return STK_OK;
}

static stk_dataset *records(source *kind)
{
    const stk_field image = {sizeof image, "image",           SHAPE(HEIGHT, WIDTH, 3), 3,
                             STK_U8,       .content = STK_HWC};
    const stk_field label = {sizeof label, "label", .dtype = STK_I32};
    return stk_from_callback(FIELDS(&image, &label), RECORDS, read_record, kind, NULL);
}

/* ---- Repeats ---- */

static void an_epoch_repeats_the_start_of_its_order(void **state)
{
    (void)state;
    static const char rest[] = "{'stage': 'color_jitter', 'brightness': 0.5, 'hue': 0.5},"
                               "{'stage': 'batch', 'size': 99}, {'stage': 'repeat', 'epochs': 3}";
    stk_iter *plain = open_iter(with(records(&sound), "{'stage': 'shuffle'}, %s", rest), NULL);
    stk_iter *repeated = open_iter(
        with(records(&sound),
             "{'stage': 'shuffle'}, {'stage': 'repeat_augment', 'multiple': 8}, %s", rest),
        NULL);
    for (int epoch = 0; epoch < 3; epoch++) {
        stk_batch *order = next_batch(plain);
        stk_batch *batch = next_batch(repeated);
        const int64_t *indices = batch_data(batch, "index");
        const uint8_t *pixels = batch_data(batch, "image");
        assert_int_equal(stk_batch_rows(batch), 48);
        for (int64_t row = 0; row < 48; row++) {
            assert_int_equal(indices[row], ((const int64_t *)batch_data(order, "index"))[row / 3]);
            for (int64_t twin = row - row % 3; twin < row; twin++) {
                assert_true(memcmp(pixels + row * VALUES, pixels + twin * VALUES, VALUES) != 0);
            }
        }
        stk_batch_release(order);
        stk_batch_release(batch);
    }
    stk_iter_close(plain);
    stk_iter_close(repeated);

    stk_dataset *short_one =
        with(records(&sound), "{'stage': 'shuffle'}, {'stage': 'repeat_augment'}");
    assert_int_equal(stk_ds_length(short_one), RECORDS);
    stk_ds_release(short_one);
    assert_refused(with(records(&sound), "{'stage': 'repeat_augment'}"), STK_E_INVALID,
                   "put it after shuffle");
}

/* ---- Mixing ---- */

/* Checks a row against its weight, and says whether it was cut. */
static bool check_mixed_row(const stk_batch *batch, int64_t row, double weight)
{
    const int64_t *indices = batch_data(batch, "index");
    const int64_t own = indices[row];
    const int64_t other = indices[stk_batch_valid_rows(batch) - 1 - row];
    const float *pixels = (const float *)batch_data(batch, "image") + row * VALUES;
    const float *target = (const float *)batch_data(batch, "target") + row * CLASSES;
    assert_true(((const float *)batch_data(batch, "label_weight"))[row] ==
                (own == other ? 1 : weight));
    assert_int_equal(((const int32_t *)batch_data(batch, "other_label"))[row], other % CLASSES);
    for (int64_t label = 0; label < CLASSES; label++) {
        double share =
            weight * (label == own % CLASSES) + (1 - weight) * (label == other % CLASSES);
        assert_true(fabs(target[label] - (0.1 / CLASSES + 0.9 * share)) < 1e-6);
    }
    double sum = 0;
    bool is_cut = true;
    for (int index = 0; index < VALUES; index++) {
        sum += pixels[index];
        is_cut &= pixels[index] == (float)own || pixels[index] == (float)other;
    }
    assert_true(fabs(sum / VALUES - (weight * (double)own + (1 - weight) * (double)other)) < 1e-4);
    return is_cut;
}

static void a_batch_has_one_weight_and_dense_targets(void **state)
{
    (void)state;
    stk_iter *iter = open_iter(
        with(records(&flat), "{'stage': 'shuffle'}, {'stage': 'normalize'},"
                             "{'stage': 'batch', 'size': 7}, {'stage': 'repeat', 'epochs': 200},"
                             "{'stage': 'timm_mixup', 'classes': 5, 'switch_probability': 0.25}"),
        NULL);
    int64_t batches = 0;
    int64_t cuts = 0;
    int64_t light_blends = 0;
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        const double weight = *(const float *)batch_data(batch, "label_weight");
        for (int64_t row = 0; row < stk_batch_valid_rows(batch); row++) {
            (void)check_mixed_row(batch, row, weight);
        }
        if (stk_batch_valid_rows(batch) > 1) {
            bool is_cut = check_mixed_row(batch, 0, weight);
            batches++;
            cuts += is_cut;
            light_blends += !is_cut && weight < 0.1;
        }
    }
    stk_iter_close(iter);
    assert_share(cuts, batches, 0.25);
    /* Beta(0.8, 0.8) has this much below 0.1. */
    assert_share(light_blends, batches - cuts, 0.1318);
}

static void mixing_names_its_mistakes(void **state)
{
    (void)state;
    static const char batched[] = "{'stage': 'batch', 'size': 8}, {'stage': 'timm_mixup'";
    assert_refused(with(records(&flat), "%s}", batched), STK_E_INVALID, "give classes");
    assert_refused(with(records(&flat), "{'stage': 'timm_mixup', 'classes': 5}"), STK_E_INVALID,
                   "put it after batch");
    assert_refused(with(records(&flat), "%s, 'mixup_alpha': 0, 'cutmix_alpha': 0}", batched),
                   STK_E_INVALID, "set probability to 0");
    stk_iter *iter = open_iter(with(records(&flat), "%s, 'classes': 4}", batched), NULL);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_DATA);
    assert_error(stk_iter_error(iter), STK_E_DATA, "the label is 4, and with 4 classes");
    assert_int_equal(stk_iter_error(iter)->record, 4);
    stk_iter_close(iter);
}

/* ---- The guarantees ---- */

enum {
    GLOBAL_BATCH = 12,
    STEPS = 10, /* two epochs, whose last batches are padded */
    MIXING = 1 << 0,
    REPLACING = 1 << 1
};

static stk_dataset *recipe(source *kind, int options, int rank, int ranks)
{
    stk_dataset *data =
        with(records(kind),
             "{'stage': 'random_flip'}, {'stage': 'timm_rand_augment'}, {'stage': 'rand_augment'},"
             "{'stage': 'trivial_augment'}, {'stage': 'one_of', 'count': 3},"
             "{'stage': 'color_jitter', 'contrast': 0.4, 'saturation': 0.2, 'hue': 0.1},"
             "{'stage': 'with_probability', 'probability': 0.8}, {'stage': 'gaussian_blur'},"
             "{'stage': 'affine', 'degrees': [-20, 20], 'filter': 'random'},"
             "{'stage': 'normalize', 'dtype': 'bf16'}, {'stage': 'random_erase', 'fill': 'noise'}");
    data = options & REPLACING ? stk_ds_on_bad_sample(data, STK_BAD_REPLACE, NULL) : data;
    data = with(data, "{'stage': 'shuffle'}, {'stage': 'repeat_augment'}");
    data = stk_ds_shard(data, rank, ranks, STK_TAIL_PAD, NULL);
    data = stk_ds_repeat(stk_ds_batch(data, GLOBAL_BATCH / ranks, STK_TAIL_PAD, NULL), 2);
    return options & MIXING ? with(data, "{'stage': 'timm_mixup', 'classes': 5}") : data;
}

/* A hash of each row of each global batch. */
typedef uint64_t history[STEPS][GLOBAL_BATCH];

typedef struct saved {
    uint8_t bytes[256];
    size_t size;
} saved;

/* Runs one rank from step `first` to the end. `middle` gets the state before step 3. */
static void run(stk_dataset *data, const stk_iter_opts *opts, int first, int rank, history rows,
                saved *middle)
{
    stk_iter *iter = open_iter(data, opts);
    for (int step = first; step < STEPS; step++) {
        if (step == 3 && middle) {
            const void *bytes;
            assert_int_equal(stk_iter_save(iter, &bytes, &middle->size), STK_OK);
            REQUIRE(middle->size <= sizeof middle->bytes);
            memcpy(middle->bytes, bytes, middle->size);
        }
        stk_batch *batch = next_batch(iter);
        REQUIRE(batch);
        const size_t count = (size_t)stk_batch_rows(batch);
        for (int32_t field = 0; field < stk_batch_field_count(batch); field++) {
            const stk_tensor *tensor = stk_batch_field_at(batch, field);
            for (size_t at = 0; at < tensor->bytes; at++) {
                size_t row = at / (tensor->bytes / count) * (GLOBAL_BATCH / count) + (size_t)rank;
                rows[step][row] = stki_combine(rows[step][row], ((uint8_t *)tensor->data)[at]);
            }
        }
        stk_batch_release(batch);
    }
    assert_null(next_batch(iter));
    stk_iter_close(iter);
}

static void bytes_hold_at_any_thread_count_and_level_and_after_resuming(void **state)
{
    (void)state;
    history expected = {0};
    saved middle;
    stki_cpu_limit(STKI_LEVEL_C);
    run(recipe(&damaged, MIXING | REPLACING, 0, 1),
        STK_OPTS(stk_iter_opts, .seed = 9, .threads = STK_THREADS_INLINE), 0, 0, expected, &middle);
    for (int level = STKI_LEVEL_C; stki_cpu_limit(level); level++) {
        history whole = {0};
        history resumed = {0};
        run(recipe(&damaged, MIXING | REPLACING, 0, 1),
            STK_OPTS(stk_iter_opts, .seed = 9, .threads = 3), 0, 0, whole, NULL);
        run(recipe(&damaged, MIXING | REPLACING, 0, 1),
            STK_OPTS(stk_iter_opts, .seed = 9, .state = middle.bytes, .state_size = middle.size), 3,
            0, resumed, NULL);
        assert_memory_equal(whole, expected, sizeof expected);
        assert_memory_equal(resumed[3], expected[3], (STEPS - 3) * sizeof expected[0]);
    }
}

static void every_world_takes_equal_steps_through_the_same_samples(void **state)
{
    (void)state;
    history expected = {0};
    saved middle;
    run(recipe(&damaged, REPLACING, 0, 1), STK_OPTS(stk_iter_opts, .seed = 9), 0, 0, expected,
        &middle);
    for (int ranks = 2; ranks <= 4; ranks++) {
        history resumed = {0};
        for (int rank = 0; rank < ranks; rank++) {
            run(recipe(&damaged, REPLACING, rank, ranks),
                STK_OPTS(stk_iter_opts, .seed = 9, .state = middle.bytes,
                         .state_size = middle.size),
                3, rank, resumed, NULL);
        }
        assert_memory_equal(resumed[3], expected[3], (STEPS - 3) * sizeof expected[0]);
    }
}

static void a_bad_sample_is_named(void **state)
{
    (void)state;
    stk_iter *iter = open_iter(
        stk_ds_repeat(with(records(&damaged), "{'stage': 'shuffle'}, {'stage': 'repeat_augment'},"
                                              "{'stage': 'rand_augment'},"
                                              "{'stage': 'batch', 'size': 8}"),
                      100),
        NULL);
    stk_batch *batch;
    while (stk_iter_next(iter, &batch) == STK_OK) {
        stk_batch_release(batch);
    }
    assert_error(stk_iter_error(iter), STK_E_DATA, "it is damaged");
    assert_int_equal(stk_iter_error(iter)->record, damaged.bad_record);
    stk_iter_close(iter);
}

static void a_state_is_refused_after_any_change_of_setting(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"{'stage': 'solarize', 'threshold': [9, ", "10]}", "11]}"},
        {"{'stage': 'gaussian_blur', 'kernel_size': ", "3}", "5}"},
        {"{'stage': 'gaussian_blur', 'sigma': ", "3}", "5}"},
        {"{'stage': 'affine', 'scale': ", "1}", "2}"},
        {"{'stage': 'affine', 'origin': ", "'center'}", "'corner'}"},
        {"{'stage': 'trivial_augment', 'fill': ", "0}", "[0, 0, 1]}"},
        {"{'stage': 'trivial_augment', 'filter': ", "'nearest'}", "'bicubic'}"},
        {"{'stage': 'rand_augment', 'count': ", "1}", "2}"},
        {"{'stage': 'rand_augment', 'magnitude': ", "1}", "2}"},
        {"{'stage': 'timm_rand_augment', 'magnitude_std': ", "1}", "2}"},
        {"{'stage': 'timm_rand_augment', 'probability': ", "1}", "0}"},
        {"{'stage': 'timm_rand_augment', 'increasing': ", "true}", "false}"},
        {"{'stage': 'invert'}, {'stage': 'with_probability', 'probability': ", "1}", "0}"},
        {"{'stage': 'invert'}, {'stage': 'equalize'}, {'stage': 'one_of', 'count': 2", "}",
         ", 'weights': [1, 2]}"},
        {"{'stage': 'normalize'}, {'stage': 'random_erase', 'fill': ", "'zeros'}", "'noise'}"},
        {"{'stage': 'shuffle'}, {'stage': 'repeat_augment', 'repeats': ", "2}", "3}"},
        {"{'stage': 'shuffle'}, {'stage': 'repeat_augment', 'multiple': ", "2}", "3}"},
        {"{'stage': 'batch', 'size': 2}, {'stage': 'timm_mixup', 'classes': 5", "}",
         ", 'smoothing': 0}"},
        {"{'stage': 'batch', 'size': 2}, {'stage': 'timm_mixup', 'classes': 5", "}",
         ", 'switch_probability': 0}"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        const char *tail =
            strstr(cases[index][0], "batch") ? "" : ", {'stage': 'batch', 'size': 2}";
        stk_iter *iter =
            open_iter(with(records(&flat), "%s%s%s", cases[index][0], cases[index][1], tail), NULL);
        const void *bytes;
        size_t size;
        assert_int_equal(stk_iter_save(iter, &bytes, &size), STK_OK);
        for (int variant = 1; variant <= 2; variant++) {
            stk_dataset *data =
                with(records(&flat), "%s%s%s", cases[index][0], cases[index][variant], tail);
            stk_iter *other =
                stk_iter_open(data, STK_OPTS(stk_iter_opts, .state = bytes, .state_size = size));
            const stk_error *error = stk_iter_error(other);
            assert_int_equal(error ? error->status : STK_OK, variant == 1 ? STK_OK : STK_E_STATE);
            stk_iter_close(other);
            stk_ds_release(data);
        }
        stk_iter_close(iter);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_epoch_repeats_the_start_of_its_order),
        cmocka_unit_test(a_batch_has_one_weight_and_dense_targets),
        cmocka_unit_test(mixing_names_its_mistakes),
        cmocka_unit_test(bytes_hold_at_any_thread_count_and_level_and_after_resuming),
        cmocka_unit_test(every_world_takes_equal_steps_through_the_same_samples),
        cmocka_unit_test(a_bad_sample_is_named),
        cmocka_unit_test(a_state_is_refused_after_any_change_of_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
