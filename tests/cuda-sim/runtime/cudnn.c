/* A stand-in for cuDNN 9's convolutions of packed f32 images, as on a chip with TF32. What the real
 * one calls a bad parameter, or cannot notice, is a violation here. Its times and workspace sizes
 * are invented, but vary as a caller must expect. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <cudnn.h>

#include "convolve.h"
#include "internal.h"
#include "lib/base/random.h"
#include "libraries.h"

enum {
    ALIGNMENT = 16, /* what tensor cores need */
    MOST_ALGORITHMS = CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
    MOST_TRIALS = 2 * MOST_ALGORITHMS,
    TF32_SPEED_UP = 8
};

struct cudnnContext {
    cudaStream_t stream;
    int device;
};

/* A descriptor that was never set holds zeros. */
struct cudnnTensorStruct {
    sim_shape shape;
};

struct cudnnFilterStruct {
    sim_shape shape;
};

struct cudnnConvolutionStruct {
    sim_window window;
    cudnnMathType_t math;
};

/* ---- Descriptors, which need no device ---- */

static void *counted(void *descriptor, int change)
{
    pthread_mutex_lock(&sim_lock);
    sim.counts.live += change;
    pthread_mutex_unlock(&sim_lock);
    return descriptor;
}

#define CREATE_AND_DESTROY(Kind)                                                                   \
    cudnnStatus_t cudnnCreate##Kind##Descriptor(cudnn##Kind##Descriptor_t *descriptor)             \
    {                                                                                              \
        *descriptor = counted(sim_allocate(sizeof **descriptor), 1);                               \
        return CUDNN_STATUS_SUCCESS;                                                               \
    }                                                                                              \
    cudnnStatus_t cudnnDestroy##Kind##Descriptor(cudnn##Kind##Descriptor_t descriptor)             \
    {                                                                                              \
        free(counted(descriptor, -1));                                                             \
        return CUDNN_STATUS_SUCCESS;                                                               \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CREATE_AND_DESTROY(Tensor)
CREATE_AND_DESTROY(Filter)
CREATE_AND_DESTROY(Convolution)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static cudnnStatus_t set_shape(sim_shape *shape, cudnnTensorFormat_t format, cudnnDataType_t type,
                               sim_shape given)
{
    if (given.count < 1 || given.channels < 1 || given.sides[0] < 1 || given.sides[1] < 1) {
        return CUDNN_STATUS_BAD_PARAM;
    }
    if (format != CUDNN_TENSOR_NCHW || type != CUDNN_DATA_FLOAT ||
        sim_shape_numbers(&given) > INT_MAX) {
        return CUDNN_STATUS_NOT_SUPPORTED;
    }
    *shape = given;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensorDesc,
                                         cudnnTensorFormat_t format, cudnnDataType_t dataType,
                                         int n, int c, int h, int w)
{
    return set_shape(&tensorDesc->shape, format, dataType, (sim_shape){n, c, {h, w}});
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filterDesc,
                                         cudnnDataType_t dataType, cudnnTensorFormat_t format,
                                         int k, int c, int h, int w)
{
    return set_shape(&filterDesc->shape, format, dataType, (sim_shape){k, c, {h, w}});
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convDesc, int pad_h,
                                              int pad_w, int u, int v, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t computeType)
{
    if (pad_h < 0 || pad_w < 0 || u < 1 || v < 1 || dilation_h < 1 || dilation_w < 1) {
        return CUDNN_STATUS_BAD_PARAM;
    }
    if (mode != CUDNN_CROSS_CORRELATION || computeType != CUDNN_DATA_FLOAT) {
        return CUDNN_STATUS_NOT_SUPPORTED;
    }
    int groups = convDesc->window.groups ? convDesc->window.groups : 1;
    convDesc->window = (sim_window){{pad_h, pad_w}, {u, v}, {dilation_h, dilation_w}, groups};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int groupCount)
{
    if (groupCount < 1) {
        return CUDNN_STATUS_BAD_PARAM;
    }
    convDesc->window.groups = groupCount;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc,
                                          cudnnMathType_t mathType)
{
    if (mathType > CUDNN_FMA_MATH) {
        return CUDNN_STATUS_BAD_PARAM;
    }
    convDesc->math = mathType;
    return CUDNN_STATUS_SUCCESS;
}

static bool find_output(const sim_window *window, const sim_shape *input, const sim_shape *filters,
                        sim_shape *output)
{
    if (window->stride[0] == 0 || input->count == 0 || filters->count % window->groups != 0 ||
        filters->channels * window->groups != input->channels) {
        return false;
    }
    *output = (sim_shape){input->count, .channels = filters->count};
    for (int axis = 0; axis < 2; axis++) {
        int room = input->sides[axis] + 2 * window->padding[axis] -
                   ((filters->sides[axis] - 1) * window->dilation[axis] + 1);
        output->sides[axis] = room < 0 ? 0 : 1 + room / window->stride[axis];
    }
    return sim_shape_numbers(output) > 0;
}

cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t convDesc,
                                                    cudnnTensorDescriptor_t inputTensorDesc,
                                                    cudnnFilterDescriptor_t filterDesc, int *n,
                                                    int *c, int *h, int *w)
{
    sim_shape output;
    if (!find_output(&convDesc->window, &inputTensorDesc->shape, &filterDesc->shape, &output)) {
        return CUDNN_STATUS_BAD_PARAM;
    }
    *n = output.count;
    *c = output.channels;
    *h = output.sides[0];
    *w = output.sides[1];
    return CUDNN_STATUS_SUCCESS;
}

/* ---- Algorithms ---- */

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

/* What a call is about. */
typedef struct job {
    sim_conv conv;
    cudnnMathType_t math;
    int algorithm;
    int device;
    void *workspace;
    size_t workspace_bytes;
} job;

static unsigned traits_of(const job *self)
{
    return algorithms[self->conv.made].traits[self->algorithm];
}

static bool is_supported(const job *self)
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

static bool is_tf32(const job *self)
{
    return (traits_of(self) & TENSOR_CORES) && self->math != CUDNN_FMA_MATH;
}

static size_t bytes_of(const job *self, sim_conv_part part)
{
    return sim_shape_numbers(&self->conv.shapes[part]) * sizeof(float);
}

/* An algorithm needs another size in another precision, so a caller must ask in the right one. */
static size_t workspace_of(const job *self)
{
    size_t bytes = self->algorithm == 0 ? 0 : bytes_of(self, SIM_OUTPUT) / (is_tf32(self) ? 2 : 1);
    return sim.cudnn.more_workspace + bytes +
           (traits_of(self) & TRANSFORM ? bytes_of(self, SIM_INPUT) : 0);
}

/* So that each algorithm is the fastest for some shapes. */
static float milliseconds_of(const job *self)
{
    stki_random random = {stki_combine(bytes_of(self, SIM_INPUT), (uint64_t)self->algorithm)};
    bool is_favourite = sim.cudnn.favourites >> self->algorithm & 1;
    double in_f32 = is_favourite ? 0.5 : 1 + stki_random_uniform(&random);
    return (float)(is_tf32(self) ? in_f32 / TF32_SPEED_UP : in_f32);
}

/* ---- Checks ---- */

static cudaError_t check_description(cudnnHandle_t handle, const job *self)
{
    const sim_shape *shapes = self->conv.shapes;
    sim_shape output;
    if (handle->device != sim_current_device()) {
        return sim_violation("cuDNN's handle is of another device");
    }
    if (!find_output(&self->conv.window, &shapes[SIM_INPUT], &shapes[SIM_FILTERS], &output) ||
        memcmp(&output, &shapes[SIM_OUTPUT], sizeof output) != 0) {
        return sim_violation("cuDNN's descriptors are not set, or do not fit each other");
    }
    if (self->algorithm < 0 || self->algorithm >= algorithms[self->conv.made].count) {
        return sim_violation("cuDNN has no such algorithm");
    }
    return cudaSuccess;
}

static bool overlap(const void *left, size_t left_bytes, const void *right, size_t right_bytes)
{
    return left_bytes > 0 && right_bytes > 0 &&
           ((uintptr_t)left - (uintptr_t)right < right_bytes ||
            (uintptr_t)right - (uintptr_t)left < left_bytes);
}

static bool is_usable(const job *self, const void *memory, size_t bytes)
{
    return bytes == 0 ||
           ((uintptr_t)memory % ALIGNMENT == 0 && sim_is_on_device(memory, bytes, self->device));
}

static cudaError_t check_memory(const job *self)
{
    const sim_conv *conv = &self->conv;
    bool usable = is_usable(self, self->workspace, self->workspace_bytes);
    bool overlaps = false;
    for (sim_conv_part part = 0; part < SIM_CONV_PARTS; part++) {
        const float *array = conv->arrays[part];
        size_t bytes = bytes_of(self, part);
        usable &= is_usable(self, array, bytes);
        overlaps |= overlap(array, bytes, self->workspace, self->workspace_bytes) ||
                    (part != conv->made &&
                     overlap(array, bytes, conv->arrays[conv->made], bytes_of(self, conv->made)));
    }
    return !usable    ? sim_violation("cuDNN's memory is misaligned, or leaves the device's")
           : overlaps ? sim_violation("what cuDNN writes overlaps another of its arrays")
                      : cudaSuccess;
}

static cudaError_t check_launch(cudnnHandle_t handle, const job *self)
{
    if (!handle->stream || !sim_find_stream(handle->stream) ||
        sim_stream_device(handle->stream) != handle->device) {
        return sim_violation("cuDNN has the default stream, or one of another device");
    }
    cudaError_t result = check_description(handle, self);
    return result != cudaSuccess ? result : check_memory(self);
}

/* ---- Measuring, running and searching ---- */

static cudaError_t measure(cudnnHandle_t handle, const job *self, size_t *bytes)
{
    cudaError_t result = check_description(handle, self);
    if (result != cudaSuccess || !is_supported(self)) {
        return result != cudaSuccess ? result : cudaErrorNotSupported;
    }
    *bytes = workspace_of(self);
    return cudaSuccess;
}

static void spoil(void *memory, size_t bytes)
{
    if (bytes > 0) {
        memset(memory, SIM_FRESH_BYTE, bytes);
    }
}

static int64_t run_convolution(const void *argument, int64_t start_time)
{
    (void)start_time;
    const double transform_noise = 1e-5;
    const double atomic_noise = 1e-7;
    static uint64_t atomic_runs;
    job self = *(const job *)argument;
    unsigned traits = traits_of(&self);
    double own_noise = traits & TRANSFORM ? transform_noise : traits & ATOMIC ? atomic_noise : 0;
    self.conv.noise = sim.cudnn.noise > own_noise ? sim.cudnn.noise : own_noise;
    self.conv.seed = traits & ATOMIC ? ++atomic_runs : 0;
    self.conv.is_tf32 = is_tf32(&self);
    if (++sim.counts.convolutions == sim.cudnn.wrong_convolution) {
        self.conv.alpha *= (float)(1 + sim.cudnn.wrong_by);
    }
    sim.counts.tf32_convolutions += self.conv.is_tf32;
    sim_expose_device_memory(self.device, true);
    spoil(self.workspace, self.workspace_bytes);
    sim_convolve(&self.conv);
    sim_expose_device_memory(self.device, false);
    return 0;
}

static cudaError_t enqueue(cudnnHandle_t handle, int64_t (*run)(const void *, int64_t),
                           const job *self)
{
    sim_work work = {run, .uses = {self->conv.arrays[self->conv.made], self->workspace}};
    return sim_enqueue(handle->stream, work, self, sizeof *self);
}

static cudaError_t convolve(cudnnHandle_t handle, job self, const void *alpha, const void *beta)
{
    cudaError_t result = check_launch(handle, &self);
    if (result != cudaSuccess) {
        return result;
    }
    if (!is_supported(&self) || self.workspace_bytes < workspace_of(&self)) {
        return sim_violation("cuDNN's algorithm cannot do the job, or lacks workspace");
    }
    self.conv.alpha = *(const float *)alpha;
    self.conv.beta = *(const float *)beta;
    self.workspace_bytes = workspace_of(&self);
    return enqueue(handle, run_convolution, &self);
}

/* The three passes' types have the same members. */
typedef cudnnConvolutionFwdAlgoPerf_t trial;

static trial try_algorithm(const job *self)
{
    trial tried = {(cudnnConvolutionFwdAlgo_t)self->algorithm, CUDNN_STATUS_NOT_SUPPORTED, -1,
                   .determinism =
                       traits_of(self) & ATOMIC ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC,
                   .mathType = self->math};
    if (is_supported(self)) {
        tried.memory = workspace_of(self);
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

static int64_t run_trials(const void *argument, int64_t start_time)
{
    (void)start_time;
    const job *self = argument;
    sim_expose_device_memory(self->device, true);
    spoil(self->conv.arrays[self->conv.made], bytes_of(self, self->conv.made));
    sim_expose_device_memory(self->device, false);
    return 0;
}

/* Whatever math was asked for, every algorithm is tried in the default one, which allows TF32.
 * Those that have a choice are tried in the one asked for too. */
static cudaError_t search(cudnnHandle_t handle, job self, int most, int *count, void *results)
{
    cudaError_t result =
        most < 1 ? sim_violation("cuDNN was asked for no results") : check_launch(handle, &self);
    if (result != cudaSuccess) {
        return result;
    }
    enqueue(handle, run_trials, &self);
    result = sim_drain(handle->stream);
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
    *count = tried < most ? tried : most;
    memcpy(results, trials, (size_t)*count * sizeof *trials);
    return result;
}

/* ---- The library's functions ---- */

static cudnnStatus_t end_call(cudaError_t result)
{
    sim_end(cudaSuccess);
    return result == cudaSuccess             ? CUDNN_STATUS_SUCCESS
           : result == cudaErrorNotSupported ? CUDNN_STATUS_NOT_SUPPORTED
           : result == cudaErrorInvalidValue ? CUDNN_STATUS_BAD_PARAM
                                             : CUDNN_STATUS_EXECUTION_FAILED;
}

#define DNN_CALL(traits, work)                                                                     \
    cudaError_t refusal = sim_begin(__func__, SIM_USES_CONTEXT | (traits));                        \
    return end_call(refusal != cudaSuccess ? refusal : (work))

/* The functions below name their parameters alike, whichever arrays are gradients. */
#define DESCRIBED(part, number)                                                                    \
    .conv.made = (part), .conv.shapes = {yDesc->shape, xDesc->shape, wDesc->shape},                \
    .conv.window = convDesc->window, .math = convDesc->math, .algorithm = (int)(number),           \
    .device = handle->device
#define JOB(part, number)                                                                          \
    ((job){DESCRIBED(part, number), .conv.arrays = {(float *)y, (float *)x, (float *)w},           \
           .workspace = workspace, .workspace_bytes = bytes})

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle,
                                                      cudnnTensorDescriptor_t xDesc,
                                                      cudnnFilterDescriptor_t wDesc,
                                                      cudnnConvolutionDescriptor_t convDesc,
                                                      cudnnTensorDescriptor_t yDesc,
                                                      cudnnConvolutionFwdAlgo_t algo, size_t *bytes)
{
    DNN_CALL(0, measure(handle, &(job){DESCRIBED(SIM_OUTPUT, algo)}, bytes));
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t xDesc,
    cudnnConvolutionBwdDataAlgo_t algo, size_t *bytes)
{
    DNN_CALL(0, measure(handle, &(job){DESCRIBED(SIM_INPUT, algo)}, bytes));
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionBwdFilterAlgo_t algo, size_t *bytes)
{
    DNN_CALL(0, measure(handle, &(job){DESCRIBED(SIM_FILTERS, algo)}, bytes));
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t xDesc, const void *x,
                                      cudnnFilterDescriptor_t wDesc, const void *w,
                                      cudnnConvolutionDescriptor_t convDesc,
                                      cudnnConvolutionFwdAlgo_t algo, void *workspace, size_t bytes,
                                      const void *beta, cudnnTensorDescriptor_t yDesc, void *y)
{
    DNN_CALL(0, convolve(handle, JOB(SIM_OUTPUT, algo), alpha, beta));
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t wDesc, const void *w,
                                           cudnnTensorDescriptor_t yDesc, const void *y,
                                           cudnnConvolutionDescriptor_t convDesc,
                                           cudnnConvolutionBwdDataAlgo_t algo, void *workspace,
                                           size_t bytes, const void *beta,
                                           cudnnTensorDescriptor_t xDesc, void *x)
{
    DNN_CALL(0, convolve(handle, JOB(SIM_INPUT, algo), alpha, beta));
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                             cudnnTensorDescriptor_t xDesc, const void *x,
                                             cudnnTensorDescriptor_t yDesc, const void *y,
                                             cudnnConvolutionDescriptor_t convDesc,
                                             cudnnConvolutionBwdFilterAlgo_t algo, void *workspace,
                                             size_t bytes, const void *beta,
                                             cudnnFilterDescriptor_t wDesc, void *w)
{
    DNN_CALL(0, convolve(handle, JOB(SIM_FILTERS, algo), alpha, beta));
}

enum {
    WAITS = SIM_SPOILS_CAPTURE | SIM_REPORTS_FAULTS
};

cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, const void *x,
    cudnnFilterDescriptor_t wDesc, const void *w, cudnnConvolutionDescriptor_t convDesc,
    cudnnTensorDescriptor_t yDesc, void *y, int most, int *count,
    cudnnConvolutionFwdAlgoPerf_t *results, void *workspace, size_t bytes)
{
    DNN_CALL(WAITS, search(handle, JOB(SIM_OUTPUT, 0), most, count, results));
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithmEx(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, const void *w,
    cudnnTensorDescriptor_t yDesc, const void *y, cudnnConvolutionDescriptor_t convDesc,
    cudnnTensorDescriptor_t xDesc, void *x, int most, int *count,
    cudnnConvolutionBwdDataAlgoPerf_t *results, void *workspace, size_t bytes)
{
    DNN_CALL(WAITS, search(handle, JOB(SIM_INPUT, 0), most, count, results));
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, const void *x,
    cudnnTensorDescriptor_t yDesc, const void *y, cudnnConvolutionDescriptor_t convDesc,
    cudnnFilterDescriptor_t wDesc, void *w, int most, int *count,
    cudnnConvolutionBwdFilterAlgoPerf_t *results, void *workspace, size_t bytes)
{
    DNN_CALL(WAITS, search(handle, JOB(SIM_FILTERS, 0), most, count, results));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static cudaError_t create(cudnnHandle_t *handle)
{
    *handle = sim_allocate(sizeof **handle);
    (*handle)->device = sim_current_device();
    sim.counts.live++;
    return cudaSuccess;
}

static cudaError_t destroy(cudnnHandle_t handle)
{
    sim_drain_device(handle->device);
    free(handle);
    sim.counts.live--;
    return cudaSuccess;
}

static cudaError_t set_stream(cudnnHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    return cudaSuccess;
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    DNN_CALL(SIM_ALLOCATES | SIM_SPOILS_CAPTURE, create(handle));
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    DNN_CALL(SIM_GIVES_BACK | SIM_SPOILS_CAPTURE, destroy(handle));
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId)
{
    DNN_CALL(0, set_stream(handle, streamId));
}

size_t cudnnGetVersion(void)
{
    return 0;
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    (void)status;
    return "a simulated failure";
}

const sim_function sim_cudnn[] = {
    SIM_FUNCTION(cudnnConvolutionBackwardData),
    SIM_FUNCTION(cudnnConvolutionBackwardFilter),
    SIM_FUNCTION(cudnnConvolutionForward),
    SIM_FUNCTION(cudnnCreate),
    SIM_FUNCTION(cudnnCreateConvolutionDescriptor),
    SIM_FUNCTION(cudnnCreateFilterDescriptor),
    SIM_FUNCTION(cudnnCreateTensorDescriptor),
    SIM_FUNCTION(cudnnDestroy),
    SIM_FUNCTION(cudnnDestroyConvolutionDescriptor),
    SIM_FUNCTION(cudnnDestroyFilterDescriptor),
    SIM_FUNCTION(cudnnDestroyTensorDescriptor),
    SIM_FUNCTION(cudnnFindConvolutionBackwardDataAlgorithmEx),
    SIM_FUNCTION(cudnnFindConvolutionBackwardFilterAlgorithmEx),
    SIM_FUNCTION(cudnnFindConvolutionForwardAlgorithmEx),
    SIM_FUNCTION(cudnnGetConvolution2dForwardOutputDim),
    SIM_FUNCTION(cudnnGetConvolutionBackwardDataWorkspaceSize),
    SIM_FUNCTION(cudnnGetConvolutionBackwardFilterWorkspaceSize),
    SIM_FUNCTION(cudnnGetConvolutionForwardWorkspaceSize),
    SIM_FUNCTION(cudnnGetErrorString),
    SIM_FUNCTION(cudnnGetVersion),
    SIM_FUNCTION(cudnnSetConvolution2dDescriptor),
    SIM_FUNCTION(cudnnSetConvolutionGroupCount),
    SIM_FUNCTION(cudnnSetConvolutionMathType),
    SIM_FUNCTION(cudnnSetFilter4dDescriptor),
    SIM_FUNCTION(cudnnSetStream),
    SIM_FUNCTION(cudnnSetTensor4dDescriptor),
    {0},
};
