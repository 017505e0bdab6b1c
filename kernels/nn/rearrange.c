/* Copying and transposing blocks. */
#include "kernels/nn/vector.h"

static void copy(const stki_block_layout *layout, const float *from, float *to, bool accumulate)
{
    const stki_block_layout block = *layout;
    for (int64_t row = 0; row < block.rows; row++) {
        put_run(to + row * block.to_stride, from + row * block.from_stride, block.columns,
                accumulate);
    }
}

static void transpose(const stki_block_layout *layout, const float *from, float *to,
                      bool accumulate)
{
    const stki_block_layout whole = *layout;
    for (int64_t row = 0; row < whole.rows; row += LANES) {
        for (int64_t column = 0; column < whole.columns; column += LANES) {
            stki_block_layout block = {whole.rows - row, whole.columns - column, whole.from_stride,
                                       whole.to_stride};
            transpose_block(block, from + row * whole.from_stride + column,
                            to + column * whole.to_stride + row, accumulate);
        }
    }
}

void STKI_VARIANT(stki_nn_rearrange)(stki_nn_kernels *kernels)
{
    kernels->copy = copy;
    kernels->transpose = transpose;
}
