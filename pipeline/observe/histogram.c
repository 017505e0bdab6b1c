#include "pipeline/observe/histogram.h"

#include "lib/base/arith.h"

enum {
    STEP_BITS = 3,
    STEPS = 1 << STEP_BITS
};

static int64_t bucket_of(int64_t duration_ns)
{
    int shift = 63 - __builtin_clzll((uint64_t)duration_ns) - STEP_BITS;
    return stki_min(shift * STEPS + (duration_ns >> shift) - STEPS, STKI_HISTOGRAM_BUCKETS - 1);
}

void stki_histogram_add(stki_histogram *histogram, int64_t duration_ns)
{
    if (duration_ns >= STEPS) {
        stki_durations *bucket = &histogram->buckets[bucket_of(duration_ns)];
        bucket->count++;
        bucket->sum_ns += duration_ns;
        histogram->longest_ns = stki_max(histogram->longest_ns, duration_ns);
    }
}

int64_t stki_histogram_rank(const stki_histogram *histogram, int64_t count)
{
    for (int index = STKI_HISTOGRAM_BUCKETS - 1; index >= 0; index--) {
        const stki_durations *bucket = &histogram->buckets[index];
        count -= bucket->count;
        if (count < 0) {
            return bucket->sum_ns / bucket->count;
        }
    }
    return 0;
}

stki_durations stki_histogram_above(const stki_histogram *histogram, int64_t duration_ns)
{
    stki_durations above = {0};
    for (int64_t index = bucket_of(stki_max(duration_ns, STEPS)) + 1;
         index < STKI_HISTOGRAM_BUCKETS; index++) {
        above.count += histogram->buckets[index].count;
        above.sum_ns += histogram->buckets[index].sum_ns;
    }
    return above;
}
