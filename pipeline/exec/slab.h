/* Batches, and the slabs of memory that hold them. Small batches share a slab,
 * so that they share one wake-up and one upload; a large batch has its own. */
#ifndef STOKER_PIPELINE_EXEC_SLAB_H
#define STOKER_PIPELINE_EXEC_SLAB_H

#include "pipeline/exec/sample.h"
#include "pipeline/plan/state.h"

/* Where each column of a batch lies. */
typedef struct stki_layout {
    int64_t *shapes; /* of all columns, one after another */
    int64_t *offsets;
    int64_t *sizes;
    int64_t bytes; /* a multiple of the alignment */
} stki_layout;

struct stk_batch {
    struct stki_slab *slab;
    atomic_int references; /* the caller's, and one for each export */
    int64_t rows;
    int64_t valid_rows;
    stki_cursor cursor; /* just after this batch */

    stk_tensor *tensors;
    const stk_tensor *delivered; /* the same, unless the staging has its own */
    int64_t *shapes;
    int64_t *strides;
    unsigned char **columns; /* where the workers write */
    int64_t laid_out_rows;

    int64_t first_position; /* if the plan is direct */
    stki_sample **samples;  /* if it is not */

    int64_t pending; /* rows still to write, plus one for a batch stage */
    bool has_stage_begun;
    stk_error *error; /* of the lowest row that failed */
    int64_t error_row;
    stki_bad_samples bad;
};

typedef struct stki_slab {
    struct stki_slab *next;
    struct stki_pool *pool;
    stki_arena arena;
    stk_batch *batches;
    unsigned char *memory;
    int64_t bytes;
    struct stki_staged_slab *staged;

    /* Counts of batches in this use of the slab, each at most the one before. */
    int64_t capacity;
    int64_t placed;
    int64_t issued; /* to workers; of the next one, `issued_rows` are */
    int64_t filled;
    int64_t issued_rows;
    atomic_llong unreleased;
} stki_slab;

#endif
