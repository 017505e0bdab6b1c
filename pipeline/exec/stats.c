/* Sums the workers' counters and the clocks into a snapshot. */
#include <stdlib.h>
#include <unistd.h>

#include <stoker/stats.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"
#include "pipeline/exec/iterator.h"
#include "pipeline/exec/staging.h"

/* A consumer that waits less than this share of the time, once going, is the limit itself. */
static const double CONSUMER_BOUND_STALL = 0.05;

typedef struct snapshot {
    stk_stats stats; /* first, so that the public pointer is the snapshot's */
    stki_arena arena;
    const stk_stage_stats **stages; /* with room for one more */
    stk_stage_stats upload;
} snapshot;

static double share(int64_t part, int64_t whole)
{
    return whole <= 0 || part <= 0 ? 0 : part >= whole ? 1 : (double)part / (double)whole;
}

static stk_stage_stats *sum_stage(const stki_executor *executor, int32_t group, stki_arena *arena)
{
    stk_stage_stats *stage = stki_arena_zeroed(arena, 1, sizeof *stage);
    if (!stage || !(stage->name = stki_arena_text(arena, executor->plan.groups[group]))) {
        return NULL;
    }
    stage->struct_size = sizeof *stage;
    for (const stki_worker *worker = executor->workers; worker; worker = worker->next) {
        stki_counters *counters = &worker->counters[group];
        stage->samples += atomic_load(&counters->samples);
        stage->dropped += atomic_load(&counters->dropped);
        stage->failed += atomic_load(&counters->failed);
        stage->busy_seconds += stki_seconds(atomic_load(&counters->busy_ns));
    }
    return stage;
}

static bool sum_stages(const stki_executor *executor, snapshot *result)
{
    stk_stats *stats = &result->stats;
    stats->stage_count = executor->plan.group_count;
    const stk_stage_stats **stages = result->stages =
        stki_arena_zeroed(&result->arena, (size_t)stats->stage_count + 1, sizeof *stages);
    stats->stages = stages;
    const stk_stage_stats *busiest = NULL;
    for (int32_t group = 0; group < stats->stage_count; group++) {
        if (!stages || !(stages[group] = sum_stage(executor, group, &result->arena))) {
            return false;
        }
        if (!busiest || stages[group]->busy_seconds > busiest->busy_seconds) {
            busiest = stages[group];
            stats->bottleneck = busiest->name;
        }
    }
    for (stki_worker *worker = executor->workers; worker; worker = worker->next) {
        stats->copied_bytes += atomic_load(&worker->copied_bytes);
    }
    return true;
}

static void read_clocks(const stki_clocks *clocks, stk_stats *stats)
{
    int64_t now_ns = clocks->ended_ns ? clocks->ended_ns : stki_now_ns();
    int64_t loading_ns = stki_clocks_loading_ns(clocks, now_ns);
    stats->seconds = stki_seconds(now_ns - clocks->opened_ns);
    stats->wait_seconds = stki_seconds(clocks->wait_ns);
    stats->stall = share(clocks->wait_ns, now_ns - clocks->opened_ns);
    stats->overlap = share(loading_ns - clocks->wait_while_loading_ns, loading_ns);
    if (clocks->first_batch_ns) {
        stats->first_batch_seconds = stki_seconds(clocks->first_batch_ns - clocks->opened_ns);
        stats->steady_stall =
            share(clocks->wait_ns - clocks->first_wait_ns, now_ns - clocks->first_batch_ns);
    }
}

/* Replaces what the host's clock says of waiting by what the consumer's stream has seen. */
static void follow_stream(const stki_stream_totals *totals, int64_t loading_ns, snapshot *result)
{
    stk_stats *stats = &result->stats;
    int64_t steady_wait_ns = totals->wait_ns - totals->first_wait_ns;
    stats->wait_seconds = stki_seconds(totals->wait_ns);
    stats->stall = share(totals->wait_ns, totals->span_ns);
    stats->steady_stall = share(steady_wait_ns, totals->span_ns - totals->first_wait_ns);
    stats->queue_fill = totals->fill_sum / (double)stki_max(totals->batches, 1);
    /* While the stream waits for data, loading is under way and the host waits too. So both give
     * an upper bound on the loading that was not beside compute. */
    double by_stream = share(loading_ns - totals->wait_ns, loading_ns);
    stats->overlap = by_stream > stats->overlap ? by_stream : stats->overlap;

    stats->uploads = totals->uploads;
    stats->upload_bytes = totals->bytes;
    stats->upload_seconds = stki_seconds(totals->copy_ns);
    stats->copy_overlap = share(totals->copy_ns - totals->exposed_ns, totals->copy_ns);
    result->upload = (stk_stage_stats){.struct_size = sizeof result->upload,
                                       .name = "upload",
                                       .samples = totals->samples,
                                       .busy_seconds = stats->upload_seconds};
    result->stages[stats->stage_count++] = &result->upload;
    if (totals->exposed_ns > totals->wait_ns / 2) {
        stats->bottleneck = result->upload.name;
    }
}

stk_stats *stk_iter_stats(stk_iter *iter)
{
    stki_executor *executor = iter ? iter->executor : NULL;
    snapshot *result = executor && getpid() == executor->process ? calloc(1, sizeof *result) : NULL;
    if (!result) {
        return NULL;
    }
    stk_stats *stats = &result->stats;
    stats->struct_size = sizeof *stats;
    stats->samples = atomic_load(&iter->samples);
    stats->batches = atomic_load(&iter->batches);
    stats->bad_samples = atomic_load(&iter->bad_samples);
    stats->queue_fill = share(atomic_load(&iter->fill_sum), stats->batches * STKI_FULL_QUEUE);

    pthread_mutex_lock(&executor->lock);
    stats->threads = executor->threads;
    stats->prefetch = executor->depth;
    read_clocks(&executor->clocks, stats);
    int64_t loading_ns = stki_clocks_loading_ns(&executor->clocks, stki_now_ns());
    bool is_whole = sum_stages(executor, result);
    pthread_mutex_unlock(&executor->lock);
    if (!is_whole) {
        stk_stats_free(stats);
        return NULL;
    }
    stki_stream_totals totals;
    if (executor->staging && stki_staging_totals(executor, stats->prefetch, &totals)) {
        follow_stream(&totals, loading_ns, result);
    }
    if (stats->batches > 1 && stats->steady_stall < CONSUMER_BOUND_STALL) {
        stats->bottleneck = "consumer";
    }
    return stats;
}

void stk_stats_free(stk_stats *stats)
{
    if (stats) {
        stki_arena_free(&((snapshot *)stats)->arena);
        free(stats);
    }
}
