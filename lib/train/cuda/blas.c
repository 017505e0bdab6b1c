#include "lib/train/cuda/blas.h"

#include <stdlib.h>

#include <cublas_v2.h>

#include "lib/base/arith.h"
#include "lib/base/library.h"

#define EACH_FUNCTION(DO)                                                                          \
    DO(cublasCreate_v2)                                                                            \
    DO(cublasDestroy_v2)                                                                           \
    DO(cublasGetStatusString)                                                                      \
    DO(cublasGetVersion_v2)                                                                        \
    DO(cublasSetMathMode)                                                                          \
    DO(cublasSetStream_v2)                                                                         \
    DO(cublasSetWorkspace_v2)                                                                      \
    DO(cublasSgemm_v2)                                                                             \
    DO(cublasSgemmStridedBatched)

struct stki_blas {
    EACH_FUNCTION(STKI_LIBRARY_MEMBER)
    cublasHandle_t handle;
    void *workspace;
    size_t workspace_bytes;
    int version;
};

static stk_status check(const stki_blas *blas, cublasStatus_t result, const char *action,
                        stki_failure *failure)
{
    if (result == CUBLAS_STATUS_SUCCESS) {
        return STK_OK;
    }
    stk_status status = result == CUBLAS_STATUS_ALLOC_FAILED ? STK_E_NOMEM : STK_E_DEVICE;
    return stki_fail(failure, status, "cuBLAS cannot %s: %s", action,
                     blas->cublasGetStatusString(result));
}

static stk_status load(stki_blas *blas, stki_failure *failure)
{
    /* These functions are the same in both, and each library has its own copy of the runtime. */
    static const char *const sonames[] = {"libcublas.so.13", "libcublas.so.12", NULL};
#define ENTRY(name) STKI_LIBRARY_ENTRY(stki_blas, name)
    static const stki_library_entry entries[] = {EACH_FUNCTION(ENTRY)};
    void *library;
    STKI_TRY(stki_library_open(sonames, &library, failure));
    return stki_library_fill(library, entries, STKI_COUNT(entries), blas, failure);
}

stk_status stki_blas_open(bool tf32, void *workspace, size_t workspace_bytes, stki_blas **opened,
                          stki_failure *failure)
{
    stki_blas *blas = *opened = calloc(1, sizeof *blas);
    if (!blas) {
        return stki_fail_memory(failure);
    }
    blas->workspace = workspace;
    blas->workspace_bytes = workspace_bytes;
    STKI_TRY(load(blas, failure));
    cublasHandle_t handle;
    STKI_TRY(check(blas, blas->cublasCreate_v2(&handle), "start", failure));
    blas->handle = handle;
    STKI_TRY(check(blas, blas->cublasGetVersion_v2(handle, &blas->version), "start", failure));
    cublasMath_t math = tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
    return check(blas, blas->cublasSetMathMode(handle, math), "set its precision", failure);
}

void stki_blas_close(stki_blas *blas)
{
    if (blas && blas->handle) {
        blas->cublasDestroy_v2(blas->handle);
    }
    free(blas);
}

int stki_blas_version(const stki_blas *blas)
{
    return blas->version;
}

/* Setting the stream drops the workspace, without which a captured product would allocate. */
stk_status stki_blas_use_stream(stki_blas *blas, stki_stream *stream, stki_failure *failure)
{
    STKI_TRY(check(blas, blas->cublasSetStream_v2(blas->handle, stream), "take a stream", failure));
    return check(blas,
                 blas->cublasSetWorkspace_v2(blas->handle, blas->workspace, blas->workspace_bytes),
                 "take a workspace", failure);
}

/* To cuBLAS, which is column-major, each matrix is its transpose: so the factors change places. */
stk_status stki_blas_multiply(stki_blas *blas, const stki_blas_product *product,
                              stki_failure *failure)
{
    const stki_blas_factor *left = &product->left;
    const stki_blas_factor *right = &product->right;
    int rows = (int)product->rows;
    int columns = (int)product->columns;
    int depth = (int)product->depth;
    cublasOperation_t left_operation = left->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    cublasOperation_t right_operation = right->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    int left_stride = left->transposed ? rows : depth;
    int right_stride = right->transposed ? depth : columns;
    const float one = 1;
    const float kept = product->accumulate ? 1 : 0;
    cublasStatus_t result;
    if (product->batch > 1) {
        result = blas->cublasSgemmStridedBatched(
            blas->handle, right_operation, left_operation, columns, rows, depth, &one,
            right->numbers, right_stride, right->step, left->numbers, left_stride, left->step,
            &kept, product->out, columns, product->out_step, (int)product->batch);
    } else {
        result = blas->cublasSgemm_v2(blas->handle, right_operation, left_operation, columns, rows,
                                      depth, &one, right->numbers, right_stride, left->numbers,
                                      left_stride, &kept, product->out, columns);
    }
    return check(blas, result, "multiply", failure);
}
