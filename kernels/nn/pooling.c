/* Max and average pooling. */
#include "kernels/nn/vector.h"

typedef uint16_t places __attribute__((vector_size(LANES * sizeof(uint16_t))));

/* The part of a window that lies in the image, which is never empty. */
typedef struct area {
    int64_t offset; /* of its first number, in the image */
    int64_t rows, columns;
    int64_t end_row;
    int64_t channels;
    int64_t row_size;
    float share; /* of each tap in the average */
} area;

INLINE area area_at(const stki_window *window, int64_t y, int64_t x)
{
    int64_t top = y * window->stride - window->padding;
    int64_t left = x * window->stride - window->padding;
    int64_t bottom = stki_min(top + window->height, window->in_height + window->padding);
    int64_t right = stki_min(left + window->width, window->in_width + window->padding);
    int64_t taps = (bottom - top) * (right - left);
    top = stki_max(top, 0);
    left = stki_max(left, 0);
    bottom = stki_min(bottom, window->in_height);
    return (area){
        .offset = (top * window->in_width + left) * window->channels,
        .rows = bottom - top,
        .columns = stki_min(right, window->in_width) - left,
        .end_row = bottom,
        .channels = window->channels,
        .row_size = window->in_width * window->channels,
        .share = 1 / (float)taps,
    };
}

INLINE floats find_maximum(area taps, const float *input, int64_t count, uint16_t *winners)
{
    floats best = load(input, count);
    integers winner = {0};
    integers place = {0};
    for (int64_t row = 0; row < taps.rows; row++) {
        for (int64_t column = 0; column < taps.columns; column++, place += 1) {
            floats x = load(input + row * taps.row_size + column * taps.channels, count);
            /* NOLINTNEXTLINE(misc-redundant-expression): NaN wins, so that it is not hidden */
            integers wins = (x > best) | (x != x);
            best = choose(wins, x, best);
            winner = (wins & place) | (~wins & winner);
        }
    }
    places narrow = __builtin_convertvector(winner, places);
    memcpy(winners, &narrow, sizeof narrow);
    return best;
}

INLINE floats find_average(area taps, const float *input, int64_t count)
{
    floats sum = {0};
    for (int64_t row = 0; row < taps.rows; row++) {
        for (int64_t column = 0; column < taps.columns; column++) {
            sum += load(input + row * taps.row_size + column * taps.channels, count);
        }
    }
    return sum * taps.share;
}

/* With no `winners`, all taps get an equal share. */
INLINE void spread(area taps, const uint16_t *winners, floats gradient, float *input_gradient,
                   int64_t count)
{
    places narrow = {0};
    if (winners) {
        memcpy(&narrow, winners, sizeof narrow);
    }
    integers winner = __builtin_convertvector(narrow, integers);
    integers place = {0};
    for (int64_t row = 0; row < taps.rows; row++) {
        for (int64_t column = 0; column < taps.columns; column++, place += 1) {
            floats part =
                winners ? choose(winner == place, gradient, (floats){0}) : gradient * taps.share;
            put(input_gradient + row * taps.row_size + column * taps.channels, part, count, true);
        }
    }
}

/* Nearly all windows are of this size, and their loops unroll once the compiler is told. */
INLINE bool is_usual(area taps)
{
    return taps.rows == 3 && taps.columns == 3;
}

INLINE area as_usual(area taps)
{
    taps.rows = taps.columns = 3;
    return taps;
}

INLINE void pool_pixel(area taps, const float *input, float *output, uint16_t *winners,
                       bool maximum)
{
    for (int64_t channel = 0; channel < taps.channels; channel += LANES) {
        int64_t count = taps.channels - channel;
        const float *first = input + taps.offset + channel;
        floats result = maximum ? find_maximum(taps, first, count, winners + channel)
                                : find_average(taps, first, count);
        store(output + channel, result, count);
    }
}

INLINE void pool(stki_window window, const float *input, float *output, uint16_t *winners,
                 bool maximum)
{
    for (int64_t y = 0; y < window.out_height; y++) {
        for (int64_t x = 0; x < window.out_width; x++, output += window.channels) {
            area taps = area_at(&window, y, x);
            if (is_usual(taps)) {
                pool_pixel(as_usual(taps), input, output, winners, maximum);
            } else {
                pool_pixel(taps, input, output, winners, maximum);
            }
            winners = maximum ? winners + stki_whole_lines(window.channels) : NULL;
        }
    }
}

INLINE void spread_pixel(area taps, const uint16_t *winners, const float *gradient,
                         float *input_gradient)
{
    for (int64_t channel = 0; channel < taps.channels; channel += LANES) {
        int64_t count = taps.channels - channel;
        spread(taps, winners ? winners + channel : NULL, load(gradient + channel, count),
               input_gradient + taps.offset + channel, count);
    }
}

INLINE void pool_backward(stki_window window, const uint16_t *winners, const float *gradient,
                          float *input_gradient, bool accumulate)
{
    const int64_t row_size = window.in_width * window.channels;
    int64_t cleared = accumulate ? window.in_height : 0;
    for (int64_t y = 0; y < window.out_height; y++) {
        /* Rows are cleared just before their use, so that they are still in the cache. */
        int64_t needed =
            y + 1 < window.out_height ? area_at(&window, y, 0).end_row : window.in_height;
        for (; cleared < needed; cleared++) {
            zero_run(input_gradient + cleared * row_size, row_size);
        }
        for (int64_t x = 0; x < window.out_width; x++, gradient += window.channels) {
            area taps = area_at(&window, y, x);
            if (is_usual(taps)) {
                spread_pixel(as_usual(taps), winners, gradient, input_gradient);
            } else {
                spread_pixel(taps, winners, gradient, input_gradient);
            }
            winners = winners ? winners + stki_whole_lines(window.channels) : NULL;
        }
    }
}

static void max_pool(const stki_window *window, const float *input, float *output,
                     uint16_t *winners)
{
    pool(*window, input, output, winners, true);
}

__attribute__((nonnull)) static void max_pool_backward(const stki_window *window,
                                                       const uint16_t *winners,
                                                       const float *gradient, float *input_gradient,
                                                       bool accumulate)
{
    pool_backward(*window, winners, gradient, input_gradient, accumulate);
}

static void average_pool(const stki_window *window, const float *input, float *output)
{
    pool(*window, input, output, NULL, false);
}

static void average_pool_backward(const stki_window *window, const float *gradient,
                                  float *input_gradient, bool accumulate)
{
    pool_backward(*window, NULL, gradient, input_gradient, accumulate);
}

void STKI_VARIANT(stki_nn_pooling)(stki_nn_kernels *kernels)
{
    kernels->max_pool = max_pool;
    kernels->max_pool_backward = max_pool_backward;
    kernels->average_pool = average_pool;
    kernels->average_pool_backward = average_pool_backward;
}
