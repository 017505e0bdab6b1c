/* Order, shards, tails and sampling, each against the result that a user would expect. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/pipeline/fixtures.h"

static stk_dataset *shuffled(int64_t length)
{
    return stk_ds_shuffle(range(length), NULL);
}

/* The values come from a separate implementation of docs/semantics.md. */
static void orders_and_draws_never_change(void **unused)
{
    (void)unused;
    const stk_iter_opts opts = {sizeof opts, .seed = 7};
    const int64_t expected[] = {851, 525, 115, 700, 348, 67, 117, 544};
    stk_dataset *dataset =
        stk_ds_repeat(batched(stk_ds_take(shuffled(1000), 4), 4, STK_TAIL_KEEP), 2);
    assert_memory_equal(read_all(dataset, &opts)->index, expected, sizeof expected);
    assert_int_equal(read_all(batched(randomise(range(1)), 1, STK_TAIL_KEEP), &opts)->value[0],
                     INT64_C(0x7de831c144ffdf51));
}

static void every_epoch_has_its_own_order(void **unused)
{
    (void)unused;
    const size_t epoch = 22 * sizeof(int64_t);
    delivered first = *read_all(batched(stk_ds_repeat(shuffled(22), 3), 5, STK_TAIL_KEEP), NULL);
    assert_int_equal(first.count, 66);
    assert_memory_not_equal(first.index, first.index + 22, epoch);
    assert_memory_not_equal(first.index, first.index + 44, epoch);
    assert_memory_not_equal(first.index + 22, first.index + 44, epoch);
    const delivered *other =
        read_all(batched(shuffled(22), 5, STK_TAIL_KEEP), STK_OPTS(stk_iter_opts, .seed = 1));
    assert_memory_not_equal(other->index, first.index + 22, epoch);
    other = read_all(batched(shuffled(22), 5, STK_TAIL_KEEP),
                     STK_OPTS(stk_iter_opts, .first_epoch = 1));
    assert_memory_equal(other->index, first.index + 22, epoch);
}

static bool is_tenth(int64_t record)
{
    return record % 10 == 0;
}

static void the_parts_of_a_split_never_overlap(void **unused)
{
    (void)unused;
    numbers source = {100, .is_bad = is_tenth};
    int part_of[100] = {0};
    for (int part = 1; part <= 2; part++) {
        stk_dataset *dataset = stk_ds_random_split(from_numbers(&source), part == 1 ? 0 : 0.8,
                                                   part == 1 ? 0.8 : 1, 5, NULL);
        dataset = stk_ds_shuffle(stk_ds_on_bad_sample(dataset, STK_BAD_REPLACE, NULL), NULL);
        const delivered *rows = read_all(batched(stk_ds_repeat(dataset, 5), 7, STK_TAIL_KEEP),
                                         STK_OPTS(stk_iter_opts, .seed = part));
        assert_int_equal(rows->count, part == 1 ? 400 : 100);
        for (int64_t row = 0; row < rows->count; row++) {
            assert_int_not_equal(part_of[rows->index[row]], 3 - part);
            part_of[rows->index[row]] = part;
        }
    }
    for (int record = 0; record < 100; record++) {
        assert_int_equal(part_of[record] == 0, is_tenth(record));
    }
}

static void the_last_batch_is_short_at_any_thread_count(void **unused)
{
    (void)unused;
    for (int32_t threads = STK_THREADS_INLINE; threads <= 5; threads++) {
        stk_iter *iter = open_iter(batched(range(100), 32, STK_TAIL_KEEP),
                                   STK_OPTS(stk_iter_opts, .threads = threads));
        for (int step = 0; step < 4; step++) {
            stk_batch *batch = next_batch(iter);
            assert_int_equal(stk_batch_field(batch, "value")->shape[0], step < 3 ? 32 : 4);
            stk_batch_release(batch);
        }
        assert_null(next_batch(iter));
        assert_null(next_batch(iter));
        stk_iter_close(iter);
    }
}

static void check_padded_shards(int64_t length, bool as_stream, int64_t steps)
{
    numbers source = {.length = length};
    int seen[26] = {0};
    for (int rank = 0; rank < 4; rank++) {
        stk_dataset *dataset = as_stream ? stk_ds_shuffle_window(stream_of(&source, false), 8, NULL)
                                         : shuffled(length);
        const delivered *rows = read_all(
            batched(stk_ds_shard(dataset, rank, 4, STK_TAIL_PAD, NULL), 6, STK_TAIL_PAD), NULL);
        assert_int_equal(rows->batches, steps);
        assert_int_equal(rows->all_rows, 6 * steps);
        for (int64_t row = 0; row < rows->count; row++) {
            seen[rows->index[row]]++;
        }
    }
    for (int record = 0; record < 26; record++) {
        assert_int_equal(seen[record], record < length);
    }
}

static void padded_shards_count_every_sample_once(void **unused)
{
    (void)unused;
    for (int as_stream = 0; as_stream < 2; as_stream++) {
        check_padded_shards(26, as_stream, 2);
        check_padded_shards(3, as_stream, 1);
    }
}

static bool promises_equal_steps(stk_dataset *dataset)
{
    stk_iter *iter = open_iter(dataset, STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    bool promises = !stk_iter_promises(iter)->unequal_steps;
    stk_iter_close(iter);
    return promises;
}

static void equal_steps_are_promised_exactly_when_they_hold(void **unused)
{
    (void)unused;
    for (int64_t length = 0; length < 20; length++) {
        for (int tails = 0; tails < 9; tails++) {
            int64_t steps[3];
            bool promises = false;
            for (int rank = 0; rank < 3; rank++) {
                stk_dataset *dataset = batched(
                    stk_ds_shard(range(length), rank, 3, 1 + tails % 3, NULL), 2, 1 + tails / 3);
                promises = promises_equal_steps(stk_ds_ref(dataset));
                steps[rank] =
                    read_all(dataset, STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE))
                        ->batches;
            }
            assert_int_equal(promises, steps[0] == steps[1] && steps[1] == steps[2]);
        }
    }
    stk_dataset *skipping =
        stk_ds_shard(stk_ds_on_bad_sample(range(8), STK_BAD_SKIP, NULL), 0, 2, STK_TAIL_PAD, NULL);
    assert_false(promises_equal_steps(batched(stk_ds_ref(skipping), 2, STK_TAIL_PAD)));
    assert_true(
        promises_equal_steps(batched(stk_ds_repeat(skipping, STK_FOREVER), 2, STK_TAIL_PAD)));
}

static void balanced_sampling_evens_out_classes_on_every_rank(void **unused)
{
    (void)unused;
    static int64_t labels[1000];
    for (int record = 990; record < 1000; record++) {
        labels[record] = 1;
    }
    const stk_field label = {sizeof label, "label", .dtype = STK_I64};
    for (int rank = 0; rank < 4; rank++) {
        stk_dataset *dataset = stk_from_arrays(FIELDS(&label, &value_field),
                                               (const void *[]){labels, labels}, 1000, NULL);
        dataset = stk_ds_shard(stk_ds_sample_balanced(randomise(dataset), 8000, NULL), rank, 4,
                               STK_TAIL_DROP, NULL);
        const delivered *rows = read_all(batched(dataset, 50, STK_TAIL_DROP), NULL);
        int rare = 0;
        for (int64_t row = 0; row < rows->count; row++) {
            rare += rows->index[row] >= 990;
            /* A record that is drawn again gets new draws. */
            assert_true(row == 0 || rows->value[row] != rows->value[row - 1]);
        }
        assert_int_equal(rows->count, 2000);
        assert_in_range(rare, 900, 1100);
    }
}

static void the_last_of_many_weights_is_not_rounded_away(void **unused)
{
    (void)unused;
    const int64_t length = (1 << 24) + 1;
    double *weights = calloc((size_t)length, sizeof *weights);
    REQUIRE(weights);
    weights[length - 1] = 1;
    stk_dataset *dataset = stk_ds_sample_weighted(range(length), weights, length, 100, NULL);
    free(weights);
    const delivered *rows = read_all(batched(dataset, 10, STK_TAIL_KEEP), NULL);
    assert_int_equal(rows->count, 100);
    for (int64_t row = 0; row < rows->count; row++) {
        assert_int_equal(rows->index[row], length - 1);
    }
}

static void a_mix_has_exact_shares_and_repeats_only_when_it_must(void **unused)
{
    (void)unused;
    stk_dataset *parts[] = {range(10), stk_ds_skip(range(510), 10)};
    stk_dataset *mixed = stk_ds_mix(parts, (const double[]){1, 3}, 2, 120, NULL);
    const delivered *rows = read_all(stk_ds_repeat(batched(mixed, 8, STK_TAIL_KEEP), 2), NULL);
    assert_int_equal(rows->count, 240);
    int seen[2][510] = {{0}};
    int early = 0;
    for (int64_t row = 0; row < rows->count; row++) {
        seen[row / 120][rows->index[row]]++;
        early += row < 60 && rows->index[row] < 10;
    }
    for (int record = 0; record < 510; record++) {
        assert_in_range(seen[0][record], record < 10 ? 3 : 0, record < 10 ? 3 : 1);
    }
    assert_in_range(early, 8, 22);
    assert_memory_not_equal(seen[0], seen[1], sizeof seen[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orders_and_draws_never_change),
        cmocka_unit_test(every_epoch_has_its_own_order),
        cmocka_unit_test(the_parts_of_a_split_never_overlap),
        cmocka_unit_test(the_last_batch_is_short_at_any_thread_count),
        cmocka_unit_test(padded_shards_count_every_sample_once),
        cmocka_unit_test(equal_steps_are_promised_exactly_when_they_hold),
        cmocka_unit_test(balanced_sampling_evens_out_classes_on_every_rank),
        cmocka_unit_test(the_last_of_many_weights_is_not_rounded_away),
        cmocka_unit_test(a_mix_has_exact_shares_and_repeats_only_when_it_must),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
