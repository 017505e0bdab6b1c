/* What the real cuBLAS and cuDNN can do with no device, and the choice among a search's results. */
#include <string.h>

#include "lib/base/arith.h"
#include "lib/train/cuda/blas.h"
#include "lib/train/cuda/dnn.h"
#include "tests/train/rig.h"

enum {
    RANDOM_CASES = 200
};

static void the_choice_respects_the_limit_the_precision_and_determinism(void **state)
{
    (void)state;
    const stki_dnn_trial trials[] = {
        {7, STKI_DNN_F32, false, true, -1, 0},         {6, STKI_DNN_CONVERTED, true, true, 1, 0},
        {5, STKI_DNN_TENSOR_CORES, true, true, 2, 10}, {0, STKI_DNN_F32, true, false, 4, 0},
        {4, STKI_DNN_DEFAULT, true, true, 3, 100},     {1, STKI_DNN_F32, true, true, 6, 50},
        {2, STKI_DNN_F32, true, true, 5, 20},          {1, STKI_DNN_DEFAULT, true, true, 2.5F, 50},
    };
    const struct {
        uint64_t flags;
        size_t limit;
        int algorithm;
        stki_dnn_math math;
    } choices[] = {
        {0, 100, 4, STKI_DNN_F32},
        {0, 99, 0, STKI_DNN_F32},
        {STK_PLAN_TF32, 100, 5, STKI_DNN_TENSOR_CORES},
        {STK_PLAN_DETERMINISTIC, 100, 1, STKI_DNN_F32},
        {STK_PLAN_DETERMINISTIC, 49, 2, STKI_DNN_F32},
    };
    int count = (int)STKI_COUNT(trials);
    for (size_t index = 0; index < STKI_COUNT(choices); index++) {
        stki_dnn_trial chosen =
            stki_dnn_choose(trials, count, choices[index].flags, choices[index].limit);
        assert_true(chosen.worked);
        assert_int_equal(chosen.algorithm, choices[index].algorithm);
        assert_int_equal(chosen.math, choices[index].math);
    }
    assert_false(stki_dnn_choose(trials, count, STK_PLAN_DETERMINISTIC, 19).worked);
    assert_false(stki_dnn_choose(trials, 0, 0, SIZE_MAX).worked);
}

static void expect_described(stki_dnn *dnn, stk_net *net)
{
    assert_null(stk_net_error(net));
    for (int32_t index = 0; index < net->layer_count; index++) {
        stki_layer *layer = net->layers[index];
        if (layer->kind == STKI_CONV) {
            assert_true(stki_dnn_describe(dnn, layer, 3, STKI_DNN_F32));
            assert_true(stki_dnn_describe(dnn, layer, 512, STKI_DNN_TENSOR_CORES));
            layer->shape.width++;
            assert_false(stki_dnn_describe(dnn, layer, 3, STKI_DNN_F32));
            layer->shape.width--;
        }
    }
    stk_net_free(net);
}

static void cudnn_takes_every_convolution_and_agrees_on_its_output(void **state)
{
    (void)state;
    stki_dnn *dnn;
    stki_failure failure;
    if (stki_dnn_open(&dnn, &failure) != STK_OK) {
        stki_dnn_close(dnn);
        assert_true(strstr(failure.cause, "cannot load") || failure.status == STK_E_UNSUPPORTED);
        skip();
    }
    assert_int_equal(stki_dnn_version(dnn) / 10000, 9);
    for (int32_t index = 0; stk_net_model_name(index); index++) {
        expect_described(dnn, stk_net_model(stk_net_model_name(index), NULL));
    }
    for (uint64_t seed = 0; seed < RANDOM_CASES; seed++) {
        net_case drawn = random_conv_case(seed);
        expect_described(dnn, build_case(&drawn));
    }
    stki_dnn_close(dnn);
}

static void cublas_has_every_function_that_is_used(void **state)
{
    (void)state;
    stki_blas *blas;
    stki_failure failure;
    stk_status status = stki_blas_open(false, NULL, 0, &blas, &failure);
    stki_blas_close(blas);
    if (status != STK_OK && strstr(failure.cause, "cannot load")) {
        skip();
    }
    assert_true(status == STK_OK || strstr(failure.cause, "cuBLAS cannot start"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_choice_respects_the_limit_the_precision_and_determinism),
        cmocka_unit_test(cudnn_takes_every_convolution_and_agrees_on_its_output),
        cmocka_unit_test(cublas_has_every_function_that_is_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
