/* `eval`: the scores of saved weights. */
#include <math.h>
#include <string.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/stoker-train/ranks.h"
#include "bench/programs/stoker-train/stored.h"

static void print_scores(const train_job *job, const metric_scores *scores)
{
    int first = job->task == TASK_REGRESSION   ? METRIC_RMSE
                : job->task == TASK_NEXT_TOKEN ? METRIC_PERPLEXITY
                                               : METRIC_ACCURACY;
    char others[256] = "";
    for (int metric = METRIC_ACCURACY; metric < METRIC_END; metric++) {
        size_t used = strlen(others);
        if (metric != first && metric_applies(metric, job->task)) {
            snprintf(others + used, sizeof others - used, "; %s %s", metric_title(metric),
                     metric_text(metric, scores->of[metric]).text);
        }
    }
    report_line(metric_title(first), "%s %s %s samples%s; loss %.4f",
                metric_text(first, scores->of[first]).text, first == METRIC_ACCURACY ? "of" : "on",
                cli_count((double)scores->samples).text, others, scores->of[METRIC_LOSS]);
}

static void report(const train_job *job, const stored_model *model, const metric_scores *scores)
{
    const sample_set *set = &model->set;
    if (job->json) {
        json_writer json = {.stream = stdout};
        json_open(&json, NULL, '{');
        report_json_source(&set->flags, set->source, &json);
        json_put_string(&json, "model", model_name(job));
        json_put_string(&json, "weights", job->weights);
        json_put_string(&json, "task", task_name(job));
        json_put_string(&json, "recipe", recipe_name(set->flags.recipe));
        json_put_string(&json, "device", consumer_device(job->consumer));
        json_put_integer(&json, "bad_samples", set->bad_samples);
        metrics_put_json(&json, "", scores, job->task);
        json_close(&json);
        return;
    }
    report_print_source(&set->flags, set->source);
    report_line("recipe", "%s, with no augmentation", recipe_name(set->flags.recipe));
    model_print(job, model->net);
    report_line("weights", "%s", job->weights);
    print_scores(job, scores);
    if (set->bad_samples > 0) {
        report_line("bad", "%s skipped", cli_counted(set->bad_samples, "sample", "s").text);
    }
}

int command_eval(train_job *job)
{
    if (job->data.on_bad == STK_BAD_REPLACE || job->data.tail == STK_TAIL_DROP) {
        cli_warn("eval scores every sound sample once, so it replaces none and drops no tail");
    }
    stored_model model = {0};
    int status = ranks_agree(stored_open(&model, job));
    status = status ? status : ranks_compare_weights(model.net, job->weights);
    status = status ? status : ranks_compare_data(model.set.batches, job->data.paths[0]);
    if (status == 0) {
        metric_scores scores;
        status = samples_score(&model.set, job, model.net, &scores);
        if (status == 0 && scores.samples > 0 && !isfinite(scores.of[METRIC_LOSS])) {
            status = cli_fail("the loss is not finite: %s or the data holds NaN or infinity",
                              job->weights);
        }
        if (status == 0 || status == EXIT_INTERRUPTED) {
            report(job, &model, &scores);
        }
    }
    stored_close(&model);
    return status;
}
