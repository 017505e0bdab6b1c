/* Text files, whatever their encoding and line ends, as UTF-8 in memory. */
#ifndef STOKER_LIB_TEXT_READER_H
#define STOKER_LIB_TEXT_READER_H

#include "lib/storage/input.h"
#include "lib/text/encoding.h"

enum {
    STKI_DEFAULT_LINE_LIMIT = 64 * 1024 * 1024
};

/* Every line ends with '\n', and no byte-order mark is left. Damage in a Unicode file stays as
 * bytes that are not valid UTF-8, so that it spoils only its own line. */
typedef struct stki_text {
    char *data;
    size_t size;
    /* What it was converted from; NULL for UTF-8. */
    const char *encoding;
    /* The last line had no end in the file. */
    bool was_unfinished;
} stki_text;

/* Whether the start of the input is text in an encoding that we read. It allocates nothing. */
bool stki_text_is_likely(const stki_input *input);

/* Both read everything. Binary data, and a line above `max_line_bytes` as stored, are STK_E_DATA.
 * Failures name the path, and leave nothing to free. `named` is the encoding, or NULL to detect it.
 */
stk_status stki_text_read(stki_input *input, int64_t max_line_bytes, const char *named,
                          stki_text *text, stki_failure *failure);
stk_status stki_text_load(const char *path, int64_t max_line_bytes, stki_text *text,
                          stki_failure *failure);

void stki_text_free(stki_text *text);

/* The same for bytes in memory. The caller sets `text->data`, with room for stki_encoding_bound().
 */
stk_status stki_text_decode(stki_span bytes, stki_text *text, stki_failure *failure);

/* Puts the path, and the line unless that is 0, before the cause. Returns the failure's status. */
stk_status stki_fail_at_line(stki_failure *failure, const char *path, int64_t line);

/* A place in a text. A copy of it is a bookmark. */
typedef struct stki_lines {
    stki_span rest;
    /* Of the line that was taken last, from 1. */
    int64_t number;
} stki_lines;

static inline stki_lines stki_lines_of(const stki_text *text)
{
    return (stki_lines){.rest = {text->data, text->size}};
}

/* Takes a line, without its end. False if none is left. */
bool stki_lines_next(stki_lines *lines, stki_span *line);

/* The same, but passes over blank lines, and trims the one that it takes. */
bool stki_lines_next_filled(stki_lines *lines, stki_span *line);

#endif
