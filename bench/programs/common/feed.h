/* An iterator driven as the data flags say: with limits, saved state, warnings of bad samples,
 * progress and Ctrl-C. Functions return 0, or an exit status after printing why. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_FEED_H
#define STOKER_BENCH_PROGRAMS_COMMON_FEED_H

#include "bench/programs/common/consumer.h"
#include "bench/programs/common/data_flags.h"
#include "lib/wording/sentences.h"

enum {
    FEED_MOST_WARNINGS = 20,
    FEED_NOTE_SIZE = 96
};

/* The counts at a moment, from which the progress line works out its recent figures. */
typedef struct feed_mark {
    double at;
    double samples;
    double batches;
    double fill_sum;
} feed_mark;

typedef struct cli_feed {
    const data_flags *flags;
    cli_consumer *consumer;
    /* If it is not set before opening, the first few bad samples are warnings. */
    void (*on_bad_sample)(const stk_error *error, void *user);
    void *user;
    /* These too are optional, and set before opening. */
    int32_t cpu_budget;
    const void *state; /* to start from, in place of --load-state */
    size_t state_size;
    const char *state_name;   /* for messages: where `state` came from */
    const char *state_advice; /* ends the message when it is refused */
    const char *bad_advice;   /* the flag that goes on past a bad sample, if that is not --on-bad */
    const char *bad_hint;     /* a further line after a bad sample */
    int64_t first_epoch;      /* those before it count towards --epochs, but are not read */
    int64_t batches_before;   /* those delivered before `state`, for the progress bar */
    const char *trace_path;   /* checked by feed_open(), and written by feed_close() */
    bool keeps_trace;         /* for stk_iter_read_trace(), with no `trace_path` too */
    bool is_quiet;            /* gives no warnings, for a run that repeats another */

    /* Set at any time: the progress line shows it in place of the count of samples. */
    char note[FEED_NOTE_SIZE];

    stk_iter *iter;
    int status;
    int64_t total_batches; /* or negative */
    int64_t batches;
    int64_t samples;
    int64_t tokens;
    double opened_at; /* by cli_now() */
    double first_batch_at;
    char fields[STKI_FIELDS_TEXT_SIZE]; /* of the first batch */
    feed_mark older_mark;
    feed_mark newer_mark;
    int warning_count;
} cli_feed;

/* `epoch` is the batches of one epoch, and is borrowed. Close the feed also after a failure. */
int feed_open(cli_feed *feed, stk_dataset *epoch);

/* For a caller that has other work to do before it opens the feed with the trace. */
int feed_check_trace_path(const char *path);

/* NULL at a limit, at the end, on Ctrl-C, or on an error, which sets `status`. */
stk_batch *feed_next(cli_feed *feed);

/* For a caller whose iterators the library opens. It closes the feed all the same. */
stk_iter_opts feed_iter_opts(cli_feed *feed);
int feed_fail(const cli_feed *feed, const stk_error *error);
void feed_warn_of_full_trace(const stk_stats *stats);

/* Saves the state and the trace if asked to, and gives the exit status of the whole. */
int feed_close(cli_feed *feed);

#endif
