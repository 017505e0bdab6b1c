/* A histogram of durations. Its ranks are accurate to about 6%, and its sums are exact. */
#ifndef STOKER_PIPELINE_OBSERVE_HISTOGRAM_H
#define STOKER_PIPELINE_OBSERVE_HISTOGRAM_H

#include <stdint.h>

enum {
    STKI_HISTOGRAM_BUCKETS = 8 * 44 /* eight to each power of two, up to hours */
};

typedef struct stki_durations {
    int64_t count;
    int64_t sum_ns;
} stki_durations;

typedef struct stki_histogram {
    stki_durations buckets[STKI_HISTOGRAM_BUCKETS];
    int64_t longest_ns;
} stki_histogram;

void stki_histogram_add(stki_histogram *histogram, int64_t duration_ns);

/* The duration that only `count` others exceed; 0 if there are not that many. */
int64_t stki_histogram_rank(const stki_histogram *histogram, int64_t count);

stki_durations stki_histogram_above(const stki_histogram *histogram, int64_t duration_ns);

#endif
