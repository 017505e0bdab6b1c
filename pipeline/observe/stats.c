/* Sums the workers' counters and the clocks into a snapshot. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "pipeline/exec/iterator.h"
#include "pipeline/exec/staging.h"
#include "pipeline/observe/verdict.h"

typedef struct snapshot {
    stk_stats stats; /* first, so that the public pointer is the snapshot's */
    stki_arena arena;
    stk_stage_stats *stages; /* with room for "upload" */
    stki_evidence evidence;
    int64_t loading_ns;
    int64_t written_rows;
} snapshot;

static bool make_stages(const stki_plan *plan, snapshot *result)
{
    size_t room = (size_t)plan->group_count + 1;
    const stk_stage_stats **list = stki_arena_zeroed(&result->arena, room, sizeof *list);
    result->stages = stki_arena_zeroed(&result->arena, room, sizeof *result->stages);
    result->stats.stages = list;
    result->stats.stage_count = plan->group_count;
    for (size_t group = 0; list && result->stages && group < room; group++) {
        const char *name = group + 1 < room ? plan->groups[group] : "upload";
        list[group] = &result->stages[group];
        result->stages[group] = (stk_stage_stats){sizeof(stk_stage_stats),
                                                  .name = stki_arena_text(&result->arena, name)};
        if (!result->stages[group].name) {
            return false;
        }
    }
    return list && result->stages;
}

static void sum_workers(const stki_executor *executor, snapshot *result)
{
    for (stki_worker *worker = executor->workers; worker; worker = worker->next) {
        result->stats.copied_bytes += atomic_load(&worker->copied_bytes);
        result->stats.cache_hits += atomic_load(&worker->cache_hits);
        result->stats.cache_misses += atomic_load(&worker->cache_misses);
        for (int32_t group = 0; group < executor->plan.group_count; group++) {
            stk_stage_stats *stage = &result->stages[group];
            stki_counters *counters = &worker->counters[group];
            stage->samples += atomic_load(&counters->samples);
            stage->dropped += atomic_load(&counters->dropped);
            stage->failed += atomic_load(&counters->failed);
            stage->busy_seconds += stki_seconds(atomic_load(&counters->busy_ns));
        }
    }
}

static void read_waits(const stki_waits *waits, int64_t batches, stk_stats *stats)
{
    stats->median_wait_seconds = stki_seconds(stki_waits_top(waits, batches - 1, 50));
    stats->p99_wait_seconds = stki_seconds(stki_waits_top(waits, batches - 1, 1));
    stats->longest_wait_seconds = stki_seconds(waits->longest_ns);
}

static void read_clocks(const stki_executor *executor, snapshot *result)
{
    const stki_clocks *clocks = &executor->clocks;
    stk_stats *stats = &result->stats;
    int64_t now_ns = clocks->ended_ns ? clocks->ended_ns : stki_now_ns();
    stki_clocks_totals totals = stki_clocks_read(clocks, now_ns);
    result->loading_ns = totals.loading_ns;
    result->evidence.utilisation = stki_share(totals.task_ns, totals.thread_ns);
    stats->seconds = stki_seconds(now_ns - clocks->opened_ns);
    stats->wait_seconds = stki_seconds(totals.wait_ns);
    stats->stall = stki_share(totals.wait_ns, now_ns - clocks->opened_ns);
    stats->overlap =
        stki_share(totals.loading_ns - clocks->wait_while_loading_ns, totals.loading_ns);
    if (clocks->first_batch_ns) {
        stats->first_batch_seconds = stki_seconds(clocks->first_batch_ns - clocks->opened_ns);
        stats->steady_stall =
            stki_share(totals.wait_ns - clocks->first_wait_ns, now_ns - clocks->first_batch_ns);
    }
    read_waits(&clocks->waits, stats->batches, stats);
}

static bool read_executor(const stki_executor *executor, snapshot *result)
{
    stk_stats *stats = &result->stats;
    const stki_usage *usage = &executor->usage;
    stats->samples = atomic_load(&executor->delivered.samples);
    stats->batches = atomic_load(&executor->delivered.batches);
    stats->bad_samples = atomic_load(&executor->delivered.bad_samples);
    stats->queue_fill =
        stki_share(atomic_load(&executor->delivered.fill_sum), stats->batches * STKI_FULL_QUEUE);
    stats->threads = executor->threads;
    stats->prefetch = executor->depth;
    stats->storage_bytes = usage->storage_bytes;
    stats->blocked_share = stki_usage_blocked_share(usage);
    stats->buffer_bytes = executor->pool.bytes + executor->runs.bytes;
    stats->records_read_ahead = executor->read_ahead.records;
    stats->cache_room = executor->cache_room;
    for (int32_t index = 0; index < executor->plan.cache_count; index++) {
        stats->cache_bytes += stki_cache_bytes(executor->plan.caches[index]);
    }
    stats->dropped_trace_events =
        stki_max(atomic_load(&executor->trace.count) - executor->trace.capacity, 0);
    stats->threads_reason = executor->tuner.threads_reason;
    stats->prefetch_reason = executor->tuner.depth_reason;
    result->written_rows = executor->written_rows;
    result->evidence = (stki_evidence){
        .blocked_share = stats->blocked_share,
        .cores = executor->tuner.cores,
        .is_memory_bound = executor->pool.has_met_limit,
        .has_auto_threads = executor->tuner.tunes_threads,
    };
    read_clocks(executor, result);
    if (!make_stages(&executor->plan, result)) {
        return false;
    }
    sum_workers(executor, result);
    return true;
}

/* Replaces what the host's clock says of waiting by what the consumer's stream has seen. */
static void follow_stream(const stki_stream_totals *totals, snapshot *result)
{
    stk_stats *stats = &result->stats;
    int64_t steady_wait_ns = totals->wait_ns - totals->first_wait_ns;
    stats->wait_seconds = stki_seconds(totals->wait_ns);
    stats->stall = stki_share(totals->wait_ns, totals->span_ns);
    stats->steady_stall = stki_share(steady_wait_ns, totals->span_ns - totals->first_wait_ns);
    stats->queue_fill = totals->fill_sum / (double)stki_max(totals->batches, 1);
    read_waits(&totals->waits, totals->batches, stats);
    /* While the stream waits for data, loading is under way and the host waits too. So both give
     * an upper bound on the loading that was not beside compute. */
    stats->overlap =
        fmax(stats->overlap, stki_share(result->loading_ns - totals->wait_ns, result->loading_ns));

    stats->uploads = totals->uploads;
    stats->upload_bytes = totals->bytes;
    stats->upload_seconds = stki_seconds(totals->copy_ns);
    stats->copy_overlap = stki_share(totals->copy_ns - totals->exposed_ns, totals->copy_ns);
    stk_stage_stats *upload = &result->stages[stats->stage_count++];
    upload->samples = totals->samples;
    upload->busy_seconds = stats->upload_seconds;
    upload->rate = totals->copy_ns > 0 ? (double)totals->samples / upload->busy_seconds : 0;
    result->evidence.is_upload_exposed = totals->exposed_ns > totals->wait_ns / 2;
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

static void work_out_rates(const stki_plan *plan, snapshot *result)
{
    stk_stats *stats = &result->stats;
    stki_evidence *evidence = &result->evidence;
    double rows = (double)result->written_rows;
    double threads = stats->threads > 0 ? stats->threads : 1;
    for (int32_t group = 0; group < plan->group_count; group++) {
        stk_stage_stats *stage = &result->stages[group];
        bool is_serial = group == STKI_READ_GROUP && plan->dataset->traits.is_stream;
        stage->rate =
            stage->busy_seconds > 0 ? rows / stage->busy_seconds * (is_serial ? 1 : threads) : 0;
        evidence->busy_seconds += stage->busy_seconds;
        /* A stream that is being read nearly all the time is the limit, whatever else takes longer.
         */
        is_serial = is_serial && threads > 1 && stage->busy_seconds > 0.75 * stats->seconds;
        if (group == 0 ||
            (!evidence->is_serial && stage->busy_seconds > evidence->busiest->busy_seconds)) {
            evidence->busiest = stage;
            evidence->is_serial = is_serial;
        }
    }
    evidence->rate = (double)stats->samples / stats->seconds;
    evidence->consumer_rate = evidence->rate / fmax(1 - stats->stall, 1e-9);
    if (stats->batches > 1) {
        evidence->rate = evidence->consumer_rate * fmax(1 - stats->steady_stall, 1e-9);
    }
    evidence->loader_rate =
        evidence->busy_seconds > 0 ? rows / evidence->busy_seconds * threads : 0;
    stats->loader_rate = evidence->loader_rate;
}

stk_stats *stk_iter_stats(stk_iter *iter)
{
    stki_executor *executor = iter ? iter->executor : NULL;
    snapshot *result = executor && getpid() == executor->process ? calloc(1, sizeof *result) : NULL;
    if (!result) {
        return NULL;
    }
    result->stats.struct_size = sizeof result->stats;
    pthread_mutex_lock(&executor->lock);
    bool is_whole = read_executor(executor, result);
    pthread_mutex_unlock(&executor->lock);
    if (is_whole) {
        stki_stream_totals totals;
        if (executor->staging && stki_staging_totals(executor, result->stats.prefetch, &totals)) {
            follow_stream(&totals, result);
        }
        charge_storage_to_reading(&executor->plan, result);
        work_out_rates(&executor->plan, result);
    }
    if (!is_whole || !stki_judge(&result->stats, &result->evidence, &result->arena)) {
        stk_stats_free(&result->stats);
        return NULL;
    }
    return &result->stats;
}

void stk_stats_free(stk_stats *stats)
{
    if (stats) {
        stki_arena_free(&((snapshot *)stats)->arena);
        free(stats);
    }
}
