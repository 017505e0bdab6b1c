/* The stages that change a field's name or type, and warnings. */
#include <math.h>
#include <string.h>

#include "pipeline/stage.h"
#include "tests/spec/fixtures.h"

static stk_dataset *two_images(void)
{
    static const uint8_t first[] = {1, 2, 3, 4, 5, 6, 7, 8};
    static const uint8_t second[] = {11, 12, 13, 14, 15, 16, 17, 18};
    const stk_field a = {sizeof a, "a", SHAPE(2, 2), 2, .dtype = STK_U8};
    const stk_field b = {sizeof b, "b", SHAPE(2, 2), 2, .dtype = STK_U8};
    return stk_from_arrays(FIELDS(&a, &b), (const void *[]){first, second}, 2, NULL);
}

/* Of the first sample, in two epochs so that a cache is used. */
static void assert_field(stk_dataset *chain, const char *name, const void *expected, size_t size)
{
    stk_iter *iter = open_iter(stk_ds_repeat(stk_ds_batch(chain, 2, STK_TAIL_KEEP, NULL), 2),
                               STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    for (int epoch = 0; epoch < 2; epoch++) {
        stk_batch *batch = next_batch(iter);
        assert_memory_equal(batch_data(batch, name), expected, size);
        stk_batch_release(batch);
    }
    stk_iter_close(iter);
}

static stk_dataset *flip(stk_dataset *chain, const char *field)
{
    return stk_ds_random_flip(chain, field, STK_FLIP_HORIZONTAL, 1, NULL);
}

static void a_renamed_field_keeps_its_values(void **state)
{
    (void)state;
    stk_dataset *swapped =
        stk_ds_rename(stk_ds_rename(flip(two_images(), "a"), "a", "c"), "b", "a");
    assert_null(stk_ds_field(swapped, "b"));
    assert_string_equal(stk_ds_field_at(swapped, 0)->name, "c");
    /* The second flip is of another image, and must not be fused with the first. */
    swapped = flip(swapped, "a");
    assert_field(stk_ds_ref(swapped), "c", (uint8_t[]){2, 1, 4, 3}, 4);
    assert_field(swapped, "a", (uint8_t[]){12, 11, 14, 13}, 4);

    /* The field that had the name has been dropped, but comes later in the source. */
    stk_dataset *reused = stk_ds_rename(stk_ds_select(two_images(), NAMES("a")), "a", "b");
    assert_field(stk_ds_ref(reused), "b", (uint8_t[]){1, 2, 3, 4}, 4);
    assert_field(stk_ds_rename(stk_ds_cache(reused, 1 << 20, NULL), "b", "d"), "d",
                 (uint8_t[]){1, 2, 3, 4}, 4);
}

static void wrong_names_and_types_are_refused(void **state)
{
    (void)state;
    assert_refused(stk_ds_rename(two_images(), "x", "y"), STK_E_INVALID, "no field \"x\"");
    assert_refused(stk_ds_rename(two_images(), "a", "b"), STK_E_INVALID, "already");
    assert_refused(stk_ds_rename(two_images(), "a", NULL), STK_E_INVALID, "no name");
    assert_refused(stk_ds_rename(two_images(), "index", "y"), STK_E_INVALID, "keeps its name");
    assert_refused(stk_ds_rename(stk_ds_pad_to_longest(two_images(), "a", NULL), "a", "y"),
                   STK_E_UNSUPPORTED, "before pad_to_longest");
    assert_refused(stk_ds_cast(stk_ds_pad_to_longest(two_images(), "a", NULL), "a", STK_F32, NULL),
                   STK_E_UNSUPPORTED, "before pad_to_longest");
    assert_refused(stk_ds_cast(two_images(), "a", 99, NULL), STK_E_INVALID, "dtype must be one of");
    assert_refused(stk_ds_cast(stk_from_path("photos", NULL), "image", STK_F32, NULL),
                   STK_E_INVALID, "image files");
}

/* Casts one value, and gives the status. */
static stk_status cast(const void *value, stk_dtype from, stk_dtype to, void *result)
{
    const stk_field field = {sizeof field, "x", .dtype = from};
    stk_dataset *chain =
        stk_ds_cast(stk_from_arrays(FIELDS(&field), &value, 1, NULL), "x", to, NULL);
    stk_iter *iter = open_iter(stk_ds_batch(chain, 1, STK_TAIL_KEEP, NULL),
                               STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    stk_batch *batch;
    stk_status status = stk_iter_next(iter, &batch);
    if (status == STK_OK) {
        memcpy(result, batch_data(batch, "x"), stk_dtype_size(to));
        stk_batch_release(batch);
    } else {
        assert_error(stk_iter_error(iter), STK_E_DATA, "cannot hold");
    }
    stk_iter_close(iter);
    return status;
}

static void a_small_number_survives_every_pair_of_types(void **state)
{
    (void)state;
    for (stk_dtype from = STK_U8; from <= STK_BOOL; from++) {
        for (stk_dtype to = STK_U8; to <= STK_BOOL; to++) {
            const double value = from == STK_BOOL || to == STK_BOOL ? 1 : 101;
            uint64_t first;
            uint64_t second;
            double last = 0;
            assert_int_equal(cast(&value, STK_F64, from, &first), STK_OK);
            assert_int_equal(cast(&first, from, to, &second), STK_OK);
            assert_int_equal(cast(&second, to, STK_F64, &last), STK_OK);
            assert_true(last == value);
        }
    }
}

static void a_number_that_does_not_fit_is_a_bad_sample(void **state)
{
    (void)state;
    const struct {
        double value;
        stk_dtype to;
    } cases[] = {{256, STK_U8},     {-1, STK_U8},      {128, STK_I8},    {-1, STK_U64},
                 {0x1p63, STK_I64}, {0x1p64, STK_U64}, {0.5, STK_I32},   {NAN, STK_I64},
                 {2, STK_BOOL},     {-1, STK_BOOL},    {65520, STK_F16}, {1e39, STK_F32},
                 {1e39, STK_BF16}};
    uint64_t result = 0;
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_int_equal(cast(&cases[index].value, STK_F64, cases[index].to, &result), STK_E_DATA);
    }
    assert_int_equal(cast(&(int64_t){INT64_MAX}, STK_I64, STK_U64, &result), STK_OK);
    assert_int_equal(result, INT64_MAX);
    assert_int_equal(cast(&(uint64_t){UINT64_MAX}, STK_U64, STK_I64, &result), STK_E_DATA);
}

static void halves_get_the_nearest_value(void **state)
{
    (void)state;
    /* Just above half way from 1 to the next half; as a float it would be exactly half way. */
    uint16_t half = 0;
    assert_int_equal(cast(&(double){1 + 0x1p-11 + 0x1p-40}, STK_F64, STK_F16, &half), STK_OK);
    assert_int_equal(half, 0x3c01);
    assert_int_equal(cast(&(double){1 + 0x1p-11}, STK_F64, STK_F16, &half), STK_OK);
    assert_int_equal(half, 0x3c00);
    assert_int_equal(cast(&(double){-INFINITY}, STK_F64, STK_F16, &half), STK_OK);
    assert_int_equal(half, 0xfc00);
}

static void warnings_come_from_the_whole_chain_once_each(void **state)
{
    (void)state;
    stk_dataset *source = stki_ds_warn(two_images(), "of the %s", "source");
    stk_dataset *second = stki_ds_warn(stk_ds_take(stk_ds_ref(source), 1), "of a stage");
    stk_dataset *chain = stk_ds_shuffle(stk_ds_concat(stk_ds_ref(source), second), NULL);
    assert_string_equal(stk_ds_warning(chain, 0), "of the source");
    assert_string_equal(stk_ds_warning(chain, 1), "of a stage");
    assert_null(stk_ds_warning(chain, 2));
    assert_null(stk_ds_warning(source, 1));
    assert_null(stk_ds_note(chain, 0));
    for (int count = 0; count < 100; count++) {
        chain = stki_ds_warn(chain, "number %d", count);
    }
    assert_string_equal(stk_ds_warning(chain, 63), "there are more warnings");
    assert_null(stk_ds_warning(chain, 64));
    stk_ds_release(chain);
    stk_ds_release(source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_renamed_field_keeps_its_values),
        cmocka_unit_test(wrong_names_and_types_are_refused),
        cmocka_unit_test(a_small_number_survives_every_pair_of_types),
        cmocka_unit_test(a_number_that_does_not_fit_is_a_bad_sample),
        cmocka_unit_test(halves_get_the_nearest_value),
        cmocka_unit_test(warnings_come_from_the_whole_chain_once_each),
    };
    return cmocka_run_group_tests(tests, enter_data_folder, NULL);
}
