#include "pipeline/exec/pool.h"

#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/pages.h"
#include "pipeline/exec/layout.h"
#include "pipeline/exec/staging.h"

enum {
    SLAB_BYTES = 512 * 1024,
    MOST_BATCHES_PER_SLAB = 256,
    /* Under a tight ceiling, slabs shrink so that this many still fit. */
    FEWEST_SMALL_SLABS = 8
};

static stk_status check_fits(const stki_pool *pool, int64_t bytes, stki_failure *failure)
{
    if (bytes <= pool->budget->limit) {
        return STK_OK;
    }
    return stki_fail(failure, STK_E_NOMEM,
                     "one batch needs %" PRId64 " bytes, and the memory limit is %" PRId64, bytes,
                     pool->budget->limit);
}

stk_status stki_pool_size_slabs(stki_pool *pool, stki_failure *failure)
{
    int64_t batch_bytes = pool->budget->batch_bytes;
    int64_t slab_bytes = stki_min(SLAB_BYTES, pool->budget->limit / FEWEST_SMALL_SLABS);
    pool->batches_per_slab =
        pool->plan->is_fixed ? stki_clamp(slab_bytes / batch_bytes, 1, MOST_BATCHES_PER_SLAB) : 1;
    return check_fits(pool, batch_bytes, failure);
}

static void free_memory(stki_pool *pool, stki_slab *slab)
{
    if (pool->staging) {
        stki_staging_free(pool->staging, slab);
    } else {
        free(slab->memory);
    }
    pool->budget->slab_bytes -= slab->bytes;
    slab->memory = NULL;
    slab->bytes = 0;
}

static stk_status allocate_host(stki_slab *slab, int64_t bytes, stki_failure *failure)
{
    slab->memory = stki_pages_allocate((size_t)bytes, STKI_COLUMN_ALIGNMENT);
    if (!slab->memory) {
        return stki_fail(failure, STK_E_NOMEM, "out of memory for a batch of %" PRId64 " bytes",
                         bytes);
    }
    return STK_OK;
}

static stk_status resize(stki_pool *pool, stki_slab *slab, int64_t bytes, stki_failure *failure)
{
    free_memory(pool, slab);
    if (!pool->plan->is_fixed) {
        /* Headroom lets the sizes settle, after which nothing is allocated. */
        bytes = stki_min(bytes + bytes / 4, pool->budget->limit - pool->budget->slab_bytes);
    }
    STKI_TRY(pool->staging ? stki_staging_allocate(pool->staging, slab, bytes, failure)
                           : allocate_host(slab, bytes, failure));
    slab->bytes = bytes;
    pool->budget->slab_bytes += bytes;
    return STK_OK;
}

static bool init_batch(stk_batch *batch, stki_slab *slab)
{
    const stki_plan *plan = slab->pool->plan;
    stki_arena *arena = &slab->arena;
    size_t samples = plan->is_direct ? 0 : (size_t)plan->schedule.batch_size;
    batch->slab = slab;
    batch->tensors = stki_arena_zeroed(arena, (size_t)plan->column_count, sizeof *batch->tensors);
    batch->delivered = batch->tensors;
    batch->columns = stki_arena_zeroed(arena, (size_t)plan->column_count, sizeof *batch->columns);
    batch->shapes = stki_arena_zeroed(arena, (size_t)plan->axis_count, sizeof *batch->shapes);
    batch->strides = stki_arena_zeroed(arena, (size_t)plan->axis_count, sizeof *batch->strides);
    batch->samples = stki_arena_zeroed(arena, samples, sizeof *batch->samples);
    batch->cursor.registers =
        stki_arena_zeroed(arena, (size_t)slab->pool->register_count, sizeof(int64_t));
    return batch->tensors && batch->columns && batch->shapes && batch->strides && batch->samples &&
           batch->cursor.registers;
}

static void destroy_slab(stki_pool *pool, stki_slab *slab)
{
    free_memory(pool, slab);
    stki_arena_free(&slab->arena);
    free(slab);
    pool->slab_count--;
}

static stki_slab *create_slab(stki_pool *pool)
{
    stki_slab *slab = calloc(1, sizeof *slab);
    if (!slab) {
        return NULL;
    }
    pool->slab_count++;
    slab->pool = pool;
    int64_t count = pool->batches_per_slab;
    slab->batches = stki_arena_zeroed(&slab->arena, (size_t)count, sizeof *slab->batches);
    for (int64_t index = 0; index < count; index++) {
        if (!slab->batches || !init_batch(&slab->batches[index], slab)) {
            destroy_slab(pool, slab);
            return NULL;
        }
    }
    return slab;
}

/* Frees idle slabs until the first, or a new one, can have `bytes`. */
static bool make_room(stki_pool *pool, int64_t bytes, int64_t room)
{
    while (pool->budget->slab_bytes - (pool->idle ? pool->idle->bytes : 0) > room - bytes) {
        stki_slab *spare = pool->idle;
        if (!spare) {
            return false;
        }
        pool->idle = spare->next;
        destroy_slab(pool, spare);
    }
    return pool->idle || !pool->is_capped;
}

stk_status stki_pool_acquire(stki_pool *pool, int64_t batch_bytes, bool is_urgent, stki_slab **slab,
                             stki_failure *failure)
{
    int64_t bytes = batch_bytes * pool->batches_per_slab;
    int64_t room = is_urgent ? pool->budget->limit : stki_budget_slab_room(pool->budget);
    *slab = NULL;
    STKI_TRY(check_fits(pool, bytes, failure));
    pool->is_starved = !make_room(pool, bytes, room);
    if (pool->is_starved) {
        return STK_OK;
    }
    if (!pool->idle && !(pool->idle = create_slab(pool))) {
        return stki_fail_memory(failure);
    }
    if (pool->idle->bytes < bytes) {
        STKI_TRY(resize(pool, pool->idle, bytes, failure));
    }
    *slab = pool->idle;
    pool->idle = pool->idle->next;
    (*slab)->next = NULL;
    return STK_OK;
}

void stki_pool_recycle(stki_pool *pool, stki_slab *slab)
{
    if (pool->is_closed) {
        destroy_slab(pool, slab);
        return;
    }
    if (pool->surplus > 0 && !pool->staging && pool->batches_per_slab == 1) {
        /* Not on a device, where freeing memory stalls every stream. */
        pool->surplus--;
        destroy_slab(pool, slab);
    } else {
        /* The slab that was used last is the likeliest to be in cache still. */
        slab->next = pool->idle;
        pool->idle = slab;
    }
    if (pool->is_starved || !pool->has_prefetch) {
        pool->is_starved = false;
        stki_wake_worker(pool->monitor);
    }
}

void stki_pool_free_idle(stki_pool *pool)
{
    while (pool->idle) {
        stki_slab *slab = pool->idle;
        pool->idle = slab->next;
        destroy_slab(pool, slab);
    }
}
