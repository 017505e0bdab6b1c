#include "pipeline/sources/tables/text_formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/storage/folder.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/common/files_read.h"
#include "pipeline/sources/common/settled.h"
#include "pipeline/sources/fields/convert.h"

/* They are asked in this order. */
static const stki_text_parser *const parsers[] = {
    &stki_libsvm_parser,
    &stki_list_parser,
    &stki_labelled_text_parser,
    &stki_table_parser,
};

/* ---- Steps that the formats share ---- */

stk_status stki_text_job_sheet(stki_text_job *job, stki_failure *failure)
{
    if (job->has_sheet) {
        return STK_OK;
    }
    job->has_sheet = true;
    return stki_sheet_open(&job->sheet, &job->text, job->opts, failure);
}

static uint64_t hash_names(const stki_sheet *sheet)
{
    uint64_t hash = 0;
    for (size_t column = 0; column < sheet->width; column++) {
        stki_span name = sheet->columns[column].name;
        for (size_t at = 0; at < name.size; at++) {
            hash = stki_combine(hash, (uint64_t)stki_ascii_lower(name.data[at]));
        }
        hash = stki_combine(hash, 0);
    }
    return hash;
}

static stk_status choose_label(stki_text_job *job, stki_failure *failure)
{
    stki_sheet *sheet = &job->sheet;
    stki_column_choice choice;
    STKI_TRY(stki_column_choose_label(sheet, job->opts->label_column, job->sample_column, &choice,
                                      failure));
    job->label_choice = choice;
    job->label_column = choice.column;
    job->records->has_labels = choice.column != STKI_NO_COLUMN;
    job->records->may_start_with_header = sheet->header_line == 0;
    if (!job->records->has_labels) {
        return stki_records_note(job->records, failure, "no column is taken as the label");
    }
    return stki_records_note(job->records, failure, "the label is %s, because %s",
                             stki_sheet_title(sheet, choice.column).text,
                             job->label_is_inherited ? "it is so in the data that this is read like"
                                                     : choice.reason);
}

stk_status stki_text_job_adopt_sheet(stki_text_job *job, stki_failure *failure)
{
    const stki_sheet *sheet = &job->sheet;
    if (job->file == 0) {
        job->width = sheet->width;
        job->names_hash = hash_names(sheet);
        STKI_TRY(job->opts->fields ? STK_OK : choose_label(job, failure));
    } else if (sheet->width != job->width) {
        return stki_fail(failure, STK_E_DATA, "it has %zu columns, but %s has %zu", sheet->width,
                         job->paths[0], job->width);
    } else if (sheet->header_line > 0 && hash_names(sheet) != job->names_hash) {
        return stki_fail(failure, STK_E_DATA, "its header is not that of %s", job->paths[0]);
    }
    if (sheet->header_line > 0 && (job->file == 0 || sheet->title_rows > 0)) {
        STKI_TRY(stki_records_note(job->records, failure, "line %" PRId64 " is the header",
                                   sheet->header_line));
    }
    if (sheet->title_rows > 0) {
        STKI_TRY(stki_records_note(job->records, failure,
                                   "rows at the top that are left out as a title: %" PRId64,
                                   sheet->title_rows));
    }
    return sheet->style.decimal_mark == ','
               ? stki_records_note(job->records, failure, "numbers have a decimal comma")
               : STK_OK;
}

static stk_status keep_one_hot(stki_text_job *job, stki_failure *failure)
{
    const stki_sheet *sheet = &job->sheet;
    const stki_places *places = &job->places[job->records->fields.label];
    size_t ones = 0;
    size_t hot = 0;
    for (size_t at = 0; at < places->count; at++) {
        stki_span cell = stki_span_trim(sheet->rows.cells[places->items[at]]);
        float value;
        if (stki_number_from_text(cell, sheet->style, STK_F32, &value, 0) ||
            (value != 0 && value != 1)) {
            return stki_fail(failure, STK_E_DATA, "\"%s\" in %s is neither 0 nor 1",
                             stki_excerpt_of(cell).text,
                             stki_sheet_title(sheet, (int64_t)places->items[at]).text);
        }
        ones += value == 1;
        hot = value == 1 ? at : hot;
    }
    if (ones != 1) {
        return stki_fail(failure, STK_E_DATA,
                         "%zu of its columns are 1, and a class needs exactly one; for a vector, "
                         "give it the type f32",
                         ones);
    }
    return stki_records_label(job->records, stki_span_of(job->one_hot_classes.items[hot]),
                              sheet->style, failure);
}

static stk_status read_row(stki_text_job *job,
                           stk_status (*parse_row)(stki_text_job *, stki_failure *),
                           stki_failure *failure)
{
    if (job->sheet.rows.line_number == job->sheet.totals_line && !job->sheet.keeps_totals) {
        return stki_fail(failure, STK_E_DATA, "it is a row of totals, and no sample");
    }
    STKI_TRY(parse_row(job, failure));
    if (job->label_column == STKI_NO_COLUMN) {
        return STK_OK;
    }
    const stki_field_list *fields = &job->records->fields;
    stki_span cell = stki_span_trim(job->sheet.rows.cells[job->label_column]);
    stk_status status = job->one_hot_classes.count > 0
                            ? keep_one_hot(job, failure)
                            : stki_records_label(job->records, cell, job->sheet.style, failure);
    return status == STK_OK || !fields->are_named
               ? status
               : stki_field_fail(fields, &fields->items[fields->label], failure);
}

stk_status stki_text_job_read_rows(stki_text_job *job,
                                   stk_status (*parse_row)(stki_text_job *, stki_failure *),
                                   stki_failure *failure)
{
    stki_sheet *sheet = &job->sheet;
    stki_sheet_rewind(sheet);
    stk_status status;
    while ((status = stki_sheet_next(sheet, failure)) == STK_OK) {
        /* A text or a file's name may start with '#'. */
        if (job->sample_column != 0 && stki_rows_is_comment(&sheet->rows)) {
            continue;
        }
        bool is_totals = sheet->rows.line_number == sheet->totals_line;
        if (is_totals && sheet->keeps_totals) {
            STKI_TRY(stki_texts_add(&job->warnings, failure,
                                    "%s:%" PRId64 ": the row looks like totals, and is read like "
                                    "any other; delete it if it is no sample",
                                    job->paths[job->file], sheet->totals_line));
        } else if (is_totals && job->opts->raw_cells) {
            STKI_TRY(stki_texts_add(&job->warnings, failure,
                                    "%s:%" PRId64 ": the row is taken for totals, and is left out",
                                    job->paths[job->file], sheet->totals_line));
            continue;
        }
        STKI_TRY(stki_records_begin(job->records, sheet->rows.line_number, failure));
        STKI_TRY(stki_records_end(job->records, read_row(job, parse_row, failure), failure));
    }
    return status == STK_END ? STK_OK : status;
}

stk_status stki_text_job_finish(stki_text_job *job, const char *format, stk_dataset **dataset,
                                stki_failure *failure)
{
    stki_records *records = job->records;
    stki_field_list *fields = &records->fields;
    if (records->has_labels && !fields->are_named) {
        stki_fields_add(fields, "label", NULL, STKI_TYPE_CLASS, records->target_dtype);
    }
    STKI_TRY(stki_fields_finish(fields, stki_records_classes(records), failure));
    job->found.fields = fields->texts;
    *dataset = stki_ds_records(records, format);
    job->records = NULL;
    return STK_OK;
}

/* ---- Opening ---- */

/* Their lines would pass for texts with no label. */
static stk_status refuse_markup(const stki_text *text, stki_failure *failure)
{
    static const char *const openings[][2] = {
        {"{\"", "JSON"},       {"{\n", "JSON"},   {"[{", "JSON"},
        {"[\n", "JSON"},       {"[\"", "JSON"},   {"<?xml", "XML"},
        {"<!doctype", "HTML"}, {"<html", "HTML"}, {"@relation", "ARFF"},
    };
    stki_lines lines = stki_lines_of(text);
    stki_span line;
    stki_lines_next_filled(&lines, &line);
    /* With its end. */
    line.size++;
    for (size_t at = 0; at < STKI_COUNT(openings); at++) {
        if (stki_span_starts_with(line, openings[at][0])) {
            return stki_fail(failure, STK_E_UNSUPPORTED, "it is %s, which Stoker %s",
                             openings[at][1],
                             strcmp(openings[at][1], "JSON") == 0
                                 ? "reads only in UTF-8, as a COCO file or as JSON Lines; to put "
                                   "an array's objects on a line each, use `jq -c '.[]'`"
                                 : "does not read; export it as CSV");
        }
    }
    return STK_OK;
}

/* With `raw_cells`, columns of words are no sign of texts. */
static stk_status prefer_table(stki_text_job *job, const char **name, stki_failure *failure)
{
    bool is_sparse;
    bool is_list = false;
    STKI_TRY(stki_libsvm_parser.fits(job, &is_sparse, failure));
    STKI_TRY(is_sparse ? STK_OK : stki_list_parser.fits(job, &is_list, failure));
    const stki_sheet *sheet = &job->sheet;
    if (!is_sparse && !is_list && sheet->width > 1 && sheet->rows.separator != STKI_BLANKS &&
        !sheet->has_leading_labels) {
        *name = stki_format_table.name;
    }
    return STK_OK;
}

static stk_status choose_parser(stki_text_job *job, const stki_text_parser **parser,
                                stki_failure *failure)
{
    const char *name = job->opts->format;
    if (!name) {
        STKI_TRY(refuse_markup(&job->text, failure));
    }
    if (job->opts->fields) {
        *parser = &stki_named_parser;
        return STK_OK;
    }
    /* Each of these formats has fields of its own, so a data set has only one of them. */
    const char *inherited = job->opts->like ? job->opts->like->format : NULL;
    for (size_t at = 0; at < STKI_COUNT(parsers) && !name && inherited; at++) {
        name = strcmp(inherited, parsers[at]->format->name) == 0 ? inherited : NULL;
    }
    if (!name && job->opts->raw_cells) {
        STKI_TRY(prefer_table(job, &name, failure));
    }
    for (size_t at = 0; at < STKI_COUNT(parsers); at++) {
        bool fits = name && strcmp(name, parsers[at]->format->name) == 0;
        if (!name) {
            STKI_TRY(parsers[at]->fits(job, &fits, failure));
        }
        if (fits) {
            *parser = parsers[at];
            return STK_OK;
        }
    }
    bool is_one_row = job->sheet.row_count == 1 && job->sheet.width > 1;
    return stki_fail(
        failure, STK_E_UNSUPPORTED, "the content is not recognised: %s",
        is_one_row ? "it has one row, which may be a header with no rows of data"
                   : "it is text, but its rows agree on no format; "
                     "name one of list, table, libsvm and text to see what is wrong with them");
}

static void close_file(stki_text_job *job)
{
    stki_text_free(&job->text);
    stki_sheet_free(&job->sheet);
    job->has_sheet = false;
}

/* Lists the columns that go into no field, by name or else by number. */
static stk_status find_unused(stki_text_job *job, stki_failure *failure)
{
    bool *is_used = stki_arena_zeroed(&job->arena, job->width, sizeof *is_used);
    if (!is_used) {
        return stki_fail_memory(failure);
    }
    for (const stki_places *places = job->places; places->items; places++) {
        for (size_t at = 0; at < places->count; at++) {
            is_used[places->items[at]] = true;
        }
    }
    for (size_t at = 0; at < job->words.count; at++) {
        is_used[job->words.items[at]] = true;
    }
    for (int64_t column = 0; column < (int64_t)job->width; column++) {
        stki_span name = job->sheet.columns[column].name;
        if (!is_used[column] && column != job->label_column &&
            (column != job->sample_column || job->opts->fields)) {
            STKI_TRY(name.size > 0
                         ? stki_texts_add(&job->unused, failure, "%.*s", (int)name.size, name.data)
                         : stki_texts_add(&job->unused, failure, "%" PRId64, column));
        }
    }
    return STK_OK;
}

/* With no rows to go by, the format is a poor guess, and no option is to blame. */
static stk_status check_options(stki_text_job *job, const stki_format *format,
                                stki_failure *failure)
{
    stki_sheet *sheet = &job->sheet;
    stk_status first_row = STK_OK;
    if (sheet->header_line > 0) {
        stki_sheet_rewind(sheet);
        first_row = stki_sheet_next(sheet, failure);
        stki_sheet_rewind(sheet);
    }
    STKI_TRY(first_row == STK_END ? STK_OK : first_row);
    stk_status status = stki_format_check_options(format, job->opts, "this file", failure);
    return first_row == STK_END && (status != STK_OK || job->path_count == 1)
               ? stki_fail(failure, STK_E_DATA, "it has no rows of data")
               : status;
}

static stk_status parse_file(stki_text_job *job, const stki_text_parser **parser,
                             stki_failure *failure)
{
    stki_lines lines = stki_lines_of(&job->text);
    stki_span line;
    if (!stki_lines_next_filled(&lines, &line)) {
        return job->file == 0 ? stki_fail(failure, STK_E_DATA, "the file is empty")
                              : stki_records_note(job->records, failure, "the file is empty");
    }
    if (job->text.encoding) {
        STKI_TRY(stki_records_note(job->records, failure, "read as %s", job->text.encoding));
    }
    if (*parser) {
        return (*parser)->parse(job, failure);
    }
    STKI_TRY(choose_parser(job, parser, failure));
    STKI_TRY(check_options(job, (*parser)->format, failure));
    STKI_TRY(job->opts->fields ? STK_OK : stki_layout_follow(job, (*parser)->format, failure));
    STKI_TRY((*parser)->parse(job, failure));
    job->found.label_column = job->records->has_labels || job->opts->fields ? NULL : "none";
    STKI_TRY(stki_text_job_doubt(job, (*parser)->format, failure));
    STKI_TRY(job->width > 0 ? find_unused(job, failure) : STK_OK);
    return job->width > 0 ? stki_layout_record(job, failure) : STK_OK;
}

static stk_status load_text(stki_text_job *job, stki_input *first, stki_failure *failure)
{
    const stk_files_opts *opts = job->opts;
    const char *encoding = opts->encoding || !opts->fields ? opts->encoding : "UTF-8";
    stki_input *later = NULL;
    STKI_TRY(job->file > 0 ? stki_input_open(job->paths[job->file], &later, failure) : STK_OK);
    stk_status status =
        stki_text_read(later ? later : first, opts->max_line_bytes, encoding, &job->text, failure);
    stki_input_close(later);
    return status;
}

static stk_status read_files(stki_text_job *job, stki_input *first, stk_dataset **dataset,
                             stki_failure *failure)
{
    STKI_TRY(stki_fields_parse(&job->records->fields, job->opts, failure));
    /* A zeroed one ends them. */
    job->places = calloc((size_t)job->records->fields.count + 2, sizeof *job->places);
    if (!job->places) {
        return stki_fail_memory(failure);
    }
    const stki_text_parser *parser = NULL;
    for (; job->file < job->path_count; job->file++) {
        const char *path = job->paths[job->file];
        STKI_TRY(stki_records_start_file(job->records, path, failure));
        stki_text_job_root(job, job->file, job->root);
        STKI_TRY(load_text(job, first, failure));
        if (parse_file(job, &parser, failure) != STK_OK) {
            return stki_fail_at_line(failure, path, 0);
        }
        close_file(job);
    }
    if (!parser || job->records->count == 0) {
        return stki_fail(failure, STK_E_DATA, "%s has no rows of data", job->paths[0]);
    }
    STKI_TRY(stki_raw_warn_of_strays(job, failure));
    STKI_TRY(stki_records_finish_labels(job->records, failure));
    stki_label_remark remark = stki_labels_remark(job->records->labels);
    STKI_TRY(parser->finish(job, dataset, failure));
    for (int64_t index = 0; index < job->warnings.count; index++) {
        *dataset = stki_ds_warn(*dataset, "%s", job->warnings.items[index]);
    }
    *dataset = stki_ds_keep_unused_keys(*dataset, &job->unused);
    *dataset = stki_ds_remark_on_labels(*dataset, remark, job->paths[0]);
    *dataset = stki_ds_settle(*dataset, &job->found, parser->format->options);
    return STK_OK;
}

/* What takes the memory is the text, and its records beside it. */
static void explain_lack_of_memory(const stki_text_job *job, stki_failure *failure)
{
    const char *path = job->paths[stki_min(job->file, job->path_count - 1)];
    stki_file_info info;
    char size[sizeof ", which has 9223372036854775807 bytes"] = "";
    if (stki_stat(path, &info, failure) == STK_OK && info.kind == STKI_ENTRY_FILE) {
        snprintf(size, sizeof size, ", which has %" PRId64 " bytes", info.size);
    }
    stki_failure_set(failure, STK_E_NOMEM, 0,
                     "out of memory while opening %s%s; text is parsed into memory, where it "
                     "must fit unpacked, beside the records of all files",
                     path, size);
}

static stk_dataset *open_text(const char *const *paths, int64_t count, stki_input *first,
                              const stk_files_opts *opts)
{
    if (!first) {
        return stki_ds_text_folders(paths, count, opts);
    }
    stki_text_job job = {
        .opts = &job.own_opts,
        .own_opts = *opts,
        .paths = paths,
        .path_count = count,
        .records = stki_records_new(opts),
        .sample_column = STKI_NO_COLUMN,
        .label_column = STKI_NO_COLUMN,
    };
    stki_failure failure;
    stk_dataset *dataset = NULL;
    stk_status status =
        job.records ? read_files(&job, first, &dataset, &failure) : stki_fail_memory(&failure);
    if (status == STK_E_NOMEM) {
        explain_lack_of_memory(&job, &failure);
    }
    stki_input_close(first);
    close_file(&job);
    stki_records_free(job.records);
    for (stki_places *places = job.places; places && places->items; places++) {
        free(places->items);
    }
    free(job.places);
    free(job.words.items);
    stki_texts_free(&job.warnings);
    stki_texts_free(&job.unused);
    stki_texts_free(&job.one_hot_classes);
    stki_arena_free(&job.arena);
    return status == STK_OK ? dataset : stki_ds_fail(NULL, NULL, &failure);
}

static bool recognise(const char *path, stki_input *first)
{
    return first ? stki_text_is_likely(first) : stki_is_text_folder(path);
}

/* The first of the four in the table of formats stands for them all until the file is read, so it
 * accepts all their options. */
const stki_format stki_format_text = {
    .name = "text",
    .options = STKI_OPTION_CLASSES | STKI_OPTION_LABEL_COLUMN | STKI_OPTION_DATA_KEY |
               STKI_OPTION_LABEL_DTYPE | STKI_OPTION_ROOT | STKI_OPTION_SPARSE |
               STKI_OPTION_DATA_COLUMNS | STKI_OPTION_FIELDS | STKI_OPTION_CLASS_LEVEL |
               STKI_OPTION_WORD_COLUMNS,
    .takes_folders = true,
    .guesses = true,
    .recognise = recognise,
    .open = open_text,
};

const stki_format stki_format_list = {
    .name = "list",
    .options = STKI_OPTION_CLASSES | STKI_OPTION_LABEL_COLUMN | STKI_OPTION_DATA_KEY |
               STKI_OPTION_LABEL_DTYPE | STKI_OPTION_ROOT | STKI_OPTION_FIELDS,
    .guesses = true,
    .recognise = recognise,
    .open = open_text,
};

const stki_format stki_format_table = {
    .name = "table",
    .options = STKI_OPTION_CLASSES | STKI_OPTION_LABEL_COLUMN | STKI_OPTION_LABEL_DTYPE |
               STKI_OPTION_DATA_COLUMNS | STKI_OPTION_FIELDS | STKI_OPTION_WORD_COLUMNS,
    .guesses = true,
    .recognise = recognise,
    .open = open_text,
};

const stki_format stki_format_libsvm = {
    .name = "libsvm",
    .options = STKI_OPTION_CLASSES | STKI_OPTION_LABEL_DTYPE | STKI_OPTION_SPARSE,
    .guesses = true,
    .recognise = recognise,
    .open = open_text,
};
