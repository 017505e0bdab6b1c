/* Moves boxes and keypoints. Each result is rounded to f32, so that steps which run as one give the
 * same numbers as when they run apart. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_POINTS_H
#define STOKER_PIPELINE_STAGES_IMAGE_POINTS_H

#include "pipeline/stages/image/operation.h"
#include "pipeline/stages/image/warp.h"

/* Where each point of an image goes, and the size of the image that it is then in. */
typedef struct stki_motion {
    stki_affine forward;
    int64_t height;
    int64_t width;
} stki_motion;

stki_motion stki_motion_of_geometry(const stki_geometry *geometry);
stki_motion stki_motion_of_warp(const stki_warp *warp, int64_t height, int64_t width);

bool stki_motion_mirrors(const stki_motion *motion);

/* Fails for numbers that are not two corners of a box. */
stk_status stki_boxes_check(const float *boxes, int64_t count, const char *name,
                            stki_failure *failure);

/* Whether they seem to be given as fractions of the image's sides, and not in pixels. */
bool stki_boxes_are_fractions(const float *boxes, int64_t count);

/* Each box becomes the smallest that holds its four moved corners, clamped to the image. One that
 * has no area left is marked in `is_dropped`. */
void stki_boxes_move(float *boxes, bool *is_dropped, int64_t count, const stki_motion *motion);

/* Each point has 2 or 3 `values`. The third, its visibility, becomes 0 if it leaves the image. */
void stki_keypoints_move(float *points, int64_t count, int64_t values, const stki_motion *motion);

/* In each of the objects of `each` points, exchanges the points that `pairs` lists two by two. */
stk_status stki_keypoints_swap(float *points, int64_t count, int64_t values, int64_t each,
                               stki_list pairs, stki_failure *failure);

#endif
