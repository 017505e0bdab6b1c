/* Images, and the formats of their pixels. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_PIXELS_H
#define STOKER_PIPELINE_STAGES_IMAGE_PIXELS_H

#include <stdbool.h>

#include <stoker/image.h>

#include "lib/base/error.h"

typedef struct stki_pixel_format {
    stk_dtype dtype;
    int32_t layout; /* STK_HWC or STK_CHW */
    int64_t channels;
    bool bgr;
    bool flat; /* there is one channel, and the shape has no axis for it */
} stki_pixel_format;

/* While building, `data` is NULL and a side may be STK_DIM_ANY. */
typedef struct stki_image {
    uint8_t *data;
    int64_t height;
    int64_t width;
    stki_pixel_format format;
    int64_t row_stride; /* in bytes, or 0 for dense; only the source of a pass may have one */
} stki_image;

/* Everything here is in the layout and channel order of `format`. */
typedef struct stki_normalization {
    stki_pixel_format format;
    /* For each plane, `period` values that repeat along it. */
    size_t period;
    const float *means;
    const float *scales;
    stki_image mean_image; /* f32; its data may be NULL */
} stki_normalization;

/* Describes the pixels in a field, or fails if it has none or their layout is unclear. */
stk_status stki_image_of_field(const stk_dataset *dataset, const char *name, stki_image *image,
                               stki_failure *failure);

/* The same, for a field whose layout and STK_FIELD_* flags are declared. */
stk_status stki_image_as_declared(const stk_dataset *dataset, const char *name, int32_t layout,
                                  uint32_t flags, stki_image *image, stki_failure *failure);

/* Fails with `status`: fields that share their geometry must be of one size. */
stk_status stki_fail_unlike(stki_failure *failure, stk_status status, const char *const names[2],
                            const stki_image images[2]);

static inline stki_image stki_image_of(const stki_pixel_format *format, const int64_t *shape,
                                       void *data)
{
    const int64_t *sides = format->layout == STK_CHW && !format->flat ? shape + 1 : shape;
    return (stki_image){.data = data, .height = sides[0], .width = sides[1], .format = *format};
}

/* A flat image uses only the first two. */
static inline void stki_image_shape(const stki_image *image, int64_t shape[3])
{
    bool channels_first = image->format.layout == STK_CHW && !image->format.flat;
    shape[channels_first ? 0 : 2] = image->format.channels;
    shape[channels_first ? 1 : 0] = image->height;
    shape[channels_first ? 2 : 1] = image->width;
}

static inline size_t stki_plane_count(const stki_pixel_format *format)
{
    return format->layout == STK_CHW ? (size_t)format->channels : 1;
}

/* The elements of one pixel that lie together in a plane. */
static inline size_t stki_interleaved_count(const stki_pixel_format *format)
{
    return format->layout == STK_CHW ? 1 : (size_t)format->channels;
}

static inline size_t stki_pixel_size(const stki_pixel_format *format)
{
    return stki_interleaved_count(format) * stk_dtype_size(format->dtype);
}

/* In bytes, within a plane. */
static inline int64_t stki_row_stride(const stki_image *image)
{
    return image->row_stride ? image->row_stride
                             : image->width * (int64_t)stki_pixel_size(&image->format);
}

/* Whether the kernels do arithmetic on this type, and do not just move it. */
static inline bool stki_can_filter(stk_dtype dtype)
{
    return dtype == STK_U8 || dtype == STK_U16 || dtype == STK_F32;
}

/* Where `format` keeps the channel that is number `channel` in RGB order. */
static inline size_t stki_stored_channel(const stki_pixel_format *format, size_t channel)
{
    return format->bgr && channel < 3 ? 2 - channel : channel;
}

#endif
