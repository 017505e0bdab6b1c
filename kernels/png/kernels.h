/* Undoes the filters of a PNG with 8-bit samples. */
#ifndef STOKER_KERNELS_PNG_KERNELS_H
#define STOKER_KERNELS_PNG_KERNELS_H

#include <stddef.h>
#include <stdint.h>

enum {
    STKI_PNG_NONE,
    STKI_PNG_SUB,
    STKI_PNG_UP,
    STKI_PNG_AVERAGE,
    STKI_PNG_PAETH
};

enum {
    STKI_PNG_BAND_ROWS = 4,
    /* A kernel may read this many bytes past `filtered`'s last row and past `above`, and may write
     * as many on both sides of each line. */
    STKI_PNG_MARGIN = 32
};

/* Neighbouring rows. Results have no alpha: a pixel of theirs is 1 byte or 3. */
typedef struct stki_png_band {
    const uint8_t *filtered; /* each row starts with its filter, which must be a known one */
    size_t stride;
    size_t channels; /* of `filtered`: 1 to 4 */
    size_t width;    /* how many pixels are wanted, from the left */
    int count;       /* of rows, up to STKI_PNG_BAND_ROWS */
    uint8_t *above;  /* the result for the row before, or zeros; only read */
    uint8_t *lines[STKI_PNG_BAND_ROWS];
} stki_png_band;

static inline size_t stki_png_without_alpha(size_t channels)
{
    return channels < 3 ? 1 : 3;
}

typedef void stki_unfilter_fn(const stki_png_band *band);

typedef struct stki_png_kernels {
    stki_unfilter_fn *unfilter;
} stki_png_kernels;

/* The fastest that stki_cpu_flags() allows. */
stki_png_kernels stki_png_kernels_choose(void);

stki_unfilter_fn stki_unfilter_c;
stki_unfilter_fn stki_unfilter_avx2;
stki_unfilter_fn stki_unfilter_neon;

#endif
