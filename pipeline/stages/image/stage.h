/* The one stage that runs all consecutive operations on a field of pixels. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_STAGE_H
#define STOKER_PIPELINE_STAGES_IMAGE_STAGE_H

#include "kernels/image/kernels.h"
#include "pipeline/stage.h"
#include "pipeline/stages/image/operation.h"

/* The stage's state. */
typedef struct stki_augment {
    stki_image_kernels kernels;
    stki_pixel_format input;
    /* The last operation's. Earlier ones belong to earlier stages, which the chain keeps alive. */
    stki_normalization *owned;
    size_t count;
    stki_operation operations[];
} stki_augment;

/* What a builder adds. */
typedef struct stki_augment_step {
    const char *name; /* the builder's, which is also the stage's kind */
    const char *field;
    stki_image input; /* from stki_augment_input() */
    stki_operation operation;
    uint64_t settings;         /* a hash of what `operation` points to */
    stki_normalization *owned; /* taken over, for free() */
} stki_augment_step;

/* Describes the pixels in a field, or fails if it has none or their layout is unclear. */
stk_status stki_augment_input(const stk_dataset *dataset, const char *field, stki_image *image,
                              stki_failure *failure);

STK_USE stk_dataset *stki_augment_add(stk_dataset *dataset, const stki_augment_step *step);

/* The state of `stage`, or NULL if that is NULL or another kind of stage. */
const stki_augment *stki_augment_of(const stki_stage *stage);

#endif
