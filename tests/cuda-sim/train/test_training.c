/* Training from the staged pipeline: the small models, the solvers, checkpoints and bad batches. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "tests/cuda-sim/train/session.h"

enum {
    STEPS = 6 /* past the short batch, and into the next epoch */
};

static const double tolerance = 2e-3;

#define MLP .model = "mlp", .shape = {11}, .ndim = 1

static void expect_same_progress(const session *got, const session *expected)
{
    const stk_progress *own = stk_trainer_progress(got->trainer);
    const stk_progress *other = stk_trainer_progress(expected->trainer);
    assert_int_equal(own->steps, other->steps);
    assert_int_equal(own->updates, other->updates);
    assert_int_equal(own->samples, other->samples);
    assert_true(fabs(own->loss - other->loss) < tolerance);
    assert_true(fabs(own->epoch_loss - other->epoch_loss) < tolerance);
    assert_true(own->epoch_accuracy == other->epoch_accuracy);
}

static stk_scores score(const session *self)
{
    stk_scores scores = {.struct_size = sizeof scores};
    stk_iter *iter = session_iterate(self, 1);
    assert_int_equal(stk_net_evaluate(self->net, iter, NULL, &scores, NULL), STK_OK);
    stk_iter_close(iter);
    assert_int_equal(scores.samples, SESSION_RECORDS);
    return scores;
}

static void check_training(const session_spec *spec, int pace)
{
    set_paces(pace % pace_count());
    session cpu = session_open(spec, STK_DEVICE_HOST);
    session gpu = session_open(spec, STK_DEVICE_CUDA);
    session_train(&cpu, STEPS);
    session_train(&gpu, STEPS);
    expect_same_moves(&gpu, &cpu, tolerance);
    expect_same_progress(&gpu, &cpu);
    assert_int_equal(stk_net_describe(gpu.net)->graph_launches > 0,
                     !spec->has_lengths && !(spec->flags & STK_PLAN_NO_GRAPHS));
    assert_true(fabs(score(&gpu).loss - score(&cpu).loss) < tolerance);
    session_close(&gpu);
    session_close(&cpu);
}

static void small_models_reach_the_weights_of_the_cpu(void **state)
{
    (void)state;
    need_devices(1);
    const session_spec specs[] = {
        {MLP, .flags = STK_PLAN_NO_GRAPHS},
        {"smallnet", {3, 7, 6}, 3, .flags = STK_PLAN_BLAS_ONLY},
        {"lstm", {5}, 1, .solver = {.rate = 0.5}},
        {"lstm", {5}, 1, .has_lengths = true, .solver = {.rate = 0.5}},
    };
    for (size_t index = 0; index < sizeof specs / sizeof *specs; index++) {
        check_training(&specs[index], (int)index);
    }
}

static void every_solver_matches_plainly_and_with_every_option(void **state)
{
    (void)state;
    need_devices(1);
    for (int32_t solver = STK_SOLVER_SGD; stk_solver_name(solver); solver++) {
        check_training(&(session_spec){MLP, .solver = {.solver = solver}}, solver);
        check_training(&(session_spec){MLP, .solver = {.solver = solver,
                                                       .weight_decay = 0.1,
                                                       .l1_decay = 0.01,
                                                       .clip_norm = solver % 2 ? 0.2 : 100,
                                                       .clip_value = 0.05,
                                                       .accumulate = 3,
                                                       .warmup_updates = 2}},
                       solver + 1);
    }
}

static void skip_batches(session *self, int count)
{
    for (int index = 0; index < count; index++) {
        stk_batch *batch;
        assert_int_equal(stk_iter_next(self->iter, &batch), STK_OK);
        stk_batch_release(batch);
    }
}

static void restore(session *self, const char *path)
{
    stk_checkpoint *checkpoint;
    assert_int_equal(stk_checkpoint_open(path, &checkpoint, NULL), STK_OK);
    assert_int_equal(stk_trainer_restore(self->trainer, checkpoint, NULL), STK_OK);
    stk_checkpoint_close(checkpoint);
}

static void a_checkpoint_from_either_back_end_goes_on_on_the_other(void **state)
{
    (void)state;
    need_devices(1);
    const session_spec spec = {MLP, .solver = {.solver = STK_SOLVER_ADAM, .accumulate = 2}};
    const char *path = temporary_path("crossing.safetensors");
    const int32_t devices[] = {STK_DEVICE_HOST, STK_DEVICE_CUDA};
    for (int from = 0; from < 2; from++) {
        session writer = session_open(&spec, devices[from]);
        session reader = session_open(&spec, devices[1 - from]);
        /* With gradients pending, and with the last loss still on its way. */
        for (int step = 0; step < 3; step++) {
            assert_int_equal(session_step(&writer, NULL), STK_OK);
        }
        assert_int_equal(stk_trainer_save(writer.trainer, path, NULL, NULL), STK_OK);
        restore(&reader, path);
        assert_int_equal(stk_net_digest(reader.net), stk_net_digest(writer.net));
        skip_batches(&reader, 3);
        session_train(&writer, 1);
        session_train(&reader, 1);
        expect_same_progress(&reader, &writer);
        session_train(&writer, STEPS);
        session_train(&reader, STEPS);
        expect_same_moves(&reader, &writer, tolerance);
        session_close(&writer);
        session_close(&reader);
    }
}

static void deterministic_runs_have_the_same_bits(void **state)
{
    (void)state;
    need_devices(1);
    const session_spec specs[] = {{"lstm", {40}, 1, .flags = STK_PLAN_DETERMINISTIC},
                                  {"smallnet", {3, 7, 6}, 3, .flags = STK_PLAN_DETERMINISTIC}};
    for (int index = 0; index < 2; index++) {
        uint64_t digests[2];
        for (int run = 0; run < 2; run++) {
            session gpu = session_open(&specs[index], STK_DEVICE_CUDA);
            session_train(&gpu, 3);
            digests[run] = stk_net_digest(gpu.net);
            session_close(&gpu);
        }
        assert_int_equal(digests[0], digests[1]);
    }
}

static void a_loss_that_is_not_finite_makes_no_update(void **state)
{
    (void)state;
    need_devices(1);
    const session_spec spec = {MLP, .nan_record = SESSION_BATCH + 1};
    const char *path = temporary_path("sound.safetensors");
    session gpu = session_open(&spec, STK_DEVICE_CUDA);
    session_train(&gpu, 1);
    uint64_t digest = stk_net_digest(gpu.net);
    assert_int_equal(stk_trainer_save(gpu.trainer, path, NULL, NULL), STK_OK);
    assert_int_equal(session_step(&gpu, NULL), STK_OK);
    stk_error *error;
    assert_int_equal(session_step(&gpu, &error), STK_E_DIVERGED);
    assert_non_null(strstr(error->message, "at step 2"));
    stk_error_free(error);
    assert_int_equal(stk_trainer_progress(gpu.trainer)->updates, 1);
    assert_int_equal(stk_net_digest(gpu.net), digest);
    assert_int_equal(stk_trainer_save(gpu.trainer, path, NULL, NULL), STK_E_DIVERGED);
    restore(&gpu, path);
    session_train(&gpu, 1);
    assert_int_not_equal(stk_net_digest(gpu.net), digest);
    session_close(&gpu);
}

static void a_bad_label_is_refused_before_any_kernel_sees_it(void **state)
{
    (void)state;
    need_devices(1);
    const session_spec spec = {MLP, .bad_record = SESSION_BATCH + 1};
    session gpu = session_open(&spec, STK_DEVICE_CUDA);
    assert_int_equal(session_step(&gpu, NULL), STK_OK);
    stk_error *error;
    assert_int_equal(session_step(&gpu, &error), STK_E_DATA);
    assert_non_null(strstr(error->message, "row 1 has the label -1"));
    stk_error_free(error);
    session_train(&gpu, 1);
    assert_int_equal(stk_trainer_progress(gpu.trainer)->steps, 2);
    session_close(&gpu);
}

static void inputs_of_every_type_are_read_as_on_the_cpu(void **state)
{
    (void)state;
    need_devices(1);
    enum {
        WIDTH = 300
    };
    const stk_dtype types[] = {STK_U8,  STK_BOOL, STK_I8,  STK_U16,  STK_I16, STK_U32, STK_I32,
                               STK_U64, STK_I64,  STK_F16, STK_BF16, STK_F32, STK_F64};
    uint64_t bits[WIDTH];
    for (size_t index = 0; index < WIDTH; index++) {
        bits[index] = stki_mix(index) | (index == 0 ? 0x7c00 : 0); /* f16's infinity */
    }
    for (size_t type = 0; type < sizeof types / sizeof *types; type++) {
        const int64_t shape[] = {1, WIDTH};
        const stk_tensor field = {
            sizeof field, "x", bits, shape, .bytes = sizeof bits, .ndim = 2, .dtype = types[type]};
        sample_batch batches[2] = {{.rows = 1, .count = 1, .fields = {&field}}};
        batches[1] = upload_batch(&batches[0]);
        float numbers[2][WIDTH];
        for (int side = 0; side < 2; side++) {
            stk_net *net = stk_net_new();
            stk_net_keep(net, stk_net_input(net, "x", 1, &shape[1], NULL));
            assert_int_equal(stk_net_plan(net, 1,
                                          side ? ON_CUDA(.flags = STK_PLAN_NO_TRAINING)
                                               : STK_OPTS(stk_plan_opts, .threads = 1,
                                                          .flags = STK_PLAN_NO_TRAINING)),
                             STK_OK);
            assert_int_equal(
                stk_net_forward_tensors(net, batches[side].fields, 1, STK_PASS_PREDICT, NULL),
                STK_OK);
            assert_int_equal(stk_net_read(net, 0, numbers[side], WIDTH), STK_OK);
            stk_net_free(net);
        }
        for (int index = 0; index < WIDTH; index++) {
            /* The CPU flushes an f64 that is too small for a normal float. */
            float cpu = numbers[0][index];
            float gpu = numbers[1][index];
            assert_true(isnan(cpu) ? isnan(gpu)
                                   : cpu == gpu || (types[type] == STK_F64 && cpu == 0 &&
                                                    fabsf(gpu) < FLT_MIN));
        }
        free_uploaded(&batches[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(small_models_reach_the_weights_of_the_cpu),
        CUDA_TEST(every_solver_matches_plainly_and_with_every_option),
        CUDA_TEST(a_checkpoint_from_either_back_end_goes_on_on_the_other),
        CUDA_TEST(deterministic_runs_have_the_same_bits),
        CUDA_TEST(a_loss_that_is_not_finite_makes_no_update),
        CUDA_TEST(a_bad_label_is_refused_before_any_kernel_sees_it),
        CUDA_TEST(inputs_of_every_type_are_read_as_on_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
