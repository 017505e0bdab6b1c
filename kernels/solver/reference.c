/* The solver kernels in plain C. docs/training.md has the formulas. */
#include <float.h>
#include <math.h>

#include "kernels/solver/solver.h"

static float flush(float value)
{
    return fabsf(value) < FLT_MIN ? 0 : value;
}

static float prepare_gradient(const stki_update *update, float gradient, float weight)
{
    gradient *= update->scale;
    /* A NaN must pass, so that it is noticed. */
    gradient = gradient > update->limit ? update->limit : gradient;
    gradient = gradient < -update->limit ? -update->limit : gradient;
    float pull = weight > 0 ? update->l1 : weight < 0 ? -update->l1 : 0;
    return gradient + update->l2 * weight + pull;
}

/* Advances the state of element `at`, and gives what to subtract from its weight. */
static float find_change(const stki_update *update, const stki_update_arrays *arrays, size_t at)
{
    float gradient = prepare_gradient(update, arrays->gradients[at], arrays->weights[at]);
    float square = gradient * gradient;
    float *first = &arrays->first[at];
    switch (update->rule) {
    case STKI_RULE_SGD:
        *first = flush(update->first_keep * *first + update->rate * gradient);
        return *first;
    case STKI_RULE_NESTEROV:
        /* The same as (1 + mu) * new - mu * old, without the cancellation. */
        *first = flush(update->first_keep * *first + update->rate * gradient);
        return update->first_keep * *first + update->rate * gradient;
    case STKI_RULE_ADAGRAD:
        *first = flush(*first + square);
        return update->rate * gradient / (sqrtf(*first) + update->epsilon);
    case STKI_RULE_RMSPROP:
        *first = flush(update->first_keep * *first + update->first_take * square);
        return update->rate * gradient / (sqrtf(*first) + update->epsilon);
    case STKI_RULE_ADADELTA: {
        float *second = &arrays->second[at];
        *first = flush(update->first_keep * *first + update->first_take * square);
        float move = gradient * sqrtf((*second + update->epsilon) / (*first + update->epsilon));
        *second = flush(update->second_keep * *second + update->second_take * (move * move));
        return update->rate * move;
    }
    default: {
        float *second = &arrays->second[at];
        *first = flush(update->first_keep * *first + update->first_take * gradient);
        *second = flush(update->second_keep * *second + update->second_take * square);
        return update->rate * *first / (sqrtf(*second) + update->epsilon) +
               update->shrink * arrays->weights[at];
    }
    }
}

static void apply_update(const stki_update *update, const stki_update_arrays *arrays, size_t begin,
                         size_t end)
{
    for (size_t at = begin; at < end; at++) {
        arrays->weights[at] = flush(arrays->weights[at] - find_change(update, arrays, at));
    }
}

static double sum_squares(const float *values, size_t count)
{
    double sums[STKI_SQUARE_SUMS] = {0};
    for (size_t at = 0; at < count; at++) {
        sums[at % STKI_SQUARE_SUMS] += (double)values[at] * values[at];
    }
    double total = 0;
    for (int lane = 0; lane < STKI_SQUARE_SUMS; lane++) {
        total += sums[lane];
    }
    return total;
}

const stki_solver_kernels stki_solver_kernels_c = {apply_update, sum_squares};
