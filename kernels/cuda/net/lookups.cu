/* Kernels that follow indices: into and out of packed sequences, and along sparse rows. The host
 * has checked the tokens, the columns and the offsets. */
#include "kernels/cuda/net/fields.cuh"

namespace
{

/* Calls visit(column, value) for the entries of a row that have a weight. */
template <typename Visit>
__device__ void follow_row(const stki_gpu_sparse &sparse, int row, Visit visit)
{
    const int64_t end = stored_at<int64_t>(sparse.fields[2], row + 1);
    for (auto entry = stored_at<int64_t>(sparse.fields[2], row); entry < end; entry++) {
        const auto column = stored_at<int32_t>(sparse.fields[1], entry);
        if (column < sparse.columns) {
            visit(column, stored_at<float>(sparse.fields[0], entry));
        }
    }
}

} // namespace

void stki_gpu_load_steps(stki_launcher *on, stki_gpu_packing packing, const stki_gpu_field *field,
                         float *output)
{
    const Steps steps(packing);
    const int width = packing.width;
    each(on, steps.count, [=] __device__(int index) {
        const Steps::Place at = steps.at(index);
        if (at.exists) {
            output[at.position * width + at.column] =
                number_at<float>(*field, at.row * field->row_count + at.step * width + at.column);
        }
    });
}

void stki_gpu_embed(stki_launcher *on, stki_gpu_packing packing, const stki_gpu_field *field,
                    const float *table, int32_t *tokens, float *output)
{
    const Steps steps(packing);
    const int width = packing.width;
    each(on, steps.count, [=] __device__(int index) {
        const Steps::Place at = steps.at(index);
        if (!at.exists) {
            return;
        }
        const int token = number_at<int>(*field, at.row * field->row_count + at.step);
        output[at.position * width + at.column] = table[token * width + at.column];
        if (at.column == 0) {
            tokens[at.position] = token;
        }
    });
}

void stki_gpu_embed_backward(stki_launcher *on, stki_gpu_shape shape, const int32_t *tokens,
                             const float *gradient, bool deterministic, float *table_gradient)
{
    const int width = shape.channels;
    const Divisor by_width(width);
    if (!deterministic) {
        each(on, count_of(shape), [=] __device__(int index) {
            const Split at = by_width.split(index);
            atomicAdd(&table_gradient[tokens[at.quotient] * width + at.remainder], gradient[index]);
        });
        return;
    }
    /* A thread owns one column of some tokens, and looks through all positions for them. */
    const int owners = lesser(shape.outer, block_threads);
    const Divisor by_owners(owners);
    each(on, owners * width, [=] __device__(int index) {
        const Split own = by_width.split(index);
        for (int position = 0; position < shape.outer; position++) {
            const int token = tokens[position];
            if (by_owners.split(token).remainder == own.quotient) {
                table_gradient[token * width + own.remainder] +=
                    gradient[position * width + own.remainder];
            }
        }
    });
}

void stki_gpu_last_step(stki_launcher *on, stki_gpu_packing packing, const float *input,
                        float *output)
{
    const int width = packing.width;
    const Divisor by_width(width);
    each(on, packing.row_count * width, [=] __device__(int index) {
        const Split at = by_width.split(index);
        const int row = packing.rows[at.quotient];
        const int length = packing.lengths[row];
        output[row * width + at.remainder] =
            length > 0 ? input[packing.starts[length - 1] * width + index] : 0;
    });
}

void stki_gpu_last_step_backward(stki_launcher *on, stki_gpu_packing packing, const float *gradient,
                                 stki_gpu_target to)
{
    const Steps steps(packing);
    const int width = packing.width;
    const int32_t *lengths = packing.lengths;
    each(on, steps.count, [=] __device__(int index) {
        const Steps::Place at = steps.at(index);
        if (at.exists) {
            put(to, at.position * width + at.column,
                at.step + 1 == lengths[at.row] ? gradient[at.row * width + at.column] : 0);
        }
    });
}

void stki_gpu_sparse_forward(stki_launcher *on, stki_gpu_sparse sparse, const float *weights,
                             const float *bias, float *output)
{
    const Divisor by_outputs(sparse.outputs);
    each(on, sparse.rows * sparse.outputs, [=] __device__(int index) {
        const Split at = by_outputs.split(index);
        const float *own = weights + at.remainder * sparse.columns;
        float sum = bias ? bias[at.remainder] : 0;
        follow_row(sparse, at.quotient,
                   [&](int column, float value) { sum += value * own[column]; });
        output[index] = sum;
    });
}

void stki_gpu_sparse_backward(stki_launcher *on, stki_gpu_sparse sparse, const float *gradient,
                              bool deterministic, float *weight_gradient)
{
    /* With one thread to an output, no two add to the same weight. */
    const int sharers = deterministic ? 1 : sparse.rows;
    const Divisor by_outputs(sparse.outputs);
    each(on, sharers * sparse.outputs, [=] __device__(int index) {
        const Split at = by_outputs.split(index);
        float *own = weight_gradient + at.remainder * sparse.columns;
        for (int row = at.quotient; row < sparse.rows; row += sharers) {
            const float given = gradient[row * sparse.outputs + at.remainder];
            follow_row(sparse, row,
                       [&](int column, float value) { atomicAdd(&own[column], given * value); });
        }
    });
}
