#include "kernels/cuda/finish.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "kernels/augment/noise.h"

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
    /* NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative; the CPU rounds so too. */
    *target = static_cast<uint8_t>(value + 0.5F);
}

/* The value as it would be read back from an element. */
template <typename Element> __device__ float rounded(float value)
{
    Element element;
    store(&element, value);
    return static_cast<float>(element);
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

__device__ bool holds(const stki_rectangle &rectangle, int y, int x)
{
    return y >= rectangle.top && y < rectangle.top + rectangle.height && x >= rectangle.left &&
           x < rectangle.left + rectangle.width;
}

/* The size of an uploaded row, and where in it the erasure lies. */
struct RowLayout {
    int64_t bytes;
    int64_t erasure;
};

/* Where a row's output pixel comes from. */
struct Origin {
    const uint8_t *source; /* its first channel, or null if it lies outside */
    bool is_erased;
    uint32_t noise_key;
};

__device__ Origin origin_of(const stki_finish &finish, const RowLayout &layout,
                            const uint8_t *uploaded, int y, int x, int64_t pixel_stride)
{
    const stki_erasure erasure =
        finish.erases ? *reinterpret_cast<const stki_erasure *>(uploaded + layout.erasure)
                      : stki_erasure{};
    const auto &row = *reinterpret_cast<const stki_finish_row *>(uploaded);
    const int64_t from_y = row.first_y + int64_t{y} * row.step_y;
    const int64_t from_x = row.first_x + int64_t{x} * row.step_x;
    const bool inside =
        from_y >= 0 && from_y < finish.source_height && from_x >= 0 && from_x < finish.source_width;
    const int64_t from = (from_y * finish.source_width + from_x) * pixel_stride;
    /* A padding row is as if it were all erased to zeros. */
    return {inside ? uploaded + sizeof row + from : nullptr,
            row.step_x == 0 || holds(erasure.patch, y, x), erasure.noise_key};
}

template <typename Element>
__device__ float value_of(const Origin &origin, int64_t offset, float mean, float scale,
                          uint32_t noise_index)
{
    if (origin.is_erased) {
        return origin.noise_key != 0 ? stki_noise(origin.noise_key, noise_index) : 0.0F;
    }
    const float value = origin.source ? static_cast<float>(origin.source[offset]) : 0.0F;
    return sizeof(Element) > 1 ? (value - mean) * scale : value;
}

/* A thread makes one pixel of each of its block's rows, so neighbours write neighbouring values. */
template <typename Element>
__global__ void __launch_bounds__(block_threads)
    finish_rows(const stki_finish finish, const uint8_t *__restrict__ rows, const RowLayout layout,
                int64_t count, Element *__restrict__ target)
{
    const int pixels = finish.height * finish.width;
    const int source_pixels = finish.source_height * finish.source_width;
    const int pixel = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (pixel >= pixels) {
        return;
    }
    const int y = pixel / finish.width;
    const int x = pixel % finish.width;
    const Strides in = strides_of(finish.source_is_planar, source_pixels, finish.channels);
    const Strides out = strides_of(finish.target_is_planar, pixels, finish.channels);
    for (int64_t index = blockIdx.y; index < count; index += gridDim.y) {
        const uint8_t *row = rows + index * layout.bytes;
        const stki_mixture mixture =
            finish.mixes ? reinterpret_cast<const stki_mixture *>(row + layout.bytes)[-1]
                         : stki_mixture{};
        const uint8_t *partner = row + mixture.partner * layout.bytes;
        const bool blends = mixture.partner != 0 && mixture.cut.height == 0;
        const Origin own =
            origin_of(finish, layout, holds(mixture.cut, y, x) ? partner : row, y, x, in.pixel);
        const Origin other = blends ? origin_of(finish, layout, partner, y, x, in.pixel) : own;
        const int64_t to = index * pixels * finish.channels + pixel * out.pixel;
        /* With a fixed bound the loop unrolls, and `finish` need not be copied to be indexed. */
        for (int channel = 0; channel < STKI_FINISH_MAX_CHANNELS; channel++) {
            if (channel == finish.channels) {
                break;
            }
            const bool swapped = finish.swaps_red_and_blue && channel < colour_channels;
            const int64_t offset = (swapped ? colour_channels - 1 - channel : channel) * in.channel;
            const auto noise_index =
                static_cast<uint32_t>(int64_t{pixel} * finish.channels + channel);
            const float mean = finish.mean[channel];
            const float scale = finish.scale[channel];
            float value = value_of<Element>(own, offset, mean, scale, noise_index);
            if (blends) {
                const float second = value_of<Element>(other, offset, mean, scale, noise_index);
                value = mixture.weight * rounded<Element>(value) +
                        (1 - mixture.weight) * rounded<Element>(second);
            }
            store(&target[to + channel * out.channel], value);
        }
    }
}

template <typename Element>
cudaError_t launch(const stki_finish &finish, const void *rows, int64_t count, void *target,
                   cudaStream_t stream)
{
    const unsigned pixels = static_cast<unsigned>(finish.height * finish.width);
    const RowLayout layout = {stki_finish_row_bytes(&finish),
                              stki_finish_erasure_offset(int64_t{finish.source_height} *
                                                         finish.source_width * finish.channels)};
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3((pixels + block_threads - 1) / block_threads,
                          static_cast<unsigned>(count < max_grid_height ? count : max_grid_height));
    config.blockDim = dim3(block_threads);
    config.stream = stream;
    return cudaLaunchKernelEx(&config, finish_rows<Element>, finish,
                              static_cast<const uint8_t *>(rows), layout, count,
                              static_cast<Element *>(target));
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
