/* All that `fit` does before the first step. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/fit.h"
#include "bench/programs/stoker-train/folder_lock.h"
#include "bench/programs/stoker-train/labels.h"
#include "bench/programs/stoker-train/prepare.h"
#include "bench/programs/stoker-train/ranks.h"
#include "bench/programs/stoker-train/stored.h"

enum {
    SCHEDULE_STAGES = 3
};

static int find_checkpoint(fit_run *run)
{
    const train_job *job = run->job;
    if (asprintf(&run->checkpoint_path, "%s/" CHECKPOINT_NAME, job->checkpoint) < 0) {
        run->checkpoint_path = NULL;
        return cli_fail("out of memory");
    }
    cli_need(asprintf(&run->best_path, "%s/" BEST_NAME, job->checkpoint) < 0 ? NULL
                                                                             : run->best_path);
    const char *path = run->checkpoint_path;
    /* Only rank 0 writes, and the others' hosts need not have the folder. */
    if (ranks_own() != 0) {
        run->has_resumed = job->resume && access(path, F_OK) == 0;
        return 0;
    }
    int status = cli_make_folders(job->checkpoint);
    if (status == 0 && access(job->checkpoint, W_OK | X_OK) != 0) {
        status = cli_fail("cannot write in %s: %s", job->checkpoint, strerror(errno));
    }
    if (status == 0) {
        status = folder_lock(job->checkpoint);
    }
    bool exists = access(path, F_OK) == 0;
    if (status == 0 && exists != job->resume) {
        cli_warn(exists ? "%s is from an earlier run; --resume would go on from it"
                        : "%s does not exist yet, so this run starts afresh",
                 path);
    }
    run->has_resumed = exists && job->resume;
    run->has_earlier_checkpoint = !run->has_resumed;
    return status;
}

/* `kind` is part of the new name. */
static int keep_earlier(const fit_run *run, const char *path, const char *kind)
{
    if (access(path, F_OK) != 0) {
        return 0;
    }
    char kept[PATH_MAX];
    int number = 0;
    do {
        snprintf(kept, sizeof kept, "%s/earlier-%s%d.safetensors", run->job->checkpoint, kind,
                 ++number);
    } while (access(kept, F_OK) == 0);
    /* A link keeps the old name too, in case the save fails. Not every file system has links. An
     * earlier best must go, since eval and predict would take it. */
    if ((*kind || linkat(AT_FDCWD, path, AT_FDCWD, kept, AT_SYMLINK_FOLLOW) != 0) &&
        rename(path, kept) != 0) {
        return cli_fail("cannot keep %s as %s: %s", path, kept, strerror(errno));
    }
    cli_warn("the earlier run's %scheckpoint is kept as %s", *kind ? "best " : "", kept);
    return 0;
}

int fit_keep_earlier_checkpoint(fit_run *run)
{
    if (!run->has_earlier_checkpoint) {
        return 0;
    }
    int status = keep_earlier(run, run->checkpoint_path, "");
    status = status ? status : keep_earlier(run, run->best_path, "best-");
    run->has_earlier_checkpoint = status != 0;
    return status;
}

static int open_start(fit_run *run)
{
    train_job *job = run->job;
    cli_text copy = {""};
    int status = ranks_lend_file(job->resume ? run->checkpoint_path : NULL, &copy);
    run->has_resumed |= *copy.text != '\0';
    const char *path = run->has_resumed ? run->checkpoint_path : job->weights;
    stk_error *error;
    if (status != 0 || !path) {
        return status;
    }
    if (stk_checkpoint_open(*copy.text ? copy.text : path, &run->start, &error) != STK_OK) {
        return recipe_fail(error);
    }
    unsigned groups = SETTINGS_SHAPE;
    if (run->has_resumed) {
        /* --epochs counts from the very start, so it gives the schedule's length anew. */
        bool keeps_length =
            job->data.epochs < 0 || !stk_checkpoint_setting(run->start, SETTING_SCHEDULE_BY_EPOCHS);
        groups |= SETTINGS_SIZES | SETTINGS_SOLVER | (keeps_length ? SETTINGS_SCHEDULE_LENGTH : 0);
        if (!stk_checkpoint_position(run->start, NULL) && !job->restarts_epoch) {
            return cli_fail("%s holds no position in the data; --restart-epoch does without, and "
                            "--weights starts from its weights alone",
                            path);
        }
        run->has_restarted =
            job->restarts_epoch || stk_checkpoint_setting(run->start, SETTING_FIRST_EPOCH);
        groups |= run->has_restarted ? SETTINGS_RECIPE : 0;
        if (!job->data.file && stk_checkpoint_setting(run->start, SETTING_PIPELINE) &&
            run->has_restarted && !job->data.recipe) {
            return cli_fail_usage("%s was trained with --pipeline; give that again, or a --recipe",
                                  path);
        }
    }
    job->has_stored_units = run->has_resumed;
    status = settings_recall(job, run->start, path, groups);
    return status ? status : prepare_recall(job, run->start, path);
}

/* The crop recipe's default size is that of the training images, also for other ones. */
static int64_t settled_size(const sample_set *train)
{
    const stk_field *image = stk_ds_field(train->batches, "image");
    if (train->flags.recipe != RECIPE_CROP || image->ndim != 3) {
        return train->flags.size;
    }
    const int64_t *sides = image->shape + (image->content == STK_CONTENT_IMAGE_CHW);
    return sides[0] == sides[1] ? sides[0] : train->flags.size;
}

static int open_valid(fit_run *run, int64_t known_classes)
{
    train_job *job = run->job;
    data_flags *flags = &run->valid.flags;
    *flags = run->train.flags;
    flags->paths = &job->valid;
    flags->path_count = 1;
    flags->files.labels = job->valid_labels;
    flags->files.root = job->valid_root ? job->valid_root : flags->files.root;
    const stk_files_opts *settled = stk_ds_files_opts(run->train.source);
    run->like = settled ? *settled : (stk_files_opts){.struct_size = sizeof run->like};
    run->like.sparse_columns = job->columns ? job->columns : run->like.sparse_columns;
    flags->files.like = &run->like;
    /* They come with `like`, unless the format has none to name, as a folder has not. */
    flags->fields = (cli_texts){0};
    flags->replaces_source = true;
    flags->shuffle_shards = false;
    flags->files.shuffle_groups = 0;
    flags->has_padded_data = false;
    flags->on_bad = STK_BAD_FAIL;
    int status = job->valid_pipeline ? pipeline_load(flags, job->valid_pipeline, true) : 0;
    if (status != 0) {
        return status;
    }
    flags->batch = job->data.batch;
    flags->classes = flags->save_state = flags->load_state = NULL;
    flags->size = job->data.size;
    flags->shard = ranks_count() > 1 ? flags->shard : (cli_shard){0};
    flags->on_bad = job->valid_on_bad ? job->valid_on_bad : flags->on_bad;
    flags->cache = 0;
    flags->epochs = flags->steps = -1;
    flags->seconds = -1;
    run->valid.is_for_scoring = true;
    /* Better to hear of an unknown class now than after the first epoch. */
    run->valid.checks_labels = !recipe_reads_once(flags);
    return samples_open(&run->valid, job, known_classes);
}

static int open_data(fit_run *run)
{
    train_job *job = run->job;
    run->train.flags = job->data;
    if (!job->data.vocabulary) {
        run->train.flags.known_vocabulary = stk_checkpoint_vocab(run->start);
    }
    /* A run that had -1 as a class goes on with it, whatever the other labels are. */
    if (run->has_resumed && !job->data.minus_one &&
        stk_classes_find(stk_checkpoint_classes(run->start), "-1") >= 0) {
        run->train.flags.minus_one = STK_MINUS_ONE_CLASS;
    }
    if (run->has_restarted) {
        run->stored_like = stored_reading(run->start, job);
        run->train.flags.files.like = &run->stored_like;
    } else if (job->features && !run->has_resumed) {
        /* The fitted stages of --weights need their columns. The labels may be others. */
        run->stored_like = stored_reading(run->start, job);
        run->stored_like.classes = NULL;
        run->stored_like.label_dtype = run->stored_like.labels_as_stored = 0;
        run->train.flags.files.like = &run->stored_like;
    }
    int status = samples_open(&run->train, job, job->class_count);
    if (status == 0 && run->has_restarted) {
        status = stored_check_header(run->start, run->train.source, job->data.paths[0]);
    }
    if (status != 0) {
        return status;
    }
    bool counts_ids = job->task == TASK_NEXT_TOKEN && job->class_count == 0;
    if (!job->prepares) {
        prepare_warn_of_scales(&run->train, job);
    }
    if (job->class_count == 0) {
        job->class_count = run->train.class_count;
        if (job->class_count < FEWEST_CLASSES && job->task == TASK_CLASSES) {
            cli_warn("all samples are of one class, so there is nothing to learn");
            job->class_count = FEWEST_CLASSES;
        }
    }
    job->data.recipe = job->data.file ? 0 : run->train.flags.recipe;
    job->data.size = settled_size(&run->train);
    status = job->valid ? open_valid(run, counts_ids ? 0 : job->class_count) : 0;
    /* One net serves both. */
    if (counts_ids && run->valid.class_count > job->class_count) {
        job->class_count = run->valid.class_count;
    }
    /* A small file that lacks the highest ids must not cost a model its embedding. */
    bool has_guessed_ids = counts_ids && !job->data.vocabulary_size && !job->data.tokenizer;
    int64_t stored_ids = has_guessed_ids && run->start ? model_stored_classes(job, run->start) : 0;
    job->class_count = stored_ids > job->class_count ? stored_ids : job->class_count;
    if (run->valid.longest > run->train.longest) {
        run->train.longest = run->valid.longest;
    }
    return status ? status : samples_save_maps(&run->train);
}

static int64_t divide_up(int64_t value, int64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static int settle_schedule(train_job *job, int64_t epoch_batches)
{
    if (job->schedule == 0 && job->schedule_updates) {
        return cli_fail_usage("--schedule-updates needs --schedule step or cosine");
    }
    if (job->schedule <= STK_SCHEDULE_CONSTANT || job->schedule_updates) {
        return 0;
    }
    const data_flags *flags = &job->data;
    int64_t accumulate = job->accumulate ? job->accumulate : 1;
    int64_t epochs =
        flags->epochs < 0 && flags->steps < 0 && flags->seconds < 0 ? 1 : flags->epochs;
    int64_t updates = 0;
    job->has_schedule_by_epochs = epochs >= 0 && epoch_batches >= 0;
    if (job->has_schedule_by_epochs) {
        if (__builtin_mul_overflow(epochs, divide_up(epoch_batches, accumulate), &updates)) {
            updates = INT64_MAX;
        }
    } else if (flags->steps >= 0) {
        updates = divide_up(flags->steps, accumulate);
    } else {
        return cli_fail_usage("the length of this run is not known, so --schedule needs "
                              "--schedule-updates or --steps");
    }
    updates = job->schedule == STK_SCHEDULE_STEP ? divide_up(updates, SCHEDULE_STAGES) : updates;
    job->schedule_updates = updates < 1 ? 1 : updates > INT32_MAX ? INT32_MAX : updates;
    return 0;
}

static void warn_of_mismatch(const char *message, void *user)
{
    cli_warn("%s: %s; passed over", (const char *)user, message);
}

/* Weights for other classes are for fine-tuning, and need not fit everywhere. */
static int load_start(fit_run *run)
{
    const train_job *job = run->job;
    stk_error *error;
    stk_status status = STK_OK;
    if (run->has_resumed) {
        status = stk_trainer_restore(run->trainer, run->start, &error);
    } else if (run->start) {
        int64_t stored = model_stored_classes(job, run->start);
        bool has_new_head = stored > 0 && stored != job->class_count;
        status = stk_net_load(run->net, run->start,
                              STK_OPTS(stk_load_opts,
                                       .on_mismatch = has_new_head ? warn_of_mismatch : NULL,
                                       .on_mismatch_user = (void *)job->weights),
                              &error);
    }
    return status == STK_OK ? 0 : recipe_fail(error);
}

static int64_t stored_number(const fit_run *run, const char *key)
{
    const char *text = stk_checkpoint_setting(run->start, key);
    return text ? strtoll(text, NULL, 10) : 0;
}

static void gather_settings(fit_run *run, const stk_model_opts *input)
{
    settings_add_flags(&run->settings, *run->job);
    prepare_store(&run->settings, run->job);
    const sample_set *scored = run->job->valid_pipeline ? &run->valid : &run->train;
    predictor_store(&run->settings, run->job, input, samples_predicting_stages(scored, run->job));
    char *names = labels_column_names(&run->train);
    if (names) {
        settings_add(&run->settings, SETTING_OUTPUT_NAMES, names);
    }
    if (run->job->data.file) {
        settings_add(&run->settings, SETTING_PIPELINE, pipeline_store(run->job->data.file));
    }
    if (run->job->valid_pipeline) {
        settings_add(&run->settings, SETTING_VALID_PIPELINE, pipeline_store(run->valid.flags.file));
    }
    if (run->has_restarted) {
        int64_t stopped_in = stk_trainer_progress(run->trainer)->epoch;
        run->first_epoch = run->job->restarts_epoch
                               ? stopped_in + (stored_number(run, SETTING_EPOCH_ENDED) != 0)
                               : stored_number(run, SETTING_FIRST_EPOCH);
        cli_text number;
        snprintf(number.text, sizeof number.text, "%" PRId64, run->first_epoch);
        settings_add(&run->settings, SETTING_FIRST_EPOCH, strdup(number.text));
    }
}

/* Ranks that went on from different places would not take the same steps. */
static int agree_on_start(const fit_run *run, int status)
{
    int64_t steps =
        status == 0 && run->has_resumed ? stk_trainer_progress(run->trainer)->steps : -1;
    ranks_ballot result = ranks_vote((ranks_ballot){.least = steps, .status = status});
    if (result.status == 0 && result.least != steps) {
        result.status =
            cli_fail("%s is missing or older on another rank; --resume needs the newest "
                     "on rank 0's host, and on the others the same or none",
                     run->checkpoint_path);
    }
    return ranks_agree(result.status);
}

static void suit_table(fit_run *run)
{
    train_job *job = run->job;
    prepare_choose_defaults(job, stk_ds_length(run->train.batches));
    run->train.flags.epochs = job->data.epochs;
    if (!cli_was_given("--threads") && !job->hidden && prepare_is_tiny(&run->train)) {
        job->threads = 1;
        run->train.flags.threads = run->valid.flags.threads = STK_THREADS_INLINE;
    }
}

/* Only now is it known whether the checkpoint prepares. With "none", no words are read. */
static int check_unprepared(const train_job *job)
{
    const char *words = job->data.files.word_columns;
    bool has_words = words && strcmp(words, "none") != 0;
    return !job->prepares && (job->max_categories || has_words)
               ? cli_fail_usage("%s needs --prepare",
                                has_words ? "--word-columns" : "--max-categories")
               : 0;
}

int fit_open(fit_run *run)
{
    train_job *job = run->job;
    stk_model_opts input;
    int status = ranks_agree(job->checkpoint ? find_checkpoint(run) : 0);
    status = status ? status : open_start(run);
    status = status ? status : check_unprepared(job);
    status = status ? status : open_data(run);
    status = status ? status : samples_describe(&run->train, job, &input);
    status = status ? status : best_open(run);
    if (status == 0 && job->prepares) {
        suit_table(run);
    }
    status = status ? status : settle_schedule(job, stk_ds_length(run->train.batches));
    status = status ? status : model_open(job, &input, 0, &run->net);
    status = status ? status : model_open_trainer(job, run->net, &run->trainer);
    status = status ? status : load_start(run);
    if (status == 0 && job->checkpoint) {
        gather_settings(run, &input);
    }
    return agree_on_start(run, status);
}

void fit_close(fit_run *run)
{
    settings_free(&run->settings);
    stk_trainer_free(run->trainer);
    stk_net_free(run->net);
    samples_close(&run->valid);
    samples_close(&run->train);
    stk_checkpoint_close(run->start);
    free(run->checkpoint_path);
    free(run->best_path);
}
