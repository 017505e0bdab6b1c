#include "pipeline/exec/tuner.h"

#include <math.h>

#include <stoker/dataset.h>
#include <stoker/iter.h>

#include "lib/base/arith.h"

/* Shares of the threads' time. Threads are added above the first, and taken away until the load is
 * at the second; the gap keeps the count from swinging. */
static const double SATURATED = 0.9;
static const double COMFORTABLE = 0.8;
/* With one batch ahead there is no cushion, so loading must take well under a step. */
static const double RELAXED = 0.5;
static const double NOTICEABLE_STALL = 0.01;
static const double ALWAYS_FULL = 0.999;
/* Work that sleeps for this share of its time may have more threads than cores. */
static const double SLEEPY = 0.25;
static const double VERY_SLEEPY = 0.9;
static const double LARGEST_LEAP = 64;
static const double WORTHWHILE_GAIN = 1.1;

enum {
    FIRST_DEPTH = 2,
    SLEEPY_THREADS = 128,
    SPARE_WINDOWS = 2,
    RETRIAL_WINDOWS = 100,
    FIRST_PATIENCE = 8,
    MOST_PATIENCE = 1024
};

stki_tuner stki_tuner_start(int32_t threads, int64_t depth, int32_t cores, int32_t most_threads)
{
    bool is_inline = threads == STK_THREADS_INLINE;
    stki_tuner tuner = {
        .tunes_threads = threads == STK_AUTO,
        .tunes_depth = depth == STK_AUTO && !is_inline,
        .cores = cores,
        .most_threads = most_threads ? most_threads : (int32_t)stki_max(SLEEPY_THREADS, cores),
        .threads = is_inline ? 0 : threads,
        .depth = depth == STK_PREFETCH_NONE || is_inline ? 0
                 : depth == STK_AUTO                     ? FIRST_DEPTH
                                                         : depth,
        .threads_reason = threads == STK_AUTO ? "that is one for each core" : "as set",
        .depth_reason =
            depth == STK_AUTO && !is_inline ? "nothing has called for another depth" : "as set",
        .patience = FIRST_PATIENCE,
    };
    if (tuner.tunes_threads) {
        tuner.threads = (int32_t)stki_min(cores, tuner.most_threads);
    }
    return tuner;
}

static bool is_saturated(const stki_tuner *tuner, const stki_tuner_window *window)
{
    return window->load > SATURATED * tuner->threads;
}

/* As many as can compute at once, given how much each sleeps. */
static double threads_for_cores(const stki_tuner *tuner, double blocked_share)
{
    return round(tuner->cores / (blocked_share < SLEEPY ? 1 : fmax(1 - blocked_share, 1e-3)));
}

static int32_t useful_threads(const stki_tuner *tuner, const stki_tuner_window *window)
{
    return (int32_t)fmin(threads_for_cores(tuner, window->blocked_share), tuner->most_threads);
}

int32_t stki_tuner_running_threads(const stki_tuner *tuner, double blocked_share)
{
    return (int32_t)fmin(threads_for_cores(tuner, blocked_share), tuner->threads);
}

static int32_t allowed_threads(const stki_tuner *tuner, const stki_tuner_window *window)
{
    int32_t useful = useful_threads(tuner, window);
    return tuner->windows_until_retrial > 0
               ? (int32_t)stki_min(useful, stki_max(tuner->threads, tuner->cores))
               : useful;
}

bool stki_tuner_is_urgent(const stki_tuner *tuner, const stki_tuner_window *window)
{
    return tuner->tunes_threads && is_saturated(tuner, window) && window->stall > RELAXED &&
           (tuner->threads < allowed_threads(tuner, window) || tuner->threads_before_trial);
}

static void set_threads(stki_tuner *tuner, int32_t threads, const char *reason)
{
    tuner->threads = threads;
    tuner->threads_reason = reason;
    tuner->spare_windows = 0;
}

static void add_threads(stki_tuner *tuner, const stki_tuner_window *window)
{
    int32_t allowed = allowed_threads(tuner, window);
    if (tuner->threads >= allowed) {
        if (tuner->windows_until_retrial == 0) {
            tuner->threads_reason = allowed == tuner->most_threads ? "that is the most allowed"
                                                                   : "they keep every core busy";
        }
        return;
    }
    /* Threads that only sleep cost nothing, so they go straight to what would feed the consumer. */
    double shortfall = 1 / fmax(1 - window->stall, 1 / LARGEST_LEAP);
    double factor = window->stall <= NOTICEABLE_STALL     ? 1 / COMFORTABLE
                    : window->blocked_share > VERY_SLEEPY ? fmax(shortfall / COMFORTABLE, 2)
                                                          : 2;
    int32_t threads = (int32_t)fmin(ceil(tuner->threads * factor), allowed);
    if (tuner->threads < tuner->cores) {
        set_threads(tuner, (int32_t)stki_min(threads, tuner->cores), "fewer could not keep up");
        return;
    }
    tuner->threads_before_trial = tuner->threads;
    tuner->rate_before_trial = window->rate;
    set_threads(tuner, threads, "the work mostly waits, so more than the cores help");
}

static void remove_spare_threads(stki_tuner *tuner, const stki_tuner_window *window)
{
    int32_t needed = (int32_t)fmax(ceil(window->load / COMFORTABLE), 1);
    if (window->stall > NOTICEABLE_STALL || needed >= tuner->threads) {
        tuner->spare_windows = 0;
        tuner->threads_reason = window->stall > NOTICEABLE_STALL
                                    ? tuner->threads_reason
                                    : "that is enough to keep the consumer fed";
        return;
    }
    tuner->most_needed =
        tuner->spare_windows++ == 0 ? needed : (int32_t)stki_max(tuner->most_needed, needed);
    if (tuner->spare_windows >= SPARE_WINDOWS) {
        set_threads(tuner, tuner->most_needed, "that is enough to keep the consumer fed");
    }
}

static void tune_threads(stki_tuner *tuner, const stki_tuner_window *window)
{
    int32_t before_trial = tuner->threads_before_trial;
    int32_t useful = useful_threads(tuner, window);
    tuner->threads_before_trial = 0;
    tuner->windows_until_retrial -= tuner->windows_until_retrial > 0;
    if (before_trial && window->stall > NOTICEABLE_STALL &&
        window->rate < WORTHWHILE_GAIN * tuner->rate_before_trial) {
        tuner->windows_until_retrial = RETRIAL_WINDOWS;
        set_threads(tuner, before_trial, "more were tried, and gained nothing");
    } else if (tuner->threads > 2 * useful) {
        set_threads(tuner, useful, "they keep every core busy");
    } else if (is_saturated(tuner, window)) {
        tuner->spare_windows = 0;
        add_threads(tuner, window);
    } else {
        remove_spare_threads(tuner, window);
    }
}

static void deepen(stki_tuner *tuner, const stki_tuner_window *window)
{
    if (tuner->depth >= window->deepest) {
        tuner->depth_reason = "memory allows no more";
        return;
    }
    /* Having shortened it too soon, wait longer next time: the slow samples are rare. */
    tuner->patience =
        (int32_t)stki_min(tuner->patience * (tuner->has_shortened ? 4 : 1), MOST_PATIENCE);
    tuner->has_shortened = false;
    tuner->depth = stki_min(2 * tuner->depth, window->deepest);
    tuner->depth_reason = "with less, the consumer waited while workers were idle";
}

static void tune_depth(stki_tuner *tuner, const stki_tuner_window *window)
{
    bool had_idle_workers =
        window->load < COMFORTABLE * stki_tuner_running_threads(tuner, window->blocked_share);
    tuner->full_windows = window->queue_fill >= ALWAYS_FULL ? tuner->full_windows + 1 : 0;
    if (window->stall > NOTICEABLE_STALL && had_idle_workers && window->was_held_back) {
        deepen(tuner, window);
    } else if (tuner->full_windows >= tuner->patience) {
        int64_t shortest = window->load < RELAXED * tuner->threads ? 1 : FIRST_DEPTH;
        tuner->has_shortened |= tuner->depth > shortest;
        tuner->depth -= tuner->depth > shortest ? stki_divide_up(tuner->depth, 4) : 0;
        tuner->depth_reason = "the queue stays full with that";
        tuner->full_windows = 0;
    }
}

void stki_tuner_update(stki_tuner *tuner, const stki_tuner_window *window)
{
    /* First, since it judges the load by the thread count that the window had. */
    if (tuner->tunes_depth) {
        tune_depth(tuner, window);
    }
    if (tuner->tunes_threads) {
        tune_threads(tuner, window);
    }
}
