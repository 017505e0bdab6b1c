/* The lines of a JSON Lines file in sequence, with only one of them in memory. */
#ifndef STOKER_PIPELINE_SOURCES_JSONL_LINE_READER_H
#define STOKER_PIPELINE_SOURCES_JSONL_LINE_READER_H

#include "lib/storage/input.h"
#include "lib/text/utf8.h"

/* It starts zeroed. */
typedef struct stki_line_reader {
    stki_input *input;
    int64_t max_bytes;
    /* The latest line, without a byte-order mark or the space before it. It lasts until the next
     * call. Its number counts from 1, and is set after STK_E_DATA too. */
    stki_span line;
    int64_t offset;
    int64_t number;

    char *buffer;
    size_t capacity;
    /* The bytes from `start` to `end` are yet to be taken, and have no line end before `searched`.
     */
    size_t start;
    size_t searched;
    size_t end;
    bool has_ended;
    /* They are the rest of a line that was too long. */
    bool is_dropping;
} stki_line_reader;

/* Nothing of `input` may have been consumed. The buffer of an earlier file is used again. */
void stki_line_reader_start(stki_line_reader *reader, stki_input *input, int64_t max_bytes);

/* Takes the next line that is not blank, or gives STK_END. A line that is too long is STK_E_DATA.
 * So are damaged compression and a file that cannot be JSON Lines, which also end it. */
stk_status stki_line_reader_next(stki_line_reader *reader, stki_failure *failure);

void stki_line_reader_free(stki_line_reader *reader);

/* Without the byte-order mark and the space at its start. Files that were joined end to end have
 * such a mark on later lines too. */
stki_span stki_line_content(stki_span text);

#endif
