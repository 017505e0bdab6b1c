#include "pipeline/exec/budget.h"

#include <inttypes.h>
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

enum {
    MIB = 1 << 20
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

/* Ranks take turns among the lanes, so each meets only some of them. */
static int64_t shuffle_bytes_of_rank(const stki_source *source, int64_t ranks)
{
    int64_t parts = stki_max(source->groups.lanes, 1);
    while (ranks > 0) {
        int64_t rest = parts % ranks;
        parts = ranks;
        ranks = rest;
    }
    return source->shuffle_bytes / parts;
}

/* The limit that would do for the shuffles in `order` that are short of room, or 0 if none is. */
static int64_t limit_for_shuffles(const stki_budget *budget, const stki_plan *plan,
                                  const stki_order *order, int64_t ranks)
{
    int64_t limit = 0;
    for (; order; order = order->input) {
        const stk_dataset *node = order->node;
        const stki_source *source = plan->programs[order->first_source].source;
        if (node->kind == STKI_NODE_SHARD) {
            ranks = stki_multiply_capped(ranks, node->count);
        } else if (node->kind == STKI_NODE_PACK) {
            ranks = 1; /* Each reads every document. */
        } else if (node->kind == STKI_NODE_SHUFFLE && source->shuffle_bytes > 0) {
            double share = stki_share(source->stage.shared_bytes, budget->shared_wanted);
            double needed = (double)shuffle_bytes_of_rank(source, ranks);
            if (share * (double)budget->shared_room < needed) {
                needed += (double)source->spare_bytes;
                limit = stki_max(limit, (int64_t)(SHARED_PART * needed / share));
            }
        }
        limit = stki_max(limit, limit_for_shuffles(budget, plan, order->second, ranks));
    }
    return limit;
}

stk_status stki_budget_promise(const stki_budget *budget, stki_plan *plan, stki_failure *failure)
{
    bool is_short = budget->shared_room < budget->shared_wanted;
    int64_t limit = is_short ? limit_for_shuffles(budget, plan, plan->order, 1) : 0;
    if (limit == 0) {
        return STK_OK;
    }
    plan->promises.extra_unpacking = stki_arena_format(
        &plan->arena,
        "the memory limit does not hold the rows that the shuffle mixes, so they are unpacked "
        "again and again; raise it to %" PRId64 " MiB, or mix fewer with --shuffle-groups",
        stki_divide_up(limit, MIB));
    return plan->promises.extra_unpacking ? STK_OK : stki_fail_memory(failure);
}
