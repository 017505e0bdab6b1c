/* Parquet from afar: what it gives, in what order, and how much it reads for that. */
#include <stdlib.h>

#include "lib/base/permutation.h"
#include "lib/base/random.h"
#include "tests/storage/data_sets.h"
#include "tests/storage/far.h"
#include "tests/storage/parquet_writer.h"

enum {
    LANES = 4,
    BATCH = 12,
    SEED = 7
};

static const parquet_layout verbatim = {3, 20, 1, 6, 16384, false};
static const parquet_layout packed = {64, 20, 1, 16, 512, true};

static stk_dataset *rank_of(const char *path, int64_t lanes, int64_t rank, int64_t ranks)
{
    stk_dataset *rows = stk_ds_shuffle(OPEN(path, .shuffle_groups = lanes), NULL);
    rows =
        stk_ds_shard(stk_ds_pad_to_longest(rows, "image", NULL), rank, ranks, STK_TAIL_PAD, NULL);
    return stk_ds_batch(rows, BATCH / ranks, STK_TAIL_PAD, NULL);
}

/* The bytes that an epoch reads over all ranks, without opening. */
static int64_t bytes_read(const char *path, int64_t lanes, int64_t ranks, const stk_iter_opts *opts)
{
    int64_t bytes = 0;
    for (int64_t rank = 0; rank < ranks; rank++) {
        uint64_t expected = digest_of(rank_of(path, lanes, rank, ranks), NULL);
        stk_dataset *batches = rank_of(far_path(path), lanes, rank, ranks);
        far_reset(0);
        assert_int_equal(digest_of(batches, opts), expected);
        bytes += far.bytes;
    }
    return bytes;
}

static void verbatim_rows_are_read_ahead_one_by_one(void **state)
{
    (void)state;
    int64_t used;
    const char *path = make_parquet("verbatim.parquet", verbatim, &used);
    far_reset(0);
    stk_dataset *rows = OPEN(far_path(path), .strict = 1);
    assert_true(has_note(rows, "a shuffle is global"));
    /* It is recognised by its first bytes. */
    assert_in_range(far.bytes, 1, 65536 + used / 50);
    stk_ds_release(rows);
    assert_in_range(bytes_read(path, 0, 3, STK_OPTS(stk_iter_opts, .threads = 2)), used * 0.99,
                    used);
    assert_int_equal(far.waited_for, 0);
}

static void kept_places_spare_a_request_for_each_row(void **state)
{
    (void)state;
    const char *path = make_parquet("verbatim.parquet", verbatim, &(int64_t){0});
    const char *cache = temporary_path("indexes");
    uint64_t expected = digest_of(shuffled(OPEN(path, .strict = 1), 1), NULL);
    int64_t count = 3 * verbatim.rows + 3;
    int64_t requests[2];
    for (size_t round = 0; round < COUNT(requests); round++) {
        far_reset(0);
        stk_dataset *rows = OPEN(far_path(path), .index_cache = cache);
        requests[round] = far.requests;
        assert_int_equal(digest_of(shuffled(rows, 1), NULL), expected);
        assert_int_equal(far.requests - requests[round], count);
    }
    assert_int_equal(requests[0] - requests[1], count);
    stk_dataset *rows = OPEN(path, .index_cache = path);
    assert_true(has_note(rows, "the index is not kept"));
    stk_ds_release(rows);
}

static void each_group_is_read_about_once_over_all_ranks(void **state)
{
    (void)state;
    int64_t used;
    const char *path = make_parquet("packed.parquet", packed, &used);
    const stk_iter_opts one = {sizeof one, .threads = 1};
    assert_int_equal(bytes_read(path, LANES, 1, &one), used);
    assert_int_equal(far.waited_for, 0);
    assert_in_range(bytes_read(path, LANES, 2, &one), used, used * 1.03);
    assert_in_range(bytes_read(path, LANES, 4, &one), used, used * 1.1);
    assert_in_range(bytes_read(path, 6, 3, &one), used, used * 1.15);
    /* These ranks share every lane. */
    assert_in_range(bytes_read(path, LANES, 3, &one), 3 * used, 3.1 * used);
    /* Workers that race may read a group twice, but the digest stays. */
    bytes_read(path, LANES, 1, STK_OPTS(stk_iter_opts, .threads = 4));
}

static void a_memory_limit_changes_only_how_much_is_read(void **state)
{
    (void)state;
    int64_t used;
    const char *path = make_parquet("packed.parquet", packed, &used);
    stk_iter_opts opts = {sizeof opts, .threads = 1, .memory_limit = 640 << 10};
    assert_in_range(bytes_read(path, LANES, 1, &opts), used, used * 1.1);
    opts.memory_limit = 128 << 10;
    assert_true(bytes_read(path, LANES, 1, &opts) > 2 * used);
}

static bool is_short_of_room(stk_dataset *batches, uint64_t limit)
{
    stk_iter *iter = stk_iter_open(batches, STK_OPTS(stk_iter_opts, .memory_limit = limit));
    assert_null(stk_iter_error(iter));
    bool is_short = stk_iter_promises(iter)->extra_unpacking != NULL;
    stk_iter_close(iter);
    stk_ds_release(batches);
    return is_short;
}

static void a_limit_too_small_for_the_shuffle_is_announced(void **state)
{
    (void)state;
    const char *path = make_parquet("packed.parquet", packed, &(int64_t){0});
    assert_false(is_short_of_room(rank_of(path, LANES, 0, 1), 0));
    assert_false(is_short_of_room(rank_of(path, LANES, 0, 1), 640 << 10));
    assert_true(is_short_of_room(rank_of(path, LANES, 0, 1), 128 << 10));
    /* Four ranks have a lane each, and three share them all. */
    assert_false(is_short_of_room(rank_of(path, LANES, 0, 4), 128 << 10));
    assert_true(is_short_of_room(rank_of(path, LANES, 0, 3), 128 << 10));
    /* A file this small is kept whole, for a global shuffle. */
    assert_true(is_short_of_room(rank_of(path, 0, 0, 4), 640 << 10));
    stk_dataset *in_order = stk_ds_pad_to_longest(OPEN(path, .strict = 1), "image", NULL);
    assert_false(is_short_of_room(stk_ds_batch(in_order, BATCH, STK_TAIL_PAD, NULL), 128 << 10));
}

static int64_t *read_indices(stk_iter *iter, int64_t batches, int64_t *indices, int64_t stride)
{
    for (stk_batch *batch; batches-- > 0 && (batch = next_batch(iter)); stk_batch_release(batch)) {
        const stk_tensor *index = stk_batch_field(batch, "index");
        for (int64_t row = 0; row < index->shape[0]; row++, indices += stride) {
            *indices = ((const int64_t *)index->data)[row];
        }
    }
    return indices;
}

/* As docs/semantics.md has it. `order` names the lanes in the order of their stretches. */
static int64_t write_order(const int *order, int lanes, int64_t *expected)
{
    uint64_t key = stki_combine(SEED, stki_combine(stki_combine_text(0, "shuffle"), 0));
    key = stki_combine(stki_combine(stki_combine(key, 0), 0), 0);
    static int64_t line[4096];
    int64_t count = 0;
    stki_permutation groups;
    stki_permutation rows;
    stki_permutation_init(&groups, key, packed.groups);
    for (int place = 0; place < packed.groups; place++) {
        int64_t group = stki_permute(&groups, place);
        stki_permutation_init(&rows, stki_combine(key, (uint64_t)group), packed.rows + group);
        for (int row = 0; row < rows.length; row++) {
            line[count++] =
                group * packed.rows + group * (group - 1) / 2 + stki_permute(&rows, row);
        }
    }
    for (int64_t stretch = 0, taken = 0; stretch < lanes; stretch++) {
        int64_t length = (count - order[stretch] + lanes - 1) / lanes;
        for (int64_t at = 0; at < length; at++) {
            expected[order[stretch] + lanes * (stretch % 2 ? length - 1 - at : at)] = line[taken++];
        }
    }
    return count;
}

static void the_order_is_as_specified_and_resumes_in_any_world(void **state)
{
    (void)state;
    static const int order[] = {0, 4, 8, 2, 6, 10, 1, 5, 9, 3, 7, 11};
    static int64_t expected[4096];
    static int64_t got[4096];
    int64_t count = write_order(order, COUNT(order), expected);
    const char *path = make_parquet("packed.parquet", packed, &(int64_t){0});
    stk_iter_opts opts = {sizeof opts, .seed = SEED, .threads = 2};
    stk_iter *whole = open_iter(rank_of(path, COUNT(order), 0, 1), &opts);
    int64_t *rest = read_indices(whole, 50, got, 1);
    assert_int_equal(stk_iter_save(whole, &opts.state, &opts.state_size), STK_OK);
    for (int rank = 0; rank < 3; rank++) {
        stk_iter *part = open_iter(rank_of(far_path(path), COUNT(order), rank, 3), &opts);
        read_indices(part, INT64_MAX, rest + rank, 3);
        stk_iter_close(part);
    }
    assert_memory_equal(got, expected, (size_t)count * sizeof *got);

    stk_dataset *other = rank_of(path, LANES, 0, 1);
    stk_iter *refused = stk_iter_open(other, &opts);
    assert_int_equal(stk_iter_error(refused)->status, STK_E_STATE);
    stk_iter_close(refused);
    stk_ds_release(other);
    stk_iter_close(whole);
}

static void other_orders_are_warned_of(void **state)
{
    (void)state;
    const char *path = make_parquet("packed.parquet", packed, &(int64_t){0});
    stk_dataset *rows = OPEN(path, .shuffle_groups = LANES);
    stk_dataset *chains[] = {
        stk_ds_shuffle(stk_ds_on_bad_sample(stk_ds_ref(rows), STK_BAD_REPLACE, NULL), NULL),
        stk_ds_shuffle(stk_ds_shard(stk_ds_ref(rows), 0, 2, STK_TAIL_PAD, NULL), NULL),
        stk_ds_random_split(rows, 0, 0.5, 0, NULL)};
    for (size_t index = 0; index < COUNT(chains); index++) {
        assert_null(stk_ds_error(chains[index]));
        assert_int_equal(stk_ds_warning(chains[index], 0) != NULL, index > 0);
        stk_ds_release(chains[index]);
    }
}

static void a_failed_read_spoils_no_sample(void **state)
{
    (void)state;
    const char *path = make_parquet("packed.parquet", packed, &(int64_t){0});
    stk_dataset *batches = rank_of(far_path(path), LANES, 0, 1);
    far_reset(0);
    far.failing = "packed.parquet";
    stk_iter *iter = open_iter(stk_ds_ref(batches), STK_OPTS(stk_iter_opts, .threads = 3));
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_IO);
    stk_iter_close(iter);
    far_reset(0);
    assert_int_equal(digest_of(batches, NULL), digest_of(rank_of(path, LANES, 0, 1), NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(verbatim_rows_are_read_ahead_one_by_one),
        cmocka_unit_test(kept_places_spare_a_request_for_each_row),
        cmocka_unit_test(each_group_is_read_about_once_over_all_ranks),
        cmocka_unit_test(a_memory_limit_changes_only_how_much_is_read),
        cmocka_unit_test(a_limit_too_small_for_the_shuffle_is_announced),
        cmocka_unit_test(the_order_is_as_specified_and_resumes_in_any_world),
        cmocka_unit_test(other_orders_are_warned_of),
        cmocka_unit_test(a_failed_read_spoils_no_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
