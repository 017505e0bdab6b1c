#include "lib/train/cuda/dnn.h"

#include <stdlib.h>

#include <cudnn.h>

#include "lib/base/arith.h"
#include "lib/base/library.h"

#define EACH_FUNCTION(DO)                                                                          \
    DO(cudnnConvolutionBackwardData)                                                               \
    DO(cudnnConvolutionBackwardFilter)                                                             \
    DO(cudnnConvolutionForward)                                                                    \
    DO(cudnnCreate)                                                                                \
    DO(cudnnCreateConvolutionDescriptor)                                                           \
    DO(cudnnCreateFilterDescriptor)                                                                \
    DO(cudnnCreateTensorDescriptor)                                                                \
    DO(cudnnDestroy)                                                                               \
    DO(cudnnDestroyConvolutionDescriptor)                                                          \
    DO(cudnnDestroyFilterDescriptor)                                                               \
    DO(cudnnDestroyTensorDescriptor)                                                               \
    DO(cudnnFindConvolutionBackwardDataAlgorithmEx)                                                \
    DO(cudnnFindConvolutionBackwardFilterAlgorithmEx)                                              \
    DO(cudnnFindConvolutionForwardAlgorithmEx)                                                     \
    DO(cudnnGetConvolution2dForwardOutputDim)                                                      \
    DO(cudnnGetConvolutionBackwardDataWorkspaceSize)                                               \
    DO(cudnnGetConvolutionBackwardFilterWorkspaceSize)                                             \
    DO(cudnnGetConvolutionForwardWorkspaceSize)                                                    \
    DO(cudnnGetErrorString)                                                                        \
    DO(cudnnGetVersion)                                                                            \
    DO(cudnnSetConvolution2dDescriptor)                                                            \
    DO(cudnnSetConvolutionGroupCount)                                                              \
    DO(cudnnSetConvolutionMathType)                                                                \
    DO(cudnnSetFilter4dDescriptor)                                                                 \
    DO(cudnnSetStream)                                                                             \
    DO(cudnnSetTensor4dDescriptor)

/* Descriptors live on the host and are read during a call, so one set serves every layer. */
struct stki_dnn {
    EACH_FUNCTION(STKI_LIBRARY_MEMBER)
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t input;
    cudnnTensorDescriptor_t output;
    cudnnFilterDescriptor_t filters;
    cudnnConvolutionDescriptor_t conv;
};

static const cudnnMathType_t math_types[] = {
    [STKI_DNN_F32] = CUDNN_FMA_MATH,
    [STKI_DNN_DEFAULT] = CUDNN_DEFAULT_MATH,
    [STKI_DNN_TENSOR_CORES] = CUDNN_TENSOR_OP_MATH,
    [STKI_DNN_CONVERTED] = CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION,
};

static stk_status check(const stki_dnn *dnn, cudnnStatus_t result, const char *action,
                        stki_failure *failure)
{
    return result == CUDNN_STATUS_SUCCESS ? STK_OK
                                          : stki_fail(failure, STK_E_DEVICE, "cuDNN cannot %s: %s",
                                                      action, dnn->cudnnGetErrorString(result));
}

static stk_status load(stki_dnn *dnn, stki_failure *failure)
{
    /* The last only forwards to the others, and ends the process if it misses one. */
    static const char *const sonames[][2] = {
        {"libcudnn_graph.so.9"}, {"libcudnn_ops.so.9"}, {"libcudnn_cnn.so.9"}, {"libcudnn.so.9"}};
#define ENTRY(name) STKI_LIBRARY_ENTRY(stki_dnn, name)
    static const stki_library_entry entries[] = {EACH_FUNCTION(ENTRY)};
    void *library;
    for (size_t index = 0; index < STKI_COUNT(sonames); index++) {
        STKI_TRY(stki_library_open(sonames[index], &library, failure));
    }
    return stki_library_fill(library, entries, STKI_COUNT(entries), dnn, failure);
}

stk_status stki_dnn_open(stki_dnn **opened, stki_failure *failure)
{
    static const char action[] = "make a descriptor";
    stki_dnn *dnn = *opened = calloc(1, sizeof *dnn);
    if (!dnn) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(load(dnn, failure));
    STKI_TRY(check(dnn, dnn->cudnnCreateTensorDescriptor(&dnn->input), action, failure));
    STKI_TRY(check(dnn, dnn->cudnnCreateTensorDescriptor(&dnn->output), action, failure));
    STKI_TRY(check(dnn, dnn->cudnnCreateFilterDescriptor(&dnn->filters), action, failure));
    return check(dnn, dnn->cudnnCreateConvolutionDescriptor(&dnn->conv), action, failure);
}

void stki_dnn_close(stki_dnn *dnn)
{
    if (!dnn) {
        return;
    }
    if (dnn->input) {
        dnn->cudnnDestroyTensorDescriptor(dnn->input);
    }
    if (dnn->output) {
        dnn->cudnnDestroyTensorDescriptor(dnn->output);
    }
    if (dnn->filters) {
        dnn->cudnnDestroyFilterDescriptor(dnn->filters);
    }
    if (dnn->conv) {
        dnn->cudnnDestroyConvolutionDescriptor(dnn->conv);
    }
    if (dnn->handle) {
        dnn->cudnnDestroy(dnn->handle);
    }
    free(dnn);
}

int stki_dnn_version(const stki_dnn *dnn)
{
    return (int)dnn->cudnnGetVersion();
}

static cudnnStatus_t describe_images(const stki_dnn *dnn, cudnnTensorDescriptor_t images,
                                     int64_t rows, const stki_shape *shape)
{
    return dnn->cudnnSetTensor4dDescriptor(images, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, (int)rows,
                                           (int)shape->channels, (int)shape->height,
                                           (int)shape->width);
}

bool stki_dnn_describe(stki_dnn *dnn, const stki_layer *layer, int64_t rows, stki_dnn_math math)
{
    const stki_shape *shape = &layer->shape;
    const int64_t *axes = layer->tensors[STKI_WEIGHT]->shape;
    int padding = (int)layer->window.padding;
    int stride = (int)layer->window.stride;
    int dilation = (int)layer->window.dilation;
    int expected[4];
    bool refused =
        describe_images(dnn, dnn->input, rows, &layer->inputs[0].from->shape) ||
        describe_images(dnn, dnn->output, rows, shape) ||
        dnn->cudnnSetFilter4dDescriptor(dnn->filters, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW,
                                        (int)axes[0], (int)axes[1], (int)axes[2], (int)axes[3]) ||
        dnn->cudnnSetConvolution2dDescriptor(dnn->conv, padding, padding, stride, stride, dilation,
                                             dilation, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT) ||
        dnn->cudnnSetConvolutionGroupCount(dnn->conv, (int)layer->window.groups) ||
        dnn->cudnnSetConvolutionMathType(dnn->conv, math_types[math]) ||
        dnn->cudnnGetConvolution2dForwardOutputDim(dnn->conv, dnn->input, dnn->filters,
                                                   &expected[0], &expected[1], &expected[2],
                                                   &expected[3]);
    return !refused && expected[0] == rows && expected[1] == shape->channels &&
           expected[2] == shape->height && expected[3] == shape->width;
}

stk_status stki_dnn_start(stki_dnn *dnn, stki_failure *failure)
{
    cudnnHandle_t handle;
    STKI_TRY(check(dnn, dnn->cudnnCreate(&handle), "start", failure));
    dnn->handle = handle;
    return STK_OK;
}

stk_status stki_dnn_use_stream(stki_dnn *dnn, stki_stream *stream, stki_failure *failure)
{
    return check(dnn, dnn->cudnnSetStream(dnn->handle, stream), "take a stream", failure);
}

static stki_dnn_math math_of(cudnnMathType_t type)
{
    int math = STKI_DNN_F32;
    while (math < STKI_DNN_CONVERTED && math_types[math] != type) {
        math++;
    }
    return (stki_dnn_math)math;
}

/* The three searches give their results in three types with the same members. */
#define SEARCH(result_type, find, ...)                                                             \
    do {                                                                                           \
        result_type results[STKI_DNN_MOST_TRIALS];                                                 \
        if (dnn->find(dnn->handle, __VA_ARGS__, STKI_DNN_MOST_TRIALS, &count, results,             \
                      job->workspace, job->workspace_bytes) != CUDNN_STATUS_SUCCESS) {             \
            count = 0;                                                                             \
        }                                                                                          \
        for (int index = 0; index < count; index++) {                                              \
            trials[index] = (stki_dnn_trial){(int)results[index].algo,                             \
                                             math_of(results[index].mathType),                     \
                                             results[index].status == CUDNN_STATUS_SUCCESS,        \
                                             results[index].determinism == CUDNN_DETERMINISTIC,    \
                                             results[index].time,                                  \
                                             results[index].memory};                               \
        }                                                                                          \
    } while (0)

int stki_dnn_search(stki_dnn *dnn, const stki_conv_job *job,
                    stki_dnn_trial trials[STKI_DNN_MOST_TRIALS])
{
    float *input = job->arrays[STKI_CONV_INPUT];
    float *output = job->arrays[STKI_CONV_OUTPUT];
    float *filters = job->arrays[STKI_CONV_FILTERS];
    int count = 0;
    if (job->made == STKI_CONV_OUTPUT) {
        SEARCH(cudnnConvolutionFwdAlgoPerf_t, cudnnFindConvolutionForwardAlgorithmEx, dnn->input,
               input, dnn->filters, filters, dnn->conv, dnn->output, output);
    } else if (job->made == STKI_CONV_INPUT) {
        SEARCH(cudnnConvolutionBwdDataAlgoPerf_t, cudnnFindConvolutionBackwardDataAlgorithmEx,
               dnn->filters, filters, dnn->output, output, dnn->conv, dnn->input, input);
    } else {
        SEARCH(cudnnConvolutionBwdFilterAlgoPerf_t, cudnnFindConvolutionBackwardFilterAlgorithmEx,
               dnn->input, input, dnn->output, output, dnn->conv, dnn->filters, filters);
    }
    return count;
}

size_t stki_dnn_measure(stki_dnn *dnn, stki_conv_part made, int algorithm)
{
    size_t bytes = 0;
    cudnnStatus_t result;
    if (made == STKI_CONV_OUTPUT) {
        result = dnn->cudnnGetConvolutionForwardWorkspaceSize(
            dnn->handle, dnn->input, dnn->filters, dnn->conv, dnn->output,
            (cudnnConvolutionFwdAlgo_t)algorithm, &bytes);
    } else if (made == STKI_CONV_INPUT) {
        result = dnn->cudnnGetConvolutionBackwardDataWorkspaceSize(
            dnn->handle, dnn->filters, dnn->output, dnn->conv, dnn->input,
            (cudnnConvolutionBwdDataAlgo_t)algorithm, &bytes);
    } else {
        result = dnn->cudnnGetConvolutionBackwardFilterWorkspaceSize(
            dnn->handle, dnn->input, dnn->output, dnn->conv, dnn->filters,
            (cudnnConvolutionBwdFilterAlgo_t)algorithm, &bytes);
    }
    return result == CUDNN_STATUS_SUCCESS ? bytes : SIZE_MAX;
}

stk_status stki_dnn_run(stki_dnn *dnn, const stki_conv_job *job, int algorithm,
                        stki_failure *failure)
{
    float *input = job->arrays[STKI_CONV_INPUT];
    float *output = job->arrays[STKI_CONV_OUTPUT];
    float *filters = job->arrays[STKI_CONV_FILTERS];
    const float one = 1;
    const float kept = job->accumulate ? 1 : 0;
    cudnnStatus_t result;
    if (job->made == STKI_CONV_OUTPUT) {
        result = dnn->cudnnConvolutionForward(dnn->handle, &one, dnn->input, input, dnn->filters,
                                              filters, dnn->conv,
                                              (cudnnConvolutionFwdAlgo_t)algorithm, job->workspace,
                                              job->workspace_bytes, &kept, dnn->output, output);
    } else if (job->made == STKI_CONV_INPUT) {
        result = dnn->cudnnConvolutionBackwardData(
            dnn->handle, &one, dnn->filters, filters, dnn->output, output, dnn->conv,
            (cudnnConvolutionBwdDataAlgo_t)algorithm, job->workspace, job->workspace_bytes, &kept,
            dnn->input, input);
    } else {
        result = dnn->cudnnConvolutionBackwardFilter(
            dnn->handle, &one, dnn->input, input, dnn->output, output, dnn->conv,
            (cudnnConvolutionBwdFilterAlgo_t)algorithm, job->workspace, job->workspace_bytes, &kept,
            dnn->filters, filters);
    }
    return check(dnn, result, "convolve", failure);
}
