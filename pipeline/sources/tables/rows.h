/* Splits the lines of a text into cells. */
#ifndef STOKER_PIPELINE_SOURCES_TABLES_ROWS_H
#define STOKER_PIPELINE_SOURCES_TABLES_ROWS_H

#include <csv.h>

#include "lib/text/reader.h"

enum {
    /* As a separator, it stands for any run of spaces and tabs. */
    STKI_BLANKS = ' '
};

typedef enum stki_quoting {
    STKI_QUOTES_NONE,
    /* No cell starts with a quote, but some hold one. */
    STKI_QUOTES_BARE,
    STKI_QUOTES_PAIRED,
    /* A cell starts with a quote that does not end properly. The row is then one line, split as if
     * quotes meant nothing. */
    STKI_QUOTES_BROKEN
} stki_quoting;

/* Start with zeros, and set the first four members, which may be changed between rows. */
typedef struct stki_rows {
    stki_lines lines;
    char separator;
    bool quotes_are_literal;
    /* Space within quotes is not trimmed. */
    bool keeps_quoted_space;

    /* The row that was taken last. Its cells are trimmed, and last until the next is taken. */
    stki_span line;
    int64_t line_number;
    stki_span *cells;
    size_t count;
    /* `count` without the empty cells at the end. */
    size_t filled;
    stki_quoting quoting;

    size_t cell_capacity;
    char *unquoted;
    size_t unquoted_size;
    size_t unquoted_capacity;
    struct csv_parser parser;
    bool has_parser;
} stki_rows;

/* Takes the next row that has something in a cell, or gives STK_END. */
stk_status stki_rows_next(stki_rows *rows, stki_failure *failure);

/* Whether a word may be read past the end of each cell, as stki_word_number() does. */
static inline bool stki_rows_are_padded(const stki_rows *rows)
{
    return rows->quoting != STKI_QUOTES_PAIRED && rows->lines.rest.size >= sizeof(uint64_t);
}

/* Whether the row is a remark that starts with '#', and not a cell such as "#N/A". */
bool stki_rows_is_comment(const stki_rows *rows);

void stki_rows_free(stki_rows *rows);

#endif
