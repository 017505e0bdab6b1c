/* The descriptors of the stand-in for cuDNN, which need no device. */
#ifndef STOKER_TESTS_SIM_CUDNN_DESCRIPTORS_H
#define STOKER_TESTS_SIM_CUDNN_DESCRIPTORS_H

#include <cudnn.h>

#include "convolve.h"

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

/* Whether the three fit each other, and leave an output. */
bool sim_find_output(const sim_window *window, const sim_shape *input, const sim_shape *filters,
                     sim_shape *output);

#endif
