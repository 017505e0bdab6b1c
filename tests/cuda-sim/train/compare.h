/* Runs the cases of tests/train on the device, and compares what comes out. */
#ifndef STOKER_TESTS_CUDA_TRAIN_COMPARE_H
#define STOKER_TESTS_CUDA_TRAIN_COMPARE_H

#include "tests/cuda-sim/rig.h"
#include "tests/train/rig.h"

enum {
    /* Small, since the simulator fills and guards every byte. */
    SIMULATED_WORKSPACE = 1 << 16
};

#define ON_CUDA(...)                                                                               \
    STK_OPTS(stk_plan_opts, .device = STK_DEVICE_CUDA,                                             \
             .workspace_limit = SIMULATED ? SIMULATED_WORKSPACE : 0, __VA_ARGS__)

/* The same fields in the device's memory. */
sample_batch upload_batch(const sample_batch *batch);
void free_uploaded(sample_batch *batch);

/* Each number must be within `tolerance` of its own size plus the typical one. */
void expect_close(const char *name, const char *part, const float *got, const float *expected,
                  int64_t count, double tolerance);

/* Frees `got`. */
void expect_outcome(const char *name, outcome got, const outcome *expected, double tolerance);

#endif
