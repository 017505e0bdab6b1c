/* Texts in files: a column of a sheet, or one on each line, with a file for each class. */
#include <string.h>

#include "lib/storage/folder.h"
#include "pipeline/sources/common/settled.h"
#include "pipeline/sources/fields/convert.h"
#include "pipeline/sources/tables/text_formats.h"

#define NAME_BREAKS "/._- "

enum {
    /* With more columns of numbers than this beside its texts, a sheet is a table. */
    MOST_NUMBER_COLUMNS = 2,
    FEW_ROWS = 8
};

static bool holds_numbers(const stki_column *column)
{
    return stki_column_mostly(column, column->numbers);
}

/* By its name, or else the longest that is neither numbers nor named as the label. */
static int64_t guess_text_column(const stki_sheet *sheet)
{
    int64_t best = stki_column_named(sheet, stki_text_names);
    if (best != STKI_NO_COLUMN && !holds_numbers(&sheet->columns[best])) {
        return best;
    }
    best = STKI_NO_COLUMN;
    int64_t label = stki_column_named(sheet, stki_label_names);
    for (int64_t at = 0; at < (int64_t)sheet->width; at++) {
        const stki_column *column = &sheet->columns[at];
        if (at != label && column->filled > 0 && !holds_numbers(column) &&
            (best == STKI_NO_COLUMN || column->bytes >= sheet->columns[best].bytes)) {
            best = at;
        }
    }
    return best;
}

static bool is_class(stki_span cell, const stk_classes *classes)
{
    for (int64_t label = 0; stk_classes_name(classes, label); label++) {
        if (stki_span_is(cell, stk_classes_name(classes, label))) {
            return true;
        }
    }
    return false;
}

static bool starts_with_class(stki_sheet *sheet, size_t place, const stk_classes *classes)
{
    stki_failure failure;
    bool has_row = stki_sheet_next(sheet, &failure) == STK_OK && place < sheet->rows.count;
    bool result = has_row && is_class(sheet->rows.cells[place], classes);
    stki_sheet_rewind(sheet);
    return result;
}

/* Sentences that happen to have one comma each are no sheet: that needs a column of labels. */
static stk_status is_true_sheet(stki_text_job *job, bool *result, stki_failure *failure)
{
    stki_sheet *sheet = &job->sheet;
    char separator = sheet->rows.separator;
    *result = sheet->width > 0 &&
              (sheet->header_line > 0 || separator == '\t' || sheet->has_leading_labels ||
               job->opts->data_key || (job->opts->label_column && !job->opts->ignore_labels));
    for (size_t end = 0; end < 2 && sheet->width > 0 && !*result; end++) {
        size_t place = end * (sheet->width - 1);
        const stki_column *column = &sheet->columns[place];
        int64_t categories;
        STKI_TRY(stki_column_count_categories(sheet, (int64_t)place, &categories, failure));
        bool is_short_pair = job->path_count == 1 && sheet->width == 2 &&
                             sheet->row_count < FEW_ROWS && column->phrases == 0;
        /* Where labels need not be there, only the training set's are believed. */
        const stk_files_opts *like = job->opts->ignore_labels ? job->opts->like : NULL;
        *result = holds_numbers(column) || (like ? starts_with_class(sheet, place, like->classes)
                                                 : categories > 0 || is_short_pair);
    }
    return STK_OK;
}

/* Whether most lines have a few words. With a file for each class, one word will do. */
static bool has_sentences(const stki_text_job *job)
{
    stki_lines lines = stki_lines_of(&job->text);
    stki_span line;
    int64_t count = 0;
    int64_t sentences = 0;
    for (; count < STKI_SAMPLE_ROWS && stki_lines_next_filled(&lines, &line); count++) {
        int32_t words = 0;
        for (stki_span word; words < 2 && (word = stki_span_take_word(&line)).size > 0;) {
            words += stki_cell_starts_with_letter(word);
        }
        sentences += words == 2 || (words == 1 && job->path_count > 1);
    }
    return sentences * 2 > count && (count > 1 || job->path_count > 1);
}

static stk_status fits(stki_text_job *job, bool *result, stki_failure *failure)
{
    STKI_TRY(stki_text_job_sheet(job, failure));
    STKI_TRY(is_true_sheet(job, result, failure));
    if (!*result || job->opts->data_key || job->sheet.has_leading_labels) {
        *result = *result || has_sentences(job);
        return STK_OK;
    }
    stki_sheet *sheet = &job->sheet;
    int64_t place = guess_text_column(sheet);
    int64_t numbers = 0;
    bool has_fraction = false;
    for (int64_t at = 0; at < (int64_t)sheet->width; at++) {
        numbers += holds_numbers(&sheet->columns[at]) && !stki_column_is_row_id(sheet, at);
        has_fraction |= sheet->columns[at].has_fraction;
    }
    if (place == STKI_NO_COLUMN || place == stki_column_named(sheet, stki_text_names)) {
        *result = place != STKI_NO_COLUMN;
        return STK_OK;
    }
    const stki_column *column = &sheet->columns[place];
    /* Single words beside measurements are the classes of a table, and "12 kg" is no text. */
    bool is_wordy = stki_column_mostly(column, column->phrases) ? numbers <= MOST_NUMBER_COLUMNS
                                                                : numbers <= 1 && !has_fraction;
    *result = is_wordy && column->words * 4 > column->filled;
    return STK_OK;
}

/* ---- A file for each class ---- */

static bool is_name_break(char byte)
{
    return stki_span_has(stki_span_of(NAME_BREAKS), byte);
}

static stki_span telling_part(const stki_text_job *job, int64_t file)
{
    const char *path = job->paths[file];
    return stki_span_of(job->folders_differ ? path : stki_path_name(path));
}

/* A class is its file's name without the parts at either end that all names share: "pos" from
 * "rt.pos" beside "rt.neg". If all have one name, the same is done with the paths. */
static void find_shared_parts(stki_text_job *job)
{
    job->folders_differ = true;
    for (int64_t file = 1; file < job->path_count; file++) {
        job->folders_differ &=
            strcmp(stki_path_name(job->paths[file]), stki_path_name(job->paths[0])) == 0;
    }
    stki_span name = telling_part(job, 0);
    size_t head = name.size;
    size_t tail = name.size;
    for (int64_t file = 0; file < job->path_count; file++) {
        stki_span other = telling_part(job, file);
        size_t same = 0;
        while (same < head && same < other.size && other.data[same] == name.data[same]) {
            same++;
        }
        head = same;
        same = 0;
        while (same < tail && same < other.size &&
               other.data[other.size - 1 - same] == name.data[name.size - 1 - same]) {
            same++;
        }
        tail = same;
    }
    while (head > 0 && !is_name_break(name.data[head - 1])) {
        head--;
    }
    while (tail > 0 && !is_name_break(name.data[name.size - tail])) {
        tail--;
    }
    job->shared_head = head;
    job->shared_tail = tail;
}

static stki_span class_of_file(const stki_text_job *job)
{
    stki_span name = telling_part(job, job->file);
    size_t shared = job->shared_head + job->shared_tail;
    return shared < name.size ? (stki_span){name.data + job->shared_head, name.size - shared}
                              : name;
}

static stk_status parse_line(stki_records *records, stki_span line, stki_span label,
                             stki_failure *failure)
{
    STKI_TRY(stki_check_utf8(&records->fields, line, failure));
    STKI_TRY(stki_records_part(records, 0, line, failure));
    return records->has_labels ? stki_records_label(records, label, STKI_PLAIN_NUMBERS, failure)
                               : STK_OK;
}

/* A sheet with no header that was cut to its labels looks like a text on each line. */
static stk_status doubt_lines(stki_text_job *job, stki_failure *failure)
{
    const stk_classes *classes = job->opts->like ? job->opts->like->classes : NULL;
    stki_lines lines = stki_lines_of(&job->text);
    int32_t count = 0;
    for (stki_span line;
         classes && count < STKI_SAMPLE_ROWS && stki_lines_next_filled(&lines, &line); count++) {
        if (!is_class(line, classes)) {
            return STK_OK;
        }
    }
    return count < 2 ? STK_OK
                     : stki_texts_add(&job->warnings, failure,
                                      "%s: each line is taken as a text, but they name classes; "
                                      "the column of texts may be missing",
                                      job->paths[job->file]);
}

static stk_status parse_lines(stki_text_job *job, stki_failure *failure)
{
    stki_records *records = job->records;
    const char *wanted = job->opts->label_column;
    if (job->opts->data_key || (wanted && strcmp(wanted, "none") != 0)) {
        return stki_fail(failure, STK_E_INVALID, "it has no columns for %s to choose from",
                         job->opts->data_key ? "--data-key" : "--label-column");
    }
    records->has_labels = job->path_count > 1 && !wanted;
    records->labels_are_names = true;
    if (job->file == 0) {
        find_shared_parts(job);
    }
    stki_span label = class_of_file(job);
    STKI_TRY(records->has_labels
                 ? stki_records_note(records, failure, "each line is a text of the class \"%.*s\"",
                                     (int)label.size, label.data)
                 : stki_records_note(records, failure, "each line is a text, with no label"));
    STKI_TRY(doubt_lines(job, failure));
    stki_lines lines = stki_lines_of(&job->text);
    for (stki_span line; stki_lines_next_filled(&lines, &line);) {
        STKI_TRY(stki_records_begin(records, lines.number, failure));
        STKI_TRY(stki_records_end(records, parse_line(records, line, label, failure), failure));
    }
    return STK_OK;
}

/* ---- A sheet ---- */

static stk_status choose_text_column(stki_text_job *job, stki_failure *failure)
{
    bool is_sheet;
    STKI_TRY(stki_text_job_sheet(job, failure));
    STKI_TRY(is_true_sheet(job, &is_sheet, failure));
    const stki_sheet *sheet = &job->sheet;
    if (!is_sheet) {
        return STK_OK;
    }
    if (job->opts->data_key) {
        return stki_column_find(sheet, "--data-key", job->opts->data_key, &job->sample_column,
                                failure);
    }
    job->sample_column = sheet->has_leading_labels ? 1 : guess_text_column(sheet);
    if (job->sample_column == STKI_NO_COLUMN) {
        return stki_fail(failure, STK_E_DATA, "no column holds text; name one with --data-key");
    }
    return stki_records_note(job->records, failure, "the text is %s",
                             stki_sheet_title(sheet, job->sample_column).text);
}

static stk_status parse(stki_text_job *job, stki_failure *failure)
{
    static const stki_format own_format = {
        .name = "text",
        .options = STKI_OPTION_CLASSES | STKI_OPTION_LABEL_COLUMN | STKI_OPTION_DATA_KEY |
                   STKI_OPTION_LABEL_DTYPE | STKI_OPTION_FIELDS,
    };
    STKI_TRY(stki_format_check_options(&own_format, job->opts, "this file", failure));
    if (job->file == 0) {
        STKI_TRY(choose_text_column(job, failure));
        STKI_TRY(stki_places_add(job->places, (size_t)job->sample_column, failure));
        stki_fields_add(&job->records->fields, "text", NULL, STKI_TYPE_TEXT, 0);
    }
    if (job->sample_column == STKI_NO_COLUMN) {
        return parse_lines(job, failure);
    }
    STKI_TRY(stki_text_job_sheet(job, failure));
    STKI_TRY(stki_text_job_adopt_sheet(job, failure));
    job->ends_with_text = job->sample_column + 1 == (int64_t)job->width;
    return stki_text_job_read_rows(job, stki_text_job_keep_cells, failure);
}

static stk_status finish(stki_text_job *job, stk_dataset **dataset, stki_failure *failure)
{
    return stki_text_job_finish(job, "text", dataset, failure);
}

const stki_text_parser stki_labelled_text_parser = {&stki_format_text, fits, parse, finish};
