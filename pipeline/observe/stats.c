#include "pipeline/observe/stats.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "pipeline/observe/verdict.h"

/* A stream that is being read for this share of the time is the limit, whatever takes longer. */
static const double ALWAYS_READING = 0.75;

typedef struct snapshot {
    stk_stats stats; /* first, so that the public pointer is the snapshot's */
    stki_arena arena;
    stk_stage_stats *stages; /* with room for "upload" */
    stki_evidence evidence;
    double wanted_seconds; /* by the host's clock: from the first request on, less the pauses */
    int64_t starved_ns;
} snapshot;

static bool read_work(const stki_plan *plan, const stki_work *work, snapshot *result)
{
    stk_stats *stats = &result->stats;
    stats->copied_bytes = work->copied_bytes;
    stats->cache_hits = work->cache_hits;
    stats->cache_misses = work->cache_misses;
    stats->packed_tokens = work->packed_tokens;
    stats->padding_tokens = work->padding_tokens;
    stats->records_read_ahead = work->records_read_ahead;
    stats->remote_requests = work->traffic.requests;
    stats->remote_retries = work->traffic.retries;
    stats->remote_bytes = work->traffic.bytes;
    stats->disk_cache_hits = work->traffic.disk_cache_hits;
    result->evidence.traffic = work->traffic;
    stats->storage_bytes = work->usage.storage_bytes;
    stats->blocked_share = stki_usage_blocked_share(&work->usage);

    size_t room = (size_t)plan->group_count + 1;
    const stk_stage_stats **list = stki_arena_zeroed(&result->arena, room, sizeof *list);
    result->stages = stki_arena_zeroed(&result->arena, room, sizeof *result->stages);
    stats->stages = list;
    for (int32_t group = 0; list && result->stages && group < plan->group_count; group++) {
        const stki_stage_counts *counts = &work->stages[group];
        list[stats->stage_count++] = &result->stages[group];
        result->stages[group] = (stk_stage_stats){
            .struct_size = sizeof(stk_stage_stats),
            .name = stki_arena_text(&result->arena, plan->groups[group]),
            .samples = counts->samples,
            .dropped = counts->dropped,
            .failed = counts->failed,
            .busy_seconds = stki_seconds(counts->busy_ns),
        };
        if (!result->stages[group].name) {
            return false;
        }
        list[group + 1] = &result->stages[group + 1];
    }
    return list && result->stages;
}

/* Gives the time in which batches were wanted. */
static int64_t read_consumer(const stki_consumer *consumer, snapshot *result)
{
    stk_stats *stats = &result->stats;
    stki_evidence *evidence = &result->evidence;
    const stki_consumer_totals *totals = &consumer->totals;
    const stki_durations pauses = stki_consumer_pauses(consumer);
    int64_t wanted_ns = totals->span_ns - pauses.sum_ns;
    int64_t later_batches = stki_max(totals->batches - 1, 0);
    stats->pauses = pauses.count;
    stats->paused_seconds = stki_seconds(pauses.sum_ns);
    stats->wait_seconds = stki_seconds(totals->wait_ns);
    stats->steady_stall =
        stki_share(totals->wait_ns - consumer->first_wait_ns, wanted_ns - consumer->first_wait_ns);
    stats->queue_fill = totals->fill_sum / (double)stki_max(totals->batches, 1);
    stats->median_wait_seconds =
        stki_seconds(stki_histogram_rank(&consumer->waits, later_batches / 2));
    stats->p99_wait_seconds =
        stki_seconds(stki_histogram_rank(&consumer->waits, later_batches / 100));
    stats->longest_wait_seconds = stki_seconds(consumer->waits.longest_ns);

    /* The wait for the first batch says little, unless there was no other. */
    evidence->stall =
        later_batches > 0 ? stats->steady_stall : stki_share(totals->wait_ns, wanted_ns);
    evidence->step_spread_seconds =
        stki_seconds(stki_histogram_rank(&consumer->steps, pauses.count) -
                     stki_histogram_rank(&consumer->steps, totals->batches / 2));
    if (wanted_ns > 0) {
        double stepping = fmax(1 - stki_share(totals->wait_ns, wanted_ns), 1e-9);
        evidence->consumer_rate = (double)totals->samples / stki_seconds(wanted_ns) / stepping;
        /* The first batch's samples count, so it is given the mean wait of the others. */
        int64_t later_wait_ns = totals->wait_ns - consumer->first_wait_ns;
        int64_t steady_ns =
            later_batches > 0 ? wanted_ns - consumer->first_wait_ns + later_wait_ns / later_batches
                              : wanted_ns;
        evidence->rate = (double)totals->samples / stki_seconds(stki_max(steady_ns, 1));
    }
    return wanted_ns;
}

/* Replaces what the host's clock says of waiting by what the consumer's stream has seen. */
static void read_uploads(const stki_upload_metrics *uploads, int64_t loading_ns, snapshot *result)
{
    stk_stats *stats = &result->stats;
    const stki_consumer_totals *totals = &uploads->consumer.totals;
    read_consumer(&uploads->consumer, result);
    stats->stall = stki_share(totals->wait_ns, totals->span_ns);
    /* While the stream waits for data, loading is under way and the host waits too. So both give
     * an upper bound on the loading that was not beside compute. */
    stats->overlap = fmax(stats->overlap, stki_share(loading_ns - totals->wait_ns, loading_ns));
    stats->uploads = uploads->uploads;
    stats->upload_bytes = uploads->bytes;
    stats->upload_seconds = stki_seconds(uploads->copy_ns);
    stats->copy_overlap = stki_share(uploads->copy_ns - uploads->exposed_ns, uploads->copy_ns);
    result->stages[stats->stage_count++] = (stk_stage_stats){
        .struct_size = sizeof(stk_stage_stats),
        .name = "upload",
        .samples = totals->samples,
        .busy_seconds = stats->upload_seconds,
        .rate = uploads->copy_ns > 0 ? (double)totals->samples / stats->upload_seconds : 0,
    };
    result->evidence.is_upload_exposed = uploads->exposed_ns > totals->wait_ns / 2;
}

static void read_times(const stki_observation *seen, snapshot *result)
{
    const stki_metrics *metrics = seen->metrics;
    const stki_period *period = &metrics->period;
    stk_stats *stats = &result->stats;
    int64_t now_ns = metrics->ended_ns ? metrics->ended_ns : stki_now_ns();
    int64_t elapsed_ns = now_ns - period->started_ns;
    const stki_time_sums sums = stki_metrics_sums(metrics, now_ns);
    stki_consumer consumer;
    stki_metrics_read_consumer(metrics, now_ns, &consumer);
    int64_t wanted_ns = read_consumer(&consumer, result);
    stats->samples = consumer.totals.samples;
    stats->batches = consumer.totals.batches;
    stats->bad_samples = metrics->delivered.bad_samples;
    stats->seconds = stki_seconds(elapsed_ns);
    stats->cpu_seconds = stki_seconds(stki_usage_process_ns() - period->started_cpu_ns);
    stats->first_batch_seconds =
        period->first_batch_ns ? stki_seconds(period->first_batch_ns - period->started_ns) : 0;
    stats->stall = stki_share(sums.wait_ns, elapsed_ns);
    stats->overlap = stki_share(sums.loading_ns - sums.wait_while_loading_ns, sums.loading_ns);
    result->wanted_seconds = stki_seconds(wanted_ns);
    result->evidence.utilisation =
        stki_share(sums.task_ns + sums.starved_ns,
                   llround((double)sums.thread_ns * stki_share(wanted_ns, elapsed_ns)));
    result->starved_ns = sums.starved_ns;
    if (seen->uploads) {
        read_uploads(seen->uploads, sums.loading_ns, result);
    }
}

/* A source that maps its file waits for storage in whichever stage first touches the bytes. The
 * library's own stages wait for nothing else, so that time is given back to reading. */
static void charge_storage_to_reading(const stki_plan *plan, snapshot *result)
{
    stk_stage_stats *stages = result->stages;
    double all = 0;
    double computing = 0;
    for (int32_t group = 0; group < plan->group_count; group++) {
        all += stages[group].busy_seconds;
        computing += stki_plan_group_may_wait(plan, group) ? 0 : stages[group].busy_seconds;
    }
    double misplaced = result->stats.blocked_share * all - (all - computing);
    if (result->stats.storage_bytes == 0 || misplaced <= 0) {
        return;
    }
    for (int32_t group = 0; group < plan->group_count; group++) {
        stages[group].busy_seconds *=
            stki_plan_group_may_wait(plan, group) ? 1 : 1 - misplaced / computing;
    }
    stages[STKI_READ_GROUP].busy_seconds += misplaced;
}

/* A worker that is idle until a remote read arrives counts as if it slept in that read. */
static void charge_starving_to_reading(const stki_plan *plan, snapshot *result)
{
    if (result->starved_ns == 0) {
        return;
    }
    double starved = stki_seconds(result->starved_ns);
    double all = 0;
    result->stages[STKI_READ_GROUP].busy_seconds += starved;
    for (int32_t group = 0; group < plan->group_count; group++) {
        all += result->stages[group].busy_seconds;
    }
    result->evidence.starved_share = starved / all;
    result->stats.blocked_share += (1 - result->stats.blocked_share) * starved / all;
}

static void work_out_rates(const stki_observation *seen, snapshot *result)
{
    const stki_plan *plan = seen->plan;
    const stki_usage *usage = &seen->metrics->work.usage;
    stk_stats *stats = &result->stats;
    stki_evidence *evidence = &result->evidence;
    double rows = (double)seen->metrics->work.rows;
    double threads = seen->metrics->awake_threads;
    /* The share of a task's time that is not spent waiting for a core. */
    double own_share = 1 - stki_share(usage->queued_ns, usage->busy_ns);
    double computing_at_once = fmin(threads, seen->cores / own_share);
    double waiting_at_once = fmin(threads, seen->cores / own_share / (1 - stats->blocked_share));
    double serial_seconds = 0;
    for (int32_t group = 0; group < plan->group_count; group++) {
        stk_stage_stats *stage = &result->stages[group];
        bool is_serial = group == STKI_READ_GROUP && plan->dataset->traits.is_stream;
        double at_once = is_serial                               ? 1
                         : stki_plan_group_may_wait(plan, group) ? waiting_at_once
                                                                 : computing_at_once;
        stage->rate = stage->busy_seconds > 0 ? rows / stage->busy_seconds * at_once : 0;
        evidence->busy_seconds += stage->busy_seconds;
        serial_seconds += is_serial ? stage->busy_seconds : 0;
        if (group == 0 ||
            (!evidence->is_serial && stage->busy_seconds > evidence->busiest->busy_seconds)) {
            evidence->busiest = stage;
            evidence->is_serial = is_serial && threads > 1 &&
                                  stage->busy_seconds > ALWAYS_READING * result->wanted_seconds;
        }
    }
    if (evidence->busy_seconds > 0) {
        evidence->serial_share = serial_seconds / evidence->busy_seconds;
        double at_once = fmin(waiting_at_once, 1 / evidence->serial_share);
        /* More threads than `cores` may have found cores, so it is at least what was achieved. */
        stats->loader_rate = rows / fmin(evidence->busy_seconds / at_once,
                                         fmax(stats->seconds, evidence->busy_seconds / threads));
    }
}

stk_stats *stki_stats_new(const stki_observation *seen)
{
    snapshot *result = calloc(1, sizeof *result);
    if (!result) {
        return NULL;
    }
    result->stats = seen->present;
    result->stats.struct_size = sizeof result->stats;
    result->evidence = (stki_evidence){
        .cores = seen->cores,
        .is_memory_bound = seen->metrics->period.has_met_memory_limit,
        .is_fetch_room_short = seen->metrics->is_fetch_room_short,
        .has_auto_threads = seen->has_auto_threads,
    };
    if (read_work(seen->plan, &seen->metrics->work, result)) {
        read_times(seen, result);
        charge_storage_to_reading(seen->plan, result);
        charge_starving_to_reading(seen->plan, result);
        work_out_rates(seen, result);
        if (stki_judge(&result->stats, &result->evidence, &result->arena)) {
            return &result->stats;
        }
    }
    stk_stats_free(&result->stats);
    return NULL;
}

void stk_stats_free(stk_stats *stats)
{
    if (stats) {
        stki_arena_free(&((snapshot *)stats)->arena);
        free(stats);
    }
}
