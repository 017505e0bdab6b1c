#include "pipeline/observe/metrics.h"

#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"

static void clear_work(stki_work *work, int32_t group_count)
{
    memset(work->stages, 0, (size_t)group_count * sizeof *work->stages);
    *work = (stki_work){.stages = work->stages};
}

void stki_metrics_reset(stki_metrics *metrics, int64_t now_ns)
{
    now_ns = metrics->ended_ns ? metrics->ended_ns : now_ns;
    metrics->changed_ns = now_ns;
    metrics->longest_recent_step_ns = 0;
    metrics->period =
        (stki_period){.started_ns = now_ns, .started_cpu_ns = stki_usage_process_ns()};
    clear_work(&metrics->work, metrics->group_count);
    metrics->delivered.batches = metrics->delivered.samples = 0;
    metrics->delivered.bad_samples = metrics->delivered.fill_sum = 0;
}

stki_time_sums stki_metrics_sums(const stki_metrics *metrics, int64_t now_ns)
{
    /* Threads read the time before they take the lock, so it can arrive slightly out of order. */
    int64_t passed_ns = stki_max(now_ns - metrics->changed_ns, 0);
    int64_t loading_ns = metrics->active_tasks > 0 ? passed_ns : 0;
    stki_time_sums sums = metrics->period.sums;
    sums.loading_ns += loading_ns;
    sums.task_ns += metrics->active_tasks * passed_ns;
    sums.thread_ns += metrics->awake_threads * passed_ns;
    if (metrics->awaits_storage) {
        sums.starved_ns += stki_max(metrics->awake_threads - metrics->active_tasks, 0) * passed_ns;
    }
    if (metrics->is_consumer_waiting) {
        sums.wait_ns += passed_ns;
        sums.wait_while_loading_ns += loading_ns;
    }
    return sums;
}

void stki_metrics_settle(stki_metrics *metrics, int64_t now_ns)
{
    metrics->period.sums = stki_metrics_sums(metrics, now_ns);
    metrics->changed_ns = stki_max(now_ns, metrics->changed_ns);
}

void stki_metrics_take_work(stki_metrics *metrics, stki_work *work)
{
    stki_work *sum = &metrics->work;
    for (int32_t group = 0; group < metrics->group_count; group++) {
        sum->stages[group].samples += work->stages[group].samples;
        sum->stages[group].dropped += work->stages[group].dropped;
        sum->stages[group].failed += work->stages[group].failed;
        sum->stages[group].busy_ns += work->stages[group].busy_ns;
    }
    sum->rows += work->rows;
    sum->copied_bytes += work->copied_bytes;
    sum->cache_hits += work->cache_hits;
    sum->cache_misses += work->cache_misses;
    sum->packed_tokens += work->packed_tokens;
    sum->padding_tokens += work->padding_tokens;
    sum->records_read_ahead += work->records_read_ahead;
    stki_traffic_add(&sum->traffic, &work->traffic);
    stki_usage_add(&sum->usage, &work->usage, +1);
    clear_work(work, metrics->group_count);
}

void stki_metrics_note_arrival(stki_metrics *metrics)
{
    stki_period *period = &metrics->period;
    int64_t wait_ns = period->sums.wait_ns - period->waited_ns;
    stki_consumer_add_wait(&period->consumer, wait_ns, !period->first_batch_ns);
    period->waited_ns = period->sums.wait_ns;
    if (!period->first_batch_ns) {
        period->first_batch_ns = stki_now_ns();
        period->stepped_ns = period->first_batch_ns - wait_ns;
        metrics->longest_recent_step_ns = period->stepped_ns - period->started_ns;
    }
}

static int64_t step_so_far(const stki_metrics *metrics, int64_t now_ns)
{
    const stki_period *period = &metrics->period;
    int64_t began_ns = period->first_batch_ns ? period->stepped_ns : period->started_ns;
    return now_ns - stki_metrics_sums(metrics, now_ns).wait_ns - began_ns;
}

void stki_metrics_note_step(stki_metrics *metrics, int64_t now_ns)
{
    int64_t step_ns = step_so_far(metrics, now_ns);
    metrics->period.stepped_ns += step_ns;
    stki_histogram_add(&metrics->period.consumer.steps, step_ns);
    metrics->longest_recent_step_ns = stki_max(metrics->longest_recent_step_ns, step_ns);
}

bool stki_metrics_take_pause(stki_metrics *metrics, int64_t now_ns)
{
    int64_t step_ns = stki_max(metrics->longest_recent_step_ns, step_so_far(metrics, now_ns));
    metrics->longest_recent_step_ns = 0;
    metrics->period.consumer.totals = stki_metrics_consumer_totals(metrics, now_ns);
    return stki_consumer_is_pause(&metrics->period.consumer, step_ns);
}

stki_consumer_totals stki_metrics_consumer_totals(const stki_metrics *metrics, int64_t now_ns)
{
    const stki_period *period = &metrics->period;
    int64_t wait_ns = stki_metrics_sums(metrics, now_ns).wait_ns;
    return (stki_consumer_totals){
        .batches = metrics->delivered.batches,
        .samples = metrics->delivered.samples,
        .span_ns = period->first_batch_ns
                       ? now_ns - period->first_batch_ns + period->consumer.first_wait_ns
                       : wait_ns,
        .wait_ns = wait_ns,
        .fill_sum = (double)metrics->delivered.fill_sum / STKI_FULL_QUEUE,
    };
}

void stki_metrics_read_consumer(const stki_metrics *metrics, int64_t now_ns,
                                stki_consumer *consumer)
{
    *consumer = metrics->period.consumer;
    consumer->totals = stki_metrics_consumer_totals(metrics, now_ns);
    if (metrics->period.first_batch_ns) {
        stki_histogram_add(&consumer->steps, step_so_far(metrics, now_ns));
    } else {
        consumer->first_wait_ns = consumer->totals.wait_ns;
    }
}
