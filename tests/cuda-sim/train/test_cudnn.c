/* The engine's use of cuDNN, under the stand-in's controls; and that the stand-in is strict. */
#include <string.h>

#include <cudnn.h>

#include "lib/base/arith.h"
#include "lib/train/cuda/cuda.h"
#include "tests/cuda-sim/train/compare.h"

/* Ten times the noise of a transform, and under the error of TF32. */
static const double tolerance = 1e-4;

/* Every algorithm can do this one. */
static net_case plain_conv(void)
{
    return (net_case){
        "3x3", random_conv_case(0).build, 2, {4, 6, 5}, .outputs = 3, .window = 3, .padding = 1};
}

static void expect_method(uint64_t flags, const char *method)
{
    net_case self = plain_conv();
    stk_net *net = plan_case(&self, self.rows, ON_CUDA(.flags = flags));
    assert_string_equal(conv_method(net), method);
    stk_net_free(net);
}

/* These have convolutions that add to their input's gradient, and share their memory. */
static void every_case_matches_the_cpu_with_each_algorithm_and_never_in_tf32(void **state)
{
    (void)state;
    for (int algorithm = 0; algorithm < CUDNN_CONVOLUTION_FWD_ALGO_COUNT; algorithm++) {
        sim_set_cudnn((sim_cudnn_settings){.favourites = 1U << algorithm});
        set_paces(algorithm % pace_count());
        for (const net_case *self = net_cases; self < net_cases + net_case_count; self++) {
            if (self->window > 0 && self->outputs > 0) {
                check_case(self, (trial){0, STK_PASS_TRAIN, algorithm % 3 == 2, ROUNDS, tolerance});
            }
        }
    }
    assert_true(sim_count().convolutions > 0);
    assert_int_equal(sim_count().tf32_convolutions, 0);
}

static void f32_takes_the_fastest_in_f32_and_not_in_tf32(void **state)
{
    (void)state;
    sim_set_cudnn((sim_cudnn_settings){.favourites = 1 << 0});
    expect_method(0, "cuDNN 0, cuDNN 0, cuDNN 0");
    sim_set_cudnn((sim_cudnn_settings){.favourites = 1 << 1});
    expect_method(0, "cuDNN 1, cuDNN 1, cuDNN 1");
}

static void tf32_is_used_when_asked_for(void **state)
{
    (void)state;
    const double tf32_tolerance = 2e-3; /* four of its roundings */
    net_case self = plain_conv();
    check_case(&self, (trial){STK_PLAN_TF32, STK_PASS_TRAIN, 0, 1, tf32_tolerance});
    assert_int_equal(sim_count().tf32_convolutions, STKI_CONV_PARTS);
}

static void a_deterministic_net_ignores_the_times(void **state)
{
    (void)state;
    sim_set_cudnn((sim_cudnn_settings){.favourites = 1 << 0});
    expect_method(STK_PLAN_DETERMINISTIC, "cuDNN 1, cuDNN 1, cuDNN 1");
    expect_method(STK_PLAN_DETERMINISTIC | STK_PLAN_TF32, "cuDNN 1, cuDNN 1, cuDNN 1");
}

static void im2col_steps_in_when_cudnn_wants_too_much_room(void **state)
{
    (void)state;
    const sim_cudnn_settings greedy = {.more_workspace = SIMULATED_WORKSPACE + 1};
    net_case self = plain_conv();
    stk_net *cpu = plan_case(&self, self.rows + 1, STK_OPTS(stk_plan_opts, .threads = 1));
    stk_net *gpu = plan_case(&self, self.rows + 1, ON_CUDA(.flags = 0));
    assert_null(strstr(conv_method(gpu), "im2col"));

    sim_set_cudnn(greedy);
    sample_batch batch = make_batch(&self, 1);
    sample_batch uploaded = upload_batch(&batch);
    outcome expected = run_net(cpu, &batch, STK_PASS_TRAIN, 0);
    expect_outcome("a short batch", run_net(gpu, &uploaded, STK_PASS_TRAIN, 0), &expected,
                   tolerance);
    assert_int_equal(sim_count().convolutions, 0);
    expect_method(0, "im2col, im2col, im2col");

    stki_arena_free(&expected.arena);
    stk_net_free(gpu);
    stk_net_free(cpu);
    free_uploaded(&uploaded);
    stki_arena_free(&batch.arena);
}

/* The other tests set a small limit, which on a GPU they do not. */
static void the_default_workspace_fits_a_small_device(void **state)
{
    (void)state;
    const size_t device_bytes = 64 << 20;
    sim_limit_memory(SIZE_MAX, device_bytes);
    stk_net *net = stk_net_model("smallnet", NULL);
    assert_int_equal(stk_net_plan(net, 16, STK_OPTS(stk_plan_opts, .device = STK_DEVICE_CUDA)),
                     STK_OK);
    assert_in_range(stk_net_describe(net)->workspace_bytes, 1, device_bytes / 4);
    assert_non_null(strstr(stk_net_describe(net)->kernels, "with im2col in 0 of 3 convolutions"));
    stk_net_free(net);
}

static void expect_violation(const char *text)
{
    const char *violation = sim_take_violation();
    REQUIRE(violation != NULL);
    assert_non_null(strstr(violation, text));
}

static void expect_refused(stki_dnn *dnn, stki_conv_job job, int algorithm, const char *text)
{
    stki_failure failure;
    assert_int_equal(stki_dnn_run(dnn, &job, algorithm, &failure), STK_E_DEVICE);
    expect_violation(text);
}

static void each_misuse_of_cudnn_is_a_violation(void **state)
{
    (void)state;
    enum {
        NUMBERS = 1024
    };
    net_case self = plain_conv();
    stk_net *net = plan_case(&self, self.rows, ON_CUDA(.flags = 0));
    stki_dnn *dnn = stki_cuda_of(net)->dnn;
    float *memory = new_device_memory(4 * NUMBERS * sizeof(float));
    float on_host[NUMBERS];
    stki_conv_job job = {STKI_CONV_OUTPUT,
                         {memory, memory + NUMBERS, memory + 2 * NUMBERS},
                         .workspace = memory + 3 * NUMBERS};
    expect_refused(dnn, job, CUDNN_CONVOLUTION_FWD_ALGO_GEMM, "lacks workspace");
    job.workspace_bytes = NUMBERS * sizeof(float);
    expect_refused(dnn, job, CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, "cannot do the job");
    expect_refused(dnn, job, CUDNN_CONVOLUTION_FWD_ALGO_COUNT, "no such algorithm");

    const struct {
        float *output;
        const char *text;
    } outputs[] = {{on_host, "leaves the device's"},
                   {memory + 4 * NUMBERS - 4, "leaves the device's"},
                   {memory + 1, "misaligned"},
                   {memory + NUMBERS - 4, "overlaps"},
                   {job.workspace, "overlaps"}};
    for (size_t index = 0; index < STKI_COUNT(outputs); index++) {
        stki_conv_job wrong = job;
        wrong.arrays[STKI_CONV_OUTPUT] = outputs[index].output;
        expect_refused(dnn, wrong, 0, outputs[index].text);
    }

    CUDA(cudaSetDevice(1));
    expect_refused(dnn, job, 0, "handle is of another device");
    CUDA(cudaSetDevice(0));

    cudaGraph_t graph;
    stki_dnn_trial trials[STKI_DNN_MOST_TRIALS];
    CUDA(cudaStreamBeginCapture(net->stream, cudaStreamCaptureModeRelaxed));
    stki_dnn_search(dnn, &job, trials);
    expect_violation("a capturing stream was waited for");
    assert_int_not_equal(cudaStreamEndCapture(net->stream, &graph), cudaSuccess);

    stki_layer *conv = net->layers[2];
    conv->shape.width++;
    assert_false(stki_dnn_describe(dnn, conv, self.rows, STKI_DNN_F32));
    expect_refused(dnn, job, 0, "do not fit each other");

    stki_failure failure;
    assert_int_equal(stki_dnn_use_stream(dnn, NULL, &failure), STK_OK);
    expect_refused(dnn, job, 0, "default stream");
    CUDA(cudaFree(memory));
    stk_net_free(net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(every_case_matches_the_cpu_with_each_algorithm_and_never_in_tf32),
        CUDA_TEST(f32_takes_the_fastest_in_f32_and_not_in_tf32),
        CUDA_TEST(tf32_is_used_when_asked_for),
        CUDA_TEST(a_deterministic_net_ignores_the_times),
        CUDA_TEST(im2col_steps_in_when_cudnn_wants_too_much_room),
        CUDA_TEST(the_default_workspace_fits_a_small_device),
        CUDA_TEST(each_misuse_of_cudnn_is_a_violation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
