/* How good a net's outputs are, by the usual measures of each task. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_METRICS_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_METRICS_H

#include "bench/programs/common/json.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/job.h"

/* In the order of --monitor's choices. */
#define METRIC_CHOICES "loss|accuracy|top5|rmse|mae|r2|micro_f1|macro_f1|map|perplexity"
enum {
    METRIC_LOSS = 1,
    METRIC_ACCURACY,
    METRIC_TOP5,
    METRIC_RMSE,
    METRIC_MAE,
    METRIC_R2,
    METRIC_MICRO_F1,
    METRIC_MACRO_F1,
    METRIC_MAP,
    METRIC_PERPLEXITY,
    METRIC_END
};

typedef struct metric_scores {
    int64_t samples;
    int64_t tokens; /* the targets of a language model */
    double of[METRIC_END];
    double commonest; /* the share of the commonest class; NaN for other labels */
} metric_scores;

const char *metric_key(int metric);
const char *metric_title(int metric);
bool metric_applies(int metric, int task);
bool metric_is_better(int metric, double value, double than);
cli_text metric_text(int metric, double value);

/* Those of the task, under their keys after `prefix`. With no sample they are null. */
void metrics_put_json(json_writer *json, const char *prefix, const metric_scores *scores, int task);

/* The samples of each class. It starts zeroed. */
typedef struct class_tally {
    int64_t *counts;
} class_tally;

/* Passes over labels that are not one class. */
void tally_add(class_tally *tally, const train_job *job, const stk_batch *batch);

void tally_clear(class_tally *tally);

/* Collective. The share of the commonest class on all ranks, or NaN. It frees the counts. */
double tally_finish(class_tally *tally, const train_job *job);

/* What one rank has seen of a data set. It starts zeroed. */
typedef struct metric_sums {
    stk_net_result total;
    int64_t samples;
    class_tally tally;
    /* For regression and several labels: each sample's outputs, and then its targets. */
    float *rows;
    size_t row_capacity;
} metric_sums;

/* After the batch's forward pass. A failure is the net's. */
bool metrics_add(metric_sums *sums, const train_job *job, stk_net *net, const stk_batch *batch);

/* Collective. It frees the sums. */
metric_scores metrics_finish(metric_sums *sums, const train_job *job);

#endif
