/* CSV, TSV and their kin: rows of numbers, perhaps with a label. */
#include "pipeline/sources/tables/text_formats.h"

enum {
    MOST_COLUMN_NOTES = 16,
    /* A cell with fewer numbers may be a telephone number or a date. */
    SHORTEST_VECTOR = 8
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
static const char *reason_to_leave_out(const stki_sheet *sheet, const stki_places *places,
                                       size_t place)
{
    const stki_column *column = &sheet->columns[place];
    if (column->filled == 0) {
        return "is empty";
    }
    if (stki_column_is_row_id(sheet, (int64_t)place)) {
        return "identifies the rows";
    }
    if (column->numbers == 0 && stki_column_mostly(column, column->words)) {
        return "holds words";
    }
    if (stki_column_mostly(column, column->vectors)) {
        bool is_taken = places->vector_length > 0 && places->vector_column == place;
        return is_taken ? NULL : "holds several numbers in each cell";
    }
    bool has_codes = column->codes > column->numbers &&
                     stki_column_mostly(column, column->codes + column->words);
    return has_codes ? "holds codes or dates" : NULL;
}

/* The first column that has a row of numbers in each cell gives them all. */
static stk_status take_vector(stki_text_job *job, size_t place, stki_failure *failure)
{
    const stki_column *column = &job->sheet.columns[place];
    return job->places->vector_length == 0 && stki_column_mostly(column, column->vectors)
               ? stki_places_take_vector(job->places, &job->sheet, place, SHORTEST_VECTOR, failure)
               : STK_OK;
}

static stk_status choose_features(stki_text_job *job, stki_failure *failure)
{
    const stki_sheet *sheet = &job->sheet;
    size_t left_out = 0;
    for (size_t place = 0; place < sheet->width; place++) {
        if ((int64_t)place == job->label_column) {
            continue;
        }
        STKI_TRY(take_vector(job, place, failure));
        const char *reason = reason_to_leave_out(sheet, job->places, place);
        if (!reason) {
            STKI_TRY(stki_places_add(job->places, place, failure));
        } else if (++left_out <= MOST_COLUMN_NOTES) {
            STKI_TRY(stki_records_note(job->records, failure, "%s %s, and is left out",
                                       stki_sheet_title(sheet, (int64_t)place).text, reason));
        }
    }
    if (job->places->count == 0) {
        return stki_fail(failure, STK_E_DATA, "%s",
                         sheet->row_count == 0 ? "it has no rows of data"
                                               : "no column but the label's holds numbers");
    }
    return left_out > MOST_COLUMN_NOTES
               ? stki_records_note(job->records, failure, "columns left out in all: %zu", left_out)
               : STK_OK;
}

/* For those that the options name. */
static stk_status check_features(stki_text_job *job, stki_failure *failure)
{
    for (size_t at = 0; at < job->places->count; at++) {
        if ((int64_t)job->places->items[at] == job->label_column) {
            return stki_fail(failure, STK_E_INVALID, "%s cannot be both data and label",
                             stki_sheet_title(&job->sheet, job->label_column).text);
        }
        STKI_TRY(take_vector(job, job->places->items[at], failure));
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
        STKI_TRY(job->places->count ? check_features(job, failure) : choose_features(job, failure));
        STKI_TRY(stki_text_job_name_columns(job, job->places, failure));
        stki_field_set_length(
            stki_fields_add(&job->records->fields, "data", NULL, STKI_TYPE_NUMBERS, STK_F32),
            (int64_t)stki_places_length(job->places));
    }
    return stki_text_job_read_rows(job, stki_text_job_keep_cells, failure);
}

static stk_status finish(stki_text_job *job, stk_dataset **dataset, stki_failure *failure)
{
    return stki_text_job_finish(job, "table", dataset, failure);
}

const stki_text_parser stki_table_parser = {&stki_format_table, fits, parse, finish};

const char *stk_ds_column_name(const stk_dataset *dataset, int64_t index)
{
    const stki_source *source = stki_ds_first_source(dataset);
    return source && index >= 0 && index < source->column_name_count ? source->column_names[index]
                                                                     : NULL;
}
