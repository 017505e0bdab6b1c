#include "pipeline/stages/fitted/learn.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/sources/common/spelling.h"
#include "pipeline/spec/registry.h"

enum {
    MOST_REMARKS = 32,
    DEFAULT_CATEGORIES = 256,
    /* So few distinct values are categories even if they do not recur. */
    FEW_CATEGORIES = 16,
    /* A deviation of fewer steps between neighbouring floats is mostly rounding. */
    FEWEST_STEPS = 16
};

/* ---- Remarks and JSON ---- */

typedef struct column_title {
    char text[STKI_EXCERPT_SIZE * 2];
} column_title;

/* The header's names, or NULL. A stage may have changed the field since the source named it. */
static const char *const *names_of(const stki_learner *self, const stki_surveyed *field)
{
    stki_list names = stki_column_names(self->dataset, field->field->name);
    return names.count == field->count ? names.items : NULL;
}

static column_title title_of(const stki_learner *self, const stki_surveyed *field, int64_t column)
{
    column_title title;
    const char *const *names = names_of(self, field);
    stki_excerpt name = stki_excerpt_of(stki_span_of(names ? names[column] : field->field->name));
    if (names || field->count == 1) {
        snprintf(title.text, sizeof title.text, "%s \"%s\"", names ? "column" : "field", name.text);
    } else {
        snprintf(title.text, sizeof title.text, "column %" PRId64 " of field \"%s\"", column,
                 name.text);
    }
    return title;
}

static stk_status remark(stki_learner *self, stki_texts *list, const char *format, ...)
    STKI_PRINTF(3, 4);

static stk_status remark(stki_learner *self, stki_texts *list, const char *format, ...)
{
    if (list->count > MOST_REMARKS) {
        return STK_OK;
    }
    char text[STKI_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return stki_texts_add(list, &self->failure, "%s",
                          list->count < MOST_REMARKS ? text : "there is more of the kind");
}

#define NOTE(self, ...) remark((self), &(self)->fitted->notes, __VA_ARGS__)
#define WARN(self, ...) remark((self), &(self)->fitted->warnings, __VA_ARGS__)

/* These take over `value`, which is NULL if there was no memory for it. */
static stk_status append(stki_learner *self, json_t *list, json_t *value)
{
    return json_array_append_new(list, value) == 0 ? STK_OK : stki_fail_memory(&self->failure);
}

static stk_status set(stki_learner *self, json_t *stage, const char *key, json_t *value)
{
    return json_object_set_new(stage, key, value) == 0 ? STK_OK : stki_fail_memory(&self->failure);
}

static stk_status add_list(stki_learner *self, json_t *stage, const char *key, json_t **list)
{
    return set(self, stage, key, *list = json_array());
}

static stk_status add_stage(stki_learner *self, const char *name, const stki_surveyed *field,
                            json_t **stage)
{
    STKI_TRY(append(self, self->fitted->stages, *stage = json_object()));
    STKI_TRY(set(self, *stage, STKI_KEY_STAGE, json_string(name)));
    return set(self, *stage, "field", json_string(field->field->name));
}

static stk_status add_names(stki_learner *self, json_t *stage, const stki_surveyed *field)
{
    const char *const *names = names_of(self, field);
    for (int64_t column = 0; names && column < field->count; column++) {
        names = stki_utf8_is_valid(stki_span_of(names[column])) ? names : NULL;
    }
    json_t *list = NULL;
    STKI_TRY(names ? add_list(self, stage, "columns", &list) : STK_OK);
    for (int64_t column = 0; names && column < field->count; column++) {
        STKI_TRY(append(self, list, json_string(names[column])));
    }
    return STK_OK;
}

/* ---- Numbers ---- */

static stk_status check_column(stki_learner *self, const stki_surveyed *field, int64_t index)
{
    const stki_moments *column = &field->moments[index];
    /* Filling adds less than the count times what there is. */
    if (!isfinite(column->squares * (double)self->rows)) {
        return stki_fail(&self->failure, STK_E_DATA,
                         "%s has numbers as large as %g, whose variance is beyond f64",
                         title_of(self, field, index).text, column->largest_magnitude);
    }
    if (column->infinities > 0) {
        STKI_TRY(WARN(self, "%s has infinities, which count as missing: %" PRId64,
                      title_of(self, field, index).text, column->infinities));
    }
    if (column->count == 0) {
        return WARN(self, "%s has no values, and is 0 from now on",
                    title_of(self, field, index).text);
    }
    double step = field->field->dtype == STK_F32 ? fabs(column->mean) * FLT_EPSILON : 0;
    if (column->squares > 0 &&
        sqrt(column->squares / (double)column->count) < FEWEST_STEPS * step) {
        return WARN(self, "%s varies so little around %g that f32 has lost most of it; use f64",
                    title_of(self, field, index).text, column->mean);
    }
    return STK_OK;
}

static int compare_numbers(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double median_of(stki_moments *column)
{
    qsort(column->values, (size_t)column->count, sizeof(double), compare_numbers);
    double lower = column->values[(column->count - 1) / 2];
    return lower + (column->values[column->count / 2] - lower) / 2;
}

/* Makes the moments those of the column once `value` is in its gaps. */
static void fill_gaps(stki_moments *column, int64_t rows, double value)
{
    double share = (double)(rows - column->count) / (double)rows;
    double step = value - column->mean;
    column->squares += step * step * share * (double)column->count;
    column->mean += step * share;
    column->count = rows;
}

static stk_status learn_fill(stki_learner *self, stki_surveyed *field)
{
    json_t *stage;
    json_t *values;
    STKI_TRY(add_stage(self, "fill_missing", field, &stage));
    STKI_TRY(add_list(self, stage, "values", &values));
    int64_t missing = 0;
    for (stki_moments *column = field->moments; column < field->moments + field->count; column++) {
        double value = column->values ? median_of(column) : column->mean;
        STKI_TRY(append(self, values, json_real(value)));
        missing += self->rows - column->count;
        if (column->count > 0) {
            fill_gaps(column, self->rows, value);
        }
    }
    STKI_TRY(add_names(self, stage, field));
    return missing == 0 ? STK_OK
                        : NOTE(self, "missing numbers that get their column's %s: %" PRId64,
                               field->keeps_values ? "median" : "mean", missing);
}

/* As in scikit-learn, a constant is only shifted, and a column with no values tells nothing. */
static double deviation_of(const stki_moments *column)
{
    double deviation = column->count > 0 ? sqrt(column->squares / (double)column->count) : 0;
    return column->count > 0 && deviation == 0 ? 1 : deviation;
}

static stk_status learn_scales(stki_learner *self, const stki_surveyed *field, json_t **stage)
{
    json_t *means;
    json_t *deviations;
    STKI_TRY(add_stage(self, "standardize", field, stage));
    STKI_TRY(add_list(self, *stage, "mean", &means));
    STKI_TRY(add_list(self, *stage, "stddev", &deviations));
    int64_t constants = 0;
    int64_t first = 0;
    for (int64_t index = 0; index < field->count; index++) {
        const stki_moments *column = &field->moments[index];
        STKI_TRY(append(self, means, json_real(column->mean)));
        STKI_TRY(append(self, deviations, json_real(deviation_of(column))));
        if (column->count > 0 && column->squares == 0 && constants++ == 0) {
            first = index;
        }
    }
    return constants == 0
               ? STK_OK
               : NOTE(self, "constants that are shifted but not scaled, such as %s: %" PRId64,
                      title_of(self, field, first).text, constants);
}

/* Dividing by the deviation would make a rare feature enormous. */
static stk_status learn_sparse(stki_learner *self, const stki_surveyed *field)
{
    json_t *stage;
    json_t *scales;
    STKI_TRY(add_stage(self, "standardize", field, &stage));
    STKI_TRY(set(self, stage, "indices", json_string(field->indices)));
    STKI_TRY(add_list(self, stage, "stddev", &scales));
    for (int64_t index = 0; index < field->count; index++) {
        double largest = field->moments[index].largest_magnitude;
        STKI_TRY(append(self, scales, json_real(largest > 0 ? largest : 1)));
    }
    return NOTE(self, "the rows stay sparse: each column is only divided by its largest magnitude");
}

stk_status stki_learn_numbers(stki_learner *self, stki_surveyed *numbers)
{
    if (numbers->indices) {
        return learn_sparse(self, numbers);
    }
    for (int64_t index = 0; index < numbers->count; index++) {
        STKI_TRY(check_column(self, numbers, index));
    }
    bool fills = self->opts.steps & STK_FIT_FILL_MISSING;
    STKI_TRY(fills ? learn_fill(self, numbers) : STK_OK);
    if (!(self->opts.steps & STK_FIT_STANDARDIZE)) {
        return STK_OK;
    }
    json_t *stage;
    STKI_TRY(learn_scales(self, numbers, &stage));
    return fills ? STK_OK : add_names(self, stage, numbers);
}

stk_status stki_learn_target(stki_learner *self, const stki_surveyed *target)
{
    for (int64_t index = 0; index < target->count; index++) {
        int64_t missing = self->rows - target->moments[index].count;
        if (missing > 0) {
            return stki_fail(&self->failure, STK_E_DATA,
                             "%s is the target, but is NaN or infinite in %" PRId64 " samples",
                             title_of(self, target, index).text, missing);
        }
        STKI_TRY(check_column(self, target, index));
    }
    json_t *stage;
    STKI_TRY(learn_scales(self, target, &stage));
    return set(self, stage, "if_present", json_true());
}

/* ---- Categories ---- */

typedef struct category {
    const char *name;
    int64_t count;
} category;

/* By bytes, with the missing value last, which is scikit-learn's order. */
static int compare_names(const void *left_category, const void *right_category)
{
    const char *left = ((const category *)left_category)->name;
    const char *right = ((const category *)right_category)->name;
    return *left && *right ? strcmp(left, right) : !*left - !*right;
}

static int compare_counts(const void *left, const void *right)
{
    int64_t lead = ((const category *)left)->count - ((const category *)right)->count;
    return lead > 0 ? -1 : lead < 0 ? 1 : compare_names(left, right);
}

/* How many of a column's categories are kept. */
static stk_status choose_count(stki_learner *self, const stki_tally *tally, const char *title,
                               int32_t *kept)
{
    const int32_t most = self->opts.max_categories ? self->opts.max_categories : DEFAULT_CATEGORIES;
    const int32_t missing = stki_string_table_find(&tally->categories, stki_span_of(""));
    const int32_t distinct = tally->categories.count - (missing >= 0);
    const int64_t filled = self->rows - (missing >= 0 ? tally->counts[missing] : 0);
    bool seldom_recur = (distinct > FEW_CATEGORIES && distinct > filled / 2) ||
                        tally->categories.count == STKI_MOST_TALLIED;
    if (seldom_recur && !self->opts.max_categories) {
        *kept = 0;
        return WARN(self,
                    "%s is left out, as its values seldom recur: %d differ among %" PRId64
                    "; to encode it anyway, pass --max-categories",
                    title, distinct, filled);
    }
    *kept = (int32_t)stki_min(tally->categories.count, most);
    return *kept == tally->categories.count
               ? NOTE(self, "categories in %s%s: %d", title,
                      missing >= 0 ? ", with one for a missing value" : "", *kept)
               : WARN(self,
                      "%s has %d categories, and all but the commonest %d count as unseen; to keep "
                      "more, pass --max-categories",
                      title, tally->categories.count, most);
}

/* Case may well be what tells them apart, as in genotypes, so they are not joined. */
static stk_status doubt_spelling(stki_learner *self, const category *kept, int32_t count,
                                 const char *title)
{
    stki_string_table keys = {0};
    const char **first = calloc((size_t)count, sizeof *first);
    stk_status status = first ? STK_OK : stki_fail_memory(&self->failure);
    for (int32_t at = 0; at < count && status == STK_OK; at++) {
        int32_t key;
        const stki_span name = stki_span_of(kept[at].name);
        status = stki_spelling_key(&keys, name, &key, &self->failure);
        if (status != STK_OK || key < 0) {
            continue;
        }
        if (first[key]) {
            status =
                WARN(self, "%s has \"%s\" and \"%s\", which are taken as two categories", title,
                     stki_excerpt_of(stki_span_of(first[key])).text, stki_excerpt_of(name).text);
            break;
        }
        first[key] = kept[at].name;
    }
    stki_string_table_free(&keys);
    free(first);
    return status;
}

static stk_status list_commonest(stki_learner *self, const stki_tally *tally, int32_t kept,
                                 const char *title, json_t *list)
{
    const int32_t count = tally->categories.count;
    category *all = malloc((size_t)count * sizeof *all);
    if (!all) {
        return stki_fail_memory(&self->failure);
    }
    for (int32_t id = 0; id < count; id++) {
        all[id] = (category){stki_string_table_at(&tally->categories, id).data, tally->counts[id]};
    }
    qsort(all, (size_t)count, sizeof *all, compare_counts);
    qsort(all, (size_t)kept, sizeof *all, compare_names);
    stk_status status = doubt_spelling(self, all, kept, title);
    for (int32_t at = 0; at < kept && status == STK_OK; at++) {
        status = append(self, list, json_string(all[at].name));
    }
    free(all);
    return status;
}

stk_status stki_learn_categories(stki_learner *self, const stki_surveyed *categories)
{
    json_t *stage;
    json_t *list;
    json_t *counts;
    STKI_TRY(add_stage(self, "one_hot", categories, &stage));
    STKI_TRY(add_list(self, stage, "categories", &list));
    STKI_TRY(add_list(self, stage, "counts", &counts));
    STKI_TRY(set(self, stage, "into", json_string(self->opts.field)));
    for (int64_t column = 0; column < categories->count; column++) {
        const stki_tally *tally = &categories->tallies[column];
        const column_title title = title_of(self, categories, column);
        int32_t kept;
        STKI_TRY(choose_count(self, tally, title.text, &kept));
        if ((self->width += kept) > STKI_MOST_FITTED_COLUMNS) {
            return stki_fail(
                &self->failure, STK_E_UNSUPPORTED,
                "the categories come to over %d columns; pass a lower --max-categories",
                STKI_MOST_FITTED_COLUMNS);
        }
        STKI_TRY(kept > 0 ? list_commonest(self, tally, kept, title.text, list) : STK_OK);
        STKI_TRY(append(self, counts, json_integer(kept)));
    }
    if (self->width == 0) {
        return stki_fail(&self->failure, STK_E_DATA,
                         "there are no numbers, and the values of field \"%s\" seldom recur; to "
                         "encode them anyway, pass --max-categories",
                         categories->field->name);
    }
    return add_names(self, stage, categories);
}
