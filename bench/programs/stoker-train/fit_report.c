/* What `fit` prints. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/programs/common/report.h"
#include "bench/programs/stoker-train/fit.h"
#include "bench/programs/stoker-train/ranks.h"
#include "bench/programs/stoker-train/ranks_report.h"

static const char *solver_name(const train_job *job)
{
    return stk_solver_name(job->solver ? job->solver : STK_SOLVER_SGD);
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
    model_print(job, run->net);
    report_line("solver", "%s, starting at rate %g", solver_name(job), progress->rate);
    if (run->has_resumed) {
        report_line("resumed", "after step %s, from %s%s", cli_count((double)progress->steps).text,
                    run->checkpoint_path, job->restarts_epoch ? ", at the start of an epoch" : "");
    }
    printf("\n%s%5s %10s %9s %9s%s%s\n", cli_styled(stdout, STYLE_BOLD), "epoch", "step", "loss",
           "accuracy", job->valid ? "  valid loss  valid accuracy" : "",
           cli_styled(stdout, STYLE_PLAIN));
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
    if (isnan(progress->epoch_loss)) {
        printf(" %9s %9s", "-", "-");
    } else {
        printf(" %9.4g %8.2f%%", progress->epoch_loss, 100 * progress->epoch_accuracy);
    }
    if (run->scores.samples > 0) {
        printf(" %11.4g %14.2f%%", run->scores.loss, 100 * run->scores.accuracy);
    }
    putchar('\n');
    fflush(stdout);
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
    bool has_scores = run->scores.samples > 0;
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
    json_put_number(&json, "train_accuracy", progress->epoch_accuracy);
    json_put_number(&json, "valid_loss", has_scores ? run->scores.loss : NAN);
    json_put_number(&json, "valid_accuracy", has_scores ? run->scores.accuracy : NAN);
    json_put_integer(&json, "valid_samples", run->scores.samples);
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
