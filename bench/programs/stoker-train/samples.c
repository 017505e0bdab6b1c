#include "bench/programs/stoker-train/samples.h"

#include <stdlib.h>

#include <stoker/predict.h>

#include "bench/programs/common/feed.h"
#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/stages.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/budget.h"
#include "bench/programs/stoker-train/labels.h"
#include "bench/programs/stoker-train/prepare.h"
#include "bench/programs/stoker-train/ranks.h"
#include "bench/programs/stoker-train/survey.h"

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
        int status = survey_largest(set, job, lists, "length", "--columns", &job->columns);
        if (status != 0) {
            return status;
        }
        job->columns += job->columns == 0;
    }
    set->batches = stk_ds_pad_to(set->batches, "data", job->columns, NULL);
    set->flags.has_padded_data = true;
    return 0;
}

static bool needs_labels(const sample_set *set, const train_job *job)
{
    return !set->is_unlabelled && job->model != MODEL_LSTM_LM;
}

static int open_source(sample_set *set, train_job *job)
{
    data_flags *flags = &set->flags;
    flags->files.raw_cells |= job->prepares && !flags->files.like;
    int status = recipe_open_source(flags, &set->source);
    bool gives_tokens = status == 0 && recipe_choose(flags, set->source) == RECIPE_TOKENS;
    if (status != 0 || flags->file || gives_tokens || !needs_labels(set, job)) {
        return status;
    }
    status = labels_check(set, set->source);
    status = status || set->is_for_scoring ? status : labels_doubt_classes(set, job);
    if (status == 0 && labels_need_reopening(set, job)) {
        stk_ds_release(set->source);
        set->source = NULL;
        flags->label_dtype = LABELS_TARGETS;
        status = recipe_open_source(flags, &set->source);
    }
    return status;
}

static int check_recipe(const data_flags *flags, const train_job *job)
{
    bool has_rows = flags->recipe == RECIPE_TOKENS || pipeline_has(flags->file, "pack token_rows");
    if (job->model == MODEL_LSTM_LM) {
        return has_rows ? 0
                        : cli_fail_usage("lstm-lm needs rows of tokens: token files, or text with "
                                         "--tokenizer and the tokens recipe");
    }
    if (flags->recipe == RECIPE_DINO) {
        return cli_fail_usage("the dino recipe gives ten views, and %s learns from one image",
                              model_name(job));
    }
    if (has_rows || flags->tokenizer || pipeline_has(flags->file, "bpe")) {
        return cli_fail_usage("%s takes neither token files nor a tokenizer; lstm-lm does, and "
                              "lstm reads text through a vocabulary of words",
                              model_name(job));
    }
    bool is_text = recipe_tokenizes(flags);
    return is_text == (job->model == MODEL_LSTM)
               ? 0
               : cli_fail_usage(is_text ? "%s cannot read text; lstm can"
                                        : "%s needs text, and the text recipe",
                                model_name(job));
}

/* Settles the recipe, and leaves the samples as it gets them in `set->batches`. */
static int choose_recipe(sample_set *set, train_job *job)
{
    data_flags *flags = &set->flags;
    set->batches = stk_ds_ref(set->source);
    int status = job->prepares ? prepare_features(set, job, &set->batches) : 0;
    if (status != 0) {
        return status;
    }
    bool cuts_rows = job->model == MODEL_LSTM_LM && !flags->recipe && !flags->file;
    flags->recipe = cuts_rows ? RECIPE_TOKENS : recipe_choose(flags, set->batches);
    flags->is_scored_too = true;
    status = set->is_for_scoring ? recipe_fix(flags) : 0;
    if (status == 0 && set->is_unlabelled && flags->file) {
        pipeline_ignore_labels(flags->file);
    }
    return status ? status : check_recipe(flags, job);
}

/* The ids that a language model needs: as given, as the tokenizer has, or up to the largest. */
static int count_token_ids(sample_set *set, const train_job *job, int64_t known_ids)
{
    data_flags flags = set->flags;
    flags.tokenizer = flags.file ? pipeline_text(flags.file, "bpe", "tokenizer") : flags.tokenizer;
    const stk_tokenizer *tokenizer;
    int status = recipe_tokenizer(&flags, &tokenizer);
    set->class_count = known_ids               ? known_ids
                       : flags.vocabulary_size ? flags.vocabulary_size
                       : tokenizer             ? stk_tokenizer_size(tokenizer)
                                               : 0;
    /* The last target of a file is no row's token, and its first token no target. */
    static const char *const fields[] = {"tokens", "targets"};
    bool must_look = set->class_count == 0;
    for (size_t at = 0; status == 0 && must_look && at < 2; at++) {
        int64_t largest;
        status = survey_largest(set, job, stk_ds_ref(set->batches), fields[at], "--vocab-size",
                                &largest);
        set->class_count = largest < set->class_count ? set->class_count : largest + 1;
    }
    return status;
}

static int adapt_to_loss(sample_set *set, train_job *job, int64_t known_classes)
{
    if (needs_labels(set, job)) {
        int status = labels_check(set, set->batches);
        return status ? status : labels_adapt(set, job, known_classes);
    }
    if (job->model != MODEL_LSTM_LM) {
        return 0;
    }
    const stk_field *tokens = stk_ds_field(set->batches, "tokens");
    if (!tokens || tokens->ndim != 1 || !stk_ds_field(set->batches, "targets")) {
        return cli_fail_usage("lstm-lm needs the fields tokens and targets");
    }
    job->task = TASK_NEXT_TOKEN;
    set->longest = *tokens->shape;
    return count_token_ids(set, job, known_classes);
}

int samples_open(sample_set *set, train_job *job, int64_t known_classes)
{
    data_flags *flags = &set->flags;
    int status = open_source(set, job);
    status = status ? status : choose_recipe(set, job);
    bool is_text = job->model == MODEL_LSTM;
    set->longest = flags->max_length;
    status = status || !is_text ? status : find_vocabulary(set, job);
    status = status ? status : fix_columns(set, job);
    status = status ? status : recipe_transform(flags, &set->batches, &set->built_vocabulary);
    status = status ? status : adapt_to_loss(set, job, known_classes);
    if (status == 0 && is_text && set->longest == 0) {
        status = survey_largest(set, job, stk_ds_ref(set->batches), "length", "--max-length",
                                &set->longest);
        set->longest += set->longest == 0;
    }
    if (status == 0 && set->is_unlabelled) {
        set->batches = stk_ds_keep_origins(set->batches);
    }
    return status ? status : recipe_batch(flags, &set->batches);
}

static json_t *describe_recipe(const sample_set *set, train_job *job)
{
    sample_set fixed = {.flags = set->flags, .source = set->source, .is_for_scoring = true};
    fixed.flags.cache = 0;
    fixed.flags.path_count = 0;
    int status = choose_recipe(&fixed, job);
    status = status ? status : fix_columns(&fixed, job);
    status = status ? status : recipe_transform(&fixed.flags, &fixed.batches, NULL);
    char *text = NULL;
    json_t *root = status == 0 && stk_ds_to_json(fixed.batches, &text, NULL) == STK_OK
                       ? json_loads(text, 0, NULL)
                       : NULL;
    json_t *stages = json_incref(json_object_get(root, "stages"));
    json_array_remove(stages, 0);
    json_decref(root);
    stk_json_free(text);
    stk_ds_release(fixed.batches);
    return stages;
}

json_t *samples_predicting_stages(const sample_set *set, train_job *job)
{
    if (job->model == MODEL_LSTM_LM) {
        return NULL;
    }
    json_t *stages =
        set->flags.file ? pipeline_predicting_stages(&set->flags) : describe_recipe(set, job);
    json_t *stage;
    for (size_t place = 0; (stage = json_array_get(stages, place)); place++) {
        json_object_del(stage, "seek_index");
        /* The checkpoint has the vocabulary. */
        if (stage_is(stage, "tokenize")) {
            json_object_del(stage, "vocab_file");
            json_object_set(stage, "vocab", json_true());
        }
    }
    return stages;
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
    if (job->model == MODEL_LSTM_LM) {
        opts->shape = &set->longest;
        return 0;
    }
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

int samples_score(sample_set *set, const train_job *job, stk_net *net, metric_scores *scores)
{
    cli_feed feed = {.flags = &set->flags,
                     .consumer = job->consumer,
                     .cpu_budget = budget_for_loader(job->threads),
                     .bad_advice = job->valid ? "--valid-on-bad skip" : "--on-bad skip",
                     .is_quiet = set->bad_samples > 0,
                     .note = "evaluating"};
    thread_budget budget = budget_start(net, job->threads);
    metric_sums sums = {0};
    feed_open(&feed, set->batches);
    for (stk_batch *batch; (batch = feed_next(&feed)); stk_batch_release(batch)) {
        double started = cli_now();
        if (stk_net_forward(net, batch, STK_PASS_EVALUATE, NULL) != STK_OK ||
            !metrics_add(&sums, job, net, batch)) {
            feed.status = cli_fail("%s: %s", set->flags.paths[0], stk_net_error(net)->message);
            continue;
        }
        budget_charge(&budget, feed.iter, batch, started);
    }
    *scores = metrics_finish(&sums, job);
    set->bad_samples = count_bad_samples(&feed);
    int status = ranks_agree(feed_close(&feed));
    if (status == 0 && scores->samples == 0 && set->bad_samples > 0) {
        return ranks_agree(cli_fail("%s has no sound sample", set->flags.paths[0]));
    }
    return status;
}
