/* The labels and targets that lie in a file beside an array. */
#include <math.h>

#include "tests/formats/array_files.h"

static void test_labels_are_found_by_name(void **state)
{
    (void)state;
    const char *const pairs[][2] = {
        {"0/x_train.npy", "0/y_train.npy"},         {"1/X_test.npy", "1/y_test.npy"},
        {"2/images.npy", "2/labels.npy.gz"},        {"3/trainX.npy", "3/trainY.npy"},
        {"4/mix_32x32_x.npy", "4/mix_32x32_y.npy"}, {"5/val_data.npy", "5/val_labels.npy"},
        {"x/train.npy", "x/train_labels.npy"},      {"7/Xtrain.npy", "7/ytrain.npy"},
    };
    for (size_t index = 0; index < COUNT(pairs); index++) {
        write_npy(pairs[index][1], "<i8", "3,", VALUES(int64_t, 4, 0, 2));
        stk_dataset *dataset = stk_from_path(write_three_rows(pairs[index][0]), NULL);
        assert_note(dataset, pairs[index][1]);
        assert_null(stk_ds_classes(dataset));
        ASSERT_LABELS(dataset, 4, 0, 2);
    }
    write_three_rows("may.npy");
    stk_dataset *const unlabelled[] = {
        stk_from_path(write_three_rows("max.npy"), NULL),
        stk_from_path(temporary_path("0/x_train.npy"), FILES_OPTS(.labels = "none")),
    };
    for (size_t index = 0; index < COUNT(unlabelled); index++) {
        assert_null(stk_ds_field(unlabelled[index], "label"));
        assert_rows(unlabelled[index], 3, pattern(), 4);
    }
}

static stk_dataset *with_labels(const stk_classes *classes, const char *type, const char *shape,
                                const void *values, size_t size)
{
    const char *labels = write_npy("given", type, shape, values, size);
    return stk_from_path(write_three_rows("rows"),
                         FILES_OPTS(.labels = labels, .classes = classes));
}

static void test_a_half_precision_nan_target_stays_nan(void **state)
{
    (void)state;
    const char *labels = write_npy("halves", "<f2", "3,", VALUES(uint16_t, 0x7e00, 0x7c00, 0x3800));
    stk_dataset *dataset = stk_from_path(write_three_rows("rows"),
                                         FILES_OPTS(.labels = labels, .label_dtype = STK_F32));
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 3, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch = next_batch(iter);
    const float *targets = batch_data(batch, "label");
    assert_true(isnan(targets[0]) && isinf(targets[1]) && targets[2] == 0.5F);
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void test_labels_become_classes(void **state)
{
    (void)state;
    ASSERT_LABELS(with_labels(NULL, "|u1", "3, 1", VALUES(uint8_t, 255, 0, 1)), 255, 0, 1);
    ASSERT_LABELS(with_labels(NULL, ">u2", "3,", VALUES(uint8_t, 1, 0, 0, 1, 0, 0)), 256, 1, 0);
    ASSERT_LABELS(with_labels(NULL, "<f8", "3,", VALUES(double, 2, 0, 7)), 2, 0, 7);
    ASSERT_LABELS(with_labels(NULL, "<f2", "3,", VALUES(uint16_t, 0x3c00, 0, 0x4900)), 1, 0, 10);
    ASSERT_LABELS(with_labels(NULL, "|i1", "3,", VALUES(int8_t, 1, -1, 1)), 1, 0, 1);
    ASSERT_LABELS(with_labels(NULL, "|S3", "3,", "dogox\0cat", 9), 1, 2, 0);
    stk_dataset *dataset =
        with_labels(NULL, "<U2", "3,", VALUES(uint32_t, 0xe9, 0x732b, 'a', 0, 0x1f408, 0));
    assert_string_equal(stk_classes_name(stk_ds_classes(dataset), 1), "\xc3\xa9\xe7\x8c\xab");
    assert_string_equal(stk_classes_name(stk_ds_classes(dataset), 2), "\xf0\x9f\x90\x88");
    ASSERT_LABELS(dataset, 1, 0, 2);

    stk_classes *classes = make_classes(NAMES("7", "3"));
    ASSERT_LABELS(with_labels(classes, "<i4", "3,", VALUES(int32_t, 3, 3, 7)), 1, 1, 0);
    assert_refused(with_labels(classes, "<i4", "3,", VALUES(int32_t, 3, 5, 7)), STK_E_DATA,
                   "given, row 1: the class \"5\"");
    assert_refused(with_labels(classes, "<f4", "3,", VALUES(float, 3, 0.5F, 7)), STK_E_INVALID,
                   "a class map was given");
    assert_refused(with_labels(NULL, "<i4", "2,", VALUES(int32_t, 3, 5)), STK_E_DATA, "2 labels");
    stk_classes_free(classes);
}

static void test_targets_stay_as_stored(void **state)
{
    (void)state;
    const float targets[] = {1, -0.25F, 3, 4, 5, 6};
    for (size_t width = 1; width <= 2; width++) {
        size_t size = 3 * width * sizeof(float);
        stk_dataset *dataset = with_labels(NULL, "<f4", width == 1 ? "3," : "3, 2", targets, size);
        assert_int_equal(assert_field(dataset, "label", STK_F32, STK_CONTENT_PLAIN)->ndim,
                         width - 1);
        stk_iter *iter = open_iter(stk_ds_batch(dataset, 3, STK_TAIL_KEEP, NULL), NULL);
        stk_batch *batch = next_batch(iter);
        assert_memory_equal(batch_data(batch, "label"), targets, size);
        stk_batch_release(batch);
        stk_iter_close(iter);
    }
}

static void test_label_dtype(void **state)
{
    (void)state;
    const char *rows = write_three_rows("whole");
    const char *labels = write_npy("targets", "<i2", "3,", VALUES(int16_t, -4, 0, 300));
    stk_dataset *dataset =
        stk_from_path(rows, FILES_OPTS(.labels = labels, .label_dtype = STK_F32));
    assert_field(dataset, "label", STK_F32, STK_CONTENT_PLAIN);
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 3, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch = next_batch(iter);
    const float targets[] = {-4, 0, 300};
    assert_memory_equal(batch_data(batch, "label"), targets, sizeof targets);
    stk_batch_release(batch);
    stk_iter_close(iter);

    write_npy("targets", "<f4", "3,", VALUES(float, 1, 0.5F, 2));
    assert_refused(stk_from_path(rows, FILES_OPTS(.labels = labels, .label_dtype = STK_I64)),
                   STK_E_INVALID, "one whole number");
    assert_refused(stk_from_path(rows, FILES_OPTS(.label_dtype = STK_F32)), STK_E_INVALID,
                   "has no labels");
}

static stk_dataset *open_like(const stk_dataset *training, const char *type, const void *values,
                              size_t size)
{
    const char *labels = write_npy("valid_y", type, "3,", values, size);
    return stk_from_path(write_three_rows("valid_x"),
                         FILES_OPTS(.labels = labels, .like = stk_ds_files_opts(training)));
}

/* Releases `dataset`. */
static void assert_targets(stk_dataset *dataset, stk_dtype dtype, const void *values, size_t size)
{
    assert_field(dataset, "label", dtype, STK_CONTENT_PLAIN);
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 3, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch = next_batch(iter);
    assert_memory_equal(batch_data(batch, "label"), values, size);
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void test_validation_inherits_the_type_of_targets(void **state)
{
    (void)state;
    /* Alone, these whole numbers would be classes, and be numbered anew. */
    stk_dataset *training = with_labels(NULL, "<f8", "3,", VALUES(double, 0.1, 2, 3));
    assert_targets(open_like(training, "<f8", VALUES(double, -4, 0, 16777217)), STK_F64,
                   VALUES(double, -4, 0, 16777217));
    assert_refused(open_like(training, "|S1", "abc", 3), STK_E_INVALID, "are classes");
    const char *table =
        write_text(temporary_path("valid.csv"), "a,label\n1,0.1\n2,1.5\n3,16777217\n");
    assert_targets(stk_from_path(table, FILES_OPTS(.like = stk_ds_files_opts(training))), STK_F64,
                   VALUES(double, 0.1, 1.5, 16777217));
    stk_dataset *narrow = stk_from_path(
        table, FILES_OPTS(.like = stk_ds_files_opts(training), .label_dtype = STK_F32));
    assert_field(narrow, "label", STK_F32, STK_CONTENT_PLAIN);
    stk_ds_release(narrow);
    stk_ds_release(training);

    training = with_labels(NULL, "<f2", "3,", VALUES(uint16_t, 0x3800, 0, 0));
    assert_targets(open_like(training, "<i4", VALUES(int32_t, 1, 0, 10)), STK_F16,
                   VALUES(uint16_t, 0x3c00, 0, 0x4900));
    assert_refused(open_like(training, "<i4", VALUES(int32_t, 1, 0, 70000)), STK_E_DATA,
                   "row 2: the target is too large for f16");
    stk_ds_release(training);
}

static void test_fingerprint(void **state)
{
    (void)state;
    uint64_t original = fingerprint_of(with_labels(NULL, "|u1", "3,", "\1\2\3", 3));
    assert_int_not_equal(fingerprint_of(with_labels(NULL, "|u1", "3,", "\1\2\4", 3)), original);
    original = fingerprint_of(stk_from_path(write_three_rows("here"), NULL));
    assert_int_equal(fingerprint_of(stk_from_path(write_three_rows("there.gz"), NULL)), original);
    assert_int_not_equal(
        fingerprint_of(stk_from_path(write_npy("here", "<f4", "3,", pattern() + 1, 12), NULL)),
        original);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_labels_are_found_by_name),
        cmocka_unit_test(test_labels_become_classes),
        cmocka_unit_test(test_a_half_precision_nan_target_stays_nan),
        cmocka_unit_test(test_targets_stay_as_stored),
        cmocka_unit_test(test_label_dtype),
        cmocka_unit_test(test_validation_inherits_the_type_of_targets),
        cmocka_unit_test(test_fingerprint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
