/* Kernels that stand in for a trainer's. Each returns a cudaError_t. */
#ifndef STOKER_TESTS_CUDA_KERNELS_H
#define STOKER_TESTS_CUDA_KERNELS_H

#include <cuda_runtime_api.h>

#include <stoker/core.h>

STK_BEGIN_DECLS

/* Adds each of `count` words, times its position counted from 1, to `*sum`. */
cudaError_t launch_checksum(const uint32_t *words, int64_t count, unsigned long long *sum,
                            cudaStream_t stream);

/* Keeps the stream busy for some ticks of the device's clock: nanoseconds under the simulator. */
cudaError_t launch_delay(int64_t ticks, cudaStream_t stream);

/* Does nothing, in the given shape. */
cudaError_t launch_nothing(unsigned blocks, unsigned threads, cudaStream_t stream);

STK_END_DECLS
#endif
