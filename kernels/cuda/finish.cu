#include "kernels/cuda/finish.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

namespace
{

constexpr unsigned block_threads = 256;
constexpr int64_t max_grid_height = 65535;
constexpr int colour_channels = 3;

__device__ void store(float *target, float value)
{
    *target = value;
}

__device__ void store(__half *target, float value)
{
    *target = __float2half_rn(value);
}

__device__ void store(__nv_bfloat16 *target, float value)
{
    *target = __float2bfloat16_rn(value);
}

__device__ void store(uint8_t *target, float value)
{
    *target = static_cast<uint8_t>(value);
}

/* Where channel c of pixel p lies in an image: at p * pixel + c * channel. */
struct Strides {
    int64_t pixel;
    int64_t channel;
};

__device__ Strides strides_of(bool planar, int64_t pixels, int64_t channels)
{
    return planar ? Strides{1, pixels} : Strides{channels, 1};
}

/* A thread makes one pixel of each of its block's rows, so neighbours write neighbouring values. */
template <typename Element>
__global__ void __launch_bounds__(block_threads)
    finish_rows(const stki_finish finish, const uint8_t *__restrict__ rows, int64_t row_bytes,
                int64_t count, Element *__restrict__ target)
{
    const int pixels = finish.height * finish.width;
    const int source_pixels = finish.source_height * finish.source_width;
    const int pixel = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (pixel >= pixels) {
        return;
    }
    const Strides in = strides_of(finish.source_is_planar, source_pixels, finish.channels);
    const Strides out = strides_of(finish.target_is_planar, pixels, finish.channels);
    for (int64_t index = blockIdx.y; index < count; index += gridDim.y) {
        const auto row = *reinterpret_cast<const stki_finish_row *>(rows + index * row_bytes);
        const uint8_t *source = rows + index * row_bytes + sizeof row;
        const int64_t y = row.first_y + int64_t{pixel / finish.width} * row.step_y;
        const int64_t x = row.first_x + int64_t{pixel % finish.width} * row.step_x;
        const bool inside = y >= 0 && y < finish.source_height && x >= 0 && x < finish.source_width;
        const int64_t from = (y * finish.source_width + x) * in.pixel;
        const int64_t to = index * pixels * finish.channels + pixel * out.pixel;
        /* With a fixed bound the loop unrolls, and `finish` need not be copied to be indexed. */
        for (int channel = 0; channel < STKI_FINISH_MAX_CHANNELS; channel++) {
            if (channel == finish.channels) {
                break;
            }
            const bool swapped = finish.swaps_red_and_blue && channel < colour_channels;
            const int stored = swapped ? colour_channels - 1 - channel : channel;
            float value = inside ? static_cast<float>(source[from + stored * in.channel]) : 0.0F;
            if (sizeof(Element) > 1) {
                value = (value - finish.mean[channel]) * finish.scale[channel];
            }
            store(&target[to + channel * out.channel], row.step_x != 0 ? value : 0.0F);
        }
    }
}

template <typename Element>
cudaError_t launch(const stki_finish &finish, const void *rows, int64_t count, void *target,
                   cudaStream_t stream)
{
    const unsigned pixels = static_cast<unsigned>(finish.height * finish.width);
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3((pixels + block_threads - 1) / block_threads,
                          static_cast<unsigned>(count < max_grid_height ? count : max_grid_height));
    config.blockDim = dim3(block_threads);
    config.stream = stream;
    return cudaLaunchKernelEx(&config, finish_rows<Element>, finish,
                              static_cast<const uint8_t *>(rows), stki_finish_row_bytes(&finish),
                              count, static_cast<Element *>(target));
}

} // namespace

int stki_finish_launch(const stki_finish *finish, const void *rows, int64_t count, void *target,
                       cudaStream_t stream)
{
    switch (finish->dtype) {
    case STK_F32:
        return launch<float>(*finish, rows, count, target, stream);
    case STK_F16:
        return launch<__half>(*finish, rows, count, target, stream);
    case STK_BF16:
        return launch<__nv_bfloat16>(*finish, rows, count, target, stream);
    case STK_U8:
        return launch<uint8_t>(*finish, rows, count, target, stream);
    default:
        return cudaErrorInvalidValue;
    }
}
