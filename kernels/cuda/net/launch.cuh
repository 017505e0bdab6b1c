/* What the kernels share: two ways to launch a lambda, sums over a warp, and division. */
#ifndef STOKER_KERNELS_CUDA_NET_LAUNCH_CUH
#define STOKER_KERNELS_CUDA_NET_LAUNCH_CUH

#include <math.h>
#include <string.h>

#include <cuda_runtime.h>

#include "kernels/cuda/net/kernels.h"

constexpr int block_threads = 256;
constexpr int warp_lanes = 32;
constexpr int block_warps = 4;
constexpr unsigned all_lanes = 0xffffffff;

inline int divide_up(int64_t value, int64_t divisor)
{
    return static_cast<int>((value + divisor - 1) / divisor);
}

__host__ __device__ inline int lesser(int left, int right)
{
    return left < right ? left : right;
}

__host__ __device__ inline int greater(int left, int right)
{
    return left > right ? left : right;
}

inline int count_of(stki_gpu_shape shape)
{
    return shape.outer * shape.channels * shape.inner;
}

/* Told how few blocks at a time will do, the compiler takes registers rather than spill. */
template <typename Body>
__global__ void __launch_bounds__(block_threads, 4) run_threads(const Body body, int count)
{
    const unsigned index = blockIdx.x * block_threads + threadIdx.x;
    if (index < static_cast<unsigned>(count)) {
        body(static_cast<int>(index));
    }
}

template <typename Body>
__global__ void __launch_bounds__(warp_lanes *block_warps, 1) run_warps(const Body body, int count)
{
    const unsigned index = blockIdx.x * block_warps + threadIdx.y;
    if (index < static_cast<unsigned>(count)) {
        body(static_cast<int>(index), static_cast<int>(threadIdx.x));
    }
}

template <typename Body>
void launch(stki_launcher *on, void (*kernel)(Body, int), int blocks, dim3 block, const Body &body,
            int count)
{
    if (on->error == cudaSuccess && count > 0) {
        cudaLaunchConfig_t config = {};
        config.gridDim = dim3(static_cast<unsigned>(blocks));
        config.blockDim = block;
        config.stream = on->stream;
        on->error = cudaLaunchKernelEx(&config, kernel, body, count);
    }
}

/* A thread calls body(index), for each index below `count`. */
template <typename Body> void each(stki_launcher *on, int count, const Body &body)
{
    launch(on, run_threads<Body>, divide_up(count, block_threads), dim3(block_threads), body,
           count);
}

/* All lanes of a warp call body(index, lane), for each index below `count`. */
template <typename Body> void each_warp(stki_launcher *on, int count, const Body &body)
{
    launch(on, run_warps<Body>, divide_up(count, block_warps), dim3(warp_lanes, block_warps), body,
           count);
}

/* Every lane gets the result of these two. */
template <typename Number> __device__ Number warp_sum(Number value)
{
    for (int distance = warp_lanes / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(all_lanes, value, distance);
    }
    return value;
}

template <typename Number> __device__ Number warp_max(Number value)
{
    for (int distance = warp_lanes / 2; distance > 0; distance /= 2) {
        const Number other = __shfl_xor_sync(all_lanes, value, distance);
        value = other > value ? other : value;
    }
    return value;
}

struct Split {
    int quotient;
    int remainder;
};

/* A GPU has no instruction to divide integers, so this multiplies (Granlund and Montgomery). It is
 * exact from 0 to INT32_MAX. */
class Divisor
{
  public:
    explicit Divisor(int divisor) : value(static_cast<uint32_t>(divisor))
    {
        while ((uint64_t{1} << shift) < value) {
            shift++;
        }
        magic = static_cast<uint32_t>((((uint64_t{1} << shift) - value) << 32) / value + 1);
    }

    __device__ Split split(int number) const
    {
        const auto whole = static_cast<uint32_t>(number);
        const uint32_t quotient =
            (static_cast<uint32_t>(uint64_t{whole} * magic >> 32) + whole) >> shift;
        return {static_cast<int>(quotient), static_cast<int>(whole - quotient * value)};
    }

  private:
    uint32_t value;
    uint32_t magic = 0;
    uint32_t shift = 0;
};

/* Takes an index apart, for an array of [outer, middle, inner]. */
class Axes
{
  public:
    struct Place {
        int outer, middle, inner;
    };

    Axes(int middle, int inner) : by_middle(middle), by_inner(inner)
    {
    }

    __device__ Place at(int index) const
    {
        const Split low = by_inner.split(index);
        const Split high = by_middle.split(low.quotient);
        return {high.quotient, high.remainder, low.remainder};
    }

  private:
    Divisor by_middle, by_inner;
};

/* Takes apart an index below `count`, which covers every step that any row could have. */
class Steps
{
  public:
    struct Place {
        bool exists;
        int row, step, column;
        int position; /* in the packed array */
    };

    explicit Steps(stki_gpu_packing given)
        : count(given.longest * given.row_count * given.width), packing(given),
          axes(given.row_count, given.width)
    {
    }

    __device__ Place at(int index) const
    {
        const Axes::Place place = axes.at(index);
        const int position = packing.starts[place.outer] + place.middle;
        return {position < packing.starts[place.outer + 1], packing.rows[place.middle], place.outer,
                place.inner, position};
    }

    int count;

  private:
    stki_gpu_packing packing;
    Axes axes;
};

__device__ inline void put(stki_gpu_target to, int index, float value)
{
    to.numbers[index] = to.accumulate ? to.numbers[index] + value : value;
}

/* A NaN passes, so that it is noticed. */
__device__ inline float rectify(float value)
{
    return value < 0 ? 0 : value;
}

__device__ inline float sigmoid(float value)
{
    return 1 / (1 + expf(-value));
}

#endif
