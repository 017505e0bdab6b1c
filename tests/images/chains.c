#include "tests/images/chains.h"

#include <stdio.h>
#include <string.h>

#include <xxhash.h>

enum {
    SEED = 11,
    LONGEST_TEXT = 2000,
    MOST_RECORDS = 64,
    GLOBAL_BATCH = 6,
    EPOCHS = 2
};

stk_dataset *with(stk_dataset *data, const char *format, ...)
{
    char text[LONGEST_TEXT] = "[";
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text + 1, sizeof text - 2, format, arguments);
    va_end(arguments);
    REQUIRE(length < LONGEST_TEXT - 2);
    text[1 + length] = ']';
    return stk_ds_apply_json(data, json(text), NULL);
}

stk_dataset *apart(stk_dataset *data)
{
    return stk_ds_rename(stk_ds_rename(data, "image", "aside"), "aside", "image");
}

stk_iter *open_singly(stk_dataset *data, int32_t threads)
{
    return open_iter(stk_ds_batch(data, 1, STK_TAIL_KEEP, NULL),
                     STK_OPTS(stk_iter_opts, .seed = SEED, .threads = threads));
}

void assert_same_samples(stk_dataset *left, stk_dataset *right)
{
    stk_iter *iters[] = {open_singly(left, STK_THREADS_INLINE), open_singly(right, 2)};
    int count = 0;
    for (stk_batch *batch; (batch = next_batch(iters[0])); stk_batch_release(batch), count++) {
        stk_batch *other = next_batch(iters[1]);
        REQUIRE(other);
        for (int32_t index = 0; index < stk_batch_field_count(batch); index++) {
            const stk_tensor *expected = stk_batch_field_at(batch, index);
            const stk_tensor *actual = stk_batch_field(other, expected->name);
            REQUIRE(actual && actual->ndim == expected->ndim);
            assert_memory_equal(actual->shape, expected->shape,
                                (size_t)actual->ndim * sizeof(int64_t));
            REQUIRE(actual->bytes == 0 || memcmp(actual->data, expected->data, actual->bytes) == 0);
        }
        stk_batch_release(other);
    }
    REQUIRE(count > 0 && !next_batch(iters[1]));
    stk_iter_close(iters[0]);
    stk_iter_close(iters[1]);
}

void assert_some_sample_is_bad(stk_dataset *data, const char *text)
{
    stk_iter *iter = open_singly(data, STK_THREADS_INLINE);
    stk_batch *batch;
    while (stk_iter_next(iter, &batch) == STK_OK) {
        stk_batch_release(batch);
    }
    assert_error(stk_iter_error(iter), STK_E_DATA, text);
    stk_iter_close(iter);
}

/* ---- The guarantees ---- */

typedef struct digests {
    uint64_t of[EPOCHS][MOST_RECORDS];
} digests;

static uint64_t digest_row(const stk_batch *batch, int64_t row)
{
    uint64_t digest = 0;
    for (int32_t index = 0; index < stk_batch_field_count(batch); index++) {
        const stk_tensor *field = stk_batch_field_at(batch, index);
        size_t size = field->bytes / (size_t)stk_batch_rows(batch);
        digest = XXH64((const char *)field->data + (size_t)row * size, size, digest);
    }
    return digest;
}

/* Adds, so that a sample that came twice would show. */
static void take(stk_iter *iter, int64_t most, digests *found)
{
    for (stk_batch *batch; most-- > 0 && (batch = next_batch(iter)); stk_batch_release(batch)) {
        for (int64_t row = 0; row < stk_batch_rows(batch); row++) {
            int64_t record = ((const int64_t *)batch_data(batch, "index"))[row];
            REQUIRE(record < MOST_RECORDS);
            found->of[stk_batch_epoch(batch)][record] += digest_row(batch, row);
        }
    }
}

static stk_iter *open_rank(stk_dataset *data, int64_t rank, int64_t ranks, stk_iter_opts opts)
{
    data = stk_ds_shard(stk_ds_shuffle(stk_ds_ref(data), NULL), rank, ranks, STK_TAIL_KEEP, NULL);
    opts.struct_size = sizeof opts;
    opts.seed = SEED;
    data = stk_ds_batch(data, GLOBAL_BATCH / ranks, STK_TAIL_KEEP, NULL);
    return open_iter(stk_ds_repeat(data, EPOCHS), &opts);
}

/* One rank takes `head` batches, and then `ranks` go on from its state. */
static digests run_ranks(stk_dataset *data, int64_t head, int64_t ranks, stk_iter_opts opts)
{
    digests found = {0};
    stk_iter *first = open_rank(data, 0, 1, opts);
    take(first, head, &found);
    assert_int_equal(stk_iter_save(first, &opts.state, &opts.state_size), STK_OK);
    for (int64_t rank = 0; rank < ranks; rank++) {
        stk_iter *iter = open_rank(data, rank, ranks, opts);
        take(iter, INT64_MAX, &found);
        stk_iter_close(iter);
    }
    stk_iter_close(first);
    return found;
}

void assert_guarantees(stk_dataset *data)
{
    const digests expected =
        run_ranks(data, INT64_MAX, 0, (stk_iter_opts){.threads = STK_THREADS_INLINE});
    assert_memory_not_equal(expected.of[0], expected.of[1], sizeof expected.of[0]);
    const digests others[] = {
        run_ranks(data, INT64_MAX, 0, (stk_iter_opts){.threads = 4, .memory_limit = 8 << 20}),
        run_ranks(data, 0, 2, (stk_iter_opts){.threads = 1}),
        run_ranks(data, 1, 1, (stk_iter_opts){.threads = 2}),
        run_ranks(data, 3, 3, (stk_iter_opts){.threads = 3}),
    };
    for (size_t index = 0; index < COUNT(others); index++) {
        assert_memory_equal(&others[index], &expected, sizeof expected);
    }
    stk_ds_release(data);
}
