/* The consumer's time. It alternates between a wait for a batch and a step, which lasts until it
 * asks for the next. A step that is both rare and far longer than the rest is a pause, such as for
 * validation: no batch is wanted then, so it says nothing about the loader. */
#ifndef STOKER_PIPELINE_OBSERVE_CONSUMER_H
#define STOKER_PIPELINE_OBSERVE_CONSUMER_H

#include <stdbool.h>

#include "pipeline/observe/histogram.h"

/* Measured by the host's clock, or by events on the consumer's CUDA stream. */
typedef struct stki_consumer_totals {
    int64_t batches;
    int64_t samples;
    int64_t span_ns; /* from the first request on */
    int64_t wait_ns;
    double fill_sum; /* over the batches: the share of the depth that was ready */
} stki_consumer_totals;

typedef struct stki_consumer {
    stki_consumer_totals totals;
    int64_t first_wait_ns;
    stki_histogram waits; /* for the batches after the first */
    stki_histogram steps;
} stki_consumer;

/* Counts the wait for a batch in the histogram, or apart if the batch is the first. */
void stki_consumer_add_wait(stki_consumer *consumer, int64_t wait_ns, bool is_first);

/* Whether a step of this length would be a pause, given all those that were counted. */
bool stki_consumer_is_pause(const stki_consumer *consumer, int64_t step_ns);

/* The pauses, each less the ordinary step that it includes. */
stki_durations stki_consumer_pauses(const stki_consumer *consumer);

#endif
