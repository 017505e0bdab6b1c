/* The best epoch of a run, by a score on the validation set.
 *
 * A checkpoint is saved before its epoch is judged. So a run that resumes at an epoch's end judges
 * that epoch first, and comes to what an unbroken one does. All ranks have the same scores. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/recipe.h"
#include "bench/programs/stoker-train/fit.h"

/* The metric's key, the epoch, its score, and the epochs since. */
#define SETTING_BEST "best"

int best_open(fit_run *run)
{
    train_job *job = run->job;
    run->best = (best_epoch){.is_wanted = job->keeps_best || job->patience, .score = NAN};
    if (!run->best.is_wanted) {
        return job->monitor ? cli_fail_usage("--monitor needs --keep-best or --patience") : 0;
    }
    if (!job->valid || recipe_reads_once(&run->valid.flags)) {
        return cli_fail_usage("%s needs --valid, which cannot be a pipe",
                              job->keeps_best ? "--keep-best" : "--patience");
    }
    job->monitor = job->monitor ? job->monitor : METRIC_LOSS;
    const char *key = metric_key(job->monitor);
    if (!metric_applies(job->monitor, job->task)) {
        return cli_fail_usage("--monitor %s does not apply to the task %s", key, task_name(job));
    }
    const char *stored = run->has_resumed ? stk_checkpoint_setting(run->start, SETTING_BEST) : NULL;
    if (stored && strncmp(stored, key, strlen(key)) == 0 && stored[strlen(key)] == ' ') {
        char *rest;
        run->best.epoch = strtoll(stored + strlen(key), &rest, 10);
        run->best.score = strtod(rest, &rest);
        run->best.stale_epochs = strtoll(rest, NULL, 10);
    }
    return 0;
}

void best_store(fit_run *run)
{
    const best_epoch *best = &run->best;
    char *text;
    if (best->is_wanted) {
        int length = asprintf(&text, "%s %" PRId64 " %.17g %" PRId64, metric_key(run->job->monitor),
                              best->epoch, best->score, best->stale_epochs);
        settings_add(&run->settings, SETTING_BEST, length < 0 ? NULL : text);
    }
}

bool best_judge(fit_run *run)
{
    const train_job *job = run->job;
    best_epoch *best = &run->best;
    int64_t epoch = stk_trainer_progress(run->trainer)->epoch + 1;
    double score = run->scores.of[job->monitor];
    /* One that resumes from the best checkpoint meets that epoch again. */
    if (epoch == best->epoch && score == best->score) {
        return false;
    }
    if (!isnan(score) &&
        (isnan(best->score) || metric_is_better(job->monitor, score, best->score))) {
        *best = (best_epoch){.is_wanted = true, .epoch = epoch, .score = score};
        return true;
    }
    best->stale_epochs++;
    best->has_stopped = job->patience && best->stale_epochs >= job->patience;
    return false;
}
