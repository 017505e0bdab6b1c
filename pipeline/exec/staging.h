/* How the executor reaches a device. Only stki_staging_open() is called for every device but
 * STK_DEVICE_HOST; the rest are called only if that has set `executor->staging`. */
#ifndef STOKER_PIPELINE_EXEC_STAGING_H
#define STOKER_PIPELINE_EXEC_STAGING_H

#include "pipeline/exec/executor.h"
#include "pipeline/observe/stats.h"

/* How the consumer asks for a batch. */
typedef enum stki_request {
    STKI_REQUEST_COMPLETE,  /* stk_iter_next() */
    STKI_REQUEST_ON_STREAM, /* stk_iter_next_on() */
    STKI_REQUEST_WAIT       /* stk_iter_wait() */
} stki_request;

/* After the plan and the pool are ready, and before any worker starts. */
stk_status stki_staging_open(stki_executor *executor, stki_failure *failure);

/* With the lock. The first sets `slab->memory`. The second may be given a slab with no memory, and
 * after stki_staging_stop() one that the device is still using. */
stk_status stki_staging_allocate(stki_executor *executor, stki_slab *slab, int64_t bytes,
                                 stki_failure *failure);
void stki_staging_free(stki_executor *executor, stki_slab *slab);

/* With the lock: `executor->filled` has grown. The staging calls stki_executor_publish(). */
void stki_staging_filled(stki_executor *executor);

/* Fails once CUDA has failed; the consumer is woken then. Needs no lock. */
stk_status stki_staging_check(const stki_executor *executor, stki_failure *failure);

/* On the consumer's thread, without the lock: before it waits, and just before it gets `batch`. */
stk_status stki_staging_ask(stki_executor *executor, stki_request request, void *stream,
                            stki_failure *failure);
stk_status stki_staging_hand_over(stki_executor *executor, stk_batch *batch, stki_request request,
                                  void *stream, stki_failure *failure);

/* On any thread, without the lock. False if nothing is uploaded, since batches are only pinned. */
bool stki_staging_measure(stki_executor *executor, stki_upload_metrics *metrics);

/* With the lock, on the consumer's thread. */
void stki_staging_reset_metrics(stki_executor *executor);

/* With the lock: puts in what the consumer's stream had seen when that was last looked at. */
void stki_staging_follow_stream(const stki_executor *executor, stki_consumer_totals *totals);

/* On any thread, without the lock, when the last reference to `batch` goes; also after close. */
void stki_staging_release(stki_executor *executor, stk_batch *batch);

/* With the lock: all the slab's batches are released. The staging counts it in `pool.retiring`
 * until it calls stki_pool_recycle(). */
void stki_staging_retire(stki_executor *executor, stki_slab *slab);

/* Without the lock: once the workers have stopped, and once the last slab has gone. */
void stki_staging_stop(stki_executor *executor);
void stki_staging_close(stki_executor *executor);

#endif
