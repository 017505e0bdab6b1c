#include "pipeline/exec/slab.h"

#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/pages.h"
#include "pipeline/exec/executor.h"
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
    if (bytes <= pool->byte_limit) {
        return STK_OK;
    }
    return stki_fail(failure, STK_E_NOMEM,
                     "one batch needs %" PRId64 " bytes, and the memory limit is %" PRId64, bytes,
                     pool->byte_limit);
}

stk_status stki_pool_init(stki_executor *executor, stki_failure *failure)
{
    stki_pool *pool = &executor->pool;
    uint64_t limit = executor->opts.memory_limit;
    pool->byte_limit = limit > 0 && limit < INT64_MAX ? (int64_t)limit : STKI_NO_LIMIT;
    pool->slab_limit = STKI_NO_LIMIT;
    pool->batches_per_slab = 1;
    if (!executor->plan.is_fixed) {
        return STK_OK;
    }
    stki_layout *layout = &executor->placer.layout;
    STKI_TRY(stki_layout_measure(layout, &executor->plan, NULL, 0,
                                 executor->plan.schedule.batch_size, NULL, failure));
    pool->batch_bytes = layout->bytes;
    int64_t slab_bytes = stki_min(SLAB_BYTES, pool->byte_limit / FEWEST_SMALL_SLABS);
    pool->batches_per_slab = stki_clamp(slab_bytes / layout->bytes, 1, MOST_BATCHES_PER_SLAB);
    return check_fits(pool, layout->bytes, failure);
}

static void free_memory(stki_executor *executor, stki_slab *slab)
{
    if (executor->staging) {
        stki_staging_free(executor, slab);
    } else {
        free(slab->memory);
    }
    executor->pool.bytes -= slab->bytes;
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

static stk_status resize(stki_executor *executor, stki_slab *slab, int64_t bytes,
                         stki_failure *failure)
{
    stki_pool *pool = &executor->pool;
    free_memory(executor, slab);
    if (!executor->plan.is_fixed) {
        /* Headroom lets the sizes settle, after which nothing is allocated. */
        bytes = stki_min(bytes + bytes / 4, pool->byte_limit - pool->bytes);
    }
    STKI_TRY(executor->staging ? stki_staging_allocate(executor, slab, bytes, failure)
                               : allocate_host(slab, bytes, failure));
    slab->bytes = bytes;
    pool->bytes += bytes;
    return STK_OK;
}

static bool init_batch(stk_batch *batch, stki_slab *slab)
{
    const stki_executor *executor = slab->executor;
    const stki_plan *plan = &executor->plan;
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
        stki_arena_zeroed(arena, (size_t)executor->register_count, sizeof(int64_t));
    return batch->tensors && batch->columns && batch->shapes && batch->strides && batch->samples &&
           batch->cursor.registers;
}

static void destroy_slab(stki_executor *executor, stki_slab *slab)
{
    free_memory(executor, slab);
    stki_arena_free(&slab->arena);
    free(slab);
    executor->pool.slab_count--;
}

static stki_slab *create_slab(stki_executor *executor)
{
    stki_slab *slab = calloc(1, sizeof *slab);
    if (!slab) {
        return NULL;
    }
    executor->pool.slab_count++;
    slab->executor = executor;
    int64_t count = executor->pool.batches_per_slab;
    slab->batches = stki_arena_zeroed(&slab->arena, (size_t)count, sizeof *slab->batches);
    for (int64_t index = 0; index < count; index++) {
        if (!slab->batches || !init_batch(&slab->batches[index], slab)) {
            destroy_slab(executor, slab);
            return NULL;
        }
    }
    return slab;
}

/* Frees idle slabs until the first, or a new one, can have `bytes`. */
static bool make_room(stki_executor *executor, int64_t bytes)
{
    stki_pool *pool = &executor->pool;
    int64_t room = executor->oldest_slab ? stki_budget_for_slabs(executor) : pool->byte_limit;
    while (pool->bytes - (pool->idle ? pool->idle->bytes : 0) > room - bytes) {
        stki_slab *spare = pool->idle;
        if (!spare) {
            executor->metrics.period.has_met_memory_limit = true;
            return false;
        }
        pool->idle = spare->next;
        destroy_slab(executor, spare);
    }
    return pool->idle || pool->slab_count < pool->slab_limit;
}

stk_status stki_pool_acquire(stki_executor *executor, int64_t bytes, stki_slab **slab,
                             stki_failure *failure)
{
    stki_pool *pool = &executor->pool;
    *slab = NULL;
    STKI_TRY(check_fits(pool, bytes, failure));
    pool->is_starved = !make_room(executor, bytes);
    if (pool->is_starved) {
        return STK_OK;
    }
    if (!pool->idle && !(pool->idle = create_slab(executor))) {
        return stki_fail_memory(failure);
    }
    if (pool->idle->bytes < bytes) {
        STKI_TRY(resize(executor, pool->idle, bytes, failure));
    }
    *slab = pool->idle;
    pool->idle = pool->idle->next;
    (*slab)->next = NULL;
    return STK_OK;
}

void stki_pool_recycle(stki_executor *executor, stki_slab *slab)
{
    stki_pool *pool = &executor->pool;
    if (executor->is_closed) {
        destroy_slab(executor, slab);
        return;
    }
    if (pool->surplus > 0 && !executor->staging && pool->batches_per_slab == 1) {
        /* Not on a device, where freeing memory stalls every stream. */
        pool->surplus--;
        destroy_slab(executor, slab);
    } else {
        /* The slab that was used last is the likeliest to be in cache still. */
        slab->next = pool->idle;
        pool->idle = slab;
    }
    if (pool->is_starved || executor->depth == 0) {
        pool->is_starved = false;
        stki_executor_wake(executor);
    }
}

void stki_pool_free_idle(stki_executor *executor)
{
    while (executor->pool.idle) {
        stki_slab *slab = executor->pool.idle;
        executor->pool.idle = slab->next;
        destroy_slab(executor, slab);
    }
}
