/* The slabs whose batches are not delivered yet, oldest first, and how far ahead of the consumer
 * they may reach. Needs the lock. */
#ifndef STOKER_PIPELINE_EXEC_QUEUE_H
#define STOKER_PIPELINE_EXEC_QUEUE_H

#include "pipeline/exec/pool.h"
#include "pipeline/observe/metrics.h"
#include "pipeline/observe/trace.h"

typedef struct stki_queue {
    stki_monitor *monitor;
    stki_pool *pool;
    stki_metrics *metrics;
    stki_trace *trace;

    /* What decides its length. The thread pool sets the first three, and the scheduler the last. */
    int64_t depth;           /* 0 to load only while the consumer waits */
    int32_t threads;         /* 0 when inline */
    int32_t running_threads; /* of those, how many can get on at once */
    int64_t task_rows;

    stki_slab *oldest;
    stki_slab *newest;
    int64_t capacity; /* of them all, in batches */

    /* Counts of batches since opening, each at most the one before. */
    int64_t placed;
    int64_t filled;
    atomic_llong published;
    atomic_llong delivered; /* only the consumer writes it */
} stki_queue;

bool stki_queue_wants_batch(const stki_queue *queue);

/* Appends a batch of `bytes`. `*batch` is NULL, with STK_OK, until a release makes room. */
stk_status stki_queue_add_batch(stki_queue *queue, int64_t bytes, stk_batch **batch,
                                stki_failure *failure);

/* Counts the batches that are now complete, and says whether there were any. */
bool stki_queue_count_filled(stki_queue *queue);

/* Lets the consumer have the batches up to `count`. */
void stki_queue_publish(stki_queue *queue, int64_t count);

/* The consumer has taken the oldest slab's last batch. */
void stki_queue_pop(stki_queue *queue);

/* Gives up the batches that were never taken. Of the oldest slab, `taken` were. */
void stki_queue_abandon(stki_queue *queue, int64_t taken);

#endif
