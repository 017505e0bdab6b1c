/* Turns the metrics into the public statistics. */
#ifndef STOKER_PIPELINE_OBSERVE_STATS_H
#define STOKER_PIPELINE_OBSERVE_STATS_H

#include <stoker/stats.h>

#include "pipeline/observe/metrics.h"
#include "pipeline/plan/plan.h"

/* Of the uploads that the consumer's stream has reached, by CUDA's clock. */
typedef struct stki_upload_metrics {
    int64_t uploads;
    int64_t bytes;
    int64_t copy_ns;
    int64_t exposed_ns; /* of that, with the consumer waiting */
    stki_consumer consumer;
} stki_upload_metrics;

typedef struct stki_observation {
    const stki_plan *plan;
    const stki_metrics *metrics;
    const stki_upload_metrics *uploads; /* NULL unless batches go to a CUDA device */
    stk_stats present;                  /* the figures that describe this moment, and no period */
    int32_t cores;
    bool has_auto_threads;
} stki_observation;

/* For stk_stats_free(). NULL with no memory. */
stk_stats *stki_stats_new(const stki_observation *seen);

#endif
