/* A stand-in for cuBLAS's column-major products, which OpenBLAS computes when the stream gets
 * there.
 */
#include <stdlib.h>

#include <cblas.h>
#include <cublas_v2.h>

#include "internal.h"
#include "libraries.h"

enum {
    WORKSPACE_ALIGNMENT = 256
};

struct cublasContext {
    cudaStream_t stream;
    int device;
    bool has_workspace;
};

/* As it is stored. */
typedef struct matrix {
    const float *numbers;
    int rows, columns, stride;
    long long step;
} matrix;

typedef struct product {
    int device;
    cublasOperation_t left_operation, right_operation;
    float alpha, beta;
    matrix left, right, out;
    int batch;
} product;

#define BLAS_CALL(traits, work)                                                                    \
    cudaError_t refusal = sim_begin(__func__, SIM_USES_CONTEXT | (traits));                        \
    cudaError_t result = refusal != cudaSuccess ? refusal : (work);                                \
    sim_end(cudaSuccess);                                                                          \
    return result == cudaSuccess                 ? CUBLAS_STATUS_SUCCESS                           \
           : result == cudaErrorMemoryAllocation ? CUBLAS_STATUS_ALLOC_FAILED                      \
                                                 : CUBLAS_STATUS_EXECUTION_FAILED

static int64_t run_product(const void *argument, int64_t start_time)
{
    (void)start_time;
    const product *job = argument;
    bool left_turned = job->left_operation != CUBLAS_OP_N;
    sim_expose_device_memory(job->device, true);
    for (int index = 0; index < job->batch; index++) {
        cblas_sgemm(CblasColMajor, left_turned ? CblasTrans : CblasNoTrans,
                    job->right_operation != CUBLAS_OP_N ? CblasTrans : CblasNoTrans, job->out.rows,
                    job->out.columns, left_turned ? job->left.rows : job->left.columns, job->alpha,
                    job->left.numbers + index * job->left.step, job->left.stride,
                    job->right.numbers + index * job->right.step, job->right.stride, job->beta,
                    (float *)job->out.numbers + index * job->out.step, job->out.stride);
    }
    sim_expose_device_memory(job->device, false);
    return 0;
}

static long long extent_of(const matrix *stored)
{
    return (long long)(stored->columns - 1) * stored->stride + stored->rows;
}

static bool is_valid(const product *job, const matrix *stored)
{
    long long numbers = (job->batch - 1) * stored->step + extent_of(stored);
    return stored->rows > 0 && stored->columns > 0 && stored->stride >= stored->rows &&
           sim_is_on_device(stored->numbers, (size_t)numbers * sizeof(float), job->device);
}

static cudaError_t queue_product(cublasHandle_t handle, const product *job)
{
    cudaStream_t stream = handle->stream ? sim_find_stream(handle->stream) : NULL;
    if (!stream || !handle->has_workspace || handle->device != sim_current_device()) {
        return sim_violation("cuBLAS has no stream or no workspace, or is on another device");
    }
    if (job->batch < 1 || !is_valid(job, &job->left) || !is_valid(job, &job->right) ||
        !is_valid(job, &job->out) || (job->batch > 1 && job->out.step < extent_of(&job->out))) {
        return sim_violation("a matrix is empty, overlaps itself, or leaves the device's memory");
    }
    sim_work work = {run_product, .uses = {job->out.numbers, job->left.numbers}};
    return sim_enqueue(stream, work, job, sizeof *job);
}

static matrix stored_as(cublasOperation_t operation, const float *numbers, int rows, int columns,
                        int stride, long long step)
{
    return operation == CUBLAS_OP_N ? (matrix){numbers, rows, columns, stride, step}
                                    : (matrix){numbers, columns, rows, stride, step};
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transa,
                                         cublasOperation_t transb, int m, int n, int k,
                                         const float *alpha, const float *A, int lda,
                                         long long strideA, const float *B, int ldb,
                                         long long strideB, const float *beta, float *C, int ldc,
                                         long long strideC, int batchCount)
{
    const product job = {handle->device,
                         transa,
                         transb,
                         *alpha,
                         *beta,
                         stored_as(transa, A, m, k, lda, strideA),
                         stored_as(transb, B, k, n, ldb, strideB),
                         {C, m, n, ldc, strideC},
                         batchCount};
    BLAS_CALL(0, queue_product(handle, &job));
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t transa,
                              cublasOperation_t transb, int m, int n, int k, const float *alpha,
                              const float *A, int lda, const float *B, int ldb, const float *beta,
                              float *C, int ldc)
{
    return cublasSgemmStridedBatched(handle, transa, transb, m, n, k, alpha, A, lda, 0, B, ldb, 0,
                                     beta, C, ldc, 0, 1);
}

static cudaError_t create(cublasHandle_t *handle)
{
    openblas_set_num_threads(1);
    *handle = sim_allocate(sizeof **handle);
    (*handle)->device = sim_current_device();
    sim.counts.live++;
    return cudaSuccess;
}

static cudaError_t destroy(cublasHandle_t handle)
{
    sim_drain_device(handle->device);
    free(handle);
    sim.counts.live--;
    return cudaSuccess;
}

/* The real one goes back to a pool of its own whenever its stream is set. */
static cudaError_t set_stream(cublasHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    handle->has_workspace = false;
    return cudaSuccess;
}

static cudaError_t set_workspace(cublasHandle_t handle, const void *workspace, size_t bytes)
{
    handle->has_workspace = (uintptr_t)workspace % WORKSPACE_ALIGNMENT == 0 &&
                            sim_is_on_device(workspace, bytes, handle->device);
    return handle->has_workspace ? cudaSuccess : sim_violation("cuBLAS got a bad workspace");
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    BLAS_CALL(SIM_ALLOCATES, create(handle));
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    BLAS_CALL(SIM_GIVES_BACK, destroy(handle));
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t streamId)
{
    BLAS_CALL(0, set_stream(handle, streamId));
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace,
                                     size_t workspaceSizeInBytes)
{
    BLAS_CALL(0, set_workspace(handle, workspace, workspaceSizeInBytes));
}

/* TF32 is allowed, not promised, so computing in f32 is right in either mode. */
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    (void)handle;
    (void)mode;
    BLAS_CALL(0, cudaSuccess);
}

cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int *version)
{
    (void)handle;
    *version = 0;
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    (void)status;
    return "a simulated failure";
}

const sim_function sim_cublas[] = {
    SIM_FUNCTION(cublasCreate_v2),           SIM_FUNCTION(cublasDestroy_v2),
    SIM_FUNCTION(cublasGetStatusString),     SIM_FUNCTION(cublasGetVersion_v2),
    SIM_FUNCTION(cublasSetMathMode),         SIM_FUNCTION(cublasSetStream_v2),
    SIM_FUNCTION(cublasSetWorkspace_v2),     SIM_FUNCTION(cublasSgemm_v2),
    SIM_FUNCTION(cublasSgemmStridedBatched), {0},
};
