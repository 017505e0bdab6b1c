/* The memory of batches: allocates slabs within the budget, and reuses them. Needs the lock. */
#ifndef STOKER_PIPELINE_EXEC_POOL_H
#define STOKER_PIPELINE_EXEC_POOL_H

#include "pipeline/exec/budget.h"
#include "pipeline/exec/monitor.h"
#include "pipeline/exec/slab.h"

typedef struct stki_pool {
    /* Constant. */
    const stki_plan *plan;
    stki_monitor *monitor;
    stki_budget *budget;
    struct stki_staging *staging; /* NULL for plain host batches */
    int32_t register_count;
    int64_t batches_per_slab; /* at most */
    bool has_prefetch;

    stki_slab *idle;
    int64_t slab_count;
    int64_t retiring;  /* slabs that the staging will recycle by itself */
    int64_t surplus;   /* slabs to free, since the depth has shrunk */
    bool is_capped;    /* the host is far ahead of the device, so more slabs would gain nothing */
    bool is_starved;   /* the last request found no room */
    bool is_closed;    /* so a slab that comes back is freed */
    atomic_llong held; /* batches that the consumer has not released */
} stki_pool;

/* Sets `batches_per_slab`. Fails if not even one batch fits the limit. */
stk_status stki_pool_size_slabs(stki_pool *pool, stki_failure *failure);

/* A slab for batches of `batch_bytes`. `*slab` is NULL, with STK_OK, until a release makes room.
 * One that `is_urgent` may use the whole limit. */
stk_status stki_pool_acquire(stki_pool *pool, int64_t batch_bytes, bool is_urgent, stki_slab **slab,
                             stki_failure *failure);

/* Takes back a slab that nothing uses any more. */
void stki_pool_recycle(stki_pool *pool, stki_slab *slab);

void stki_pool_free_idle(stki_pool *pool);

#endif
