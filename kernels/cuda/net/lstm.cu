/* The gates of an LSTM step, with a thread for each unit of each row. The input and forget gates
 * peep at the previous cell, and the output gate at the new one. */
#include "kernels/cuda/net/launch.cuh"

namespace
{

struct Gates {
    float input, forget, candidate, output;
};

__device__ Gates load(const float *first, int hidden)
{
    return {first[0], first[hidden], first[2 * hidden], first[3 * hidden]};
}

__device__ void store(float *first, int hidden, Gates gates)
{
    first[0] = gates.input;
    first[hidden] = gates.forget;
    first[2 * hidden] = gates.candidate;
    first[3 * hidden] = gates.output;
}

__device__ Gates peepholes_of(const stki_gpu_lstm &step, int unit)
{
    const float *all = step.peephole;
    return all ? Gates{all[unit], all[step.hidden + unit], 0, all[2 * step.hidden + unit]}
               : Gates{};
}

} // namespace

void stki_gpu_lstm_forward(stki_launcher *on, stki_gpu_lstm step)
{
    const int hidden = step.hidden;
    const Divisor by_hidden(hidden);
    each(on, step.rows * hidden, [=] __device__(int index) {
        const Split at = by_hidden.split(index);
        float *gates = step.gates + at.quotient * STKI_GPU_GATES * hidden + at.remainder;
        const Gates z = load(gates, hidden);
        const Gates bias = load(step.bias + at.remainder, hidden);
        const Gates peep = peepholes_of(step, at.remainder);
        const float previous = step.previous_cell ? step.previous_cell[index] : 0;
        const float i = sigmoid(z.input + bias.input + peep.input * previous);
        const float f = sigmoid(z.forget + bias.forget + peep.forget * previous);
        const float g = tanhf(z.candidate + bias.candidate);
        const float cell = i * g + f * previous;
        const float o = sigmoid(z.output + bias.output + peep.output * cell);
        store(gates, hidden, {i, f, g, o});
        step.cell[index] = cell;
        step.output[index] = o * tanhf(cell);
    });
}

void stki_gpu_lstm_backward(stki_launcher *on, stki_gpu_lstm step, const float *gradient,
                            float *cell_gradient, float *sums, float *shifted)
{
    const int hidden = step.hidden;
    const Divisor by_hidden(hidden);
    each(on, step.rows * hidden, [=] __device__(int index) {
        const Split at = by_hidden.split(index);
        float *gates = step.gates + at.quotient * STKI_GPU_GATES * hidden + at.remainder;
        float *own_sums = sums + at.quotient * STKI_GPU_LSTM_SUMS * hidden + at.remainder;
        /* All loads come before any store, so that they overlap. */
        float before[STKI_GPU_LSTM_SUMS];
        for (int term = 0; term < STKI_GPU_LSTM_SUMS; term++) {
            before[term] = own_sums[term * hidden];
        }
        const auto [i, f, g, o] = load(gates, hidden);
        const Gates peep = peepholes_of(step, at.remainder);
        const float previous = step.previous_cell ? step.previous_cell[index] : 0;
        const float previous_output = step.previous_output ? step.previous_output[index] : 0;
        const float cell = step.cell[index];
        const float squashed = tanhf(cell);
        const float dh = gradient[index];
        const float dz_o = dh * squashed * o * (1 - o);
        const float dc =
            cell_gradient[index] + dh * o * (1 - squashed * squashed) + dz_o * peep.output;
        const float dz_i = dc * g * i * (1 - i);
        const float dz_f = dc * previous * f * (1 - f);
        const float dz_g = dc * i * (1 - g * g);
        const float terms[STKI_GPU_LSTM_SUMS] = {
            dz_i, dz_f, dz_g, dz_o, dz_i * previous, dz_f * previous, dz_o * cell};
        for (int term = 0; term < STKI_GPU_LSTM_SUMS; term++) {
            own_sums[term * hidden] = before[term] + terms[term];
        }
        store(gates, hidden, {dz_i, dz_f, dz_g, dz_o});
        cell_gradient[index] = dc * f + dz_i * peep.input + dz_f * peep.forget;
        shifted[index] = previous_output;
    });
}
