/* Every case of tests/train on the device, against the CPU. */
#include <string.h>

#include "tests/cuda-sim/train/compare.h"

enum {
    RANDOM_CASES = 40
};

static const double tolerance = 1e-4;
/* cuDNN's Winograd and FFT algorithms round more than a direct sum. */
static const double cudnn_tolerance = 2e-3;

static int64_t check_all(trial test)
{
    need_devices(1);
    int64_t graph_launches = 0;
    for (size_t index = 0; index < net_case_count; index++) {
        graph_launches += net_cases[index].cpu_only ? 0 : check_case(&net_cases[index], test);
    }
    return graph_launches;
}

static void training_matches_plainly_in_graphs_and_when_adding(void **state)
{
    (void)state;
    trial test = {STK_PLAN_BLAS_ONLY, STK_PASS_TRAIN, 0, ROUNDS, tolerance};
    /* All but the sequences of varying length have two forward graphs and a backward one. */
    assert_true(check_all(test) > 2 * (int64_t)net_case_count);
}

static void a_short_batch_matches_in_deterministic_mode(void **state)
{
    (void)state;
    trial test = {STK_PLAN_BLAS_ONLY | STK_PLAN_DETERMINISTIC, STK_PASS_TRAIN, 2, 1, tolerance};
    assert_int_equal(check_all(test), 0);
}

static void evaluation_matches(void **state)
{
    (void)state;
    check_all((trial){STK_PLAN_BLAS_ONLY | STK_PLAN_NO_TRAINING | STK_PLAN_TIME_LAYERS,
                      STK_PASS_EVALUATE, 0, 1, tolerance});
}

static void what_only_the_cpu_has_is_refused(void **state)
{
    (void)state;
    need_devices(1);
    int refused = 0;
    for (size_t index = 0; index < net_case_count; index++) {
        if (net_cases[index].cpu_only) {
            stk_net *net = build_case(&net_cases[index]);
            assert_int_equal(stk_net_plan(net, 1, ON_CUDA(.flags = 0)), STK_E_UNSUPPORTED);
            assert_non_null(strstr(stk_net_error(net)->message, "runs only on the CPU"));
            stk_net_free(net);
            refused++;
        }
    }
    assert_true(refused > 0);
}

static void random_windows_match(void **state)
{
    (void)state;
    need_devices(1);
    for (uint64_t seed = 0; seed < RANDOM_CASES; seed++) {
        const net_case drawn[] = {random_conv_case(seed), random_pool_case(seed)};
        for (int index = 0; index < 2; index++) {
            check_case(&drawn[index], (trial){STK_PLAN_BLAS_ONLY, STK_PASS_TRAIN, 0, 1, tolerance});
        }
    }
}

/* With no ReLU, since a sum near zero could fall the other way. */
static void cudnn_matches_im2col(void **state)
{
    (void)state;
    need_devices(1);
    int64_t by_cudnn = 0;
    for (uint64_t seed = 0; seed < RANDOM_CASES; seed++) {
        net_case drawn = random_conv_case(seed);
        int64_t spare_rows = seed % 4 == 1;
        uint64_t flags = seed % 4 == 2 ? STK_PLAN_DETERMINISTIC : seed % 4 == 3 ? STK_PLAN_TF32 : 0;
        stk_net *gpu = plan_case(&drawn, drawn.rows + spare_rows, ON_CUDA(.flags = flags));
        if (strstr(stk_net_describe(gpu)->kernels, "in place of cuDNN")) {
            stk_net_free(gpu);
            assert_false(SIMULATED && SIM_HAS_CUDNN);
            skip();
        }
        by_cudnn += strstr(conv_method(gpu), "im2col") == NULL;
        stk_net *plain = plan_case(&drawn, drawn.rows, ON_CUDA(.flags = STK_PLAN_BLAS_ONLY));
        sample_batch batch = make_batch(&drawn, spare_rows);
        sample_batch uploaded = upload_batch(&batch);
        for (int round = 0; round < ROUNDS; round++) {
            uint64_t adds = round + 1 == ROUNDS ? STK_BACKWARD_ACCUMULATE : 0;
            outcome expected = run_net(plain, &uploaded, STK_PASS_TRAIN, adds);
            expect_outcome(conv_method(gpu), run_net(gpu, &uploaded, STK_PASS_TRAIN, adds),
                           &expected, cudnn_tolerance * (flags == STK_PLAN_TF32 ? 10 : 1));
            stki_arena_free(&expected.arena);
        }
        assert_int_equal(stk_net_describe(gpu)->graph_launches, spare_rows ? 0 : ROUNDS);
        stk_net_free(gpu);
        stk_net_free(plain);
        free_uploaded(&uploaded);
        stki_arena_free(&batch.arena);
    }
    assert_true(by_cudnn > RANDOM_CASES / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(training_matches_plainly_in_graphs_and_when_adding),
        CUDA_TEST(a_short_batch_matches_in_deterministic_mode),
        CUDA_TEST(evaluation_matches),
        CUDA_TEST(what_only_the_cpu_has_is_refused),
        CUDA_TEST(random_windows_match),
        CUDA_TEST(cudnn_matches_im2col),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
