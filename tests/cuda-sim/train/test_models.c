/* The large models, on small images, from the staged pipeline to the CPU's weights. */
#include "tests/cuda-sim/train/session.h"

enum {
    STEPS = 3 /* plain, captured and replayed */
};

/* Among millions of ReLUs and maxima, rounding makes a few fall the other way. */
static const double tolerance = 0.05;

static void check_model(const char *model, int64_t side)
{
    need_devices(1);
    const session_spec spec = {model, {3, side, side}, 3, .solver = {.rate = 1e-4}};
    session cpu = session_open(&spec, STK_DEVICE_HOST);
    session gpu = session_open(&spec, STK_DEVICE_CUDA);
    session_train(&cpu, STEPS);
    session_train(&gpu, STEPS);
    expect_same_moves(&gpu, &cpu, tolerance);
    assert_int_equal(stk_net_describe(gpu.net)->graph_launches, 2 * (STEPS - 1));
    session_close(&gpu);
    session_close(&cpu);
}

static void alexnet_reaches_the_weights_of_the_cpu(void **state)
{
    (void)state;
    check_model("alexnet", 47);
}

static void googlenet_reaches_the_weights_of_the_cpu(void **state)
{
    (void)state;
    check_model("googlenet", 33);
}

static void resnet_reaches_the_weights_of_the_cpu(void **state)
{
    (void)state;
    check_model("resnet18", 33);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(alexnet_reaches_the_weights_of_the_cpu),
        CUDA_TEST(googlenet_reaches_the_weights_of_the_cpu),
        CUDA_TEST(resnet_reaches_the_weights_of_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
