/* Kernels that take each number by itself. */
#include "kernels/cuda/net/fields.cuh"

namespace
{

/* CUDA allows a kernel 4 kB of arguments. */
constexpr int parcel_words = 960;

struct Parcel {
    uint32_t words[parcel_words];
};

__global__ void unpack(const __grid_constant__ Parcel parcel, int count, uint32_t *target)
{
    for (int index = static_cast<int>(threadIdx.x); index < count; index += block_threads) {
        target[index] = parcel.words[index];
    }
}

/* The draws of lib/base/random.h. */
class Mask
{
  public:
    Mask(const stki_gpu_dropout_key *given, double probability)
        : key(given), threshold(static_cast<uint64_t>(ceil(probability * 0x1p53))),
          kept(static_cast<float>(1 / (1 - probability)))
    {
    }

    __device__ float factor(int row, int index) const
    {
        const uint64_t global_row = key->first_row + static_cast<uint64_t>(row) * key->row_stride;
        const uint64_t row_key = mix(mix(key->key + gamma) ^ global_row);
        const uint64_t draw = mix(row_key + (static_cast<uint64_t>(index) + 1) * gamma);
        return draw >> 11 >= threshold ? kept : 0;
    }

  private:
    static constexpr uint64_t gamma = 0x9e3779b97f4a7c15;

    __device__ static uint64_t mix(uint64_t value)
    {
        value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
        value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
        return value ^ (value >> 31);
    }

    const stki_gpu_dropout_key *key;
    uint64_t threshold;
    float kept;
};

} // namespace

void stki_gpu_send(stki_launcher *on, void *device, const void *host, size_t bytes)
{
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(1);
    config.blockDim = dim3(block_threads);
    config.stream = on->stream;
    Parcel parcel = {};
    for (size_t sent = 0; sent < bytes && on->error == cudaSuccess; sent += sizeof parcel) {
        const size_t size = bytes - sent < sizeof parcel ? bytes - sent : sizeof parcel;
        memcpy(&parcel, static_cast<const char *>(host) + sent, size);
        on->error =
            cudaLaunchKernelEx(&config, unpack, parcel, static_cast<int>(size / sizeof(uint32_t)),
                               static_cast<uint32_t *>(device) + sent / sizeof(uint32_t));
    }
}

void stki_gpu_copy(stki_launcher *on, stki_gpu_block block, const float *from, stki_gpu_target to)
{
    const Divisor by_columns(block.columns);
    each(on, block.rows * block.columns, [=] __device__(int index) {
        const Split at = by_columns.split(index);
        put(to, at.quotient * block.to_stride + at.remainder,
            from[at.quotient * block.from_stride + at.remainder]);
    });
}

void stki_gpu_sum_rows(stki_launcher *on, stki_gpu_block block, const float *from,
                       stki_gpu_target to)
{
    each(on, block.columns, [=] __device__(int column) {
        float sum = 0;
        for (int row = 0; row < block.rows; row++) {
            sum += from[row * block.from_stride + column];
        }
        put(to, column, sum);
    });
}

void stki_gpu_load(stki_launcher *on, int32_t count, const stki_gpu_field *field, float *output)
{
    each(on, count, [=] __device__(int index) { output[index] = number_at<float>(*field, index); });
}

void stki_gpu_add(stki_launcher *on, int32_t count, const float *left, const float *right,
                  bool relu, float *output)
{
    each(on, count, [=] __device__(int index) {
        const float sum = left[index] + right[index];
        output[index] = relu ? rectify(sum) : sum;
    });
}

void stki_gpu_bias_relu(stki_launcher *on, stki_gpu_shape shape, const float *bias, bool relu,
                        float *numbers)
{
    const Axes axes(shape.channels, shape.inner);
    each(on, bias || relu ? count_of(shape) : 0, [=] __device__(int index) {
        const float sum = numbers[index] + (bias ? bias[axes.at(index).middle] : 0);
        numbers[index] = relu ? rectify(sum) : sum;
    });
}

void stki_gpu_activate(stki_launcher *on, stki_gpu_activation kind, int32_t count,
                       const float *input, float *output)
{
    each(on, count, [=] __device__(int index) {
        const float x = input[index];
        output[index] = kind == STKI_GPU_RELU      ? rectify(x)
                        : kind == STKI_GPU_SIGMOID ? sigmoid(x)
                                                   : tanhf(x);
    });
}

void stki_gpu_activate_backward(stki_launcher *on, stki_gpu_activation kind, int32_t count,
                                const float *output, const float *gradient, stki_gpu_target to)
{
    each(on, count, [=] __device__(int index) {
        const float y = output[index];
        const float given = gradient[index];
        put(to, index,
            kind == STKI_GPU_RELU      ? (y > 0 ? given : 0)
            : kind == STKI_GPU_SIGMOID ? given * y * (1 - y)
                                       : given * (1 - y * y));
    });
}

void stki_gpu_dropout(stki_launcher *on, stki_gpu_shape shape, const stki_gpu_dropout_key *key,
                      double probability, const float *from, stki_gpu_target to)
{
    const Mask mask(key, probability);
    const Axes axes(shape.channels, shape.inner);
    each(on, count_of(shape), [=] __device__(int index) {
        const Axes::Place at = axes.at(index);
        put(to, index, from[index] * mask.factor(at.outer, at.inner * shape.channels + at.middle));
    });
}

void stki_gpu_dropout_steps(stki_launcher *on, stki_gpu_packing packing,
                            const stki_gpu_dropout_key *key, double probability, const float *from,
                            stki_gpu_target to)
{
    const Mask mask(key, probability);
    const Steps steps(packing);
    const int width = packing.width;
    each(on, steps.count, [=] __device__(int index) {
        const Steps::Place at = steps.at(index);
        if (at.exists) {
            const int packed = at.position * width + at.column;
            put(to, packed, from[packed] * mask.factor(at.row, at.step * width + at.column));
        }
    });
}
