/* What the algorithms of the stand-in for cuDNN can do, and what they cost. Their times and
 * workspace sizes are invented, but vary as a caller must expect. */
#ifndef STOKER_TESTS_SIM_CUDNN_ALGORITHMS_H
#define STOKER_TESTS_SIM_CUDNN_ALGORITHMS_H

#include <cudnn.h>

#include "convolve.h"

/* What a call is about. */
typedef struct sim_job {
    sim_conv conv;
    cudnnMathType_t math;
    int algorithm;
    int device;
    void *workspace;
    size_t workspace_bytes;
} sim_job;

bool sim_job_has_algorithm(const sim_job *self);

/* These need an algorithm that exists. */
bool sim_job_is_supported(const sim_job *self);
size_t sim_job_workspace(const sim_job *self);
/* Gives `conv` the precision and the noise of one run. */
void sim_job_set_rounding(sim_job *self);

size_t sim_job_bytes(const sim_job *self, sim_conv_part part);

/* Writes up to `most` results of a search, the fastest first, and returns their number. */
int sim_job_rank_algorithms(sim_job self, int most, void *results);

#endif
