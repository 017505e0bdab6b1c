#include "pipeline/observe/verdict.h"

#include <math.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/clock.h"

/* A consumer that waits less than this share of the time is the limit itself. */
static const double FED_STALL = 0.02;
/* Workers that are idle more than this leaves, while the consumer waits, are being held back. */
static const double FULL_UTILISATION = 0.8;
static const double MOSTLY = 0.5;
/* Batches go in order, so a few reads that have to pause hold up all. */
static const double THROTTLED_SHARE = 0.02;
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

/* The model behind every prediction: what the loader has, and what a sample costs it, in units of
 * the time that one takes now. */
typedef struct loader_model {
    double threads;
    double cores;
    double computing;
    double sleeping;
    double serial; /* the part of those two that only one thread can do at a time */
} loader_model;

static loader_model present_model(const verdict_job *job)
{
    double sleeping = job->stats->blocked_share;
    return (loader_model){fmax(job->stats->threads, 1), job->evidence->cores, 1 - sleeping,
                          sleeping, job->evidence->serial_share};
}

static double time_for_sample(const loader_model *model)
{
    return fmax(fmax((model->computing + model->sleeping) / model->threads, model->serial),
                model->computing / model->cores);
}

/* The gain if no worker were ever idle. */
static double gain_at_full_load(const verdict_job *job)
{
    return job->stats->loader_rate / job->evidence->rate;
}

/* The gain from changing the loader, if the consumer could take any rate. */
static double gain_from(const verdict_job *job, const loader_model *changed)
{
    const loader_model present = present_model(job);
    double factor = time_for_sample(&present) / time_for_sample(changed);
    if (job->stats->threads == 0) {
        return factor * gain_at_full_load(job);
    }
    if (job->stats->prefetch > 0) {
        return factor;
    }
    /* With no prefetch the two take turns, and only the wait shrinks. */
    return 1 / (1 - job->evidence->stall + job->evidence->stall / factor);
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
        bool is_cold = job->stats->storage_bytes > 0 && job->stats->blocked_share > 0.1;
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
            per_cent(evidence->stall), whole(evidence->rate), whole(stats->loader_rate));
    const loader_model present = present_model(job);
    double busy_at_full_load = 1 / time_for_sample(&present);
    int needed = (int)ceil(busy_at_full_load / gain_at_full_load(job) / FULL_UTILISATION);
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
    advise(job, fmin(2, gain_at_full_load(job)),
           "Halve the bytes: use a narrower type, or end an image chain with normalize so that it "
           "is uploaded as u8.");
}

static void advise_on_idle_workers(const verdict_job *job)
{
    const stk_stats *stats = job->stats;
    const stki_evidence *evidence = job->evidence;
    if (stats->threads == 0) {
        loader_model changed = present_model(job);
        changed.threads = changed.cores;
        advise(job, gain_from(job, &changed), "Use worker threads.");
    } else if (evidence->is_memory_bound) {
        advise(job, gain_at_full_load(job), "Raise the memory limit, or make the batches smaller.");
    } else {
        /* To ride out the longest wait or step, the queue needs that many more batches. */
        double batch_seconds = (double)stats->samples / (double)stats->batches /
                               fmin(stats->loader_rate, evidence->consumer_rate);
        double longest_seconds = fmax(stats->longest_wait_seconds, evidence->step_spread_seconds);
        long long depth = stats->prefetch + whole(ceil(longest_seconds / batch_seconds));
        advise(job, gain_at_full_load(job),
               SAY(job, "Raise prefetch to %lld.", depth > 2 ? depth : 2));
    }
}

static void judge_idle_workers(const verdict_job *job)
{
    stk_stats *stats = job->stats;
    const stki_evidence *evidence = job->evidence;
    const char *cause =
        evidence->is_memory_bound ? "The memory limit leaves too few batches in flight"
        : stats->prefetch == 0    ? "Nothing is loaded ahead"
        : evidence->step_spread_seconds > stats->longest_wait_seconds
            ? "The consumer takes batches in bursts, and the queue is too short to cover one"
            : "Samples are uneven, and the queue is too short to cover the slow ones";
    stats->verdict = SAY(job,
                         "%s: the consumer waited %d%% of the time, yet the workers were idle for "
                         "%d%%. Most of their work is \"%s\".",
                         cause, per_cent(evidence->stall), per_cent(1 - evidence->utilisation),
                         evidence->busiest->name);
    advise_on_idle_workers(job);
}

static void advise_on_cores(const verdict_job *job)
{
    int cores = job->evidence->cores;
    const char *also = job->evidence->has_auto_threads ? "" : ", with threads to match";
    loader_model changed = present_model(job);
    bool can_feed = job->ceiling < LARGEST_USEFUL_GAIN;
    changed.cores = can_feed ? ceil(cores * job->ceiling) : 2 * cores;
    changed.threads = changed.cores / changed.computing;
    advise(job, gain_from(job, &changed),
           can_feed ? SAY(job, "Give the loader %d cores, where it has %d%s.", (int)changed.cores,
                          cores, also)
                    : SAY(job, "Give the loader twice its %d core%s%s.", cores,
                          cores == 1 ? "" : "s", also));
}

/* Adds to the verdict what holds the network back, and gives the advice for that. */
static const char *judge_network(const verdict_job *job)
{
    const stki_traffic *traffic = &job->evidence->traffic;
    const char **verdict = &job->stats->verdict;
    if (traffic->answers == 0 || !*verdict) {
        return "Put the data on faster or nearer storage.";
    }
    double throttled = stki_share(traffic->throttled, traffic->requests);
    if (throttled >= THROTTLED_SHARE) {
        *verdict = SAY(job, "%s The server is throttling: it turned away %d%% of the requests.",
                       *verdict, per_cent(throttled));
        return "Spread the files over more prefixes, or keep them in a disk cache.";
    }
    if (traffic->receiving_ns > traffic->latency_ns) {
        *verdict = SAY(job, "%s The network's bandwidth holds it back, at %lld MB/s.", *verdict,
                       whole((double)traffic->bytes / job->stats->seconds / 1e6));
        return "Keep the data in a disk cache, store smaller samples, or use a faster link.";
    }
    *verdict = SAY(job, "%s The server's latency holds it back: an answer starts after %lld ms.",
                   *verdict, whole(1e3 * stki_seconds(traffic->latency_ns / traffic->answers)));
    return "Run nearer to the server, or keep the data in a disk cache.";
}

static void advise_on_busy_workers(const verdict_job *job)
{
    const stki_evidence *evidence = job->evidence;
    const stk_stage_stats *stage = evidence->busiest;
    loader_model changed = present_model(job);
    double useful = fmin(changed.cores / fmax(changed.computing, 0.01),
                         fmax(changed.cores, changed.threads * WAITING_THREADS_FACTOR));
    int wanted = (int)fmin(useful, ceil(changed.threads * job->ceiling));
    bool is_remote = evidence->traffic.answers > 0;
    const char *advice;
    if (evidence->is_serial) {
        changed.serial = 0;
        advice =
            "A stream is read by one thread. Unpack it, or give an indexed source, so that all "
            "of them can read.";
    } else if (!evidence->has_auto_threads && wanted > changed.threads) {
        changed.threads = wanted;
        advice =
            SAY(job, "Raise threads to %d%s.", wanted,
                wanted > evidence->cores ? ", which is more than the cores, since they mostly wait"
                                         : "");
    } else if (changed.sleeping <= MOSTLY) {
        advise_on_cores(job);
        return;
    } else if ((is_remote || job->stats->storage_bytes > 0) && is_named(stage, "read")) {
        changed.serial *= changed.computing;
        changed.sleeping = 0;
        advice = is_remote ? judge_network(job)
                           : "Put the data on faster storage, or where it fits in the page cache.";
    } else {
        double saved = fmin(changed.sleeping, stage->busy_seconds / evidence->busy_seconds) / 2;
        changed.serial -= is_named(stage, "read") ? fmin(saved, changed.serial) : 0;
        changed.sleeping -= saved;
        advice = SAY(job, "Halve the time that \"%s\" waits.", stage->name);
    }
    advise(job, gain_from(job, &changed), advice);
}

/* No thread waits in a remote read, so more of them would not help. */
static void advise_on_remote_reads(const verdict_job *job)
{
    loader_model changed = present_model(job);
    changed.sleeping = fmax(changed.sleeping - job->evidence->starved_share, 0);
    const char *advice = judge_network(job);
    if (job->evidence->is_fetch_room_short) {
        advise(job, fmin(gain_from(job, &changed), 2),
               "Double the memory limit, so that twice as many reads can be in flight.");
    } else {
        advise(job, gain_from(job, &changed), advice);
    }
}

static void judge_busy_workers(const verdict_job *job)
{
    const stki_evidence *evidence = job->evidence;
    job->stats->verdict = SAY(
        job,
        "%s is the limit, with %d%% of the workers' time%s. The consumer waited %d%% of the time.",
        activity_of(job), per_cent(evidence->busiest->busy_seconds / evidence->busy_seconds),
        job->stats->blocked_share > MOSTLY ? ", most of it spent waiting and not computing" : "",
        per_cent(evidence->stall));
    if (evidence->starved_share > 1 - FULL_UTILISATION) {
        advise_on_remote_reads(job);
    } else {
        advise_on_busy_workers(job);
    }
}

/* Threads can be idle although no queue would help: those beyond the cores, and one that is slow to
 * wake on a busy machine. */
static bool has_idle_workers(const verdict_job *job)
{
    const stki_evidence *evidence = job->evidence;
    bool has_spare_threads = job->stats->threads > evidence->cores && job->stats->prefetch > 0;
    bool is_at_full_load = (has_spare_threads || evidence->stall > FULL_UTILISATION) &&
                           gain_at_full_load(job) * FULL_UTILISATION < 1;
    return evidence->utilisation < FULL_UTILISATION && !is_at_full_load;
}

bool stki_judge(stk_stats *stats, const stki_evidence *evidence, stki_arena *arena)
{
    /* The consumer's own pace shows only between batches. */
    double ceiling = stats->batches > 1 ? evidence->consumer_rate / evidence->rate : INFINITY;
    const verdict_job job = {stats, evidence, arena, ceiling};
    stats->bottleneck = evidence->busiest->name;
    if (stats->samples == 0 || stats->loader_rate <= 0 || evidence->rate <= 0) {
        stats->verdict = stats->samples == 0 ? "Nothing has been delivered yet."
                                             : "Too little has been loaded to tell.";
        stats->advice = "Run for longer.";
        stats->predicted_gain = 1;
    } else if (evidence->stall < FED_STALL) {
        judge_consumer(&job);
    } else if (evidence->is_upload_exposed) {
        judge_upload(&job);
    } else if (stats->batches > 1 && !evidence->is_serial && has_idle_workers(&job)) {
        judge_idle_workers(&job);
    } else {
        judge_busy_workers(&job);
    }
    if (stats->verdict && stats->pauses > 0) {
        stats->verdict =
            SAY(&job, "%s This leaves out %lld pause%s of the consumer.", stats->verdict,
                (long long)stats->pauses, stats->pauses == 1 ? "" : "s");
    }
    return stats->verdict && stats->advice;
}
