/* For a build without CUDA. The library then finds no device, so none of this is reached. */
#include "bench/programs/common/gpu.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static const char NO_CUDA[] = "this build has no CUDA";

const char *gpu_open(cli_gpu *gpu, int32_t index)
{
    return NO_CUDA;
}

void gpu_close(cli_gpu *gpu)
{
}

const char *gpu_step(cli_gpu *gpu, double seconds)
{
    return NO_CUDA;
}

const char *gpu_download(cli_gpu *gpu, const void *data, size_t size)
{
    return NO_CUDA;
}

const char *gpu_finish(cli_gpu *gpu)
{
    return NO_CUDA;
}
