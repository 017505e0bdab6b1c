/* Zipped datasets stay aligned, and keep every guarantee of a plain source. */
#include <stdio.h>
#include <string.h>

#include "tests/spec/fixtures.h"

enum {
    LENGTH = 300
};

/* Record r has the value r, and fails if `user` is set and r is a multiple of 7. */
static stk_status read_number(stk_call *call, void *user, int64_t record)
{
    if (user && record % 7 == 0) {
        return stk_call_fail(call, STK_E_DATA, "a seventh");
    }
    *(int64_t *)stk_call_output(call, 0, NULL) = record;
    return STK_OK;
}

static stk_dataset *numbers(const char *name, int64_t length, bool has_bad)
{
    const stk_field field = {sizeof field, name, .dtype = STK_I64};
    return stk_from_callback(FIELDS(&field), length, read_number, has_bad ? "" : NULL, NULL);
}

static stk_status draw(stk_call *call, void *user)
{
    (void)user;
    *(uint64_t *)stk_call_output(call, 0, NULL) = stk_call_random(call);
    return STK_OK;
}

static stk_dataset *add_draw(stk_dataset *dataset, const char *name)
{
    const stk_field field = {sizeof field, name, .dtype = STK_I64};
    return stk_ds_map(dataset, NULL, FIELDS(&field), draw, NULL,
                      STK_OPTS(stk_fn_opts, .flags = STK_FN_RANDOM));
}

/* Reads the fields `names` of every row, and gives the number of rows. */
static int64_t read_columns(stk_dataset *dataset, int32_t threads, const char *const *names,
                            int64_t columns[][LENGTH])
{
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 16, STK_TAIL_KEEP, NULL),
                               STK_OPTS(stk_iter_opts, .threads = threads));
    int64_t count = 0;
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        REQUIRE(count + stk_batch_rows(batch) <= LENGTH);
        for (size_t column = 0; names[column]; column++) {
            memcpy(columns[column] + count, batch_data(batch, names[column]),
                   (size_t)stk_batch_rows(batch) * sizeof(int64_t));
        }
        count += stk_batch_rows(batch);
    }
    stk_iter_close(iter);
    return count;
}

static void sides_stay_aligned_when_shuffled(void **state)
{
    (void)state;
    stk_dataset *split = stk_ds_random_split(numbers("c", 2 * LENGTH, false), 0, 0.5, 3, NULL);
    int64_t of_split[1][LENGTH];
    read_columns(stk_ds_ref(split), 1, NAMES("c"), of_split);
    stk_dataset *inner = stk_ds_zip(stk_ds_skip(numbers("b", LENGTH + 5, false), 5), split);
    stk_dataset *zip =
        stk_ds_zip(stk_ds_take(numbers("a", LENGTH, false), LENGTH - 2), stk_ds_skip(inner, 2));
    assert_int_equal(stk_ds_length(zip), LENGTH - 2);
    zip = stk_ds_shuffle(zip, NULL);
    for (int32_t threads = 1; threads <= 4; threads += 3) {
        int64_t got[4][LENGTH];
        assert_int_equal(read_columns(stk_ds_ref(zip), threads, NAMES("index", "a", "b", "c"), got),
                         LENGTH - 2);
        int64_t moved = 0;
        for (int64_t row = 0; row < LENGTH - 2; row++) {
            assert_int_equal(got[1][row], got[0][row]);
            assert_int_equal(got[2][row], got[0][row] + 7);
            assert_int_equal(got[3][row], of_split[0][got[0][row] + 2]);
            moved += got[0][row] != row;
        }
        assert_true(moved > LENGTH / 2);
    }
    stk_ds_release(zip);
}

static void a_dropped_field_does_not_hide_the_other_sides(void **state)
{
    (void)state;
    stk_dataset *second =
        stk_ds_select(add_draw(stk_ds_skip(numbers("a", 11, false), 1), "x"), NAMES("x"));
    stk_dataset *zip = add_draw(stk_ds_zip(add_draw(numbers("a", 10, false), "y"), second), "z");
    int64_t got[4][LENGTH];
    assert_int_equal(read_columns(zip, 2, NAMES("a", "x", "y", "z"), got), 10);
    for (int64_t row = 0; row < 10; row++) {
        assert_int_equal(got[0][row], row);
        /* Like stages on both sides and above them draw apart. */
        assert_true(got[1][row] != got[2][row] && got[2][row] != got[3][row] &&
                    got[1][row] != got[3][row]);
    }
}

static void a_bad_record_on_either_side_spoils_the_pair(void **state)
{
    (void)state;
    for (int32_t policy = STK_BAD_SKIP; policy <= STK_BAD_REPLACE; policy++) {
        stk_dataset *zip =
            stk_ds_zip(numbers("a", 70, true), stk_ds_skip(numbers("b", 71, true), 1));
        zip = stk_ds_on_bad_sample(stk_ds_cache(zip, 1 << 20, NULL), policy, NULL);
        int64_t got[2][LENGTH];
        int64_t count = read_columns(stk_ds_repeat(zip, 2), 2, NAMES("a", "b"), got);
        assert_int_equal(count, policy == STK_BAD_SKIP ? 100 : 140);
        for (int64_t row = 0; row < count; row++) {
            assert_int_equal(got[1][row], got[0][row] + 1);
            assert_true(got[0][row] % 7 != 0 && got[1][row] % 7 != 0);
        }
    }
}

static void an_error_names_both_records(void **state)
{
    (void)state;
    stk_dataset *zip =
        stk_ds_zip(stk_from_path("photos", NULL), stk_ds_skip(numbers("b", 19, true), 7));
    stk_iter *iter = open_iter(stk_ds_batch(zip, 1, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_DATA);
    assert_error(stk_iter_error(iter), STK_E_DATA, "cat/00.jpg with record 7");
    stk_iter_close(iter);
}

static stk_dataset *photos_with_rows(int64_t skipped)
{
    stk_dataset *photos = stk_ds_select(stk_from_path("photos", NULL), NAMES("image"));
    photos = stk_ds_take(stk_ds_decode_random_crop(photos, "image", 8, 8, NULL, NULL), 11);
    stk_dataset *rows = stk_ds_take(stk_ds_skip(stk_from_path("rows.csv", NULL), skipped), 11);
    return stk_ds_batch(stk_ds_sample_balanced(stk_ds_zip(photos, rows), 0, NULL), 2, STK_TAIL_KEEP,
                        NULL);
}

static void a_zip_is_described_and_its_state_knows_its_sides(void **state)
{
    (void)state;
    stk_dataset *chain = photos_with_rows(1);
    assert_string_equal(stk_classes_name(stk_ds_classes(chain), 1), "dog");
    stk_iter *iter = open_iter(stk_ds_ref(chain), NULL);
    stk_iter_opts opts = {.struct_size = sizeof opts};
    assert_int_equal(stk_iter_save(iter, &opts.state, &opts.state_size), STK_OK);
    stk_dataset *shifted = photos_with_rows(0);
    stk_iter *other = stk_iter_open(shifted, &opts);
    assert_error(stk_iter_error(other), STK_E_STATE, "");
    stk_iter_close(other);
    stk_iter_close(iter);
    stk_ds_release(shifted);
    assert_described_by(
        chain,
        "{'stage': 'files', 'paths': 'photos'}, {'stage': 'select', 'names': 'image'},"
        "{'stage': 'decode_random_crop', 'height': 8, 'width': 8}, {'stage': 'take', 'count': 11},"
        "{'stage': 'zip', 'second': [{'stage': 'files', 'paths': 'rows.csv'},"
        "{'stage': 'skip', 'count': 1}, {'stage': 'take', 'count': 11}]},"
        "{'stage': 'sample_balanced'}, {'stage': 'batch', 'size': 2}",
        NULL);
}

static void what_could_not_stay_aligned_is_refused(void **state)
{
    (void)state;
    assert_refused(stk_ds_zip(numbers("a", 3, false), numbers("b", 4, false)), STK_E_INVALID,
                   "3 and 4 samples");
    assert_refused(stk_ds_zip(numbers("a", 3, false), numbers("a", 3, false)), STK_E_INVALID,
                   "both datasets have a field \"a\"");
    assert_refused(stk_ds_zip(numbers("a", 3, false), stk_ds_shuffle(numbers("b", 3, false), NULL)),
                   STK_E_INVALID, "before any shuffle");
    assert_refused(stk_ds_zip(stk_ds_on_bad_sample(numbers("a", 3, false), STK_BAD_SKIP, NULL),
                              numbers("b", 3, false)),
                   STK_E_UNSUPPORTED, "before on_bad_sample");
    assert_refused(stk_ds_zip(numbers("a", 2, false),
                              stk_ds_concat(numbers("b", 1, false), numbers("b", 1, false))),
                   STK_E_UNSUPPORTED, "before concat");
    assert_refused(stk_ds_zip(numbers("a", 3, false), numbers("b", -1, false)), STK_E_INVALID,
                   "negative");
    assert_refused(stk_ds_zip(numbers("a", 3, false), NULL), STK_E_INVALID, "NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sides_stay_aligned_when_shuffled),
        cmocka_unit_test(a_dropped_field_does_not_hide_the_other_sides),
        cmocka_unit_test(a_bad_record_on_either_side_spoils_the_pair),
        cmocka_unit_test(an_error_names_both_records),
        cmocka_unit_test(a_zip_is_described_and_its_state_knows_its_sides),
        cmocka_unit_test(what_could_not_stay_aligned_is_refused),
    };
    return cmocka_run_group_tests(tests, enter_data_folder, NULL);
}
