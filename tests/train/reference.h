/* The forward pass of every layer by its plain formula, in double, in the public arrangement. */
#ifndef STOKER_TESTS_TRAIN_REFERENCE_H
#define STOKER_TESTS_TRAIN_REFERENCE_H

#include "tests/train/rig.h"

typedef struct reference {
    stki_arena arena;
    stk_net *graph; /* never planned, so nothing in it is fused */
    const sample_batch *batch;
    bool training;
    /* The inputs' values and the tensors may be changed between runs. */
    double **values;  /* by layer */
    double **tensors; /* by tensor */
    double **updated; /* the buffers after the pass */
    int64_t *lengths;
    stk_net_result totals;
} reference;

/* With the tensors of plan_case(). */
reference reference_open(const net_case *self, const sample_batch *batch, int32_t mode);
void reference_close(reference *model);

/* Returns the loss. */
double reference_run(reference *model);

#endif
