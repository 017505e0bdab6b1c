/* The public side of a batch. */
#include <string.h>

#include "pipeline/exec/pool.h"

static const stki_plan *plan_of(const stk_batch *batch)
{
    return batch->slab->pool->plan;
}

int32_t stk_batch_field_count(const stk_batch *batch)
{
    return batch ? plan_of(batch)->column_count : 0;
}

const stk_tensor *stk_batch_field_at(const stk_batch *batch, int32_t index)
{
    return batch && index >= 0 && index < stk_batch_field_count(batch) ? &batch->delivered[index]
                                                                       : NULL;
}

const stk_tensor *stk_batch_field(const stk_batch *batch, const char *name)
{
    for (int32_t index = 0; name && index < stk_batch_field_count(batch); index++) {
        if (strcmp(batch->delivered[index].name, name) == 0) {
            return &batch->delivered[index];
        }
    }
    return NULL;
}

int64_t stk_batch_rows(const stk_batch *batch)
{
    return batch ? batch->rows : 0;
}

int64_t stk_batch_valid_rows(const stk_batch *batch)
{
    return batch ? batch->valid_rows : 0;
}

int64_t stk_batch_epoch(const stk_batch *batch)
{
    if (!batch) {
        return 0;
    }
    const stki_plan *plan = plan_of(batch);
    return (int64_t)stki_plan_pass(plan,
                                   plan->schedule.batches_span_epochs ? 0 : batch->cursor.epoch);
}
