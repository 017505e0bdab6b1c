/* The arithmetic of the layers, on matrices of pixels (or steps, or rows) by channels.
 *
 * One source, written on the vectors of vector.h, is compiled for each instruction set. With
 * `accumulate`, a kernel adds to its destination instead of replacing it. */
#ifndef STOKER_KERNELS_NN_KERNELS_H
#define STOKER_KERNELS_NN_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    /* Floats in the widest vector, and in a cache line. */
    STKI_LINE = 16,
    /* The columns that the product kernel takes at a time. */
    STKI_PANEL = 64,
    /* The most rows of a product, and the depth that it takes at a time. */
    STKI_PRODUCT_SIDE = 384,
    STKI_PRODUCT_WORKSPACE = STKI_PRODUCT_SIDE * (STKI_PRODUCT_SIDE + STKI_LINE + STKI_PANEL)
};

/* Element (r, c) is at r * stride + c, or at c * stride + r if transposed. A packed matrix, which
 * is never transposed, lies as panels of STKI_PANEL columns, each `panel_size` after the last, and
 * its rows have room for whole lines. */
typedef struct stki_matrix {
    const float *data;
    int64_t stride;
    int64_t panel_size; /* 0 unless packed */
    bool transposed;
} stki_matrix;

/* out [rows, columns] = left [rows, depth] * right [depth, columns] + bias. Only `right` may be
 * packed, and no size may be 0. */
typedef struct stki_product {
    int64_t rows;
    int64_t columns;
    int64_t depth;
    stki_matrix left;
    stki_matrix right;
    float *out;
    int64_t out_stride;
    const float *bias; /* [columns], or NULL */
    bool accumulate;
    bool relu;
} stki_product;

/* A window that slides over images. */
typedef struct stki_window {
    int64_t channels;
    int64_t pixel_stride; /* of the input; more than `channels` for a group of them */
    int64_t in_height, in_width;
    int64_t out_height, out_width;
    int64_t height, width;
    int64_t stride;
    int64_t padding; /* may be negative */
    int64_t dilation;
} stki_window;

/* A part of the matrix that has a row for each output pixel of a batch, and a column for each
 * window row, window column and channel, in that order. */
typedef struct stki_tile {
    int64_t first_row, rows;
    int64_t first_column, columns;
    int64_t stride;
} stki_tile;

/* Where a block of numbers lies. */
typedef struct stki_block_layout {
    int64_t rows, columns;
    int64_t from_stride, to_stride;
} stki_block_layout;

typedef struct stki_lrn {
    int64_t channels;
    int64_t size;
    float alpha, beta, k;
} stki_lrn;

typedef enum stki_activation {
    STKI_ACTIVATE_RELU,
    STKI_ACTIVATE_SIGMOID,
    STKI_ACTIVATE_TANH
} stki_activation;

/* out = (x - mean) * x_scale + gradient * gradient_scale + shift, with factors by channel. */
typedef struct stki_affine {
    const float *mean;
    const float *x_scale;
    const float *gradient_scale; /* NULL with no gradient */
    const float *shift;
    bool relu;
    bool accumulate;
} stki_affine;

/* Some rows and units of one LSTM step. Each pointer is to the first of those. */
typedef struct stki_lstm_step {
    int64_t rows;
    int64_t units;
    int64_t hidden;
    float *gates;               /* [rows, 4, hidden] */
    float *cell;                /* [rows, hidden] */
    const float *previous_cell; /* NULL at the first step */
    const float *peephole;      /* [3, hidden], or NULL */
} stki_lstm_step;

/* The rows of the sums of stki_nn_kernels.lstm_backward: four biases and three peepholes. */
enum {
    STKI_LSTM_GATES = 4,
    STKI_LSTM_SUMS = 7
};

/* What some consecutive classes of a row give to its softmax. */
typedef struct stki_softmax_part {
    double total; /* of e^(score - highest) */
    float highest;
    int32_t better; /* classes that rank before the label; a tie goes to the lower */
} stki_softmax_part;

typedef struct stki_nn_kernels {
    const char *name;

    /* NULL where BLAS does as well. `workspace` has STKI_PRODUCT_WORKSPACE floats. */
    void (*multiply)(const stki_product *product, float *workspace);

    /* Taps in the padding become zeros; nothing is read outside the images. */
    void (*im2col)(const stki_window *window, const stki_tile *tile, const float *images,
                   float *columns);
    /* The reverse, which always adds to the images. */
    void (*col2im)(const stki_window *window, const stki_tile *tile, const float *columns,
                   float *images);

    void (*copy)(const stki_block_layout *layout, const float *from, float *to, bool accumulate);
    /* `layout` has the rows and columns of `from`. */
    void (*transpose)(const stki_block_layout *layout, const float *from, float *to,
                      bool accumulate);

    void (*add)(const float *left, const float *right, float *out, int64_t count, bool relu);
    /* Gives the output of `product` its bias and ReLU. */
    void (*finish_product)(const stki_product *product);
    void (*activate)(stki_activation kind, const float *input, float *output, int64_t count);
    void (*activate_backward)(stki_activation kind, const float *output, const float *gradient,
                              float *input_gradient, int64_t count, bool accumulate);
    /* Zeroes the gradient where `relu_output` is 0, then sums each channel. Either may be NULL. */
    void (*mask_and_sum)(const float *relu_output, float *gradient, int64_t pixels,
                         int64_t channels, float *sums);

    /* These take one image. `winners` has stki_whole_lines(channels) places for each output. */
    void (*max_pool)(const stki_window *window, const float *input, float *output,
                     uint16_t *winners);
    void (*max_pool_backward)(const stki_window *window, const uint16_t *winners,
                              const float *gradient, float *input_gradient, bool accumulate);
    void (*average_pool)(const stki_window *window, const float *input, float *output);
    void (*average_pool_backward)(const stki_window *window, const float *gradient,
                                  float *input_gradient, bool accumulate);

    /* `workspace` has stki_lrn_workspace() floats for each pixel. `gradient` is overwritten. */
    void (*lrn)(const stki_lrn *lrn, int64_t pixels, const float *input, float *output,
                float *workspace);
    void (*lrn_backward)(const stki_lrn *lrn, int64_t pixels, const float *input, float *gradient,
                         float *input_gradient, bool accumulate, float *workspace);

    /* Each channel's mean, and its sum of squared differences from that. */
    void (*moments)(const float *input, int64_t pixels, int64_t channels, float *means,
                    float *squares);
    /* Each channel's sum of gradient * (input - mean). */
    void (*correlate)(const float *input, const float *gradient, const float *means, int64_t pixels,
                      int64_t channels, float *sums);
    void (*affine)(const stki_affine *affine, const float *input, const float *gradient, float *out,
                   int64_t pixels, int64_t channels);

    /* Turns the gates' sums into their activations, and gives the cell and the output. */
    void (*lstm)(const stki_lstm_step *step, float *output);
    /* Turns the activations into the sums' gradients, takes `cell_gradient` one step back, and adds
     * to `sums` [STKI_LSTM_SUMS, hidden]. */
    void (*lstm_backward)(const stki_lstm_step *step, const float *output_gradient,
                          float *cell_gradient, float *sums);

    /* Writes e^(score - highest) to `powers`, which may be `scores`. The label has the score `own`,
     * and its place counts from the first of these classes, though it may lie outside them. */
    stki_softmax_part (*exponentiate)(const float *scores, int64_t count, int64_t label, float own,
                                      float *powers);
    void (*scale)(float *numbers, int64_t count, float factor);
} stki_nn_kernels;

static inline int64_t stki_whole_lines(int64_t floats)
{
    return (floats + STKI_LINE - 1) / STKI_LINE * STKI_LINE;
}

/* A stride for rows of `floats` that spreads them over all the sets of a cache. */
static inline int64_t stki_odd_lines(int64_t floats)
{
    return stki_whole_lines(floats) | STKI_LINE;
}

static inline int64_t stki_lrn_workspace(const stki_lrn *lrn)
{
    return 2 * stki_whole_lines(stki_whole_lines(lrn->channels) + lrn->size);
}

/* The size of the fewest equal parts of `total` that are at most `most`, a multiple of `unit`. */
static inline int64_t stki_even_part(int64_t total, int64_t most, int64_t unit)
{
    int64_t parts = total > most ? (total - 1) / most + 1 : 1;
    return ((total + parts - 1) / parts + unit - 1) / unit * unit;
}

/* The fastest that stki_cpu_flags() allows. */
stki_nn_kernels stki_nn_kernels_choose(void);

#endif
