/* What a feed did, taken at the end of a run. */
#ifndef STOKER_BENCH_PROGRAMS_COMMON_MEASUREMENT_H
#define STOKER_BENCH_PROGRAMS_COMMON_MEASUREMENT_H

#include "bench/programs/common/feed.h"

enum {
    DIGEST_TEXT_SIZE = 17
};

typedef struct cli_measurement {
    const data_flags *flags; /* the feed's, as is `device` */
    const char *device;
    stk_stats *stats;   /* NULL until it is taken */
    double cpu_seconds; /* of the whole process */
    double load_cpu_seconds;
    double first_batch_seconds; /* from the start of the process; NaN if there was none */
    int64_t peak_memory;
    stk_seek_counts seeks;         /* zeros without an index */
    char fields[FEED_FIELDS_SIZE]; /* of the first batch */
    char digest[DIGEST_TEXT_SIZE]; /* empty, unless the caller fills it in */
} cli_measurement;

/* Call it after the last batch and before feed_close(). It waits for the steps that a device has
 * not run yet. If every sample was bad, it says so and sets the feed's status. */
cli_measurement measurement_take(cli_feed *feed);

/* A zeroed one is fine. */
void measurement_free(cli_measurement *measured);

/* Gives 0 where no time has passed. */
double per_second(int64_t count, double seconds);

#endif
