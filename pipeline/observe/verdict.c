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

/* The case that is being judged. Text holds only whole numbers, which no locale changes. */
typedef struct hearing {
    stk_stats *stats;
    const stki_evidence *evidence;
    stki_arena *arena;
    double ceiling; /* the gain at which the consumer would be the limit */
} hearing;

#define SAY(court, ...) stki_arena_format((court)->arena, __VA_ARGS__)

static int per_cent(double share)
{
    return (int)lround(100 * share);
}

static long long whole(double number)
{
    return llround(fmin(number, 1e15));
}

static void advise(const hearing *court, double gain, const char *advice)
{
    court->stats->advice = advice;
    court->stats->predicted_gain = fmax(fmin(gain, court->ceiling), 1);
}

static bool is_named(const stk_stage_stats *stage, const char *name)
{
    return strcmp(stage->name, name) == 0;
}

static const char *activity_of(const hearing *court)
{
    const stk_stage_stats *stage = court->evidence->busiest;
    if (is_named(stage, "read")) {
        bool is_cold = court->stats->storage_bytes > 0 && court->evidence->blocked_share > 0.1;
        return is_cold ? "Reading from storage" : "Reading";
    }
    if (is_named(stage, "decode") || is_named(stage, "batch")) {
        return is_named(stage, "decode") ? "Decoding" : "Copying rows into batches";
    }
    const char *text = SAY(court, "The stage \"%s\"", stage->name);
    return text ? text : "A stage";
}

static void judge_consumer(const hearing *court)
{
    stk_stats *stats = court->stats;
    const stki_evidence *evidence = court->evidence;
    stats->bottleneck = "consumer";
    stats->verdict =
        SAY(court,
            "The consumer is the limit, as it should be: it waited %d%% of the time. It takes %lld "
            "samples/s, and the loader could give %lld.",
            per_cent(stats->steady_stall), whole(evidence->rate), whole(evidence->loader_rate));
    int needed =
        (int)ceil(stats->threads * evidence->rate / evidence->loader_rate / FULL_UTILISATION);
    bool has_spare = !evidence->has_auto_threads && needed > 0 && needed < stats->threads;
    advise(court, 1,
           has_spare
               ? SAY(court,
                     "Nothing in the loader would make it faster. Threads could go down to %d.",
                     needed)
               : "Nothing in the loader would make it faster.");
}

static void judge_upload(const hearing *court)
{
    stk_stats *stats = court->stats;
    stats->bottleneck = "upload";
    stats->verdict = SAY(court,
                         "Uploading is the limit: the device waited %d%% of the time, mostly for "
                         "copies at %lld MB/s.",
                         per_cent(stats->steady_stall),
                         whole((double)stats->upload_bytes / stats->upload_seconds / 1e6));
    advise(court, fmin(2, court->evidence->loader_rate / court->evidence->rate),
           "Halve the bytes: use a narrower type, or end an image chain with normalize so that it "
           "is uploaded as u8.");
}

static void judge_idle_workers(const hearing *court)
{
    stk_stats *stats = court->stats;
    const stki_evidence *evidence = court->evidence;
    const char *cause =
        evidence->is_memory_bound ? "The memory limit leaves too few batches in flight"
        : stats->prefetch == 0 || stats->threads == 0
            ? "Nothing is loaded ahead"
            : "Samples are uneven, and the queue is too short to cover the slow ones";
    stats->verdict = SAY(court,
                         "%s: the consumer waited %d%% of the time, yet the workers were idle for "
                         "%d%%. Most of their work is \"%s\".",
                         cause, per_cent(stats->steady_stall), per_cent(1 - evidence->utilisation),
                         evidence->busiest->name);
    double gain = evidence->loader_rate / evidence->rate;
    /* To ride out the longest wait, the queue needs that many more batches. */
    double batch_seconds = (double)stats->samples / (double)stats->batches /
                           fmin(evidence->loader_rate, evidence->consumer_rate);
    long long depth = stats->prefetch + whole(ceil(stats->longest_wait_seconds / batch_seconds));
    advise(court, gain,
           evidence->is_memory_bound ? "Raise the memory limit, or make the batches smaller."
           : stats->threads == 0     ? "Use worker threads."
                                 : SAY(court, "Raise prefetch to %lld.", depth > 2 ? depth : 2));
}

static void advise_on_busy_workers(const hearing *court)
{
    const stki_evidence *evidence = court->evidence;
    const stk_stage_stats *stage = evidence->busiest;
    int threads = court->stats->threads > 0 ? court->stats->threads : 1;
    double share = stage->busy_seconds / evidence->busy_seconds;
    double useful = evidence->cores / fmax(1 - evidence->blocked_share, 0.01);
    int wanted = (int)fmin(fmin(useful, fmax(evidence->cores, threads * WAITING_THREADS_FACTOR)),
                           ceil(threads * court->ceiling));
    if (evidence->is_serial) {
        advise(court, evidence->loader_rate / evidence->rate,
               "A stream is read by one thread. Unpack it, or give an indexed source, so that all "
               "of them can read.");
    } else if (!evidence->has_auto_threads && wanted > threads) {
        advise(court, (double)wanted / threads,
               SAY(court, "Raise threads to %d%s.", wanted,
                   wanted > evidence->cores
                       ? ", which is more than the cores, since they mostly wait"
                       : ""));
    } else if (evidence->blocked_share > MOSTLY && court->stats->storage_bytes > 0 &&
               is_named(stage, "read")) {
        advise(court, useful / threads,
               "Put the data on faster storage, or where it fits in the page cache.");
    } else if (evidence->blocked_share > MOSTLY) {
        advise(court, 1 / (1 - share / 2),
               SAY(court, "Halve the time that \"%s\" waits.", stage->name));
    } else if (court->ceiling < LARGEST_USEFUL_GAIN) {
        advise(court, court->ceiling,
               SAY(court, "Give the loader %d cores, where it has %d, to keep this consumer fed.",
                   (int)ceil(evidence->cores * court->ceiling), evidence->cores));
    } else {
        advise(court, 2,
               SAY(court, "Give the loader twice its %d core%s.", evidence->cores,
                   evidence->cores == 1 ? "" : "s"));
    }
}

static void judge_busy_workers(const hearing *court)
{
    const stki_evidence *evidence = court->evidence;
    court->stats->verdict = SAY(
        court,
        "%s is the limit, with %d%% of the workers' time%s. The consumer waited %d%% of the time.",
        activity_of(court), per_cent(evidence->busiest->busy_seconds / evidence->busy_seconds),
        evidence->blocked_share > MOSTLY ? ", most of it spent waiting and not computing" : "",
        per_cent(court->stats->batches > 1 ? court->stats->steady_stall : court->stats->stall));
    advise_on_busy_workers(court);
}

bool stki_judge(stk_stats *stats, const stki_evidence *evidence, stki_arena *arena)
{
    const hearing court = {stats, evidence, arena, evidence->consumer_rate / evidence->rate};
    stats->bottleneck = evidence->busiest->name;
    if (stats->samples == 0 || evidence->busy_seconds <= 0 || evidence->rate <= 0) {
        stats->verdict = "Nothing has been delivered yet.";
        stats->advice = "Run for longer.";
        stats->predicted_gain = 1;
    } else if (stats->batches > 1 && stats->steady_stall < FED_STALL) {
        judge_consumer(&court);
    } else if (evidence->is_upload_exposed) {
        judge_upload(&court);
    } else if (stats->batches > 1 && !evidence->is_serial &&
               evidence->utilisation < FULL_UTILISATION) {
        judge_idle_workers(&court);
    } else {
        judge_busy_workers(&court);
    }
    return stats->verdict && stats->advice;
}
