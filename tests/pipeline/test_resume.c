/* Saved state: what it continues, at which world sizes, and what it refuses. */
#include <stdlib.h>
#include <string.h>

#include "tests/pipeline/fixtures.h"

typedef struct saved {
    unsigned char bytes[512];
    size_t size;
} saved;

static saved save(stk_iter *iter)
{
    saved state;
    const void *bytes;
    assert_int_equal(stk_iter_save(iter, &bytes, &state.size), STK_OK);
    REQUIRE(state.size <= sizeof state.bytes);
    memcpy(state.bytes, bytes, state.size);
    return state;
}

static saved save_after(stk_dataset *dataset, int64_t batches)
{
    static delivered ignored;
    ignored.count = 0;
    stk_iter *iter = open_iter(dataset, NULL);
    assert_int_equal(read_batches(iter, batches, &ignored), STK_OK);
    saved state = save(iter);
    stk_iter_close(iter);
    return state;
}

#define FROM(saved_state)                                                                          \
    STK_OPTS(stk_iter_opts, .state = (saved_state).bytes, .state_size = (saved_state).size)

static void assert_cannot_open(stk_dataset *dataset, const stk_iter_opts *opts, stk_status status,
                               const char *text)
{
    stk_iter *iter = stk_iter_open(dataset, opts);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), status);
    assert_error(stk_iter_error(iter), status, text);
    stk_iter_close(iter);
    stk_ds_release(dataset);
}

static void nothing_that_was_consumed_is_read_again(void **unused)
{
    (void)unused;
    for (int as_stream = 0; as_stream < 2; as_stream++) {
        numbers source = {.length = 1000};
        stk_dataset *dataset = as_stream ? stream_of(&source, true) : from_numbers(&source);
        dataset = stk_ds_prefetch(batched(dataset, 10, STK_TAIL_KEEP), 8);
        saved state = save_after(stk_ds_ref(dataset), 60);
        source.lowest_read = INT64_MAX;
        const delivered *rows = read_all(dataset, FROM(state));
        assert_int_equal(rows->count, 400);
        assert_int_equal(rows->index[0], 600);
        assert_int_equal(source.lowest_read, 600);
    }
}

static bool is_seventh(int64_t record)
{
    return record % 7 == 3;
}

/* 50 samples with a global batch of 12, so each epoch ends in a partial batch. */
static stk_dataset *elastic_chain(numbers *source, int rank, int world, bool spans_epochs)
{
    stk_dataset *dataset =
        stk_ds_on_bad_sample(randomise(from_numbers(source)), STK_BAD_REPLACE, NULL);
    dataset = stk_ds_shuffle(dataset, NULL);
    dataset = spans_epochs ? stk_ds_repeat(dataset, 2) : dataset;
    dataset = world > 1 ? stk_ds_shard(dataset, rank, world, STK_TAIL_PAD, NULL) : dataset;
    dataset = batched(dataset, 12 / world, world > 1 ? STK_TAIL_PAD : STK_TAIL_KEEP);
    return spans_epochs ? dataset : stk_ds_repeat(dataset, 2);
}

static void check_elastic(bool spans_epochs, int before, int after, int64_t steps)
{
    numbers source = {50, .is_bad = is_seventh};
    delivered whole = *read_all(elastic_chain(&source, 0, 1, spans_epochs), NULL);
    saved state = save_after(elastic_chain(&source, before - 1, before, spans_epochs), steps);
    int64_t first = spans_epochs || steps < 5 ? 12 * steps : 50 + 12 * (steps - 5);
    int64_t total = 0;
    for (int rank = 0; rank < after; rank++) {
        const delivered *rows =
            read_all(elastic_chain(&source, rank, after, spans_epochs), FROM(state));
        assert_int_equal(rows->batches, whole.batches - steps);
        for (int64_t position = first, row = 0; position < 100; position++) {
            if ((spans_epochs ? position : position % 50) % after == rank) {
                assert_int_equal(rows->index[row], whole.index[position]);
                assert_int_equal(rows->value[row++], whole.value[position]);
            }
        }
        total += rows->count;
    }
    assert_int_equal(total, first < 100 ? 100 - first : 0);
}

static void the_world_size_can_change(void **unused)
{
    (void)unused;
    static const int worlds[][2] = {{4, 2}, {1, 4}, {3, 1}, {2, 6}};
    for (size_t index = 0; index < COUNT(worlds); index++) {
        for (int64_t steps = 0; steps <= 9; steps++) {
            check_elastic(false, worlds[index][0], worlds[index][1], steps);
            check_elastic(true, worlds[index][0], worlds[index][1], steps);
        }
    }
}

static void a_finished_run_can_be_given_more_epochs(void **unused)
{
    (void)unused;
    stk_dataset *epoch = batched(stk_ds_shuffle(range(10), NULL), 4, STK_TAIL_KEEP);
    delivered whole = *read_all(stk_ds_repeat(stk_ds_ref(epoch), 3), NULL);
    saved state = save_after(stk_ds_ref(epoch), 3);
    assert_int_equal(read_all(stk_ds_ref(epoch), FROM(state))->count, 0);
    const delivered *rest = read_all(stk_ds_repeat(epoch, 3), FROM(state));
    assert_int_equal(rest->count, 20);
    assert_memory_equal(rest->index, whole.index + 10, 20 * sizeof(int64_t));
}

static stk_dataset *skipping_shard(int rank, int world)
{
    stk_dataset *dataset = stk_ds_on_bad_sample(range(40), STK_BAD_SKIP, NULL);
    return batched(stk_ds_shard(dataset, rank, world, STK_TAIL_PAD, NULL), 8 / world, STK_TAIL_PAD);
}

static void every_other_mismatch_is_refused(void **unused)
{
    (void)unused;
    int64_t values[20] = {0};
    stk_dataset *source = stk_from_arrays(FIELDS(&value_field), (const void *[]){values}, 20, NULL);
    stk_dataset *same = batched(stk_ds_ref(source), 4, STK_TAIL_KEEP);
    saved state = save_after(stk_ds_ref(same), 2);
    stk_iter_opts opts = *FROM(state);
    assert_cannot_open(batched(stk_ds_ref(source), 5, STK_TAIL_KEEP), &opts, STK_E_STATE,
                       "global batch");
    assert_cannot_open(batched(stk_ds_ref(source), 4, STK_TAIL_DROP), &opts, STK_E_STATE,
                       "other stages");
    assert_cannot_open(batched(stk_ds_shuffle(source, NULL), 4, STK_TAIL_KEEP), &opts, STK_E_STATE,
                       "other stages");
    opts.seed = 1;
    assert_cannot_open(stk_ds_ref(same), &opts, STK_E_STATE, "seed 0, not 1");
    values[13] = 1;
    assert_cannot_open(same, FROM(state), STK_E_STATE, "data has changed");

    state = save_after(skipping_shard(0, 4), 1);
    assert_cannot_open(skipping_shard(0, 2), FROM(state), STK_E_STATE, "cannot change because");
    assert_cannot_open(skipping_shard(1, 4), FROM(state), STK_E_STATE, "rank 0, not 1");
}

static bool is_late(int64_t record)
{
    return record == 30 || record == 41;
}

static stk_status keep_most(stk_call *call, void *user, int32_t *keep)
{
    (void)user;
    *keep = stk_call_record(call) % 5 != 0;
    return STK_OK;
}

enum {
    AS_STREAM = 1,
    FILTERED = 2,
    SHARDED = 4,
    POLICY_LAST = 8,
    TAKEN = 16,
    ALL_SHAPES = 32
};

static stk_dataset *guarded_chain(numbers *source, int shape, int32_t policy)
{
    stk_dataset *dataset =
        randomise(shape & AS_STREAM ? stream_of(source, true) : from_numbers(source));
    dataset = shape & FILTERED ? stk_ds_filter(dataset, NULL, keep_most, NULL, NULL) : dataset;
    dataset = shape & POLICY_LAST ? dataset : stk_ds_on_bad_sample(dataset, policy, NULL);
    dataset = stk_ds_shuffle_window(dataset, 4, NULL);
    dataset = shape & SHARDED ? stk_ds_shard(dataset, 1, 2, STK_TAIL_KEEP, NULL) : dataset;
    dataset = shape & POLICY_LAST ? stk_ds_on_bad_sample(dataset, policy, NULL) : dataset;
    dataset = shape & TAKEN ? stk_ds_take(dataset, 45) : dataset;
    return stk_ds_repeat(batched(dataset, 3, STK_TAIL_KEEP), 2);
}

static void a_run_that_failed_goes_on_as_if_it_had_always_had_the_policy(void **unused)
{
    (void)unused;
    for (int32_t policy = STK_BAD_SKIP; policy <= STK_BAD_REPLACE; policy++) {
        for (int shape = 0; shape < ALL_SHAPES; shape++) {
            bool is_refused = (shape & TAKEN) && !(shape & FILTERED) && policy == STK_BAD_SKIP &&
                              (shape & (SHARDED | AS_STREAM));
            if (is_refused || (policy == STK_BAD_REPLACE && (shape & AS_STREAM))) {
                continue;
            }
            numbers source = {50, .is_bad = is_late};
            delivered whole = *read_all(guarded_chain(&source, shape, policy), NULL);
            delivered before = {0};
            stk_iter *iter = open_iter(guarded_chain(&source, shape, STK_BAD_FAIL), NULL);
            assert_int_equal(read_batches(iter, shape & SHARDED ? 3 : 100, &before),
                             shape & SHARDED ? STK_OK : STK_E_DATA);
            saved state = save(iter);
            stk_iter_close(iter);
            const delivered *rest = read_all(guarded_chain(&source, shape, policy), FROM(state));
            assert_true(before.count > 0);
            assert_int_equal(before.count + rest->count, whole.count);
            assert_memory_equal(rest->value, whole.value + before.count,
                                (size_t)rest->count * sizeof(int64_t));
        }
    }
}

static stk_status write_tokens(stk_call *call, void *user)
{
    (void)user;
    const int64_t length = 1 + stk_call_record(call) * 7 % 11;
    void *tokens = stk_call_output(call, 0, &length);
    if (tokens) {
        memset(tokens, 1, (size_t)length);
    }
    return STK_OK;
}

static stk_status refuse_one_record(stk_call *call, void *bad_record)
{
    int64_t *value = stk_call_output(call, 0, NULL);
    if (value) {
        *value = stk_call_record(call);
    }
    return stk_call_record(call) == *(int64_t *)bad_record
               ? stk_call_fail(call, STK_E_DATA, "planted")
               : STK_OK;
}

enum {
    BUCKETED_RECORDS = 40,
    BUCKETED_EPOCH = 3
};

/* The fault comes after the length is known, so under fail the bad sample is given a batch. */
static stk_dataset *bucketed_chain(int64_t *bad_record, int32_t policy)
{
    const stk_field tokens = {sizeof tokens, "tokens", .dtype = STK_U8, .ndim = 1,
                              .shape = (const int64_t[]){STK_DIM_ANY}};
    stk_dataset *dataset = stk_ds_shuffle(range(BUCKETED_RECORDS), NULL);
    dataset = stk_ds_map(dataset, NULL, FIELDS(&tokens), write_tokens, NULL, NULL);
    dataset = stk_ds_pad_to_longest(dataset, "tokens", NULL);
    dataset = stk_ds_map(dataset, NULL, FIELDS(&value_field), refuse_one_record, bad_record, NULL);
    return stk_ds_batch(stk_ds_on_bad_sample(dataset, policy, NULL), 3, STK_TAIL_KEEP,
                        STK_OPTS(stk_batch_opts, .bucket_by = "tokens", .bucket_window = 5));
}

static stk_iter *open_bucketed(int64_t *bad_record, int32_t policy, const saved *state)
{
    return open_iter(bucketed_chain(bad_record, policy),
                     STK_OPTS(stk_iter_opts, .first_epoch = BUCKETED_EPOCH,
                              .state = state ? state->bytes : NULL,
                              .state_size = state ? state->size : 0));
}

/* False if it is refused. The run under fail stops after `batches`, or at its bad sample. */
static bool buckets_go_on_exactly(int64_t bad_record, int32_t policy, int64_t batches)
{
    static delivered whole;
    static delivered rows;
    whole.count = rows.count = 0;
    stk_iter *iter = open_bucketed(&bad_record, policy, NULL);
    assert_int_equal(read_batches(iter, INT64_MAX, &whole), STK_END);
    stk_iter_close(iter);

    /* Saving again before any batch must not make the state pass for one of the new chain. */
    iter = open_bucketed(&bad_record, STK_BAD_FAIL, NULL);
    read_batches(iter, batches, &rows);
    for (int round = 0; round < 2; round++) {
        saved state = save(iter);
        stk_iter_close(iter);
        iter = open_bucketed(&bad_record, policy, &state);
    }
    int64_t count_before = rows.count;
    bool goes_on = read_batches(iter, INT64_MAX, &rows) == STK_END;
    if (goes_on) {
        assert_int_equal(rows.count, whole.count);
        assert_memory_equal(rows.index, whole.index, (size_t)rows.count * sizeof(int64_t));
    } else {
        assert_error(stk_iter_error(iter), STK_E_STATE, "no state and a first_epoch of 3");
        assert_int_equal(rows.count, count_before);
    }
    stk_iter_close(iter);
    return goes_on;
}

static void a_half_delivered_window_goes_on_exactly_or_is_refused(void **unused)
{
    (void)unused;
    for (int32_t policy = STK_BAD_SKIP; policy <= STK_BAD_REPLACE; policy++) {
        int early_exact = 0;
        int late_exact = 0;
        for (int64_t bad_record = 0; bad_record < BUCKETED_RECORDS; bad_record++) {
            early_exact += buckets_go_on_exactly(bad_record, policy, 2);
            late_exact += buckets_go_on_exactly(bad_record, policy, INT64_MAX);
        }
        /* Only a bad sample in the open window is refused, and not if its batch is the first. */
        assert_int_equal(early_exact, BUCKETED_RECORDS - 4 * 3);
        assert_int_equal(late_exact, 3 * 3);
    }
}

static void no_other_change_of_policy_is_taken(void **unused)
{
    (void)unused;
    numbers source = {50, .is_bad = is_late};
    saved state = save_after(guarded_chain(&source, 0, STK_BAD_SKIP), 12);
    assert_cannot_open(guarded_chain(&source, 0, STK_BAD_FAIL), FROM(state), STK_E_STATE,
                       "other stages");
    assert_cannot_open(guarded_chain(&source, 0, STK_BAD_REPLACE), FROM(state), STK_E_STATE,
                       "other stages");
    /* Under the policy, bad samples among the first five would move all the others. */
    state = save_after(batched(stk_ds_skip(range(40), 5), 4, STK_TAIL_KEEP), 2);
    stk_dataset *skipping = stk_ds_skip(stk_ds_on_bad_sample(range(40), STK_BAD_SKIP, NULL), 5);
    assert_cannot_open(batched(skipping, 4, STK_TAIL_KEEP), FROM(state), STK_E_STATE,
                       "other stages");
}

static stk_status read_zero(stk_call *call, void *user, int64_t record)
{
    (void)user;
    (void)record;
    *(int64_t *)stk_call_output(call, 0, NULL) = 0;
    return STK_OK;
}

static stk_dataset *fingerprinted(numbers *source, bool as_stream, uint64_t fingerprint)
{
    const stk_fn_opts opts = {.struct_size = sizeof opts, .fingerprint = fingerprint};
    return batched(
        as_stream ? stk_from_generator(FIELDS(&value_field), &counting_generator, source, &opts)
                  : stk_from_callback(FIELDS(&value_field), source->length, read_zero, NULL, &opts),
        4, STK_TAIL_KEEP);
}

static void a_callback_source_is_known_by_its_fingerprint(void **unused)
{
    (void)unused;
    for (int as_stream = 0; as_stream < 2; as_stream++) {
        numbers source = {.length = 20};
        saved state = save_after(fingerprinted(&source, as_stream, 7), 2);
        assert_int_equal(read_all(fingerprinted(&source, as_stream, 7), FROM(state))->count, 12);
        assert_cannot_open(fingerprinted(&source, as_stream, 8), FROM(state), STK_E_STATE,
                           "another data set");
    }
}

static void any_damage_is_refused(void **unused)
{
    (void)unused;
    stk_dataset *dataset = batched(range(20), 4, STK_TAIL_KEEP);
    const saved sound = save_after(stk_ds_ref(dataset), 2);
    for (size_t offset = 0; offset < sound.size; offset++) {
        saved state = sound;
        state.bytes[offset] ^= 2;
        assert_cannot_open(stk_ds_ref(dataset), FROM(state), STK_E_STATE,
                           offset == 8 ? "version 3" : "state");
        state = sound;
        state.size = offset;
        assert_cannot_open(stk_ds_ref(dataset), FROM(state), STK_E_STATE, "state");
    }
    stk_ds_release(dataset);
}

static void a_stream_that_cannot_seek_says_so_and_goes_on(void **unused)
{
    (void)unused;
    numbers source = {.length = 10};
    stk_iter *iter = open_iter(batched(stream_of(&source, false), 4, STK_TAIL_KEEP), NULL);
    const void *bytes;
    size_t size;
    assert_non_null(stk_iter_promises(iter)->no_resume);
    assert_int_equal(stk_iter_save(iter, &bytes, &size), STK_E_UNSUPPORTED);
    assert_error(stk_iter_error(iter), STK_E_UNSUPPORTED, "cannot seek");
    stk_batch *batch = next_batch(iter);
    assert_int_equal(stk_batch_rows(batch), 4);
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void the_limit_on_bad_samples_counts_across_resumes(void **unused)
{
    (void)unused;
    numbers source = {100, .is_bad = is_seventh};
    stk_dataset *dataset = batched(
        stk_ds_on_bad_sample(from_numbers(&source), STK_BAD_REPLACE, NULL), 7, STK_TAIL_KEEP);
    saved state = save_after(stk_ds_ref(dataset), 3);
    stk_iter_opts opts = *FROM(state);
    opts.max_bad_samples = 4;
    stk_iter *iter = open_iter(dataset, &opts);
    delivered rows = {0};
    assert_int_equal(read_batches(iter, 100, &rows), STK_E_DATA);
    assert_int_equal(rows.batches, 1);
    assert_error(stk_iter_error(iter), STK_E_DATA, "record 31: read: planted (more than 4");
    stk_iter_close(iter);
}

/* Written by format version 1, on rank 1 of 2 after 3 batches. Every later version must continue
 * it. */
static void a_state_of_version_one_still_opens(void **unused)
{
    (void)unused;
    static const uint64_t words[] = {0x45544154534b5453,
                                     0x1,
                                     0x4081bec9e8ef5134,
                                     0x2c126b857297fa1f,
                                     0,
                                     0,
                                     0xc,
                                     0x2,
                                     0x1,
                                     0,
                                     0x24,
                                     0x24,
                                     0x3,
                                     0,
                                     0x4,
                                     0xc28bf684e577896};
    saved state = {.size = sizeof words};
    for (size_t offset = 0; offset < sizeof words; offset++) {
        state.bytes[offset] = (unsigned char)(words[offset / 8] >> 8 * (offset % 8));
    }
    numbers source = {50, .is_bad = is_seventh};
    delivered whole = *read_all(elastic_chain(&source, 0, 1, false), NULL);
    const delivered *rest = read_all(elastic_chain(&source, 0, 1, false), FROM(state));
    assert_int_equal(rest->count, 64);
    assert_memory_equal(rest->value, whole.value + 36, 64 * sizeof(int64_t));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_that_was_consumed_is_read_again),
        cmocka_unit_test(the_world_size_can_change),
        cmocka_unit_test(a_finished_run_can_be_given_more_epochs),
        cmocka_unit_test(every_other_mismatch_is_refused),
        cmocka_unit_test(a_run_that_failed_goes_on_as_if_it_had_always_had_the_policy),
        cmocka_unit_test(a_half_delivered_window_goes_on_exactly_or_is_refused),
        cmocka_unit_test(no_other_change_of_policy_is_taken),
        cmocka_unit_test(a_callback_source_is_known_by_its_fingerprint),
        cmocka_unit_test(any_damage_is_refused),
        cmocka_unit_test(a_stream_that_cannot_seek_says_so_and_goes_on),
        cmocka_unit_test(the_limit_on_bad_samples_counts_across_resumes),
        cmocka_unit_test(a_state_of_version_one_still_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
