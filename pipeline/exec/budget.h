/* How the memory limit is shared out, in bytes. */
#ifndef STOKER_PIPELINE_EXEC_BUDGET_H
#define STOKER_PIPELINE_EXEC_BUDGET_H

#include "pipeline/plan/plan.h"

typedef struct stki_budget {
    /* Constant. */
    int64_t limit;
    int64_t batch_bytes; /* if the plan is fixed */
    int64_t index_room;  /* set aside for seek indexes */
    int64_t cache_room;  /* and for caches */
    int64_t fetch_room;  /* and for what is read ahead from remote storage */
    /* And for what stages keep for all workers, of which they would like so much. */
    int64_t shared_room;
    int64_t shared_wanted;

    int64_t slab_bytes;
    int64_t run_bytes;
    int64_t fetched_bytes;
    int64_t claimed; /* for large temporaries */
    int64_t most_claimed;
    int32_t waiting_claims;
} stki_budget;

enum {
    /* Between samples, the workers keep at most this part of the limit, half of it for stages. */
    STKI_KEPT_PART = 8,
    STKI_LARGEST_FETCH_ROOM = 256 << 20
};

/* A `limit` of 0 means none. */
stki_budget stki_budget_start(const stki_plan *plan, uint64_t limit, int64_t batch_bytes);

/* Sets the promise `extra_unpacking`, which depends on the limit. */
stk_status stki_budget_promise(const stki_budget *budget, stki_plan *plan, stki_failure *failure);

/* The room for slabs, runs and claims together. */
static inline int64_t stki_budget_working_room(const stki_budget *budget)
{
    int64_t room = budget->limit - budget->cache_room - budget->index_room - budget->fetch_room -
                   budget->shared_room;
    return budget->most_claimed > 0 ? room - room / STKI_KEPT_PART : room;
}

/* Slabs leave room for the most that was ever claimed at once, so that claims rarely wait. */
static inline int64_t stki_budget_slab_room(const stki_budget *budget)
{
    return stki_budget_working_room(budget) - budget->run_bytes - budget->most_claimed;
}

#endif
