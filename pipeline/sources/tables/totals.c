/* Tells a spreadsheet's row of totals from the data above it. */
#include <math.h>
#include <stdlib.h>

#include "pipeline/sources/tables/sheet.h"

/* A spreadsheet saves its numbers as rounded for display, but adds them up unrounded. */
static const double TOLERANCE = 1e-3;

enum {
    /* Fewer numbers add up to the next by chance. A word such as "Total" lowers the bar. */
    FEWEST_TERMS = 4,
    FEWEST_NAMED_TERMS = 2
};

static const char *const headings[] = {
    "total",          "totals",   "grand total", "sum",    "summe",  "gesamt",
    "gesamtergebnis", "ergebnis", "totale",      "totaal", "totalt", "somme",
    "suma",           "Итого",    "合计",        "合計",   NULL};

typedef struct column_sum {
    /* The last row's number, or NAN. */
    double total;
    /* Of the rows above. */
    double sum;
    double magnitude;
    int64_t terms;
} column_sum;

typedef struct last_row {
    int64_t line;
    column_sum *columns;
    /* The column in which it says "Total", or STKI_NO_COLUMN. */
    int64_t heading;
    size_t numbers;
    bool has_gaps;
    bool has_words;
} last_row;

static bool is_heading(stki_span cell)
{
    cell.size -= cell.size > 0 && cell.data[cell.size - 1] == ':';
    return stki_span_among(cell, headings) >= 0;
}

static void describe(const stki_sheet *sheet, last_row *row)
{
    for (size_t at = 0; at < sheet->width; at++) {
        stki_span cell = stki_span_trim(sheet->rows.cells[at]);
        double value;
        bool is_number = stki_number_parse(cell, sheet->style, &value) && isfinite(value);
        row->columns[at].total = is_number ? value : NAN;
        if (is_number) {
            row->numbers++;
        } else if (cell.size == 0) {
            row->has_gaps |= sheet->columns[at].filled > 0;
        } else if (row->heading == STKI_NO_COLUMN && row->numbers == 0 && is_heading(cell)) {
            row->heading = (int64_t)at;
        } else {
            row->has_words |= !stki_is_missing_value(cell);
        }
    }
}

/* Whether the last row may still be totals, given the row at hand. The sizes of a column soon
 * outgrow an ordinary number, which spares most files a second pass. */
static bool add_row(const stki_sheet *sheet, last_row *row)
{
    bool is_within_reach = false;
    for (size_t at = 0; at < sheet->width; at++) {
        column_sum *column = &row->columns[at];
        double value;
        if (!isnan(column->total) &&
            stki_number_parse(stki_span_trim(sheet->rows.cells[at]), sheet->style, &value)) {
            column->sum += value;
            column->magnitude += fabs(value);
            column->terms += value != 0;
        }
        is_within_reach |=
            column->total != 0 && column->magnitude <= fabs(column->total) * (1 + TOLERANCE);
    }
    /* A word that recurs is a category. */
    return row->heading == STKI_NO_COLUMN
               ? is_within_reach
               : !is_heading(stki_span_trim(sheet->rows.cells[row->heading]));
}

static bool is_totals(const stki_sheet *sheet, const last_row *row)
{
    size_t sums = 0;
    int64_t terms = 0;
    for (const column_sum *column = row->columns; column < row->columns + sheet->width; column++) {
        if (fabs(column->sum - column->total) <= fabs(column->total) * TOLERANCE) {
            sums++;
            terms = column->total != 0 && column->terms > terms ? column->terms : terms;
        }
    }
    return row->heading != STKI_NO_COLUMN
               ? terms >= FEWEST_NAMED_TERMS || (row->has_gaps && !row->has_words)
               : terms >= FEWEST_TERMS && sums == row->numbers && (row->has_gaps || sums > 1);
}

static stk_status compare(stki_sheet *sheet, last_row *row, stki_failure *failure)
{
    const stki_rows *rows = &sheet->rows;
    describe(sheet, row);
    bool is_possible = row->heading != STKI_NO_COLUMN || !row->has_words;
    stki_sheet_rewind(sheet);
    while (is_possible) {
        STKI_TRY(stki_sheet_next(sheet, failure));
        if (rows->line_number >= row->line) {
            sheet->totals_line = is_totals(sheet, row) ? row->line : 0;
            break;
        }
        is_possible = !stki_sheet_has_full_row(sheet) || add_row(sheet, row);
    }
    return STK_OK;
}

stk_status stki_sheet_find_totals(stki_sheet *sheet, stki_lines last, stki_failure *failure)
{
    if (sheet->row_count < 2 || sheet->width < 2 || sheet->rows.separator == STKI_BLANKS) {
        return STK_OK;
    }
    sheet->rows.lines = last;
    STKI_TRY(stki_sheet_next(sheet, failure));
    last_row row = {.line = sheet->rows.line_number,
                    .columns = calloc(sheet->width, sizeof *row.columns),
                    .heading = STKI_NO_COLUMN};
    stk_status status = row.columns ? compare(sheet, &row, failure) : stki_fail_memory(failure);
    free(row.columns);
    stki_sheet_rewind(sheet);
    return status;
}
