#include "cudnn_algorithms.h"

#include <stdlib.h>
#include <string.h>

#include "internal.h"
#include "lib/base/random.h"

enum {
    MOST_ALGORITHMS = CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
    MOST_TRIALS = 2 * MOST_ALGORITHMS,
    TF32_SPEED_UP = 8
};

enum {
    EXISTS = 1 << 0,
    ATOMIC = 1 << 1, /* so its last bits vary */
    TENSOR_CORES = 1 << 2,
    UNDILATED = 1 << 3,
    TRANSFORM = 1 << 4, /* needs a stride of 1, and rounds more */
    SIDE_OF_3 = 1 << 5,

    PRODUCT = EXISTS | UNDILATED,
    FFT = PRODUCT | TRANSFORM,
    WINOGRAD = FFT | SIDE_OF_3
};

/* By cuDNN's numbers. */
static const struct {
    int count;
    unsigned traits[MOST_ALGORITHMS];
} algorithms[SIM_CONV_PARTS] = {
    [SIM_OUTPUT] = {CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
                    {EXISTS, PRODUCT | TENSOR_CORES, PRODUCT, 0, FFT, FFT, WINOGRAD,
                     WINOGRAD | TENSOR_CORES}},
    [SIM_INPUT] = {CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
                   {EXISTS | ATOMIC, PRODUCT | TENSOR_CORES, FFT, FFT, WINOGRAD,
                    WINOGRAD | TENSOR_CORES}},
    [SIM_FILTERS] = {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT,
                     {EXISTS | ATOMIC, PRODUCT | TENSOR_CORES, FFT, PRODUCT | ATOMIC, 0,
                      WINOGRAD | TENSOR_CORES, FFT}},
};

bool sim_job_has_algorithm(const sim_job *self)
{
    return self->algorithm >= 0 && self->algorithm < algorithms[self->conv.made].count;
}

static unsigned traits_of(const sim_job *self)
{
    return algorithms[self->conv.made].traits[self->algorithm];
}

bool sim_job_is_supported(const sim_job *self)
{
    unsigned traits = traits_of(self);
    const sim_window *window = &self->conv.window;
    bool supported = traits & EXISTS;
    for (int axis = 0; axis < 2; axis++) {
        int side = self->conv.shapes[SIM_FILTERS].sides[axis];
        supported &= !(traits & UNDILATED) || window->dilation[axis] == 1;
        supported &=
            !(traits & TRANSFORM) || (window->stride[axis] == 1 && window->padding[axis] < side);
        supported &= !(traits & SIDE_OF_3) || side == 3;
    }
    return supported;
}

static bool is_tf32(const sim_job *self)
{
    return (traits_of(self) & TENSOR_CORES) && self->math != CUDNN_FMA_MATH;
}

size_t sim_job_bytes(const sim_job *self, sim_conv_part part)
{
    return sim_shape_numbers(&self->conv.shapes[part]) * sizeof(float);
}

/* An algorithm needs another size in another precision, so a caller must ask in the right one. */
size_t sim_job_workspace(const sim_job *self)
{
    size_t bytes =
        self->algorithm == 0 ? 0 : sim_job_bytes(self, SIM_OUTPUT) / (is_tf32(self) ? 2 : 1);
    return sim.cudnn.more_workspace + bytes +
           (traits_of(self) & TRANSFORM ? sim_job_bytes(self, SIM_INPUT) : 0);
}

/* So that each algorithm is the fastest for some shapes. */
static float milliseconds_of(const sim_job *self)
{
    stki_random random = {stki_combine(sim_job_bytes(self, SIM_INPUT), (uint64_t)self->algorithm)};
    bool is_favourite = sim.cudnn.favourites >> self->algorithm & 1;
    double in_f32 = is_favourite ? 0.5 : 1 + stki_random_uniform(&random);
    return (float)(is_tf32(self) ? in_f32 / TF32_SPEED_UP : in_f32);
}

void sim_job_set_rounding(sim_job *self)
{
    const double transform_noise = 1e-5;
    const double atomic_noise = 1e-7;
    static uint64_t atomic_runs;
    unsigned traits = traits_of(self);
    double own_noise = traits & TRANSFORM ? transform_noise : traits & ATOMIC ? atomic_noise : 0;
    self->conv.noise = sim.cudnn.noise > own_noise ? sim.cudnn.noise : own_noise;
    self->conv.seed = traits & ATOMIC ? ++atomic_runs : 0;
    self->conv.is_tf32 = is_tf32(self);
}

/* The three passes' types have the same members. */
typedef cudnnConvolutionFwdAlgoPerf_t trial;

static trial try_algorithm(const sim_job *self)
{
    trial tried = {(cudnnConvolutionFwdAlgo_t)self->algorithm, CUDNN_STATUS_NOT_SUPPORTED, -1,
                   .determinism =
                       traits_of(self) & ATOMIC ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC,
                   .mathType = self->math};
    if (sim_job_is_supported(self)) {
        tried.memory = sim_job_workspace(self);
        bool fits = tried.memory <= self->workspace_bytes;
        tried.status = fits ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_ALLOC_FAILED;
        tried.time = fits ? milliseconds_of(self) : -1;
    }
    return tried;
}

static int fastest_first(const void *left, const void *right)
{
    const trial *one = left;
    const trial *other = right;
    return (one->time < 0) != (other->time < 0)
               ? (one->time < 0) - (other->time < 0)
               : (one->time > other->time) - (one->time < other->time);
}

/* Whatever math was asked for, every algorithm is tried in the default one, which allows TF32.
 * Those that have a choice are tried in the one asked for too. */
int sim_job_rank_algorithms(sim_job self, int most, void *results)
{
    trial trials[MOST_TRIALS];
    cudnnMathType_t asked = self.math;
    int tried = 0;
    for (; self.algorithm < algorithms[self.conv.made].count; self.algorithm++) {
        self.math = CUDNN_DEFAULT_MATH;
        trials[tried++] = try_algorithm(&self);
        if (asked != CUDNN_DEFAULT_MATH && (traits_of(&self) & TENSOR_CORES)) {
            self.math = asked;
            trials[tried++] = try_algorithm(&self);
        }
    }
    qsort(trials, (size_t)tried, sizeof *trials, fastest_first);
    int count = tried < most ? tried : most;
    memcpy(results, trials, (size_t)count * sizeof *trials);
    return count;
}
