/* The consumer's side of the executor. Only the consumer writes it. */
#ifndef STOKER_PIPELINE_EXEC_ITERATOR_H
#define STOKER_PIPELINE_EXEC_ITERATOR_H

#include "pipeline/exec/executor.h"

struct stk_iter {
    stki_executor *executor; /* NULL if opening failed */
    stk_iter_opts opts;
    stk_error *final_error; /* once set, every call returns it */
    stk_error *passing_error;
    bool has_ended;
    bool must_note_arrival; /* of the next batch, so even one that is ready takes the slow path */
    bool has_waited;        /* for the next batch, in stk_iter_wait() */

    stki_slab *slab;       /* the oldest one, if that is known */
    int64_t taken;         /* of its batches */
    int64_t depth;         /* as last seen, and at least 1 */
    int64_t epoch_batches; /* or STK_LENGTH_*; set only for the options that count epochs */
    stki_state state;
    unsigned char *saved;
    int64_t slab_began_ns; /* when the previous slab's last batch was taken */
    bool has_long_steps;   /* so each is timed, where short ones are timed a slab at a time */
    int64_t traced_ns;     /* where the consumer's last span ended */
};

/* With the lock: copies what the consumer needs without it. */
static inline void stki_iter_look_at_queue(stk_iter *iter)
{
    iter->slab = iter->executor->queue.oldest;
    iter->depth = iter->executor->queue.depth > 0 ? iter->executor->queue.depth : 1;
}

/* Ends the consumer's present span of the trace, calling it `name`. */
void stki_iter_trace(stk_iter *iter, const char *name, int64_t now_ns);

/* Waits until the next batch is published (STK_OK), or nothing more will be (STK_END). Can also
 * time out or fail, and then says why in `*failure`. */
stk_status stki_iter_await(stk_iter *iter, int64_t deadline_ns, stki_failure *failure);

/* An error that names what the worker with the oldest task is doing. */
stk_error *stki_iter_name_delay(stk_iter *iter);

#endif
