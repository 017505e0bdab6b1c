/* Runs a case on random data and weights, and collects all that comes out. */
#ifndef STOKER_TESTS_TRAIN_RIG_H
#define STOKER_TESTS_TRAIN_RIG_H

#include "lib/base/random.h"
#include "lib/train/net/net.h"
#include "tests/support/support.h"
#include "tests/train/cases.h"

enum {
    MOST_FIELDS = 8,
    MOST_RESULTS = 48
};

/* The fields for a case. After its rows come `padding` more, and the steps after a sequence's end
 * are there too; both hold what would spoil any result that it reached. */
typedef struct sample_batch {
    stki_arena arena;
    int64_t rows;
    int64_t padding;
    int count;
    const stk_tensor *fields[MOST_FIELDS + 1];
} sample_batch;

sample_batch make_batch(const net_case *self, int64_t padding);
const stk_tensor *field_of(const sample_batch *batch, const char *name);

/* A planned net whose tensors are random, and the same for any options. */
stk_net *plan_case(const net_case *self, int64_t max_rows, const stk_plan_opts *opts);

typedef enum result_kind {
    KEPT_VALUE,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
    BUFFER
} result_kind;

typedef struct result {
    result_kind kind;
    int32_t index; /* of the layer or the tensor */
    const char *name;
    int64_t count;
    float *numbers;
} result;

typedef struct outcome {
    stki_arena arena;
    stk_net_result totals;
    int count;
    result results[MOST_RESULTS];
} outcome;

extern const stk_pass_opts rig_pass;

/* Runs forward, and in training backward with `flags`, on memory that is full of NaN wherever
 * the plan says that nothing is needed. */
outcome run_net(stk_net *net, const sample_batch *batch, int32_t mode, uint64_t flags);

/* In [-1, 1). */
float random_float(stki_random *random);

#endif
