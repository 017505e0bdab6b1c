/* Kernels over windows of pixels or of channels. Each backward pass gathers, so none needs atomic
 * additions. */
#include "kernels/cuda/net/launch.cuh"

namespace
{

int inputs_of(const stki_gpu_window &window)
{
    return window.planes * window.in_height * window.in_width;
}

int outputs_of(const stki_gpu_window &window)
{
    return window.planes * window.out_height * window.out_width;
}

/* An average's divisor counts the padding, but not what hangs over beyond it. */
__device__ float share_of(const stki_gpu_window &window, int top, int left)
{
    const int rows = lesser(window.height, window.in_height + window.padding - top);
    const int columns = lesser(window.width, window.in_width + window.padding - left);
    return 1 / static_cast<float>(rows * columns);
}

struct Range {
    int first;
    int end;
};

/* The windows of `size` that cover a place in the padded input. */
__device__ Range covering(const Divisor &by_stride, int padded, int size, int windows)
{
    return {padded < size ? 0 : by_stride.split(padded - size).quotient + 1,
            lesser(by_stride.split(padded).quotient + 1, windows)};
}

/* The sum over the channels around one, of the numbers or of their squares. */
__device__ float sum_around(const stki_gpu_lrn &lrn, const float *centre, int channel, bool squared)
{
    const int last = lesser(lrn.size / 2, lrn.shape.channels - 1 - channel);
    float sum = 0;
    for (int tap = -lesser(lrn.size / 2, channel); tap <= last; tap++) {
        const float value = centre[tap * lrn.shape.inner];
        sum += squared ? value * value : value;
    }
    return sum;
}

__device__ float scale_at(const stki_gpu_lrn &lrn, const float *centre, int channel)
{
    return lrn.k +
           lrn.alpha / static_cast<float>(lrn.size) * sum_around(lrn, centre, channel, true);
}

__device__ float factor_of(const stki_gpu_lrn &lrn, float scale)
{
    return lrn.beta == 0.75F ? 1 / sqrtf(scale * sqrtf(scale)) : expf(-lrn.beta * logf(scale));
}

} // namespace

void stki_gpu_im2col(stki_launcher *on, stki_gpu_window window, const float *input, float *columns)
{
    const Axes pixels(window.out_height, window.out_width);
    const Axes taps(window.height, window.width);
    each(on, outputs_of(window) * window.height * window.width, [=] __device__(int index) {
        const Axes::Place pixel = pixels.at(index);
        const Axes::Place tap = taps.at(pixel.outer);
        const int y = pixel.middle * window.stride - window.padding + tap.middle * window.dilation;
        const int x = pixel.inner * window.stride - window.padding + tap.inner * window.dilation;
        const bool inside = y >= 0 && y < window.in_height && x >= 0 && x < window.in_width;
        columns[index] =
            inside ? input[(tap.outer * window.in_height + y) * window.in_width + x] : 0;
    });
}

void stki_gpu_col2im(stki_launcher *on, stki_gpu_window window, const float *columns,
                     stki_gpu_target to)
{
    const Axes pixels(window.in_height, window.in_width);
    const Divisor by_stride(window.stride);
    each(on, inputs_of(window), [=] __device__(int index) {
        const Axes::Place at = pixels.at(index);
        /* The window that has the pixel at a tap, or -1. */
        const auto window_with = [&](int place, int tap, int windows) {
            const int start = place + window.padding - tap * window.dilation;
            const Split found = by_stride.split(greater(start, 0));
            return start >= 0 && found.remainder == 0 && found.quotient < windows ? found.quotient
                                                                                  : -1;
        };
        float sum = 0;
        for (int row = 0; row < window.height; row++) {
            const int y = window_with(at.middle, row, window.out_height);
            for (int column = 0; y >= 0 && column < window.width; column++) {
                const int x = window_with(at.inner, column, window.out_width);
                const int tap = (at.outer * window.height + row) * window.width + column;
                sum += x >= 0 ? columns[(tap * window.out_height + y) * window.out_width + x] : 0;
            }
        }
        put(to, index, sum);
    });
}

void stki_gpu_pool(stki_launcher *on, stki_gpu_window window, const float *input, float *output,
                   uint16_t *winners)
{
    const Axes pixels(window.out_height, window.out_width);
    each(on, outputs_of(window), [=] __device__(int index) {
        const Axes::Place at = pixels.at(index);
        const float *plane = input + at.outer * window.in_height * window.in_width;
        const int top = at.middle * window.stride - window.padding;
        const int left = at.inner * window.stride - window.padding;
        const int bottom = lesser(top + window.height, window.in_height);
        const int right = lesser(left + window.width, window.in_width);
        float result = 0;
        int winner = -1;
        for (int y = greater(top, 0); y < bottom; y++) {
            for (int x = greater(left, 0); x < right; x++) {
                const float value = plane[y * window.in_width + x];
                if (!winners) {
                    result += value;
                } else if (winner < 0 || value > result || value != value) {
                    result = value;
                    winner = (y - top) * window.width + x - left;
                }
            }
        }
        output[index] = winners ? result : result * share_of(window, top, left);
        if (winners) {
            winners[index] = static_cast<uint16_t>(winner);
        }
    });
}

void stki_gpu_pool_backward(stki_launcher *on, stki_gpu_window window, const uint16_t *winners,
                            const float *gradient, stki_gpu_target to)
{
    const Axes pixels(window.in_height, window.in_width);
    const Divisor by_stride(window.stride);
    each(on, inputs_of(window), [=] __device__(int index) {
        const Axes::Place at = pixels.at(index);
        const Range rows =
            covering(by_stride, at.middle + window.padding, window.height, window.out_height);
        const Range columns =
            covering(by_stride, at.inner + window.padding, window.width, window.out_width);
        float sum = 0;
        for (int y = rows.first; y < rows.end; y++) {
            for (int x = columns.first; x < columns.end; x++) {
                const int from = (at.outer * window.out_height + y) * window.out_width + x;
                const int top = y * window.stride - window.padding;
                const int left = x * window.stride - window.padding;
                if (!winners) {
                    sum += gradient[from] * share_of(window, top, left);
                } else if (winners[from] == (at.middle - top) * window.width + at.inner - left) {
                    sum += gradient[from];
                }
            }
        }
        put(to, index, sum);
    });
}

void stki_gpu_lrn_forward(stki_launcher *on, stki_gpu_lrn lrn, const float *input, float *output)
{
    const Axes axes(lrn.shape.channels, lrn.shape.inner);
    each(on, count_of(lrn.shape), [=] __device__(int index) {
        output[index] =
            input[index] * factor_of(lrn, scale_at(lrn, input + index, axes.at(index).middle));
    });
}

void stki_gpu_lrn_backward(stki_launcher *on, stki_gpu_lrn lrn, const float *input, float *gradient,
                           float *scratch, stki_gpu_target to)
{
    const Axes axes(lrn.shape.channels, lrn.shape.inner);
    each(on, count_of(lrn.shape), [=] __device__(int index) {
        const float scale = scale_at(lrn, input + index, axes.at(index).middle);
        const float direct = gradient[index] * factor_of(lrn, scale);
        scratch[index] = direct * input[index] / scale;
        gradient[index] = direct;
    });
    const float slope = 2 * lrn.alpha * lrn.beta / static_cast<float>(lrn.size);
    each(on, count_of(lrn.shape), [=] __device__(int index) {
        const float ratios = sum_around(lrn, scratch + index, axes.at(index).middle, false);
        put(to, index, gradient[index] - slope * input[index] * ratios);
    });
}
