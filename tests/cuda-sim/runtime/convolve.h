/* The arithmetic of the stand-in for cuDNN. It shares nothing with the engine's. */
#ifndef STOKER_TESTS_SIM_CONVOLVE_H
#define STOKER_TESTS_SIM_CONVOLVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A pass makes one of these arrays from the other two. */
typedef enum sim_conv_part {
    SIM_OUTPUT,
    SIM_INPUT,
    SIM_FILTERS,
    SIM_CONV_PARTS
} sim_conv_part;

/* Packed, in this order. For filters, `count` is their number and `channels` a group's. */
typedef struct sim_shape {
    int count, channels, sides[2];
} sim_shape;

typedef struct sim_window {
    int padding[2], stride[2], dilation[2];
    int groups;
} sim_window;

typedef struct sim_conv {
    sim_conv_part made;
    sim_shape shapes[SIM_CONV_PARTS];
    sim_window window;
    float *arrays[SIM_CONV_PARTS];
    float alpha, beta;
    bool is_tf32;
    double noise; /* its root mean square, as a share of the result's */
    uint64_t seed;
} sim_conv;

static inline size_t sim_shape_numbers(const sim_shape *shape)
{
    return (size_t)shape->count * (size_t)shape->channels * (size_t)shape->sides[0] *
           (size_t)shape->sides[1];
}

/* What is made becomes `alpha` times the result, plus `beta` times itself unless that is zero. */
void sim_convolve(const sim_conv *conv);

#endif
