/* From the cells of a row to a record's content, field by field. */
#include <stdio.h>
#include <string.h>

#include "lib/base/element.h"
#include "lib/text/words.h"
#include "pipeline/sources/fields/convert.h"
#include "pipeline/sources/tables/text_formats.h"

void stki_text_job_root(const stki_text_job *job, int64_t file, char root[PATH_MAX])
{
    const char *path = job->paths[file];
    if (job->opts->root) {
        snprintf(root, PATH_MAX, "%s", job->opts->root);
    } else {
        snprintf(root, PATH_MAX, "%.*s", (int)(stki_path_name(path) - path), path);
    }
}

stk_status stki_text_job_check_root(const stki_text_job *job, stki_failure *failure)
{
    const char *root = job->opts->root;
    return root && *root && !stki_is_folder(root)
               ? stki_fail(failure, STK_E_INVALID, "the root %s is not a folder", root)
               : STK_OK;
}

/* Roots are absolute, so that the program may change its working folder. */
stk_status stki_text_job_add_roots(stki_text_job *job, stki_failure *failure)
{
    char folder[PATH_MAX];
    char root[PATH_MAX];
    stki_working_folder(folder);
    STKI_TRY(stki_text_job_check_root(job, failure));
    for (int64_t file = 0; file < job->path_count; file++) {
        stki_text_job_root(job, file, root);
        STKI_TRY(stki_texts_add(&job->records->roots, failure, "%s%s%s",
                                stki_path_is_absolute(root) ? "" : folder, root,
                                stki_path_separator(root)));
    }
    return STK_OK;
}

stk_status stki_text_job_name_columns(stki_text_job *job, const stki_places *places,
                                      stki_texts *names, stki_failure *failure)
{
    for (size_t at = 0; job->sheet.header_line > 0 && at < places->count; at++) {
        stki_span name = job->sheet.columns[places->items[at]].name;
        bool is_vector = stki_places_is_vector(places, places->items[at]);
        for (size_t left = is_vector ? places->vector_length : 1; left > 0; left--) {
            STKI_TRY(stki_texts_add(names, failure, "%.*s", (int)name.size,
                                    name.size > 0 ? name.data : ""));
        }
    }
    return STK_OK;
}

static size_t count_numbers(stki_span cell)
{
    size_t count = 0;
    while (stki_cell_take_item(&cell).size > 0) {
        count++;
    }
    return count;
}

stk_status stki_places_take_vector(stki_places *places, stki_sheet *sheet, size_t column,
                                   size_t fewest, stki_failure *failure)
{
    /* Boyer and Moore's vote, so that a damaged first row does not spoil all the others. */
    size_t length = 0;
    int64_t lead = 0;
    stk_status status = STK_OK;
    stki_sheet_rewind(sheet);
    for (int32_t row = 0; row < STKI_SAMPLE_ROWS && status == STK_OK; row++) {
        status = stki_sheet_next(sheet, failure);
        if (status == STK_OK && sheet->rows.count >= sheet->width) {
            size_t count = count_numbers(sheet->rows.cells[column]);
            length = lead == 0 ? count : length;
            lead += count == length ? 1 : -1;
        }
    }
    if (length >= fewest) {
        places->vector_column = column;
        places->vector_length = length;
    }
    return status == STK_END ? STK_OK : status;
}

static stk_status refuse_cell(const stki_sheet *sheet, size_t column, const char *problem,
                              stki_failure *failure)
{
    stki_span cell = sheet->rows.cells[column];
    stki_column_title title = stki_sheet_title(sheet, (int64_t)column);
    return cell.size == 0 ? stki_fail(failure, STK_E_DATA, "%s is empty", title.text)
                          : stki_fail(failure, STK_E_DATA, "\"%s\" in %s %s",
                                      stki_excerpt_of(cell).text, title.text, problem);
}

static stk_status parse_vector(const stki_sheet *sheet, const stki_places *places, stk_dtype dtype,
                               void *numbers, size_t first, stki_failure *failure)
{
    stki_span rest = sheet->rows.cells[places->vector_column];
    size_t count = 0;
    for (stki_span item; (item = stki_cell_take_item(&rest)).size > 0; count++) {
        const char *problem =
            count < places->vector_length
                ? stki_number_from_text(item, STKI_PLAIN_NUMBERS, dtype, numbers, first + count)
                : NULL;
        if (problem) {
            return stki_fail(failure, STK_E_DATA, "\"%s\" in %s %s", stki_excerpt_of(item).text,
                             stki_sheet_title(sheet, (int64_t)places->vector_column).text, problem);
        }
    }
    return count == places->vector_length
               ? STK_OK
               : stki_fail(failure, STK_E_DATA, "%s holds %zu numbers, but %zu in most rows",
                           stki_sheet_title(sheet, (int64_t)places->vector_column).text, count,
                           places->vector_length);
}

/* The quick way for a sound row. False if it needs a closer look. */
static bool parse_floats(const stki_sheet *sheet, const stki_places *places, float *numbers)
{
    const bool is_padded = stki_rows_are_padded(&sheet->rows);
    const bool has_points = sheet->style.decimal_mark == '.';
    for (size_t at = 0; at < places->count; at++) {
        stki_span cell = sheet->rows.cells[places->items[at]];
        double value;
        if (is_padded && stki_word_number(cell, has_points, &value)) {
            numbers[at] = (float)value;
        } else if (stki_number_parse_f32(cell, sheet->style, &numbers[at])) {
            return false;
        }
    }
    return true;
}

static bool parse_double(const stki_sheet *sheet, stki_span cell, double *value)
{
    return (stki_rows_are_padded(&sheet->rows) &&
            stki_word_number(cell, sheet->style.decimal_mark == '.', value)) ||
           (stki_number_parse(cell, sheet->style, value) && isfinite(*value));
}

static stk_status keep_number(stki_text_job *job, const stk_field *field, size_t column,
                              void *numbers, size_t index, stki_failure *failure)
{
    const stki_sheet *sheet = &job->sheet;
    stki_span cell = sheet->rows.cells[column];
    if (field->dtype == STK_F64 && parse_double(sheet, cell, (double *)numbers + index)) {
        return STK_OK;
    }
    cell = sheet->rows.keeps_quoted_space ? stki_span_trim(cell) : cell;
    const char *problem = stki_number_from_text(cell, sheet->style, field->dtype, numbers, index);
    if (!problem) {
        return STK_OK;
    }
    /* A number that is ambiguous or too large is not missing. */
    if (!job->opts->raw_cells || !stki_field_may_be_missing(field) || stki_cell_is_number(cell)) {
        return refuse_cell(sheet, column, problem, failure);
    }
    double value;
    STKI_TRY(stki_raw_non_number(job, column, cell, &value, failure));
    stki_element_store(numbers, index, field->dtype, value);
    return STK_OK;
}

static stk_status keep_numbers(stki_text_job *job, const stk_field *field,
                               const stki_places *places, stki_failure *failure)
{
    const stki_sheet *sheet = &job->sheet;
    const stk_dtype dtype = field->dtype;
    size_t size = stk_dtype_size(dtype);
    void *numbers;
    STKI_TRY(stki_records_content(job->records, stki_places_length(places) * size, size, &numbers,
                                  failure));
    if (dtype == STK_F32 && places->vector_length == 0 && parse_floats(sheet, places, numbers)) {
        return STK_OK;
    }
    for (size_t at = 0, next = 0; at < places->count; at++) {
        size_t column = places->items[at];
        /* Were the column named twice, only the first would have room. */
        if (places->vector_length > 0 && column == places->vector_column && next == at) {
            STKI_TRY(parse_vector(sheet, places, dtype, numbers, next, failure));
            next += places->vector_length;
            continue;
        }
        STKI_TRY(keep_number(job, field, column, numbers, next++, failure));
    }
    return STK_OK;
}

static stk_status keep_classes(stki_text_job *job, int32_t index, size_t column,
                               stki_failure *failure)
{
    stki_records *records = job->records;
    stki_span cell = stki_span_trim(job->sheet.rows.cells[column]);
    const stki_source_field *field = &records->fields.items[index];
    if (stki_is_missing_value(cell) && (cell.size > 0 || field->type == STKI_TYPE_CLASS)) {
        return refuse_cell(&job->sheet, column, "is a missing value", failure);
    }
    const stki_stored value = stki_stored_string(&cell);
    char names[STKI_NAMES_SIZE];
    STKI_TRY(stki_check_utf8(&job->records->fields, cell, failure));
    STKI_TRY(stki_field_spell(field, &value, names, failure));
    STKI_TRY(stki_labels_add_lines(records->labels, names, failure));
    return stki_records_part(records, index, stki_span_of(names), failure);
}

static stk_status keep_field(stki_text_job *job, int32_t index, stki_failure *failure)
{
    const stki_source_field *field = &job->records->fields.items[index];
    stki_places *places = &job->places[index];
    if (field->type == STKI_TYPE_NUMBERS) {
        return keep_numbers(job, &field->output, places, failure);
    }
    if (job->words.count > 0) {
        return stki_raw_keep_words(job, failure);
    }
    if (stki_field_has_classes(field)) {
        return keep_classes(job, index, *places->items, failure);
    }
    stki_span cell = job->sheet.rows.cells[*places->items];
    stki_file_name name;
    if (stki_field_is_file(field)) {
        stki_naming *naming = field->type == STKI_TYPE_NPY ? NULL : &places->naming;
        STKI_TRY(stki_file_name_of(cell, job->root, naming, &name, failure));
        cell = (stki_span){name.text, name.size};
    } else if (field->type == STKI_TYPE_TEXT) {
        STKI_TRY(stki_check_utf8(&job->records->fields, cell, failure));
    }
    return stki_records_part(job->records, index, cell, failure);
}

stk_status stki_text_job_keep_cells(stki_text_job *job, stki_failure *failure)
{
    stki_sheet *sheet = &job->sheet;
    const stki_field_list *fields = &job->records->fields;
    STKI_TRY(stki_sheet_check_row(sheet, job->ends_with_text, failure));
    if (sheet->has_leading_labels && job->ends_with_text &&
        stki_span_starts_with(sheet->rows.cells[1], STKI_LABEL_PREFIX)) {
        return stki_fail(failure, STK_E_DATA, "it has several labels, and only one can be read");
    }
    for (int32_t index = 0; index < fields->count; index++) {
        if (index != fields->label && keep_field(job, index, failure) != STK_OK) {
            return stki_field_fail(fields, &fields->items[index], failure);
        }
    }
    return STK_OK;
}
