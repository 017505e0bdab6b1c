#include "pipeline/stages/batch/mix_rows.h"

#include <math.h>
#include <string.h>

#include "kernels/image/blend.h"
#include "lib/base/distributions.h"

typedef struct decision {
    enum {
        LEAVE,
        BLEND,
        CUT
    } method;
    float weight;
    stki_rectangle cut;
} decision;

/* The draws for a pair make both sides even before clipping, and those for a batch do not. */
static void draw_span(const stki_mixing *mix, int64_t size, double share, stki_random *random,
                      int32_t *start, int32_t *length)
{
    int64_t side = (int64_t)(share * (double)size);
    int64_t centre = stki_random_below(random, size);
    *start = (int32_t)stki_max(centre - side / 2, 0);
    *length = (int32_t)stki_min(centre + (side + mix->is_for_batch) / 2, size) - *start;
}

static decision decide(const stki_mixing *mix, stki_random *random)
{
    bool skips = stki_random_uniform(random) < mix->skip_probability;
    bool prefers_cut = mix->is_for_batch ? stki_random_uniform(random) < mix->cut_probability
                                         : stki_random_below(random, 2) != 0;
    if (skips) {
        return (decision){.method = LEAVE};
    }
    if (mix->cut_alpha == 0 || (!prefers_cut && mix->blend_alpha > 0)) {
        return (decision){BLEND, .weight = (float)stki_random_beta(random, mix->blend_alpha)};
    }
    double share = sqrt(1 - stki_random_beta(random, mix->cut_alpha));
    stki_rectangle cut;
    draw_span(mix, mix->height, share, random, &cut.top, &cut.height);
    draw_span(mix, mix->width, share, random, &cut.left, &cut.width);
    double area = (double)cut.height * cut.width;
    return (decision){CUT, (float)(1 - area / (double)(mix->height * mix->width)), cut};
}

static size_t row_size(const stk_tensor *tensor)
{
    return tensor->bytes / (size_t)tensor->shape[0];
}

static unsigned char *row_of(const stk_tensor *tensor, int64_t row)
{
    return (unsigned char *)tensor->data + (size_t)row * row_size(tensor);
}

static void blend_rows(const stki_mixing *mix, const stk_tensor *tensor, int64_t row,
                       int64_t partner, float weight)
{
    mix->kernels->blend(row_of(tensor, row), row_of(tensor, partner),
                        row_size(tensor) / stk_dtype_size(tensor->dtype), tensor->dtype, weight);
}

static void swap_cut(const stki_mixing *mix, const stk_tensor *pixels, int64_t row, int64_t partner,
                     const stki_rectangle *cut)
{
    unsigned char *first = row_of(pixels, row);
    unsigned char *second = row_of(pixels, partner);
    int64_t pixel = (int64_t)row_size(pixels) / (mix->planes * mix->height * mix->width);
    for (int64_t plane = 0; plane < mix->planes; plane++) {
        for (int64_t line = cut->top; line < cut->top + cut->height; line++) {
            int64_t offset = ((plane * mix->height + line) * mix->width + cut->left) * pixel;
            stki_swap_bytes(first + offset, second + offset, (size_t)(cut->width * pixel));
        }
    }
}

/* Ends an unfinished row with what the GPU is to do. */
static void write_mixture(const stk_tensor *pixels, int64_t row, int64_t partner,
                          const decision *made)
{
    stki_mixture mixture = {0};
    if (made->method == BLEND || (made->cut.height > 0 && made->cut.width > 0)) {
        mixture = (stki_mixture){(int32_t)(partner - row), made->weight, made->cut};
    }
    memcpy(row_of(pixels, row + 1) - sizeof mixture, &mixture, sizeof mixture);
}

static void mix_labels(const stki_mixing *mix, const stk_tensor *tensors, int64_t row,
                       int64_t partner, float weight)
{
    const stk_tensor *labels = &tensors[STKI_MIXED_OTHER_LABELS];
    float *weights = tensors[STKI_MIXED_WEIGHTS].data;
    stki_swap_bytes(row_of(labels, row), row_of(labels, partner), row_size(labels));
    weights[row] = weights[partner] = weight;
    if (mix->is_for_batch) {
        blend_rows(mix, &tensors[STKI_MIXED_TARGETS], row, partner, weight);
    }
}

void stki_mix_rows(const void *settings, const stk_tensor *tensors, bool is_unfinished,
                   int64_t valid_rows, stki_random *random)
{
    const stki_mixing *mix = settings;
    const stk_tensor *pixels = &tensors[STKI_MIXED_PIXELS];
    decision made = {.method = LEAVE};
    if (is_unfinished && valid_rows % 2 == 1) {
        write_mixture(pixels, valid_rows / 2, valid_rows / 2, &made);
    }
    for (int64_t row = 0, partner = valid_rows - 1; row < partner; row++, partner--) {
        if (row == 0 || !mix->is_for_batch) {
            made = decide(mix, random);
        }
        if (is_unfinished) {
            write_mixture(pixels, row, partner, &made);
            write_mixture(pixels, partner, row, &made);
        } else if (made.method == BLEND) {
            blend_rows(mix, pixels, row, partner, made.weight);
        } else if (made.method == CUT) {
            swap_cut(mix, pixels, row, partner, &made.cut);
        }
        if (made.method != LEAVE) {
            mix_labels(mix, tensors, row, partner, made.weight);
        }
    }
}
