/* The gates of an LSTM step. The input and forget gates peep at the previous cell, and the output
 * gate at the new one. */
#include "kernels/nn/vector.h"

enum {
    INPUT_GATE,
    FORGET_GATE,
    CANDIDATE,
    OUTPUT_GATE
};

typedef struct peepholes {
    floats input, forget, output;
} peepholes;

INLINE peepholes peepholes_at(const stki_lstm_step *step, int64_t unit)
{
    if (!step->peephole) {
        return (peepholes){{0}, {0}, {0}};
    }
    const float *first = step->peephole + unit;
    int64_t count = step->units - unit;
    return (peepholes){load(first, count), load(first + step->hidden, count),
                       load(first + 2 * step->hidden, count)};
}

INLINE floats previous_cell_at(const stki_lstm_step *step, int64_t index, int64_t count)
{
    return step->previous_cell ? load(step->previous_cell + index, count) : (floats){0};
}

static void forward(const stki_lstm_step *given, float *output)
{
    const stki_lstm_step step = *given;
    const int64_t hidden = step.hidden;
    for (int64_t row = 0; row < step.rows; row++) {
        for (int64_t unit = 0; unit < step.units; unit += LANES) {
            int64_t count = step.units - unit;
            int64_t index = row * hidden + unit;
            float *gates = step.gates + row * STKI_LSTM_GATES * hidden + unit;
            peepholes peep = peepholes_at(&step, unit);
            floats previous = previous_cell_at(&step, index, count);
            floats i = sigmoid_of(load(gates + INPUT_GATE * hidden, count) + peep.input * previous);
            floats f =
                sigmoid_of(load(gates + FORGET_GATE * hidden, count) + peep.forget * previous);
            floats g = tanh_of(load(gates + CANDIDATE * hidden, count));
            store(gates + INPUT_GATE * hidden, i, count);
            store(gates + FORGET_GATE * hidden, f, count);
            store(gates + CANDIDATE * hidden, g, count);
            store(step.cell + index, i * g + f * previous, count);
        }
        /* A loop of its own halves the chain of dependent instructions, so that more overlap. */
        for (int64_t unit = 0; unit < step.units; unit += LANES) {
            int64_t count = step.units - unit;
            int64_t index = row * hidden + unit;
            float *gate = step.gates + (row * STKI_LSTM_GATES + OUTPUT_GATE) * hidden + unit;
            floats cell = load(step.cell + index, count);
            floats o = sigmoid_of(load(gate, count) + peepholes_at(&step, unit).output * cell);
            store(gate, o, count);
            store(output + index, o * tanh_of(cell), count);
        }
    }
}

static void backward(const stki_lstm_step *given, const float *output_gradient,
                     float *cell_gradient, float *sums)
{
    const stki_lstm_step step = *given;
    const int64_t hidden = step.hidden;
    for (int64_t row = 0; row < step.rows; row++) {
        for (int64_t unit = 0; unit < step.units; unit += LANES) {
            int64_t count = step.units - unit;
            int64_t index = row * hidden + unit;
            float *gates = step.gates + row * STKI_LSTM_GATES * hidden + unit;
            peepholes peep = peepholes_at(&step, unit);
            floats previous = previous_cell_at(&step, index, count);
            floats i = load(gates + INPUT_GATE * hidden, count);
            floats f = load(gates + FORGET_GATE * hidden, count);
            floats g = load(gates + CANDIDATE * hidden, count);
            floats o = load(gates + OUTPUT_GATE * hidden, count);
            floats cell = load(step.cell + index, count);
            floats squashed = tanh_of(cell);
            floats dh = load(output_gradient + index, count);
            floats dz_o = dh * squashed * o * (1 - o);
            floats dc = load(cell_gradient + index, count) + dh * o * (1 - squashed * squashed) +
                        dz_o * peep.output;
            floats dz_i = dc * g * i * (1 - i);
            floats dz_f = dc * previous * f * (1 - f);
            floats dz_g = dc * i * (1 - g * g);
            store(cell_gradient + index, dc * f + dz_i * peep.input + dz_f * peep.forget, count);
            const floats terms[STKI_LSTM_SUMS] = {
                dz_i, dz_f, dz_g, dz_o, dz_i * previous, dz_f * previous, dz_o * cell};
            UNROLL
            for (int term = 0; term < STKI_LSTM_SUMS; term++) {
                put(sums + term * hidden + unit, terms[term], count, true);
                if (term < STKI_LSTM_GATES) {
                    store(gates + term * hidden, terms[term], count);
                }
            }
        }
    }
}

void STKI_VARIANT(stki_nn_lstm)(stki_nn_kernels *kernels)
{
    kernels->lstm = forward;
    kernels->lstm_backward = backward;
}
