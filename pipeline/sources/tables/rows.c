/* Rows with quoted cells go through libcsv. The others are split in place, with no copy. */
#include "pipeline/sources/tables/rows.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"
#include "lib/text/number.h"
#include "lib/text/words.h"

/* Whether trimming could take it off. Bytes above ASCII might be part of a no-break space. */
static inline bool may_be_padding(char byte)
{
    return (int8_t)byte <= ' ';
}

static inline stki_span trim_cell(stki_span cell)
{
    bool is_bare =
        cell.size > 0 && !may_be_padding(*cell.data) && !may_be_padding(cell.data[cell.size - 1]);
    return is_bare ? cell : stki_span_trim(cell);
}

static void keep_cell(stki_rows *rows, stki_span cell)
{
    cell = trim_cell(cell);
    rows->cells[rows->count++] = cell;
    rows->filled = cell.size > 0 ? rows->count : rows->filled;
}

static size_t count_byte(stki_span text, char byte)
{
    size_t count = 0;
    for (size_t at = 0; at < text.size; at++) {
        count += text.data[at] == byte;
    }
    return count;
}

/* stki_word_find() for the under eight bytes from `at` on, after which the line's end counts as
 * `byte`. */
static inline uint64_t find_in_end(stki_span line, size_t at, char byte)
{
    size_t left = line.size - at;
    uint64_t found = UINT64_C(0x80) << (left * CHAR_BIT);
    if (at > 0) {
        uint64_t last = stki_word_find(stki_load_le64(line.data + line.size - sizeof last), byte);
        return found | (last >> CHAR_BIT >> ((sizeof last - 1 - left) * CHAR_BIT));
    }
    for (; at < line.size; at++) {
        found |= line.data[at] == byte ? UINT64_C(0x80) << (at * CHAR_BIT) : 0;
    }
    return found;
}

/* Most cells are too short for memchr() to pay, so this looks at eight bytes at a time. */
static stk_status split_at_separators(stki_rows *rows, stki_failure *failure)
{
    const stki_span line = rows->line;
    const char separator = rows->separator;
    const char *start = line.data;
    size_t count = 0;
    for (size_t at = 0; at <= line.size; at += sizeof(uint64_t)) {
        if (!STKI_RESERVE(rows->cells, rows->cell_capacity, count + sizeof(uint64_t))) {
            return stki_fail_memory(failure);
        }
        uint64_t found = at + sizeof found <= line.size
                             ? stki_word_find(stki_load_le64(line.data + at), separator)
                             : find_in_end(line, at, separator);
        for (stki_span *cells = rows->cells; found; found &= found - 1) {
            const char *end = line.data + at + (size_t)__builtin_ctzll(found) / CHAR_BIT;
            cells[count++] = trim_cell((stki_span){start, (size_t)(end - start)});
            start = end + 1;
        }
    }
    rows->count = rows->filled = count;
    while (rows->filled > 0 && rows->cells[rows->filled - 1].size == 0) {
        rows->filled--;
    }
    return STK_OK;
}

static stk_status split_plainly(stki_rows *rows, stki_failure *failure)
{
    if (rows->separator != STKI_BLANKS) {
        return split_at_separators(rows, failure);
    }
    rows->count = 0;
    rows->filled = 0;
    stki_span rest = rows->line;
    do {
        if (!STKI_RESERVE(rows->cells, rows->cell_capacity, rows->count + 1)) {
            return stki_fail_memory(failure);
        }
        keep_cell(rows, stki_span_take_word(&rest));
    } while (stki_span_trim(rest).size > 0);
    return STK_OK;
}

static bool opens_quotes(const stki_rows *rows)
{
    for (size_t at = 0; at < rows->count; at++) {
        if (stki_span_starts_with(rows->cells[at], "\"")) {
            return true;
        }
    }
    return false;
}

static void take_parsed_cell(void *data, size_t size, void *user)
{
    stki_rows *rows = user;
    char *copy = memcpy(rows->unquoted + rows->unquoted_size, data, size);
    rows->unquoted_size += size;
    keep_cell(rows, (stki_span){copy, size});
    if (rows->keeps_quoted_space) {
        rows->cells[rows->count - 1] = (stki_span){copy, size};
    }
}

/* The row ends with the first line that leaves no quote open. Gives STK_END if it is malformed. */
static stk_status split_quoted(stki_rows *rows, stki_failure *failure)
{
    stki_lines ahead = rows->lines;
    stki_span line = rows->line;
    for (size_t quotes = count_byte(line, '"'); quotes % 2 != 0; quotes += count_byte(line, '"')) {
        if (!stki_lines_next(&ahead, &line)) {
            return STK_END;
        }
    }
    stki_span row = {rows->line.data, (size_t)(ahead.rest.data - rows->line.data)};
    if (!STKI_RESERVE(rows->unquoted, rows->unquoted_capacity, row.size) ||
        !STKI_RESERVE(rows->cells, rows->cell_capacity, count_byte(row, rows->separator) + 1)) {
        return stki_fail_memory(failure);
    }
    if (!rows->has_parser) {
        csv_init(&rows->parser, CSV_STRICT);
        rows->has_parser = true;
    }
    csv_set_delim(&rows->parser, (unsigned char)rows->separator);
    csv_set_blk_size(&rows->parser, row.size);
    rows->count = 0;
    rows->filled = 0;
    rows->unquoted_size = 0;
    size_t parsed = csv_parse(&rows->parser, row.data, row.size, take_parsed_cell, NULL, rows);
    int problem = csv_error(&rows->parser);
    csv_fini(&rows->parser, NULL, NULL, NULL);
    if (parsed < row.size) {
        return problem == CSV_EPARSE ? STK_END : stki_fail_memory(failure);
    }
    rows->lines = ahead;
    return STK_OK;
}

static stk_status split(stki_rows *rows, stki_failure *failure)
{
    STKI_TRY(split_plainly(rows, failure));
    rows->quoting = stki_span_has(rows->line, '"') ? STKI_QUOTES_BARE : STKI_QUOTES_NONE;
    if (rows->quoting == STKI_QUOTES_NONE || rows->quotes_are_literal ||
        rows->separator == STKI_BLANKS || !opens_quotes(rows)) {
        return STK_OK;
    }
    stk_status status = split_quoted(rows, failure);
    rows->quoting = status == STK_OK ? STKI_QUOTES_PAIRED : STKI_QUOTES_BROKEN;
    return status == STK_END ? split_plainly(rows, failure) : status;
}

stk_status stki_rows_next(stki_rows *rows, stki_failure *failure)
{
    while (stki_lines_next(&rows->lines, &rows->line)) {
        rows->line_number = rows->lines.number;
        STKI_TRY(split(rows, failure));
        if (rows->filled > 0) {
            return STK_OK;
        }
    }
    return STK_END;
}

bool stki_rows_is_comment(const stki_rows *rows)
{
    return stki_span_starts_with(rows->line, "# ") ||
           (rows->count == 1 && stki_span_starts_with(rows->line, "#") &&
            !stki_is_missing_value(rows->cells[0]));
}

void stki_rows_free(stki_rows *rows)
{
    if (rows->has_parser) {
        csv_free(&rows->parser);
    }
    free(rows->cells);
    free(rows->unquoted);
    *rows = (stki_rows){0};
}
