/* Lists of image files: Caffe's `name label` lines, or a sheet with a column of names. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "lib/storage/folder.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/sources/folder/file_list.h"
#include "pipeline/sources/tables/text_formats.h"

static const char *const name_headings[] = {"file", "filename", "image", "name", "path", NULL};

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

static bool names_a_file(const stki_text_job *job, stki_span name)
{
    char root[PATH_MAX] = "";
    char path[2 * PATH_MAX + 1];
    if (name.size == 0 || name.size >= PATH_MAX) {
        return false;
    }
    snprintf(path, sizeof path, "%.*s", (int)name.size, name.data);
    if (!stki_path_is_absolute(path)) {
        stki_text_job_root(job, job->file, root);
        snprintf(path, sizeof path, "%s%s%.*s", root, stki_path_separator(root), (int)name.size,
                 name.data);
    }
    return stki_is_file(path);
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
    entry first;
    *result = census.images * 2 > census.lines ||
              (next_entry(&lines, &first) && !stki_cell_is_number(first.name) &&
               names_a_file(job, first.name));
    return STK_OK;
}

/* A heading or a total among the names would otherwise fail as I/O, which no policy can skip. */
static bool is_stray(const stki_text_job *job, stki_span name)
{
    return job->lists_images && !stki_cell_names_image(name) && !names_a_file(job, name);
}

static stk_status keep_name(stki_text_job *job, stki_span cell, stki_failure *failure)
{
    char name[PATH_MAX];
    STKI_TRY(stki_cell_file_name(cell, name, failure));
    if (is_stray(job, cell)) {
        return stki_fail(failure, STK_E_DATA, "\"%s\" has no image's extension, and is no file",
                         stki_excerpt_of(cell).text);
    }
    return stki_records_part(job->records, 0, (stki_span){name, cell.size}, failure);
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
                         "the list has no columns, so label_column can only be \"none\"");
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
                          stki_span_among(line.name, name_headings) >= 0);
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

static stk_status choose_name_column(stki_text_job *job, stki_failure *failure)
{
    const stki_sheet *sheet = &job->sheet;
    bool has_columns = sheet->width > 1 && sheet->rows.separator != STKI_BLANKS;
    if (job->opts->data_key) {
        return has_columns
                   ? stki_column_find(sheet, "data_key", job->opts->data_key, &job->sample_column,
                                      failure)
                   : stki_fail(failure, STK_E_INVALID, "the list has no columns for data_key");
    }
    job->sample_column = find_name_column(sheet);
    /* Caffe's lists may use a tab on one line and a space on the next. */
    if (job->sample_column == 0 && sheet->width == 2 && sheet->rows.separator == '\t' &&
        sheet->header_line == 0 && !job->opts->label_column && sheet->rows.quotes_are_literal) {
        job->sample_column = STKI_NO_COLUMN;
        return STK_OK;
    }
    line_census census = take_census(&job->text);
    if (job->sample_column == STKI_NO_COLUMN && has_columns && census.images * 2 <= census.lines) {
        job->sample_column = 0;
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
    job->lists_images = find_name_column(&job->sheet) == job->sample_column;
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
