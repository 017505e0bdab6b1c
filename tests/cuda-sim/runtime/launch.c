/* Kernels. Each CUDA thread runs to its end before the next starts, in rising order at one launch
 * and in falling order at the next. Only in a block that is one warp wide can threads shuffle. */
#include <stdalign.h>
#include <string.h>

#include "internal.h"

enum {
    MAX_BLOCK_THREADS = 1024,
    MAX_BLOCK_DEPTH = 64,
    MAX_GRID_HEIGHT = 65535,
    MAX_ARGUMENT_BYTES = 4096,
    CLOCK_STEP_NS = 10000
};

typedef struct launch {
    dim3 grid;
    dim3 block;
    int device;
    bool reversed;
    void (*body)(const void *closure);
    alignas(max_align_t) char closure[MAX_ARGUMENT_BYTES];
} launch;

uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;

static int64_t kernel_time;
static int64_t clock_readings;

long long clock64(void)
{
    kernel_time += clock_readings++ == 0 ? 0 : CLOCK_STEP_NS;
    return kernel_time;
}

static uint64_t volume(dim3 shape)
{
    return (uint64_t)shape.x * shape.y * shape.z;
}

static uint3 position(dim3 shape, uint64_t turn, bool reversed)
{
    uint64_t index = reversed ? volume(shape) - 1 - turn : turn;
    if (index < shape.x) {
        return (uint3){(unsigned)index, 0, 0};
    }
    return (uint3){(unsigned)(index % shape.x), (unsigned)(index / shape.x % shape.y),
                   (unsigned)(index / shape.x / shape.y)};
}

static void run_block(const launch *kernel)
{
    bool has_warps = kernel->block.x == SIM_WARP_LANES;
    for (uint64_t turn = 0; turn < volume(kernel->block); turn += has_warps ? SIM_WARP_LANES : 1) {
        threadIdx = position(kernel->block, turn, kernel->reversed);
        if (has_warps) {
            sim_run_warp(kernel->body, kernel->closure, kernel->reversed);
        } else {
            kernel->body(kernel->closure);
        }
    }
}

static int64_t run_grid(const void *argument, int64_t start_time)
{
    const launch *kernel = argument;
    gridDim = kernel->grid;
    blockDim = kernel->block;
    kernel_time = start_time;
    clock_readings = 0;
    sim_expose_device_memory(kernel->device, true);
    for (uint64_t turn = 0; turn < volume(kernel->grid); turn++) {
        blockIdx = position(kernel->grid, turn, kernel->reversed);
        run_block(kernel);
    }
    sim_expose_device_memory(kernel->device, false);
    return kernel_time - start_time;
}

static bool is_valid_shape(dim3 grid, dim3 block)
{
    return volume(grid) > 0 && grid.x <= INT32_MAX && grid.y <= MAX_GRID_HEIGHT &&
           grid.z <= MAX_GRID_HEIGHT && volume(block) > 0 && volume(block) <= MAX_BLOCK_THREADS &&
           block.z <= MAX_BLOCK_DEPTH;
}

static cudaError_t queue_kernel(const cudaLaunchConfig_t *config, void (*body)(const void *closure),
                                const void *closure, size_t size)
{
    static bool reversed;
    cudaStream_t stream = sim_find_stream(config->stream);
    if (stream == NULL) {
        return cudaErrorInvalidResourceHandle;
    }
    if (!is_valid_shape(config->gridDim, config->blockDim) || size > MAX_ARGUMENT_BYTES) {
        return sim_violation("a kernel's shape or arguments are beyond CUDA's limits");
    }
    if (sim_stream_device(stream) != sim_current_device()) {
        return sim_violation("a kernel was launched on a stream of another device");
    }
    reversed = !reversed;
    launch kernel = {config->gridDim, config->blockDim, sim_current_device(), reversed, body, {0}};
    memcpy(kernel.closure, closure, size);
    sim.counts.loader_kernels += sim_stream_side(stream) == SIM_LOADER;
    return sim_enqueue(stream, (sim_work){.run = run_grid}, &kernel,
                       offsetof(launch, closure) + size);
}

cudaError_t sim_launch(const cudaLaunchConfig_t *config, void (*body)(const void *closure),
                       const void *closure, size_t size)
{
    SIM_CALL(SIM_USES_CONTEXT, queue_kernel(config, body, closure, size));
}
