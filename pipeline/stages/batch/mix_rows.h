/* Mixes each row of a batch with the one that is as far from the other end. */
#ifndef STOKER_PIPELINE_STAGES_BATCH_MIX_ROWS_H
#define STOKER_PIPELINE_STAGES_BATCH_MIX_ROWS_H

#include "kernels/augment/kernels.h"
#include "pipeline/chain/node.h"

/* The places of the batch stage's fields. */
enum {
    STKI_MIXED_PIXELS,
    STKI_MIXED_OTHER_LABELS,
    STKI_MIXED_WEIGHTS,
    STKI_MIXED_TARGETS /* only if `is_for_batch` */
};

typedef struct stki_mixing {
    const char *fields[STKI_BATCH_STAGE_FIELDS];
    const stki_augment_kernels *kernels;
    double blend_alpha; /* either may be 0, to leave that method out */
    double cut_alpha;
    double skip_probability;
    /* timm's way: one draw serves the whole batch, and it cuts with `cut_probability`. Otherwise
     * each pair draws, and a coin picks the method. */
    bool is_for_batch;
    double cut_probability;
    int64_t planes; /* these describe a row, for cutting */
    int64_t height;
    int64_t width;
} stki_mixing;

/* The `run` of a stki_batch_stage whose settings are a stki_mixing. */
void stki_mix_rows(const void *settings, const stk_tensor *tensors, bool is_unfinished,
                   int64_t valid_rows, stki_random *random);

#endif
