/* The shapes and places of a batch's columns, and how rows are put into them. */
#ifndef STOKER_PIPELINE_EXEC_LAYOUT_H
#define STOKER_PIPELINE_EXEC_LAYOUT_H

#include "pipeline/exec/slab.h"

enum {
    STKI_COLUMN_ALIGNMENT = 256 /* what DLPack and CUDA expect */
};

bool stki_layout_init(stki_layout *layout, const stki_plan *plan, stki_arena *arena);

/* Lays out `rows` rows, the first `valid_rows` of which are `samples`. A fixed plan needs no
 * samples, and always gets the offsets of a full batch. If one sample does not go with the others,
 * it is put in `*misfit`. */
stk_status stki_layout_measure(stki_layout *layout, const stki_plan *plan,
                               stki_sample *const *samples, int64_t valid_rows, int64_t rows,
                               const stki_sample **misfit, stki_failure *failure);

/* Points the batch's tensors and columns into `memory`, and writes the offsets of ragged rows. */
void stki_layout_apply(const stki_layout *layout, const stki_plan *plan, stk_batch *batch,
                       unsigned char *memory);

/* The value that a prepared or written sample has for a column. */
static inline const stki_value *stki_sample_column(const stki_plan *plan, const stki_sample *sample,
                                                   int32_t column)
{
    return &sample->values[plan->programs[sample->id.source].column_values[column]];
}

/* Copies what is not in the row already, and returns how many bytes that was. */
int64_t stki_layout_store(const stki_plan *plan, stk_batch *batch, const stki_sample *samples,
                          int64_t count);

void stki_layout_store_padding(const stki_plan *plan, stk_batch *batch, int64_t row, int64_t count);

#endif
