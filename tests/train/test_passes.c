/* What must hold for the passes of every net. */
#include <math.h>
#include <string.h>

#include "tests/train/rig.h"

#define THREADS(count) STK_OPTS(stk_plan_opts, .threads = (count))

/* Frees `got`. Buffers move on with every pass, so they count only if asked for. */
static void expect_identical(const char *name, outcome got, const outcome *expected, bool buffers)
{
    assert_memory_equal(&got.totals, &expected->totals, sizeof got.totals);
    assert_int_equal(got.count, expected->count);
    for (int place = 0; place < got.count; place++) {
        const result *part = &got.results[place];
        if ((buffers || part->kind != BUFFER) &&
            memcmp(part->numbers, expected->results[place].numbers,
                   (size_t)part->count * sizeof(float)) != 0) {
            fail_msg("%s: %s differs", name, part->name);
        }
    }
    stki_arena_free(&got.arena);
}

/* Gives `check` each case, with the outcome of one plain training pass. */
static void for_each_case(void (*check)(const net_case *, sample_batch *, const outcome *))
{
    for (const net_case *self = net_cases; self < net_cases + net_case_count; self++) {
        sample_batch batch = make_batch(self, 0);
        stk_net *net = plan_case(self, self->rows, THREADS(1));
        outcome plain = run_net(net, &batch, STK_PASS_TRAIN, 0);
        stk_net_free(net);
        check(self, &batch, &plain);
        stki_arena_free(&plain.arena);
        stki_arena_free(&batch.arena);
    }
}

static void check_threads(const net_case *self, sample_batch *batch, const outcome *plain)
{
    stk_net *net = plan_case(self, self->rows, THREADS(5));
    expect_identical(self->name, run_net(net, batch, STK_PASS_TRAIN, 0), plain, true);
    for (int32_t threads = 1; threads <= 3; threads++) {
        stk_net_set_threads(net, threads);
        expect_identical(self->name, run_net(net, batch, STK_PASS_TRAIN, 0), plain, false);
    }
    stk_net_free(net);
}

static void results_do_not_depend_on_the_threads(void **state)
{
    (void)state;
    for_each_case(check_threads);
}

static void check_padding(const net_case *self, sample_batch *batch, const outcome *plain)
{
    (void)batch;
    sample_batch padded = make_batch(self, 3);
    stk_net *net = plan_case(self, 2 * self->rows + 3, THREADS(2));
    expect_identical(self->name, run_net(net, &padded, STK_PASS_TRAIN, 0), plain, true);
    stk_net_free(net);
    stki_arena_free(&padded.arena);
}

static void padding_rows_reach_no_statistic_or_gradient(void **state)
{
    (void)state;
    for_each_case(check_padding);
}

static void expect_gradients(const outcome *got, const outcome *plain, float factor)
{
    for (int place = 0; place < got->count; place++) {
        const result *part = &got->results[place];
        for (int64_t index = 0; part->kind == WEIGHT_GRADIENT && index < part->count; index++) {
            float expected = factor * plain->results[place].numbers[index];
            REQUIRE(fabsf(part->numbers[index] - expected) <=
                    factor * 1e-4F * (1 + fabsf(expected)));
        }
    }
}

static void check_empty(const net_case *self, sample_batch *batch, const outcome *plain)
{
    stk_net *net = plan_case(self, self->rows, THREADS(2));
    batch->rows = 0;
    outcome empty = run_net(net, batch, STK_PASS_TRAIN, 0);
    assert_true(empty.totals.loss_sum == 0 && empty.totals.rows == 0 && empty.totals.correct == 0);
    expect_gradients(&empty, plain, 0);
    batch->rows = self->rows;
    expect_identical(self->name, run_net(net, batch, STK_PASS_TRAIN, 0), plain, true);
    stki_arena_free(&empty.arena);
    stk_net_free(net);
}

static void a_batch_of_padding_gives_zero_gradients_and_changes_nothing(void **state)
{
    (void)state;
    for_each_case(check_empty);
}

static void check_accumulation(const net_case *self, sample_batch *batch, const outcome *plain)
{
    stk_net *net = plan_case(self, self->rows, THREADS(2));
    const int64_t rows[] = {self->rows, 0, self->rows};
    const float factors[] = {1, 1, 2};
    for (size_t pass = 0; pass < COUNT(rows); pass++) {
        batch->rows = rows[pass];
        outcome sum = run_net(net, batch, STK_PASS_TRAIN, pass ? STK_BACKWARD_ACCUMULATE : 0);
        expect_gradients(&sum, plain, factors[pass]);
        stki_arena_free(&sum.arena);
    }
    stk_net_free(net);
}

static void gradients_accumulate(void **state)
{
    (void)state;
    for_each_case(check_accumulation);
}

static void sequences_that_are_all_empty_are_valid(void **state)
{
    (void)state;
    const net_case *self = find_case("sequence graph");
    sample_batch batch = make_batch(self, 0);
    memset(field_of(&batch, "length")->data, 0, field_of(&batch, "length")->bytes);
    stk_net *net = plan_case(self, self->rows, THREADS(2));
    outcome run = run_net(net, &batch, STK_PASS_TRAIN, 0);
    assert_true(run.totals.loss_sum > 0);
    for (const result *part = run.results; part < run.results + run.count; part++) {
        for (int64_t index = 0; index < part->count; index++) {
            REQUIRE(part->kind == BUFFER ? part->numbers[index] > 0 : part->numbers[index] == 0);
        }
    }
    stk_net_free(net);
    stki_arena_free(&run.arena);
    stki_arena_free(&batch.arena);
}

enum {
    DROP_ROWS = 4,
    DROP_WIDTH = 2000
};

static void drop_ones(uint64_t seed, int64_t rows, const stk_pass_opts *pass, float *output)
{
    static uint8_t ones[DROP_ROWS * DROP_WIDTH];
    memset(ones, 1, sizeof ones);
    const stk_tensor field = {.struct_size = sizeof field,
                              .name = "x",
                              .data = ones,
                              .shape = SHAPE(DROP_ROWS, DROP_WIDTH),
                              .ndim = 2,
                              .dtype = STK_U8};
    stk_net *net = stk_net_new();
    stk_value input = stk_net_input(net, "x", 1, SHAPE(DROP_WIDTH), NULL);
    stk_net_squared_loss(net, NULL, stk_net_dropout(net, NULL, input, 0.2, NULL), "x", NULL);
    assert_int_equal(stk_net_plan(net, rows, STK_OPTS(stk_plan_opts, .seed = seed)), STK_OK);
    assert_int_equal(stk_net_forward_tensors(net, (const stk_tensor *[]){&field, NULL}, rows,
                                             STK_PASS_TRAIN, pass),
                     STK_OK);
    assert_int_equal(stk_net_read(net, stk_net_output(net), output, COUNT(ones)), STK_OK);
    stk_net_free(net);
}

static void expect_independent(const float *left, const float *right)
{
    int dropped = 0;
    int both = 0;
    for (int index = 0; index < DROP_WIDTH; index++) {
        REQUIRE(left[index] == 0 || left[index] == 1.25F);
        dropped += left[index] == 0;
        both += left[index] == 0 && right[index] == 0;
    }
    assert_in_range(dropped, 330, 470);
    assert_in_range(both, 45, 115);
}

static void dropout_follows_the_seed_the_step_and_the_global_row(void **state)
{
    (void)state;
    static float whole[DROP_ROWS][DROP_WIDTH];
    static float other[DROP_ROWS][DROP_WIDTH];
    drop_ones(0, DROP_ROWS, NULL, whole[0]);
    expect_independent(whole[0], whole[1]);
    drop_ones(0, 1, STK_OPTS(stk_pass_opts, .step = 1), other[0]);
    expect_independent(other[0], whole[0]);
    expect_independent(other[0], whole[1]);
    drop_ones(1, 1, NULL, other[0]);
    expect_independent(other[0], whole[0]);
    drop_ones(0, 2, STK_OPTS(stk_pass_opts, .first_row = 1, .row_stride = 2), other[0]);
    assert_memory_equal(other[0], whole[1], sizeof whole[1]);
    assert_memory_equal(other[1], whole[3], sizeof whole[3]);
}

static void a_padded_batch_of_the_pipeline_gives_the_same(void **state)
{
    (void)state;
    const net_case *self = find_case("residual");
    sample_batch batch = make_batch(self, 0);
    stk_field fields[2];
    const void *data[2];
    for (int index = 0; index < 2; index++) {
        const stk_tensor *tensor = batch.fields[index];
        fields[index] = (stk_field){.struct_size = sizeof(stk_field),
                                    .name = tensor->name,
                                    .shape = tensor->shape + 1,
                                    .ndim = tensor->ndim - 1,
                                    .dtype = tensor->dtype};
        data[index] = tensor->data;
    }
    stk_dataset *dataset = stk_from_arrays(FIELDS(&fields[0], &fields[1]), data, self->rows, NULL);
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 8, STK_TAIL_PAD, NULL), NULL);
    stk_batch *padded = next_batch(iter);
    stk_net *net = plan_case(self, 8, THREADS(1));
    outcome plain = run_net(net, &batch, STK_PASS_TRAIN, 0);
    assert_int_equal(stk_net_forward(net, padded, STK_PASS_TRAIN, NULL), STK_OK);
    assert_memory_equal(stk_net_last_result(net), &plain.totals, sizeof plain.totals);
    stk_batch_release(padded);
    stk_iter_close(iter);
    stk_net_free(net);
    stki_arena_free(&plain.arena);
    stki_arena_free(&batch.arena);
}

typedef struct watcher {
    const stk_tensor *gradients;
    float seen[1024];
    int64_t first;
    int calls;
} watcher;

static void note_gradients(void *user, int64_t first)
{
    watcher *watch = user;
    REQUIRE(first < watch->first);
    memcpy(watch->seen + first, (const float *)watch->gradients->data + first,
           (size_t)(watch->first - first) * sizeof(float));
    watch->first = first;
    watch->calls++;
}

static void gradients_are_announced_once_they_are_final(void **state)
{
    (void)state;
    const net_case *self = find_case("text classifier");
    sample_batch batch = make_batch(self, 0);
    stk_net *net = plan_case(self, self->rows, THREADS(1));
    for (int64_t rows = self->rows; rows >= 0; rows -= self->rows) {
        watcher watch = {.gradients = stk_net_gradients(net), .first = net->gradients.count};
        REQUIRE(watch.gradients->bytes <= sizeof watch.seen);
        assert_int_equal(stk_net_forward_tensors(net, batch.fields, rows, STK_PASS_TRAIN, NULL),
                         STK_OK);
        assert_int_equal(stki_net_backward(net, 0, note_gradients, &watch), STK_OK);
        assert_int_equal(watch.calls, 4);
        assert_int_equal(watch.first, 0);
        assert_memory_equal(watch.seen, watch.gradients->data, watch.gradients->bytes);
    }
    stk_net_free(net);
    stki_arena_free(&batch.arena);
}

/* Sets one number of a field, expects the error, and checks that the net is none the worse. */
static void expect_bad_number(const char *name, const char *field, int64_t index, int64_t number,
                              const char *text)
{
    const net_case *self = find_case(name);
    sample_batch good = make_batch(self, 0);
    sample_batch bad = make_batch(self, 0);
    const stk_tensor *tensor = field_of(&bad, field);
    if (tensor->dtype == STK_I32) {
        ((int32_t *)tensor->data)[index] = (int32_t)number;
    } else {
        ((int64_t *)tensor->data)[index] = number;
    }
    stk_net *net = plan_case(self, self->rows, THREADS(1));
    stk_net *untouched = plan_case(self, self->rows, THREADS(1));
    assert_int_equal(stk_net_forward_tensors(net, bad.fields, self->rows, STK_PASS_TRAIN, NULL),
                     STK_E_DATA);
    assert_error(stk_net_error(net), STK_E_DATA, text);
    assert_int_equal(stk_net_backward(net, 0), STK_E_INVALID);
    outcome plain = run_net(untouched, &good, STK_PASS_TRAIN, 0);
    expect_identical(name, run_net(net, &good, STK_PASS_TRAIN, 0), &plain, true);
    assert_null(stk_net_error(net));
    stk_net_free(net);
    stk_net_free(untouched);
    stki_arena_free(&plain.arena);
    stki_arena_free(&good.arena);
    stki_arena_free(&bad.arena);
}

static void numbers_out_of_range_are_named(void **state)
{
    (void)state;
    expect_bad_number("softmax", "class", 2, 11, "softmax_loss1: row 2 has the class 11");
    expect_bad_number("softmax", "class", 0, -1, "which is no class from 0 to 10");
    expect_bad_number("softmax, mixed labels", "other_label", 3, 7, "row 3 has the other_label 7");
    expect_bad_number("text classifier", "x", 41, 23, "embedding1: row 5 has the token 23");
    expect_bad_number("language model", "targets", 8, 23, "token_loss1: row 1 has the target 23");
    expect_bad_number("language model", "targets", 8, -1, "neither -100 nor from 0 to 22");
    expect_bad_number("language model", "segments", 9, 0, "x: row 1 has the segment 0 at step 2");
    expect_bad_number("sequence graph", "length", 1, 6, "x: row 1 has the length 6");
    expect_bad_number("sequence graph", "length", 1, -1, "not from 0 to 5");
    expect_bad_number("sparse linear", "x_indices", 0, 31, "has the column 31");
    expect_bad_number("sparse linear, unknown columns", "x_indices", 0, -1, "has the column -1");
    expect_bad_number("sparse linear", "x_offsets", 6, 1000, "row 5 runs from");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_do_not_depend_on_the_threads),
        cmocka_unit_test(padding_rows_reach_no_statistic_or_gradient),
        cmocka_unit_test(a_batch_of_padding_gives_zero_gradients_and_changes_nothing),
        cmocka_unit_test(gradients_accumulate),
        cmocka_unit_test(sequences_that_are_all_empty_are_valid),
        cmocka_unit_test(dropout_follows_the_seed_the_step_and_the_global_row),
        cmocka_unit_test(a_padded_batch_of_the_pipeline_gives_the_same),
        cmocka_unit_test(gradients_are_announced_once_they_are_final),
        cmocka_unit_test(numbers_out_of_range_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
