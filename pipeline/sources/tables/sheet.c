#include "pipeline/sources/tables/sheet.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <utf8proc.h>

#include "lib/storage/folder.h"
#include "lib/text/words.h"

enum {
    /* Each costs about 100 bytes while the file is opened. */
    MOST_COLUMNS = 1 << 22,
    EXTENSION_ROOM = 16,
    DATE_ROOM = 48,
    /* After so many cells of one kind, a glance at the next is enough. */
    SETTLED_CELLS = 4096
};

/* Cells that read only with a point, only with a comma, or both ways and hold a point. */
typedef struct mark_votes {
    int64_t points;
    int64_t commas;
    int64_t ambiguous_points;
} mark_votes;

int32_t stki_cell_truth(stki_span cell)
{
    bool may_be_one = (cell.size == strlen("false") || cell.size == strlen("true")) &&
                      stki_ascii_lower(cell.data[cell.size - 1]) == 'e';
    return may_be_one ? stki_span_among(cell, (const char *const[]){"false", "true", NULL}) : -1;
}

bool stki_cell_is_number(stki_span cell)
{
    return stki_number_readings(cell, NULL) != 0;
}

bool stki_cell_names_image(stki_span cell)
{
    char ending[EXTENSION_ROOM] = {0};
    size_t size = cell.size < sizeof ending ? cell.size : sizeof ending - 1;
    memcpy(ending, cell.data + cell.size - size, size);
    return stki_has_image_extension(ending);
}

bool stki_cell_starts_with_letter(stki_span cell)
{
    int32_t code = cell.size > 0 ? stki_ascii_lower((uint8_t)*cell.data) : 0;
    if (code < STKI_ASCII_END) {
        return code >= 'a' && code <= 'z';
    }
    if (stki_utf8_decode(cell, &code) == 0) {
        return false;
    }
    utf8proc_category_t category = utf8proc_category(code);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
}

stki_span stki_cell_take_item(stki_span *rest)
{
    stki_span item;
    do {
        item = stki_span_take_word(rest);
        item = stki_span_after(item, item.size > 0 && *item.data == '[');
        item.size -=
            item.size > 0 && (item.data[item.size - 1] == ',' || item.data[item.size - 1] == ']');
    } while (item.size == 0 && rest->size > 0);
    return item;
}

static bool is_vector(stki_span cell)
{
    stki_span first = stki_cell_take_item(&cell);
    return stki_cell_is_number(first) && stki_cell_is_number(stki_cell_take_item(&cell));
}

/* A quantity is one number with a sign or a unit around it. */
static bool is_code(stki_span cell)
{
    while (cell.size > 0 && !stki_is_digit(*cell.data)) {
        cell = stki_span_after(cell, 1);
    }
    stki_span number = cell;
    while (number.size > 0 && !stki_is_digit(number.data[number.size - 1])) {
        number.size--;
    }
    stki_span unit = stki_span_after(cell, number.size);
    return number.size > 0 && (!stki_cell_is_number(number) || stki_span_starts_with(unit, "_") ||
                               (unit.size > 1 && *unit.data == '-'));
}

/* A time of day may follow. */
static bool is_date(stki_span cell)
{
    static const char *const forms[] = {"%Y-%m-%d", "%Y/%m/%d",  "%m/%d/%Y", "%d/%m/%Y",
                                        "%d.%m.%Y", "%d-%m-%Y",  "%m-%d-%Y", "%d-%b-%Y",
                                        "%d %b %Y", "%b %d, %Y", NULL};
    /* "1.2.10" is a version. */
    size_t shortest = strlen(stki_span_has(cell, '.') ? "1.2.2024" : "1/2/24");
    char text[DATE_ROOM] = {0};
    if (cell.size < shortest || cell.size >= sizeof text) {
        return false;
    }
    memcpy(text, cell.data, cell.size);
    for (const char *const *form = forms; *form; form++) {
        const char *rest = strptime(text, *form, &(struct tm){0});
        if (rest && strchr(" T,", *rest)) {
            return true;
        }
    }
    return false;
}

static void survey_other(stki_column *column, stki_span cell)
{
    column->phrases += stki_span_has(cell, ' ');
    column->files += stki_span_has(cell, '.') && stki_cell_names_image(cell);
    if (stki_cell_starts_with_letter(cell)) {
        column->words++;
    } else if (is_vector(cell)) {
        column->vectors++;
    } else {
        column->codes += is_code(cell);
    }
}

static inline void count_number(stki_column *column, double value)
{
    if (column->numbers++ == 0) {
        column->lowest = column->highest = value;
    }
    if (!column->has_fraction) {
        column->steps += value == column->highest + 1;
        column->lowest = column->lowest < value ? column->lowest : value;
        column->highest = column->highest > value ? column->highest : value;
        column->has_fraction = !stki_number_is_whole(value);
    }
}

static void survey_cell(stki_column *column, stki_span cell, mark_votes *votes)
{
    /* Values matter only while the column may hold classes. */
    double value = 0;
    uint32_t readings = stki_number_readings(cell, column->has_fraction ? NULL : &value);
    if (!readings && stki_is_missing_value(cell)) {
        return;
    }
    column->filled++;
    column->bytes += cell.size;
    if (!readings && (value = stki_cell_truth(cell)) < 0) {
        survey_other(column, cell);
        return;
    }
    votes->points += readings == STKI_READS_WITH_POINT;
    votes->commas += readings == STKI_READS_WITH_COMMA;
    votes->ambiguous_points += (readings & STKI_READS_AMBIGUOUSLY) && stki_span_has(cell, '.');
    count_number(column, value);
}

/* Only majorities count in a column of fractions or of dates, so a cell that looks like thousands
 * before it is not parsed here. `has_comma` says that its row might speak for a decimal comma. */
static inline bool survey_at_a_glance(stki_column *column, stki_span cell, bool has_comma,
                                      mark_votes *votes)
{
    if (column->filled < SETTLED_CELLS || cell.size == 0 || has_comma ||
        !stki_is_digit(cell.data[cell.size - 1])) {
        return false;
    }
    if (column->has_fraction && votes->commas == 0 && votes->points > 0) {
        column->numbers++;
        votes->points++;
    } else if (column->codes == column->filled &&
               column->bytes == (size_t)column->filled * cell.size) {
        column->codes++;
    } else {
        return false;
    }
    column->filled++;
    column->bytes += cell.size;
    return true;
}

/* The majority decides. Thousands marks count only if no cell speaks against it. */
static stki_number_style elect_style(mark_votes votes, char separator)
{
    /* Semicolons come from the countries in which "1.234" is over a thousand. */
    if (separator != ';') {
        votes.points += votes.ambiguous_points;
    }
    if (votes.points > votes.commas) {
        return (stki_number_style){'.', votes.commas == 0};
    }
    if (votes.commas > 0) {
        return (stki_number_style){',', votes.points == 0};
    }
    return (stki_number_style){separator == ',' ? '.' : '\0', true};
}

static void survey_row(stki_sheet *sheet, mark_votes *votes)
{
    const stki_rows *rows = &sheet->rows;
    const bool is_padded = stki_rows_are_padded(rows);
    bool has_comma = rows->separator == ',' ? rows->quoting == STKI_QUOTES_PAIRED
                                            : stki_span_has(rows->line, ',');
    for (size_t at = 0; at < sheet->width; at++) {
        stki_column *column = &sheet->columns[at];
        stki_span cell = rows->cells[at];
        double whole;
        if (is_padded && !column->has_fraction && stki_word_number(cell, false, &whole)) {
            column->filled++;
            column->bytes += cell.size;
            count_number(column, whole);
        } else if (!survey_at_a_glance(column, cell, has_comma, votes)) {
            survey_cell(column, cell, votes);
            column->dates += sheet->finds_dates && column->filled <= STKI_SAMPLE_ROWS &&
                             column->numbers < column->filled && is_date(cell);
        }
    }
}

/* `last` becomes the place before the last row with several cells; a footnote has only one. */
static stk_status survey(stki_sheet *sheet, stki_lines *last, stki_failure *failure)
{
    const stki_rows *rows = &sheet->rows;
    mark_votes votes = {0};
    stki_sheet_rewind(sheet);
    stk_status status;
    for (stki_lines before = rows->lines; (status = stki_sheet_next(sheet, failure)) == STK_OK;
         before = rows->lines) {
        if (stki_sheet_has_full_row(sheet) && rows->line_number != sheet->totals_line) {
            *last = rows->filled > 1 ? before : *last;
            survey_row(sheet, &votes);
            sheet->row_count++;
        }
    }
    sheet->style = elect_style(votes, rows->separator);
    stki_sheet_rewind(sheet);
    return status == STK_END ? STK_OK : status;
}

/* Totals would hide that a column counts the rows or holds classes, so it starts over without. */
static stk_status survey_data(stki_sheet *sheet, stki_failure *failure)
{
    stki_lines last = {0};
    STKI_TRY(survey(sheet, &last, failure));
    STKI_TRY(last.rest.data ? stki_sheet_find_totals(sheet, last, failure) : STK_OK);
    if (sheet->totals_line == 0 || sheet->keeps_totals) {
        return STK_OK;
    }
    for (size_t at = 0; at < sheet->width; at++) {
        sheet->columns[at] = (stki_column){.name = sheet->columns[at].name};
    }
    sheet->row_count = 0;
    return survey(sheet, &last, failure);
}

/* Whether the first line is one of `names`, which may be NULL, and nothing else. */
static bool starts_with_name(stki_lines lines, const char *const *names)
{
    stki_span line;
    if (!names || !stki_lines_next_filled(&lines, &line)) {
        return false;
    }
    bool is_quoted = line.size > 2 && *line.data == '"' && line.data[line.size - 1] == '"';
    return stki_span_among(is_quoted ? (stki_span){line.data + 1, line.size - 2} : line, names) >=
           0;
}

/* Named fields need a column. Under a header it may be quoted; else each line is a cell. */
static void make_one_column(stki_sheet *sheet, const char *const *fields)
{
    stki_lines lines = sheet->body;
    stki_span line;
    bool has_header = stki_lines_next_filled(&lines, &line) && stki_cell_is_key(line, fields);
    sheet->width = 1;
    sheet->rows.separator = has_header ? ',' : '\n';
    sheet->rows.quotes_are_literal = !has_header;
}

stk_status stki_sheet_open(stki_sheet *sheet, const stki_text *text, const stk_files_opts *opts,
                           stki_failure *failure)
{
    sheet->splits_lists = opts->fields || opts->column_names ||
                          (opts->label_column && strcmp(opts->label_column, "none") != 0);
    STKI_TRY(stki_sheet_find_separator(sheet, text, failure));
    if (sheet->width == 0 && opts->fields) {
        make_one_column(sheet, opts->fields);
    } else if (sheet->width == 0 && starts_with_name(sheet->body, opts->column_names)) {
        sheet->width = 1;
        sheet->rows.separator = ',';
    }
    if (sheet->width == 0) {
        return STK_OK;
    }
    if (sheet->width > MOST_COLUMNS) {
        return stki_fail(failure, STK_E_DATA, "it has %zu columns, and the limit is %d",
                         sheet->width, MOST_COLUMNS);
    }
    sheet->columns = calloc(sheet->width, sizeof *sheet->columns);
    if (!sheet->columns) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(stki_sheet_find_header(sheet, opts, failure));
    sheet->finds_dates = opts->raw_cells != 0;
    sheet->keeps_totals = !opts->raw_cells && !opts->ignore_labels;
    return survey_data(sheet, failure);
}

void stki_sheet_free(stki_sheet *sheet)
{
    stki_rows_free(&sheet->rows);
    free(sheet->columns);
    stki_arena_free(&sheet->names);
    *sheet = (stki_sheet){0};
}

stk_status stki_sheet_next(stki_sheet *sheet, stki_failure *failure)
{
    /* Files that were joined end to end repeat their header. A row of numbers may be data, though.
     */
    do {
        STKI_TRY(stki_rows_next(&sheet->rows, failure));
    } while (stki_span_equals(sheet->rows.line, sheet->header) &&
             !stki_cell_is_number(sheet->rows.cells[sheet->rows.filled - 1]));
    return STK_OK;
}

stk_status stki_sheet_check_row(stki_sheet *sheet, bool last_is_open, stki_failure *failure)
{
    stki_rows *rows = &sheet->rows;
    if (rows->quoting == STKI_QUOTES_BROKEN && rows->separator != '\t') {
        return stki_fail(failure, STK_E_DATA,
                         "a quoted cell is not closed, or a quote within it is not doubled");
    }
    if (rows->filled > sheet->width && last_is_open && rows->quoting != STKI_QUOTES_PAIRED) {
        stki_span *last = &rows->cells[sheet->width - 1];
        *last = stki_span_trim(stki_span_after(rows->line, (size_t)(last->data - rows->line.data)));
    } else if (rows->count < sheet->width || rows->filled > sheet->width) {
        size_t count = rows->count < sheet->width ? rows->count : rows->filled;
        return stki_fail(failure, STK_E_DATA, "the row has %zu cell%s, not %zu: \"%s\"", count,
                         count == 1 ? "" : "s", sheet->width, stki_excerpt_of(rows->line).text);
    }
    return STK_OK;
}

stki_column_title stki_sheet_title(const stki_sheet *sheet, int64_t column)
{
    stki_column_title title;
    stki_span name = sheet->columns[column].name;
    snprintf(title.text, sizeof title.text, "column %" PRId64 "%s%s%s", column,
             name.size > 0 ? " (\"" : "", stki_excerpt_of(name).text, name.size > 0 ? "\")" : "");
    return title;
}
