/* `predict`: a row for each sample, from saved weights. */
#include <inttypes.h>

#include "bench/programs/common/feed.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/common/system.h"
#include "bench/programs/stoker-train/budget.h"
#include "bench/programs/stoker-train/predict_output.h"
#include "bench/programs/stoker-train/stored.h"

typedef struct predict_run {
    train_job *job;
    stored_model model;
    stk_classes *names; /* of --classes */
    stk_predictor *predictor;
    bool fails_on_bad;
    cli_output csv; /* with no stream, if there is only JSON */
    json_writer json;
    int64_t samples;
    int64_t bad_samples;
} predict_run;

static int open_model(predict_run *run)
{
    train_job *job = run->job;
    stk_error *error;
    if (job->data.classes && stk_classes_load(job->data.classes, &run->names, &error) != STK_OK) {
        return recipe_fail(error);
    }
    run->fails_on_bad = cli_was_given("--on-bad") && job->data.on_bad == STK_BAD_FAIL;
    job->data.on_bad = run->fails_on_bad ? STK_BAD_FAIL : STK_BAD_SKIP;
    job->data.files.ignore_labels = true;
    int status = stored_open_checkpoint(&run->model, job);
    if (status != 0) {
        return status;
    }
    if (job->task == TASK_NEXT_TOKEN) {
        return cli_fail_usage("lstm-lm has no one label for a sample; eval gives its perplexity");
    }
    if (job->task == TASK_REGRESSION && job->top) {
        return cli_fail_usage("--top is for classes, and %s predicts amounts", job->weights);
    }
    if (run->names && stk_classes_count(run->names) != job->class_count) {
        return cli_fail("%s names %" PRId64 " classes, and the model has %" PRId64,
                        job->data.classes, stk_classes_count(run->names), job->class_count);
    }
    job->has_named_outputs = run->names || stk_checkpoint_classes(run->model.checkpoint) ||
                             stk_checkpoint_setting(run->model.checkpoint, SETTING_OUTPUT_NAMES);
    return stored_open(&run->model, job);
}

static int open_predictor(predict_run *run)
{
    const train_job *job = run->job;
    cli_feed feed = {.flags = &run->model.set.flags,
                     .consumer = job->consumer,
                     .cpu_budget = budget_for_loader(job->threads)};
    const stk_iter_opts iter = feed_iter_opts(&feed);
    stk_error *error;
    return stk_predictor_create(
               run->model.net, run->model.checkpoint, run->model.set.batches,
               STK_OPTS(stk_predictor_opts, .top = job->top, .iter = &iter, .classes = run->names),
               &run->predictor, &error) == STK_OK
               ? 0
               : recipe_fail(error);
}

static void put(predict_run *run, const stk_prediction *prediction)
{
    run->samples++;
    run->bad_samples += prediction->problem != NULL;
    if (run->csv.stream) {
        predictions_put_row(run->csv.stream, run->job, prediction);
    }
    if (run->job->json) {
        predictions_put_json(&run->json, run->job, prediction);
    }
}

static int predict_all(predict_run *run)
{
    int64_t length = stk_ds_length(run->model.set.source);
    double started = cli_now();
    const stk_prediction *prediction;
    stk_error *error;
    stk_status status = STK_OK;
    /* A silent pipe would keep this thread from noticing, so there Ctrl-C ends the process. */
    if (stk_ds_is_indexed(run->model.set.source) || !recipe_reads_once(&run->job->data)) {
        cli_catch_interrupts();
    }
    while (!cli_is_interrupted() &&
           (status = stk_predictor_next(run->predictor, &prediction, &error)) == STK_OK) {
        if (prediction->problem && run->fails_on_bad) {
            return cli_fail("%s: %s", prediction->origin, prediction->problem);
        }
        put(run, prediction);
        if (run->csv.stream != stdout && cli_progress_due(cli_now())) {
            cli_progress(length > 0 ? (double)run->samples / (double)length : -1,
                         cli_now() - started, "%s samples", cli_count((double)run->samples).text);
        }
    }
    cli_progress_clear();
    return status < 0 ? recipe_fail(error) : cli_is_interrupted() ? EXIT_INTERRUPTED : 0;
}

static void report(predict_run *run)
{
    const train_job *job = run->job;
    const sample_set *set = &run->model.set;
    if (job->json) {
        json_writer *json = &run->json;
        json_close(json);
        report_json_source(&set->flags, set->source, json);
        json_put_string(json, "model", model_name(job));
        json_put_string(json, "weights", job->weights);
        json_put_string(json, "task", task_name(job));
        json_put_string(json, "device", consumer_device(job->consumer));
        json_put_integer(json, "samples", run->samples);
        json_put_integer(json, "bad_samples", run->bad_samples);
        json_close(json);
    } else if (job->output) {
        report_print_source(&set->flags, set->source);
        model_print(job, run->model.net);
        report_line("weights", "%s", job->weights);
        report_line("wrote", "%s to %s", cli_counted(run->samples, "row", "s").text, job->output);
    }
}

static int write_predictions(predict_run *run)
{
    const train_job *job = run->job;
    run->csv.stream = job->json ? NULL : stdout;
    if (job->output && cli_output_open(&run->csv, job->output) != 0) {
        return EXIT_FAILURE;
    }
    if (run->csv.stream) {
        predictions_put_header(run->csv.stream, job, run->predictor);
    }
    if (job->json) {
        run->json.stream = stdout;
        json_open(&run->json, NULL, '{');
        json_open(&run->json, "predictions", '[');
    }
    int status = predict_all(run);
    if (job->output && status != 0) {
        cli_output_abandon(&run->csv);
    } else if (job->output) {
        status = cli_output_close(&run->csv);
    }
    if (status == 0 && run->bad_samples > 0) {
        cli_warn("%s of %s could not be predicted; see the column \"error\"",
                 cli_count((double)run->bad_samples).text,
                 cli_counted(run->samples, "sample", "s").text);
    }
    if (status == 0) {
        report(run);
    } else if (job->json) {
        json_decref(run->json.open[0]);
    }
    return status;
}

int command_predict(train_job *job)
{
    predict_run run = {.job = job};
    int status = open_model(&run);
    status = status ? status : open_predictor(&run);
    status = status ? status : write_predictions(&run);
    stk_predictor_close(run.predictor);
    stk_classes_free(run.names);
    stored_close(&run.model);
    return status;
}
