/* One iterator that stops after each epoch, and one that starts at a later epoch. */
#include <string.h>

#include "tests/support/support.h"

enum {
    LENGTH = 23,
    EPOCHS = 4,
    STATE_SIZE = 128
};

typedef struct epoch {
    int64_t count;
    int64_t records[LENGTH];
} epoch;

static stk_status is_odd(stk_call *call, void *user, int32_t *keep)
{
    (void)user;
    *keep = (int32_t)(stk_call_record(call) % 2);
    return STK_OK;
}

/* With a filter, the length is unknown. */
static stk_dataset *batches(bool has_filter)
{
    static const int64_t values[LENGTH];
    const stk_field field = {sizeof field, "value", .dtype = STK_I64};
    stk_dataset *dataset = stk_from_arrays(FIELDS(&field), (const void *[]){values}, LENGTH, NULL);
    dataset = stk_ds_shuffle(dataset, NULL);
    dataset = has_filter ? stk_ds_filter(dataset, NULL, is_odd, NULL, NULL) : dataset;
    return stk_ds_batch(dataset, 4, STK_TAIL_KEEP, NULL);
}

static epoch read_to_end(stk_iter *iter)
{
    epoch seen = {0};
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        REQUIRE(seen.count + stk_batch_rows(batch) <= LENGTH);
        memcpy(seen.records + seen.count, batch_data(batch, "index"),
               (size_t)stk_batch_rows(batch) * sizeof(int64_t));
        seen.count += stk_batch_rows(batch);
    }
    return seen;
}

static void assert_gives_epoch(stk_iter *iter, bool has_filter, int64_t number)
{
    stk_iter *alone =
        open_iter(batches(has_filter), STK_OPTS(stk_iter_opts, .first_epoch = number));
    epoch expected = read_to_end(alone);
    epoch seen = read_to_end(iter);
    assert_int_equal(expected.count, has_filter ? LENGTH / 2 : LENGTH);
    assert_memory_equal(&seen, &expected, sizeof seen);
    stk_iter_close(alone);
}

static stk_iter *open_epochs(bool has_filter, int32_t threads, int64_t skipped, const void *state)
{
    return open_iter(stk_ds_repeat(batches(has_filter), STK_FOREVER),
                     STK_OPTS(stk_iter_opts, .flags = STK_ITER_END_EACH_EPOCH, .threads = threads,
                              .skip_epochs = skipped, .state = state,
                              .state_size = state ? STATE_SIZE : 0));
}

static void each_epoch_ends_once(void **state)
{
    (void)state;
    for (int32_t threads = STK_THREADS_INLINE; threads <= 3; threads += 2) {
        for (int has_filter = 0; has_filter <= 1; has_filter++) {
            stk_iter *iter = open_epochs(has_filter, threads, 0, NULL);
            for (int64_t number = 0; number < EPOCHS; number++) {
                assert_gives_epoch(iter, has_filter, number);
            }
            stk_iter_close(iter);
        }
    }
}

static void a_later_start_is_the_same_run(void **state)
{
    (void)state;
    for (int has_filter = 0; has_filter <= 1; has_filter++) {
        stk_iter *iter = open_epochs(has_filter, 2, 2, NULL);
        assert_gives_epoch(iter, has_filter, 2);
        const void *saved;
        size_t size;
        assert_int_equal(stk_iter_save(iter, &saved, &size), STK_OK);
        assert_int_equal(size, STATE_SIZE);
        stk_iter *resumed = open_epochs(has_filter, 1, 0, saved);
        assert_gives_epoch(resumed, has_filter, 3);
        stk_iter_close(resumed);
        stk_iter_close(iter);
    }
}

static void both_need_a_repeat_after_batch(void **state)
{
    (void)state;
    stk_dataset *dataset = batches(false);
    const stk_iter_opts *choices[] = {STK_OPTS(stk_iter_opts, .flags = STK_ITER_END_EACH_EPOCH),
                                      STK_OPTS(stk_iter_opts, .skip_epochs = 1)};
    for (size_t index = 0; index < COUNT(choices); index++) {
        stk_iter *iter = stk_iter_open(dataset, choices[index]);
        assert_error(stk_iter_error(iter), STK_E_INVALID, "a repeat after batch");
        stk_iter_close(iter);
    }
    dataset = stk_ds_repeat(dataset, STK_FOREVER);
    stk_iter *iter = stk_iter_open(dataset, STK_OPTS(stk_iter_opts, .skip_epochs = INT64_MAX));
    assert_error(stk_iter_error(iter), STK_E_INVALID, "too large");
    stk_iter_close(iter);
    stk_ds_release(dataset);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_epoch_ends_once),
        cmocka_unit_test(a_later_start_is_the_same_run),
        cmocka_unit_test(both_need_a_repeat_after_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
