#include "lib/train/trainer/solver.h"

#include <float.h>
#include <math.h>

#include "lib/base/arith.h"

static const double DEFAULT_STEP_FACTOR = 0.1;

/* A constant that is zero here is one that the solver does not have. */
static const struct solver {
    const char *name;
    stki_update_rule rule;
    double rate;
    double momentum;
    double square_decay;
    double epsilon;
} solvers[] = {
    [STK_SOLVER_SGD] = {"sgd", STKI_RULE_SGD, 0.01, 0.9, 0, 0},
    [STK_SOLVER_NESTEROV] = {"nesterov", STKI_RULE_NESTEROV, 0.01, 0.9, 0, 0},
    [STK_SOLVER_ADAGRAD] = {"adagrad", STKI_RULE_ADAGRAD, 0.01, 0, 0, 1e-8},
    [STK_SOLVER_RMSPROP] = {"rmsprop", STKI_RULE_RMSPROP, 0.001, 0, 0.99, 1e-8},
    [STK_SOLVER_ADADELTA] = {"adadelta", STKI_RULE_ADADELTA, 1, 0.9, 0, 1e-6},
    [STK_SOLVER_ADAM] = {"adam", STKI_RULE_ADAM, 0.001, 0.9, 0.999, 1e-8},
    [STK_SOLVER_ADAMW] = {"adamw", STKI_RULE_ADAM, 0.001, 0.9, 0.999, 1e-8},
};

const char *stk_solver_name(int32_t solver)
{
    return solver > 0 && (size_t)solver < STKI_COUNT(solvers) ? solvers[solver].name : NULL;
}

/* Gives `*value` its default, and requires it to be from 0 and below `bound`. */
static stk_status settle(const char *name, double *value, double otherwise, double bound,
                         stki_failure *failure)
{
    if (!(*value >= 0 && *value < bound)) {
        return stki_fail(failure, STK_E_INVALID, "the %s must be from 0 and below %g, not %g", name,
                         bound, *value);
    }
    *value = *value == 0 ? otherwise : *value;
    return STK_OK;
}

static stk_status settle_constants(stk_trainer_opts *opts, stki_failure *failure)
{
    const struct solver *solver = &solvers[opts->solver];
    bool has_no_momentum = opts->momentum == STK_NO_MOMENTUM;
    opts->momentum = has_no_momentum ? 0 : opts->momentum;
    const char *refused = opts->momentum != 0 && solver->momentum == 0           ? "momentum"
                          : opts->square_decay != 0 && solver->square_decay == 0 ? "square decay"
                          : opts->epsilon != 0 && solver->epsilon == 0           ? "epsilon"
                                                                                 : NULL;
    if (refused) {
        return stki_fail(failure, STK_E_INVALID, "%s has no %s", solver->name, refused);
    }
    STKI_TRY(settle("rate", &opts->rate, solver->rate, FLT_MAX, failure));
    STKI_TRY(
        settle("momentum", &opts->momentum, has_no_momentum ? 0 : solver->momentum, 1, failure));
    STKI_TRY(settle("square decay", &opts->square_decay, solver->square_decay, 1, failure));
    STKI_TRY(settle("epsilon", &opts->epsilon, solver->epsilon, FLT_MAX, failure));
    STKI_TRY(settle("weight decay", &opts->weight_decay, 0, FLT_MAX, failure));
    STKI_TRY(settle("L1 decay", &opts->l1_decay, 0, FLT_MAX, failure));
    STKI_TRY(settle("limit on the norm", &opts->clip_norm, 0, FLT_MAX, failure));
    return settle("limit on each element", &opts->clip_value, INFINITY, FLT_MAX, failure);
}

static stk_status settle_schedule(stk_trainer_opts *opts, stki_failure *failure)
{
    opts->schedule = opts->schedule ? opts->schedule : STK_SCHEDULE_CONSTANT;
    if (opts->schedule < STK_SCHEDULE_CONSTANT || opts->schedule > STK_SCHEDULE_COSINE) {
        return stki_fail(failure, STK_E_INVALID, "there is no schedule %d", opts->schedule);
    }
    if (opts->accumulate < 0 || opts->warmup_updates < 0 || opts->schedule_updates < 0) {
        return stki_fail(failure, STK_E_INVALID, "a count of batches or updates is negative");
    }
    opts->accumulate = stki_max(opts->accumulate, 1);
    if (opts->schedule != STK_SCHEDULE_CONSTANT && opts->schedule_updates == 0) {
        return stki_fail(failure, STK_E_INVALID, "the schedule needs `schedule_updates`");
    }
    return settle("schedule's factor", &opts->schedule_factor,
                  opts->schedule == STK_SCHEDULE_STEP ? DEFAULT_STEP_FACTOR : 0, 1, failure);
}

stk_status stki_solver_settle(stk_trainer_opts *opts, stki_failure *failure)
{
    opts->solver = opts->solver ? opts->solver : STK_SOLVER_SGD;
    if (!stk_solver_name(opts->solver)) {
        return stki_fail(failure, STK_E_INVALID, "there is no solver %d", opts->solver);
    }
    STKI_TRY(settle_constants(opts, failure));
    return settle_schedule(opts, failure);
}

stki_update_rule stki_solver_rule(const stk_trainer_opts *opts)
{
    return solvers[opts->solver].rule;
}

double stki_solver_rate(const stk_trainer_opts *opts, int64_t updates)
{
    if (updates < opts->warmup_updates) {
        return opts->rate * (double)(updates + 1) / (double)opts->warmup_updates;
    }
    if (opts->schedule == STK_SCHEDULE_STEP) {
        int64_t drops = updates / opts->schedule_updates;
        return opts->rate * pow(opts->schedule_factor, (double)drops);
    }
    if (opts->schedule == STK_SCHEDULE_COSINE) {
        double done = updates >= opts->schedule_updates
                          ? 1
                          : stki_share(updates - opts->warmup_updates,
                                       opts->schedule_updates - opts->warmup_updates);
        double height = (1 + cos(M_PI * done)) / 2;
        return opts->rate * (opts->schedule_factor + (1 - opts->schedule_factor) * height);
    }
    return opts->rate;
}

stki_update stki_solver_update(const stk_trainer_opts *opts, int64_t updates, int64_t rows)
{
    stki_update_rule rule = stki_solver_rule(opts);
    bool is_decoupled = opts->solver == STK_SOLVER_ADAMW;
    double rate = stki_solver_rate(opts, updates);
    double shrink = is_decoupled ? rate * opts->weight_decay : 0;
    double epsilon = opts->epsilon;
    double first_keep = rule == STKI_RULE_RMSPROP ? opts->square_decay : opts->momentum;
    double second_keep = rule == STKI_RULE_ADAM ? opts->square_decay : opts->momentum;
    if (rule == STKI_RULE_ADAM) {
        double root_correction = sqrt(1 - pow(second_keep, (double)(updates + 1)));
        rate *= root_correction / (1 - pow(first_keep, (double)(updates + 1)));
        /* Caffe's Adam adds epsilon before correcting the root, and PyTorch's AdamW after. */
        epsilon *= is_decoupled ? root_correction : 1;
    }
    return (stki_update){
        .rule = rule,
        .scale = (float)(1 / (double)rows),
        .limit = (float)opts->clip_value,
        .l2 = is_decoupled ? 0 : (float)opts->weight_decay,
        .l1 = (float)opts->l1_decay,
        .rate = (float)rate,
        /* Flushed to zero, it would turn every unused weight into 0 / 0. */
        .epsilon = fmaxf((float)epsilon, FLT_MIN),
        .shrink = (float)shrink,
        .first_keep = (float)first_keep,
        .first_take = (float)(1 - first_keep),
        .second_keep = (float)second_keep,
        .second_take = (float)(1 - second_keep),
    };
}
