/* One thread's state for running steps, and the call through which a stage sees its sample. */
#ifndef STOKER_PIPELINE_EXEC_WORKER_H
#define STOKER_PIPELINE_EXEC_WORKER_H

#include "pipeline/exec/monitor.h"
#include "pipeline/exec/slab.h"
#include "pipeline/observe/metrics.h"
#include "pipeline/observe/trace.h"

struct stk_call {
    struct stki_worker *worker;
    const stki_program *program;
    const stki_step *step;
    stki_sample *sample;
    const stki_sample *strip_end; /* set for every stage that has inputs */
    stki_sample *const *served;   /* by a stage that takes strips; NULL while there is one sample */
    int32_t served_count;
    void *local;
    /* Room for stk_call_input(), which therefore cannot fail. */
    stk_tensor *inputs;
    int64_t *input_strides;
    stk_batch *batch; /* while writing */
    stki_arena *kept; /* while preparing or reading */
    bool keeps_all;   /* while reading a stream */
    bool has_failed;  /* whatever the stage returns */
    bool has_random;
    stki_random random;
    stki_failure failure;
};

typedef struct stki_local {
    void *state;
    bool is_ready;
} stki_local;

typedef struct stki_worker {
    struct stki_worker *next;
    struct stki_thread_pool *owner;
    const stki_plan *plan;
    stki_monitor *monitor;
    stki_trace *trace;
    const struct stki_budget *budget; /* without the lock, only its constants may be read */
    struct stki_queue *queue;         /* only for claims */
    pthread_t thread;
    int32_t number;

    stki_arena arena;
    stki_arena scratch; /* lasts for a strip */
    stki_local *locals;
    stki_work work;   /* in this task */
    int64_t clock_ns; /* when the last step ended */
    int64_t claimed;  /* of the memory limit, in this strip */
    int64_t reserved; /* the part of that which the next claims may use */
    int64_t strip_size;
    int64_t kept_bytes;                 /* the most that an arena of its may keep between samples */
    const struct stki_fetched *fetched; /* the rest of what has arrived for this task */
    stki_usage_meter meter;
    stki_trace_span span;

    /* What it is doing, to name a stage that is stuck. The first is under the executor's lock. */
    int64_t task_start_ns; /* 0 when idle */
    atomic_int group;
    atomic_int source;
    atomic_llong record;

    stk_call call;
    stki_sample_ids ids;
    stki_sample strip[STKI_STRIP];
} stki_worker;

/* NULL with no memory. */
stki_worker *stki_worker_new(struct stki_queue *queue);
void stki_worker_free(stki_worker *worker);

/* Charges the time since the last step to `group`. */
void stki_worker_charge(stki_worker *worker, int32_t group, int64_t samples);

/* Makes room under the memory limit for a large temporary, until the end of the strip. It may wait.
 */
stk_status stki_worker_claim(stki_worker *worker, int64_t bytes, stki_failure *failure);

/* Empties the scratch memory, and ends the claims. */
void stki_worker_end_strip(stki_worker *worker);

/* Points the call at a step, and then at a sample, whose outputs for that step it clears. */
void stki_call_begin_step(stk_call *call, const stki_program *program, const stki_step *step);

static inline void stki_call_begin(stk_call *call, stki_sample *sample)
{
    call->sample = sample;
    call->has_failed = false;
    call->has_random = false;
    call->failure.status = STK_OK;
    for (int32_t index = 0; index < call->step->output_count; index++) {
        sample->values[call->step->first_output + index] = (stki_value){0};
    }
    atomic_store_explicit(&call->worker->record, sample->id.record, memory_order_relaxed);
}

/* Judges what a stage returned. Any failure is then described in `call->failure`. */
stk_status stki_call_end(stk_call *call, stk_status status);

/* Runs up to a strip of samples through the steps before placing or, given their batch, through
 * those after it. That includes the bad-sample policy. A sample then has its outcome and its
 * errors. */
void stki_worker_run(stki_worker *worker, stki_sample *samples, int64_t count, stk_batch *batch);

/* The first of those two for a whole run, a strip at a time. */
void stki_worker_prepare(stki_worker *worker, stki_run *run);

#endif
