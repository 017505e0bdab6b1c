#include "lib/train/cpu/pool.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "lib/base/thread.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum {
    /* Layers follow each other faster than a thread can fall asleep and wake, so it polls for about
     * as long as that would take. */
    POLL_NS = 50000
};

typedef struct worker {
    stki_task_pool *pool;
    pthread_t thread;
    int32_t index;
} worker;

struct stki_task_pool {
    /* Written only while no task is unfinished, and read only by a thread that has claimed one. */
    stki_task_fn *run;
    void *context;
    int64_t count;

    /* The caller waits for tasks and not for threads, so one that the system has put aside in
     * favour of a loader's holds nothing up. */
    _Atomic int64_t unclaimed;
    _Atomic int64_t unfinished;
    _Atomic int32_t sleepers;
    _Atomic int32_t limit;
    _Atomic bool caller_sleeps;
    _Atomic bool stopping;

    pthread_mutex_t mutex;
    pthread_cond_t work_ready;
    pthread_cond_t work_done;
    pthread_cond_t limit_changed;
    int32_t worker_count;
    worker workers[];
};

/* Vanishing gradients would otherwise make a step many times slower. Returns the earlier mode. */
static unsigned flush_denormals(void)
{
#ifdef __x86_64__
    const unsigned flush_results_and_operands = 0x8040;
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | flush_results_and_operands);
    return mode;
#else
    return 0;
#endif
}

static void restore_denormals(unsigned mode)
{
#ifdef __x86_64__
    _mm_setcsr(mode);
#else
    (void)mode;
#endif
}

static bool has_work(const stki_task_pool *pool)
{
    return pool->unclaimed > 0 || pool->stopping;
}

static bool is_done(const stki_task_pool *pool)
{
    return pool->unfinished == 0;
}

static bool poll_for(const stki_task_pool *pool, bool (*condition)(const stki_task_pool *))
{
    int64_t deadline = stki_now_ns() + POLL_NS;
    while (!condition(pool)) {
        if (stki_now_ns() > deadline) {
            return false;
        }
#ifdef __x86_64__
        _mm_pause();
#endif
    }
    return true;
}

static void wake(stki_task_pool *pool, pthread_cond_t *condition)
{
    pthread_mutex_lock(&pool->mutex);
    pthread_cond_broadcast(condition);
    pthread_mutex_unlock(&pool->mutex);
}

static void take_tasks(stki_task_pool *pool, int32_t thread)
{
    int64_t left;
    while (thread < pool->limit && (left = atomic_fetch_sub(&pool->unclaimed, 1)) > 0) {
        pool->run(pool->context, pool->count - left, thread);
        if (atomic_fetch_sub(&pool->unfinished, 1) == 1 && pool->caller_sleeps) {
            wake(pool, &pool->work_done);
        }
    }
}

static void sleep_until_needed(stki_task_pool *pool, int32_t thread)
{
    pthread_mutex_lock(&pool->mutex);
    while (thread >= pool->limit && !pool->stopping) {
        pthread_cond_wait(&pool->limit_changed, &pool->mutex);
    }
    pool->sleepers++;
    while (!has_work(pool)) {
        pthread_cond_wait(&pool->work_ready, &pool->mutex);
    }
    pool->sleepers--;
    pthread_mutex_unlock(&pool->mutex);
}

static void *work(void *argument)
{
    const worker *self = argument;
    stki_task_pool *pool = self->pool;
    flush_denormals();
    while (!pool->stopping) {
        take_tasks(pool, self->index);
        if (self->index >= pool->limit || !poll_for(pool, has_work)) {
            sleep_until_needed(pool, self->index);
        }
    }
    return NULL;
}

stk_status stki_task_pool_start(int32_t threads, stki_task_pool **started, stki_failure *failure)
{
    stki_task_pool *pool = calloc(1, sizeof *pool + (size_t)threads * sizeof(worker));
    if (!pool) {
        return stki_fail_memory(failure);
    }
    pool->limit = threads;
    pthread_mutex_init(&pool->mutex, NULL);
    stki_condition_init(&pool->work_ready);
    stki_condition_init(&pool->work_done);
    stki_condition_init(&pool->limit_changed);
    for (; pool->worker_count < threads - 1; pool->worker_count++) {
        worker *next = &pool->workers[pool->worker_count];
        *next = (worker){.pool = pool, .index = pool->worker_count + 1};
        stk_status status = stki_thread_start(&next->thread, "stoker-train", work, next, failure);
        if (status != STK_OK) {
            stki_task_pool_stop(pool);
            return status;
        }
    }
    *started = pool;
    return STK_OK;
}

void stki_task_pool_stop(stki_task_pool *pool)
{
    if (!pool) {
        return;
    }
    pool->stopping = true;
    wake(pool, &pool->limit_changed);
    wake(pool, &pool->work_ready);
    for (int32_t index = 0; index < pool->worker_count; index++) {
        pthread_join(pool->workers[index].thread, NULL);
    }
    pthread_cond_destroy(&pool->work_ready);
    pthread_cond_destroy(&pool->work_done);
    pthread_cond_destroy(&pool->limit_changed);
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}

void stki_task_pool_limit(stki_task_pool *pool, int32_t threads)
{
    pool->limit = (int32_t)stki_clamp(threads, 1, pool->worker_count + 1);
    wake(pool, &pool->limit_changed);
}

static void share(stki_task_pool *pool, int64_t count, stki_task_fn *run, void *context)
{
    pool->run = run;
    pool->context = context;
    pool->count = count;
    pool->unfinished = count;
    pool->unclaimed = count;
    if (pool->sleepers > 0) {
        wake(pool, &pool->work_ready);
    }
    take_tasks(pool, 0);
    if (poll_for(pool, is_done)) {
        return;
    }
    pthread_mutex_lock(&pool->mutex);
    pool->caller_sleeps = true;
    while (!is_done(pool)) {
        pthread_cond_wait(&pool->work_done, &pool->mutex);
    }
    pool->caller_sleeps = false;
    pthread_mutex_unlock(&pool->mutex);
}

void stki_task_pool_run(stki_task_pool *pool, int64_t count, stki_task_fn *run, void *context)
{
    unsigned mode = flush_denormals();
    if (count > 1 && pool->limit > 1) {
        share(pool, count, run, context);
    } else {
        for (int64_t task = 0; task < count; task++) {
            run(context, task, 0);
        }
    }
    restore_denormals(mode);
}
