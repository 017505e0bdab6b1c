#include "pipeline/stages/fitted/survey.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <stoker/iter.h>
#include <stoker/pad.h>

#include "lib/base/grow.h"
#include "pipeline/chain/schema.h"
#include "pipeline/stages/each_batch.h"

enum {
    NUMBERS_IN_BATCH = 1 << 16,
    MOST_ROWS_IN_BATCH = 256
};

/* One sample's value of a field. */
typedef struct sample_value {
    const char *data;
    int64_t count;
    int64_t record;
} sample_value;

/* Welford's update, which a large mean does not disturb. */
static stk_status add_number(stki_moments *column, double value, bool keeps_it,
                             stki_failure *failure)
{
    if (!isfinite(value)) {
        column->infinities += !isnan(value);
        return STK_OK;
    }
    if (keeps_it) {
        if (!STKI_RESERVE(column->values, column->capacity, column->count + 1)) {
            return stki_fail_memory(failure);
        }
        column->values[column->count] = value;
    }
    double step = value - column->mean;
    column->mean += step / (double)++column->count;
    column->squares += step * (value - column->mean);
    if (fabs(value) > column->largest_magnitude) {
        column->largest_magnitude = fabs(value);
    }
    return STK_OK;
}

static stk_status add_numbers(stki_surveyed *self, sample_value row, const int32_t *indices,
                              stki_failure *failure)
{
    for (int64_t at = 0; at < row.count; at++) {
        int64_t column = indices ? indices[at] : at;
        if (column < 0 || column >= self->count) {
            return stki_fail(failure, STK_E_DATA,
                             "record %" PRId64 " has the index %" PRId64 ", but there are %" PRId64
                             " columns",
                             row.record, column, self->count);
        }
        STKI_TRY(add_number(&self->moments[column],
                            stki_column_value(row.data, at, self->field->dtype), self->keeps_values,
                            failure));
    }
    return STK_OK;
}

static stk_status add_category(stki_tally *tally, stki_span cell, int64_t record,
                               stki_failure *failure)
{
    if (!STKI_RESERVE(tally->counts, tally->capacity, (size_t)tally->categories.count + 1) ||
        !tally->counts) {
        return stki_fail_memory(failure);
    }
    int32_t id = stki_string_table_find(&tally->categories, cell);
    if (id >= 0) {
        tally->counts[id]++;
        return STK_OK;
    }
    if (tally->categories.count == STKI_MOST_TALLIED) {
        return STK_OK;
    }
    if (!stki_utf8_is_valid(cell)) {
        return stki_fail(failure, STK_E_DATA, "a category of record %" PRId64 " is not UTF-8",
                         record);
    }
    tally->counts[tally->categories.count] = 1;
    return stki_string_table_add(&tally->categories, cell, &id, failure);
}

static stk_status start_tallies(stki_surveyed *self, stki_cells cells, stki_failure *failure)
{
    for (stki_span cell; stki_cells_next(&cells, &cell);) {
        self->count++;
    }
    self->tallies = calloc((size_t)self->count + 1, sizeof *self->tallies);
    return self->tallies ? STK_OK : stki_fail_memory(failure);
}

static stk_status add_categories(stki_surveyed *self, sample_value row, stki_failure *failure)
{
    stki_cells cells = stki_cells_of(self->field, row.data,
                                     (size_t)row.count * stk_dtype_size(self->field->dtype));
    STKI_TRY(self->tallies ? STK_OK : start_tallies(self, cells, failure));
    int64_t column = 0;
    for (stki_span cell; stki_cells_next(&cells, &cell); column++) {
        if (column < self->count) {
            STKI_TRY(add_category(&self->tallies[column], cell, row.record, failure));
        }
    }
    return column == self->count ? STK_OK
                                 : stki_fail(failure, STK_E_DATA,
                                             "field \"%s\" has %" PRId64 " cells in record %" PRId64
                                             ", but %" PRId64 " in the first",
                                             self->field->name, column, row.record, self->count);
}

typedef struct offsets_name {
    char text[sizeof "offsets of field -2147483648"];
} offsets_name;

static offsets_name offsets_of(int32_t field)
{
    offsets_name name;
    snprintf(name.text, sizeof name.text, "offsets of field %d", field);
    return name;
}

static stk_status add_field(stki_survey *survey, int32_t index, const stk_batch *batch,
                            stki_failure *failure)
{
    stki_surveyed *self = &survey->fields[index];
    const stk_tensor *tensor = stk_batch_field(batch, self->field->name);
    const stk_tensor *offsets = stk_batch_field(batch, offsets_of(index).text);
    const int64_t *starts = offsets ? offsets->data : NULL;
    const int64_t *records = stk_batch_field(batch, STKI_INDEX_FIELD)->data;
    const int32_t *indices = self->indices ? stk_batch_field(batch, self->indices)->data : NULL;
    const int64_t size = (int64_t)stk_dtype_size(tensor->dtype);
    const int64_t width = (int64_t)tensor->bytes / size / stk_batch_rows(batch);
    for (int64_t row = 0; row < stk_batch_valid_rows(batch); row++) {
        int64_t start = starts ? starts[row] : row * width;
        const sample_value value = {tensor->bytes ? (const char *)tensor->data + start * size : "",
                                    starts ? starts[row + 1] - start : width, records[row]};
        STKI_TRY(self->has_categories
                     ? add_categories(self, value, failure)
                     : add_numbers(self, value, indices ? indices + start : NULL, failure));
    }
    return STK_OK;
}

typedef struct survey_job {
    stki_survey *survey;
    stki_failure *failure;
} survey_job;

static stk_status add_batch(void *user, const stk_batch *batch)
{
    const survey_job *job = user;
    stki_survey *survey = job->survey;
    for (int32_t index = 0; index < survey->field_count; index++) {
        STKI_TRY(add_field(survey, index, batch, job->failure));
    }
    survey->rows += stk_batch_valid_rows(batch);
    return STK_OK;
}

/* `names` has room for those of all the fields, with their indices. */
static stk_dataset *batch_fields(const stki_survey *survey, stk_dataset *dataset,
                                 const char **names)
{
    int64_t numbers = 1;
    const char **name = names;
    for (const stki_surveyed *each = survey->fields; each < survey->fields + survey->field_count;
         each++) {
        *name++ = each->field->name;
        *name = each->indices;
        name += each->indices != NULL;
        numbers += each->indices ? 0 : each->count;
    }
    dataset = stk_ds_select(stk_ds_ref(dataset), names);
    for (int32_t index = 0; index < survey->field_count; index++) {
        const stki_surveyed *each = &survey->fields[index];
        if (each->indices || !stki_field_is_fixed(each->field)) {
            dataset = stk_ds_ragged(dataset,
                                    (const char *const[]){each->field->name, each->indices, NULL},
                                    offsets_of(index).text, NULL);
        }
    }
    return stk_ds_batch(dataset, stki_clamp(NUMBERS_IN_BATCH / numbers, 1, MOST_ROWS_IN_BATCH),
                        STK_TAIL_KEEP, NULL);
}

static stk_status start_moments(stki_surveyed *self, stki_failure *failure)
{
    if (self->count > STKI_MOST_FITTED_COLUMNS) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "field \"%s\" has %" PRId64 " columns, and the limit is %d",
                         self->field->name, self->count, STKI_MOST_FITTED_COLUMNS);
    }
    self->moments = calloc((size_t)self->count + 1, sizeof *self->moments);
    return self->moments ? STK_OK : stki_fail_memory(failure);
}

static void keep_first_skipped(const stk_error *error, void *user)
{
    stk_error **first = user;
    *first = *first ? *first : stki_error_copy(error);
}

stk_status stki_survey_run(stki_survey *survey, stk_dataset *dataset, int32_t threads,
                           stki_failure *failure)
{
    for (int32_t index = 0; index < survey->field_count; index++) {
        stki_surveyed *each = &survey->fields[index];
        STKI_TRY(each->has_categories ? STK_OK : start_moments(each, failure));
    }
    const char **names = calloc((size_t)survey->field_count * 2 + 1, sizeof *names);
    if (!names) {
        return stki_fail_memory(failure);
    }
    dataset = batch_fields(survey, dataset, names);
    free(names);
    stk_error *skipped = NULL;
    const stk_iter_opts opts = {.struct_size = sizeof opts,
                                .threads = threads,
                                .on_bad_sample = keep_first_skipped,
                                .on_bad_sample_user = &skipped};
    stk_status status =
        stki_each_batch(dataset, &opts, add_batch, &(survey_job){survey, failure}, &survey->error);
    if (status == STK_OK && survey->rows == 0 && skipped) {
        status = stki_fail(failure, skipped->status == STK_E_NOMEM ? STK_E_NOMEM : STK_E_DATA,
                           "every sample is bad; the first: %s", skipped->message);
    }
    stk_error_free(skipped);
    return status;
}

static void free_columns(stki_surveyed *self)
{
    for (int64_t column = 0; self->moments && column < self->count; column++) {
        free(self->moments[column].values);
    }
    for (int64_t column = 0; self->tallies && column < self->count; column++) {
        stki_string_table_free(&self->tallies[column].categories);
        free(self->tallies[column].counts);
    }
    free(self->moments);
    free(self->tallies);
}

stk_status stki_survey_end(stki_survey *survey, stk_status status, const stki_failure *failure,
                           stk_error **error)
{
    for (int32_t index = 0; index < survey->field_count; index++) {
        free_columns(&survey->fields[index]);
    }
    return survey->error ? stki_error_pass_on(survey->error, error)
                         : stki_error_hand_over(status, failure, error);
}
