/* Kernels that sum over each channel: a bias's gradient, and batch normalisation. */
#include "kernels/cuda/net/sums.cuh"

namespace
{

struct Saved {
    float mean;
    float inverse_deviation;
    /* Of the backward pass: the means of the gradient, and of it times the normalised input. */
    float drift;
    float slope;
};
static_assert(sizeof(Saved) == STKI_GPU_NORM_SAVED * sizeof(float));

__device__ Saved &saved_of(const stki_gpu_norm &norm, int channel)
{
    return reinterpret_cast<Saved *>(norm.saved)[channel];
}

__device__ void save(const stki_gpu_norm &norm, int channel, double mean, double variance)
{
    saved_of(norm, channel) = {static_cast<float>(mean),
                               static_cast<float>(1 / sqrt(variance + norm.epsilon)), 0, 0};
}

__device__ void approach(float &running, double value, double momentum)
{
    running += static_cast<float>(momentum * (value - running));
}

__device__ float masked(const float *rectified, float *gradient, int index)
{
    float value = gradient[index];
    if (rectified) {
        value = rectified[index] > 0 ? value : 0;
        gradient[index] = value;
    }
    return value;
}

} // namespace

int64_t stki_gpu_sum_bytes(stki_gpu_shape shape)
{
    return int64_t{shape.channels} * parts_of(shape) * static_cast<int64_t>(sizeof(Pair<double>));
}

void stki_gpu_bias_backward(stki_launcher *on, stki_gpu_shape shape, const float *rectified,
                            float *gradient, void *scratch, stki_gpu_target to)
{
    sum_channels(
        on, shape, scratch,
        [=] __device__(int index, int) {
            return Pair<float>{masked(rectified, gradient, index), 0};
        },
        [=] __device__(int channel, Pair<double> sums) {
            put(to, channel, static_cast<float>(sums.first));
        });
}

void stki_gpu_norm_forward(stki_launcher *on, stki_gpu_norm norm, void *scratch)
{
    const double pixels = static_cast<double>(norm.shape.outer) * norm.shape.inner;
    const double unbias = pixels > 1 ? pixels / (pixels - 1) : 1;
    if (norm.training) {
        /* Differences from the first pixel lose nothing when the mean dwarfs the spread. */
        sum_channels(
            on, norm.shape, scratch,
            [=] __device__(int index, int channel) {
                const double offset = norm.input[index] - norm.input[channel * norm.shape.inner];
                return Pair<double>{offset, offset * offset};
            },
            [=] __device__(int channel, Pair<double> sums) {
                const double offset = sums.first / pixels;
                const double mean = norm.input[channel * norm.shape.inner] + offset;
                const double variance = sums.second / pixels - offset * offset;
                save(norm, channel, mean, variance);
                approach(norm.running_mean[channel], mean, norm.momentum);
                approach(norm.running_variance[channel], variance * unbias, norm.momentum);
            });
    } else {
        each(on, norm.shape.channels, [=] __device__(int channel) {
            save(norm, channel, norm.running_mean[channel], norm.running_variance[channel]);
        });
    }
    const Axes axes(norm.shape.channels, norm.shape.inner);
    each(on, count_of(norm.shape), [=] __device__(int index) {
        const int channel = axes.at(index).middle;
        const Saved &saved = saved_of(norm, channel);
        const float scale = saved.inverse_deviation * norm.weight[channel];
        const float value = (norm.input[index] - saved.mean) * scale + norm.bias[channel];
        norm.output[index] = norm.relu ? rectify(value) : value;
    });
}

void stki_gpu_norm_backward(stki_launcher *on, stki_gpu_norm norm, float *gradient, void *scratch,
                            stki_gpu_target to_weight, stki_gpu_target to_bias,
                            stki_gpu_target to_input)
{
    const double pixels = static_cast<double>(norm.shape.outer) * norm.shape.inner;
    sum_channels(
        on, norm.shape, scratch,
        [=] __device__(int index, int channel) {
            const float centred = norm.input[index] - saved_of(norm, channel).mean;
            const float value = masked(norm.relu ? norm.output : nullptr, gradient, index);
            return Pair<float>{value, value * centred};
        },
        [=] __device__(int channel, Pair<double> sums) {
            Saved &saved = saved_of(norm, channel);
            const double weight = sums.second * saved.inverse_deviation;
            put(to_bias, channel, static_cast<float>(sums.first));
            put(to_weight, channel, static_cast<float>(weight));
            saved.drift = static_cast<float>(sums.first / pixels);
            saved.slope = static_cast<float>(weight / pixels);
        });
    const Axes axes(norm.shape.channels, norm.shape.inner);
    each(on, to_input.numbers ? count_of(norm.shape) : 0, [=] __device__(int index) {
        const int channel = axes.at(index).middle;
        const Saved &saved = saved_of(norm, channel);
        const float normalised = (norm.input[index] - saved.mean) * saved.inverse_deviation;
        put(to_input, index,
            (gradient[index] - saved.drift - normalised * saved.slope) *
                (saved.inverse_deviation * norm.weight[channel]));
    });
}
