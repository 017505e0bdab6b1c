#include "pipeline/exec/budget.h"

#include <stoker/image.h>

#include "lib/base/arith.h"

/* Caches leave at least this part of the limit, and this many batches. */
enum {
    WORKING_PART = 4,
    WORKING_BATCHES = 4,
    /* Remote reads get this part of the limit, if that leaves these batches. */
    FETCH_PART = 4,
    BATCHES_BESIDE_FETCHES = 2,
    SHARED_PART = 2
};

stki_budget stki_budget_start(const stki_plan *plan, uint64_t limit, int64_t batch_bytes)
{
    stki_budget budget = {.limit = limit > 0 && limit < INT64_MAX ? (int64_t)limit : STKI_NO_LIMIT,
                          .batch_bytes = batch_bytes};
    for (int32_t index = 0; index < plan->local_count; index++) {
        if (plan->locals[index]->flags & STKI_STAGE_GROWS_INDEX) {
            budget.index_room = budget.limit / STK_SEEK_PART_OF_LIMIT;
        }
        budget.shared_wanted =
            stki_add_capped(budget.shared_wanted, plan->locals[index]->shared_bytes);
    }
    budget.shared_room = stki_min(budget.shared_wanted, budget.limit / SHARED_PART);
    int64_t rest = budget.limit - budget.index_room - budget.shared_room;
    if (plan->fetches) {
        budget.fetch_room =
            stki_clamp(rest - stki_multiply_capped(batch_bytes, BATCHES_BESIDE_FETCHES), 0,
                       stki_min(budget.limit / FETCH_PART, STKI_LARGEST_FETCH_ROOM));
    }
    int64_t working =
        stki_max(budget.limit / WORKING_PART, stki_multiply_capped(batch_bytes, WORKING_BATCHES));
    budget.cache_room = stki_clamp(rest - budget.fetch_room - working, 0, plan->cache_budget);
    return budget;
}
