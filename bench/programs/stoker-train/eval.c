/* `eval`: the accuracy of saved weights. */
#include <inttypes.h>
#include <math.h>

#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/report.h"
#include "bench/programs/stoker-train/ranks.h"
#include "bench/programs/stoker-train/reading.h"
#include "bench/programs/stoker-train/samples.h"

static void report(const train_job *job, const sample_set *set, const stk_net *net,
                   const stk_scores *scores)
{
    if (job->json) {
        json_writer json = {.stream = stdout};
        json_open(&json, NULL, '{');
        report_json_source(&set->flags, set->source, &json);
        json_put_string(&json, "model", model_name(job));
        json_put_string(&json, "recipe", recipe_name(set->flags.recipe));
        json_put_string(&json, "device", consumer_device(job->consumer));
        json_put_integer(&json, "samples", scores->samples);
        json_put_integer(&json, "bad_samples", set->bad_samples);
        json_put_number(&json, "accuracy", scores->accuracy);
        json_put_number(&json, "top5", scores->top5);
        json_put_number(&json, "loss", scores->loss);
        json_close(&json);
        return;
    }
    report_print_source(&set->flags, set->source);
    report_line("recipe", "%s, with no augmentation", recipe_name(set->flags.recipe));
    model_print(job, net);
    report_line("accuracy", "%.2f%% of %s samples; top 5 %.2f%%; loss %.4f", 100 * scores->accuracy,
                cli_count((double)scores->samples).text, 100 * scores->top5, scores->loss);
    if (set->bad_samples > 0) {
        report_line("bad", "%s skipped", cli_counted(set->bad_samples, "sample", "s").text);
    }
}

/* A SOURCE goes through the stages that validation had, unless --recipe says otherwise. */
static int recall_pipeline(train_job *job, const stk_checkpoint *checkpoint)
{
    const char *for_scoring = stk_checkpoint_setting(checkpoint, SETTING_VALID_PIPELINE);
    const char *stored =
        for_scoring ? for_scoring : stk_checkpoint_setting(checkpoint, SETTING_PIPELINE);
    if (!stored || job->data.file || job->data.recipe) {
        return 0;
    }
    const char *rival = data_flags_given("Recipe");
    return rival ? cli_fail_usage("%s keeps a pipeline, so leave out %s, or give a --recipe too",
                                  job->weights, rival)
                 : pipeline_recall(&job->data, job->weights, stored, for_scoring != NULL);
}

static int open_samples(train_job *job, const stk_checkpoint *checkpoint, stored_reading *reading,
                        sample_set *set)
{
    int status = recall_pipeline(job, checkpoint);
    unsigned groups = SETTINGS_SHAPE | SETTINGS_SIZES | (job->data.file ? 0 : SETTINGS_RECIPE);
    status = status ? status : settings_recall(job, checkpoint, job->weights, groups);
    job->data.epochs = 1; /* however often a pipeline file repeats */
    if (status == 0 && !job->model) {
        status = cli_fail_usage("eval needs --model, since %s does not say which", job->weights);
    }
    if (status != 0) {
        return status;
    }
    if (job->data.on_bad == STK_BAD_REPLACE || job->data.tail == STK_TAIL_DROP) {
        cli_warn("eval scores every sound sample once, so it replaces none and drops no tail");
    }
    if (job->class_count == 0) {
        job->class_count = model_stored_classes(job, checkpoint);
    }
    if (job->class_count == 0) {
        return cli_fail("%s: these are not the weights of %s", job->weights, model_name(job));
    }
    bool has_map = job->data.classes || stk_checkpoint_classes(checkpoint) ||
                   stk_checkpoint_setting(checkpoint, "class-count");
    *set = (sample_set){.flags = job->data, .is_for_scoring = true};
    reading_recall(reading, checkpoint, job);
    set->flags.files.like = &reading->like;
    set->flags.known_vocabulary = job->data.vocabulary ? NULL : stk_checkpoint_vocab(checkpoint);
    if (job->model == MODEL_LSTM && !set->flags.known_vocabulary && !job->data.vocabulary &&
        !job->data.pipeline) {
        return cli_fail_usage("%s has no vocabulary, so eval needs --vocab", job->weights);
    }
    status = samples_open(set, job, job->class_count);
    status = status ? status : reading_check_header(checkpoint, set->source, job->data.paths[0]);
    if (status == 0 && !has_map && set->class_count > 0 && set->class_count != job->class_count) {
        cli_warn("the source's %" PRId64 " classes were numbered from 0, and the model has %" PRId64
                 "; --classes FILE numbers them as the model does",
                 set->class_count, job->class_count);
    }
    return status;
}

int command_eval(train_job *job)
{
    stk_checkpoint *checkpoint;
    stk_error *error;
    if (stk_checkpoint_open(job->weights, &checkpoint, &error) != STK_OK) {
        return ranks_agree(recipe_fail(error));
    }
    stored_reading reading = {0};
    sample_set set = {0};
    stk_model_opts input;
    stk_net *net = NULL;
    int status = open_samples(job, checkpoint, &reading, &set);
    status = status ? status : samples_save_maps(&set);
    status = status ? status : samples_describe(&set, job, &input);
    status = status ? status : model_open(job, &input, STK_PLAN_NO_TRAINING, &net);
    if (status == 0 && stk_net_load(net, checkpoint, NULL, &error) != STK_OK) {
        status = recipe_fail(error);
    }
    status = ranks_agree(status);
    status = status ? status : ranks_compare_weights(net, job->weights);
    status = status ? status : ranks_compare_data(set.batches, job->data.paths[0]);
    if (status == 0) {
        stk_scores scores;
        status = samples_score(&set, job, net, &scores);
        if (status == 0 && scores.samples > 0 && !isfinite(scores.loss)) {
            status = cli_fail("the loss is not finite: %s or the data holds NaN or infinity",
                              job->weights);
        }
        if (status == 0 || status == EXIT_INTERRUPTED) {
            report(job, &set, net, &scores);
        }
    }
    stk_net_free(net);
    samples_close(&set);
    reading_free(&reading);
    stk_checkpoint_close(checkpoint);
    return status;
}
