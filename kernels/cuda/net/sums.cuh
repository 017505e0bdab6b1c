/* Two sums over each channel, in a fixed order. One kernel sums parts, and another joins them in
 * double. Neighbouring threads read neighbouring numbers in both arrangements. */
#ifndef STOKER_KERNELS_CUDA_NET_SUMS_CUH
#define STOKER_KERNELS_CUDA_NET_SUMS_CUH

#include "kernels/cuda/net/launch.cuh"

template <typename Number> struct Pair {
    Number first;
    Number second;

    __device__ void add(Pair other)
    {
        first += other.first;
        second += other.second;
    }
};

inline int parts_of(stki_gpu_shape shape)
{
    constexpr int thread_numbers = 16;
    constexpr int most_row_parts = 64;
    constexpr int enough_warps = 8192;
    if (shape.inner == 1) {
        return lesser(divide_up(shape.outer, thread_numbers), most_row_parts);
    }
    return lesser(divide_up(int64_t{shape.outer} * shape.inner, warp_lanes * thread_numbers),
                  divide_up(enough_warps, shape.channels));
}

/* For vectors and steps, a thread takes every so many rows of one channel. */
template <typename Term> struct SumColumns {
    Term term;
    stki_gpu_shape shape;
    int parts;
    Pair<double> *partials;

    __device__ void operator()(int index) const
    {
        const int channel = index % shape.channels;
        decltype(term(0, 0)) sum = {};
        for (int64_t row = index / shape.channels; row < shape.outer; row += parts) {
            sum.add(term(static_cast<int>(row) * shape.channels + channel, channel));
        }
        partials[index] = {sum.first, sum.second};
    }
};

template <typename Finish> struct JoinColumns {
    Finish finish;
    int channels;
    int parts;
    const Pair<double> *partials;

    __device__ void operator()(int channel) const
    {
        Pair<double> sum = {};
        for (int part = 0; part < parts; part++) {
            sum.add(partials[int64_t{part} * channels + channel]);
        }
        finish(channel, sum);
    }
};

/* For images, a warp takes every so many runs of one channel's pixels. */
template <typename Term> struct SumPlanes {
    Term term;
    stki_gpu_shape shape;
    Divisor by_inner;
    int parts;
    Pair<double> *partials;

    __device__ void operator()(int index, int lane) const
    {
        const int channel = index / parts;
        const auto pixels = static_cast<unsigned>(shape.outer * shape.inner);
        decltype(term(0, 0)) sum = {};
        for (unsigned at = index % parts * warp_lanes + lane; at < pixels;
             at += parts * warp_lanes) {
            const Split pixel = by_inner.split(static_cast<int>(at));
            const int plane = pixel.quotient * shape.channels + channel;
            sum.add(term(plane * shape.inner + pixel.remainder, channel));
        }
        const Pair<double> total = {warp_sum(sum.first), warp_sum(sum.second)};
        if (lane == 0) {
            partials[index] = total;
        }
    }
};

template <typename Finish> struct JoinPlanes {
    Finish finish;
    int parts;
    const Pair<double> *partials;

    __device__ void operator()(int channel, int lane) const
    {
        Pair<double> sum = {};
        for (int part = lane; part < parts; part += warp_lanes) {
            sum.add(partials[channel * parts + part]);
        }
        sum = {warp_sum(sum.first), warp_sum(sum.second)};
        if (lane == 0) {
            finish(channel, sum);
        }
    }
};

/* Calls term(index, channel) once for each number, then finish(channel, sums) for each channel. */
template <typename Term, typename Finish>
void sum_channels(stki_launcher *on, stki_gpu_shape shape, void *scratch, const Term &term,
                  const Finish &finish)
{
    auto *partials = static_cast<Pair<double> *>(scratch);
    const int parts = parts_of(shape);
    if (shape.inner == 1) {
        each(on, shape.channels * parts, SumColumns<Term>{term, shape, parts, partials});
        each(on, shape.channels, JoinColumns<Finish>{finish, shape.channels, parts, partials});
    } else {
        each_warp(on, shape.channels * parts,
                  SumPlanes<Term>{term, shape, Divisor(shape.inner), parts, partials});
        each_warp(on, shape.channels, JoinPlanes<Finish>{finish, parts, partials});
    }
}

#endif
