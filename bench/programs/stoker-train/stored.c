#include "bench/programs/stoker-train/stored.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/prepare.h"

stk_files_opts stored_reading(const stk_checkpoint *checkpoint, const train_job *job)
{
    stk_files_opts like = *stk_checkpoint_files(checkpoint);
    /* Release 1.0 did not say so. Weights from elsewhere have no settings at all. */
    like.labels_as_stored |= !like.classes && !like.format && job->task <= TASK_CLASSES &&
                             stk_checkpoint_setting(checkpoint, "class-count");
    /* Nor that it read text, which a line with no label cannot be told to be. */
    if (!like.format && job->model == MODEL_LSTM && job->data.files.ignore_labels) {
        like.format = "text";
    }
    like.sparse_columns = job->columns;
    return like;
}

int stored_check_header(const stk_checkpoint *checkpoint, const stk_dataset *source,
                        const char *path)
{
    const char *stored = stk_checkpoint_setting(checkpoint, "header-hash");
    uint64_t hash = 0;
    int64_t count = 0;
    for (const char *name; (name = stk_ds_column_name(source, count)); count++) {
        hash = XXH3_64bits_withSeed(name, strlen(name), hash);
    }
    if (stored && count > 0 && strtoull(stored, NULL, 16) != hash) {
        return cli_fail("%s: its columns are not the training set's, or not in the same order",
                        path);
    }
    return 0;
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

/* The device was chosen before the checkpoint said which model it is. */
static int leave_gpu(train_job *job)
{
    if (job->model != MODEL_LSTM_LM || strcmp(job->data.device, "auto") != 0) {
        return 0;
    }
    consumer_close(job->consumer);
    return consumer_open("cpu", true, &job->consumer);
}

int stored_open_checkpoint(stored_model *model, train_job *job)
{
    stk_error *error;
    if (stk_checkpoint_open(job->weights, &model->checkpoint, &error) != STK_OK) {
        return recipe_fail(error);
    }
    const stk_checkpoint *checkpoint = model->checkpoint;
    int status = recall_pipeline(job, checkpoint);
    unsigned groups = SETTINGS_SHAPE | SETTINGS_SIZES | (job->data.file ? 0 : SETTINGS_RECIPE);
    status = status ? status : settings_recall(job, checkpoint, job->weights, groups);
    status = status ? status : prepare_recall(job, checkpoint, job->weights);
    status = status ? status : leave_gpu(job);
    if (status != 0) {
        return status;
    }
    if (!job->model) {
        return cli_fail_usage("%s needs --model, since %s does not say which", job->command,
                              job->weights);
    }
    job->task = job->model == MODEL_LSTM_LM ? TASK_NEXT_TOKEN
                : job->task                 ? job->task
                                            : TASK_CLASSES;
    job->class_count = job->class_count ? job->class_count : model_stored_classes(job, checkpoint);
    return job->class_count
               ? 0
               : cli_fail("%s: these are not the weights of %s", job->weights, model_name(job));
}

int stored_open_net(stored_model *model, const train_job *job, const stk_model_opts *input)
{
    int status = model_open(job, input, STK_PLAN_NO_TRAINING, &model->net);
    stk_error *error;
    return status || stk_net_load(model->net, model->checkpoint, NULL, &error) == STK_OK
               ? status
               : recipe_fail(error);
}

/* Release 1.0 did not record which column was the label. Only the width shows that it is there. */
static bool has_unknown_label(const stored_model *model, const train_job *job)
{
    const int64_t *shape;
    if (!job->data.files.ignore_labels || model->like.format || job->data.file ||
        recipe_reads_once(&job->data) ||
        stk_checkpoint_shape(model->checkpoint, "fc1.weight", &shape) != 2) {
        return false;
    }
    stk_dataset *source = stk_from_files(job->data.paths, job->data.path_count, &job->data.files);
    const stk_field *data = stk_ds_field(source, "data");
    bool is_wider = data && strcmp(stk_ds_format(source), "table") == 0 && *data->shape > shape[1];
    stk_ds_release(source);
    return is_wider;
}

static int open_samples(stored_model *model, train_job *job)
{
    const stk_checkpoint *checkpoint = model->checkpoint;
    sample_set *set = &model->set;
    job->data.epochs = 1; /* however often a pipeline file repeats */
    model->like = stored_reading(checkpoint, job);
    *set = (sample_set){.flags = job->data, .is_for_scoring = true};
    set->is_unlabelled = job->data.files.ignore_labels;
    set->flags.files.ignore_labels = set->is_unlabelled && !has_unknown_label(model, job);
    set->flags.files.like = &model->like;
    set->flags.known_vocabulary = job->data.vocabulary ? NULL : stk_checkpoint_vocab(checkpoint);
    if (job->model == MODEL_LSTM && !set->flags.known_vocabulary && !job->data.vocabulary &&
        !job->data.pipeline) {
        return cli_fail_usage("%s has no vocabulary, so %s needs --vocab", job->weights,
                              job->command);
    }
    int status = samples_open(set, job, job->class_count);
    status = status ? status : stored_check_header(checkpoint, set->source, job->data.paths[0]);
    bool has_map = job->data.classes || stk_checkpoint_classes(checkpoint) ||
                   stk_checkpoint_setting(checkpoint, "class-count");
    if (status == 0 && !has_map && set->class_count > 0 && set->class_count != job->class_count) {
        cli_warn("the source's %" PRId64 " classes were numbered from 0, and the model has %" PRId64
                 "; --classes FILE numbers them as the model does",
                 set->class_count, job->class_count);
    }
    return status;
}

int stored_open(stored_model *model, train_job *job)
{
    stk_model_opts input;
    int status = model->checkpoint ? 0 : stored_open_checkpoint(model, job);
    status = status ? status : open_samples(model, job);
    status = status ? status : samples_save_maps(&model->set);
    status = status ? status : samples_describe(&model->set, job, &input);
    return status ? status : stored_open_net(model, job, &input);
}

void stored_close(stored_model *model)
{
    stk_net_free(model->net);
    samples_close(&model->set);
    stk_checkpoint_close(model->checkpoint);
}
