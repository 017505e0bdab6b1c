/* The solvers, each as one pass over flat arrays, and the sum of squares that may precede it.
 *
 * State that decays towards zero would end as subnormal numbers, which many CPUs handle a hundred
 * times slower, so no kernel stores one. Apart from subnormal intermediates, every variant gives
 * the reference's bits. */
#ifndef STOKER_KERNELS_SOLVER_H
#define STOKER_KERNELS_SOLVER_H

#include <stddef.h>
#include <stdint.h>

typedef enum stki_update_rule {
    STKI_RULE_SGD,
    STKI_RULE_NESTEROV,
    STKI_RULE_ADAGRAD,
    STKI_RULE_RMSPROP,
    STKI_RULE_ADADELTA,
    STKI_RULE_ADAM /* AdamW differs only in its constants */
} stki_update_rule;

/* The constants of one update. Plain data, so that it can also be the argument of a launch. Every
 * rule works on  g = clamp(scale * gradient, limit) + l2 * w + l1 * sign(w). */
typedef struct stki_update {
    stki_update_rule rule;
    float scale;
    float limit; /* infinite for none */
    float l2;
    float l1;
    float rate; /* for Adam, with the corrections of bias */
    float epsilon;
    float shrink; /* for Adam: the share of each weight that is taken away directly */
    /* A running mean is keep * old + take * new. In floats, 1 - keep would lose digits. */
    float first_keep;
    float first_take;
    float second_keep;
    float second_take;
} stki_update;

typedef struct stki_update_arrays {
    float *weights;
    const float *gradients;
    float *first;
    float *second; /* only for rules with two arrays of state */
} stki_update_arrays;

static inline int stki_rule_state_count(stki_update_rule rule)
{
    return rule == STKI_RULE_ADADELTA || rule == STKI_RULE_ADAM ? 2 : 1;
}

enum {
    /* Element i goes to partial sum i modulo this, which fixes the order of additions. */
    STKI_SQUARE_SUMS = 32
};

typedef void stki_update_fn(const stki_update *update, const stki_update_arrays *arrays,
                            size_t begin, size_t end);
typedef double stki_sum_squares_fn(const float *values, size_t count);

typedef struct stki_solver_kernels {
    stki_update_fn *update;
    stki_sum_squares_fn *sum_squares;
} stki_solver_kernels;

/* The fastest that stki_cpu_flags() allows. */
const stki_solver_kernels *stki_solver_kernels_choose(void);

extern const stki_solver_kernels stki_solver_kernels_c;
extern const stki_solver_kernels stki_solver_kernels_avx2;
extern const stki_solver_kernels stki_solver_kernels_avx512;
extern const stki_solver_kernels stki_solver_kernels_neon;

#endif
