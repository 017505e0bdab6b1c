/* How a kernel that was compiled for the host reaches the simulator; see include/cuda_runtime.h. */
#ifndef STOKER_TESTS_SIM_LAUNCH_H
#define STOKER_TESTS_SIM_LAUNCH_H

#include <stdint.h>

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Kernels run one at a time under the simulator's lock, so these can be plain variables. */
extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;

/* Queues a call of `body` for each thread of the grid. `closure` is copied. */
cudaError_t sim_launch(const cudaLaunchConfig_t *config, void (*body)(const void *closure),
                       const void *closure, size_t size);

/* Gives what the other lane offers at the same shuffle. */
uint64_t sim_shuffle(unsigned mask, uint64_t offer, unsigned from_lane);

/* The virtual time in nanoseconds. Each reading moves it on. */
long long clock64(void);

#ifdef __cplusplus
}
#endif

#endif
