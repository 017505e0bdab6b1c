/* The image kernels that have faster variants. Every variant gives the reference's bytes. */
#ifndef STOKER_KERNELS_IMAGE_KERNELS_H
#define STOKER_KERNELS_IMAGE_KERNELS_H

#include <stoker/core.h>

#include "kernels/image/filter.h"

enum {
    STKI_RGB = 3,
    /* resize_horizontal may read this many bytes beyond the last padded tap. */
    STKI_ROW_SLACK = 128,
    /* The period that fast variants of normalize take: whole vectors, and whole pixels of 1 to 4
     * channels. */
    STKI_FAST_PERIOD = 24,
    STKI_WIDEST_GATHER = 64,
    /* How many rows resize_blocks takes at a time, and the least width that it makes. */
    STKI_ROW_BLOCK = 8,
    /* How many sums of u16 or f32 pixels are made side by side. */
    STKI_WIDE_BLOCK = 16
};

/* A rectangle of pixels to move. The strides are in bytes. */
typedef struct stki_rows {
    uint8_t *target;
    const uint8_t *source;
    ptrdiff_t target_stride;
    ptrdiff_t source_stride;
    size_t count;
    size_t width;
    size_t pixel_size;
} stki_rows;

/* Element i becomes (x - mean[i % period]) * scale[i % period]. */
typedef struct stki_scaling {
    const float *mean;
    const float *scale;
    size_t period;
    const float *mean_image; /* if set, element i's mean is mean_image[i] */
    stk_dtype source_type;   /* STK_U8, STK_U16 or STK_F32 */
    stk_dtype target_type;   /* STK_F32, STK_F16 or STK_BF16 */
    bool streaming;          /* stores may bypass the cache; call end_streaming afterwards */
} stki_scaling;

/* A plane of normalised values, straight from u8 rows. Of each row's `width` values, the `count`
 * after the first `before` come from the bytes at `first`, `first + step` and so on; the others
 * come from zeros. */
typedef struct stki_gather {
    const uint8_t *const *rows;
    int32_t height;
    int32_t width;    /* at most STKI_WIDEST_GATHER */
    int32_t row_size; /* the readable bytes of each */
    int32_t before;
    int32_t count;
    int32_t first;
    int32_t step; /* from -4 to 4 */
    float mean;
    float scale;
    stk_dtype target_type;
} stki_gather;

/* One row of `size` bytes, as the weighted sum of `taps` rows. `weights` is padded as a filter's.
 */
typedef void stki_resize_vertical_fn(uint8_t *target, const uint8_t *source, size_t stride,
                                     size_t size, const int16_t *weights, size_t taps);
/* Filters two rows of interleaved channels, which start at the filter's `begin`. Each must be
 * readable for filter->stride pixels and STKI_ROW_SLACK bytes beyond the span. */
typedef void stki_resize_horizontal_fn(uint8_t *const targets[2], const uint8_t *const sources[2],
                                       const stki_filter *filter, size_t channels);
/* The same for any number of whole blocks of RGB rows, with `room` of resize_blocks_room(). */
typedef void stki_resize_blocks_fn(const stki_rows *rows, const stki_filter *filter, uint8_t *room);
typedef size_t stki_resize_blocks_room_fn(const stki_filter *filter);
/* Vertical and horizontal for STK_U16 and STK_F32, with a filter's fractions. The first makes row
 * `y` from dense rows of `count` values, which start at the filter's `begin`. The second takes up
 * to STKI_WIDE_BLOCK rows, and needs `room` for that many of the filter's span. */
typedef void stki_resize_wide_vertical_fn(void *target, const void *source, size_t count,
                                          const stki_filter *filter, size_t y, stk_dtype type);
typedef void stki_resize_wide_horizontal_fn(const stki_rows *rows, const stki_filter *filter,
                                            float *room, stk_dtype type);
/* The nearest pixel: row y of the target comes from row down[y] of the source. */
typedef void stki_pick_fn(const stki_rows *rows, const int32_t *down, const stki_filter *across);
typedef void stki_mirror_fn(const stki_rows *rows);
typedef void stki_split_fn(uint8_t *const planes[STKI_RGB], const uint8_t *pixels, size_t count);
typedef void stki_merge_fn(uint8_t *pixels, const uint8_t *const planes[STKI_RGB], size_t count);
typedef void stki_normalize_fn(void *target, const void *source, size_t count,
                               const stki_scaling *scaling);
typedef void stki_gather_fn(void *target, const stki_gather *gather);

typedef struct stki_image_kernels {
    stki_resize_vertical_fn *resize_vertical;
    stki_resize_horizontal_fn *resize_horizontal;
    stki_resize_blocks_fn *resize_blocks; /* NULL where resize_horizontal is as fast */
    stki_resize_blocks_room_fn *resize_blocks_room;
    stki_resize_wide_vertical_fn *resize_wide_vertical;
    stki_resize_wide_horizontal_fn *resize_wide_horizontal;
    stki_pick_fn *pick;
    stki_mirror_fn *mirror;
    stki_split_fn *split;
    stki_merge_fn *merge;
    stki_normalize_fn *normalize;
    stki_gather_fn *gather;
    void (*end_streaming)(void); /* NULL if `normalize` never streams */
} stki_image_kernels;

/* The fastest that stki_cpu_flags() allows. Each architecture replaces the references it can. */
stki_image_kernels stki_image_kernels_choose(void);
void stki_image_kernels_x86(stki_image_kernels *kernels);
void stki_image_kernels_arm(stki_image_kernels *kernels);

/* The references. Variants leave to them the cases that they do not speed up. */
stki_resize_vertical_fn stki_resize_vertical_c;
stki_resize_horizontal_fn stki_resize_horizontal_c;
stki_resize_wide_vertical_fn stki_resize_wide_vertical_c;
stki_resize_wide_horizontal_fn stki_resize_wide_horizontal_c;
stki_pick_fn stki_pick_c;
stki_mirror_fn stki_mirror_c;
stki_split_fn stki_split_c;
stki_merge_fn stki_merge_c;
stki_normalize_fn stki_normalize_c;
stki_gather_fn stki_gather_c;

/* ---- Kernels with no variants ---- */

void stki_copy_rows(const stki_rows *rows);

/* Copies `count` items of `size` bytes, which lie the given numbers of bytes apart. */
void stki_copy_spaced(uint8_t *target, ptrdiff_t target_step, const uint8_t *source,
                      ptrdiff_t source_step, size_t count, size_t size);

#endif
