/* Every case, with every set of kernels, against the reference: outputs directly, and gradients
 * against its finite differences. */
#include <math.h>
#include <stdlib.h>

#include "kernels/nn/kernels.h"
#include "lib/base/cpu.h"
#include "tests/train/reference.h"

enum {
    /* Each level with OpenBLAS, then the highest with whatever it picks. */
    MOST_ENGINES = STKI_LEVEL_ANY + 1,
    /* A direction that moves every number finds any wrong one; single numbers find small errors. */
    WHOLE_PROBES = 2,
    SINGLE_PROBES = 4,
    RANDOM_CASES = 120
};

static const double tolerance = 5e-5;
/* So small, as double allows, that hardly any ReLU or maximum falls the other way. */
static const double nudge = 1e-7;

typedef struct trial {
    const net_case *self;
    reference model;
    int engines;
    outcome runs[MOST_ENGINES];
} trial;

static void expect_near(const trial *test, int engine, const char *what, double got,
                        double expected, double margin)
{
    if (!(fabs(got - expected) <= margin)) {
        fail_msg("%s, engine %d, %s: %.9g, not %.9g", test->self->name, engine, what, got,
                 expected);
    }
}

static void check_outputs(const trial *test, int engine)
{
    const outcome *run = &test->runs[engine];
    const stk_net_result *totals = &test->model.totals;
    expect_near(test, engine, "loss", run->totals.loss_sum, totals->loss_sum,
                tolerance * totals->loss_sum);
    assert_int_equal(run->totals.rows, totals->rows);
    assert_int_equal(run->totals.correct, totals->correct);
    assert_int_equal(run->totals.correct_top5, totals->correct_top5);
    for (const result *got = run->results; got < run->results + run->count; got++) {
        if (got->kind != KEPT_VALUE && got->kind != BUFFER) {
            continue;
        }
        const double *expected =
            (got->kind == BUFFER ? test->model.updated : test->model.values)[got->index];
        for (int64_t index = 0; index < got->count; index++) {
            expect_near(test, engine, got->name, got->numbers[index], expected[index],
                        tolerance * (0.2 + fabs(expected[index])));
        }
    }
}

static double loss_along(reference *model, double *numbers, const double *direction, int64_t count,
                         double distance)
{
    double *saved = malloc((size_t)count * sizeof *saved);
    REQUIRE(saved);
    for (int64_t index = 0; index < count; index++) {
        saved[index] = numbers[index];
        numbers[index] += distance * direction[index];
    }
    double loss = reference_run(model);
    for (int64_t index = 0; index < count; index++) {
        numbers[index] = saved[index];
    }
    free(saved);
    return loss;
}

static void probe(trial *test, int place, const double *direction, bool whole)
{
    const result *first = &test->runs[0].results[place];
    reference *model = &test->model;
    double *numbers =
        (first->kind == INPUT_GRADIENT ? model->values : model->tensors)[first->index];
    double slope = (loss_along(model, numbers, direction, first->count, nudge) -
                    loss_along(model, numbers, direction, first->count, -nudge)) /
                   (2 * nudge);
    double rounding = 1e-5 + 1e-14 * model->totals.loss_sum / nudge;
    for (int engine = 0; engine < test->engines; engine++) {
        const float *gradient = test->runs[engine].results[place].numbers;
        double along = 0;
        double squares = 0;
        for (int64_t index = 0; index < first->count; index++) {
            along += gradient[index] * direction[index];
            squares += (double)gradient[index] * gradient[index];
        }
        double typical = sqrt(whole ? squares : squares / (double)first->count);
        expect_near(test, engine, first->name, along, slope,
                    tolerance * (typical + fabs(slope)) + rounding);
    }
}

static void check_gradient(trial *test, int place, stki_random *random)
{
    int64_t count = test->runs[0].results[place].count;
    double *direction = calloc((size_t)count, sizeof *direction);
    REQUIRE(direction);
    for (int number = 0; number < WHOLE_PROBES + SINGLE_PROBES; number++) {
        bool whole = number < WHOLE_PROBES;
        int64_t single = number == WHOLE_PROBES ? count - 1 : stki_random_below(random, count);
        for (int64_t index = 0; index < count; index++) {
            direction[index] = whole ? copysign(1, random_float(random)) : index == single;
        }
        probe(test, place, direction, whole);
    }
    free(direction);
}

static void check_case(const net_case *self, int32_t mode)
{
    sample_batch batch = make_batch(self, 0);
    trial test = {self, reference_open(self, &batch, mode), .engines = 1};
    while (stki_cpu_limit(test.engines - 1)) {
        test.engines++;
    }
    reference_run(&test.model);
    for (int engine = 0; engine < test.engines; engine++) {
        uint64_t flags = engine + 1 < test.engines ? STK_PLAN_BLAS_ONLY : 0;
        flags |= mode == STK_PASS_TRAIN ? 0 : STK_PLAN_NO_TRAINING;
        stki_cpu_limit(engine);
        stk_net *net =
            plan_case(self, self->rows, STK_OPTS(stk_plan_opts, .flags = flags, .threads = 1));
        test.runs[engine] = run_net(net, &batch, mode, 0);
        stk_net_free(net);
        check_outputs(&test, engine);
    }
    stki_random random = {3};
    int gradients = 0;
    for (int place = 0; place < test.runs[0].count; place++) {
        result_kind kind = test.runs[0].results[place].kind;
        if (kind == INPUT_GRADIENT || kind == WEIGHT_GRADIENT) {
            check_gradient(&test, place, &random);
            gradients++;
        }
    }
    assert_int_equal(gradients > 0, mode == STK_PASS_TRAIN);
    for (int engine = 0; engine < test.engines; engine++) {
        stki_arena_free(&test.runs[engine].arena);
    }
    reference_close(&test.model);
    stki_arena_free(&batch.arena);
}

static void the_cases_cover_every_kind_of_layer(void **state)
{
    (void)state;
    bool seen[STKI_LAYER_KINDS] = {false};
    for (size_t number = 0; number < net_case_count; number++) {
        stk_net *net = build_case(&net_cases[number]);
        for (int32_t index = 0; index < net->layer_count; index++) {
            seen[net->layers[index]->kind] = true;
        }
        stk_net_free(net);
    }
    for (int kind = 0; kind < STKI_LAYER_KINDS; kind++) {
        assert_true(seen[kind]);
    }
}

static void training_matches_the_formulas_and_their_differences(void **state)
{
    (void)state;
    for (size_t index = 0; index < net_case_count; index++) {
        check_case(&net_cases[index], STK_PASS_TRAIN);
    }
}

static void evaluation_matches_the_formulas(void **state)
{
    (void)state;
    for (size_t index = 0; index < net_case_count; index++) {
        check_case(&net_cases[index], STK_PASS_EVALUATE);
    }
}

static void random_convolutions_match_direct_ones(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < RANDOM_CASES; seed++) {
        net_case drawn = random_conv_case(seed);
        check_case(&drawn, STK_PASS_TRAIN);
    }
}

static void random_poolings_match_direct_ones(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < RANDOM_CASES; seed++) {
        net_case drawn = random_pool_case(seed);
        check_case(&drawn, STK_PASS_TRAIN);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cases_cover_every_kind_of_layer),
        cmocka_unit_test(training_matches_the_formulas_and_their_differences),
        cmocka_unit_test(evaluation_matches_the_formulas),
        cmocka_unit_test(random_convolutions_match_direct_ones),
        cmocka_unit_test(random_poolings_match_direct_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
