/* Rectangles of an image, and how random ones are drawn. The draws decide users' data, so they may
 * never change: docs/images.md specifies them, and fixed vectors in the tests pin them. */
#ifndef STOKER_PIPELINE_STAGES_REGION_H
#define STOKER_PIPELINE_STAGES_REGION_H

#include <stoker/image.h>

#include "lib/base/error.h"
#include "lib/base/random.h"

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

/* The limits in options that have members of the same names. */
#define STKI_LIMITS_OF(opts)                                                                       \
    ((stki_region_limits){(opts).min_area, (opts).max_area, (opts).min_ratio, (opts).max_ratio})

stk_status stki_region_limits_check(const stki_region_limits *limits, stki_failure *failure);

/* The offset of a centre crop: half of `spare`, with a half rounded to even, as in torchvision. */
static inline int64_t stki_centered(int64_t spare)
{
    return spare / 2 + (spare % 4 == 3);
}

/* Scales both sides alike, so that they just fit the limits. */
void stki_fit_within(int64_t *height, int64_t *width, int64_t max_height, int64_t max_width);

/* torchvision's RandomResizedCrop. Never empty. */
stki_region stki_draw_crop(stki_random *random, const stki_region_limits *limits, int64_t height,
                           int64_t width);

/* torchvision's RandomErasing. Empty if no attempt fits. */
stki_region stki_draw_erasure(stki_random *random, const stki_region_limits *limits, int64_t height,
                              int64_t width);

#endif
