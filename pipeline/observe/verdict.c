#include "pipeline/observe/verdict.h"

#include <math.h>
#include <string.h>

/* A consumer that waits less than this share of the time is the limit itself. */
static const double FED_STALL = 0.02;
/* Workers that are idle more than this leaves, while the consumer waits, are being held back. */
static const double FULL_UTILISATION = 0.8;
static const double MOSTLY = 0.5;
/* Past this, a consumer is not a trainer but a loop that only takes batches. */
static const double LARGEST_USEFUL_GAIN = 20;

enum {
    WAITING_THREADS_FACTOR = 4
};

/* What a verdict is made from, and where it goes. Text holds only whole numbers, which no locale
 * changes. */
typedef struct verdict_job {
    stk_stats *stats;
    const stki_evidence *evidence;
    stki_arena *arena;
    double ceiling; /* the gain at which the consumer would be the limit */
} verdict_job;

#define SAY(job, ...) stki_arena_format((job)->arena, __VA_ARGS__)

static int per_cent(double share)
{
    return (int)lround(100 * share);
}

static long long whole(double number)
{
    return llround(fmin(number, 1e15));
}

/* Without the wait for the first batch, unless there was no other. */
static double telling_stall(const stk_stats *stats)
{
    return stats->batches > 1 ? stats->steady_stall : stats->stall;
}

/* As many threads as can compute at once, given how much each sleeps. */
static double useful_threads(const stki_evidence *evidence)
{
    return evidence->cores / fmax(1 - evidence->blocked_share, 0.01);
}

/* The gain if no worker were ever idle. Those beyond the useful ones would only wait for a core. */
static double gain_at_full_load(const verdict_job *job)
{
    const stki_evidence *evidence = job->evidence;
    double usable = fmin(useful_threads(evidence) / fmax(job->stats->threads, 1), 1);
    return usable * evidence->loader_rate / evidence->rate;
}

static void advise(const verdict_job *job, double gain, const char *advice)
{
    job->stats->advice = advice;
    job->stats->predicted_gain = fmax(fmin(gain, job->ceiling), 1);
}

static bool is_named(const stk_stage_stats *stage, const char *name)
{
    return strcmp(stage->name, name) == 0;
}

static const char *activity_of(const verdict_job *job)
{
    const stk_stage_stats *stage = job->evidence->busiest;
    if (is_named(stage, "read")) {
        bool is_cold = job->stats->storage_bytes > 0 && job->evidence->blocked_share > 0.1;
        return is_cold ? "Reading from storage" : "Reading";
    }
    if (is_named(stage, "decode") || is_named(stage, "batch")) {
        return is_named(stage, "decode") ? "Decoding" : "Copying rows into batches";
    }
    const char *text = SAY(job, "The stage \"%s\"", stage->name);
    return text ? text : "A stage";
}

static void judge_consumer(const verdict_job *job)
{
    stk_stats *stats = job->stats;
    const stki_evidence *evidence = job->evidence;
    stats->bottleneck = "consumer";
    stats->verdict =
        SAY(job,
            "The consumer is the limit, as it should be: it waited %d%% of the time. It takes %lld "
            "samples/s, and the loader could give %lld.",
            per_cent(telling_stall(stats)), whole(evidence->rate), whole(evidence->loader_rate));
    int needed =
        (int)ceil(stats->threads * evidence->rate / evidence->loader_rate / FULL_UTILISATION);
    bool has_spare = !evidence->has_auto_threads && needed > 0 && needed < stats->threads;
    advise(job, 1,
           has_spare
               ? SAY(job,
                     "Nothing in the loader would make it faster. Threads could go down to %d.",
                     needed)
               : "Nothing in the loader would make it faster.");
}

static void judge_upload(const verdict_job *job)
{
    stk_stats *stats = job->stats;
    stats->bottleneck = "upload";
    stats->verdict = SAY(job,
                         "Uploading is the limit: the device waited %d%% of the time, mostly for "
                         "copies at %lld MB/s.",
                         per_cent(stats->steady_stall),
                         whole((double)stats->upload_bytes / stats->upload_seconds / 1e6));
    advise(job, fmin(2, job->evidence->loader_rate / job->evidence->rate),
           "Halve the bytes: use a narrower type, or end an image chain with normalize so that it "
           "is uploaded as u8.");
}

static void judge_idle_workers(const verdict_job *job)
{
    stk_stats *stats = job->stats;
    const stki_evidence *evidence = job->evidence;
    const char *cause =
        evidence->is_memory_bound ? "The memory limit leaves too few batches in flight"
        : stats->prefetch == 0 || stats->threads == 0
            ? "Nothing is loaded ahead"
            : "Samples are uneven, and the queue is too short to cover the slow ones";
    stats->verdict = SAY(job,
                         "%s: the consumer waited %d%% of the time, yet the workers were idle for "
                         "%d%%. Most of their work is \"%s\".",
                         cause, per_cent(stats->steady_stall), per_cent(1 - evidence->utilisation),
                         evidence->busiest->name);
    double gain = gain_at_full_load(job);
    /* To ride out the longest wait, the queue needs that many more batches. */
    double batch_seconds = (double)stats->samples / (double)stats->batches /
                           fmin(evidence->loader_rate, evidence->consumer_rate);
    long long depth = stats->prefetch + whole(ceil(stats->longest_wait_seconds / batch_seconds));
    advise(job, gain,
           evidence->is_memory_bound ? "Raise the memory limit, or make the batches smaller."
           : stats->threads == 0     ? "Use worker threads."
                                     : SAY(job, "Raise prefetch to %lld.", depth > 2 ? depth : 2));
}

static void advise_on_busy_workers(const verdict_job *job)
{
    const stki_evidence *evidence = job->evidence;
    const stk_stage_stats *stage = evidence->busiest;
    int threads = job->stats->threads > 0 ? job->stats->threads : 1;
    double share = stage->busy_seconds / evidence->busy_seconds;
    double useful = useful_threads(evidence);
    int wanted = (int)fmin(fmin(useful, fmax(evidence->cores, threads * WAITING_THREADS_FACTOR)),
                           ceil(threads * job->ceiling));
    if (evidence->is_serial) {
        advise(job, gain_at_full_load(job),
               "A stream is read by one thread. Unpack it, or give an indexed source, so that all "
               "of them can read.");
    } else if (!evidence->has_auto_threads && wanted > threads) {
        advise(job, (double)wanted / threads,
               SAY(job, "Raise threads to %d%s.", wanted,
                   wanted > evidence->cores
                       ? ", which is more than the cores, since they mostly wait"
                       : ""));
    } else if (evidence->blocked_share > MOSTLY && job->stats->storage_bytes > 0 &&
               is_named(stage, "read")) {
        advise(job, useful / threads,
               "Put the data on faster storage, or where it fits in the page cache.");
    } else if (evidence->blocked_share > MOSTLY) {
        advise(job, 1 / (1 - share / 2),
               SAY(job, "Halve the time that \"%s\" waits.", stage->name));
    } else if (job->ceiling < LARGEST_USEFUL_GAIN) {
        advise(job, job->ceiling,
               SAY(job, "Give the loader %d cores, where it has %d, to keep this consumer fed.",
                   (int)ceil(evidence->cores * job->ceiling), evidence->cores));
    } else {
        advise(job, 2,
               SAY(job, "Give the loader twice its %d core%s.", evidence->cores,
                   evidence->cores == 1 ? "" : "s"));
    }
}

static void judge_busy_workers(const verdict_job *job)
{
    const stki_evidence *evidence = job->evidence;
    job->stats->verdict = SAY(
        job,
        "%s is the limit, with %d%% of the workers' time%s. The consumer waited %d%% of the time.",
        activity_of(job), per_cent(evidence->busiest->busy_seconds / evidence->busy_seconds),
        evidence->blocked_share > MOSTLY ? ", most of it spent waiting and not computing" : "",
        per_cent(telling_stall(job->stats)));
    advise_on_busy_workers(job);
}

bool stki_judge(stk_stats *stats, const stki_evidence *evidence, stki_arena *arena)
{
    /* The consumer's own pace shows only between batches. */
    double ceiling = stats->batches > 1 ? evidence->consumer_rate / evidence->rate : INFINITY;
    const verdict_job job = {stats, evidence, arena, ceiling};
    stats->bottleneck = evidence->busiest->name;
    if (stats->samples == 0 || evidence->busy_seconds <= 0 || evidence->rate <= 0) {
        stats->verdict = "Nothing has been delivered yet.";
        stats->advice = "Run for longer.";
        stats->predicted_gain = 1;
    } else if (telling_stall(stats) < FED_STALL) {
        judge_consumer(&job);
    } else if (evidence->is_upload_exposed) {
        judge_upload(&job);
    } else if (stats->batches > 1 && !evidence->is_serial &&
               evidence->utilisation < FULL_UTILISATION) {
        judge_idle_workers(&job);
    } else {
        judge_busy_workers(&job);
    }
    return stats->verdict && stats->advice;
}
