/* Rectangles of an image, and how random ones are drawn. The draws decide users' data, so they may
 * never change: docs/images.md specifies them, and fixed vectors in the tests pin them. */
#ifndef STOKER_PIPELINE_REGION_H
#define STOKER_PIPELINE_REGION_H

#include <stoker/image.h>

#include "lib/base/error.h"
#include "lib/base/random.h"

/* Cropping while decoding and cropping pixels share this kind, and so their draws. */
#define STKI_KIND_RESIZED_CROP "random_resized_crop"

typedef struct stki_region {
    int64_t top;
    int64_t left;
    int64_t height;
    int64_t width;
} stki_region;

/* A region's share of the image, and the ratio of its sides. */
typedef struct stki_region_limits {
    double min_area;
    double max_area;
    double min_ratio;
    double max_ratio;
} stki_region_limits;

/* Checks the size that a builder was given. */
stk_status stki_check_sides(int64_t height, int64_t width, stki_failure *failure);

/* Each fills in the defaults, and checks the result. */
stk_status stki_load_crop_limits(stki_region_limits *limits, const stk_resized_crop_opts *given,
                                 stki_failure *failure);
stk_status stki_load_erase_limits(stki_region_limits *limits, const stk_erase_opts *given,
                                  stki_failure *failure);

uint64_t stki_region_limits_hash(uint64_t hash, const stki_region_limits *limits);

/* torchvision's RandomResizedCrop. Never empty. */
stki_region stki_draw_crop(stki_random *random, const stki_region_limits *limits, int64_t height,
                           int64_t width);

/* torchvision's RandomErasing. Empty if no attempt fits. */
stki_region stki_draw_erasure(stki_random *random, const stki_region_limits *limits, int64_t height,
                              int64_t width);

#endif
