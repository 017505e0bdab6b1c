#include "cudnn_descriptors.h"

#include <limits.h>
#include <stdlib.h>

#include "internal.h"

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

bool sim_find_output(const sim_window *window, const sim_shape *input, const sim_shape *filters,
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
    if (!sim_find_output(&convDesc->window, &inputTensorDesc->shape, &filterDesc->shape, &output)) {
        return CUDNN_STATUS_BAD_PARAM;
    }
    *n = output.count;
    *c = output.channels;
    *h = output.sides[0];
    *w = output.sides[1];
    return CUDNN_STATUS_SUCCESS;
}
