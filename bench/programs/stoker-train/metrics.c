/* Where scikit-learn has a metric, this is its definition. */
#include "bench/programs/stoker-train/metrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/stoker-train/ranks.h"

enum {
    CLASSES = 1 << TASK_CLASSES,
    REGRESSION = 1 << TASK_REGRESSION,
    LABELS = 1 << TASK_MULTI_LABEL,
    TOKENS = 1 << TASK_NEXT_TOKEN
};

static const struct {
    const char *key;
    const char *title;
    unsigned tasks;
    bool is_share;
    bool should_rise;
} metrics[METRIC_END] = {
    [METRIC_LOSS] = {"loss", "loss", CLASSES | REGRESSION | LABELS | TOKENS, false, false},
    [METRIC_ACCURACY] = {"accuracy", "accuracy", CLASSES | LABELS | TOKENS, true, true},
    [METRIC_TOP5] = {"top5", "top 5", CLASSES, true, true},
    [METRIC_RMSE] = {"rmse", "RMSE", REGRESSION, false, false},
    [METRIC_MAE] = {"mae", "MAE", REGRESSION, false, false},
    [METRIC_R2] = {"r2", "R2", REGRESSION, false, true},
    [METRIC_MICRO_F1] = {"micro_f1", "micro F1", LABELS, true, true},
    [METRIC_MACRO_F1] = {"macro_f1", "macro F1", LABELS, true, true},
    [METRIC_MAP] = {"map", "mAP", LABELS, true, true},
    [METRIC_PERPLEXITY] = {"perplexity", "perplexity", TOKENS, false, false},
};

const char *metric_key(int metric)
{
    return metrics[metric].key;
}

const char *metric_title(int metric)
{
    return metrics[metric].title;
}

bool metric_applies(int metric, int task)
{
    return metrics[metric].tasks & 1U << task;
}

bool metric_is_better(int metric, double value, double than)
{
    return metrics[metric].should_rise ? value > than : value < than;
}

cli_text metric_text(int metric, double value)
{
    cli_text text = {"-"};
    if (!isnan(value) && metrics[metric].is_share) {
        snprintf(text.text, sizeof text.text, "%.2f%%", 100 * value);
    } else if (!isnan(value)) {
        snprintf(text.text, sizeof text.text,
                 fabs(value) < 1e3 || fabs(value) > 1e9 ? "%.4g" : "%.0f", value);
    }
    return text;
}

void metrics_put_json(json_writer *json, const char *prefix, const metric_scores *scores, int task)
{
    char key[64];
    for (int metric = METRIC_LOSS; metric < METRIC_END; metric++) {
        bool applies = metric_applies(metric, task);
        snprintf(key, sizeof key, "%s%s", prefix, metrics[metric].key);
        /* Scripts for classifiers find their keys in any case. */
        if (applies || metric_applies(metric, TASK_CLASSES)) {
            json_put_number(json, key, applies && scores->samples > 0 ? scores->of[metric] : NAN);
        }
    }
    snprintf(key, sizeof key, "%ssamples", prefix);
    json_put_integer(json, key, scores->samples);
    if (task == TASK_NEXT_TOKEN) {
        snprintf(key, sizeof key, "%stokens", prefix);
        json_put_integer(json, key, scores->tokens);
    }
}

/* ---- The commonest class ---- */

void tally_add(class_tally *tally, const train_job *job, const stk_batch *batch)
{
    const stk_tensor *labels = stk_batch_host_field(batch, "label");
    if (job->task != TASK_CLASSES || !labels || labels->dtype != STK_I64 || labels->ndim != 1) {
        return;
    }
    if (!tally->counts) {
        tally->counts = cli_need(calloc((size_t)job->class_count, sizeof *tally->counts));
    }
    for (int64_t row = 0; row < stk_batch_valid_rows(batch); row++) {
        int64_t label = ((const int64_t *)labels->data)[row];
        if (label >= 0 && label < job->class_count) {
            tally->counts[label]++;
        }
    }
}

void tally_clear(class_tally *tally)
{
    free(tally->counts);
    tally->counts = NULL;
}

double tally_finish(class_tally *tally, const train_job *job)
{
    if (job->task != TASK_CLASSES) {
        return NAN;
    }
    size_t count = (size_t)job->class_count;
    int64_t *own = tally->counts ? tally->counts : cli_need(calloc(count, sizeof *own));
    int64_t *all = ranks_gather(own, count * sizeof *own);
    int64_t most = 0;
    int64_t total = 0;
    for (size_t label = 0; label < count; label++) {
        int64_t sum = 0;
        for (size_t rank = 0; rank < (size_t)ranks_count(); rank++) {
            sum += all[rank * count + label];
        }
        most = sum > most ? sum : most;
        total += sum;
    }
    free(all);
    free(own);
    tally->counts = NULL;
    return total > 0 ? (double)most / (double)total : NAN;
}

/* ---- Gathering ---- */

static bool keeps_rows(const train_job *job)
{
    return job->task == TASK_REGRESSION || job->task == TASK_MULTI_LABEL;
}

static size_t row_size(const train_job *job)
{
    return 2 * (size_t)job->class_count * sizeof(float);
}

static bool keep_rows(metric_sums *sums, const train_job *job, stk_net *net, const stk_batch *batch)
{
    size_t width = (size_t)job->class_count;
    size_t count = (size_t)stk_batch_valid_rows(batch);
    size_t needed = (size_t)sums->samples + count;
    if (needed > sums->row_capacity) {
        sums->row_capacity = 2 * needed;
        sums->rows = cli_need(reallocarray(sums->rows, sums->row_capacity, row_size(job)));
    }
    float *outputs = cli_need(calloc(count + 1, width * sizeof *outputs));
    const float *targets = stk_batch_host_field(batch, "label")->data;
    bool has_read = stk_net_read(net, stk_net_output(net), outputs, count * width) == STK_OK;
    for (size_t row = 0; row < count; row++) {
        float *kept = sums->rows + ((size_t)sums->samples + row) * 2 * width;
        memcpy(kept, outputs + row * width, width * sizeof *kept);
        memcpy(kept + width, targets + row * width, width * sizeof *kept);
    }
    free(outputs);
    return has_read;
}

bool metrics_add(metric_sums *sums, const train_job *job, stk_net *net, const stk_batch *batch)
{
    const stk_net_result *result = stk_net_last_result(net);
    if (stk_net_error(net) || (keeps_rows(job) && !keep_rows(sums, job, net, batch))) {
        return false;
    }
    sums->samples += stk_batch_valid_rows(batch);
    sums->total.rows += result->rows;
    sums->total.loss_sum += result->loss_sum;
    sums->total.correct += result->correct;
    sums->total.correct_top5 += result->correct_top5;
    tally_add(&sums->tally, job, batch);
    return true;
}

/* Makes the samples and the rows those of all ranks. */
static void gather_rows(metric_sums *sums, const train_job *job)
{
    int64_t *counts = ranks_gather(&sums->samples, sizeof sums->samples);
    size_t most = 1;
    for (int rank = 0; rank < ranks_count(); rank++) {
        most = (size_t)counts[rank] > most ? (size_t)counts[rank] : most;
    }
    size_t size = keeps_rows(job) && ranks_count() > 1 ? row_size(job) : 0;
    char *all = NULL;
    if (size > 0) {
        char *own = cli_need(calloc(most, size));
        if (sums->rows) {
            memcpy(own, sums->rows, (size_t)sums->samples * size);
        }
        all = ranks_gather(own, most * size);
        free(own);
        free(sums->rows);
        sums->rows = (float *)all;
    }
    sums->samples = 0;
    for (size_t rank = 0; rank < (size_t)ranks_count(); sums->samples += counts[rank++]) {
        if (all) {
            memmove(all + (size_t)sums->samples * size, all + rank * most * size,
                    (size_t)counts[rank] * size);
        }
    }
    free(counts);
}

/* ---- The figures ---- */

typedef struct scored_target {
    float output;
    float target;
} scored_target;

static void take_column(const metric_sums *sums, int64_t width, int64_t column,
                        scored_target *pairs)
{
    for (int64_t row = 0; row < sums->samples; row++) {
        const float *kept = sums->rows + row * 2 * width + column;
        pairs[row] = (scored_target){kept[0], kept[width]};
    }
}

/* Adds one output's share, in its target's own units. RMSE is still squared. */
static void score_amounts(const scored_target *pairs, int64_t count, double unit, double share,
                          double *scores)
{
    double mean = 0;
    for (int64_t row = 0; row < count; row++) {
        mean += pairs[row].target;
    }
    mean /= (double)count;
    double squares = 0;
    double distances = 0;
    double spread = 0;
    for (int64_t row = 0; row < count; row++) {
        double error = (double)pairs[row].output - pairs[row].target;
        squares += error * error;
        distances += fabs(error);
        spread += (pairs[row].target - mean) * (pairs[row].target - mean);
    }
    scores[METRIC_RMSE] += share * unit * unit * squares / (double)count;
    scores[METRIC_MAE] += share * unit * distances / (double)count;
    scores[METRIC_R2] += share * (spread > 0 ? 1 - squares / spread : squares == 0);
}

static int by_falling_output(const void *left, const void *right)
{
    float left_output = ((const scored_target *)left)->output;
    float right_output = ((const scored_target *)right)->output;
    return (left_output < right_output) - (left_output > right_output);
}

/* NaN if no sample has the label. Equal outputs are one threshold. */
static double average_precision(scored_target *pairs, int64_t count)
{
    qsort(pairs, (size_t)count, sizeof *pairs, by_falling_output);
    double found = 0;
    double counted = 0;
    double sum = 0;
    for (int64_t row = 0; row < count; row++) {
        found += pairs[row].target > 0.5;
        if (row + 1 == count || pairs[row + 1].output != pairs[row].output) {
            sum += (found - counted) * found / (double)(row + 1);
            counted = found;
        }
    }
    return found > 0 ? sum / found : NAN;
}

static double f1_of(double hits, double misses)
{
    return hits > 0 ? 2 * hits / (2 * hits + misses) : 0;
}

static void score_labels(const metric_sums *sums, int64_t width, scored_target *pairs,
                         double *scores)
{
    double all_hits = 0;
    double all_misses = 0;
    double present = 0;
    for (int64_t column = 0; column < width; column++) {
        take_column(sums, width, column, pairs);
        double hits = 0;
        double misses = 0;
        for (int64_t row = 0; row < sums->samples; row++) {
            hits += pairs[row].output > 0 && pairs[row].target > 0.5;
            misses += (pairs[row].output > 0) != (pairs[row].target > 0.5);
        }
        all_hits += hits;
        all_misses += misses;
        scores[METRIC_MACRO_F1] += f1_of(hits, misses) / (double)width;
        double precision = average_precision(pairs, sums->samples);
        present += !isnan(precision);
        scores[METRIC_MAP] += isnan(precision) ? 0 : precision;
    }
    scores[METRIC_MICRO_F1] = f1_of(all_hits, all_misses);
    scores[METRIC_MAP] = present > 0 ? scores[METRIC_MAP] / present : NAN;
}

static void score_rows(const metric_sums *sums, const train_job *job, double *scores)
{
    int64_t width = job->class_count;
    scored_target *pairs = cli_need(calloc((size_t)sums->samples, sizeof *pairs));
    if (job->task == TASK_MULTI_LABEL) {
        score_labels(sums, width, pairs, scores);
    }
    for (int64_t column = 0; job->task == TASK_REGRESSION && column < width; column++) {
        double mean;
        double unit;
        stk_fitted_scale(job->targets, "label", column, &mean, &unit);
        take_column(sums, width, column, pairs);
        score_amounts(pairs, sums->samples, unit, 1 / (double)width, scores);
    }
    scores[METRIC_RMSE] = sqrt(scores[METRIC_RMSE]);
    free(pairs);
}

metric_scores metrics_finish(metric_sums *sums, const train_job *job)
{
    const stk_net_result *total = &sums->total;
    double rows = total->rows > 0 ? (double)total->rows : NAN;
    stk_scores means = {sizeof means, total->rows, total->loss_sum / rows,
                        (double)total->correct / rows, (double)total->correct_top5 / rows};
    ranks_merge_scores(&means);
    gather_rows(sums, job);
    metric_scores scores = {
        .samples = sums->samples,
        .tokens = means.samples,
        .of = {[METRIC_LOSS] = means.loss,
               [METRIC_ACCURACY] = means.accuracy,
               [METRIC_TOP5] = means.top5,
               [METRIC_PERPLEXITY] = exp(means.loss)},
        .commonest = tally_finish(&sums->tally, job),
    };
    if (keeps_rows(job) && sums->samples > 0) {
        score_rows(sums, job, scores.of);
    }
    free(sums->rows);
    return scores;
}
