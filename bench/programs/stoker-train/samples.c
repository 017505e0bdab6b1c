#include "bench/programs/stoker-train/samples.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "bench/programs/common/feed.h"
#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/budget.h"
#include "bench/programs/stoker-train/ranks.h"

enum {
    SURVEY_BATCH = 256,
    /* More is surely a column of ids or of prices, unless --class-count says otherwise. */
    MOST_GUESSED_CLASSES = 1000 * 1000
};

static int check_label(const sample_set *set, const stk_dataset *samples)
{
    const char *path = set->flags.paths[0];
    const stk_field *label = stk_ds_field(samples, "label");
    if (!label) {
        return cli_fail("%s has no labels; %s can name them", path,
                        set->flags.fields.count > 0 ? "--field label=KEY"
                                                    : "--labels, --label-column or --label-key");
    }
    if (label->dtype != STK_I64 || label->ndim != 0) {
        return cli_fail(
            "%s: the models need one class for each sample, and these labels are "
            "regression targets; if they are classes, give %s",
            path, set->flags.fields.count > 0 ? "the field the type class" : "--label-dtype i64");
    }
    return 0;
}

static int find_vocabulary(sample_set *set, const train_job *job)
{
    data_flags *flags = &set->flags;
    if (flags->known_vocabulary || (!flags->file && !stk_ds_field(set->source, "text"))) {
        return 0;
    }
    if (!flags->file && !flags->vocabulary && !stk_ds_is_indexed(set->source) &&
        recipe_reads_once(flags)) {
        return cli_fail_usage("text from a pipe needs --vocab");
    }
    data_flags building = *flags;
    building.threads = job->threads;
    int status = recipe_find_vocabulary(&building, set->source, &set->built_vocabulary);
    flags->known_vocabulary = set->built_vocabulary;
    return status;
}

static void ignore_bad_sample(const stk_error *error, void *user)
{
    (void)error;
    (void)user;
}

/* Reads every sample, for the largest value of an i64 field. Bad samples are left for later. */
static int find_largest(const sample_set *set, const train_job *job, stk_dataset *samples,
                        const char *field, const char *flag, int64_t *largest)
{
    if (!stk_ds_is_indexed(samples) && recipe_reads_once(&set->flags)) {
        stk_ds_release(samples);
        return cli_fail_usage("reading from a pipe needs %s", flag);
    }
    data_flags flags = data_flags_default();
    flags.threads = set->flags.threads;
    stk_dataset *sound = stk_ds_on_bad_sample(stk_ds_ref(samples), STK_BAD_SKIP, NULL);
    /* A pipeline file may have brought a policy of its own, and a chain has only one. */
    stk_dataset *batches = stk_ds_batch(stk_ds_ref(stk_ds_error(sound) ? samples : sound),
                                        SURVEY_BATCH, STK_TAIL_KEEP, NULL);
    stk_ds_release(sound);
    stk_ds_release(samples);
    cli_feed feed = {.flags = &flags,
                     .consumer = job->consumer,
                     .cpu_budget = job->threads,
                     .on_bad_sample = ignore_bad_sample};
    snprintf(feed.note, sizeof feed.note, "reading each %s (%s skips this)", field, flag);
    feed_open(&feed, batches);
    stk_ds_release(batches);
    *largest = 0;
    for (stk_batch *batch; (batch = feed_next(&feed)); stk_batch_release(batch)) {
        const int64_t *values = stk_batch_host_field(batch, field)->data;
        for (int64_t row = 0; row < stk_batch_valid_rows(batch); row++) {
            *largest = values[row] > *largest ? values[row] : *largest;
        }
    }
    return feed_close(&feed);
}

static int count_classes(sample_set *set, const train_job *job, int64_t known_classes)
{
    const char *path = set->flags.paths[0];
    bool must_look = known_classes == 0 || set->checks_labels;
    /* A pipeline file's stages may make the labels, or bring more of them. */
    bool is_made = !stk_ds_field(set->source, "label") || stk_ds_source_at(set->batches, 1);
    int64_t count = must_look && !is_made ? stk_ds_class_count(set->source)
                                          : stk_classes_count(stk_ds_classes(set->source));
    int64_t largest = count - 1;
    if (count == 0 && must_look) {
        stk_dataset *labels = stk_ds_select(stk_ds_ref(is_made ? set->batches : set->source),
                                            (const char *const[]){"label", NULL});
        int status = find_largest(set, job, labels, "label", "--class-count", &largest);
        if (status != 0) {
            return status;
        }
    }
    if (known_classes > 0 && largest >= known_classes) {
        return cli_fail("%s has the label %" PRId64 ", and the model only %" PRId64 " classes",
                        path, largest, known_classes);
    }
    if (known_classes == 0 && largest >= MOST_GUESSED_CLASSES) {
        return cli_fail("%s has the label %" PRId64 "; if there are that many classes, give "
                        "--class-count",
                        path, largest);
    }
    set->class_count = largest + 1;
    return 0;
}

/* A list of numbers, such as a TFRecord's, declares no length. Like a sparse row, it gets the
 * columns of the training set. */
static int fix_columns(sample_set *set, train_job *job)
{
    const stk_field *data = stk_ds_field(set->batches, "data");
    if (job->model != MODEL_MLP || !data || data->ndim != 1 || data->shape[0] != STK_DIM_ANY ||
        (set->flags.file && !pipeline_has(set->flags.file, "pad_to_longest"))) {
        return 0;
    }
    if (job->columns == 0) {
        stk_dataset *lists = stk_ds_pad_to_longest(stk_ds_ref(set->batches), "data", NULL);
        int status = find_largest(set, job, lists, "length", "--columns", &job->columns);
        if (status != 0) {
            return status;
        }
        job->columns += job->columns == 0;
    }
    set->batches = stk_ds_pad_to(set->batches, "data", job->columns, NULL);
    set->flags.has_padded_data = true;
    return 0;
}

int samples_open(sample_set *set, train_job *job, int64_t known_classes)
{
    data_flags *flags = &set->flags;
    int status = recipe_open_source(flags, &set->source);
    status = status || flags->file ? status : check_label(set, set->source);
    if (status == 0) {
        flags->recipe = recipe_choose(flags, set->source);
        flags->is_scored_too = true;
        status = set->is_for_scoring ? recipe_fix(flags) : 0;
    }
    if (status != 0) {
        return status;
    }
    if (flags->recipe == RECIPE_DINO) {
        return cli_fail_usage("the dino recipe gives ten views, and %s learns from one image",
                              model_name(job));
    }
    if (flags->recipe == RECIPE_TOKENS || flags->tokenizer || pipeline_has(flags->file, "bpe")) {
        return cli_fail_usage("%s takes neither token files nor a tokenizer; it reads text through "
                              "a vocabulary of words",
                              model_name(job));
    }
    bool is_text = recipe_tokenizes(flags);
    if (is_text != (job->model == MODEL_LSTM)) {
        return cli_fail_usage(is_text ? "%s cannot read text; lstm can"
                                      : "%s needs text, and the text recipe",
                              model_name(job));
    }
    status = is_text ? find_vocabulary(set, job) : 0;
    set->batches = stk_ds_ref(set->source);
    status = status ? status : fix_columns(set, job);
    status = status ? status : recipe_transform(flags, &set->batches, &set->built_vocabulary);
    status = status ? status : check_label(set, set->batches);
    status = status ? status : count_classes(set, job, known_classes);
    set->longest = flags->max_length;
    if (status == 0 && is_text && set->longest == 0) {
        status = find_largest(set, job, stk_ds_ref(set->batches), "length", "--max-length",
                              &set->longest);
        set->longest += set->longest == 0;
    }
    return status ? status : recipe_batch(flags, &set->batches);
}

int samples_save_maps(const sample_set *set)
{
    return recipe_save_maps(&set->flags, set->source, set->flags.known_vocabulary);
}

void samples_close(sample_set *set)
{
    stk_ds_release(set->batches);
    stk_ds_release(set->source);
    stk_vocab_free(set->built_vocabulary);
}

static int describe_dense(const sample_set *set, const train_job *job, stk_model_opts *opts)
{
    const stk_field *image = stk_ds_field(set->batches, "image");
    const stk_field *field = image ? image : stk_ds_field(set->batches, "data");
    if (!field) {
        return cli_fail_usage("%s needs images or arrays, and this source has none",
                              model_name(job));
    }
    for (int32_t axis = 0; axis < field->ndim; axis++) {
        if (field->shape[axis] == STK_DIM_ANY) {
            return cli_fail_usage("the samples differ in shape, and %s needs them all alike",
                                  model_name(job));
        }
    }
    if (job->model != MODEL_MLP && (field->ndim != 3 || field->content == STK_CONTENT_IMAGE_HWC)) {
        return cli_fail_usage("%s needs images with their channels first; %s", model_name(job),
                              image ? "leave out --layout hwc and --recipe plain"
                                    : "for other arrays, use mlp");
    }
    static const int64_t one = 1;
    opts->input_field = field->name;
    opts->shape = field->ndim > 0 ? field->shape : &one;
    opts->ndim = field->ndim > 0 ? field->ndim : 1;
    return 0;
}

int samples_describe(const sample_set *set, train_job *job, stk_model_opts *opts)
{
    *opts = (stk_model_opts){.struct_size = sizeof *opts, .ndim = 1};
    if (job->model == MODEL_LSTM) {
        opts->length_field = "length";
        opts->shape = &set->longest;
        opts->vocabulary = stk_vocab_size(set->flags.known_vocabulary);
        return 0;
    }
    if (job->model == MODEL_MLP && stk_ds_field(set->batches, "data_indices")) {
        job->columns = job->columns ? job->columns : stk_ds_sparse_columns(set->source);
        opts->flags = STK_MODEL_SPARSE;
        opts->shape = &job->columns;
        return 0;
    }
    return describe_dense(set, job, opts);
}

static int64_t count_bad_samples(const cli_feed *feed)
{
    stk_stats *stats = stk_iter_stats(feed->iter);
    int64_t own = stats ? stats->bad_samples : 0;
    stk_stats_free(stats);
    int64_t *counts = ranks_gather(&own, sizeof own);
    int64_t total = 0;
    for (int rank = 0; rank < ranks_count(); rank++) {
        total += counts[rank];
    }
    free(counts);
    return total;
}

int samples_score(sample_set *set, const train_job *job, stk_net *net, stk_scores *scores)
{
    cli_feed feed = {.flags = &set->flags,
                     .consumer = job->consumer,
                     .cpu_budget = budget_for_loader(job->threads),
                     .bad_advice = job->valid ? "--valid-on-bad skip" : "--on-bad skip",
                     .is_quiet = set->bad_samples > 0,
                     .note = "evaluating"};
    thread_budget budget = budget_start(net, job->threads);
    stk_net_result total = {0};
    feed_open(&feed, set->batches);
    for (stk_batch *batch; (batch = feed_next(&feed)); stk_batch_release(batch)) {
        double started = cli_now();
        stk_status status = stk_net_forward(net, batch, STK_PASS_EVALUATE, NULL);
        const stk_net_result *result = stk_net_last_result(net);
        if (status != STK_OK || stk_net_error(net)) {
            feed.status = cli_fail("%s: %s", set->flags.paths[0], stk_net_error(net)->message);
            continue;
        }
        total.rows += result->rows;
        total.loss_sum += result->loss_sum;
        total.correct += result->correct;
        total.correct_top5 += result->correct_top5;
        budget_charge(&budget, feed.iter, batch, started);
    }
    double rows = total.rows > 0 ? (double)total.rows : NAN;
    *scores = (stk_scores){sizeof *scores, total.rows, total.loss_sum / rows,
                           (double)total.correct / rows, (double)total.correct_top5 / rows};
    ranks_merge_scores(scores);
    set->bad_samples = count_bad_samples(&feed);
    int status = ranks_agree(feed_close(&feed));
    if (status == 0 && scores->samples == 0 && set->bad_samples > 0) {
        return ranks_agree(cli_fail("%s has no sound sample", set->flags.paths[0]));
    }
    return status;
}
