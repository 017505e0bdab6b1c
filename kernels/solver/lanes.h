/* The solver kernels at one vector width. The including file defines TARGET, KERNELS, the types
 * `floats` and `doubles`, the macros SPLAT, SQRT, MIN, MAX and WIDEN, and for the control register
 * of floating point, get_control(), set_control() and FLUSH_SUBNORMALS. */
#include <stdbool.h>
#include <string.h>

#include "kernels/solver/solver.h"

#define INLINE static inline __attribute__((always_inline)) TARGET

enum {
    LANES = sizeof(floats) / sizeof(float),
    WIDE_LANES = sizeof(doubles) / sizeof(double)
};

typedef int32_t masks __attribute__((vector_size(sizeof(floats))));

/* A last, partial vector goes through the same arithmetic, so no result depends on the range. */
INLINE floats load(const float *values, size_t count)
{
    floats loaded = SPLAT(0);
    memcpy(&loaded, values, count * sizeof *values);
    return loaded;
}

INLINE void store(float *values, floats stored, size_t count)
{
    memcpy(values, &stored, count * sizeof *values);
}

INLINE floats prepare_gradient(const stki_update *update, floats gradient, floats weight)
{
    /* Both instructions pass on a NaN that is their second operand. */
    gradient = MAX(SPLAT(-update->limit), MIN(SPLAT(update->limit), gradient * update->scale));
    masks pull = ((masks)SPLAT(update->l1) | ((masks)weight & INT32_MIN)) & (weight != SPLAT(0));
    return gradient + update->l2 * weight + (floats)pull;
}

INLINE void update_vector(stki_update_rule rule, const stki_update *update,
                          const stki_update_arrays *arrays, size_t at, size_t count)
{
    bool has_second = stki_rule_state_count(rule) == 2;
    floats weight = load(arrays->weights + at, count);
    floats gradient = prepare_gradient(update, load(arrays->gradients + at, count), weight);
    floats square = gradient * gradient;
    floats first = load(arrays->first + at, count);
    floats second = has_second ? load(arrays->second + at, count) : (floats){0};
    floats change;
    if (rule == STKI_RULE_SGD || rule == STKI_RULE_NESTEROV) {
        first = update->first_keep * first + update->rate * gradient;
        change =
            rule == STKI_RULE_SGD ? first : update->first_keep * first + update->rate * gradient;
    } else if (rule == STKI_RULE_ADAGRAD || rule == STKI_RULE_RMSPROP) {
        first = rule == STKI_RULE_ADAGRAD
                    ? first + square
                    : update->first_keep * first + update->first_take * square;
        change = update->rate * gradient / (SQRT(first) + update->epsilon);
    } else if (rule == STKI_RULE_ADADELTA) {
        first = update->first_keep * first + update->first_take * square;
        floats move = gradient * SQRT((second + update->epsilon) / (first + update->epsilon));
        second = update->second_keep * second + update->second_take * (move * move);
        change = update->rate * move;
    } else {
        first = update->first_keep * first + update->first_take * gradient;
        second = update->second_keep * second + update->second_take * square;
        change = update->rate * first / (SQRT(second) + update->epsilon) + update->shrink * weight;
    }
    store(arrays->weights + at, weight - change, count);
    store(arrays->first + at, first, count);
    if (has_second) {
        store(arrays->second + at, second, count);
    }
}

/* The copies let the compiler keep constants and pointers in registers. */
INLINE void update_range(stki_update_rule rule, stki_update update, stki_update_arrays arrays,
                         size_t at, size_t end)
{
    for (; at + LANES <= end; at += LANES) {
        update_vector(rule, &update, &arrays, at, LANES);
    }
    if (at < end) {
        update_vector(rule, &update, &arrays, at, end - at);
    }
}

/* Arithmetic in a function of its own cannot be moved across a change of the control register. */
static __attribute__((noinline)) TARGET void update_by_rule(const stki_update *update,
                                                            const stki_update_arrays *arrays,
                                                            size_t begin, size_t end)
{
    switch (update->rule) {
    case STKI_RULE_SGD:
        update_range(STKI_RULE_SGD, *update, *arrays, begin, end);
        break;
    case STKI_RULE_NESTEROV:
        update_range(STKI_RULE_NESTEROV, *update, *arrays, begin, end);
        break;
    case STKI_RULE_ADAGRAD:
        update_range(STKI_RULE_ADAGRAD, *update, *arrays, begin, end);
        break;
    case STKI_RULE_RMSPROP:
        update_range(STKI_RULE_RMSPROP, *update, *arrays, begin, end);
        break;
    case STKI_RULE_ADADELTA:
        update_range(STKI_RULE_ADADELTA, *update, *arrays, begin, end);
        break;
    case STKI_RULE_ADAM:
        update_range(STKI_RULE_ADAM, *update, *arrays, begin, end);
        break;
    }
}

static TARGET void apply_update(const stki_update *update, const stki_update_arrays *arrays,
                                size_t begin, size_t end)
{
    uint64_t control = get_control();
    set_control(control | FLUSH_SUBNORMALS);
    update_by_rule(update, arrays, begin, end);
    set_control(control);
}

static TARGET double sum_squares(const float *values, size_t count)
{
    doubles wide_sums[STKI_SQUARE_SUMS / WIDE_LANES] = {0};
    size_t at = 0;
    for (; at + STKI_SQUARE_SUMS <= count; at += STKI_SQUARE_SUMS) {
        for (size_t part = 0; part < STKI_SQUARE_SUMS / WIDE_LANES; part++) {
            doubles wide = WIDEN(values + at + part * WIDE_LANES);
            wide_sums[part] += wide * wide;
        }
    }
    double sums[STKI_SQUARE_SUMS];
    memcpy(sums, wide_sums, sizeof sums);
    for (; at < count; at++) {
        sums[at % STKI_SQUARE_SUMS] += (double)values[at] * values[at];
    }
    double total = 0;
    for (int lane = 0; lane < STKI_SQUARE_SUMS; lane++) {
        total += sums[lane];
    }
    return total;
}

const stki_solver_kernels KERNELS = {apply_update, sum_squares};
