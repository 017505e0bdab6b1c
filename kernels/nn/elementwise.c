/* Activations, sums and biases. */
#include "kernels/nn/vector.h"

static void add(const float *left, const float *right, float *out, int64_t count, bool relu)
{
    for (int64_t index = 0; index < count; index += LANES) {
        floats sum = load(left + index, count - index) + load(right + index, count - index);
        store(out + index, relu ? relu_of(sum) : sum, count - index);
    }
}

static void finish_product(const stki_product *product)
{
    const int64_t columns = product->columns;
    const float *bias = product->bias;
    const bool relu = product->relu;
    for (int64_t row = 0; row < product->rows; row++) {
        float *out = product->out + row * product->out_stride;
        for (int64_t column = 0; column < columns; column += LANES) {
            floats sum = load(out + column, columns - column);
            if (bias) {
                sum += load(bias + column, columns - column);
            }
            store(out + column, relu ? relu_of(sum) : sum, columns - column);
        }
    }
}

static void activate(stki_activation kind, const float *input, float *output, int64_t count)
{
    for (int64_t index = 0; index < count; index += LANES) {
        floats x = load(input + index, count - index);
        floats y = kind == STKI_ACTIVATE_RELU      ? relu_of(x)
                   : kind == STKI_ACTIVATE_SIGMOID ? sigmoid_of(x)
                                                   : tanh_of(x);
        store(output + index, y, count - index);
    }
}

static void activate_backward(stki_activation kind, const float *output, const float *gradient,
                              float *input_gradient, int64_t count, bool accumulate)
{
    for (int64_t index = 0; index < count; index += LANES) {
        floats y = load(output + index, count - index);
        floats dy = load(gradient + index, count - index);
        floats dx = kind == STKI_ACTIVATE_RELU      ? choose(y > 0, dy, (floats){0})
                    : kind == STKI_ACTIVATE_SIGMOID ? dy * y * (1 - y)
                                                    : dy * (1 - y * y);
        put(input_gradient + index, dx, count - index, accumulate);
    }
}

static void mask_and_sum(const float *relu_output, float *gradient, int64_t pixels,
                         int64_t channels, float *sums)
{
    if (sums) {
        zero_run(sums, channels);
    }
    for (int64_t start = 0; start < pixels * channels; start += channels) {
        for (int64_t channel = 0; channel < channels; channel += LANES) {
            int64_t count = channels - channel;
            floats dy = load(gradient + start + channel, count);
            if (relu_output) {
                dy = choose(load(relu_output + start + channel, count) > 0, dy, (floats){0});
                store(gradient + start + channel, dy, count);
            }
            if (sums) {
                put(sums + channel, dy, count, true);
            }
        }
    }
}

void STKI_VARIANT(stki_nn_elementwise)(stki_nn_kernels *kernels)
{
    kernels->add = add;
    kernels->finish_product = finish_product;
    kernels->activate = activate;
    kernels->activate_backward = activate_backward;
    kernels->mask_and_sum = mask_and_sum;
}
