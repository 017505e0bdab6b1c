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
    stk_stats *stats;           /* NULL until it is taken */
    double cpu_seconds;         /* of the whole process */
    double first_batch_seconds; /* from the start of the process; NaN if there was none */
    int64_t peak_memory;
    int64_t tokens;                     /* delivered, or 0 */
    stk_seek_counts seeks;              /* zeros without an index */
    char fields[STKI_FIELDS_TEXT_SIZE]; /* of the first batch */
    char digest[DIGEST_TEXT_SIZE];      /* empty, unless the caller fills it in */
} cli_measurement;

/* Call it after the last batch and before feed_close(). It waits for the steps that a device has
 * not run yet. If every sample was bad, it says so and sets the feed's status. */
cli_measurement measurement_take(cli_feed *feed);

/* The same for `stats` that were taken elsewhere, and stay the caller's. */
cli_measurement measurement_of(const cli_feed *feed, stk_stats *stats);

/* A zeroed one is fine. */
void measurement_free(cli_measurement *measured);

#endif
