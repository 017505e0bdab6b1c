/* The operations on pixels, written for clarity: one value at a time, in floating point. */
#ifndef STOKER_TESTS_IMAGES_MODEL_H
#define STOKER_TESTS_IMAGES_MODEL_H

#include "pipeline/stages/image/pixels.h"
#include "tests/images/harness.h"

enum {
    MODEL_SIDE = 72,
    MODEL_CHANNELS = 5
};

typedef struct model {
    int64_t height;
    int64_t width;
    stki_pixel_format format;
    float values[MODEL_CHANNELS][MODEL_SIDE][MODEL_SIDE]; /* channels in stored order */
} model;

/* Whole numbers from 0 to 255. */
void model_fill(model *image, stki_random *random);

/* Its bytes; free() the data. */
blob model_bytes(const model *image);

/* A source of `copies` of it, whose sides are declared as fixed or not. */
stk_dataset *model_dataset(const model *image, bool fixed, int64_t copies);

void model_crop(model *image, stki_region window);
void model_flip(model *image, int32_t direction);
void model_resize(model *image, int64_t height, int64_t width);

/* One of `mean` and `mean_image` is NULL. */
void model_normalize(model *image, const float *mean, const model *mean_image, const float *stddev,
                     stk_dtype dtype, int32_t layout);

#endif
