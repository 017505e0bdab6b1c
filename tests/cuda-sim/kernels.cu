#include "kernels.h"

#include <cuda_runtime.h>

namespace
{

constexpr unsigned checksum_threads = 32;

__global__ void checksum(const uint32_t *words, int64_t count, unsigned long long *sum)
{
    unsigned long long part = 0;
    for (int64_t index = threadIdx.x; index < count; index += blockDim.x) {
        part += static_cast<unsigned long long>(index + 1) * words[index];
    }
    atomicAdd(sum, part);
}

__global__ void delay(int64_t ticks)
{
    const long long end = clock64() + ticks;
    while (clock64() < end) {
    }
}

__global__ void nothing()
{
}

cudaLaunchConfig_t shape(unsigned blocks, unsigned threads, cudaStream_t stream)
{
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(blocks);
    config.blockDim = dim3(threads);
    config.stream = stream;
    return config;
}

} // namespace

cudaError_t launch_checksum(const uint32_t *words, int64_t count, unsigned long long *sum,
                            cudaStream_t stream)
{
    const cudaLaunchConfig_t config = shape(1, checksum_threads, stream);
    return cudaLaunchKernelEx(&config, checksum, words, count, sum);
}

cudaError_t launch_delay(int64_t ticks, cudaStream_t stream)
{
    const cudaLaunchConfig_t config = shape(1, 1, stream);
    return cudaLaunchKernelEx(&config, delay, ticks);
}

cudaError_t launch_nothing(unsigned blocks, unsigned threads, cudaStream_t stream)
{
    const cudaLaunchConfig_t config = shape(blocks, threads, stream);
    return cudaLaunchKernelEx(&config, nothing);
}
