/* What device.h does in every build, with or without CUDA. */
#include "pipeline/staging/dlpack.h"
#include "tests/support/support.h"

/* As DLPack's own header lays them out on 64-bit systems. */
_Static_assert(sizeof(void *) != 8 || (sizeof(stki_dlpack_tensor) == 80 &&
                                       offsetof(stki_dlpack_tensor, deleter) == 16 &&
                                       offsetof(stki_dlpack_tensor, view.data) == 32 &&
                                       offsetof(stki_dlpack_tensor, view.ndim) == 48 &&
                                       offsetof(stki_dlpack_tensor, view.shape) == 56),
               "DLManagedTensorVersioned");

static stk_iter *open_rows(stk_dtype dtype, int64_t width, const stk_iter_opts *opts)
{
    static const int64_t values[12] = {11, 12, 13};
    const stk_field field = {sizeof field, "data", &width, 1, dtype, 0, 0};
    stk_dataset *rows = stk_from_arrays(FIELDS(&field), (const void *[]){values}, 4, NULL);
    rows = stk_ds_batch(rows, 2, STK_TAIL_KEEP, NULL);
    stk_iter *iter = stk_iter_open(rows, opts);
    stk_ds_release(rows);
    return iter;
}

static stki_dlpack_tensor *export_data(stk_batch *batch)
{
    stki_dlpack_tensor *tensor;
    assert_int_equal(stk_batch_to_dlpack(batch, "data", &tensor, NULL), STK_OK);
    return tensor;
}

static void test_every_type_is_exported(void **state)
{
    (void)state;
    static const int types[][3] = {
        {STK_I8, 0, 8},   {STK_I16, 0, 16},  {STK_I32, 0, 32}, {STK_I64, 0, 64}, {STK_U8, 1, 8},
        {STK_U16, 1, 16}, {STK_U32, 1, 32},  {STK_U64, 1, 64}, {STK_F16, 2, 16}, {STK_F32, 2, 32},
        {STK_F64, 2, 64}, {STK_BF16, 4, 16}, {STK_BOOL, 6, 8},
    };
    for (size_t index = 0; index < COUNT(types); index++) {
        stk_iter *iter = open_rows(types[index][0], 3, NULL);
        stk_batch *batch = next_batch(iter);
        stki_dlpack_tensor *tensor = export_data(batch);
        assert_int_equal(tensor->view.type_code, types[index][1]);
        assert_int_equal(tensor->view.type_bits, types[index][2]);
        assert_true(tensor->major == 1 && tensor->view.type_lanes == 1 && tensor->view.ndim == 2);
        assert_true(tensor->view.device_type == 1 && tensor->flags == 0 &&
                    tensor->view.byte_offset == 0);
        assert_ptr_equal(tensor->view.data, batch_data(batch, "data"));
        assert_memory_equal(tensor->view.shape, SHAPE(2, 3), 2 * sizeof(int64_t));
        assert_memory_equal(tensor->view.strides, SHAPE(3, 1), 2 * sizeof(int64_t));
        tensor->deleter(tensor);
        stk_batch_release(batch);
        stk_iter_close(iter);
    }
}

static void test_an_export_holds_its_batch(void **state)
{
    (void)state;
    stk_iter *iter = open_rows(STK_I64, 3, STK_OPTS(stk_iter_opts, .max_held = 1));
    stk_batch *batch = next_batch(iter);
    stki_dlpack_tensor *tensor = export_data(batch);
    assert_int_equal(stk_batch_use_on(batch, NULL, NULL), STK_OK);
    stk_batch_release(batch);
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_BUSY);
    stk_iter_close(iter);
    assert_memory_equal(tensor->view.data, SHAPE(11, 12, 13), 3 * sizeof(int64_t));
    tensor->deleter(tensor);
}

static void test_the_unversioned_form_holds_the_same(void **state)
{
    (void)state;
    stk_iter *iter = open_rows(STK_I64, 3, NULL);
    stk_batch *batch = next_batch(iter);
    stki_dlpack_legacy *tensor;
    assert_int_equal(stk_batch_to_dlpack_unversioned(batch, "data", &tensor, NULL), STK_OK);
    stk_batch_release(batch);
    stk_iter_close(iter);
    assert_memory_equal(tensor->view.shape, SHAPE(2, 3), 2 * sizeof(int64_t));
    assert_memory_equal(tensor->view.data, SHAPE(11, 12, 13), 3 * sizeof(int64_t));
    tensor->deleter(tensor);
}

static void test_empty_fields_and_wrong_arguments(void **state)
{
    (void)state;
    stk_iter *iter = open_rows(STK_F32, 0, NULL);
    stk_batch *batch = next_batch(iter);
    stki_dlpack_tensor *tensor = export_data(batch);
    assert_null(tensor->view.data);
    tensor->deleter(tensor);

    stk_error *error;
    assert_int_equal(stk_batch_to_dlpack(batch, "nothing", &tensor, &error), STK_E_INVALID);
    assert_error(error, STK_E_INVALID, "\"nothing\"");
    stk_error_free(error);
    assert_null(tensor);
    assert_int_equal(stk_batch_to_dlpack(NULL, "data", &tensor, NULL), STK_E_INVALID);
    assert_int_equal(stk_batch_to_dlpack(batch, NULL, &tensor, NULL), STK_E_INVALID);
    assert_int_equal(stk_batch_to_dlpack(batch, "data", NULL, NULL), STK_E_INVALID);
    assert_int_equal(stk_batch_use_on(NULL, NULL, NULL), STK_E_INVALID);
    assert_int_equal(stk_cuda_device_count(NULL, NULL), STK_E_INVALID);
    stk_batch_release(batch);
    stk_iter_close(iter);

    iter = open_rows(STK_F32, 1, STK_OPTS(stk_iter_opts, .flags = UINT64_C(1) << 40));
    assert_error(stk_iter_error(iter), STK_E_INVALID, "flag");
    stk_iter_close(iter);
}

static void test_an_iterator_agrees_with_the_device_count(void **state)
{
    (void)state;
    int32_t count = -1;
    stk_error *error = NULL;
    stk_status status = stk_cuda_device_count(&count, &error);
    stk_iter *iter = open_rows(STK_F32, 1, STK_OPTS(stk_iter_opts, .device = STK_DEVICE_CUDA));
    if (status == STK_OK) {
        assert_true(count > 0);
        assert_null(stk_iter_error(iter));
    } else {
        assert_int_equal(count, 0);
        assert_error(error, status, status == STK_E_UNSUPPORTED ? "build" : "driver");
        assert_error(stk_iter_error(iter), status, error->cause);
    }
    stk_error_free(error);
    stk_iter_close(iter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_type_is_exported),
        cmocka_unit_test(test_an_export_holds_its_batch),
        cmocka_unit_test(test_the_unversioned_form_holds_the_same),
        cmocka_unit_test(test_empty_fields_and_wrong_arguments),
        cmocka_unit_test(test_an_iterator_agrees_with_the_device_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
