/* A text file seen as columns: its separator, its header, and what each column holds. */
#ifndef STOKER_PIPELINE_SOURCES_TABLES_SHEET_H
#define STOKER_PIPELINE_SOURCES_TABLES_SHEET_H

#include <stoker/files.h>

#include "lib/text/number.h"
#include "pipeline/sources/common/texts.h"
#include "pipeline/sources/tables/rows.h"

/* How fastText marks a label. */
#define STKI_LABEL_PREFIX "__label__"

enum {
    STKI_NO_COLUMN = -1,
    /* How many rows at the start of a file decide its format and layout. */
    STKI_SAMPLE_ROWS = 200
};

typedef struct stki_column {
    /* Empty if there is no header. */
    stki_span name;
    /* Cells that are not empty, and those of them that are numbers, that start with a letter, that
     * hold several words, and that name an image file. */
    int64_t filled;
    int64_t numbers;
    int64_t words;
    int64_t phrases;
    int64_t files;
    /* Those that start with two numbers, and the codes and dates: they have digits, but are neither
     * words nor quantities such as "12 kg". */
    int64_t vectors;
    int64_t codes;
    /* The dates among the first STKI_SAMPLE_ROWS that are filled; only with `finds_dates`. */
    int64_t dates;
    size_t bytes;
    /* Of its numbers. The range holds only if none has a fraction. */
    bool has_fraction;
    double lowest;
    double highest;
    /* How many are one above all that came before. */
    int64_t steps;
} stki_column;

/* Start with zeros. It points into the text. */
typedef struct stki_sheet {
    stki_rows rows;
    /* 0 if the text has no columns; the rest is then unset. */
    size_t width;
    stki_column *columns;
    /* Its lines are a label, a space and a text, of which the columns cover the first word. */
    bool has_leading_labels;
    /* Lines that start with the name of an image have columns even if only spaces part them. */
    bool splits_lists;
    bool finds_dates;
    /* Where the rows of data start, and how many have the right number of cells. */
    stki_lines body;
    int64_t row_count;
    /* The header as written, and its line; or empty and 0. */
    stki_span header;
    int64_t header_line;
    /* Rows above the header or the data. */
    int64_t title_rows;
    /* The line of a last row that adds up the others, or 0. */
    int64_t totals_line;
    /* That row is data like any other, as it was to the programs and saved states of 1.0. */
    bool keeps_totals;
    stki_number_style style;
    stki_arena names;
} stki_sheet;

/* Finds all of the above, in one pass over the text and a few over its start. */
stk_status stki_sheet_open(stki_sheet *sheet, const stki_text *text, const stk_files_opts *opts,
                           stki_failure *failure);
void stki_sheet_free(stki_sheet *sheet);

/* The two first steps of that. The first leaves `body` at the top, and the second moves it on. */
stk_status stki_sheet_find_separator(stki_sheet *sheet, const stki_text *text,
                                     stki_failure *failure);
stk_status stki_sheet_find_header(stki_sheet *sheet, const stk_files_opts *opts,
                                  stki_failure *failure);

/* A later step, which sets `totals_line`. `last` is the place before the last row of data. */
stk_status stki_sheet_find_totals(stki_sheet *sheet, stki_lines last, stki_failure *failure);

static inline void stki_sheet_rewind(stki_sheet *sheet)
{
    sheet->rows.lines = sheet->body;
}

/* Takes the next row of data into `sheet->rows`, or gives STK_END. */
stk_status stki_sheet_next(stki_sheet *sheet, stki_failure *failure);

/* Whether that row is no comment, and has a cell for each column. */
static inline bool stki_sheet_has_full_row(const stki_sheet *sheet)
{
    return sheet->rows.count >= sheet->width && !stki_rows_is_comment(&sheet->rows);
}

/* STK_E_DATA unless that row has a cell for each column and nothing beyond. With `last_is_open`,
 * an unquoted last cell takes the rest of the line, separators included. */
stk_status stki_sheet_check_row(stki_sheet *sheet, bool last_is_open, stki_failure *failure);

/* For a message: `column 3`, or `column 3 ("name")`. Columns count from 0, as in the options. */
typedef struct stki_column_title {
    char text[STKI_EXCERPT_SIZE * 2];
} stki_column_title;

stki_column_title stki_sheet_title(const stki_sheet *sheet, int64_t column);

/* Whether most of its cells that are not empty are of the counted kind. */
static inline bool stki_column_mostly(const stki_column *column, int64_t count)
{
    return count * 2 > column->filled;
}

/* Whether only spaces part its columns, and the first names images. */
static inline bool stki_sheet_is_spaced_list(const stki_sheet *sheet)
{
    return sheet->width > 1 && sheet->rows.separator == STKI_BLANKS &&
           stki_column_mostly(sheet->columns, sheet->columns->files);
}

/* 1 or 0 for "true" or "false" in any case; else -1. */
int32_t stki_cell_truth(stki_span cell);
bool stki_cell_is_number(stki_span cell);
bool stki_cell_starts_with_letter(stki_span cell);
bool stki_cell_names_image(stki_span cell);
/* Takes a number off a cell such as "1 2 3" or "[1, 2, 3]". Empty if none is left. */
stki_span stki_cell_take_item(stki_span *rest);
/* Whether the option `fields`, which may be NULL, has it as a column's name. */
bool stki_cell_is_key(stki_span cell, const char *const *fields);

/* The usual names of columns, the most telling first. They end with NULL. */
extern const char *const stki_label_names[];
extern const char *const stki_text_names[];
extern const char *const stki_file_headings[];

#endif
