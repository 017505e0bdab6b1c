/* Local response normalisation, and the parts of batch normalisation. */
#include "kernels/nn/vector.h"

/* The workspace has two rows for each pixel, with zeros on both sides of the channels. A whole
 * block of pixels is written before any is read, since a load that straddles two fresh stores
 * stalls. */
typedef struct margins {
    float *squares;
    float *ratios;
} margins;

INLINE margins rows_of(const stki_lrn *lrn, float *workspace, int64_t pixel)
{
    float *squares = workspace + pixel * stki_lrn_workspace(lrn);
    return (margins){squares, squares + stki_lrn_workspace(lrn) / 2};
}

INLINE void clear_margins(const stki_lrn *lrn, float *row)
{
    zero_run(row, lrn->size / 2);
    zero_run(row + lrn->size / 2 + lrn->channels,
             stki_whole_lines(lrn->channels) - lrn->channels + lrn->size / 2);
}

INLINE floats window_sum(const stki_lrn *lrn, const float *first)
{
    floats sum = load(first, LANES);
    for (int64_t tap = 1; tap < lrn->size; tap++) {
        sum += load(first + tap, LANES);
    }
    return sum;
}

INLINE floats scale_at(const stki_lrn *lrn, const float *squares)
{
    return lrn->k + lrn->alpha / (float)lrn->size * window_sum(lrn, squares);
}

/* scale^-beta, given 1 / scale too. */
INLINE floats factor_of(const stki_lrn *lrn, floats scale, floats inverse)
{
    if (lrn->beta == 0.75F) {
        return sqrt_of(inverse * sqrt_of(inverse));
    }
    return exp_of(-lrn->beta * log_of(scale));
}

INLINE void square_pixels(const stki_lrn *lrn, int64_t pixels, const float *input, float *workspace)
{
    for (int64_t pixel = 0; pixel < pixels; pixel++, input += lrn->channels) {
        float *squares = rows_of(lrn, workspace, pixel).squares;
        clear_margins(lrn, squares);
        for (int64_t channel = 0; channel < lrn->channels; channel += LANES) {
            floats x = load(input + channel, lrn->channels - channel);
            store(squares + lrn->size / 2 + channel, x * x, LANES);
        }
    }
}

static void lrn_forward(const stki_lrn *given, int64_t pixels, const float *input, float *output,
                        float *workspace)
{
    const stki_lrn lrn = *given;
    square_pixels(&lrn, pixels, input, workspace);
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
        const float *squares = rows_of(&lrn, workspace, pixel).squares;
        for (int64_t channel = 0; channel < lrn.channels; channel += LANES) {
            int64_t index = pixel * lrn.channels + channel;
            int64_t count = lrn.channels - channel;
            floats scale = scale_at(&lrn, squares + channel);
            store(output + index, load(input + index, count) * factor_of(&lrn, scale, 1 / scale),
                  count);
        }
    }
}

static void lrn_backward(const stki_lrn *given, int64_t pixels, const float *input, float *gradient,
                         float *input_gradient, bool accumulate, float *workspace)
{
    const stki_lrn lrn = *given;
    square_pixels(&lrn, pixels, input, workspace);
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
        margins rows = rows_of(&lrn, workspace, pixel);
        clear_margins(&lrn, rows.ratios);
        for (int64_t channel = 0; channel < lrn.channels; channel += LANES) {
            int64_t index = pixel * lrn.channels + channel;
            int64_t count = lrn.channels - channel;
            floats scale = scale_at(&lrn, rows.squares + channel);
            floats inverse = 1 / scale;
            floats direct = load(gradient + index, count) * factor_of(&lrn, scale, inverse);
            store(gradient + index, direct, count);
            store(rows.ratios + lrn.size / 2 + channel,
                  direct * load(input + index, count) * inverse, LANES);
        }
    }
    const float slope = 2 * lrn.alpha * lrn.beta / (float)lrn.size;
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
        const float *ratios = rows_of(&lrn, workspace, pixel).ratios;
        for (int64_t channel = 0; channel < lrn.channels; channel += LANES) {
            int64_t index = pixel * lrn.channels + channel;
            int64_t count = lrn.channels - channel;
            floats indirect =
                slope * load(input + index, count) * window_sum(&lrn, ratios + channel);
            put(input_gradient + index, load(gradient + index, count) - indirect, count,
                accumulate);
        }
    }
}

/* With no gradient, the differences are multiplied by themselves. */
static void correlate(const float *input, const float *gradient, const float *means, int64_t pixels,
                      int64_t channels, float *sums)
{
    zero_run(sums, channels);
    for (int64_t start = 0; start < pixels * channels; start += channels) {
        for (int64_t channel = 0; channel < channels; channel += LANES) {
            int64_t count = channels - channel;
            floats centred = load(input + start + channel, count) - load(means + channel, count);
            floats other = gradient ? load(gradient + start + channel, count) : centred;
            put(sums + channel, centred * other, count, true);
        }
    }
}

static void moments(const float *input, int64_t pixels, int64_t channels, float *means,
                    float *squares)
{
    /* Summing differences from the first pixel loses nothing when the mean dwarfs the spread. */
    zero_run(means, channels);
    for (int64_t start = 0; start < pixels * channels; start += channels) {
        for (int64_t channel = 0; channel < channels; channel += LANES) {
            int64_t count = channels - channel;
            put(means + channel,
                load(input + start + channel, count) - load(input + channel, count), count, true);
        }
    }
    for (int64_t channel = 0; channel < channels; channel++) {
        means[channel] = input[channel] + means[channel] / (float)pixels;
    }
    correlate(input, NULL, means, pixels, channels, squares);
}

static void affine(const stki_affine *given, const float *input, const float *gradient, float *out,
                   int64_t pixels, int64_t channels)
{
    const stki_affine map = *given;
    for (int64_t start = 0; start < pixels * channels; start += channels) {
        for (int64_t channel = 0; channel < channels; channel += LANES) {
            int64_t count = channels - channel;
            floats centred = load(input + start + channel, count) - load(map.mean + channel, count);
            floats y =
                centred * load(map.x_scale + channel, count) + load(map.shift + channel, count);
            if (gradient) {
                y += load(gradient + start + channel, count) *
                     load(map.gradient_scale + channel, count);
            }
            put(out + start + channel, map.relu ? relu_of(y) : y, count, map.accumulate);
        }
    }
}

void STKI_VARIANT(stki_nn_normalize)(stki_nn_kernels *kernels)
{
    kernels->lrn = lrn_forward;
    kernels->lrn_backward = lrn_backward;
    kernels->moments = moments;
    kernels->correlate = correlate;
    kernels->affine = affine;
}
