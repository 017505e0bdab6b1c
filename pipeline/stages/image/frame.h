/* One field of one sample, on its way through the steps of a fused stage. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_FRAME_H
#define STOKER_PIPELINE_STAGES_IMAGE_FRAME_H

#include "pipeline/stages/image/fused.h"
#include "pipeline/stages/image/points.h"

typedef struct stki_frame {
    const stki_fused_field *field;

    /* Pixels and masks. */
    stki_image image;
    stki_pass pass;  /* what is yet to be done to `image` */
    bool is_current; /* nothing is, and `image` is the stage's own to change */
    stki_erasure last_erasure;

    /* The other roles. */
    float *points;    /* the stage's own copy of boxes or keypoints */
    bool *is_dropped; /* for each box */
    int64_t size[2];
} stki_frame;

/* ---- Pixels and masks, in frame.c ---- */

stk_status stki_frame_start(stki_frame *frame, stk_call *call);

/* The size and format that the pixels will have, with no data. */
stki_image stki_frame_result(const stki_frame *frame);

/* Makes the pixels in scratch memory, and starts a new pass from them. */
stk_status stki_frame_flush(stki_frame *frame, const stki_fused *state, stk_call *call);

/* Makes the pixels, so that step `index` can change them in place. */
stk_status stki_frame_make_current(stki_frame *frame, int32_t index, const stki_fused *state,
                                   stk_call *call);

/* Adds the geometry of a step, which has the frame at `place`, to the pass. Where the pass cannot
 * take it, the pixels are made first; with no `call`, it returns STK_END instead. */
stk_status stki_frame_move(stki_frame *frame, const stki_fused_step *step, int32_t place,
                           const stki_geometry *geometry, const stki_fused *state, stk_call *call);

/* Gives the output, for a field that loses no entries. */
stk_status stki_frame_finish(stki_frame *frame, const stki_fused *state, stk_call *call);

/* ---- Boxes, keypoints and what else there is for each box, in objects.c ---- */

/* For each field that is no image, in order. `frames` are all of the stage's. */
stk_status stki_objects_start(stki_frame *frame, const stki_frame *frames, stk_call *call);

/* `pairs` are the keypoints that a mirror exchanges. */
stk_status stki_objects_move(stki_frame *frame, const stki_motion *motion, stki_list pairs,
                             stk_call *call);

/* Gives the output, without the entries of dropped boxes. */
stk_status stki_objects_finish(stki_frame *frame, const stki_frame *frames, const stki_fused *state,
                               stk_call *call);

#endif
