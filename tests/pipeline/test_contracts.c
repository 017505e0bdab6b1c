/* What builders refuse, and the contract between the pipeline and callbacks. */
#include <math.h>
#include <stdlib.h>

#include "tests/pipeline/fixtures.h"

static stk_status keep_all(stk_call *call, void *user, int32_t *keep)
{
    (void)call, (void)user;
    *keep = 1;
    return STK_OK;
}

static stk_dataset *filtered(void)
{
    return stk_ds_filter(range(9), NULL, keep_all, NULL, NULL);
}

static void wrong_arguments_are_named(void **unused)
{
    (void)unused;
    assert_refused(stk_ds_shuffle(NULL, NULL), STK_E_INVALID, "NULL");
    assert_refused(range(-1), STK_E_INVALID, "negative");
    assert_refused(stk_ds_take(range(9), -1), STK_E_INVALID, "take: ");
    assert_refused(stk_ds_repeat(range(9), -2), STK_E_INVALID, "repeat: ");
    assert_refused(stk_ds_repeat(range(INT64_MAX), 2), STK_E_INVALID, "overflows");
    assert_refused(batched(range(9), 0, STK_TAIL_KEEP), STK_E_INVALID, "size");
    assert_refused(batched(range(9), 2, 0), STK_E_INVALID, "tail");
    assert_refused(stk_ds_shard(range(9), 2, 2, STK_TAIL_PAD, NULL), STK_E_INVALID,
                   "no shard 2 of 2");
    assert_refused(stk_ds_random_split(range(9), 0, 1, 0, &(stk_split_opts){0}), STK_E_INVALID,
                   "struct_size");
    assert_refused(stk_ds_ragged(range(9), NAMES("none"), "offsets", &(stk_ragged_opts){0}),
                   STK_E_INVALID, "struct_size");
    assert_refused(stk_ds_random_split(range(9), 0, NAN, 0, NULL), STK_E_INVALID, "begin");
    assert_refused(stk_ds_select(range(9), NAMES("valve")), STK_E_INVALID,
                   "there are \"value\", \"index\"");
    assert_refused(stk_ds_map(range(9), NULL, NULL, NULL, NULL, NULL), STK_E_INVALID, "NULL");
    assert_refused(stk_ds_sample_weighted(range(2), (const double[]){1, -1}, 2, 0, NULL),
                   STK_E_INVALID, "weight 1");
    assert_refused(stk_ds_sample_weighted(range(3), (const double[]){1, 1}, 2, 0, NULL),
                   STK_E_INVALID, "2 weights for 3");
    assert_refused(stk_ds_concat(range(9), stk_ds_select(range(9), NULL)), STK_E_INVALID,
                   "no field \"value\"");
    assert_refused(stk_from_arrays(FIELDS(&value_field), (const void *[]){NULL}, 1, NULL),
                   STK_E_INVALID, "NULL");
}

static void chains_with_no_sound_meaning_are_refused(void **unused)
{
    (void)unused;
    numbers source = {.length = 9};
    assert_refused(stk_ds_shuffle(stream_of(&source, true), NULL), STK_E_UNSUPPORTED,
                   "shuffle_window");
    assert_refused(stk_ds_on_bad_sample(stream_of(&source, true), STK_BAD_REPLACE, NULL),
                   STK_E_UNSUPPORTED, "only skip");
    assert_refused(stk_ds_shuffle(stk_ds_repeat(range(9), STK_FOREVER), NULL), STK_E_INVALID,
                   "endless");
    assert_refused(stk_ds_random_split(stk_ds_shuffle(range(9), NULL), 0, 0.5, 0, NULL),
                   STK_E_INVALID, "before any shuffle");
    assert_refused(stk_ds_shuffle(stk_ds_take(filtered(), 3), NULL), STK_E_UNSUPPORTED,
                   "survivors");
    assert_refused(randomise(batched(range(9), 2, STK_TAIL_KEEP)), STK_E_UNSUPPORTED,
                   "before batch");
    assert_refused(stk_ds_sample_balanced(range(9), 0, NULL), STK_E_UNSUPPORTED, "no class labels");
}

static void the_first_error_reaches_the_iterator(void **unused)
{
    (void)unused;
    stk_dataset *dataset = stk_ds_concat(range(9), stk_ds_shuffle(stk_ds_skip(range(9), -1), NULL));
    dataset = batched(dataset, 0, 0);
    stk_iter *iter = stk_iter_open(dataset, NULL);
    stk_ds_release(dataset);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_INVALID);
    assert_null(batch);
    assert_error(stk_iter_error(iter), STK_E_INVALID, "skip: count must be at least 0");
    assert_null(stk_iter_stats(iter));
    stk_iter_close(iter);
}

typedef struct lives {
    atomic_int destroyed;
    atomic_int started;
    atomic_int finished;
} lives;

static void count_destroy(void *user)
{
    ((lives *)user)->destroyed++;
}

static stk_status start_worker(void *user, void **local)
{
    ((lives *)user)->started++;
    *local = calloc(1, sizeof(int));
    return STK_OK;
}

static void finish_worker(void *user, void *local)
{
    ((lives *)user)->finished++;
    free(local);
}

/* ThreadSanitizer would see two workers share one. */
static stk_status use_local(stk_call *call, void *user)
{
    (void)user;
    ++*(int *)stk_call_local(call);
    return STK_OK;
}

static void callback_data_is_destroyed_exactly_once(void **unused)
{
    (void)unused;
    lives counts = {0};
    const stk_fn_opts opts = {sizeof opts, .destroy = count_destroy, .worker_init = start_worker,
                              .worker_fini = finish_worker};
    assert_refused(stk_ds_map(range(-1), NULL, NULL, use_local, &counts, &opts), STK_E_INVALID,
                   "negative");
    assert_refused(stk_ds_map(range(9), NAMES("none"), NULL, use_local, &counts, &opts),
                   STK_E_INVALID, "none");
    assert_refused(stk_from_generator(NULL, NULL, &counts, &opts), STK_E_INVALID, "NULL");
    assert_int_equal(counts.destroyed, 3);

    stk_dataset *dataset =
        stk_ds_map(stk_ds_concat(range(900), range(900)), NULL, NULL, use_local, &counts, &opts);
    read_all(batched(stk_ds_ref(dataset), 9, STK_TAIL_KEEP), STK_OPTS(stk_iter_opts, .threads = 3));
    assert_in_range(counts.started, 1, 3);
    assert_int_equal(counts.finished, counts.started);
    assert_int_equal(counts.destroyed, 3);
    stk_ds_release(dataset);
    assert_int_equal(counts.destroyed, 4);
}

static stk_status misbehave(stk_call *call, void *user)
{
    switch (*(const int *)user) {
    case 0:
        return STK_OK;
    case 1:
        stk_call_output(call, 0, SHAPE(3));
        return STK_OK;
    case 2:
        stk_call_output(call, 1, NULL);
        return STK_OK;
    case 3:
        stk_call_random(call);
        return STK_OK;
    default:
        return STK_E_BUSY;
    }
}

static void a_broken_contract_is_an_error(void **unused)
{
    (void)unused;
    static const char *const causes[] = {"no output for \"pair\"",
                                         "declared as [2], but was given [3]", "no output 1",
                                         "STK_FN_RANDOM", "returned STK_E_BUSY"};
    const stk_field pair = {sizeof pair, "pair", SHAPE(2), 1, .dtype = STK_F32};
    for (int way = 0; way < (int)COUNT(causes); way++) {
        stk_dataset *dataset = stk_ds_map(range(9), NULL, FIELDS(&pair), misbehave, &way, NULL);
        stk_iter *iter = open_iter(
            batched(stk_ds_on_bad_sample(dataset, STK_BAD_SKIP, NULL), 3, STK_TAIL_KEEP), NULL);
        stk_batch *batch;
        assert_int_equal(stk_iter_next(iter, &batch), STK_E_CALLBACK);
        assert_error(stk_iter_error(iter), STK_E_CALLBACK, causes[way]);
        stk_iter_close(iter);
    }
}

static int64_t copied_bytes(stk_dataset *dataset, bool promises_none)
{
    stk_iter *iter = open_iter(batched(dataset, 3, STK_TAIL_KEEP), NULL);
    assert_int_equal(stk_iter_promises(iter)->extra_copy == NULL, promises_none);
    delivered rows = {0};
    assert_int_equal(read_batches(iter, 100, &rows), STK_END);
    stk_stats *stats = stk_iter_stats(iter);
    REQUIRE(stats);
    assert_int_equal(stats->samples, 9);
    /* `index` is always copied. */
    int64_t bytes = stats->copied_bytes - stats->samples * (int64_t)sizeof(int64_t);
    stk_stats_free(stats);
    stk_iter_close(iter);
    return bytes;
}

static void maps_write_straight_into_the_batch(void **unused)
{
    (void)unused;
    assert_int_equal(copied_bytes(stk_ds_shuffle(randomise(range(9)), NULL), true), 0);
    assert_int_equal(
        copied_bytes(stk_ds_on_bad_sample(randomise(range(9)), STK_BAD_REPLACE, NULL), true), 0);
    assert_int_equal(copied_bytes(randomise(filtered()), true), 0);
    assert_int_equal(
        copied_bytes(stk_ds_on_bad_sample(randomise(range(9)), STK_BAD_SKIP, NULL), false), 72);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrong_arguments_are_named),
        cmocka_unit_test(chains_with_no_sound_meaning_are_refused),
        cmocka_unit_test(the_first_error_reaches_the_iterator),
        cmocka_unit_test(callback_data_is_destroyed_exactly_once),
        cmocka_unit_test(a_broken_contract_is_an_error),
        cmocka_unit_test(maps_write_straight_into_the_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
