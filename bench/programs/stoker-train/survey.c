#include "bench/programs/stoker-train/survey.h"

#include "bench/programs/common/feed.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/terminal.h"

enum {
    SURVEY_BATCH = 256
};

bool survey_is_possible(const sample_set *set, const stk_dataset *samples)
{
    return stk_ds_is_indexed(samples) || !recipe_reads_once(&set->flags);
}

stk_dataset *survey_sound(stk_dataset *samples)
{
    stk_dataset *sound = stk_ds_on_bad_sample(stk_ds_ref(samples), STK_BAD_SKIP, NULL);
    /* A pipeline file may have brought a policy of its own, and a chain has only one. */
    bool has_policy = stk_ds_error(sound) != NULL;
    stk_ds_release(has_policy ? sound : samples);
    return has_policy ? samples : sound;
}

static void ignore_bad_sample(const stk_error *error, void *user)
{
    (void)error;
    (void)user;
}

int survey_run(const sample_set *set, const train_job *job, stk_dataset *samples,
               field_survey survey)
{
    if (!survey_is_possible(set, samples)) {
        stk_ds_release(samples);
        return cli_fail_usage("reading from a pipe needs %s", survey.flag);
    }
    data_flags flags = data_flags_default();
    flags.threads = set->flags.threads;
    stk_dataset *batches = stk_ds_batch(survey_sound(samples), SURVEY_BATCH, STK_TAIL_KEEP, NULL);
    cli_feed feed = {.flags = &flags,
                     .consumer = job->consumer,
                     .cpu_budget = job->threads,
                     .on_bad_sample = ignore_bad_sample};
    snprintf(feed.note, sizeof feed.note,
             survey.flag ? "reading the field %s (%s skips this)" : "reading the field %s",
             survey.field, survey.flag);
    feed_open(&feed, batches);
    stk_ds_release(batches);
    for (stk_batch *batch; (batch = feed_next(&feed)); stk_batch_release(batch)) {
        survey.visit(batch, stk_batch_host_field(batch, survey.field), survey.user);
    }
    return feed_close(&feed);
}

static void keep_largest(const stk_batch *batch, const stk_tensor *values, void *user)
{
    int64_t *largest = user;
    for (int64_t at = 0; at < stk_batch_rows(batch) * values->strides[0]; at++) {
        int64_t value = values->dtype == STK_I32 ? ((const int32_t *)values->data)[at]
                                                 : ((const int64_t *)values->data)[at];
        *largest = value > *largest ? value : *largest;
    }
}

int survey_largest(const sample_set *set, const train_job *job, stk_dataset *samples,
                   const char *field, const char *flag, int64_t *largest)
{
    *largest = 0;
    return survey_run(set, job, samples, (field_survey){field, flag, keep_largest, largest});
}
