/* Chooses the thread count and the prefetch depth (docs/tuning.md). It is a pure policy: it sees
 * one window of measurements at a time, and touches nothing else. */
#ifndef STOKER_PIPELINE_EXEC_TUNER_H
#define STOKER_PIPELINE_EXEC_TUNER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct stki_tuner_window {
    double load;  /* threads that were busy, on average */
    double stall; /* share of the time that the consumer waited */
    double queue_fill;
    double blocked_share; /* of the busy time */
    double rate;          /* of work, in any unit */
    bool was_held_back;   /* a worker had to sleep because the queue had no room */
    int64_t deepest;      /* that memory allows */
} stki_tuner_window;

typedef struct stki_tuner {
    bool tunes_threads;
    bool tunes_depth;
    int32_t cores;
    int32_t most_threads;

    int32_t threads;
    int64_t depth;
    const char *threads_reason; /* static strings */
    const char *depth_reason;

    /* More threads than cores are on trial: they stay only if the rate rises. */
    int32_t threads_before_trial;
    double rate_before_trial;
    int32_t windows_until_retrial;
    int32_t spare_windows; /* in a row, in which fewer threads would have done */
    int32_t most_needed;   /* in those */
    int32_t full_windows;  /* in a row, in which the queue was always full */
    int32_t patience;      /* how many of those it takes to shorten it */
    bool has_shortened;
} stki_tuner;

/* `threads` and `depth` are the user's, with 0 for automatic; `most_threads` may be 0 too. */
stki_tuner stki_tuner_start(int32_t threads, int64_t depth, int32_t cores, int32_t most_threads);

/* Whether a window shows so clearly that threads are short that it need not span whole batches. */
bool stki_tuner_is_urgent(const stki_tuner *tuner, const stki_tuner_window *window);

/* How many of the threads can get on at once. The rest only wait for a core, and need no work. */
int32_t stki_tuner_running_threads(const stki_tuner *tuner, double blocked_share);

void stki_tuner_update(stki_tuner *tuner, const stki_tuner_window *window);

#endif
