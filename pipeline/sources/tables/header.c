/* Finds a sheet's header, and the titles above it. A row that might be data is never passed over:
 * at worst it stays, and is reported as a bad row. */
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/sources/tables/sheet.h"

enum {
    MOST_ROWS_ABOVE_DATA = 32,
    MOST_COMPARED_CELLS = 32,
    LONGEST_NAME = 128,
    MOST_WORDS_IN_NAME = 4,
    /* Above any count of cells. */
    KNOWN_NAME_RANK = INT32_MAX
};

const char *const stki_label_names[] = {"label",    "labels",   "target",  "class",   "sentiment",
                                        "polarity", "category", "species", "outcome", NULL};
const char *const stki_text_names[] = {"text",    "sentence", "review",   "comment_text", "tweet",
                                       "content", "message",  "document", "body",         NULL};

const char *const stki_file_headings[] = {"file", "filename", "image", "name", "path", NULL};

typedef struct row_summary {
    /* The places before and after it. */
    stki_lines before;
    stki_lines after;
    size_t cells;
    /* The names of image files count too: no header has them either. */
    size_t numbers;
    bool is_full;
    bool is_comment;
    bool starts_with_image;
    bool has_fraction;
    bool has_long_cell;
    bool has_missing_value;
    bool has_label_name;
    bool has_text_name;
    /* Its cells are 0, 1, 2 and so on, which is pandas' header for columns with no names. */
    bool counts_up;
    /* Its cells are the option `column_names`, or all but one, or mostly among them. */
    bool has_given_names;
} row_summary;

static bool is_asked_for(stki_span cell, const char *option)
{
    return option && stki_span_is(cell, option) && !stki_span_is(cell, "none");
}

bool stki_cell_is_key(stki_span cell, const char *const *fields)
{
    for (; fields && *fields && cell.size > 0; fields++) {
        for (const char *mark = strchr(*fields, '='); mark; mark = strpbrk(mark + 1, ",.")) {
            if (strncasecmp(mark + 1, cell.data, cell.size) == 0 && strlen(mark) > cell.size &&
                strchr(",.:", mark[1 + cell.size])) {
                return true;
            }
        }
    }
    return false;
}

static bool is_sentence(stki_span cell)
{
    for (int32_t word = 0; word < MOST_WORDS_IN_NAME; word++) {
        stki_span_take_word(&cell);
    }
    return cell.size > 0;
}

static bool has_names(const stki_rows *rows, const char *const *names)
{
    size_t at = 0;
    bool lacks_one = false;
    for (; *names; names++) {
        if (at < rows->count && stki_span_equals(rows->cells[at], stki_span_of(*names))) {
            at++;
        } else if (lacks_one) {
            return false;
        } else {
            lacks_one = true;
        }
    }
    return rows->filled > 0 && at >= rows->filled;
}

/* Whether most of its first cells are names, each another. Nothing else shows the header of a sheet
 * of words whose columns have moved. */
static bool has_moved_names(const stki_rows *rows, const char *const *names)
{
    int32_t found[MOST_COMPARED_CELLS];
    size_t compared = rows->filled < MOST_COMPARED_CELLS ? rows->filled : MOST_COMPARED_CELLS;
    size_t count = 0;
    for (size_t at = 0; at < compared; at++) {
        int32_t place = rows->cells[at].size > 0 ? stki_span_among(rows->cells[at], names) : -1;
        for (size_t earlier = 0; earlier < count; earlier++) {
            place = found[earlier] == place ? -1 : place;
        }
        if (place >= 0) {
            found[count++] = place;
        }
    }
    return count > 1 && count * 2 > compared;
}

/* Ids with no extension look like words, so their heading must be known. */
static bool is_id_heading(stki_span cell, const stk_files_opts *opts)
{
    static const char *const names[] = {"id", "image_id", "imageid", "id_code", "image_name", NULL};
    bool is_list = opts->root || (opts->format && strcmp(opts->format, "list") == 0);
    return is_list &&
           (stki_span_among(cell, names) >= 0 || stki_span_among(cell, stki_file_headings) >= 0);
}

static void summarise(const stki_sheet *sheet, const stk_files_opts *opts, row_summary *row)
{
    const stki_rows *rows = &sheet->rows;
    row->after = rows->lines;
    row->is_full = rows->count >= sheet->width && rows->filled <= sheet->width;
    row->is_comment = stki_rows_is_comment(rows);
    row->starts_with_image = stki_cell_names_image(rows->cells[0]);
    row->has_text_name = is_id_heading(rows->cells[0], opts);
    row->counts_up = rows->filled > 2;
    row->has_given_names = opts->column_names && has_names(rows, opts->column_names);
    for (size_t at = 0; at < rows->filled; at++) {
        stki_span cell = rows->cells[at];
        double value;
        if (stki_number_readings(cell, &value)) {
            row->counts_up &= value == (double)row->numbers && stki_is_digit(*cell.data) &&
                              !stki_span_has(cell, '.');
            row->has_fraction |= !stki_number_is_whole(value);
            /* A key that is too large for a column's number can only be its name. */
            row->has_label_name |=
                value >= (double)sheet->width && stki_cell_is_key(cell, opts->fields);
            row->numbers++;
        } else if (stki_cell_names_image(cell)) {
            row->counts_up = false;
            row->numbers++;
        } else if (cell.size > 0) {
            row->counts_up = false;
            row->has_long_cell |=
                cell.size > LONGEST_NAME || (sheet->width == 2 && is_sentence(cell));
            row->has_missing_value |= stki_is_missing_value(cell) || stki_cell_truth(cell) >= 0;
            row->has_label_name |= stki_span_among(cell, stki_label_names) >= 0 ||
                                   is_asked_for(cell, opts->label_column) ||
                                   stki_cell_is_key(cell, opts->fields);
            row->has_text_name |=
                stki_span_among(cell, stki_text_names) >= 0 || is_asked_for(cell, opts->data_key);
        }
        row->cells += cell.size > 0;
    }
    row->has_given_names |=
        opts->column_names && row->numbers == 0 && has_moved_names(rows, opts->column_names);
    /* A sheet that was cut to one column. Further down, that word would be a text. */
    row->has_given_names |= opts->column_names && sheet->width == 1 && row->numbers == 0 &&
                            row->before.number == sheet->body.number &&
                            stki_span_among(rows->cells[0], opts->column_names) >= 0;
}

typedef struct top_rows {
    row_summary rows[MOST_ROWS_ABOVE_DATA];
    int32_t count;
    /* How many numbers a row of data has: the median of the later half. */
    size_t usual_numbers;
    bool has_fractions;
} top_rows;

static bool is_usual(const top_rows *top, size_t numbers)
{
    int32_t lead = 0;
    for (int32_t at = top->count / 2; at < top->count; at++) {
        lead += top->rows[at].numbers >= numbers ? 1 : -1;
    }
    return lead >= 0;
}

static stk_status read_top(stki_sheet *sheet, const stk_files_opts *opts, top_rows *top,
                           stki_failure *failure)
{
    stki_sheet_rewind(sheet);
    for (; top->count < MOST_ROWS_ABOVE_DATA; top->count++) {
        row_summary *row = &top->rows[top->count];
        row->before = sheet->rows.lines;
        stk_status status = stki_rows_next(&sheet->rows, failure);
        if (status == STK_END) {
            break;
        }
        STKI_TRY(status);
        summarise(sheet, opts, row);
    }
    for (int32_t at = top->count / 2; at < top->count; at++) {
        const row_summary *row = &top->rows[at];
        top->has_fractions |= row->has_fraction;
        if (row->numbers > top->usual_numbers && is_usual(top, row->numbers)) {
            top->usual_numbers = row->numbers;
        }
    }
    return STK_OK;
}

/* How much it looks like the header; 0 if not at all. */
static int64_t rank_as_header(const stki_sheet *sheet, const top_rows *top, const row_summary *row)
{
    if (row->is_full && row->has_given_names) {
        return KNOWN_NAME_RANK;
    }
    if (!row->is_full || row->has_long_cell) {
        return 0;
    }
    /* Names may be numbers, such as wavelengths, but "1,label" is a text with its label. */
    if (row->numbers == 0 ? row->has_label_name || row->has_text_name
                          : row->has_label_name && sheet->width > 2) {
        return KNOWN_NAME_RANK;
    }
    if (row->counts_up && top->has_fractions) {
        return (int64_t)row->cells;
    }
    bool is_words = row->numbers == 0 && !row->has_missing_value && top->usual_numbers > 0;
    return is_words && row->cells * 2 > sheet->width ? (int64_t)row->cells : 0;
}

/* The place of the header among the top rows, or -1. */
static int32_t choose_header(const stki_sheet *sheet, const top_rows *top)
{
    int32_t header = -1;
    int64_t best = 1;
    for (int32_t at = 0; at < top->count && best != KNOWN_NAME_RANK; at++) {
        const row_summary *row = &top->rows[at];
        int64_t rank = rank_as_header(sheet, top, row);
        if (rank >= best) {
            header = at;
            best = rank;
        }
        bool is_data = rank == 0 && row->numbers * 2 >= top->usual_numbers &&
                       row->cells * 2 > sheet->width && !row->is_comment &&
                       (row->is_full || row->cells > sheet->width);
        if (is_data || (rank > 0 && row->counts_up)) {
            break;
        }
    }
    return header;
}

/* In a list whose columns are parted by spaces, the files' column may have no name, as in CelebA.
 * Gives the place of such a header, or -1. */
static int32_t find_short_header(const stki_sheet *sheet, const top_rows *top)
{
    int32_t data = 0;
    while (data < top->count && !top->rows[data].starts_with_image) {
        data++;
    }
    if (sheet->rows.separator != STKI_BLANKS || sheet->width <= 2 || data == 0 ||
        data == top->count) {
        return -1;
    }
    const row_summary *row = &top->rows[data - 1];
    return row->cells + 1 == sheet->width && row->numbers == 0 && !row->is_comment ? data - 1 : -1;
}

/* The first `unnamed` columns have no cell in the header. */
static stk_status take_names(stki_sheet *sheet, size_t unnamed, stki_failure *failure)
{
    stki_rows *rows = &sheet->rows;
    STKI_TRY(stki_rows_next(rows, failure));
    sheet->header = rows->line;
    sheet->header_line = rows->line_number;
    for (size_t at = unnamed; at < sheet->width; at++) {
        stki_span name = rows->cells[at - unnamed];
        /* NumPy writes its header as a comment. */
        if (at == 0 && stki_span_starts_with(name, "# ")) {
            name = stki_span_trim(stki_span_after(name, 1));
        }
        if (name.size > 0) {
            name.data = stki_arena_copy(&sheet->names, name.data, name.size);
            if (!name.data) {
                return stki_fail_memory(failure);
            }
            sheet->columns[at].name = name;
        }
    }
    return STK_OK;
}

stk_status stki_sheet_find_header(stki_sheet *sheet, const stk_files_opts *opts,
                                  stki_failure *failure)
{
    top_rows top = {0};
    STKI_TRY(read_top(sheet, opts, &top, failure));
    int32_t header = choose_header(sheet, &top);
    size_t unnamed = header < 0;
    header = header < 0 ? find_short_header(sheet, &top) : header;
    if (header >= 0) {
        sheet->title_rows = header;
        sheet->body = top.rows[header].after;
        sheet->rows.lines = top.rows[header].before;
        return take_names(sheet, unnamed, failure);
    }
    /* With no header, only a table of numbers can tell a title from a damaged row. */
    for (const row_summary *row = top.rows; row < top.rows + top.count; row++) {
        bool is_title = top.usual_numbers > 1 && row->numbers == 0 && !row->has_missing_value &&
                        row->cells < sheet->width;
        if (!is_title && !row->is_comment) {
            break;
        }
        sheet->title_rows++;
        sheet->body = row->after;
    }
    return STK_OK;
}
