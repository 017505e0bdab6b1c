#include "bench/programs/stoker-train/labels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/json.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/stages.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/survey.h"

#define LABEL_FIELD "label="

enum {
    /* More is surely a column of ids or of prices, unless --class-count says otherwise. */
    MOST_GUESSED_CLASSES = 1000 * 1000,
    /* Fewer distinct numbers may be classes, however far apart. */
    FEWEST_AMOUNTS = 21
};

int labels_check(const sample_set *set, const stk_dataset *samples)
{
    const char *path = set->flags.paths[0];
    if (stk_ds_field(samples, "label")) {
        return 0;
    }
    if (stk_ds_field(samples, "mask") || stk_ds_field(samples, "boxes")) {
        return cli_fail("%s has no labels but masks or boxes, and no built-in model learns those",
                        path);
    }
    return cli_fail("%s has no labels; %s can name them", path,
                    set->flags.fields.count > 0 ? "--field label=KEY"
                                                : "--labels, --label-column or --label-key");
}

static bool is_class(const stk_field *label)
{
    return label->dtype == STK_I64 && label->ndim == 0;
}

/* A pipeline file's stages may make the labels, or bring more of them. */
static bool are_made(const sample_set *set)
{
    const stk_field *stored = stk_ds_field(set->source, "label");
    const stk_field *final = stk_ds_field(set->batches, "label");
    return !stored || stk_ds_source_at(set->batches, 1) || stored->ndim != final->ndim;
}

static stk_dataset *only_labels(stk_dataset *samples)
{
    return stk_ds_select(stk_ds_ref(samples), (const char *const[]){"label", NULL});
}

static stk_dataset *as_floats(stk_dataset *samples)
{
    const stk_field *label = stk_ds_field(samples, "label");
    return label && label->dtype != STK_F32 ? stk_ds_cast(samples, "label", STK_F32, NULL)
                                            : samples;
}

/* ---- Classes ---- */

typedef struct seen_labels {
    bool *is_seen;
    int64_t distinct;
} seen_labels;

static void mark_seen(const stk_batch *batch, const stk_tensor *values, void *user)
{
    seen_labels *seen = user;
    int64_t rows = stk_batch_rows(batch);
    for (const int64_t *label = values->data; rows-- > 0; label++) {
        bool is_new = *label < 0 || *label >= MOST_GUESSED_CLASSES || !seen->is_seen[*label];
        seen->distinct += is_new;
        if (*label >= 0 && *label < MOST_GUESSED_CLASSES) {
            seen->is_seen[*label] = true;
        }
    }
}

/* Amounts such as "$1,200" are words to the reader. */
static void doubt_names(const sample_set *set)
{
    int64_t count = stk_classes_count(stk_ds_classes(set->source));
    int64_t samples = stk_ds_length(set->source);
    if (count >= FEWEST_AMOUNTS && samples > 0 && count > samples / 2) {
        cli_warn("%s: the labels are %" PRId64 " different words in %" PRId64 " samples, such as "
                 "\"%s\", and are taken as classes; amounts must be plain numbers",
                 set->flags.paths[0], count, samples,
                 stk_classes_name(stk_ds_classes(set->source), 0));
    }
}

int labels_doubt_classes(const sample_set *set, train_job *job)
{
    const data_flags *flags = &set->flags;
    bool is_table = stk_ds_field(set->source, "data") || stk_ds_field(set->source, "data_values");
    if (job->task || job->class_count || flags->label_dtype || !is_table ||
        !is_class(stk_ds_field(set->source, "label"))) {
        return 0;
    }
    if (stk_ds_classes(set->source)) {
        doubt_names(set);
        return 0;
    }
    int64_t largest = stk_ds_class_count(set->source) - 1;
    if (largest < FEWEST_AMOUNTS || !survey_is_possible(set, set->source)) {
        return 0;
    }
    seen_labels seen = {cli_need(calloc(MOST_GUESSED_CLASSES, sizeof(bool))), 0};
    int status = survey_run(set, job, only_labels(set->source),
                            (field_survey){"label", "--task", mark_seen, &seen});
    free(seen.is_seen);
    /* Classes leave few numbers out. */
    bool has_gaps = seen.distinct < largest - largest / 10;
    bool are_amounts = has_gaps && seen.distinct >= FEWEST_AMOUNTS;
    if (status != 0 || !(are_amounts || job->prepares)) {
        return status;
    }
    job->task = are_amounts && job->prepares ? TASK_REGRESSION : 0;
    cli_warn("%s: the labels are %" PRId64 " whole numbers up to %" PRId64 "%s, and are "
             "taken as %s; --task %s",
             flags->paths[0], seen.distinct, largest, has_gaps ? ", with gaps" : "",
             job->task ? "amounts" : "classes",
             job->task ? "classes takes them as classes" : "regression takes them as amounts");
    return 0;
}

bool labels_need_reopening(const sample_set *set, const train_job *job)
{
    const data_flags *flags = &set->flags;
    return job->task == TASK_REGRESSION && is_class(stk_ds_field(set->source, "label")) &&
           !flags->label_dtype && !recipe_has_named_fields(flags) && !recipe_reads_once(flags) &&
           is_among(stk_ds_format(set->source), "table text list libsvm npy npz idx parquet");
}

static int count_classes(sample_set *set, const train_job *job, int64_t known_classes)
{
    const char *path = set->flags.paths[0];
    bool must_look = known_classes == 0 || set->checks_labels;
    bool is_made = are_made(set);
    int64_t count = must_look && !is_made ? stk_ds_class_count(set->source)
                                          : stk_classes_count(stk_ds_classes(set->source));
    int64_t largest = count - 1;
    if (count == 0 && must_look) {
        int status = survey_largest(set, job, only_labels(is_made ? set->batches : set->source),
                                    "label", "--class-count", &largest);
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

/* ---- Numbers ---- */

typedef struct target_kinds {
    bool has_fraction; /* between 0 and 1 */
    bool has_outlier;  /* beyond them */
} target_kinds;

static void sort_targets(const stk_batch *batch, const stk_tensor *values, void *user)
{
    target_kinds *kinds = user;
    for (int64_t at = 0; at < stk_batch_rows(batch) * values->strides[0]; at++) {
        float value = ((const float *)values->data)[at];
        kinds->has_fraction |= value > 0 && value < 1;
        kinds->has_outlier |= !(value >= 0 && value <= 1);
    }
}

static stk_dataset *only_targets(const sample_set *set)
{
    return as_floats(only_labels(are_made(set) ? set->batches : set->source));
}

/* For a label that is not one class. Only the type `multi` has a class map. */
static int choose_task(const sample_set *set, train_job *job, int64_t width)
{
    const char *path = set->flags.paths[0];
    bool has_map = stk_ds_classes(set->source) && !are_made(set);
    bool may_be_labels = job->task ? job->task != TASK_REGRESSION : width > 1;
    if (has_map || !may_be_labels || set->is_for_scoring || !survey_is_possible(set, set->source)) {
        job->task = job->task ? job->task : has_map ? TASK_MULTI_LABEL : TASK_REGRESSION;
        return 0;
    }
    target_kinds kinds = {0};
    int status = survey_run(set, job, only_targets(set),
                            (field_survey){"label", "--task regression", sort_targets, &kinds});
    if (status == 0 && job->task && kinds.has_outlier) {
        return cli_fail("%s has labels beyond 0 and 1, which suit only --task regression", path);
    }
    if (status == 0 && !job->task) {
        job->task = kinds.has_fraction || kinds.has_outlier ? TASK_REGRESSION : TASK_MULTI_LABEL;
        if (job->task == TASK_MULTI_LABEL) {
            cli_warn("%s: all targets are 0 or 1, and are taken as several labels; --task classes "
                     "or --task regression takes them otherwise",
                     path);
        }
    }
    return status;
}

/* A net's outputs start near 0, and would take long to reach a price. */
static int standardize_targets(sample_set *set, train_job *job)
{
    /* Weights that are fine-tuned keep their units, unless those are of other targets. */
    double mean;
    double unit;
    bool has_units = stk_fitted_scale(job->targets, "label", set->class_count - 1, &mean, &unit) &&
                     !stk_fitted_scale(job->targets, "label", set->class_count, &mean, &unit);
    if (!has_units && !set->is_for_scoring && !job->has_stored_units &&
        survey_is_possible(set, set->source)) {
        stk_fitted_free(job->targets);
        job->targets = NULL;
        stk_dataset *targets = survey_sound(only_targets(set));
        stk_error *error;
        stk_status status =
            stk_fitted_build(targets,
                             STK_OPTS(stk_fitted_opts, .steps = STK_FIT_STANDARDIZE,
                                      .field = "label", .threads = set->flags.threads),
                             &job->targets, &error);
        stk_ds_release(targets);
        if (status != STK_OK) {
            return recipe_fail(error);
        }
    }
    set->batches = job->targets ? stk_ds_apply_fitted(set->batches, job->targets) : set->batches;
    return 0;
}

static int check_targets(const sample_set *set, const train_job *job, int64_t width,
                         int64_t known_classes)
{
    const char *path = set->flags.paths[0];
    bool has_fields = set->flags.fields.count > 0;
    if (is_class(stk_ds_field(set->batches, "label")) &&
        (job->task == TASK_MULTI_LABEL || stk_ds_classes(set->source))) {
        return cli_fail("%s has one class for each sample, and %s", path,
                        job->task == TASK_MULTI_LABEL
                            ? "several labels need --field label=KEY:multi, or a column for each"
                            : "regression needs numbers, as --field label=KEY:f32 gives");
    }
    if (job->task == TASK_CLASSES && width == 1) {
        return cli_fail(
            "%s: the model needs one class for each sample, and these labels are regression "
            "targets; if they are classes, give %s",
            path, has_fields ? "the field the type class" : "--label-dtype i64");
    }
    if (known_classes > 0 && width != known_classes) {
        return cli_fail("%s has %" PRId64 " numbers in each label, and the model %" PRId64
                        " outputs",
                        path, width, known_classes);
    }
    return job->task != TASK_CLASSES && (set->flags.mixup > 0 || set->flags.cutmix > 0)
               ? cli_fail_usage("--mixup and --cutmix need one class for each sample")
               : 0;
}

int labels_adapt(sample_set *set, train_job *job, int64_t known_classes)
{
    const stk_field *label = stk_ds_field(set->batches, "label");
    if (is_class(label) && (!job->task || job->task == TASK_CLASSES)) {
        job->task = TASK_CLASSES;
        return count_classes(set, job, known_classes);
    }
    if (label->ndim > 1 || (label->ndim == 1 && label->shape[0] == STK_DIM_ANY) ||
        label->content != STK_CONTENT_PLAIN) {
        return cli_fail("%s: a label must be a class, a number, or a list of a fixed length",
                        set->flags.paths[0]);
    }
    int64_t width = set->class_count = label->ndim > 0 ? label->shape[0] : 1;
    int status = job->task ? check_targets(set, job, width, known_classes) : 0;
    status = status ? status : choose_task(set, job, width);
    status = status ? status : check_targets(set, job, width, known_classes);
    if (status == 0) {
        set->batches = as_floats(set->batches);
        status = job->task == TASK_REGRESSION ? standardize_targets(set, job) : 0;
    }
    return status ? status : recipe_check(&set->flags, set->batches);
}

/* ---- The names of a label's columns ---- */

/* By its name or its number; or -1. */
static int64_t find_column(const char *const *header, const char *name)
{
    int64_t count = 0;
    for (; header[count]; count++) {
        if (strcasecmp(header[count], name) == 0) {
            return count;
        }
    }
    char *end;
    int64_t number = strtoll(name, &end, 10);
    return *name && !*end && number < count ? number : -1;
}

static void add_columns(json_t *names, const char *const *header, char *item)
{
    char *dots = strstr(item, "..");
    if (dots) {
        *dots = '\0';
    }
    int64_t last = find_column(header, dots ? dots + strlen("..") : item);
    for (int64_t at = find_column(header, item); at >= 0 && at <= last && *header[at]; at++) {
        json_array_append_new(names, stki_json_text(header[at]));
    }
}

char *labels_column_names(const sample_set *set)
{
    const stk_files_opts *opts = stk_ds_files_opts(set->source);
    const char *const *field = opts && opts->column_names ? opts->fields : NULL;
    while (field && *field && strncmp(*field, LABEL_FIELD, strlen(LABEL_FIELD)) != 0) {
        field++;
    }
    if (!field || !*field || set->class_count < 2 || stk_ds_classes(set->source)) {
        return NULL;
    }
    char *key = cli_need(strdup(*field + strlen(LABEL_FIELD)));
    char *type = strrchr(key, ':');
    *(type ? type : key + strlen(key)) = '\0';
    json_t *names = cli_need(json_array());
    for (char *rest = key; rest;) {
        add_columns(names, opts->column_names, strsep(&rest, ","));
    }
    char *text = json_array_size(names) == (size_t)set->class_count
                     ? cli_need(json_dumps(names, JSON_COMPACT | JSON_ENSURE_ASCII))
                     : NULL;
    json_decref(names);
    free(key);
    return text;
}
