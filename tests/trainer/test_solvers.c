/* Each solver against its published formula in double precision, and the kernels' variants against
 * their reference. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/cpu.h"
#include "lib/train/trainer/solver.h"
#include "tests/trainer/fixtures.h"

typedef struct exact_weight {
    double w;
    double h;
    double s;
} exact_weight;

/* With the customary constants, on a gradient that is clipped already. */
static void follow_formula(const stk_trainer_opts *opts, double r, int t, double g, exact_weight *x)
{
    const double mu = 0.9;
    const double b2 = 0.999;
    g += opts->solver == STK_SOLVER_ADAMW ? 0 : opts->weight_decay * x->w;
    g += opts->l1_decay * ((x->w > 0) - (x->w < 0));
    double previous = x->h;
    if (opts->solver == STK_SOLVER_SGD || opts->solver == STK_SOLVER_NESTEROV) {
        x->h = mu * x->h + r * g;
        x->w -= opts->solver == STK_SOLVER_SGD ? x->h : (1 + mu) * x->h - mu * previous;
    } else if (opts->solver == STK_SOLVER_ADAGRAD || opts->solver == STK_SOLVER_RMSPROP) {
        x->h = opts->solver == STK_SOLVER_ADAGRAD ? x->h + g * g : 0.99 * x->h + 0.01 * g * g;
        x->w -= r * g / (sqrt(x->h) + opts->epsilon);
    } else if (opts->solver == STK_SOLVER_ADADELTA) {
        x->h = mu * x->h + (1 - mu) * g * g;
        double move = g * sqrt((x->s + opts->epsilon) / (x->h + opts->epsilon));
        x->s = mu * x->s + (1 - mu) * move * move;
        x->w -= r * move;
    } else {
        x->h = mu * x->h + (1 - mu) * g;
        x->s = b2 * x->s + (1 - b2) * g * g;
        if (opts->solver == STK_SOLVER_ADAM) {
            x->w -=
                r * sqrt(1 - pow(b2, t)) / (1 - pow(mu, t)) * x->h / (sqrt(x->s) + opts->epsilon);
        } else {
            x->w *= 1 - r * opts->weight_decay;
            x->w -= r * (x->h / (1 - pow(mu, t))) / (sqrt(x->s / (1 - pow(b2, t))) + opts->epsilon);
        }
    }
}

static void compare_with_formula(stk_trainer_opts opts, double rate, int64_t hidden)
{
    enum {
        ROWS = 10,
        STEPS = 8
    };
    stk_net *net = small_net(hidden, false, 2);
    stk_trainer *trainer = new_trainer(net, &opts);
    stk_iter *iter = open_points(ROWS, NULL, 0);
    if (opts.epsilon == 0) {
        opts.epsilon = opts.solver == STK_SOLVER_ADADELTA ? 1e-6 : 1e-8;
    }
    const float *weights = stk_net_parameters(net)->data;
    const float *gradients = stk_net_gradients(net)->data;
    size_t count = stk_net_parameters(net)->bytes / sizeof(float);
    exact_weight *exact = calloc(count, sizeof *exact);
    REQUIRE(exact);
    for (int t = 1; t <= STEPS; t++) {
        for (size_t at = 0; at < count; at++) {
            exact[at].w = weights[at];
        }
        train_steps(trainer, iter, 1);
        double squares = 0;
        for (size_t at = 0; at < count; at++) {
            squares += pow((double)gradients[at] / ROWS, 2);
        }
        double scale = opts.clip_norm > 0 ? fmin(1, opts.clip_norm / sqrt(squares)) : 1;
        double limit = opts.clip_value > 0 ? opts.clip_value : INFINITY;
        double r = opts.schedule == STK_SCHEDULE_STEP && t > 4 ? rate / 10 : rate;
        for (size_t at = 0; at < count; at++) {
            double before = exact[at].w;
            double g = fmax(-limit, fmin(scale * gradients[at] / ROWS, limit));
            follow_formula(&opts, r, t, g, &exact[at]);
            double slack =
                FLT_EPSILON * fabs(before) + 1e-4 * fabs(exact[at].w - before) + 1e-6 * r;
            if (!(fabs(weights[at] - exact[at].w) <= slack)) {
                fail_msg("%s, step %d, weight %zu: %.9g went to %.9g, not %.9g",
                         stk_solver_name(opts.solver), t, at, before, weights[at], exact[at].w);
            }
        }
    }
    free(exact);
    stk_iter_close(iter);
    stk_trainer_free(trainer);
    stk_net_free(net);
}

static void each_solver_follows_its_formula(void **state)
{
    (void)state;
    static const double customary_rates[] = {0, 0.01, 0.01, 0.01, 0.001, 1, 0.001, 0.001};
    for (int32_t solver = STK_SOLVER_SGD; solver <= STK_SOLVER_ADAMW; solver++) {
        stk_trainer_opts opts = {sizeof opts, .solver = solver};
        compare_with_formula(opts, customary_rates[solver], 7);
        /* A large epsilon tells Caffe's place for it from PyTorch's. */
        opts = (stk_trainer_opts){
            sizeof opts,          solver,
            STK_SCHEDULE_STEP,    .rate = 0.05,
            .l1_decay = 0.003,    .epsilon = solver > STK_SOLVER_NESTEROV ? 1e-3 : 0,
            .weight_decay = 0.1,  .clip_value = 0.02,
            .schedule_updates = 4};
        compare_with_formula(opts, opts.rate, 7);
        /* Wide enough for several threads to share both the norm and the update. */
        opts.clip_norm = 0.05;
        compare_with_formula(opts, opts.rate, solver == STK_SOLVER_ADAM ? 9001 : 7);
    }
}

enum {
    LENGTH = 131
};

typedef struct arrays {
    float weights[LENGTH];
    float gradients[LENGTH];
    float first[LENGTH];
    float second[LENGTH];
} arrays;

static void update_arrays(const stki_update *update, arrays *on, size_t begin, size_t end)
{
    const stki_update_arrays parts = {on->weights, on->gradients, on->first, on->second};
    stki_solver_kernels_choose()->update(update, &parts, begin, end);
}

static stki_update settled_update(int32_t solver, double decay)
{
    stki_failure failure;
    stk_trainer_opts opts = {sizeof opts, solver, .weight_decay = decay, .l1_decay = decay / 3,
                             .clip_value = 50 * decay};
    assert_int_equal(stki_solver_settle(&opts, &failure), STK_OK);
    return stki_solver_update(&opts, 5, 3);
}

static float draw(unsigned short seed[3])
{
    return erand48(seed) < 0.1 ? 0
                               : (float)((erand48(seed) - 0.5) * pow(10, 8 * erand48(seed) - 6));
}

static void variants_give_the_bits_of_the_reference(void **state)
{
    (void)state;
    if (!stki_cpu_limit(STKI_LEVEL_C + 1)) {
        skip();
    }
    unsigned short seed[3] = {1, 2, 3};
    for (int trial = 0; trial < 700; trial++) {
        stki_update update = settled_update(STK_SOLVER_SGD + trial % 7, trial % 2 ? 0.01 : 0);
        arrays start;
        for (size_t at = 0; at < LENGTH; at++) {
            start.weights[at] = draw(seed);
            start.gradients[at] = draw(seed);
            start.first[at] = fabsf(draw(seed));
            start.second[at] = fabsf(draw(seed));
        }
        size_t begin = (size_t)nrand48(seed) % LENGTH;
        size_t end = begin + (size_t)nrand48(seed) % (LENGTH - begin + 1);
        arrays expected = start;
        stki_cpu_limit(STKI_LEVEL_C);
        update_arrays(&update, &expected, begin, end);
        for (int level = STKI_LEVEL_C + 1; stki_cpu_limit(level); level++) {
            arrays found = start;
            update_arrays(&update, &found, begin, end);
            assert_memory_equal(&found, &expected, sizeof found);
            assert_true(
                stki_solver_kernels_choose()->sum_squares(start.weights + begin, end - begin) ==
                stki_solver_kernels_c.sum_squares(start.weights + begin, end - begin));
        }
    }
}

static void state_decays_to_zero_and_not_to_subnormals(void **state)
{
    (void)state;
    for (int level = 0; stki_cpu_limit(level); level++) {
        for (int32_t solver = STK_SOLVER_SGD; solver <= STK_SOLVER_ADAMW; solver++) {
            stki_update update = settled_update(solver, 0);
            arrays found = {
                .gradients = {0, 0, 1e-21F}, .first = {0, FLT_MIN}, .second = {0, FLT_MIN}};
            update_arrays(&update, &found, 0, LENGTH);
            for (size_t at = 0; at < 3; at++) {
                assert_true(found.weights[at] == 0 || isnormal(found.weights[at]));
                assert_true(found.first[at] == 0 || isnormal(found.first[at]));
                assert_true(found.second[at] == 0 || isnormal(found.second[at]));
            }
            /* The caller's own arithmetic still has them. */
            volatile float smallest = FLT_MIN;
            assert_true(smallest / 2 > 0);
        }
    }
}

static void clipping_hides_no_nan_and_the_norm_does_not_overflow(void **state)
{
    (void)state;
    for (int level = 0; stki_cpu_limit(level); level++) {
        stki_update update = settled_update(STK_SOLVER_SGD, 0.01);
        arrays found = {.gradients = {NAN, 0x1p127F}};
        update_arrays(&update, &found, 0, LENGTH);
        assert_true(isnan(found.weights[0]));
        assert_true(found.weights[1] == -0.01F * 0.5F);
        assert_true(stki_solver_kernels_choose()->sum_squares(found.gradients + 1, 64) == 0x1p254);
    }
}

static void assert_rates(stk_trainer_opts opts, const double *expected, int count)
{
    stki_failure failure;
    assert_int_equal(stki_solver_settle(&opts, &failure), STK_OK);
    for (int update = 0; update < count; update++) {
        assert_true(fabs(stki_solver_rate(&opts, update) - expected[update]) < 1e-12);
    }
}

static void schedules_give_their_rates(void **state)
{
    (void)state;
    stk_trainer_opts opts = {sizeof opts, .rate = 4, .warmup_updates = 4};
    assert_rates(opts, (const double[]){1, 2, 3, 4, 4, 4}, 6);
    opts = (stk_trainer_opts){sizeof opts, 0, STK_SCHEDULE_STEP, 4, .schedule_updates = 2};
    assert_rates(opts, (const double[]){4, 4, 0.4, 0.4, 0.04}, 5);
    opts = (stk_trainer_opts){sizeof opts, 0, STK_SCHEDULE_COSINE, 4, .schedule_updates = 3};
    assert_rates(opts, (const double[]){4, 3, 1, 0, 0}, 5);
    opts.warmup_updates = 2;
    opts.schedule_updates = 5;
    opts.schedule_factor = 0.5;
    assert_rates(opts, (const double[]){2, 4, 4, 3.5, 2.5, 2, 2}, 7);
}

static void wrong_options_are_refused(void **state)
{
    (void)state;
    static const struct {
        stk_trainer_opts opts;
        const char *text;
    } cases[] = {
        {{.solver = 8}, "no solver 8"},
        {{.solver = STK_SOLVER_ADAGRAD, .momentum = 0.5}, "adagrad has no momentum"},
        {{.solver = STK_SOLVER_RMSPROP, .momentum = 0.5}, "rmsprop has no momentum"},
        {{.square_decay = 0.5}, "sgd has no square decay"},
        {{.momentum = 1}, "momentum"},
        {{.rate = NAN}, "rate"},
        {{.rate = 1e300}, "rate"},
        {{.weight_decay = -1}, "weight decay"},
        {{.accumulate = -1}, "negative"},
        {{.schedule = 4}, "no schedule 4"},
        {{.schedule = STK_SCHEDULE_COSINE}, "schedule_updates"},
    };
    stk_net *net = small_net(2, false, 1);
    for (size_t index = 0; index < COUNT(cases); index++) {
        stk_trainer_opts opts = cases[index].opts;
        opts.struct_size = sizeof opts;
        stk_trainer *trainer;
        stk_error *error;
        take_error(stk_trainer_create(net, &opts, &trainer, &error), &error, STK_E_INVALID,
                   cases[index].text);
        assert_null(trainer);
    }
    stk_net_free(net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_solver_follows_its_formula),
        cmocka_unit_test(variants_give_the_bits_of_the_reference),
        cmocka_unit_test(state_decays_to_zero_and_not_to_subnormals),
        cmocka_unit_test(clipping_hides_no_nan_and_the_norm_does_not_overflow),
        cmocka_unit_test(schedules_give_their_rates),
        cmocka_unit_test(wrong_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
