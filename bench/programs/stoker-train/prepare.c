#include "bench/programs/stoker-train/prepare.h"

#include <string.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/survey.h"

static int recall(const stk_checkpoint *checkpoint, const char *path, const char *key,
                  stk_fitted **fitted)
{
    const char *stored = stk_checkpoint_setting(checkpoint, key);
    stk_error *error;
    if (!stored || stk_fitted_from_json(stored, fitted, &error) == STK_OK) {
        return 0;
    }
    int status = cli_fail("%s: %s", path, error->message);
    stk_error_free(error);
    return status;
}

int prepare_recall(train_job *job, const stk_checkpoint *checkpoint, const char *path)
{
    int status = recall(checkpoint, path, SETTING_FEATURES, &job->features);
    status = status ? status : recall(checkpoint, path, SETTING_TARGETS, &job->targets);
    if (status == 0 && job->prepares && !job->features) {
        return cli_fail_usage("%s was trained without --prepare, so leave that out", path);
    }
    /* A resumed run is given its first flags again. */
    if (status == 0 && job->features && job->max_categories && !job->resume) {
        return cli_fail_usage("%s has its categories already, so leave out --max-categories", path);
    }
    job->prepares = job->features != NULL;
    return status;
}

void prepare_store(setting_list *settings, const train_job *job)
{
    if (job->features) {
        settings_add(settings, SETTING_FEATURES, strdup(stk_fitted_json(job->features)));
    }
    if (job->targets && job->task == TASK_REGRESSION) {
        settings_add(settings, SETTING_TARGETS, strdup(stk_fitted_json(job->targets)));
    }
}

static int fit_features(const sample_set *set, train_job *job, stk_dataset *samples)
{
    const char *path = set->flags.paths[0];
    if (stk_ds_field(samples, "image") ||
        (stk_ds_field(samples, "text") && !stk_ds_field(samples, "data"))) {
        return cli_fail_usage("--prepare is for tables, and %s was read as %s%s", path,
                              stk_ds_field(samples, "image") ? "images" : "text",
                              stk_ds_field(samples, "image") ? "" : "; try --format table");
    }
    if (!survey_is_possible(set, samples)) {
        return cli_fail_usage("--prepare reads the samples twice, which this pipe does not allow");
    }
    stk_dataset *sound = survey_sound(stk_ds_ref(samples));
    stk_error *error;
    stk_status status =
        stk_fitted_build(sound,
                         STK_OPTS(stk_fitted_opts, .max_categories = (int32_t)job->max_categories,
                                  .threads = set->flags.threads),
                         &job->features, &error);
    stk_ds_release(sound);
    if (status != STK_OK) {
        int failed = cli_fail("--prepare: %s: %s", path, error->message);
        stk_error_free(error);
        return failed;
    }
    const char *warning;
    for (int64_t index = 0; (warning = stk_fitted_warning(job->features, index)); index++) {
        cli_warn("%s", warning);
    }
    return 0;
}

int prepare_features(const sample_set *set, train_job *job, stk_dataset **samples)
{
    int status = job->features ? 0 : fit_features(set, job, *samples);
    if (status != 0) {
        return status;
    }
    *samples = stk_ds_apply_fitted(*samples, job->features);
    const stk_error *error = stk_ds_error(*samples);
    status = error ? cli_fail("%s: %s", set->flags.paths[0], error->message)
                   : recipe_check(&set->flags, *samples);
    /* Only stages are asked of a set with no paths. */
    bool is_new = set->is_for_scoring && set->flags.path_count > 0;
    return status || !is_new ? status : prepare_warn_of_unseen(set, job, *samples);
}
