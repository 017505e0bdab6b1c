/* The one stage that runs consecutive operations on pixels: what stage.c builds and run.c runs. */
#ifndef STOKER_PIPELINE_STAGES_IMAGE_FUSED_H
#define STOKER_PIPELINE_STAGES_IMAGE_FUSED_H

#include "kernels/image/kernels.h"
#include "pipeline/stages/image/operation.h"

typedef struct stki_fused_field {
    const char *name;
    int32_t place; /* among the stage's inputs, and its outputs */
    stki_pixel_format input;
    bool is_fixed; /* its output has one shape, which need not be checked for each sample */
    /* From this step on it is only edited in place, so it can be in its output by then. */
    int32_t settled_step;
    const stki_normalization *first_normalization; /* or NULL */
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
    const int32_t *fields; /* the operation's `field`, and then its `also` */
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

/* Whether all of its gates are open for this sample. */
bool stki_step_runs(const stki_fused_step *step, const stk_call *call);

#endif
