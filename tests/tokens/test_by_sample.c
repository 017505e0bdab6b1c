/* Resuming with another global batch. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/random.h"
#include "tests/tokens/rows.h"

typedef struct world {
    int64_t ranks;
    int64_t size;
} world;

typedef struct setting {
    corpus documents;
    int32_t tail;
    bool is_prepared; /* the rows' sizes vary */
} setting;

static stki_random dice = {1};

static int64_t below(int64_t limit)
{
    return stki_random_below(&dice, limit);
}

static stk_dataset *epoch_of(const setting *given, world ranks, int64_t rank)
{
    stk_dataset *rows = stk_ds_shuffle(documents_of(&given->documents), NULL);
    rows = given->is_prepared ? stk_ds_pad_to_longest(rows, "tokens", NULL)
                              : stk_ds_select(rows, NAMES("index"));
    rows = ranks.ranks > 1 ? stk_ds_shard(rows, rank, ranks.ranks, given->tail, NULL) : rows;
    return stk_ds_batch(rows, ranks.size, given->tail, NULL);
}

/* Runs each rank for `steps`, or to the end of the epoch, and counts how often each record comes.
 * Gives the steps. */
static int64_t run_world(const setting *given, world ranks, delivery *saved, int64_t steps,
                         int *seen)
{
    const delivery before = *saved;
    const stk_iter_opts opts = {sizeof opts, .threads = 1,
                                .flags = STK_ITER_RESUME_BY_SAMPLE | STK_ITER_END_EACH_EPOCH};
    for (int64_t rank = 0; rank < ranks.ranks; rank++) {
        delivery own = {0};
        deliver(&own, stk_ds_repeat(epoch_of(given, ranks, rank), STK_FOREVER),
                before.state_size ? &before : NULL, steps, &opts);
        for (int64_t number = 0; number < own.count; number++) {
            seen[own.rows[number].index]++;
        }
        free(own.rows);
        REQUIRE(rank == 0 || own.batches == saved->batches);
        /* Any rank's state will do. */
        *saved = rank == 0 || below(2) ? own : *saved;
    }
    return saved->batches;
}

static void assert_epoch(const setting *given, const int *seen, int64_t global_batch)
{
    int64_t missing = 0;
    for (int64_t record = 0; record < given->documents.count; record++) {
        REQUIRE(seen[record] <= 1);
        missing += !seen[record];
    }
    REQUIRE(missing < (given->tail == STK_TAIL_DROP ? global_batch : 1));
}

static void no_sample_is_lost_or_repeated(void **state)
{
    (void)state;
    for (int round = 0; round < 60; round++) {
        const setting given = {
            {40 + below(100), 8, 0}, round % 2 ? STK_TAIL_PAD : STK_TAIL_DROP, round % 3 == 0};
        delivery saved = {0};
        for (int epoch = 0; epoch < 2; epoch++) {
            int seen[140] = {0};
            world ranks = {0};
            for (bool has_ended = false; !has_ended;) {
                ranks = ranks.ranks && below(3) == 0 ? ranks : (world){1 + below(5), 1 + below(5)};
                int64_t steps = 1 + below(5);
                has_ended = run_world(&given, ranks, &saved, steps, seen) < steps;
            }
            assert_epoch(&given, seen, ranks.ranks * ranks.size);
        }
    }
}

static void later_epochs_are_as_if_the_batch_had_always_been(void **state)
{
    (void)state;
    const setting given = {{50, 8, 0}, STK_TAIL_PAD, false};
    const stk_iter_opts opts = {sizeof opts, .flags = STK_ITER_RESUME_BY_SAMPLE};
    delivery first = {0};
    delivery resumed = {0};
    delivery fresh = {0};
    deliver(&first, stk_ds_repeat(epoch_of(&given, (world){1, 7}, 0), 2), NULL, 1, NULL);
    deliver(&resumed, stk_ds_repeat(epoch_of(&given, (world){3, 4}, 0), 2), &first, INT32_MAX,
            &opts);
    deliver(&fresh, stk_ds_repeat(epoch_of(&given, (world){3, 4}, 0), 2), NULL, INT32_MAX, NULL);
    /* Of the first epoch, rank 0 has lost the positions 0, 3 and 6. */
    assert_int_equal(resumed.count, fresh.count - 3);
    assert_memory_equal(resumed.rows, fresh.rows + 3, (size_t)resumed.count * sizeof(row));
    free(first.rows);
    free(resumed.rows);
    free(fresh.rows);
}

static void it_must_be_asked_for_and_possible(void **state)
{
    (void)state;
    const setting given = {{50, 8, 0}, STK_TAIL_PAD, false};
    delivery saved = {0};
    deliver(&saved, epoch_of(&given, (world){2, 4}, 0), NULL, 1, NULL);
    stk_iter_opts opts = {sizeof opts, .state = saved.state, .state_size = saved.state_size};
    assert_fails(epoch_of(&given, (world){3, 4}, 0), &opts, STK_E_STATE, "resume by sample");
    opts.flags = STK_ITER_RESUME_BY_SAMPLE;
    deliver(&saved, stk_ds_take(epoch_of(&given, (world){2, 4}, 0), 3), NULL, 1, NULL);
    assert_fails(stk_ds_take(epoch_of(&given, (world){3, 4}, 0), 3), &opts, STK_E_STATE,
                 "counts batches");
    deliver(&saved, batched(stream_of(&given.documents), 1), NULL, 1, NULL);
    opts.state_size = saved.state_size;
    assert_fails(batched(stream_of(&given.documents), 2), &opts, STK_E_STATE, "is a stream");
    free(saved.rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_sample_is_lost_or_repeated),
        cmocka_unit_test(later_epochs_are_as_if_the_batch_had_always_been),
        cmocka_unit_test(it_must_be_asked_for_and_possible),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
