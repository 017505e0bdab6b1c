/* What a program can do with chains that are built already: shard them, ask about their batches,
 * and join them from JSON. */
#include "tests/spec/fixtures.h"

/* Record r has r + 1 numbers. */
static stk_dataset *uneven_rows(const int64_t *offsets)
{
    static const int32_t values[] = {10, 20, 21, 30, 31, 32};
    const stk_field field = {sizeof field, "values", SHAPE(STK_DIM_ANY), 1, .dtype = STK_I32};
    return stk_from_arrays(FIELDS(&field), (const void *[]){values}, 3,
                           STK_OPTS(stk_arrays_opts, .offsets = &offsets));
}

static stk_dataset *finish(stk_dataset *dataset, int32_t tail)
{
    dataset = stk_ds_mixup(stk_ds_batch(dataset, 2, tail, NULL), "data", 1, NULL);
    return stk_ds_prefetch(stk_ds_repeat(dataset, 2), 3);
}

static stk_dataset *rows(void)
{
    return stk_ds_shuffle(stk_from_path("rows.csv", NULL), NULL);
}

static void a_rank_gets_a_shard_beneath_the_batch(void **state)
{
    (void)state;
    assert_same_pipeline(stk_ds_for_rank(finish(rows(), STK_TAIL_KEEP), 4, 5),
                         finish(stk_ds_shard(rows(), 4, 5, STK_TAIL_PAD, NULL), STK_TAIL_KEEP));
    assert_same_pipeline(stk_ds_for_rank(finish(rows(), STK_TAIL_DROP), 1, 5),
                         finish(stk_ds_shard(rows(), 1, 5, STK_TAIL_DROP, NULL), STK_TAIL_DROP));
    assert_refused(stk_ds_for_rank(stk_ds_for_rank(rows(), 0, 2), 0, 2), STK_E_INVALID,
                   "a shard stage of its own");
    assert_refused(stk_ds_for_rank(finish(rows(), STK_TAIL_KEEP), 2, 2), STK_E_INVALID,
                   "no shard 2 of 2");
}

static void a_batched_chain_tells_of_its_samples(void **state)
{
    (void)state;
    stk_dataset *samples = rows();
    stk_dataset *batches = finish(samples, STK_TAIL_KEEP);
    assert_int_equal(stk_ds_batch_size(samples), 0);
    assert_int_equal(stk_ds_batch_size(batches), 2);
    assert_ptr_equal(stk_ds_samples(batches), samples);
    assert_false(stk_ds_is_sharded(batches));
    stk_ds_release(batches);
}

static void json_joins_datasets_by_number(void **state)
{
    (void)state;
    static const int64_t offsets[] = {0, 1, 3, 6};
    stk_dataset *given[] = {uneven_rows(offsets), NULL};
    const stk_json_opts *opts = STK_OPTS(stk_json_opts, .datasets = given);
    stk_dataset *joined = stk_ds_apply_json(stk_ds_skip(uneven_rows(offsets), 2),
                                            json("{'stage': 'concat', 'second': 0}"), opts);
    joined = stk_ds_ragged(joined, NAMES("values"), "offsets", NULL);
    stk_iter *iter = open_iter(stk_ds_batch(joined, 3, STK_TAIL_KEEP, NULL), NULL);
    stk_batch *batch = next_batch(iter);
    const int32_t expected[] = {30, 31, 32, 10, 20, 21};
    assert_int_equal(stk_batch_field(batch, "values")->bytes, sizeof expected);
    assert_memory_equal(batch_data(batch, "values"), expected, sizeof expected);
    stk_batch_release(batch);
    stk_iter_close(iter);

    assert_refused(stk_ds_apply_json(rows(), json("{'stage': 'concat', 'second': 1}"), opts),
                   STK_E_INVALID, "no dataset number 1");
    assert_refused(uneven_rows((const int64_t[]){0, 3, 1, 6}), STK_E_INVALID, "fall at number 2");
    stk_ds_release(given[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_gets_a_shard_beneath_the_batch),
        cmocka_unit_test(a_batched_chain_tells_of_its_samples),
        cmocka_unit_test(json_joins_datasets_by_number),
    };
    return cmocka_run_group_tests(tests, enter_data_folder, NULL);
}
