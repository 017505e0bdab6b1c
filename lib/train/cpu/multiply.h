/* Matrix products, by our own kernel where there is one, and else by OpenBLAS on one thread. */
#ifndef STOKER_TRAIN_CPU_MULTIPLY_H
#define STOKER_TRAIN_CPU_MULTIPLY_H

#include "lib/train/cpu/cpu.h"

enum {
    /* The kernel's counts of rows all divide this, and so does a line. */
    STKI_ROW_UNIT = 48
};

/* Sets OpenBLAS to one thread, and returns the name of its kernel. */
const char *stki_blas_prepare(void);

/* Whether OpenBLAS was built without threads, so that products must take turns. */
bool stki_blas_is_serial(void);

/* Within a task. At most STKI_PRODUCT_SIDE rows. */
void stki_multiply_tile(const stki_cpu *cpu, const stki_product *product, int32_t thread);

/* Of any size, on all threads. */
void stki_multiply_shared(const stki_cpu *cpu, const stki_product *product);

/* The floats that a right-hand matrix takes, when it is laid out for many products. */
int64_t stki_packed_size(int64_t depth, int64_t columns);

/* That layout at `memory`. Each STKI_PANEL columns are row-major from stki_matrix_at(). */
stki_matrix stki_packed(const stki_cpu *cpu, const float *memory, int64_t depth, int64_t columns);

/* The part from this element on. In a packed matrix, `column` is a multiple of STKI_PANEL. */
static inline stki_matrix stki_matrix_at(stki_matrix matrix, int64_t row, int64_t column)
{
    if (matrix.transposed) {
        matrix.data += column * matrix.stride + row;
    } else {
        matrix.data += row * matrix.stride +
                       (matrix.panel_size ? column / STKI_PANEL * matrix.panel_size : column);
    }
    return matrix;
}

static inline stki_matrix stki_rows_of(const float *data, int64_t stride)
{
    return (stki_matrix){.data = data, .stride = stride};
}

static inline stki_matrix stki_transpose_of(const float *data, int64_t stride)
{
    return (stki_matrix){.data = data, .stride = stride, .transposed = true};
}

/* The products of the layer's first input with its STKI_WEIGHT. Only the first uses the bias. */
void stki_linear_forward(const stk_net *net, const stki_layer *layer, float *out);
void stki_linear_backward(const stk_net *net, const stki_layer *layer, const float *gradient);

#endif
