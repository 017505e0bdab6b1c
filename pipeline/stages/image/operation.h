/* The operations on pixels, as their builders describe them. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_OPERATION_H
#define STOKER_PIPELINE_STAGES_IMAGE_OPERATION_H

#include <stdbool.h>

#include "pipeline/stages/region.h"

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

typedef enum stki_operation_kind {
    STKI_OP_RESIZE,
    STKI_OP_RESIZE_SHORTER,
    STKI_OP_RESIZED_CROP,
    STKI_OP_CENTER_CROP,
    STKI_OP_RANDOM_CROP,
    STKI_OP_FLIP,
    STKI_OP_NORMALIZE,
    /* These two retouch finished pixels in place. */
    STKI_OP_JITTER,
    STKI_OP_ERASE
} stki_operation_kind;

enum {
    STKI_BRIGHTNESS,
    STKI_CONTRAST,
    STKI_SATURATION,
    STKI_HUE,
    STKI_JITTERS
};

/* Each kind sets the members that it needs, and leaves the rest zero. */
typedef struct stki_operation {
    stki_operation_kind kind;
    uint64_t salt;
    int64_t height; /* of the result; for STKI_OP_RESIZE_SHORTER, both hold the shorter side */
    int64_t width;
    int64_t padding;
    int32_t direction;
    double probability;
    stki_region_limits limits;
    double jitter[STKI_JITTERS];
    const stki_normalization *normalization;
} stki_operation;

static inline bool stki_operation_retouches(const stki_operation *operation)
{
    return operation->kind == STKI_OP_JITTER || operation->kind == STKI_OP_ERASE;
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

/* Where `format` keeps the channel that is number `channel` in RGB order. */
static inline size_t stki_stored_channel(const stki_pixel_format *format, size_t channel)
{
    return format->bgr && channel < 3 ? 2 - channel : channel;
}

#endif
