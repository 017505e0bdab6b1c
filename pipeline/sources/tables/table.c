/* CSV, TSV and their kin: rows of numbers, perhaps with a label. */
#include <stdlib.h>

#include "pipeline/sources/tables/text_formats.h"

enum {
    MOST_COLUMN_NOTES = 16
};

static stk_status fits(stki_text_job *job, bool *result, stki_failure *failure)
{
    STKI_TRY(stki_text_job_sheet(job, failure));
    const stki_sheet *sheet = &job->sheet;
    *result = sheet->header_line > 0;
    for (size_t at = 0; at < sheet->width; at++) {
        *result |= stki_column_mostly(&sheet->columns[at], sheet->columns[at].numbers);
    }
    return STK_OK;
}

/* Why the column is no part of `data`, or NULL. One of "12 kg" or "$12" stays, and is reported. */
static const char *reason_to_leave_out(const stki_sheet *sheet, size_t place)
{
    const stki_column *column = &sheet->columns[place];
    if (column->filled == 0) {
        return "is empty";
    }
    if (stki_column_is_row_id(sheet, (int64_t)place)) {
        return "identifies the rows";
    }
    return column->numbers == 0 && stki_column_mostly(column, column->words) ? "holds words" : NULL;
}

static stk_status choose_features(stki_text_job *job, stki_failure *failure)
{
    const stki_sheet *sheet = &job->sheet;
    job->features = calloc(sheet->width, sizeof *job->features);
    if (!job->features) {
        return stki_fail_memory(failure);
    }
    size_t left_out = 0;
    for (size_t place = 0; place < sheet->width; place++) {
        if ((int64_t)place == job->label_column) {
            continue;
        }
        const char *reason = reason_to_leave_out(sheet, place);
        if (!reason) {
            job->features[job->feature_count++] = place;
        } else if (++left_out <= MOST_COLUMN_NOTES) {
            STKI_TRY(stki_records_note(job->records, failure, "%s %s, and is left out",
                                       stki_sheet_title(sheet, (int64_t)place).text, reason));
        }
    }
    if (job->feature_count == 0) {
        return stki_fail(failure, STK_E_DATA, "%s",
                         sheet->row_count == 0 ? "it has no rows of data"
                                               : "no column but the label's holds numbers");
    }
    return left_out > MOST_COLUMN_NOTES
               ? stki_records_note(job->records, failure, "columns left out in all: %zu", left_out)
               : STK_OK;
}

/* For those that the options name. */
static stk_status check_features(const stki_text_job *job, stki_failure *failure)
{
    for (size_t at = 0; at < job->feature_count; at++) {
        if ((int64_t)job->features[at] == job->label_column) {
            return stki_fail(failure, STK_E_INVALID, "%s cannot be both data and label",
                             stki_sheet_title(&job->sheet, job->label_column).text);
        }
    }
    return STK_OK;
}

static stk_status name_features(stki_text_job *job, stki_failure *failure)
{
    for (size_t at = 0; job->sheet.header_line > 0 && at < job->feature_count; at++) {
        stki_span name = job->sheet.columns[job->features[at]].name;
        STKI_TRY(stki_texts_add(&job->records->column_names, failure, "%.*s", (int)name.size,
                                name.size > 0 ? name.data : ""));
    }
    return STK_OK;
}

static stk_status parse_row(stki_text_job *job, stki_failure *failure)
{
    stki_sheet *sheet = &job->sheet;
    STKI_TRY(stki_sheet_check_row(sheet, false, failure));
    void *content;
    STKI_TRY(
        stki_records_content(job->records, job->feature_count * sizeof(float), &content, failure));
    float *values = content;
    for (size_t at = 0; at < job->feature_count; at++) {
        stki_span cell = sheet->rows.cells[job->features[at]];
        const char *problem = stki_number_parse_f32(cell, sheet->style, &values[at]);
        if (problem && stki_cell_truth(cell) >= 0) {
            values[at] = (float)stki_cell_truth(cell);
        } else if (problem) {
            stki_column_title title = stki_sheet_title(sheet, (int64_t)job->features[at]);
            return cell.size == 0 ? stki_fail(failure, STK_E_DATA, "%s is empty", title.text)
                                  : stki_fail(failure, STK_E_DATA, "\"%s\" in %s %s",
                                              stki_excerpt_of(cell).text, title.text, problem);
        }
    }
    return STK_OK;
}

static stk_status parse(stki_text_job *job, stki_failure *failure)
{
    STKI_TRY(stki_text_job_sheet(job, failure));
    if (job->sheet.width == 0) {
        return stki_fail(failure, STK_E_DATA,
                         "no separator (tab, semicolon, comma, bar or spaces) gives most rows the "
                         "same number of cells");
    }
    STKI_TRY(stki_text_job_adopt_sheet(job, failure));
    if (job->file == 0) {
        STKI_TRY(job->features ? check_features(job, failure) : choose_features(job, failure));
        STKI_TRY(name_features(job, failure));
    }
    return stki_text_job_read_rows(job, parse_row, failure);
}

static stk_status finish(stki_text_job *job, stk_dataset **dataset, stki_failure *failure)
{
    const stk_field data = {
        .struct_size = sizeof data,
        .name = "data",
        .shape = (const int64_t[]){(int64_t)job->feature_count},
        .ndim = 1,
        .dtype = STK_F32,
    };
    return stki_text_job_finish(job, "table", (const stk_field *const[]){&data, NULL}, dataset,
                                failure);
}

const stki_text_parser stki_table_parser = {&stki_format_table, fits, parse, finish};

const char *stk_ds_column_name(const stk_dataset *dataset, int64_t index)
{
    const stki_source *source = stki_ds_first_source(dataset);
    return source && index >= 0 && index < source->column_name_count ? source->column_names[index]
                                                                     : NULL;
}
