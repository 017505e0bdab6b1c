/* The public side of a batch. */
#include <string.h>

#include "pipeline/exec/staging.h"

static const stki_plan *plan_of(const stk_batch *batch)
{
    return &batch->slab->executor->plan;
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
    uint64_t epoch = plan->schedule.batches_span_epochs ? 0 : (uint64_t)batch->cursor.epoch;
    return (int64_t)((uint64_t)plan->first_epoch + epoch);
}

void stk_batch_release(stk_batch *batch)
{
    if (!batch || atomic_fetch_sub(&batch->references, 1) != 1) {
        return;
    }
    stki_slab *slab = batch->slab;
    stki_executor *executor = slab->executor;
    if (executor->staging) {
        stki_staging_release(executor, batch);
    }
    atomic_fetch_sub_explicit(&executor->held, 1, memory_order_relaxed);
    if (atomic_fetch_sub(&slab->unreleased, 1) == 1) {
        stki_executor_return_slab(executor, slab);
    }
}
