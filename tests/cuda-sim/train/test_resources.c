/* What only the simulator can show: what a step waits for and takes, and how it meets failure. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/cuda-sim/runtime/libraries.h"
#include "tests/cuda-sim/train/session.h"

static const session_spec lstm = {"lstm", {4}, 1, .has_lengths = true, .solver = {.clip_norm = 1}};
static const session_spec smallnet = {"smallnet", {1, 2, 2}, .ndim = 3};

static stk_batch *first_batch(session *self)
{
    stk_iter *iter = session_iterate(self, 1);
    stk_batch *batch;
    assert_int_equal(stk_iter_next(iter, &batch), STK_OK);
    stk_iter_close(iter);
    return batch;
}

/* With the device paused, any wait for it would never end. */
static void a_step_waits_only_for_the_one_before_and_allocates_nothing(void **state)
{
    (void)state;
    const session_spec *specs[] = {&lstm, &smallnet};
    for (int index = 0; index < 2; index++) {
        session gpu;
        assert_int_equal(session_try(specs[index], STK_DEVICE_CUDA, &gpu), STK_OK);
        stk_batch *batch = first_batch(&gpu);
        for (int step = 0; step < 2; step++) {
            assert_int_equal(stk_trainer_step(gpu.trainer, batch, NULL), STK_OK);
        }
        assert_int_equal(stk_trainer_wait(gpu.trainer, NULL), STK_OK);
        sim_counts before = sim_count();
        sim_set_pace(SIM_CONSUMER, SIM_PAUSED);
        assert_int_equal(stk_trainer_step(gpu.trainer, batch, NULL), STK_OK);
        assert_int_equal(sim_count().waits_by_caller, before.waits_by_caller);
        sim_set_pace(SIM_CONSUMER, SIM_LAZY);
        assert_int_equal(stk_trainer_step(gpu.trainer, batch, NULL), STK_OK);
        assert_int_equal(sim_count().waits_by_caller, before.waits_by_caller + 1);
        assert_int_equal(sim_count().created, before.created);
        assert_int_equal(sim_count().spinning_waits, before.spinning_waits);
        stk_batch_release(batch);
        session_close(&gpu);
    }
    assert_int_equal(sim_count().calls_on[0], 0);
}

/* Returns the first failure. */
static stk_status train_a_little(const sample_batch *batch, uint64_t flags, double *loss)
{
    const int64_t shape[] = {1, 2, 2};
    stk_net *net = stk_net_new();
    stk_value value = stk_net_conv(net, NULL, stk_net_input(net, "x", 3, shape, NULL), 2, 2, NULL);
    stk_net_squared_loss(net, NULL, value, "y", NULL);
    stk_status status = stk_net_plan(net, 1, ON_CUDA(.flags = flags));
    for (int step = 0; step < 3 && status == STK_OK; step++) {
        status = stk_net_forward_tensors(net, batch->fields, 1, STK_PASS_TRAIN, NULL);
        status = status == STK_OK ? stk_net_backward(net, 0) : status;
    }
    if (status == STK_OK) {
        *loss = stk_net_last_result(net)->loss_sum;
        status = stk_net_error(net) ? stk_net_error(net)->status : STK_OK;
    }
    /* Giving back waits too, and has nobody to tell of a failure. */
    sim_spare_thread(true);
    stk_net_free(net);
    sim_spare_thread(false);
    return status;
}

static void each_failing_call_is_an_error_or_is_worked_around(void **state)
{
    float numbers[] = {1, 2, 3, 4};
    const stk_tensor x = {
        sizeof x, "x", numbers, (int64_t[]){1, 4}, .bytes = sizeof numbers, 2, .dtype = STK_F32};
    const stk_tensor y = {
        sizeof y, "y", numbers, (int64_t[]){1, 2}, .bytes = sizeof numbers, 2, .dtype = STK_F32};
    sample_batch batch = upload_batch(&(sample_batch){.count = 2, .fields = {&x, &y}});
    int64_t live = sim_count().live;
    const double rounding = 1e-4; /* the way around a failure may be another algorithm */
    double expected = 0;
    assert_int_equal(train_a_little(&batch, 0, &expected), STK_OK);
    int worked_around = 0;
    for (int variant = 0; variant < 3; variant++) {
        for (int64_t call = 1;; call++) {
            rig_set_up(state);
            sim_fail_call(call, variant == 1);
            double loss = 0;
            stk_status status =
                train_a_little(&batch, variant == 2 ? STK_PLAN_TIME_LAYERS : 0, &loss);
            const char *violation = sim_take_violation();
            bool is_sound = status == STK_OK ? fabs(loss - expected) <= rounding * expected &&
                                                   (variant != 1 || !sim_failed_call())
                                             : status == STK_E_DEVICE || status == STK_E_NOMEM;
            if (violation || !is_sound || sim_count().live != live) {
                fail_msg("call %ld, %s: status %d, %s", (long)call, sim_failed_call(), status,
                         violation ? violation : "a leak or a wrong result");
            }
            if (!sim_failed_call()) {
                break;
            }
            worked_around += status == STK_OK;
        }
    }
    /* Those within a capture or a search, after which the net does without graphs or cuDNN. */
    assert_true(worked_around > 10);
    rig_set_up(state);
    free_uploaded(&batch);
}

static void a_failed_device_ends_training_and_writes_no_checkpoint(void **state)
{
    (void)state;
    session gpu;
    assert_int_equal(session_try(&lstm, STK_DEVICE_CUDA, &gpu), STK_OK);
    stk_batch *batch = first_batch(&gpu);
    assert_int_equal(stk_trainer_step(gpu.trainer, batch, NULL), STK_OK);
    sim_fail_call(1, true);
    assert_int_equal(stk_trainer_wait(gpu.trainer, NULL), STK_E_DEVICE);
    assert_int_equal(stk_trainer_step(gpu.trainer, batch, NULL), STK_E_DEVICE);
    assert_int_equal(stk_net_save(gpu.net, temporary_path("lost"), NULL, NULL), STK_E_DEVICE);
    stk_batch_release(batch);
    session_close(&gpu);
}

static void expect_refusal(stk_net *net, int64_t rows, stk_status status, const char *text)
{
    assert_int_equal(stk_net_plan(net, rows, ON_CUDA(.seed = 0)), status);
    if (!strstr(stk_net_error(net)->message, text)) {
        fail_msg("%s", stk_net_error(net)->message);
    }
    stk_net_free(net);
}

static void a_plan_says_what_it_lacks(void **state)
{
    (void)state;
    sim_limit_memory(SIZE_MAX, 4 << 20);
    expect_refusal(stk_net_model("smallnet", NULL), 64, STK_E_NOMEM,
                   "out of device memory: the layers' values need ");
    expect_refusal(stk_net_model("alexnet", NULL), 8000, STK_E_UNSUPPORTED,
                   "'conv1' needs an array of 2323200000 numbers");
    setenv(SIM_NO_LIBRARIES, "", 1);
    expect_refusal(stk_net_model("mlp", NULL), 1, STK_E_DEVICE, "cannot load libcublas.so.13");
    unsetenv(SIM_NO_LIBRARIES);
    sim_set_machine(0, 0);
    expect_refusal(stk_net_model("mlp", NULL), 1, STK_E_DEVICE, "no CUDA driver");
}

static void the_workspace_keeps_to_its_limit_and_the_report_names_im2col(void **state)
{
    (void)state;
    const uint64_t limit = 3 << 20;
    setenv(SIM_NO_LIBRARIES, "cudnn", 1);
    stk_net *net = stk_net_model("smallnet", NULL);
    assert_int_equal(
        stk_net_plan(net, 16,
                     STK_OPTS(stk_plan_opts, .device = STK_DEVICE_CUDA, .workspace_limit = limit)),
        STK_OK);
    const stk_net_info *info = stk_net_describe(net);
    assert_in_range(info->workspace_bytes, limit / 2, limit);
    assert_int_equal(info->peak_bytes + 1, sim_count().device_bytes); /* for no buffers */
    assert_non_null(strstr(info->kernels, "im2col in place of cuDNN: "));
    assert_string_equal(stk_net_layer_at(net, 1)->method, "im2col, -, im2col");
    unsetenv(SIM_NO_LIBRARIES);
    stk_net_free(net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(a_step_waits_only_for_the_one_before_and_allocates_nothing),
        CUDA_TEST(each_failing_call_is_an_error_or_is_worked_around),
        CUDA_TEST(a_failed_device_ends_training_and_writes_no_checkpoint),
        CUDA_TEST(a_plan_says_what_it_lacks),
        CUDA_TEST(the_workspace_keeps_to_its_limit_and_the_report_names_im2col),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
