#include "convolve.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <cblas.h>

#include "internal.h"
#include "lib/base/random.h"

enum {
    TF32_DROPPED_BITS = 13,
    IN_THE_PADDING = -1
};

/* One group of one image: output = filters x columns, where columns[at] = input[places[at]]. */
typedef struct unfolding {
    int filters, taps, pixels;
    int *places;
    float *columns;
} unfolding;

static int place_of(const sim_conv *conv, int tap, int pixel)
{
    const int *input = conv->shapes[SIM_INPUT].sides;
    const int *filter = conv->shapes[SIM_FILTERS].sides;
    int width = conv->shapes[SIM_OUTPUT].sides[1];
    const int taps[] = {tap / filter[1] % filter[0], tap % filter[1]};
    const int pixels[] = {pixel / width, pixel % width};
    int place = tap / (filter[0] * filter[1]);
    for (int axis = 0; axis < 2; axis++) {
        int at = pixels[axis] * conv->window.stride[axis] +
                 taps[axis] * conv->window.dilation[axis] - conv->window.padding[axis];
        if (at < 0 || at >= input[axis]) {
            return IN_THE_PADDING;
        }
        place = place * input[axis] + at;
    }
    return place;
}

static unfolding unfold(const sim_conv *conv)
{
    const sim_shape *filters = &conv->shapes[SIM_FILTERS];
    const sim_shape *output = &conv->shapes[SIM_OUTPUT];
    unfolding self = {filters->count / conv->window.groups,
                      filters->channels * filters->sides[0] * filters->sides[1],
                      .pixels = output->sides[0] * output->sides[1]};
    size_t count = (size_t)self.taps * (size_t)self.pixels;
    self.places = sim_allocate(count * sizeof *self.places);
    self.columns = sim_allocate(count * sizeof *self.columns);
    for (int at = 0; at < self.taps * self.pixels; at++) {
        self.places[at] = place_of(conv, at / self.pixels, at % self.pixels);
    }
    return self;
}

/* Adds to the array that is made. */
static void convolve_group(const unfolding *self, sim_conv_part made, float *output, float *input,
                           float *filters)
{
    int count = self->taps * self->pixels;
    if (made == SIM_INPUT) {
        cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, self->taps, self->pixels,
                    self->filters, 1, filters, self->taps, output, self->pixels, 0, self->columns,
                    self->pixels);
        for (int at = 0; at < count; at++) {
            if (self->places[at] != IN_THE_PADDING) {
                input[self->places[at]] += self->columns[at];
            }
        }
        return;
    }
    for (int at = 0; at < count; at++) {
        self->columns[at] = self->places[at] == IN_THE_PADDING ? 0 : input[self->places[at]];
    }
    if (made == SIM_OUTPUT) {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, self->filters, self->pixels,
                    self->taps, 1, filters, self->taps, self->columns, self->pixels, 1, output,
                    self->pixels);
    } else {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, self->filters, self->taps,
                    self->pixels, 1, output, self->pixels, self->columns, self->pixels, 1, filters,
                    self->taps);
    }
}

static void convolve_all(const sim_conv *conv, float *const arrays[SIM_CONV_PARTS])
{
    unfolding self = unfold(conv);
    size_t groups = (size_t)conv->window.groups;
    size_t pieces = (size_t)conv->shapes[SIM_INPUT].count * groups;
    size_t output_step = sim_shape_numbers(&conv->shapes[SIM_OUTPUT]) / pieces;
    size_t input_step = sim_shape_numbers(&conv->shapes[SIM_INPUT]) / pieces;
    size_t filters_step = sim_shape_numbers(&conv->shapes[SIM_FILTERS]) / groups;
    for (size_t piece = 0; piece < pieces; piece++) {
        convolve_group(&self, conv->made, arrays[SIM_OUTPUT] + piece * output_step,
                       arrays[SIM_INPUT] + piece * input_step,
                       arrays[SIM_FILTERS] + piece % groups * filters_step);
    }
    free(self.places);
    free(self.columns);
}

static float *rounded_to_tf32(const float *numbers, size_t count)
{
    float *rounded = sim_allocate(count * sizeof *rounded);
    for (size_t at = 0; at < count; at++) {
        uint32_t bits;
        memcpy(&bits, &numbers[at], sizeof bits);
        bits = (bits + (1U << (TF32_DROPPED_BITS - 1))) >> TF32_DROPPED_BITS << TF32_DROPPED_BITS;
        memcpy(&rounded[at], isfinite(numbers[at]) ? (const void *)&bits : &numbers[at],
               sizeof bits);
    }
    return rounded;
}

/* A transform's rounding errors have the size of the typical result, also where a result is small.
 * They follow from the data, so the same data gets the same ones. */
static void add_noise(const sim_conv *conv, float *result, size_t count)
{
    double typical = cblas_snrm2((int)count, result, 1) / sqrt((double)count);
    uint64_t bits;
    memcpy(&bits, &typical, sizeof bits);
    stki_random random = {stki_combine(conv->seed, bits)};
    double range = sqrt(12) * conv->noise * typical;
    for (size_t at = 0; at < count; at++) {
        result[at] += (float)(range * (stki_random_uniform(&random) - 0.5));
    }
}

void sim_convolve(const sim_conv *conv)
{
    float *arrays[SIM_CONV_PARTS];
    for (sim_conv_part part = 0; part < SIM_CONV_PARTS; part++) {
        size_t count = sim_shape_numbers(&conv->shapes[part]);
        arrays[part] = part == conv->made ? sim_allocate(count * sizeof(float))
                       : conv->is_tf32    ? rounded_to_tf32(conv->arrays[part], count)
                                          : conv->arrays[part];
    }
    convolve_all(conv, arrays);
    size_t count = sim_shape_numbers(&conv->shapes[conv->made]);
    float *result = arrays[conv->made];
    float *made = conv->arrays[conv->made];
    if (conv->noise > 0) {
        add_noise(conv, result, count);
    }
    for (size_t at = 0; at < count; at++) {
        made[at] = conv->alpha * result[at] + (conv->beta == 0 ? 0 : conv->beta * made[at]);
    }
    for (sim_conv_part part = 0; part < SIM_CONV_PARTS; part++) {
        if (arrays[part] != conv->arrays[part]) {
            free(arrays[part]);
        }
    }
}
