/* im2col and col2im. Padding exists only as the zeros that im2col writes into its tile. */
#include "kernels/nn/vector.h"

/* The output pixels of one image row, and a piece of their windows that is contiguous in the input:
 * a row of taps, or one tap if there are gaps between them. */
typedef struct sweep {
    int64_t pixels;
    int64_t row_offset; /* of the input row, in the images; -1 if it is padding */
    int64_t x;          /* of the first pixel's first tap */
    int64_t from, to;   /* the part of the piece that lies in the tile */
} sweep;

INLINE void move(float *columns, float *images, int64_t count, bool gather)
{
    if (gather) {
        put_run(columns, images, count, false);
    } else {
        put_run(images, columns, count, true);
    }
}

INLINE void move_sweep(const stki_window *window, sweep part, float *images, float *columns,
                       int64_t stride, bool gather)
{
    const int64_t channels = window->channels;
    const int64_t pixel_stride = window->pixel_stride;
    const int64_t step = window->stride;
    const int64_t width = part.row_offset < 0 ? 0 : window->in_width;
    for (int64_t pixel = 0; pixel < part.pixels; pixel++, part.x += step, columns += stride) {
        int64_t first = -part.x * channels;
        int64_t end = (width - part.x) * channels;
        int64_t offset = part.row_offset + part.x * pixel_stride;
        if (first <= part.from && end >= part.to) {
            move(columns, images + (offset + part.from), part.to - part.from, gather);
            continue;
        }
        first = stki_max(first, part.from);
        end = stki_min(end, part.to);
        if (gather) {
            zero_run(columns, part.to - part.from);
        }
        if (first < end) {
            move(columns + (first - part.from), images + (offset + first), end - first, gather);
        }
    }
}

INLINE void move_tile(const stki_window *window, const stki_tile *tile, float *images,
                      float *columns, bool gather)
{
    bool whole_rows = window->dilation == 1 && window->pixel_stride == window->channels;
    int64_t pieces_in_row = whole_rows ? 1 : window->width;
    int64_t piece_size = window->channels * (whole_rows ? window->width : 1);
    int64_t first_piece = tile->first_column / piece_size;
    int64_t end_column = tile->first_column + tile->columns;
    int64_t x = tile->first_row % window->out_width;
    int64_t y = tile->first_row / window->out_width % window->out_height;
    int64_t image = tile->first_row / window->out_width / window->out_height;
    for (int64_t done = 0; done < tile->rows;) {
        int64_t pixels = stki_min(window->out_width - x, tile->rows - done);
        int64_t tap_y = first_piece / pieces_in_row;
        int64_t tap_x = first_piece % pieces_in_row;
        for (int64_t start = first_piece * piece_size; start < end_column; start += piece_size) {
            int64_t in_y = y * window->stride - window->padding + tap_y * window->dilation;
            int64_t row = (image * window->in_height + in_y) * window->in_width;
            sweep part = {
                .pixels = pixels,
                .row_offset =
                    in_y >= 0 && in_y < window->in_height ? row * window->pixel_stride : -1,
                .x = x * window->stride - window->padding + tap_x * window->dilation,
                .from = stki_max(tile->first_column - start, 0),
                .to = stki_min(end_column - start, piece_size),
            };
            int64_t column = start + part.from - tile->first_column;
            move_sweep(window, part, images, columns + done * tile->stride + column, tile->stride,
                       gather);
            if (++tap_x == pieces_in_row) {
                tap_x = 0;
                tap_y++;
            }
        }
        done += pixels;
        x = 0;
        if (++y == window->out_height) {
            y = 0;
            image++;
        }
    }
}

static void im2col(const stki_window *window, const stki_tile *tile, const float *images,
                   float *columns)
{
    move_tile(window, tile, (float *)images, columns, true);
}

static void col2im(const stki_window *window, const stki_tile *tile, const float *columns,
                   float *images)
{
    move_tile(window, tile, images, (float *)columns, false);
}

void STKI_VARIANT(stki_nn_columns)(stki_nn_kernels *kernels)
{
    kernels->im2col = im2col;
    kernels->col2im = col2im;
}
