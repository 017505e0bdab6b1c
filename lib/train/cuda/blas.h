/* Products of dense row-major matrices, by cuBLAS. The device must be entered. */
#ifndef STOKER_TRAIN_CUDA_BLAS_H
#define STOKER_TRAIN_CUDA_BLAS_H

#include "lib/device/device.h"

typedef struct stki_blas stki_blas;

/* `workspace` is the device's memory, and must outlive it. Close it also after a failure. */
stk_status stki_blas_open(bool tf32, void *workspace, size_t workspace_bytes, stki_blas **opened,
                          stki_failure *failure);
void stki_blas_close(stki_blas *blas);

/* Such as 130100. */
int stki_blas_version(const stki_blas *blas);

stk_status stki_blas_use_stream(stki_blas *blas, stki_stream *stream, stki_failure *failure);

typedef struct stki_blas_factor {
    const float *numbers;
    bool transposed; /* it is stored as the transpose of what is multiplied */
    int64_t step;    /* from one product of a batch to the next */
} stki_blas_factor;

typedef struct stki_blas_product {
    int64_t rows, columns, depth; /* each at least 1 */
    stki_blas_factor left, right;
    float *out;
    int64_t out_step;
    int64_t batch; /* 0 for a single product */
    bool accumulate;
} stki_blas_product;

stk_status stki_blas_multiply(stki_blas *blas, const stki_blas_product *product,
                              stki_failure *failure);

#endif
