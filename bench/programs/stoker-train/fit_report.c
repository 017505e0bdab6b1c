/* What `fit` prints. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/programs/common/report.h"
#include "bench/programs/stoker-train/fit.h"
#include "bench/programs/stoker-train/ranks.h"
#include "bench/programs/stoker-train/ranks_report.h"

static const char *solver_name(const train_job *job)
{
    return stk_solver_name(job->solver ? job->solver : STK_SOLVER_SGD);
}

/* The columns of an epoch's line, for each task. They end with 0. */
static const int *valid_columns(const train_job *job)
{
    static const int columns[][5] = {
        [TASK_CLASSES] = {METRIC_LOSS, METRIC_ACCURACY},
        [TASK_REGRESSION] = {METRIC_LOSS, METRIC_RMSE, METRIC_MAE, METRIC_R2},
        [TASK_MULTI_LABEL] = {METRIC_LOSS, METRIC_MICRO_F1, METRIC_MACRO_F1, METRIC_MAP},
        [TASK_NEXT_TOKEN] = {METRIC_LOSS, METRIC_PERPLEXITY},
    };
    return columns[job->valid ? job->task : 0];
}

static void print_heading(const train_job *job)
{
    printf("\n%s%5s %10s %9s%s", cli_styled(stdout, STYLE_BOLD), "epoch", "step", "loss",
           job->task == TASK_REGRESSION ? "" : "  accuracy");
    for (const int *metric = valid_columns(job); *metric; metric++) {
        printf("  valid %s", metric_title(*metric));
    }
    printf("%s\n", cli_styled(stdout, STYLE_PLAIN));
}

void fit_print_start(const fit_run *run)
{
    const train_job *job = run->job;
    const stk_progress *progress = stk_trainer_progress(run->trainer);
    if (job->json) {
        return;
    }
    report_print_source(&run->train.flags, run->train.source);
    if (job->valid) {
        report_print_source_as("valid", &run->valid.flags, run->valid.source);
    }
    const char *note;
    for (int64_t index = 0; job->features && (note = stk_fitted_note(job->features, index));
         index++) {
        report_line(index == 0 ? "prepared" : "", "%s", note);
    }
    model_print(job, run->net);
    report_line("solver", "%s, starting at rate %g", solver_name(job), progress->rate);
    if (run->has_resumed) {
        report_line("resumed", "after step %s, from %s%s", cli_count((double)progress->steps).text,
                    run->checkpoint_path, job->restarts_epoch ? ", at the start of an epoch" : "");
    }
    print_heading(job);
    fflush(stdout);
}

void fit_print_epoch(const fit_run *run)
{
    const stk_progress *progress = stk_trainer_progress(run->trainer);
    if (run->job->json) {
        return;
    }
    cli_progress_clear();
    printf("%5" PRId64 " %10s", progress->epoch + 1, cli_count((double)progress->steps).text);
    printf(isnan(progress->epoch_loss) ? "         -" : " %9.4g", progress->epoch_loss);
    if (run->job->task != TASK_REGRESSION) {
        printf(" %9s", metric_text(METRIC_ACCURACY, progress->epoch_accuracy).text);
    }
    for (const int *metric = valid_columns(run->job); *metric && run->scores.samples > 0;
         metric++) {
        printf(" %*s", (int)(strlen(" valid ") + strlen(metric_title(*metric))),
               metric_text(*metric, run->scores.of[*metric]).text);
    }
    putchar('\n');
    fflush(stdout);
}

void fit_doubt_result(fit_run *run)
{
    const train_job *job = run->job;
    double commonest = tally_finish(&run->trained_classes, job);
    double accuracy = stk_trainer_progress(run->trainer)->epoch_accuracy;
    bool is_valid = run->scores.samples > 0;
    if (ranks_own() != 0 || !run->has_stepped || !(run->has_data_ended || run->best.has_stopped)) {
        return;
    }
    commonest = is_valid ? run->scores.commonest : run->has_whole_tally ? commonest : NAN;
    accuracy = is_valid ? run->scores.of[METRIC_ACCURACY] : accuracy;
    const char *advice = stk_ds_field(run->train.source, "data") && !job->prepares
                             ? "--prepare, or more --epochs"
                             : "more --epochs, or another --lr or --solver";
    /* Ranks' means are rounded. --strict lets this pass, since nothing was guessed. */
    if (commonest < 1 && accuracy <= commonest * (1 + 1e-9)) {
        cli_warn_as_asked(
            "the %s accuracy of %.1f%% is no better than always guessing the commonest class, "
            "%.1f%%; try %s",
            is_valid ? "validation" : "training", 100 * accuracy, 100 * commonest, advice);
    } else if (is_valid && job->task == TASK_REGRESSION && run->scores.of[METRIC_R2] <= 0) {
        cli_warn_as_asked(
            "the validation R2 of %.3g is no better than always guessing the mean; try %s",
            run->scores.of[METRIC_R2], advice);
    }
}

static rank_figures *gather_figures(const fit_run *run, const cli_measurement *measured)
{
    const stk_progress *progress = stk_trainer_progress(run->trainer);
    rank_figures own = {
        .threads = run->budget.total,
        .samples = run->own_samples,
        .bad_samples = measured->stats->bad_samples,
        .seconds = measured->stats->seconds,
        .stall = measured->stats->stall,
        .stall_seconds = measured->stats->wait_seconds,
        .compute_seconds =
            progress->forward_seconds + progress->backward_seconds + progress->update_seconds,
        .communication_seconds = progress->communication_seconds + run->voting_seconds,
        .weights_digest = stk_net_digest(run->net),
        .data_digest = run->digest,
    };
    gethostname(own.host, sizeof own.host - 1);
    snprintf(own.device.text, sizeof own.device.text, "%s", measured->device);
    return ranks_gather(&own, sizeof own);
}

static void print_json(const fit_run *run, cli_measurement *measured, const rank_figures *ranks,
                       const char *digest)
{
    const stk_progress *progress = stk_trainer_progress(run->trainer);
    int32_t loader_threads = measured->stats->threads;
    measured->stats->threads = run->budget.total;
    rank_figures total = ranks_total(ranks, ranks_count());
    measured->stats->samples = total.samples;
    measured->stats->bad_samples = total.bad_samples;
    measured->stats->seconds = total.seconds;
    json_writer json = {.stream = stdout};
    json_open(&json, NULL, '{');
    report_json_source(&run->train.flags, run->train.source, &json);
    report_json_run(measured, &json);
    json_put_integer(&json, "loader_threads", loader_threads);
    json_put_integer(&json, "engine_threads", run->budget.engine);
    json_put_string(&json, "model", model_name(run->job));
    json_put_integer(&json, "parameters", stk_net_describe(run->net)->parameters);
    json_put_string(&json, "solver", solver_name(run->job));
    json_put_number(&json, "lr", progress->rate);
    json_put_integer(&json, "steps", progress->steps);
    json_put_integer(&json, "updates", progress->updates);
    json_put_number(&json, "train_loss", progress->epoch_loss);
    json_put_number(&json, "train_accuracy",
                    run->job->task == TASK_REGRESSION ? NAN : progress->epoch_accuracy);
    json_put_string(&json, "task", task_name(run->job));
    metrics_put_json(&json, "valid_", &run->scores, run->job->task);
    json_put(&json, "best_epoch", run->best.epoch ? json_integer(run->best.epoch) : json_null());
    json_put_number(&json, "best_score", run->best.score);
    json_put_boolean(&json, "stopped_early", run->best.has_stopped);
    json_open(&json, "prepare_notes", '[');
    const stk_fitted *features = run->job->features;
    for (int64_t index = 0; features && stk_fitted_note(features, index); index++) {
        json_put_string(&json, NULL, stk_fitted_note(features, index));
    }
    json_close(&json);
    report_json_notes("valid_notes", &run->valid.flags, run->valid.source, &json);
    json_put_string(&json, "weights_digest", digest);
    ranks_print_json(ranks, ranks_count(), progress->reduction, &json);
    json_close(&json);
}

static void print_text(const fit_run *run, const cli_measurement *measured,
                       const rank_figures *ranks, const char *digest)
{
    putchar('\n');
    bool is_saved = run->checkpoint_path && run->saved_steps >= 0;
    report_line("weights", "digest %s; %s%s", digest, is_saved ? "in " : "not saved",
                is_saved               ? run->checkpoint_path
                : run->checkpoint_path ? ""
                                       : ", with no --checkpoint");
    if (run->best.epoch > 0) {
        int metric = run->job->monitor;
        report_line("best", "epoch %" PRId64 ", with valid %s %s%s%s%s", run->best.epoch,
                    metric_title(metric), metric_text(metric, run->best.score).text,
                    is_saved ? "; in " : "", is_saved ? run->best_path : "",
                    run->best.has_stopped ? "; stopped early" : "");
    }
    if (measured->stats->batches > 0) {
        report_line("engine", "%d of the budget's %d threads%s; the loader's follow",
                    run->budget.engine, run->budget.total, ranks_count() > 1 ? ", on rank 0" : "");
        report_print_run(measured);
    }
    if (ranks_count() > 1) {
        ranks_print(ranks, ranks_count(), stk_trainer_progress(run->trainer)->reduction);
    }
}

void fit_print_end(const fit_run *run, cli_measurement *measured)
{
    rank_figures *ranks = gather_figures(run, measured);
    char digest[DIGEST_TEXT_SIZE];
    snprintf(digest, sizeof digest, "%016" PRIx64, ranks->weights_digest);
    if (run->job->digest) {
        snprintf(measured->digest, sizeof measured->digest, "%016" PRIx64,
                 ranks_total(ranks, ranks_count()).data_digest);
    }
    if (run->job->json) {
        print_json(run, measured, ranks, digest);
    } else {
        print_text(run, measured, ranks, digest);
    }
    free(ranks);
}
