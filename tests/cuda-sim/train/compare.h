/* Runs the cases of tests/train on the device, and compares what comes out. */
#ifndef STOKER_TESTS_CUDA_TRAIN_COMPARE_H
#define STOKER_TESTS_CUDA_TRAIN_COMPARE_H

#include "tests/cuda-sim/rig.h"
#include "tests/train/rig.h"

enum {
    /* Small, since the simulator fills and guards every byte. */
    SIMULATED_WORKSPACE = 1 << 16,
    /* A pass runs plainly, is captured, and is replayed. */
    ROUNDS = 3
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

typedef struct trial {
    uint64_t flags;
    int32_t mode;
    int64_t spare_rows;
    int rounds;
    double tolerance;
} trial;

/* Compares the device with the CPU. The last of several rounds adds to the gradients. Returns the
 * passes that ran as graphs. */
int64_t check_case(const net_case *self, trial test);

/* How the net's first convolution makes its output and its two gradients. */
const char *conv_method(const stk_net *net);

#endif
