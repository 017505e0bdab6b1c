/* All that is counted about an iterator, for its statistics and its tuner. It is guarded by the
 * executor's lock, except for `delivered`. */
#ifndef STOKER_PIPELINE_OBSERVE_METRICS_H
#define STOKER_PIPELINE_OBSERVE_METRICS_H

#include <stdatomic.h>

#include "lib/storage/fetch.h"
#include "pipeline/observe/consumer.h"
#include "pipeline/observe/usage.h"

enum {
    STKI_FULL_QUEUE = 1 << 16
};

typedef struct stki_stage_counts {
    int64_t samples;
    int64_t dropped;
    int64_t failed;
    int64_t busy_ns;
} stki_stage_counts;

/* What tasks have done. A worker counts into one of its own, and hands that in after each task. */
typedef struct stki_work {
    stki_stage_counts *stages; /* for each of the plan's groups */
    int64_t rows;
    int64_t copied_bytes;
    int64_t cache_hits;
    int64_t cache_misses;
    int64_t records_read_ahead;
    int64_t packed_tokens;
    int64_t padding_tokens;
    stki_usage usage;
    stki_traffic traffic;
} stki_work;

/* Only the consumer writes these, with stki_count(); any thread may read them. */
typedef struct stki_delivered {
    atomic_llong batches;
    atomic_llong samples;
    atomic_llong bad_samples;
    atomic_llong fill_sum; /* in units of 1 / STKI_FULL_QUEUE */
} stki_delivered;

/* Cheaper than an atomic addition, for a counter that has one writer. */
static inline void stki_count(atomic_llong *counter, int64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

typedef struct stki_time_sums {
    int64_t loading_ns; /* with a task under way */
    int64_t task_ns;    /* summed over the tasks */
    int64_t thread_ns;  /* summed over the threads that are awake */
    int64_t wait_ns;    /* of the consumer */
    int64_t wait_while_loading_ns;
    int64_t starved_ns; /* summed over the threads that are idle until a read arrives */
} stki_time_sums;

/* From opening, or from the latest reset. */
typedef struct stki_period {
    int64_t started_ns;
    int64_t started_cpu_ns;
    int64_t first_batch_ns; /* 0 until then */
    stki_time_sums sums;    /* up to `changed_ns` */
    int64_t waited_ns;      /* `sums.wait_ns` when a batch last arrived */
    int64_t stepped_ns;     /* the consumer's time outside waits when a step last ended */
    stki_consumer consumer; /* its totals are complete only in a reading */
    bool has_met_memory_limit;
} stki_period;

typedef struct stki_metrics {
    int32_t group_count;
    int64_t ended_ns; /* 0 until the iteration ends */

    /* What has held since `changed_ns`. Call stki_metrics_settle() before changing it. */
    int32_t active_tasks;
    int32_t awake_threads;
    bool is_consumer_waiting;
    bool awaits_storage; /* there is work, but its bytes have not arrived */
    int64_t changed_ns;

    int64_t longest_recent_step_ns;
    bool is_fetch_room_short; /* the memory limit holds back remote reads */
    stki_work work;
    stki_delivered delivered;
    stki_period period;
} stki_metrics;

/* Starts a new period, with every count at zero. Only the consumer may call it. */
void stki_metrics_reset(stki_metrics *metrics, int64_t now_ns);

void stki_metrics_settle(stki_metrics *metrics, int64_t now_ns);

/* Adds `work`, and zeroes it. */
void stki_metrics_take_work(stki_metrics *metrics, stki_work *work);

/* The batch that the consumer asked for has come. Needed for the first, and after any wait. */
void stki_metrics_note_arrival(stki_metrics *metrics);

/* The consumer has taken a batch. Steps too short to matter may be noted several at a time. */
void stki_metrics_note_step(stki_metrics *metrics, int64_t now_ns);

/* Whether the consumer has paused since this was last asked. */
bool stki_metrics_take_pause(stki_metrics *metrics, int64_t now_ns);

/* Readings at `now_ns`. The last counts the step that is under way too. */
stki_time_sums stki_metrics_sums(const stki_metrics *metrics, int64_t now_ns);
stki_consumer_totals stki_metrics_consumer_totals(const stki_metrics *metrics, int64_t now_ns);
void stki_metrics_read_consumer(const stki_metrics *metrics, int64_t now_ns,
                                stki_consumer *consumer);

#endif
