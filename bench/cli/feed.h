/* An iterator driven as the data flags say: with limits, saved state, warnings of bad samples,
 * progress and Ctrl-C. Functions return 0, or an exit status after printing why. */
#ifndef STOKER_BENCH_CLI_FEED_H
#define STOKER_BENCH_CLI_FEED_H

#include "bench/cli/consumer.h"
#include "bench/cli/data_flags.h"

enum {
    FEED_MOST_WARNINGS = 20
};

typedef struct cli_feed {
    const data_flags *flags;
    cli_consumer *consumer;
    /* If it is not set before opening, the first few bad samples are warnings. */
    void (*on_bad_sample)(const stk_error *error, void *user);
    void *user;

    stk_iter *iter;
    int status;
    int64_t total_batches; /* or negative */
    int64_t batches;
    int64_t samples;
    double opened_at; /* by cli_now() and cli_cpu_seconds() */
    double opened_at_cpu;
    double first_batch_at;
    char *warned[FEED_MOST_WARNINGS];
    int warning_count;
} cli_feed;

/* `epoch` is the batches of one epoch, and is borrowed. Close the feed also after a failure. */
int feed_open(cli_feed *feed, stk_dataset *epoch);

/* NULL at a limit, at the end, on Ctrl-C, or on an error, which sets `status`. */
stk_batch *feed_next(cli_feed *feed);

/* Saves the state if that was asked for, and gives the exit status of the whole. */
int feed_close(cli_feed *feed);

#endif
