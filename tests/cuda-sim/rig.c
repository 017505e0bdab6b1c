#include "rig.h"

#include <stdlib.h>
#include <string.h>

int rig_set_up(void **state)
{
    (void)state;
#if SIMULATED
    sim_reset();
#endif
    return 0;
}

int rig_tear_down(void **state)
{
    (void)state;
#if SIMULATED
    const char *violation = sim_take_violation();
    if (violation != NULL) {
        fail_msg("%s", violation);
    }
    assert_int_equal(sim_count().live, 0);
#endif
    return 0;
}

void need_devices(int count)
{
    int found = 0;
    if (cudaGetDeviceCount(&found) != cudaSuccess || found < count) {
        skip();
    }
}

int pace_count(void)
{
    return SIMULATED ? 4 : 1;
}

void set_paces(int index)
{
#if SIMULATED
    sim_set_pace(SIM_LOADER, index % 2 == 0 ? SIM_LAZY : SIM_EAGER);
    sim_set_pace(SIM_CONSUMER, index / 2 == 0 ? SIM_LAZY : SIM_EAGER);
#endif
    (void)index;
}

void begin_capture(cudaStream_t stream)
{
#if SIMULATED
    sim_set_capturing(true);
#endif
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CUDA(launch_nothing(1, 1, stream));
}

void end_capture(cudaStream_t stream)
{
#if SIMULATED
    sim_set_capturing(false);
#endif
    cudaGraph_t graph;
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphDestroy(graph));
}

cudaStream_t new_stream(void)
{
    cudaStream_t stream = NULL;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void *new_pinned(size_t bytes)
{
    void *memory = NULL;
    CUDA(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable));
    return memory;
}

void *new_device_memory(size_t bytes)
{
    void *memory = NULL;
    CUDA(cudaMalloc(&memory, bytes));
    return memory;
}

void *download(const void *memory, size_t bytes, cudaStream_t stream)
{
    void *pinned = new_pinned(bytes + 1);
    CUDA(cudaMemcpyAsync(pinned, memory, bytes, cudaMemcpyDeviceToHost, stream));
    CUDA(cudaStreamSynchronize(stream));
    void *copy = malloc(bytes + 1);
    REQUIRE(copy != NULL);
    memcpy(copy, pinned, bytes);
    CUDA(cudaFreeHost(pinned));
    return copy;
}
