/* A stand-in for cuDNN 9's convolutions of packed f32 images, as on a chip with TF32. What the real
 * one calls a bad parameter, or cannot notice, is a violation here. */
#include <stdlib.h>
#include <string.h>

#include "cudnn_algorithms.h"
#include "cudnn_descriptors.h"
#include "internal.h"
#include "libraries.h"

enum {
    ALIGNMENT = 16 /* what tensor cores need */
};

struct cudnnContext {
    cudaStream_t stream;
    int device;
};

/* ---- Checks ---- */

static cudaError_t check_description(cudnnHandle_t handle, const sim_job *self)
{
    const sim_shape *shapes = self->conv.shapes;
    sim_shape output;
    if (handle->device != sim_current_device()) {
        return sim_violation("cuDNN's handle is of another device");
    }
    if (!sim_find_output(&self->conv.window, &shapes[SIM_INPUT], &shapes[SIM_FILTERS], &output) ||
        memcmp(&output, &shapes[SIM_OUTPUT], sizeof output) != 0) {
        return sim_violation("cuDNN's descriptors are not set, or do not fit each other");
    }
    if (!sim_job_has_algorithm(self)) {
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

static bool is_usable(const sim_job *self, const void *memory, size_t bytes)
{
    return bytes == 0 ||
           ((uintptr_t)memory % ALIGNMENT == 0 && sim_is_on_device(memory, bytes, self->device));
}

static cudaError_t check_memory(const sim_job *self)
{
    const sim_conv *conv = &self->conv;
    bool usable = is_usable(self, self->workspace, self->workspace_bytes);
    bool overlaps = false;
    for (sim_conv_part part = 0; part < SIM_CONV_PARTS; part++) {
        const float *array = conv->arrays[part];
        size_t bytes = sim_job_bytes(self, part);
        usable &= is_usable(self, array, bytes);
        overlaps |= overlap(array, bytes, self->workspace, self->workspace_bytes) ||
                    (part != conv->made && overlap(array, bytes, conv->arrays[conv->made],
                                                   sim_job_bytes(self, conv->made)));
    }
    return !usable    ? sim_violation("cuDNN's memory is misaligned, or leaves the device's")
           : overlaps ? sim_violation("what cuDNN writes overlaps another of its arrays")
                      : cudaSuccess;
}

static cudaError_t check_launch(cudnnHandle_t handle, const sim_job *self)
{
    if (!handle->stream || !sim_find_stream(handle->stream) ||
        sim_stream_device(handle->stream) != handle->device) {
        return sim_violation("cuDNN has the default stream, or one of another device");
    }
    cudaError_t result = check_description(handle, self);
    return result != cudaSuccess ? result : check_memory(self);
}

/* ---- Measuring, running and searching ---- */

static cudaError_t measure(cudnnHandle_t handle, const sim_job *self, size_t *bytes)
{
    cudaError_t result = check_description(handle, self);
    if (result != cudaSuccess || !sim_job_is_supported(self)) {
        return result != cudaSuccess ? result : cudaErrorNotSupported;
    }
    *bytes = sim_job_workspace(self);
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
    sim_job self = *(const sim_job *)argument;
    sim_job_set_rounding(&self);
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
                           const sim_job *self)
{
    sim_work work = {run, .uses = {self->conv.arrays[self->conv.made], self->workspace}};
    return sim_enqueue(handle->stream, work, self, sizeof *self);
}

static cudaError_t convolve(cudnnHandle_t handle, sim_job self, const void *alpha, const void *beta)
{
    cudaError_t result = check_launch(handle, &self);
    if (result != cudaSuccess) {
        return result;
    }
    if (!sim_job_is_supported(&self) || self.workspace_bytes < sim_job_workspace(&self)) {
        return sim_violation("cuDNN's algorithm cannot do the job, or lacks workspace");
    }
    self.conv.alpha = *(const float *)alpha;
    self.conv.beta = *(const float *)beta;
    self.workspace_bytes = sim_job_workspace(&self);
    return enqueue(handle, run_convolution, &self);
}

static int64_t run_trials(const void *argument, int64_t start_time)
{
    (void)start_time;
    const sim_job *self = argument;
    sim_expose_device_memory(self->device, true);
    spoil(self->conv.arrays[self->conv.made], sim_job_bytes(self, self->conv.made));
    sim_expose_device_memory(self->device, false);
    return 0;
}

static cudaError_t search(cudnnHandle_t handle, sim_job self, int most, int *count, void *results)
{
    cudaError_t result =
        most < 1 ? sim_violation("cuDNN was asked for no results") : check_launch(handle, &self);
    if (result != cudaSuccess) {
        return result;
    }
    enqueue(handle, run_trials, &self);
    result = sim_drain(handle->stream);
    *count = sim_job_rank_algorithms(self, most, results);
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
    ((sim_job){DESCRIBED(part, number), .conv.arrays = {(float *)y, (float *)x, (float *)w},       \
               .workspace = workspace, .workspace_bytes = bytes})

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle,
                                                      cudnnTensorDescriptor_t xDesc,
                                                      cudnnFilterDescriptor_t wDesc,
                                                      cudnnConvolutionDescriptor_t convDesc,
                                                      cudnnTensorDescriptor_t yDesc,
                                                      cudnnConvolutionFwdAlgo_t algo, size_t *bytes)
{
    DNN_CALL(0, measure(handle, &(sim_job){DESCRIBED(SIM_OUTPUT, algo)}, bytes));
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t xDesc,
    cudnnConvolutionBwdDataAlgo_t algo, size_t *bytes)
{
    DNN_CALL(0, measure(handle, &(sim_job){DESCRIBED(SIM_INPUT, algo)}, bytes));
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionBwdFilterAlgo_t algo, size_t *bytes)
{
    DNN_CALL(0, measure(handle, &(sim_job){DESCRIBED(SIM_FILTERS, algo)}, bytes));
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
