/* Matrix products with AVX-512. Unlike a BLAS, this reads an im2col tile where it lies, takes
 * weights that were packed once for many products, and applies bias and ReLU in registers. */
#include "kernels/nn/vector.h"

enum {
    MOST_VECTORS = STKI_PANEL / LANES,
    /* With either count, the sums, one row of the panel and a factor fit in the 32 registers. */
    WIDE_ROWS = 6,
    NARROW_ROWS = 8,
    /* Rows this far apart compete for a few sets of the cache. */
    CROWDED_COLUMN_STRIDE = 128,
    CROWDED_ROW_STRIDE = 2048
};

/* All rows, one panel of columns, and a part of the depth. */
typedef struct strip {
    int64_t rows;
    int64_t columns;
    int64_t depth;
    const float *left;
    int64_t row_step;
    int64_t depth_step;
    const float *right;
    int64_t right_stride;
    float *out;
    int64_t out_stride;
    const float *bias;
    bool accumulate;
    bool relu;
} strip;

INLINE void finish_row(const strip *part, const floats *sums, float *out, int vectors)
{
    UNROLL
    for (int64_t vector = 0; vector < vectors; vector++) {
        int64_t count = vector + 1 < vectors ? LANES : part->columns - vector * LANES;
        floats sum = sums[vector];
        if (part->accumulate) {
            sum += load(out + vector * LANES, count);
        }
        if (part->bias) {
            sum += load(part->bias + vector * LANES, count);
        }
        store(out + vector * LANES, part->relu ? relu_of(sum) : sum, count);
    }
}

/* Rows past the end repeat the last one, and are not stored. */
INLINE void multiply_rows(const strip *part, int64_t first, int rows, int vectors)
{
    const int64_t present = part->rows - first;
    const float *left[NARROW_ROWS];
    floats sums[NARROW_ROWS][MOST_VECTORS];
    UNROLL
    for (int row = 0; row < rows; row++) {
        int64_t index = first + stki_min(row, present - 1);
        left[row] = part->left + index * part->row_step;
        UNROLL
        for (int64_t vector = 0; vector < vectors; vector++) {
            sums[row][vector] = (floats){0};
            __builtin_prefetch(part->out + index * part->out_stride + vector * LANES, 1);
        }
    }
    const int64_t depth_step = part->depth_step;
    const int64_t right_stride = part->right_stride;
    const int64_t end = part->depth * depth_step;
    const float *right = part->right;
    for (int64_t offset = 0; offset != end; offset += depth_step, right += right_stride) {
        floats panel[MOST_VECTORS];
        UNROLL
        for (int64_t vector = 0; vector < vectors; vector++) {
            panel[vector] = load(right + vector * LANES, LANES);
        }
        UNROLL
        for (int row = 0; row < rows; row++) {
            floats factor = splat(left[row][offset]);
            UNROLL
            for (int vector = 0; vector < vectors; vector++) {
                sums[row][vector] = _mm512_fmadd_ps(factor, panel[vector], sums[row][vector]);
            }
        }
    }
    UNROLL
    for (int row = 0; row < rows; row++) {
        if (row < present) {
            finish_row(part, sums[row], part->out + (first + row) * part->out_stride, vectors);
        }
    }
}

INLINE void multiply_strip_of(const strip *part, int rows, int vectors)
{
    int64_t first = 0;
    for (; first + rows / 2 < part->rows; first += rows) {
        multiply_rows(part, first, rows, vectors);
    }
    if (first < part->rows) {
        multiply_rows(part, first, rows / 2, vectors);
    }
}

__attribute__((noinline)) static void multiply_strip(const strip *part)
{
    switch (stki_whole_lines(part->columns) / LANES) {
    case 1:
        multiply_strip_of(part, NARROW_ROWS, 1);
        break;
    case 2:
        multiply_strip_of(part, NARROW_ROWS, 2);
        break;
    case 3:
        multiply_strip_of(part, NARROW_ROWS, 3);
        break;
    default:
        multiply_strip_of(part, WIDE_ROWS, MOST_VECTORS);
    }
}

static void take_left(const stki_product *product, int64_t first, strip *part, float *workspace)
{
    const stki_matrix *left = &product->left;
    bool transposed = left->transposed;
    int64_t stride = left->stride;
    part->left = left->data + first * (transposed ? stride : 1);
    if (transposed ? stride % CROWDED_COLUMN_STRIDE == 0
                   : stride % CROWDED_ROW_STRIDE == 0 && product->columns > STKI_PANEL) {
        int64_t lines = transposed ? part->depth : part->rows;
        int64_t length = transposed ? part->rows : part->depth;
        stride = stki_odd_lines(length);
        for (int64_t line = 0; line < lines; line++) {
            put_run(workspace + line * stride, part->left + line * left->stride, length, false);
        }
        part->left = workspace;
    }
    part->row_step = transposed ? 1 : stride;
    part->depth_step = transposed ? stride : 1;
}

static void pack_transposed(const float *from, int64_t stride, const strip *part, float *panel)
{
    for (int64_t column = 0; column < part->columns; column += LANES) {
        for (int64_t step = 0; step < part->depth; step += LANES) {
            stki_block_layout block = {part->columns - column, part->depth - step, stride,
                                       part->right_stride};
            transpose_block(block, from + column * stride + step,
                            panel + step * part->right_stride + column, false);
        }
    }
}

/* The strip reads whole vectors, so a panel is copied if its rows end within one; and if they lie
 * apart, since the copy then stays in the cache. */
static void take_right(const stki_matrix *right, int64_t first, int64_t column, strip *part,
                       float *workspace)
{
    part->right_stride = right->stride;
    if (right->panel_size) {
        part->right = right->data + column / STKI_PANEL * right->panel_size + first * right->stride;
        return;
    }
    int64_t width = stki_whole_lines(part->columns);
    if (!right->transposed && width == part->columns && width == right->stride) {
        part->right = right->data + first * right->stride + column;
        return;
    }
    part->right = workspace;
    part->right_stride = width;
    if (right->transposed) {
        pack_transposed(right->data + column * right->stride + first, right->stride, part,
                        workspace);
        return;
    }
    for (int64_t step = 0; step < part->depth; step++) {
        const float *row = right->data + (first + step) * right->stride + column;
        for (int64_t lane = 0; lane < width; lane += LANES) {
            store(workspace + step * width + lane, load(row + lane, part->columns - lane), LANES);
        }
    }
}

void stki_multiply_avx512(const stki_product *product, float *workspace)
{
    int64_t most_depth = stki_even_part(product->depth, STKI_PRODUCT_SIDE, LANES);
    for (int64_t first = 0; first < product->depth; first += most_depth) {
        bool last = first + most_depth >= product->depth;
        strip part = {
            .rows = product->rows,
            .depth = stki_min(most_depth, product->depth - first),
            .out_stride = product->out_stride,
            .accumulate = product->accumulate || first > 0,
            .relu = product->relu && last,
        };
        take_left(product, first, &part, workspace + STKI_PRODUCT_SIDE * STKI_PANEL);
        for (int64_t column = 0; column < product->columns; column += STKI_PANEL) {
            part.columns = stki_min(STKI_PANEL, product->columns - column);
            part.out = product->out + column;
            part.bias = product->bias && last ? product->bias + column : NULL;
            take_right(&product->right, first, column, &part, workspace);
            multiply_strip(&part);
        }
    }
}
