#include "pipeline/exec/budget.h"

#include <stoker/image.h>

#include "lib/base/arith.h"

/* Caches leave at least this part of the limit, and this many batches. */
enum {
    WORKING_PART = 4,
    WORKING_BATCHES = 4
};

stki_budget stki_budget_start(const stki_plan *plan, uint64_t limit, int64_t batch_bytes)
{
    stki_budget budget = {.limit = limit > 0 && limit < INT64_MAX ? (int64_t)limit : STKI_NO_LIMIT,
                          .batch_bytes = batch_bytes};
    for (int32_t index = 0; index < plan->local_count; index++) {
        if (plan->locals[index]->flags & STKI_STAGE_GROWS_INDEX) {
            budget.index_room = budget.limit / STK_SEEK_PART_OF_LIMIT;
        }
    }
    int64_t working =
        stki_max(budget.limit / WORKING_PART, stki_multiply_capped(batch_bytes, WORKING_BATCHES));
    budget.cache_room =
        stki_clamp(budget.limit - budget.index_room - working, 0, plan->cache_budget);
    return budget;
}
