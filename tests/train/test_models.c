/* The built-in models' losses, the language model under a trainer, and export. */
#include <math.h>
#include <string.h>

#include <stoker/train.h>

#include "bench/gpu/thread_ranks.h"
#include "lib/train/trainer/checkpoint.h"
#include "tests/train/rig.h"

#define ONE_THREAD STK_OPTS(stk_plan_opts, .threads = 1)
#define TENSOR(label, type, numbers, ...)                                                          \
    &(stk_tensor)                                                                                  \
    {                                                                                              \
        .struct_size = sizeof(stk_tensor), .name = (label), .data = (numbers),                     \
        .shape = SHAPE(__VA_ARGS__), .ndim = 2, .dtype = (type)                                    \
    }

enum {
    ROWS = 4,
    STEPS = 5,
    WORDS = 11,
    COUNTED = 12,
    NONE = STK_IGNORED_TARGET
};

static int32_t tokens[ROWS][STEPS] = {{1, 2, 3, 4, 5}, {6, 7, 8, 9, 10}, {3, 1}, {0}};
static int32_t targets[ROWS][STEPS] = {
    {2, 3, 4, 5, 6}, {7, 8, 9, 10, 0}, {1, 4, NONE, NONE, NONE}, {NONE, NONE, NONE, NONE, NONE}};
static int32_t segments[ROWS][STEPS] = {{1, 1, 2, 2, 2}, {1, 1, 1, 1, 2}, {1, 1}, {1}};

static stk_net *planned(stk_net *net, int64_t rows)
{
    assert_int_equal(stk_net_plan(net, rows, ONE_THREAD), STK_OK);
    return net;
}

static void expect_unbuilt(stk_net *net, const char *text)
{
    assert_error(stk_net_error(net), STK_E_INVALID, text);
    stk_net_free(net);
}

/* With zero weights, the outputs are the last biases. */
static stk_net *constant_mlp(uint64_t flags, int64_t outputs, const float *biases)
{
    stk_net *net =
        planned(stk_net_model("mlp", STK_OPTS(stk_model_opts, .shape = SHAPE(1), .ndim = 1,
                                              .classes = outputs, .flags = flags)),
                1);
    memset(stk_net_parameters(net)->data, 0, stk_net_parameters(net)->bytes);
    memcpy(stk_net_tensor(net, "fc2.bias")->data, biases, stk_net_tensor(net, "fc2.bias")->bytes);
    return net;
}

static stk_status evaluate_row(stk_net *net, float *labels, int64_t count)
{
    const stk_tensor *fields[] = {TENSOR("data", STK_F32, &(float){1}, 1, 1),
                                  TENSOR("label", STK_F32, labels, 1, count), NULL};
    return stk_net_forward_tensors(net, fields, 1, STK_PASS_EVALUATE, NULL);
}

static void a_model_for_regression_has_one_output_by_default(void **state)
{
    (void)state;
    stk_net *net = constant_mlp(STK_MODEL_REGRESSION, 0, &(float){2.5F});
    assert_int_equal(evaluate_row(net, &(float){-0.5F}, 1), STK_OK);
    assert_true(stk_net_last_result(net)->loss_sum == 4.5);
    float output;
    assert_int_equal(stk_net_read(net, stk_net_output(net), &output, 1), STK_OK);
    assert_true(output == 2.5F);
    stk_net_free(net);
}

static void a_model_for_several_labels_survives_extreme_scores(void **state)
{
    (void)state;
    stk_net *net = constant_mlp(STK_MODEL_MULTI_LABEL, 3, (float[]){2000, -3000, 0});
    assert_int_equal(evaluate_row(net, (float[]){1, 0, 0}, 3), STK_OK);
    assert_true(fabs(stk_net_last_result(net)->loss_sum - M_LN2) < 1e-9);
    assert_int_equal(stk_net_last_result(net)->correct, 1);
    assert_int_equal(evaluate_row(net, (float[]){0, 1, 0}, 3), STK_OK);
    assert_true(fabs(stk_net_last_result(net)->loss_sum - 5000 - M_LN2) < 1e-9);
    assert_int_equal(stk_net_last_result(net)->correct, 0);
    assert_int_equal(evaluate_row(net, (float[]){0, -1, 0}, 3), STK_E_DATA);
    assert_error(stk_net_error(net), STK_E_DATA,
                 "row 0 has the label -1, which is not from 0 to 1");
    assert_int_equal(evaluate_row(net, (float[]){0, NAN, 0}, 3), STK_E_DATA);
    assert_int_equal(evaluate_row(net, &(float){1}, 1), STK_E_INVALID);
    stk_net_free(net);
}

static stk_net *language_model(void)
{
    return stk_net_model("lstm-lm", STK_OPTS(stk_model_opts, .shape = SHAPE(STEPS), .ndim = 1,
                                             .hidden = 6, .vocabulary = WORDS));
}

static void losses_that_do_not_go_together_are_refused(void **state)
{
    (void)state;
    const uint64_t both = STK_MODEL_REGRESSION | STK_MODEL_MULTI_LABEL;
    expect_unbuilt(stk_net_model("mlp", STK_OPTS(stk_model_opts, .flags = both)),
                   "exclude each other");
    expect_unbuilt(
        stk_net_model("lstm-lm", STK_OPTS(stk_model_opts, .flags = STK_MODEL_REGRESSION)),
        "do not apply to lstm-lm");
    expect_unbuilt(stk_net_model("lstm-lm", STK_OPTS(stk_model_opts, .classes = 2)),
                   "cannot have 2 classes");
    stk_net *net = language_model();
    stk_net_squared_loss(net, NULL, stk_net_last_step(net, NULL, stk_net_output(net)), "y", NULL);
    expect_unbuilt(net, "must be the only loss, but the net has 'loss' already");
    net = stk_net_model("lstm", NULL);
    stk_net_token_loss(net, NULL, stk_net_find(net, "lstm2"), "targets", NULL);
    expect_unbuilt(net, "must be the only loss");
}

static stk_status run_steps(stk_net *net, int64_t first, int64_t steps, int64_t target_steps,
                            int64_t segment_steps)
{
    const stk_tensor *fields[] = {
        TENSOR("tokens", STK_I32, &tokens[0][first], 1, steps),
        TENSOR("targets", STK_I32, &targets[0][first], 1, target_steps),
        segment_steps ? TENSOR("segments", STK_I32, &segments[0][first], 1, segment_steps) : NULL,
        NULL};
    return stk_net_forward_tensors(net, fields, 1, STK_PASS_EVALUATE, NULL);
}

static double loss_of_steps(stk_net *net, int64_t first, int64_t steps, bool packed)
{
    assert_int_equal(run_steps(net, first, steps, steps, packed ? steps : 0), STK_OK);
    assert_int_equal(stk_net_last_result(net)->rows, steps);
    return stk_net_last_result(net)->loss_sum;
}

static void a_packed_row_costs_what_its_documents_do_alone(void **state)
{
    (void)state;
    stk_net *net = planned(language_model(), 1);
    double packed = loss_of_steps(net, 0, STEPS, true);
    assert_true(fabs(loss_of_steps(net, 0, STEPS, false) - packed) > 1e-4);
    assert_true(fabs(loss_of_steps(net, 0, 2, false) + loss_of_steps(net, 2, 3, false) - packed) <
                1e-5);
    assert_int_equal(run_steps(net, 0, STEPS, STEPS - 1, 0), STK_E_INVALID);
    assert_error(stk_net_error(net), STK_E_INVALID, "a target for each step of tokens");
    assert_int_equal(run_steps(net, 0, STEPS, STEPS, 1), STK_E_INVALID);
    assert_error(stk_net_error(net), STK_E_INVALID, "a number for each step");
    stk_net_free(net);
}

static stk_iter *open_rows(int64_t batch, int32_t rank, int32_t ranks)
{
    const stk_field like = {
        .struct_size = sizeof like, .shape = SHAPE(STEPS), .ndim = 1, .dtype = STK_I32};
    stk_field fields[] = {like, like, like};
    fields[0].name = "tokens";
    fields[1].name = "targets";
    fields[2].name = "segments";
    stk_dataset *rows = stk_from_arrays(FIELDS(&fields[0], &fields[1], &fields[2]),
                                        (const void *[]){tokens, targets, segments}, ROWS, NULL);
    rows = stk_ds_shard(rows, rank, ranks, STK_TAIL_DROP, NULL);
    return open_iter(stk_ds_batch(rows, batch, STK_TAIL_KEEP, NULL), NULL);
}

enum {
    RANKS = 2
};

typedef struct learner {
    stk_net *net;
    stk_iter *iter;
    stk_trainer *trainer;
    int32_t batches;
    bool has_failed;
} learner;

/* For one update, which sees all the rows. */
static learner new_learner(int32_t batches, int32_t rank, int32_t ranks)
{
    learner self = {planned(language_model(), ROWS), open_rows(ROWS / batches / ranks, rank, ranks),
                    .batches = batches};
    const stk_trainer_opts *opts = STK_OPTS(stk_trainer_opts, .rate = 1, .accumulate = batches);
    assert_int_equal(stk_trainer_create(self.net, opts, &self.trainer, NULL), STK_OK);
    return self;
}

static void learn(learner *self)
{
    for (int32_t step = 0; step < self->batches; step++) {
        stk_batch *batch = NULL;
        self->has_failed |= stk_iter_next(self->iter, &batch) != STK_OK;
        self->has_failed |= stk_trainer_step(self->trainer, batch, NULL) != STK_OK;
        stk_batch_release(batch);
    }
}

static void learn_as_rank(const stk_comm *comm, void *user)
{
    learner *self = (learner *)user + comm->rank;
    self->has_failed = stk_trainer_join(self->trainer, comm, NULL, NULL) != STK_OK;
    learn(self);
}

/* Frees `self`. */
static void expect_learned(learner *self, const stk_net *like)
{
    const stk_progress *progress = stk_trainer_progress(self->trainer);
    assert_false(self->has_failed);
    assert_int_equal(progress->updates, 1);
    assert_int_equal(progress->samples, COUNTED);
    assert_true(fabs(progress->epoch_loss - log(WORDS)) < 0.05);
    const float *expected = stk_net_parameters(like)->data;
    const float *got = stk_net_parameters(self->net)->data;
    for (int64_t index = 0; index < like->parameters.count; index++) {
        REQUIRE(fabsf(got[index] - expected[index]) < 1e-6F);
    }
    /* All words start about as likely, and this one is the target twice. */
    const float *bias = stk_net_tensor(self->net, "fc.bias")->data;
    assert_true(fabs(bias[4] - (2.0 / COUNTED - 1.0 / WORDS)) < 0.005);
    stk_trainer_free(self->trainer);
    stk_iter_close(self->iter);
    stk_net_free(self->net);
}

static void the_mean_is_over_the_targets_of_all_batches_and_ranks(void **state)
{
    (void)state;
    learner whole = new_learner(1, 0, 1);
    learn(&whole);
    learner parts = new_learner(ROWS, 0, 1);
    learn(&parts);
    expect_learned(&parts, whole.net);
    learner ranks[RANKS] = {new_learner(2, 0, RANKS), new_learner(2, 1, RANKS)};
    thread_ranks *threads = thread_ranks_new(RANKS);
    thread_ranks_run(threads, learn_as_rank, ranks);
    expect_learned(&ranks[0], whole.net);
    expect_learned(&ranks[1], whole.net);
    thread_ranks_free(threads);
    expect_learned(&whole, whole.net);
}

static void the_scores_of_a_large_vocabulary_take_memory_only_if_kept(void **state)
{
    (void)state;
    const int64_t rows = 64;
    const int64_t steps = 64;
    const int64_t words = 4000;
    for (int keeps = 0; keeps <= 1; keeps++) {
        stk_net *net = stk_net_model("lstm-lm", STK_OPTS(stk_model_opts, .shape = &steps, .ndim = 1,
                                                         .hidden = 8, .vocabulary = words));
        if (keeps) {
            stk_net_keep(net, stk_net_output(net));
        }
        uint64_t bytes = stk_net_describe(planned(net, rows))->value_bytes;
        assert_int_equal(bytes > (uint64_t)(rows * steps * words) * sizeof(float) / 4, keeps);
        stk_net_free(net);
    }
}

/* `original` names the net's tensor; NULL stands for zeros. */
static void expect_exported(const stki_safetensors *file, const char *name, const stk_net *net,
                            const char *original)
{
    const stki_stored_tensor *stored = stki_safetensors_tensor(file, "", name);
    float numbers[64];
    const float zeros[COUNT(numbers)] = {0};
    stki_failure failure;
    REQUIRE(stored && stored->bytes > 0 && stored->bytes <= (int64_t)sizeof numbers);
    assert_int_equal(
        stki_safetensors_bytes(file, stored, 0, (size_t)stored->bytes, numbers, &failure), STK_OK);
    assert_memory_equal(numbers, original ? stk_net_tensor(net, original)->data : zeros,
                        stored->bytes);
}

static void export_gives_the_names_of_pytorch(void **state)
{
    (void)state;
    stk_net *net = stk_net_new();
    stk_value value =
        stk_net_lstm(net, "plain", stk_net_sequence_input(net, "x", 2, 2, NULL), 3, NULL);
    value = stk_net_lstm(net, "peep", stk_net_batch_norm(net, "bn", value, NULL), 3,
                         STK_OPTS(stk_layer_opts, .flags = STK_LAYER_PEEPHOLES));
    stk_net_token_loss(net, NULL, value, "targets", NULL);
    const char *path = temporary_path("exported.safetensors");
    assert_int_equal(stk_net_export(net, path, NULL, NULL), STK_E_INVALID);
    assert_int_equal(stk_net_export(planned(net, 1), path, NULL, NULL), STK_OK);

    stki_arena arena = {0};
    stki_safetensors file;
    stki_failure failure;
    assert_int_equal(stki_safetensors_read(path, &arena, &file, &failure), STK_OK);
    assert_int_equal(file.tensor_count, net->tensor_count + 2);
    expect_exported(&file, "plain.weight_ih_l0", net, "plain.weight_ih");
    expect_exported(&file, "plain.weight_hh_l0", net, "plain.weight_hh");
    expect_exported(&file, "plain.bias_ih_l0", net, "plain.bias");
    expect_exported(&file, "plain.bias_hh_l0", net, NULL);
    expect_exported(&file, "peep.weight_hh", net, "peep.weight_hh");
    expect_exported(&file, "bn.running_var", net, "bn.running_var");
    const stki_stored_tensor *counter =
        stki_safetensors_tensor(&file, "bn.", "num_batches_tracked");
    REQUIRE(counter && counter->ndim == 0 && counter->offset % 8 == 0);
    assert_string_equal(counter->dtype, "I64");
    stki_file_close(&file.source);
    stki_arena_free(&arena);

    assert_int_equal(stk_net_export(net, NULL, NULL, NULL), STK_E_INVALID);
    *(float *)stk_net_tensor(net, "bn.bias")->data = NAN;
    assert_int_equal(stk_net_export(net, path, NULL, NULL), STK_E_DIVERGED);
    stk_net_free(net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_for_regression_has_one_output_by_default),
        cmocka_unit_test(a_model_for_several_labels_survives_extreme_scores),
        cmocka_unit_test(losses_that_do_not_go_together_are_refused),
        cmocka_unit_test(a_packed_row_costs_what_its_documents_do_alone),
        cmocka_unit_test(the_mean_is_over_the_targets_of_all_batches_and_ranks),
        cmocka_unit_test(the_scores_of_a_large_vocabulary_take_memory_only_if_kept),
        cmocka_unit_test(export_gives_the_names_of_pytorch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
