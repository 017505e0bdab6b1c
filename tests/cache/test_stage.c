/* stk_ds_cache(). That it changes no output is for the differential test to show. */
#include <string.h>

#include "tests/pipeline/fixtures.h"

enum {
    RECORDS = 200,
    AMPLE = 1 << 20,
    ROW_BYTES = 10000
};

static stk_dataset *epochs_of(stk_dataset *dataset, int64_t epochs)
{
    return stk_ds_repeat(batched(stk_ds_shuffle(dataset, NULL), 10, STK_TAIL_KEEP), epochs);
}

/* Releases `dataset`. */
static stk_stats drain(stk_dataset *dataset, int32_t threads, uint64_t memory_limit)
{
    stk_iter *iter = open_iter(
        dataset, STK_OPTS(stk_iter_opts, .threads = threads, .memory_limit = memory_limit));
    for (stk_batch *batch; (batch = next_batch(iter));) {
        stk_batch_release(batch);
    }
    stk_stats *stats = stk_iter_stats(iter);
    REQUIRE(stats);
    const stk_stats counts = *stats;
    stk_stats_free(stats);
    stk_iter_close(iter);
    return counts;
}

static void a_hit_spares_the_source_in_every_iterator(void **unused)
{
    (void)unused;
    numbers source = {.length = RECORDS};
    stk_dataset *cached = randomise(stk_ds_cache(from_numbers(&source), AMPLE, NULL));
    stk_stats stats = drain(epochs_of(stk_ds_ref(cached), 3), STK_THREADS_INLINE, 0);
    assert_int_equal(stats.cache_misses, RECORDS);
    assert_int_equal(stats.cache_hits, 2 * RECORDS);
    assert_int_equal(drain(epochs_of(cached, 2), 4, 0).cache_hits, 2 * RECORDS);
    assert_int_equal(source.reads, RECORDS);
}

static void once_full_it_keeps_what_it_has(void **unused)
{
    (void)unused;
    const int64_t budget = 6000;
    stk_dataset *cached = stk_ds_cache(range(RECORDS), budget, NULL);
    stk_stats first = drain(epochs_of(stk_ds_ref(cached), 1), 4, 0);
    assert_in_range(first.cache_bytes, budget - 100, budget);
    stk_stats second = drain(epochs_of(stk_ds_ref(cached), 1), 4, 0);
    assert_in_range(second.cache_hits, 1, RECORDS - 1);
    assert_int_equal(drain(epochs_of(cached, 3), 4, 0).cache_hits, 3 * second.cache_hits);

    /* Not even the table fits. */
    assert_int_equal(drain(epochs_of(stk_ds_cache(range(RECORDS), 9, NULL), 2), 1, 0).cache_bytes,
                     0);
}

static void racing_workers_publish_one_entry(void **unused)
{
    (void)unused;
    for (int round = 0; round < 20; round++) {
        stk_dataset *cached = stk_ds_repeat(stk_ds_cache(range(3), AMPLE, NULL), 500);
        const delivered *rows =
            read_all(batched(cached, 1, STK_TAIL_KEEP), STK_OPTS(stk_iter_opts, .threads = 8));
        assert_int_equal(rows->count, 1500);
        for (int64_t row = 0; row < rows->count; row++) {
            assert_int_equal(rows->value[row], 1000 + row % 3);
        }
    }
}

static stk_status read_row(stk_call *call, void *user, int64_t record)
{
    (void)user;
    void *row = stk_call_output(call, 0, NULL);
    if (!row) {
        return STK_E_NOMEM;
    }
    memset(row, (int)record, ROW_BYTES);
    return STK_OK;
}

static void it_counts_against_the_memory_limit(void **unused)
{
    (void)unused;
    const stk_field row = {sizeof row, "row", SHAPE(ROW_BYTES), 1, .dtype = STK_U8};
    const int64_t limit = 1000 * 1000;
    stk_dataset *rows = stk_from_callback(FIELDS(&row), RECORDS, read_row, NULL, NULL);
    rows = epochs_of(stk_ds_cache(rows, UINT64_MAX, NULL), 2);
    stk_stats stats = drain(stk_ds_prefetch(rows, 20), 2, limit);
    assert_in_range(stats.cache_bytes, limit / 2, stats.cache_room);
    assert_in_range(stats.cache_bytes + stats.buffer_bytes, 0, limit);
}

static void a_state_loads_with_or_without_it(void **unused)
{
    (void)unused;
    static delivered rows;
    stk_iter *iter = open_iter(epochs_of(stk_ds_cache(range(RECORDS), AMPLE, NULL), 1), NULL);
    assert_int_equal(read_batches(iter, 3, &rows), STK_OK);
    const void *state;
    size_t size;
    assert_int_equal(stk_iter_save(iter, &state, &size), STK_OK);
    const delivered *rest = read_all(epochs_of(range(RECORDS), 1),
                                     STK_OPTS(stk_iter_opts, .state = state, .state_size = size));
    assert_int_equal(read_batches(iter, 1, &rows), STK_OK);
    stk_iter_close(iter);
    assert_int_equal(rest->count, RECORDS - 30);
    assert_memory_equal(rest->value, rows.value + 30, 10 * sizeof *rows.value);
}

static void it_is_refused_where_it_would_mislead(void **unused)
{
    (void)unused;
    numbers source = {.length = RECORDS};
    assert_refused(stk_ds_cache(stream_of(&source, true), AMPLE, NULL), STK_E_UNSUPPORTED,
                   "stream");
    assert_refused(stk_ds_cache(stk_ds_concat(range(2), randomise(range(2))), AMPLE, NULL),
                   STK_E_UNSUPPORTED, "before the random stages");
    assert_refused(stk_ds_cache(stk_ds_shuffle(range(2), NULL), AMPLE, NULL), STK_E_UNSUPPORTED,
                   "before the shuffle");
    assert_refused(stk_ds_cache(batched(range(2), 1, STK_TAIL_KEEP), AMPLE, NULL),
                   STK_E_UNSUPPORTED, "before batch");
    assert_refused(stk_ds_cache(NULL, AMPLE, NULL), STK_E_INVALID, "NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hit_spares_the_source_in_every_iterator),
        cmocka_unit_test(once_full_it_keeps_what_it_has),
        cmocka_unit_test(racing_workers_publish_one_entry),
        cmocka_unit_test(it_counts_against_the_memory_limit),
        cmocka_unit_test(a_state_loads_with_or_without_it),
        cmocka_unit_test(it_is_refused_where_it_would_mislead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
