/* A sheet whose fields the user has named, so that no column is chosen here. */
#include <string.h>

#include "pipeline/sources/fields/convert.h"
#include "pipeline/sources/labels/class_map.h"
#include "pipeline/sources/tables/text_formats.h"

/* The header in which the keys count: that of the data whose fields these are. NULL for its own. */
static const char *const *known_names(const stki_text_job *job)
{
    const stk_files_opts *opts = job->opts;
    bool is_inherited = opts->like && opts->like->fields == opts->fields;
    return opts->column_names || !is_inherited ? opts->column_names : opts->like->column_names;
}

/* A table's own types are f32 and text. */
static stk_status choose_type(stki_text_job *job, stki_source_field *field,
                              const stki_places *places, stki_failure *failure)
{
    const stki_column *column = &job->sheet.columns[*places->items];
    bool is_numbers =
        places->count > 1 || stki_column_mostly(column, column->numbers + column->vectors);
    stki_field_set_type(&job->records->fields, field,
                        is_numbers ? STKI_TYPE_NUMBERS : STKI_TYPE_TEXT, is_numbers ? STK_F32 : 0);
    return stki_records_note(job->records, failure, "field \"%s\" has no type, and is read as %s",
                             field->output.name, is_numbers ? "f32" : "text");
}

static stk_status place_field(stki_text_job *job, int32_t index, stki_failure *failure)
{
    stki_field_list *fields = &job->records->fields;
    stki_source_field *field = &fields->items[index];
    stki_places *places = &job->places[index];
    if (stki_layout_find(job, known_names(job), field->key, places, failure) != STK_OK) {
        return failure->status == STK_E_INVALID ? stki_field_fail_key(field, failure)
                                                : failure->status;
    }
    if (field->type == STKI_TYPE_PACKED) {
        return stki_fail(failure, STK_E_INVALID, "field \"%s\": a cell holds text, and not %s",
                         field->output.name, field->packed_type);
    }
    STKI_TRY(field->type == STKI_TYPE_UNSET ? choose_type(job, field, places, failure) : STK_OK);
    int64_t column = (int64_t)*places->items;
    if (field->type == STKI_TYPE_NUMBERS) {
        const stki_column *first = &job->sheet.columns[column];
        if (places->count == 1 && stki_column_mostly(first, first->vectors)) {
            STKI_TRY(stki_places_take_vector(places, &job->sheet, (size_t)column, 2, failure));
        }
        if (stki_places_length(places) > 1 || field->has_any_shape) {
            stki_field_set_length(field, (int64_t)stki_places_length(places));
        }
        return strcmp(field->output.name, "data") == 0
                   ? stki_text_job_name_columns(job, places, &job->records->column_names, failure)
                   : STK_OK;
    }
    if (places->count > 1 && index != fields->label) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" has several columns, so it needs a type of numbers, such as "
                         "f32",
                         field->output.name);
    }
    job->label_column = index == fields->label ? column : job->label_column;
    /* A row that starts with '#' is then no comment. */
    job->sample_column = column == 0 && !stki_field_has_classes(field) ? 0 : job->sample_column;
    job->ends_with_text |= field->type == STKI_TYPE_TEXT && column + 1 == (int64_t)job->sheet.width;
    return STK_OK;
}

/* The name of each column of a one-hot label is a class; with no header, its place among them. */
static stk_status name_one_hot_classes(stki_text_job *job, const stki_places *places,
                                       stki_failure *failure)
{
    const char *const *known = job->sheet.header_line == 0 ? known_names(job) : NULL;
    for (size_t at = 0; at < places->count; at++) {
        size_t column = places->items[at];
        stki_span name = known ? stki_span_of(known[column]) : job->sheet.columns[column].name;
        STKI_TRY(name.size > 0 ? stki_texts_add(&job->one_hot_classes, failure, "%.*s",
                                                (int)name.size, name.data)
                               : stki_texts_add(&job->one_hot_classes, failure, "%zu", at));
    }
    job->records->labels_are_names = true;
    return STK_OK;
}

static stk_status start_labels(stki_text_job *job, stki_failure *failure)
{
    stki_records *records = job->records;
    const stk_classes *given = job->opts->classes;
    stk_classes *columns = NULL;
    if (records->has_labels && job->places[records->fields.label].count > 1) {
        STKI_TRY(name_one_hot_classes(job, &job->places[records->fields.label], failure));
        STKI_TRY(given ? STK_OK
                       : stki_classes_new(job->one_hot_classes.items, job->one_hot_classes.count,
                                          &columns, failure));
    }
    records->labels = stki_labels_new(columns ? columns : given, false);
    stk_classes_free(columns);
    return records->labels ? STK_OK : stki_fail_memory(failure);
}

static stk_status place_fields(stki_text_job *job, stki_failure *failure)
{
    stki_records *records = job->records;
    for (int32_t index = 0; index < records->fields.count; index++) {
        STKI_TRY(place_field(job, index, failure));
    }
    records->has_labels = records->fields.label != STKI_NO_FIELD;
    records->may_start_with_header = job->sheet.header_line == 0;
    return stki_fields_have_classes(&records->fields) ? start_labels(job, failure) : STK_OK;
}

static stk_status observe_file(stki_text_job *job, stki_source_field *field, stki_span cell,
                               stki_failure *failure)
{
    stki_file_name name;
    STKI_TRY(stki_file_name_of(cell, job->root, NULL, &name, failure));
    return stki_named_file_observe(&job->records->fields, field, job->records->roots.items[0],
                                   (stki_span){name.text, name.size}, failure);
}

/* The first .npy files that a column names give its type and shape. */
static stk_status observe_arrays(stki_text_job *job, int32_t index, stki_failure *failure)
{
    stki_source_field *field = &job->records->fields.items[index];
    stki_sheet *sheet = &job->sheet;
    stki_failure cause = {.status = STK_E_DATA, .cause = "there are no rows"};
    stki_sheet_rewind(sheet);
    for (int32_t row = 0; row < STKI_OBSERVED_VALUES && (cause.status == STK_E_DATA) &&
                          stki_sheet_next(sheet, &cause) == STK_OK;
         row++) {
        if (stki_sheet_check_row(sheet, job->ends_with_text, &cause) == STK_OK) {
            (void)observe_file(job, field, sheet->rows.cells[*job->places[index].items], &cause);
        }
    }
    *failure = cause;
    return field->observed > 0 && cause.status == STK_E_DATA
               ? STK_OK
               : stki_field_fail(&job->records->fields, field, failure);
}

static stk_status start(stki_text_job *job, stki_failure *failure)
{
    const stki_field_list *fields = &job->records->fields;
    STKI_TRY(place_fields(job, failure));
    /* Lines of prose that all have one comma look the same. */
    if (job->sheet.header_line == 0 && job->sheet.width > 1 && !job->ends_with_text &&
        stki_fields_have(fields, STKI_TYPE_TEXT)) {
        STKI_TRY(stki_records_note(job->records, failure, "each line is split into %zu columns",
                                   job->sheet.width));
    }
    STKI_TRY(stki_fields_name_files(fields) ? stki_text_job_add_roots(job, failure) : STK_OK);
    for (int32_t index = 0; index < fields->count; index++) {
        if (fields->items[index].type == STKI_TYPE_NPY) {
            STKI_TRY(observe_arrays(job, index, failure));
        }
    }
    return STK_OK;
}

static stk_status parse(stki_text_job *job, stki_failure *failure)
{
    job->own_opts.column_names = known_names(job);
    STKI_TRY(stki_text_job_sheet(job, failure));
    STKI_TRY(stki_text_job_adopt_sheet(job, failure));
    STKI_TRY(job->file == 0 ? start(job, failure) : STK_OK);
    job->sheet.rows.keeps_quoted_space = true;
    return stki_text_job_read_rows(job, stki_text_job_keep_cells, failure);
}

/* The three formats read alike here. The name tells programs which recipe suits. */
static stk_status finish(stki_text_job *job, stk_dataset **dataset, stki_failure *failure)
{
    const stki_field_list *fields = &job->records->fields;
    const char *format = stki_fields_have(fields, STKI_TYPE_TEXT) ? "text" : "table";
    return stki_text_job_finish(job, stki_fields_name_files(fields) ? "list" : format, dataset,
                                failure);
}

static const stki_format named_format = {
    .name = "table",
    .options =
        STKI_OPTION_CLASSES | STKI_OPTION_LABEL_COLUMN | STKI_OPTION_ROOT | STKI_OPTION_FIELDS,
};

const stki_text_parser stki_named_parser = {&named_format, NULL, parse, finish};
