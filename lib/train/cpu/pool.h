/* The engine's threads. The caller works too, and the others sleep soon after the work ends. */
#ifndef STOKER_TRAIN_CPU_POOL_H
#define STOKER_TRAIN_CPU_POOL_H

#include "lib/base/error.h"

typedef struct stki_task_pool stki_task_pool;

/* `thread` is below the pool's size, and no two tasks run with the same one at once. */
typedef void stki_task_fn(void *context, int64_t task, int32_t thread);

/* `threads` includes the caller. */
stk_status stki_task_pool_start(int32_t threads, stki_task_pool **started, stki_failure *failure);

/* NULL is fine. */
void stki_task_pool_stop(stki_task_pool *pool);

/* Lets only so many threads take tasks. One that was already reaching for a task may still take it.
 */
void stki_task_pool_limit(stki_task_pool *pool, int32_t threads);

/* Runs tasks 0 to `count` - 1 in any order, with denormal numbers flushed to zero, and returns when
 * all have ended. Cut work by its size and never by the threads, so that results do not depend on
 * them. A task may not call this. */
void stki_task_pool_run(stki_task_pool *pool, int64_t count, stki_task_fn *run, void *context);

#endif
