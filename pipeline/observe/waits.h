/* A histogram of waits, accurate to about 6%. Batches that were not waited for are not in it. */
#ifndef STOKER_PIPELINE_OBSERVE_WAITS_H
#define STOKER_PIPELINE_OBSERVE_WAITS_H

#include <stdint.h>

enum {
    STKI_WAIT_BUCKETS = 8 * 44 /* eight to each power of two, up to hours */
};

typedef struct stki_waits {
    int64_t counts[STKI_WAIT_BUCKETS];
    int64_t longest_ns;
} stki_waits;

void stki_waits_add(stki_waits *waits, int64_t wait_ns);

/* The wait that only `per_cent` of `batches` batches exceeded. */
int64_t stki_waits_top(const stki_waits *waits, int64_t batches, int64_t per_cent);

#endif
