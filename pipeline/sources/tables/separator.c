/* Finds what parts the cells of a text, from its first rows. */
#include <string.h>

#include "lib/base/arith.h"
#include "pipeline/sources/tables/sheet.h"

#define SEPARATOR_LINE "sep="

/* How well a separator fits. Rows weigh more the later they come, so that titles count little. */
typedef struct trial {
    char separator;
    /* The count of cells that most rows have, and that without columns that are always empty. */
    size_t count;
    size_t width;
    int64_t score;
    int64_t total;
} trial;

typedef struct row_shape {
    size_t count;
    size_t filled;
} row_shape;

/* Whether the row could have been written with the separator that split it. */
static bool is_plausible(const stki_sheet *sheet)
{
    const stki_rows *rows = &sheet->rows;
    if (rows->separator != STKI_BLANKS) {
        return rows->separator == '\t' || rows->quoting == STKI_QUOTES_NONE ||
               rows->quoting == STKI_QUOTES_PAIRED;
    }
    size_t numbers = 0;
    for (size_t at = 0; at < rows->count; at++) {
        numbers += stki_cell_is_number(rows->cells[at]);
    }
    return numbers * 2 > rows->count ||
           (sheet->splits_lists && stki_cell_names_image(rows->cells[0]));
}

/* A header such as "label,text" settles the matter, however many separators the texts hold. */
static bool is_text_header(const stki_rows *rows)
{
    bool has_label = false;
    bool has_text = false;
    for (size_t at = 0; at < rows->count; at++) {
        has_label |= stki_span_among(rows->cells[at], stki_label_names) >= 0;
        has_text |= stki_span_among(rows->cells[at], stki_text_names) >= 0;
    }
    return has_label && has_text && rows->separator != STKI_BLANKS;
}

static void score(trial *result, const row_shape *shapes, int64_t count)
{
    /* Boyer and Moore's vote finds the majority, if there is one. */
    int64_t lead = 0;
    for (int64_t row = 0; row < count; row++) {
        lead += shapes[row].count == result->count ? row + 1 : -(row + 1);
        if (lead < 0) {
            result->count = shapes[row].count;
            lead = -lead;
        }
    }
    for (int64_t row = 0; row < count; row++) {
        result->total += row + 1;
        if (shapes[row].count == result->count && result->count > 1) {
            result->score += row + 1;
            result->width = shapes[row].filled > result->width ? shapes[row].filled : result->width;
        }
    }
}

static stk_status try_separator(stki_sheet *sheet, char separator, trial *result,
                                stki_failure *failure)
{
    stki_rows *rows = &sheet->rows;
    rows->separator = separator;
    stki_sheet_rewind(sheet);
    *result = (trial){.separator = separator};
    row_shape shapes[STKI_SAMPLE_ROWS];
    int64_t count = 0;
    stk_status status = STK_OK;
    while (count < STKI_SAMPLE_ROWS && (status = stki_rows_next(rows, failure)) == STK_OK) {
        if (count == 0 && is_text_header(rows)) {
            *result = (trial){separator, rows->count, rows->filled, INT32_MAX, INT32_MAX};
            return STK_OK;
        }
        if (!stki_rows_is_comment(rows)) {
            shapes[count++] = (row_shape){is_plausible(sheet) ? rows->count : 0, rows->filled};
        }
    }
    score(result, shapes, count);
    return status < 0 ? status : STK_OK;
}

/* A tab-separated file may hold bare quotes, or be a spreadsheet's, with quoted cells. */
static stk_status decide_tab_quoting(stki_sheet *sheet, stki_failure *failure)
{
    stki_rows *rows = &sheet->rows;
    stki_sheet_rewind(sheet);
    int64_t lead = 0;
    stk_status status = stki_span_has(sheet->body.rest, '"') ? STK_OK : STK_END;
    while (status == STK_OK && (status = stki_rows_next(rows, failure)) == STK_OK) {
        /* Two bare quotes on different lines would swallow the rows between them, tabs and all. */
        bool swallows = false;
        for (size_t at = 0; at < rows->count && rows->lines.number > rows->line_number; at++) {
            swallows |= stki_span_has(rows->cells[at], '\t');
        }
        if (rows->quoting != STKI_QUOTES_NONE) {
            lead += rows->quoting == STKI_QUOTES_PAIRED && !swallows ? 1 : -1;
        }
    }
    rows->quotes_are_literal = lead <= 0;
    return status < 0 ? status : STK_OK;
}

/* Whether nearly all lines are a label, a space and words, as in "1 a fine film". */
static bool has_leading_labels(stki_lines lines)
{
    int64_t count = 0;
    int64_t labelled = 0;
    stki_span line;
    for (; count < STKI_SAMPLE_ROWS && stki_lines_next_filled(&lines, &line); count++) {
        double value;
        stki_span first = stki_span_take_word(&line);
        stki_span second = stki_span_take_word(&line);
        bool is_label = stki_span_starts_with(first, STKI_LABEL_PREFIX) ||
                        stki_number_parse(first, STKI_PLAIN_NUMBERS, &value);
        labelled += is_label && second.size > 0 && !strchr(",;|", *second.data) &&
                    !stki_cell_is_number(second);
    }
    return labelled * 5 > count * 4;
}

/* Whether it is numbers, or texts under a header such as "text". */
static bool is_one_column(stki_lines lines)
{
    int64_t lead = 0;
    stki_span line;
    for (int64_t row = 0; row < STKI_SAMPLE_ROWS && stki_lines_next_filled(&lines, &line); row++) {
        if (row == 0 && stki_span_among(line, stki_text_names) >= 0) {
            return true;
        }
        lead += stki_cell_is_number(line) ? row + 1 : -(row + 1);
    }
    return lead > 0;
}

/* Excel's "sep=;" line, or 0. */
static char take_declared_separator(stki_lines *lines)
{
    stki_lines ahead = *lines;
    stki_span line;
    const size_t place = strlen(SEPARATOR_LINE);
    if (!stki_lines_next(&ahead, &line) || !stki_span_starts_with(line, SEPARATOR_LINE) ||
        line.size <= place || !stki_span_has(stki_span_of("\t;,|: "), line.data[place])) {
        return 0;
    }
    *lines = ahead;
    return line.data[place];
}

stk_status stki_sheet_find_separator(stki_sheet *sheet, const stki_text *text,
                                     stki_failure *failure)
{
    sheet->body = stki_lines_of(text);
    const char declared[] = {take_declared_separator(&sheet->body), '\0'};
    trial best = {0};
    /* A later one must be clearly better: "1,5;2,5" splits evenly at its commas too. */
    for (const char *separator = *declared ? declared : "\t;,| "; *separator; separator++) {
        trial result;
        STKI_TRY(try_separator(sheet, *separator, &result, failure));
        if (result.score * 2 > result.total && result.score * 4 > best.score * 5) {
            best = result;
        }
    }
    sheet->has_leading_labels = best.separator != '\t' && has_leading_labels(sheet->body);
    if (sheet->has_leading_labels) {
        best = (trial){.separator = STKI_BLANKS, .width = 2};
    } else if (best.width == 0 && is_one_column(sheet->body)) {
        best = (trial){.separator = *(*declared ? declared : ","), .width = 1};
    }
    sheet->rows.separator = best.separator;
    sheet->width = best.width;
    return best.separator == '\t' ? decide_tab_quoting(sheet, failure) : STK_OK;
}
