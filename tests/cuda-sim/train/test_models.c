/* The large models, on small images, from the staged pipeline to the CPU's weights.
 *
 * The tolerance. A convolution by Winograd or FFT errs by about e = 1e-5 of its typical result. At
 * worst these errors add up, to l e at depth l, and that bounds the error of the loss.
 *
 * Gradients err far more, since a ReLU whose input is that near zero falls the other way, and its
 * whole term comes or goes. With normal inputs and errors, that befalls a share l e / pi of the
 * units, which is 2 l e / pi of the active half. The terms are independent, so the squared relative
 * error is the sum of those shares over all L layers, L (L + 1) e / pi: 3.7% squared, for L = 20.
 * That is a mean. In a small layer, with n active units, a single one that falls adds 1 / n to it
 * for that layer's tensors. Terms vary in size as normal numbers do, so four times the root is
 * allowed: 15% to 16% in ResNet-18.
 *
 * This holds for one step from the same weights. Weights that differ by such errors make many more
 * units fall, so each step starts from the CPU's, and has no momentum. test_layers.c checks the
 * layers one by one, far more closely. */
#include <math.h>

#include "lib/base/arith.h"
#include "lib/train/net/net.h"
#include "tests/cuda-sim/train/session.h"

enum {
    STEPS = 3, /* plain, captured and replayed */
    DEPTH = 20,
    DEVIATIONS = 4,
    RESNET_SEEDS = 3
};

#define NOISE 1e-5
#define MODEL(name, side, number)                                                                  \
    {                                                                                              \
        name, {3, side, side}, 3, .solver = {.rate = 0.01, .momentum = STK_NO_MOMENTUM},           \
                                  .seed = (number)                                                 \
    }

typedef struct pair {
    session cpu, gpu;
    stk_net *start; /* the weights before the step */
} pair;

/* The tensor that is furthest out, and its error over its tolerance. */
typedef struct excess {
    const char *name;
    double ratio;
} excess;

static const stki_layer *owner_of(const stk_net *net, const stk_tensor *tensor)
{
    for (stki_layer *const *layer = net->layers;; layer++) {
        for (int place = 0; place < STKI_MOST_TENSORS; place++) {
            if ((*layer)->tensors[place] && &(*layer)->tensors[place]->tensor == tensor) {
                return *layer;
            }
        }
    }
}

static double tolerance_for(const stki_layer *layer)
{
    /* A linear layer here is either wide, or the last, which has no ReLU. */
    double active = (double)(SESSION_BATCH * stki_row_size(&layer->shape)) / 2;
    double one_unit = layer->kind == STKI_LINEAR ? 0 : 1 / active;
    return DEVIATIONS * sqrt(DEPTH * (DEPTH + 1) * NOISE / M_PI + one_unit);
}

static void copy_tensor(const stk_net *from, stk_net *to, int32_t index)
{
    const stk_tensor *tensor = stk_net_tensor_at(from, index);
    to->backend->upload(to, stk_net_tensor_at(to, index)->data, tensor->data, tensor->bytes);
}

static excess step_both(pair *both)
{
    session_train(&both->cpu, 1);
    session_train(&both->gpu, 1);
    double loss = stk_trainer_progress(both->cpu.trainer)->loss;
    excess worst = {"the loss", fabs(stk_trainer_progress(both->gpu.trainer)->loss - loss) /
                                    (DEVIATIONS * DEPTH * NOISE * fmax(loss, 1))};
    for (int32_t index = 0; index < stk_net_tensor_count(both->start); index++) {
        const stk_tensor *tensor = stk_net_tensor_at(both->start, index);
        double ratio = moves_apart(&both->gpu, &both->cpu, both->start, index) /
                       tolerance_for(owner_of(both->start, tensor));
        worst = ratio > worst.ratio ? (excess){tensor->name, ratio} : worst;
        copy_tensor(both->cpu.net, both->gpu.net, index);
        copy_tensor(both->cpu.net, both->start, index);
    }
    return worst;
}

static pair open_pair(const session_spec *spec)
{
    need_devices(1);
#if SIMULATED
    sim_set_cudnn((sim_cudnn_settings){.noise = NOISE});
#endif
    return (pair){session_open(spec, STK_DEVICE_HOST), session_open(spec, STK_DEVICE_CUDA),
                  session_first_weights(spec)};
}

static void close_pair(pair *both)
{
    session_close(&both->gpu);
    session_close(&both->cpu);
    stk_net_free(both->start);
}

static void check_model(session_spec spec)
{
    pair both = open_pair(&spec);
    for (int step = 1; step <= STEPS; step++) {
        excess worst = step_both(&both);
        if (!(worst.ratio <= 1)) {
            fail_msg("%s, seed %d, step %d: %s errs by %g times its tolerance", spec.model,
                     (int)spec.seed, step, worst.name, worst.ratio);
        }
    }
    assert_int_equal(stk_net_describe(both.gpu.net)->graph_launches, 2 * (STEPS - 1));
    close_pair(&both);
}

static void alexnet_reaches_the_weights_of_the_cpu(void **state)
{
    (void)state;
    check_model((session_spec)MODEL("alexnet", 47, 0));
}

static void googlenet_reaches_the_weights_of_the_cpu(void **state)
{
    (void)state;
    check_model((session_spec)MODEL("googlenet", 33, 0));
}

static void resnet_reaches_the_weights_of_the_cpu(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= RESNET_SEEDS; seed++) {
        check_model((session_spec)MODEL("resnet18", 33, seed));
    }
}

#if SIMULATED
/* With no noise but rounding's, the nets stay close even when left to themselves. */
static void with_im2col_they_stay_closer_over_several_steps(void **state)
{
    (void)state;
    const double tolerance = 0.05;
    session_spec specs[] = {MODEL("alexnet", 47, 0), MODEL("googlenet", 33, 0),
                            MODEL("resnet18", 33, 0)};
    for (session_spec *spec = specs; spec < specs + STKI_COUNT(specs); spec++) {
        spec->solver = (stk_trainer_opts){.rate = 1e-4};
        spec->flags = STK_PLAN_BLAS_ONLY;
        pair both = open_pair(spec);
        session_train(&both.cpu, STEPS);
        session_train(&both.gpu, STEPS);
        expect_same_moves(&both.gpu, &both.cpu, tolerance);
        close_pair(&both);
    }
}
#endif

#if SIMULATED && SIM_HAS_CUDNN
static void one_wrong_convolution_is_caught(void **state)
{
    (void)state;
    /* Of a step's 59: an output, an input's gradient, and the first layer's weights' gradient. */
    const int64_t wrong[STEPS] = {10, 24, 59};
    const session_spec spec = MODEL("resnet18", 33, 0);
    pair both = open_pair(&spec);
    for (int step = 0; step < STEPS; step++) {
        int64_t before = sim_count().convolutions;
        sim_set_cudnn((sim_cudnn_settings){
            .noise = NOISE, .wrong_convolution = before + wrong[step], .wrong_by = 0.25});
        REQUIRE(step_both(&both).ratio > 1);
        assert_int_equal(sim_count().convolutions - before, wrong[STEPS - 1]);
    }
    close_pair(&both);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_TEST(alexnet_reaches_the_weights_of_the_cpu),
        CUDA_TEST(googlenet_reaches_the_weights_of_the_cpu),
        CUDA_TEST(resnet_reaches_the_weights_of_the_cpu),
#if SIMULATED
        CUDA_TEST(with_im2col_they_stay_closer_over_several_steps),
#endif
#if SIMULATED && SIM_HAS_CUDNN
        CUDA_TEST(one_wrong_convolution_is_caught),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
