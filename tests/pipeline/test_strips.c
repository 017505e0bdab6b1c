/* A callback that takes strips delivers what it would one sample at a time. */
#include <stdatomic.h>

#include "tests/support/support.h"

enum {
    LENGTH = 500,
    BAD_EVERY = 97
};

static atomic_int longest_strip;

static stk_status read_numbers(stk_call *call, void *user, int64_t first)
{
    (void)user;
    (void)first;
    for (int32_t sample = 0; sample < stk_call_count(call); sample++) {
        stk_call_select(call, sample);
        *(int64_t *)stk_call_output(call, 0, NULL) = 3 * stk_call_record(call);
    }
    return STK_OK;
}

static stk_status add_draws(stk_call *call, void *user)
{
    (void)user;
    if (stk_call_count(call) > longest_strip) {
        longest_strip = stk_call_count(call);
    }
    for (int32_t sample = 0; sample < stk_call_count(call); sample++) {
        stk_call_select(call, sample);
        if (stk_call_record(call) % BAD_EVERY == 0) {
            return stk_call_fail(call, STK_E_DATA, "planted");
        }
        const uint64_t *value = stk_call_input(call, 0)->data;
        *(uint64_t *)stk_call_output(call, 0, NULL) = *value + stk_call_random(call);
    }
    return STK_OK;
}

static stk_status keep_odd(stk_call *call, void *user, int32_t *keep)
{
    (void)user;
    for (int32_t sample = 0; sample < stk_call_count(call); sample++) {
        stk_call_select(call, sample);
        keep[sample] = (int32_t)(*(const uint64_t *)stk_call_input(call, 0)->data % 2);
    }
    return STK_OK;
}

static stk_iter *open_chain(uint64_t flags, bool has_filter)
{
    const stk_field field = {sizeof field, "value", .dtype = STK_U64};
    const stk_fn_opts *opts = STK_OPTS(stk_fn_opts, .flags = flags | STK_FN_RANDOM);
    stk_dataset *dataset = stk_from_callback(FIELDS(&field), LENGTH, read_numbers, NULL, opts);
    dataset = stk_ds_map(dataset, NAMES("value"), FIELDS(&field), add_draws, NULL, opts);
    dataset = stk_ds_shuffle(stk_ds_on_bad_sample(dataset, STK_BAD_REPLACE, NULL), NULL);
    dataset = has_filter ? stk_ds_filter(dataset, NAMES("value"), keep_odd, NULL, opts) : dataset;
    return open_iter(stk_ds_batch(dataset, 40, STK_TAIL_KEEP, NULL),
                     STK_OPTS(stk_iter_opts, .threads = 2));
}

static void strips_change_no_byte(void **state)
{
    (void)state;
    for (int has_filter = 0; has_filter <= 1; has_filter++) {
        longest_strip = 0;
        stk_iter *plain = open_chain(0, has_filter);
        stk_iter *strips = open_chain(STK_FN_STRIPS, has_filter);
        for (stk_batch *expected; (expected = next_batch(plain)); stk_batch_release(expected)) {
            stk_batch *seen = next_batch(strips);
            assert_int_equal(stk_batch_rows(seen), stk_batch_rows(expected));
            assert_memory_equal(batch_data(seen, "value"), batch_data(expected, "value"),
                                stk_batch_field(expected, "value")->bytes);
            stk_batch_release(seen);
        }
        assert_null(next_batch(strips));
        stk_iter_close(plain);
        stk_iter_close(strips);
        assert_true(longest_strip > 1);
    }
}

static void a_failure_names_its_own_sample(void **state)
{
    (void)state;
    const stk_field field = {sizeof field, "value", .dtype = STK_U64};
    const stk_fn_opts *opts = STK_OPTS(stk_fn_opts, .flags = STK_FN_STRIPS | STK_FN_RANDOM);
    stk_dataset *dataset = stk_from_callback(FIELDS(&field), LENGTH, read_numbers, NULL, opts);
    dataset = stk_ds_map(dataset, NAMES("value"), FIELDS(&field), add_draws, NULL, opts);
    dataset = stk_ds_batch(stk_ds_skip(dataset, BAD_EVERY - 5), 40, STK_TAIL_KEEP, NULL);
    stk_iter *iter = open_iter(dataset, NULL);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_DATA);
    assert_int_equal(stk_iter_error(iter)->record, BAD_EVERY);
    stk_iter_close(iter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strips_change_no_byte),
        cmocka_unit_test(a_failure_names_its_own_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
