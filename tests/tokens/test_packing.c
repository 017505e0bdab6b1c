/* Packing, against what the documents alone say, over seeded settings. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/random.h"
#include "tests/tokens/rows.h"

enum {
    ROUNDS = 40,
    ALL = INT32_MAX
};

typedef struct setting {
    corpus documents;
    int64_t length;
    int32_t method;
    int32_t end_token;
    int32_t window;
    bool is_stream;
} setting;

static stki_random dice = {1};

static int64_t below(int64_t limit)
{
    return stki_random_below(&dice, limit);
}

static setting draw_setting(int32_t method)
{
    setting drawn = {.method = method};
    drawn.documents.count = 8 + below(120);
    drawn.documents.longest = 3 + below(below(2) ? 20 : 150);
    drawn.documents.bad_every = below(3) ? 0 : 2 + below(5);
    drawn.length = 1 + below(LONGEST_ROW);
    drawn.end_token = below(4) ? END : STK_END_TOKEN_NONE;
    drawn.window = 1 + (int32_t)below(12);
    drawn.is_stream = below(3) == 0;
    return drawn;
}

static stk_dataset *ordered(const setting *given)
{
    stk_dataset *source = (given->is_stream ? stream_of : documents_of)(&given->documents);
    source = stk_ds_on_bad_sample(source, STK_BAD_SKIP, NULL);
    return given->is_stream ? source : stk_ds_shuffle(source, NULL);
}

static stk_dataset *packed(const setting *given)
{
    return stk_ds_pack(ordered(given), given->length, given->method, given->end_token,
                       STK_OPTS(stk_pack_opts, .window = given->window, .pad_token = 3));
}

/* The tokens of an epoch's documents, joined in the order that they have without a pack. */
static int64_t join_documents(const setting *given, int32_t *joined)
{
    stk_iter *iter = open_iter(batched(ordered(given), 1), NULL);
    int64_t count = 0;
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        const stk_tensor *ids = stk_batch_field(batch, "tokens");
        memcpy(joined + count, ids->data, ids->bytes);
        count += ids->shape[1];
        joined[count] = given->end_token;
        count += given->end_token >= 0;
    }
    stk_iter_close(iter);
    return count;
}

static bool starts_document(const int32_t *tokens, int64_t place)
{
    return place == 0 || tokens[place - 1] == END || tokens[place] % ID_STEP == 0;
}

/* Gives the number of its tokens that are no padding. */
static int64_t check_row(const row *made, int64_t length)
{
    int64_t filled = 0;
    for (int32_t segment = 0, position = 0; filled < length && made->segments[filled]; filled++) {
        /* An end token alone may be the rest of a long document, or an empty one. */
        bool is_new = made->segments[filled] != segment;
        REQUIRE(is_new || !starts_document(made->tokens, filled));
        REQUIRE(is_new || made->tokens[filled] == END ||
                made->tokens[filled] == made->tokens[filled - 1] + 1);
        position = is_new ? 0 : position + 1;
        assert_int_equal(made->segments[filled], segment += is_new);
        assert_int_equal(made->positions[filled], position);
        REQUIRE(filled == 0 || made->targets[filled - 1] == made->tokens[filled]);
    }
    for (int64_t place = filled; place < length; place++) {
        REQUIRE(made->tokens[place] == 3 && made->targets[place] == STK_IGNORED_TARGET);
        REQUIRE(made->segments[place] == 0 && made->positions[place] == 0);
    }
    REQUIRE(filled > 0);
    return filled;
}

static int32_t expected[128 * 160];
static int32_t actual[128 * 160];

static void concat_cuts_the_joined_documents(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        const setting given = draw_setting(STK_PACK_CONCAT);
        int64_t count = join_documents(&given, expected);
        expected[count] = STK_IGNORED_TARGET;
        delivery got = {0};
        deliver(&got, batched(packed(&given), 3), NULL, ALL, NULL);
        int64_t done = 0;
        for (const row *made = got.rows; made < got.rows + got.count; made++) {
            int64_t filled = check_row(made, given.length);
            REQUIRE(done + filled <= count && (filled == given.length || done + filled == count));
            assert_memory_equal(made->tokens, expected + done, (size_t)filled * sizeof(int32_t));
            assert_int_equal(made->targets[filled - 1], expected[done += filled]);
            assert_int_equal(made->index, made - got.rows);
        }
        assert_int_equal(done, count);
        free(got.rows);
    }
}

static int compare_ids(const void *left, const void *right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

/* A document is cut only at multiples of the row's length, and there the target is what follows. */
static void check_cuts(const setting *given, const row *made, int64_t filled)
{
    for (int64_t place = 0; place < filled; place++) {
        int32_t id = made->tokens[place];
        REQUIRE(id == END || id % ID_STEP % given->length == made->positions[place]);
    }
    int32_t last = made->tokens[filled - 1];
    bool ends_text =
        last != END && last % ID_STEP + 1 == length_of(&given->documents, last / ID_STEP - 1);
    int32_t next = last == END || (ends_text && given->end_token < 0) ? STK_IGNORED_TARGET
                   : ends_text                                        ? END
                                                                      : last + 1;
    assert_int_equal(made->targets[filled - 1], next);
}

static void fit_keeps_documents_whole_and_loses_nothing(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        const setting given = draw_setting(STK_PACK_FIT);
        int64_t count = join_documents(&given, expected);
        delivery got = {0};
        deliver(&got, batched(packed(&given), 3), NULL, ALL, NULL);
        int64_t done = 0;
        for (const row *made = got.rows; made < got.rows + got.count; made++) {
            int64_t filled = check_row(made, given.length);
            REQUIRE(done + filled <= count);
            check_cuts(&given, made, filled);
            memcpy(actual + done, made->tokens, (size_t)filled * sizeof(int32_t));
            done += filled;
        }
        assert_int_equal(done, count);
        qsort(expected, (size_t)count, sizeof *expected, compare_ids);
        qsort(actual, (size_t)count, sizeof *actual, compare_ids);
        assert_memory_equal(actual, expected, (size_t)count * sizeof *actual);
        free(got.rows);
    }
}

static void fit_pads_little_and_says_how_much(void **state)
{
    (void)state;
    const setting given = {{2000, 40, 0}, LONGEST_ROW, STK_PACK_FIT, END, 0, false};
    stk_iter *iter = open_iter(batched(packed(&given), 8), NULL);
    int64_t places = 0;
    int64_t padding = 0;
    for (stk_batch *batch; (batch = next_batch(iter)); stk_batch_release(batch)) {
        const int32_t *segments = batch_data(batch, "segments");
        for (int64_t place = 0; place < stk_batch_rows(batch) * LONGEST_ROW; place++, places++) {
            padding += segments[place] == 0;
        }
    }
    stk_stats *stats = stk_iter_stats(iter);
    REQUIRE(stats->packed_tokens == places && stats->padding_tokens == padding);
    REQUIRE(padding > 0 && padding < places / 100);
    stk_stats_free(stats);
    stk_iter_close(iter);
}

static stk_dataset *two_epochs(const setting *given)
{
    return stk_ds_repeat(batched(packed(given), 4), 2);
}

static void threads_and_resumes_change_nothing(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        const setting given = draw_setting(round % 2 ? STK_PACK_FIT : STK_PACK_CONCAT);
        stk_iter_opts opts = {sizeof opts, .seed = 5, .threads = STK_THREADS_INLINE};
        delivery whole = {0};
        deliver(&whole, two_epochs(&given), NULL, ALL, &opts);
        int64_t bad = 0;
        for (int64_t document = 0; document < given.documents.count; document++) {
            bad += 2 * is_bad(&given.documents, document);
        }
        assert_int_equal(whole.bad_samples, bad);
        delivery pieces = {0};
        do {
            opts.threads = (int32_t)below(6);
            opts.memory_limit = below(4) ? 0 : 100000;
            deliver(&pieces, two_epochs(&given), pieces.batches ? &pieces : NULL,
                    1 + below(1 + whole.batches / 2), &opts);
        } while (pieces.batches < whole.batches);
        assert_same_rows(&whole, &pieces);
        free(whole.rows);
    }
}

static void each_epoch_has_a_new_order(void **state)
{
    (void)state;
    for (int kind = 0; kind < 4; kind++) {
        const setting given = {{90, 20, 0}, 32, kind % 2 ? STK_PACK_FIT : STK_PACK_CONCAT,
                               END,         4,  kind / 2};
        delivery epochs[2] = {0};
        for (int64_t epoch = 0; epoch < 2; epoch++) {
            deliver(&epochs[epoch], batched(packed(&given), 4), NULL, 1,
                    STK_OPTS(stk_iter_opts, .first_epoch = epoch));
        }
        assert_memory_not_equal(epochs[0].rows, epochs[1].rows, 4 * sizeof(row));
        free(epochs[0].rows);
        free(epochs[1].rows);
    }
}

static void a_generator_learns_the_seed_and_the_epoch(void **state)
{
    (void)state;
    const corpus documents = {50, 20, 0};
    stk_dataset *epochs = stk_ds_repeat(stk_ds_take(batched(stream_of(&documents), 1), 1), 2);
    delivery got = {0};
    deliver(&got, epochs, NULL, ALL, STK_OPTS(stk_iter_opts, .seed = 2, .first_epoch = 3));
    assert_int_equal(got.rows[0].tokens[0], (23 + 1) * ID_STEP);
    assert_int_equal(got.rows[1].tokens[0], (24 + 1) * ID_STEP);
    free(got.rows);
}

/* Each rank's rows, dealt back into the order of one process. */
static void deliver_ranks(delivery *all, const setting *given, int64_t ranks, int64_t size,
                          int64_t steps)
{
    const delivery before = *all;
    for (int64_t rank = 0, batches = 0; rank < ranks; rank++) {
        delivery own = {0};
        stk_dataset *dataset = stk_ds_for_rank(batched(packed(given), size), rank, ranks);
        deliver(&own, dataset, before.state_size ? &before : NULL, steps,
                STK_OPTS(stk_iter_opts, .threads = 2, .flags = STK_ITER_RESUME_BY_SAMPLE));
        REQUIRE(rank == 0 || own.batches == batches);
        batches = own.batches;
        for (int64_t number = 0; number < own.count; number++) {
            all->rows[before.count + number * ranks + rank] = own.rows[number];
        }
        all->count += own.count;
        all->bad_samples += own.bad_samples;
        memcpy(all->state, own.state, all->state_size = own.state_size);
        free(own.rows);
    }
}

static void ranks_take_equal_steps_and_may_change(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS / 2; round++) {
        const setting given = draw_setting(round % 2 ? STK_PACK_FIT : STK_PACK_CONCAT);
        delivery whole = {0};
        deliver(&whole, batched(packed(&given), 6), NULL, ALL, NULL);
        delivery all = {.rows = calloc((size_t)whole.count + 1, sizeof(row))};
        deliver_ranks(&all, &given, 3, 2, 1 + below(3));
        deliver_ranks(&all, &given, 2, 3, below(3));
        deliver_ranks(&all, &given, 4, 1, below(3));
        deliver(&all, batched(packed(&given), 4), &all, ALL, NULL);
        assert_same_rows(&whole, &all);
        free(whole.rows);
    }
}

static void a_shard_before_the_pack_is_announced(void **state)
{
    (void)state;
    const corpus documents = {50, 20, 0};
    for (int is_endless = 0; is_endless < 2; is_endless++) {
        stk_dataset *own = stk_ds_shard(documents_of(&documents), 1, 2, STK_TAIL_PAD, NULL);
        own = is_endless ? stk_ds_repeat(own, STK_FOREVER) : own;
        own = batched(stk_ds_pack(own, 8, STK_PACK_CONCAT, END, NULL), 2);
        assert_int_equal(stk_ds_warning(own, 0) == NULL, is_endless);
        stk_iter *iter = open_iter(own, NULL);
        assert_int_equal(stk_iter_promises(iter)->unequal_steps == NULL, is_endless);
        assert_non_null(stk_iter_promises(iter)->no_elastic);
        stk_batch_release(next_batch(iter));
        stk_iter_close(iter);
    }
}

static void a_bad_document_is_named_and_can_be_skipped_from_then_on(void **state)
{
    (void)state;
    const corpus documents = {400, 20, 300};
    stk_dataset *later = stk_ds_skip(documents_of(&documents), 2);
    stk_dataset *failing = batched(
        stk_ds_pack(stk_ds_ref(later), 16, STK_PACK_FIT, END, STK_OPTS(stk_pack_opts, .window = 4)),
        2);
    stk_dataset *skipping = stk_ds_on_bad_sample(later, STK_BAD_SKIP, NULL);
    skipping = batched(
        stk_ds_pack(skipping, 16, STK_PACK_FIT, END, STK_OPTS(stk_pack_opts, .window = 4)), 2);
    delivery whole = {0};
    delivery mended = {0};
    deliver(&whole, stk_ds_ref(skipping), NULL, ALL, NULL);
    deliver(&mended, stk_ds_ref(failing), NULL, 20, NULL);
    deliver(&mended, skipping, &mended, ALL, NULL);
    assert_same_rows(&whole, &mended);
    assert_fails(failing, NULL, STK_E_DATA, "record 301");
    free(whole.rows);
}

static void documents_that_give_nothing_are_an_error(void **state)
{
    (void)state;
    const setting all_bad = {{5, 20, 1}, 8, STK_PACK_FIT, END, 1, false};
    assert_fails(batched(packed(&all_bad), 1), NULL, STK_E_DATA, "it is spoiled");
    const corpus empty = {5, 0, 0};
    stk_dataset *endless = stk_ds_repeat(documents_of(&empty), STK_FOREVER);
    assert_fails(batched(stk_ds_pack(endless, 8, STK_PACK_CONCAT, STK_END_TOKEN_NONE, NULL), 1),
                 STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE), STK_E_DATA,
                 "gave no token");
}

static void what_cannot_be_packed_is_refused(void **state)
{
    (void)state;
    const corpus documents = {5, 20, 0};
    stk_dataset *wide = stk_ds_cast(documents_of(&documents), "tokens", STK_I64, NULL);
    assert_refused(stk_ds_pack(wide, 8, STK_PACK_FIT, END, NULL), STK_E_INVALID, "list of i32");
    assert_refused(stk_ds_pack(documents_of(&documents), 0, STK_PACK_FIT, END, NULL), STK_E_INVALID,
                   "length");
    assert_refused(stk_ds_pack(batched(documents_of(&documents), 1), 8, STK_PACK_FIT, END, NULL),
                   STK_E_UNSUPPORTED, "before batch");
    assert_refused(
        stk_ds_shuffle(stk_ds_pack(documents_of(&documents), 8, STK_PACK_FIT, END, NULL), NULL),
        STK_E_UNSUPPORTED, "shuffle_window");
}

static void assert_document_fields(const char *const *kept)
{
    const corpus documents = {2, 4, 0};
    const int64_t lengths[] = {length_of(&documents, 0) + 1, length_of(&documents, 1) + 1};
    int64_t filled = lengths[0] + lengths[1];
    stk_dataset *rows = stk_ds_pack(documents_of(&documents), 12, STK_PACK_CONCAT, END, NULL);
    rows = stk_ds_document_fields(stk_ds_select(rows, kept),
                                  NAMES("labels", "loss_mask", "cu_seqlens"), STK_END_TOKEN_AUTO,
                                  NULL);
    stk_iter *iter = open_iter(batched(rows, 1), NULL);
    stk_batch *batch = next_batch(iter);
    const int32_t *tokens = batch_data(batch, "tokens");
    for (int64_t place = 0; place < 12; place++) {
        assert_int_equal(((const int64_t *)batch_data(batch, "labels"))[place],
                         place == lengths[0] || place >= filled ? STK_IGNORED_TARGET
                                                                : tokens[place]);
        assert_true(((const float *)batch_data(batch, "loss_mask"))[place] ==
                    (place < filled && tokens[place] != END));
    }
    assert_memory_equal(batch_data(batch, "cu_seqlens"),
                        ((const int32_t[]){0, (int32_t)lengths[0], 12}), sizeof(int32_t[3]));
    stk_batch_release(batch);
    stk_iter_close(iter);
}

static void fields_follow_the_documents_of_a_row(void **state)
{
    (void)state;
    assert_document_fields(NAMES("tokens", "segments"));
    /* As in a blend with token files. */
    assert_document_fields(NAMES("tokens", "targets"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(concat_cuts_the_joined_documents),
        cmocka_unit_test(fit_keeps_documents_whole_and_loses_nothing),
        cmocka_unit_test(fit_pads_little_and_says_how_much),
        cmocka_unit_test(threads_and_resumes_change_nothing),
        cmocka_unit_test(each_epoch_has_a_new_order),
        cmocka_unit_test(a_generator_learns_the_seed_and_the_epoch),
        cmocka_unit_test(ranks_take_equal_steps_and_may_change),
        cmocka_unit_test(a_shard_before_the_pack_is_announced),
        cmocka_unit_test(a_bad_document_is_named_and_can_be_skipped_from_then_on),
        cmocka_unit_test(documents_that_give_nothing_are_an_error),
        cmocka_unit_test(what_cannot_be_packed_is_refused),
        cmocka_unit_test(fields_follow_the_documents_of_a_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
