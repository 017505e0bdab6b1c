/* `tune`: the library's search, with a plugin's step or a stand-in for the trainer. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/common/system.h"
#include "bench/programs/pipebench/pipebench.h"

static stk_status show_progress(const stk_tune_progress *progress, void *user)
{
    (void)user;
    if (cli_progress_due(cli_now())) {
        cli_progress(progress->share, progress->seconds, "run %" PRId64 ": %s  %s/s",
                     progress->trial + 1, progress->doing,
                     cli_count(stki_per_second(progress->samples, progress->seconds)).text);
    }
    return cli_is_interrupted() ? STK_E_CANCELLED : STK_OK;
}

static int search(bench_job *job, cli_feed *feed, stk_dataset *epoch, stk_tuning **tuning)
{
    const data_flags *flags = &job->data;
    if (flags->steps == 0 || flags->epochs == 0 || flags->seconds == 0) {
        return cli_fail("a trial needs at least 2 batches; raise --seconds, --steps or --epochs");
    }
    const stk_iter_opts iter = feed_iter_opts(feed);
    const stk_tune_opts opts = {
        .struct_size = sizeof opts,
        .iter = &iter,
        .step = job->step_ms > 0 || job->steps_by_plugin ? job_step : NULL,
        .progress = show_progress,
        .user = job,
        .stream = consumer_stream(job->consumer),
        .prefetch = flags->prefetch,
        .batches = flags->steps > 0 ? flags->steps : 0,
        .epochs = flags->epochs > 0 ? flags->epochs : 0,
        .seconds = fmax(flags->seconds, 0),
        .trace_path = job->trace,
        .flags = job->no_warm_up ? STK_TUNE_NO_WARM_UP : 0,
    };
    cli_catch_interrupts();
    stk_error *error;
    if (stk_tune(epoch, &opts, tuning, &error) == STK_OK) {
        return 0;
    }
    int status = feed_fail(feed, error);
    stk_error_free(error);
    return status;
}

static void print_json(const bench_job *job, const cli_measurement *winner, const char *text)
{
    json_writer json = {.stream = stdout};
    json_open(&json, NULL, '{');
    report_json_source(&job->data, job->source, &json);
    json_put_string(&json, "device", consumer_device(job->consumer));
    json_put_number(&json, "step_ms", job->step_ms);
    json_put_members(&json, text);
    if (winner->stats) {
        json_open(&json, "run", '{');
        report_json_process(winner, &json);
        json_close(&json);
    }
    json_close(&json);
}

static int report(const bench_job *job, const cli_feed *feed, const stk_tuning *tuning)
{
    cli_measurement winner = {0};
    if (tuning->stats) {
        winner = measurement_of(feed, (stk_stats *)tuning->stats);
        feed_warn_of_full_trace(tuning->stats);
    }
    if (tuning->warning) {
        cli_warn("%s (--no-warm-up)", tuning->warning);
    }
    if (job->trace && tuning->is_cancelled) {
        cli_warn("the search stopped too early to write its trace to %s", job->trace);
    }
    if (job->report && !tuning->stats) {
        cli_warn("the search stopped too early to write its report to %s", job->report);
    }
    char *text;
    (job->json ? print_json : tuning_print)(
        job, &winner, cli_need(stk_tuning_to_json(tuning, &text, NULL) == STK_OK ? text : NULL));
    stk_json_free(text);
    bool has_page = job->report && tuning->stats;
    if (has_page && page_write(job, &winner, NULL, tuning) != 0) {
        return EXIT_FAILURE;
    }
    job_name_outputs(job, !tuning->is_cancelled, has_page);
    return 0;
}

int tune_check_usage(const bench_job *job)
{
    if (recipe_reads_once(&job->data)) {
        return cli_fail_usage("tune reads the data many times, and a pipe can be read only once; "
                              "save a part of it to a file, and tune on that");
    }
    if (job->data.save_state || job->data.load_state) {
        return cli_fail_usage("tune starts every trial afresh, so it takes no --%s-state",
                              job->data.save_state ? "save" : "load");
    }
    if (job->data.prefetch == STK_PREFETCH_NONE) {
        return cli_fail_usage("tune runs its pick with no prefetch anyway; leave out --prefetch");
    }
    return 0;
}

int command_tune(bench_job *job)
{
    stk_dataset *epoch;
    stk_tuning *tuning = NULL;
    cli_feed feed = {
        .flags = &job->data, .consumer = job->consumer, .keeps_trace = job->trace || job->report};
    feed.status = job_build_epoch(job, &epoch);
    feed.status = feed.status ? feed.status : job_save_maps(job);
    feed.status = feed.status ? feed.status : search(job, &feed, epoch, &tuning);
    stk_ds_release(epoch);
    int status = feed_close(&feed);
    if (tuning && (status == 0 || status == EXIT_INTERRUPTED) && report(job, &feed, tuning) != 0) {
        status = EXIT_FAILURE;
    }
    stk_tuning_free(tuning);
    return status;
}
