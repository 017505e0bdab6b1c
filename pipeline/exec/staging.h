/* What the executor needs for pinned and CUDA batches. pipeline/staging provides it. */
#ifndef STOKER_PIPELINE_EXEC_STAGING_H
#define STOKER_PIPELINE_EXEC_STAGING_H

#include "lib/device/numa.h"
#include "pipeline/exec/queue.h"
#include "pipeline/observe/stats.h"

typedef struct stki_staging stki_staging;

/* How the consumer asks for a batch. */
typedef enum stki_request {
    STKI_REQUEST_COMPLETE,  /* stk_iter_next() */
    STKI_REQUEST_ON_STREAM, /* stk_iter_next_on() */
    STKI_REQUEST_WAIT       /* stk_iter_wait() */
} stki_request;

/* Before any worker starts. It sets the pool's `staging`, perhaps even on failure. */
stk_status stki_staging_open(stki_queue *queue, const stk_iter_opts *opts, stki_failure *failure);

/* Where the workers belong. It never changes. */
const stki_numa *stki_staging_numa(const stki_staging *staging);

/* With the lock. The first sets `slab->memory`. The second may be given a slab with no memory, and
 * after stki_staging_stop() one that the device is still using. */
stk_status stki_staging_allocate(stki_staging *staging, stki_slab *slab, int64_t bytes,
                                 stki_failure *failure);
void stki_staging_free(stki_staging *staging, stki_slab *slab);

/* With the lock: more batches are filled. True if it will upload and then publish them. */
bool stki_staging_upload(stki_staging *staging);

/* Fails once CUDA has failed; the consumer is woken then. Needs no lock. */
stk_status stki_staging_check(const stki_staging *staging, stki_failure *failure);

/* On the consumer's thread, without the lock: before it waits, and just before it gets `batch`. */
stk_status stki_staging_ask(stki_staging *staging, stki_request request, void *stream,
                            stki_failure *failure);
stk_status stki_staging_hand_over(stki_staging *staging, stk_batch *batch, stki_request request,
                                  void *stream, stki_failure *failure);

/* On any thread, without the lock. False if nothing is uploaded, since batches are only pinned. */
bool stki_staging_measure(stki_staging *staging, stki_upload_metrics *metrics);

/* With the lock, on the consumer's thread. */
void stki_staging_reset_metrics(stki_staging *staging);

/* With the lock: puts in what the consumer's stream had seen when that was last looked at. */
void stki_staging_follow_stream(const stki_staging *staging, stki_consumer_totals *totals);

/* On any thread, without the lock, when the last reference to `batch` goes; also after close. */
void stki_staging_release(stki_staging *staging, stk_batch *batch);

/* With the lock: all the slab's batches are released. True if it will recycle the slab once the
 * device is done with it, and counts it in the pool's `retiring` until then. */
bool stki_staging_retire(stki_staging *staging, stki_slab *slab);

/* Without the lock: once the workers have stopped, and once the last slab has gone. */
void stki_staging_stop(stki_staging *staging);
void stki_staging_close(stki_staging *staging);

#endif
