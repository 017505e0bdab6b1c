/* What random_resized_crop shares with the stage that crops while it decodes. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_RESIZED_CROP_H
#define STOKER_PIPELINE_STAGES_IMAGE_RESIZED_CROP_H

#include "pipeline/stages/image/operation.h"

/* Both have this kind, and so the same draws. */
#define STKI_KIND_RESIZED_CROP "random_resized_crop"

typedef struct stki_resized_crop {
    const char *field;
    int64_t height;
    int64_t width;
    stk_resized_crop_opts opts;
} stki_resized_crop;

/* Its parameters after `field`, for arguments that start with a stki_resized_crop. */
/* clang-format off */
#define STKI_RESIZED_CROP_PARAMS                                                                   \
    STKI_IMAGE_SIZE(stki_resized_crop),                                                            \
    {STKI_OPTION(stki_resized_crop, min_area, NUMBER), "The least share of the image.",            \
     .number = 0.08},                                                                              \
    {STKI_OPTION(stki_resized_crop, max_area, NUMBER), "The greatest share of the image.",         \
     .number = 1},                                                                                 \
    {STKI_OPTION(stki_resized_crop, min_ratio, NUMBER), "The least width over height.",            \
     .number = 3.0 / 4},                                                                           \
    {STKI_OPTION(stki_resized_crop, max_ratio, NUMBER), "The greatest width over height.",         \
     .number = 4.0 / 3},                                                                           \
    STKI_IMAGE_FILTER(stki_resized_crop),                                                          \
    STKI_IMAGE_ALSO(stki_resized_crop)
/* clang-format on */

/* Adds what is left after a decoder that has drawn the crop with `salt`. That has cut it out, or,
 * if other fields need the same crop, has given the image with its full size. */
stk_status stki_resized_crop_finish(stk_dataset **dataset, const stki_resized_crop *crop,
                                    uint64_t salt, bool is_cut_out, stki_failure *failure);

#endif
