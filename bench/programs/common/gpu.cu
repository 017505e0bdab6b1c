#include "bench/programs/common/gpu.h"

#include <cuda_runtime.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const cudaError_t result = (call);                                                         \
        if (result != cudaSuccess) {                                                               \
            return cudaGetErrorString(result);                                                     \
        }                                                                                          \
    } while (0)

namespace
{

constexpr double ns_per_second = 1e9;

/* A count of cycles would not do, since the device changes its clock rate. */
__device__ long long nanoseconds()
{
#ifdef __CUDACC__
    long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
#else
    return clock64(); /* the tests' simulator */
#endif
}

__global__ void keep_busy(long long duration)
{
    const long long end = nanoseconds() + duration;
    while (nanoseconds() < end) {
    }
}

cudaStream_t stream_of(const cli_gpu *gpu)
{
    return static_cast<cudaStream_t>(gpu->stream);
}

} // namespace

const char *gpu_open(cli_gpu *gpu, int32_t index)
{
    cudaStream_t stream;
    cudaEvent_t idle;
    TRY(cudaSetDevice(index));
    TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    gpu->stream = stream;
    TRY(cudaEventCreateWithFlags(&idle, cudaEventBlockingSync | cudaEventDisableTiming));
    gpu->idle = idle;
    /* The first launch loads the kernel, which is no part of what is measured. */
    const char *error = gpu_step(gpu, 0);
    return error ? error : gpu_finish(gpu);
}

void gpu_close(cli_gpu *gpu)
{
    if (gpu->pinned) {
        cudaFreeHost(gpu->pinned);
    }
    if (gpu->idle) {
        cudaEventDestroy(static_cast<cudaEvent_t>(gpu->idle));
    }
    if (gpu->stream) {
        cudaStreamDestroy(stream_of(gpu));
    }
}

const char *gpu_step(cli_gpu *gpu, double seconds)
{
    cudaLaunchConfig_t config = {};
    config.gridDim = config.blockDim = dim3(1);
    config.stream = stream_of(gpu);
    TRY(cudaLaunchKernelEx(&config, keep_busy, static_cast<long long>(seconds * ns_per_second)));
    return nullptr;
}

const char *gpu_download(cli_gpu *gpu, const void *data, size_t size)
{
    if (size > gpu->pinned_size) {
        void *larger;
        TRY(cudaHostAlloc(&larger, size, cudaHostAllocDefault));
        cudaFreeHost(gpu->pinned);
        gpu->pinned = larger;
        gpu->pinned_size = size;
    }
    TRY(cudaMemcpyAsync(gpu->pinned, data, size, cudaMemcpyDeviceToHost, stream_of(gpu)));
    return gpu_finish(gpu);
}

const char *gpu_finish(cli_gpu *gpu)
{
    TRY(cudaEventRecord(static_cast<cudaEvent_t>(gpu->idle), stream_of(gpu)));
    TRY(cudaEventSynchronize(static_cast<cudaEvent_t>(gpu->idle)));
    return nullptr;
}
