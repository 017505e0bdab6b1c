/* Which masks, boxes and keypoints belong to which image, and so follow its geometry. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_FOLLOWERS_H
#define STOKER_PIPELINE_STAGES_IMAGE_FOLLOWERS_H

#include <stdbool.h>

#include <stoker/dataset.h>

#include "lib/base/error.h"

/* Whether it is marked as a mask, boxes, keypoints, or as having an entry for each box. */
bool stki_is_annotation(const stk_field *field);

/* As `left_mask` is after `left`. */
bool stki_is_named_after(const stk_field *annotation, const char *image);

/* The name of the image that `annotation` belongs to, or NULL if no name decides that. */
const char *stki_image_named_by(const stk_dataset *dataset, const stk_field *annotation);

/* Whether `field` is an annotation of `image` or of one of `also`, which may be NULL, and is not
 * itself among them. Fails if it might as well belong to another image. */
stk_status stki_follows(const stk_dataset *dataset, const stk_field *field, const char *image,
                        const char *const *also, bool *follows, stki_failure *failure);

/* The first field for which that holds, or NULL. */
stk_status stki_find_follower(const stk_dataset *dataset, const char *image,
                              const char *const *also, const stk_field **follower,
                              stki_failure *failure);

/* Decodes those masks of `image` and `also` that are still files. */
stk_status stki_decode_masks(stk_dataset **dataset, const char *image, const char *const *also,
                             stki_failure *failure);

#endif
