/* The weights of resizing along one axis. */
#ifndef STOKER_KERNELS_IMAGE_FILTER_H
#define STOKER_KERNELS_IMAGE_FILTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <stoker/image.h>

enum {
    STKI_WEIGHT_BITS = 14,
    STKI_WEIGHT_ONE = 1 << STKI_WEIGHT_BITS,
    /* Each output's weights are padded with zeros to a multiple of this. */
    STKI_TAP_GROUP = 4,
    /* No side may be longer, which keeps products of sides far from overflow. */
    STKI_MAX_SIDE = 1 << 24
};

/* Of `source_size` pixels resized to `resized_size`, the `count` that start at `first`. */
typedef struct stki_resampling {
    int64_t source_size;
    int64_t resized_size;
    int64_t first;
    int64_t count;
    bool mirrored;        /* they come out in reverse order */
    bool source_mirrored; /* the source is reversed before it is resized */
    int32_t filter;       /* STK_FILTER_* */
} stki_resampling;

/* Output i is the sum of weights[i * stride + k] * source[begin + starts[i] + k] over k below
 * taps[i]. Each output's weights add up to exactly STKI_WEIGHT_ONE. */
typedef struct stki_filter {
    size_t count;
    size_t stride;
    size_t most_taps;
    size_t begin; /* the source pixels that any output uses */
    size_t span;
    int32_t *starts;
    int32_t *taps;
    int16_t *weights; /* NULL for the nearest pixel, and where there are fractions */
    /* For pixels of more than 8 bits. With `runs_backward` they go from the last tap to the first,
     * so that a mirrored source gives the very same sums. */
    float *fractions;
    bool runs_backward;
} stki_filter;

/* The bytes that stki_filter_build() needs. */
size_t stki_filter_size(const stki_resampling *resampling, bool with_fractions);

/* The filter points into `memory`, which is aligned for any type. */
stki_filter stki_filter_build(const stki_resampling *resampling, bool with_fractions, void *memory);

/* The source pixels from `*begin` up to `*end` include all that the filter would use. */
void stki_filter_reach(const stki_resampling *resampling, int64_t *begin, int64_t *end);

#endif
