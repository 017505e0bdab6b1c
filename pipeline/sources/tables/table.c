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

/* Why the column is no feature, or NULL. One of "12 kg" or "$12" stays, and is reported. */
static const char *reason_to_leave_out(const stki_text_job *job, size_t place)
{
    const stki_column *column = &job->sheet.columns[place];
    if (column->filled == 0) {
        return "is empty";
    }
    if (stki_column_is_row_id(&job->sheet, (int64_t)place)) {
        return "identifies the rows";
    }
    if (stki_column_holds_dates(column)) {
        return "holds dates";
    }
    if (job->opts->raw_cells && !job->has_given_words) {
        return NULL;
    }
    if (column->numbers == 0 && stki_column_mostly(column, column->words)) {
        return "holds words";
    }
    if (stki_column_mostly(column, column->vectors)) {
        return stki_places_is_vector(job->places, place) ? NULL
                                                         : "holds several numbers in each cell";
    }
    bool has_codes = column->codes > column->numbers &&
                     stki_column_mostly(column, column->codes + column->words);
    return has_codes && !(job->opts->raw_cells && column->numbers > 0) ? "holds codes or dates"
                                                                       : NULL;
}

/* The first column that has a row of numbers in each cell gives them all. */
static stk_status take_vector(stki_text_job *job, size_t place, stki_failure *failure)
{
    const stki_column *column = &job->sheet.columns[place];
    return job->places->vector_length == 0 && stki_column_mostly(column, column->vectors)
               ? stki_places_take_vector(job->places, &job->sheet, place, SHORTEST_VECTOR, failure)
               : STK_OK;
}

/* Adds the column to `data`, or to `words` if those are to be guessed. */
static stk_status add_feature(stki_text_job *job, size_t place, stki_failure *failure)
{
    const stki_column *column = &job->sheet.columns[place];
    bool is_words = job->opts->raw_cells && !job->has_given_words && column->filled > 0 &&
                    !stki_column_mostly(column, column->numbers) &&
                    !stki_places_is_vector(job->places, place);
    return stki_places_add(is_words ? &job->words : job->places, place, failure);
}

static stk_status choose_features(stki_text_job *job, stki_failure *failure)
{
    const stki_sheet *sheet = &job->sheet;
    size_t left_out = 0;
    for (size_t place = 0; place < sheet->width; place++) {
        if ((int64_t)place == job->label_column ||
            (job->has_given_words && stki_places_have(&job->words, place))) {
            continue;
        }
        STKI_TRY(take_vector(job, place, failure));
        bool holds_keys = false;
        if (job->opts->raw_cells) {
            STKI_TRY(stki_column_holds_keys(&job->sheet, (int64_t)place, &holds_keys, failure));
        }
        const char *reason = holds_keys ? "identifies the rows" : reason_to_leave_out(job, place);
        if (!reason) {
            STKI_TRY(add_feature(job, place, failure));
        } else if (++left_out <= MOST_COLUMN_NOTES) {
            STKI_TRY(stki_records_note(job->records, failure, "%s %s, and is left out",
                                       stki_sheet_title(sheet, (int64_t)place).text, reason));
        }
    }
    return left_out > MOST_COLUMN_NOTES
               ? stki_records_note(job->records, failure, "columns left out in all: %zu", left_out)
               : STK_OK;
}

/* For those that the options name. The ones that hold words move there. */
static stk_status sort_features(stki_text_job *job, stki_failure *failure)
{
    const size_t count = job->places->count;
    job->places->count = 0;
    for (size_t at = 0; at < count; at++) {
        size_t place = job->places->items[at];
        if (!job->has_given_words || !stki_places_have(&job->words, place)) {
            STKI_TRY(take_vector(job, place, failure));
            STKI_TRY(add_feature(job, place, failure));
        }
    }
    return STK_OK;
}

static stk_status check_features(const stki_text_job *job, stki_failure *failure)
{
    const size_t label = (size_t)job->label_column;
    if (stki_places_have(job->places, label) || stki_places_have(&job->words, label)) {
        return stki_fail(failure, STK_E_INVALID, "%s cannot be both data and label",
                         stki_sheet_title(&job->sheet, job->label_column).text);
    }
    if (job->places->count + job->words.count == 0) {
        return stki_fail(failure, STK_E_DATA, "%s",
                         job->sheet.row_count == 0 ? "it has no rows of data"
                                                   : "no column but the label's holds numbers");
    }
    return STK_OK;
}

static stk_status add_fields(stki_text_job *job, stki_failure *failure)
{
    stki_records *records = job->records;
    STKI_TRY((job->has_given_features ? sort_features : choose_features)(job, failure));
    STKI_TRY(check_features(job, failure));
    if (job->places->count > 0) {
        stki_field_set_length(stki_fields_add(&records->fields, "data", NULL, STKI_TYPE_NUMBERS,
                                              job->opts->raw_cells ? STK_F64 : STK_F32),
                              (int64_t)stki_places_length(job->places));
    }
    if (job->words.count > 0) {
        stki_fields_add(&records->fields, STKI_WORDS_FIELD, NULL, STKI_TYPE_TEXT, 0);
    }
    STKI_TRY(stki_text_job_name_columns(job, job->places, &records->column_names, failure));
    STKI_TRY(stki_text_job_name_columns(job, &job->words, &records->word_names, failure));
    return job->has_given_words ? STK_OK : stki_raw_doubt_words(job, failure);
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
    STKI_TRY(job->file == 0 ? add_fields(job, failure) : STK_OK);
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
