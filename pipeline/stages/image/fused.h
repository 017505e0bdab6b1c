/* The one stage that runs consecutive operations on pixels: what stage.c builds and run.c runs. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_FUSED_H
#define STOKER_PIPELINE_STAGES_IMAGE_FUSED_H

#include "kernels/image/kernels.h"
#include "pipeline/stages/image/operation.h"
#include "pipeline/stages/image/pass.h"

/* How a field takes geometry. */
typedef enum stki_role {
    STKI_ROLE_PIXELS,
    STKI_ROLE_MASK,
    STKI_ROLE_BOXES,
    STKI_ROLE_KEYPOINTS,
    STKI_ROLE_ENTRIES, /* it only loses those of dropped boxes */
    STKI_ROLE_SIZE     /* it is an operation's `size_field` */
} stki_role;

typedef struct stki_fused_field {
    const char *name;
    const char *source; /* the input that it is made from; its own name, unless it is new */
    stki_role role;
    int32_t boxes; /* the field whose dropped boxes take entries of this one with them, or -1 */
    int32_t place; /* among the stage's inputs, and its outputs */
    stki_pixel_format input;
    bool is_fixed; /* its output has one shape, which need not be checked for each sample */
    /* From this step on it is only edited in place, so it can be in its output by then. */
    int32_t settled_step;
    const stki_normalization *first_normalization; /* or NULL */
    bool may_be_fractions;                         /* boxes that no earlier stage has moved */
    bool is_changed_after_normalizing;  /* by more than picking pixels, and a last erasure */
    const stki_operation *last_erasure; /* if it is normalised, and ends with one; else NULL */
} stki_fused_field;

/* It is open for a sample whose first uniform draw with `salt` is from `low` up to `high`. */
typedef struct stki_gate {
    uint64_t salt;
    double low;
    double high;
    const struct stki_gate *inner; /* a further one on the same step, or NULL */
} stki_gate;

typedef struct stki_fused_step {
    const stki_operation *operation;
    const int32_t *fields;        /* the operation's `field`, its `also`, and what follows them */
    const stki_padding *paddings; /* of each of those */
    int32_t field_count;
    const stki_gate *gate;  /* NULL if it always runs */
    int32_t governed_count; /* the steps before it on which it has put a gate */
} stki_fused_step;

/* What the earlier steps point to belongs to earlier stages, which the chain keeps alive. */
typedef struct stki_fused {
    stki_arena arena;
    stki_normalization *owned;
    stki_image_kernels kernels;
    const stki_augment_kernels *augment_kernels;
    stki_fused_field *fields;
    int32_t field_count;
    stki_fused_step *steps;
    int32_t step_count;
} stki_fused;

stk_status stki_fused_run(stk_call *call, void *opaque);

/* The state of a stage on pixels; NULL for any other stage, and for none. */
static inline const stki_fused *stki_fused_of(const stki_stage *stage)
{
    return stage && stage->run == stki_fused_run ? stage->state : NULL;
}

static inline bool stki_has_pixels(const stki_fused_field *field)
{
    return field->role == STKI_ROLE_PIXELS || field->role == STKI_ROLE_MASK;
}

/* Whether it does nothing to this sample. */
bool stki_step_is_skipped(const stki_fused_step *step, const stk_call *call);

/* The geometry of a step that has one, for an image with the size of the pass's result. */
stk_status stki_step_draw(const stki_fused_step *step, const stki_pass *pass, const stk_call *call,
                          stki_geometry *geometry, stki_failure *failure);

/* Whether all of its gates are open for this sample. */
bool stki_step_runs(const stki_fused_step *step, const stk_call *call);

#endif
