/* Lists of image files: Caffe's `name label` lines, or a sheet with a column of names. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "lib/storage/folder.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/folder/file_list.h"
#include "pipeline/sources/tables/text_formats.h"

typedef struct entry {
    stki_span name;
    /* Empty if there is none. */
    stki_span label;
} entry;

typedef struct line_census {
    int64_t lines;
    int64_t images;
    int64_t labelled;
} line_census;

static stki_span unquote(stki_span name)
{
    bool is_quoted = name.size > 1 && name.data[0] == '"' && name.data[name.size - 1] == '"';
    return is_quoted ? (stki_span){name.data + 1, name.size - 2} : name;
}

/* Both parts may hold spaces, so the name ends with the last word that has an image's extension.
 * With no such word, the label is the last word. */
static entry split_line(stki_span line)
{
    size_t last_word = 0;
    size_t name_end = 0;
    stki_span rest = line;
    for (stki_span word; (word = stki_span_take_word(&rest)).size > 0;) {
        last_word = (size_t)(word.data - line.data);
        word.size -= word.data[word.size - 1] == '"';
        name_end = stki_cell_names_image(word) ? line.size - rest.size : name_end;
    }
    if (name_end == 0) {
        name_end = last_word > 0 ? last_word : line.size;
    }
    return (entry){unquote(stki_span_trim((stki_span){line.data, name_end})),
                   stki_span_trim(stki_span_after(line, name_end))};
}

static bool next_entry(stki_lines *lines, entry *result)
{
    stki_span line;
    while (stki_lines_next_filled(lines, &line)) {
        if (!stki_span_starts_with(line, "# ") && !stki_span_is(line, "#")) {
            *result = split_line(line);
            return true;
        }
    }
    return false;
}

static line_census take_census(const stki_text *text)
{
    line_census census = {0};
    stki_lines lines = stki_lines_of(text);
    for (entry line; census.lines < STKI_SAMPLE_ROWS && next_entry(&lines, &line); census.lines++) {
        census.images += stki_cell_names_image(line.name);
        census.labelled += line.label.size > 0;
    }
    return census;
}

/* The column in which most cells name images, or STKI_NO_COLUMN. */
static int64_t find_name_column(const stki_sheet *sheet)
{
    for (size_t at = 0; at < sheet->width && sheet->rows.separator != STKI_BLANKS; at++) {
        if (stki_column_mostly(&sheet->columns[at], sheet->columns[at].files)) {
            return (int64_t)at;
        }
    }
    return STKI_NO_COLUMN;
}

static stk_status fits(stki_text_job *job, bool *result, stki_failure *failure)
{
    STKI_TRY(stki_text_job_sheet(job, failure));
    const stki_sheet *sheet = &job->sheet;
    if (sheet->width > 0 && sheet->rows.separator != STKI_BLANKS &&
        find_name_column(sheet) != STKI_NO_COLUMN) {
        /* Texts or features beside a picture's name are the samples, unless a root is given. */
        *result = job->opts->root || stki_column_named(sheet, stki_text_names) == STKI_NO_COLUMN;
        return STK_OK;
    }
    line_census census = take_census(&job->text);
    stki_lines lines = stki_lines_of(&job->text);
    entry first = {0};
    *result = census.images * 2 > census.lines ||
              (next_entry(&lines, &first) && !stki_cell_is_number(first.name) &&
               stki_file_is_beneath(job->root, first.name));
    if (*result || !job->opts->root) {
        return STK_OK;
    }
    int64_t ids;
    STKI_TRY(stki_column_find_image_ids(&job->sheet, job->root, &ids, failure));
    *result = ids != STKI_NO_COLUMN || stki_cell_is_image_id(first.name, job->root);
    return STK_OK;
}

/* A heading or a total among the names would otherwise fail as I/O, which no policy can skip. */
static bool is_stray(const stki_text_job *job, stki_span name)
{
    return job->lists_images && !stki_cell_names_image(name) &&
           !stki_file_is_beneath(job->root, name);
}

static stk_status keep_name(stki_text_job *job, stki_span cell, stki_failure *failure)
{
    stki_file_name name;
    STKI_TRY(stki_file_name_of(cell, job->root, &job->places->naming, &name, failure));
    stki_span whole = {name.text, name.size};
    if (is_stray(job, whole)) {
        return stki_fail(failure, STK_E_DATA, "\"%s\" has no image's extension, and is no file",
                         stki_excerpt_of(cell).text);
    }
    return stki_records_part(job->records, 0, whole, failure);
}

static stk_status parse_entry(stki_text_job *job, entry line, stki_failure *failure)
{
    stki_records *records = job->records;
    STKI_TRY(keep_name(job, line.name, failure));
    if (job->opts->label_column) {
        return STK_OK;
    }
    if (records->has_labels != (line.label.size > 0)) {
        return stki_fail(failure, STK_E_DATA, "\"%s\" has %s label, unlike the other files",
                         stki_excerpt_of(line.name).text, records->has_labels ? "no" : "a");
    }
    stki_span rest = line.label;
    stki_span first = stki_span_take_word(&rest);
    stki_span second = stki_span_take_word(&rest);
    if (stki_cell_is_number(first) && stki_cell_is_number(second)) {
        return stki_fail(failure, STK_E_DATA, "\"%s\" is several labels, and only one can be read",
                         stki_excerpt_of(line.label).text);
    }
    return records->has_labels
               ? stki_records_label(records, line.label, STKI_PLAIN_NUMBERS, failure)
               : STK_OK;
}

static stk_status parse_lines(stki_text_job *job, stki_failure *failure)
{
    const char *wanted = job->opts->label_column;
    if (wanted && strcmp(wanted, "none") != 0) {
        return stki_fail(failure, STK_E_INVALID,
                         "the list has no columns, so --label-column can only be \"none\"");
    }
    if (job->file == 0) {
        line_census census = take_census(&job->text);
        job->lists_images = census.images * 2 > census.lines;
        job->records->has_labels = !wanted && census.labelled * 2 >= census.lines;
    }
    stki_lines lines = stki_lines_of(&job->text);
    bool is_first = true;
    for (entry line; next_entry(&lines, &line); is_first = false) {
        bool is_header = is_first && !stki_cell_names_image(line.name) &&
                         (stki_span_among(line.label, stki_label_names) >= 0 ||
                          stki_span_among(line.name, stki_file_headings) >= 0);
        if (!is_header) {
            STKI_TRY(stki_records_begin(job->records, lines.number, failure));
            STKI_TRY(stki_records_end(job->records, parse_entry(job, line, failure), failure));
        }
    }
    return STK_OK;
}

static stk_status parse_row(stki_text_job *job, stki_failure *failure)
{
    STKI_TRY(stki_sheet_check_row(&job->sheet, false, failure));
    return keep_name(job, job->sheet.rows.cells[job->sample_column], failure);
}

/* A name and a label may both hold spaces, so those part columns only if a header, an option or a
 * row of numbers says so. */
static bool has_spaced_columns(const stki_text_job *job)
{
    const stki_sheet *sheet = &job->sheet;
    const char *wanted = job->opts->label_column;
    if (!stki_sheet_is_spaced_list(sheet)) {
        return false;
    }
    if (wanted) {
        return strcmp(wanted, "none") != 0 || (sheet->header_line > 0 && sheet->width > 2);
    }
    return sheet->width > 2 && stki_column_mostly(&sheet->columns[1], sheet->columns[1].numbers) &&
           stki_column_mostly(&sheet->columns[2], sheet->columns[2].numbers);
}

static stk_status choose_name_column(stki_text_job *job, stki_failure *failure)
{
    stki_sheet *sheet = &job->sheet;
    bool is_spaced = has_spaced_columns(job);
    bool has_columns = is_spaced || (sheet->width > 1 && sheet->rows.separator != STKI_BLANKS);
    if (job->opts->data_key) {
        return has_columns
                   ? stki_column_find(sheet, "--data-key", job->opts->data_key, &job->sample_column,
                                      failure)
                   : stki_fail(failure, STK_E_INVALID, "the list has no columns for --data-key");
    }
    job->sample_column = is_spaced ? 0 : find_name_column(sheet);
    /* Caffe's lists may use a tab on one line and a space on the next. */
    if (job->sample_column == 0 && sheet->width == 2 && sheet->rows.separator == '\t' &&
        sheet->header_line == 0 && !job->opts->label_column && sheet->rows.quotes_are_literal) {
        job->sample_column = STKI_NO_COLUMN;
        return STK_OK;
    }
    line_census census = take_census(&job->text);
    if (job->sample_column == STKI_NO_COLUMN && has_columns && census.images * 2 <= census.lines) {
        STKI_TRY(stki_column_find_image_ids(sheet, job->root, &job->sample_column, failure));
        job->sample_column = job->sample_column == STKI_NO_COLUMN ? 0 : job->sample_column;
    }
    return STK_OK;
}

static stk_status parse(stki_text_job *job, stki_failure *failure)
{
    if (job->file == 0) {
        STKI_TRY(stki_text_job_sheet(job, failure));
        STKI_TRY(choose_name_column(job, failure));
        job->records->expects_classes = true;
        stki_fields_add(&job->records->fields, "image", NULL, STKI_TYPE_IMAGE, 0);
    }
    if (job->sample_column == STKI_NO_COLUMN) {
        return parse_lines(job, failure);
    }
    STKI_TRY(stki_text_job_sheet(job, failure));
    STKI_TRY(stki_text_job_adopt_sheet(job, failure));
    const stki_column *names = &job->sheet.columns[job->sample_column];
    job->lists_images = stki_column_mostly(names, names->files);
    return stki_text_job_read_rows(job, parse_row, failure);
}

static stk_status add_record(const stki_records *records, size_t index, stki_file_list *list,
                             stki_failure *failure)
{
    const stki_record *record = &records->items[index];
    const char *path = records->paths.items[record->file];
    if (record->cause != STKI_NONE) {
        char origin[STKI_TEXT_SIZE];
        snprintf(origin, sizeof origin, "%s:%" PRId64, path, record->line);
        return stki_file_list_add_bad(
            list, origin, stki_string_table_at(&records->causes, record->cause).data, failure);
    }
    stki_span name = stki_records_content_of(records, index);
    char number[STKI_PLACE_ROOM];
    const char *label = NULL;
    if (records->has_labels) {
        snprintf(number, sizeof number, "%" PRId64, record->label.number);
        label = number;
    }
    if (stki_file_list_add(list, name.data, name.size, label, label ? strlen(label) : 0, failure) !=
        STK_OK) {
        return stki_fail_at_line(failure, path, record->line);
    }
    return STK_OK;
}

static stk_status fill_list(stki_text_job *job, stki_file_list *list, stki_failure *failure)
{
    stki_records *records = job->records;
    for (size_t index = 0; index < records->count; index++) {
        int32_t file = records->items[index].file;
        if (index == 0 || file != records->items[index - 1].file) {
            char root[PATH_MAX];
            stki_text_job_root(job, file, root);
            STKI_TRY(stki_file_list_set_root(list, root, failure));
        }
        STKI_TRY(add_record(records, index, list, failure));
    }
    for (int64_t note = 0; note < records->notes.count; note++) {
        STKI_TRY(
            stki_texts_add(stki_file_list_notes(list), failure, "%s", records->notes.items[note]));
    }
    return STK_OK;
}

/* The labels have their numbers already, so the list takes them as places in their map. NULL with
 * no memory. */
static stki_file_list *start_list(const stki_text_job *job)
{
    const stk_classes *classes = stki_records_classes(job->records);
    stk_classes *places = classes ? stki_classes_with_places(classes, 0) : NULL;
    stk_files_opts opts = *job->opts;
    opts.classes = places;
    stki_file_list *list = classes && !places ? NULL : stki_file_list_new(&opts, false);
    stk_classes_free(places);
    return list;
}

static stk_status finish(stki_text_job *job, stk_dataset **dataset, stki_failure *failure)
{
    if (job->records->is_regression) {
        STKI_TRY(stki_text_job_add_roots(job, failure));
        return stki_text_job_finish(job, "list", dataset, failure);
    }
    STKI_TRY(stki_text_job_check_root(job, failure));
    stki_file_list *list = start_list(job);
    stk_status status = list ? fill_list(job, list, failure) : stki_fail_memory(failure);
    if (status != STK_OK) {
        stki_file_list_free(list);
        return status;
    }
    *dataset =
        stki_ds_file_list(list, &(stki_file_reader){"list", &stki_encoded_image_field, NULL});
    return STK_OK;
}

const stki_text_parser stki_list_parser = {&stki_format_list, fits, parse, finish};
