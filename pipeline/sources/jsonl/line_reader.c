#include "pipeline/sources/jsonl/line_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"
#include "lib/text/encoding.h"
#include "lib/text/json_walk.h"

enum {
    /* It stays in the cache between being read and being searched. */
    READ_SIZE = 128 << 10
};

void stki_line_reader_start(stki_line_reader *reader, stki_input *input, int64_t max_bytes)
{
    *reader = (stki_line_reader){.input = input,
                                 .max_bytes = max_bytes,
                                 .buffer = reader->buffer,
                                 .capacity = reader->capacity};
}

void stki_line_reader_free(stki_line_reader *reader)
{
    free(reader->buffer);
}

stki_span stki_line_content(stki_span text)
{
    size_t mark = strlen(STKI_UTF8_MARK);
    bool has_mark = text.size >= mark && memcmp(text.data, STKI_UTF8_MARK, mark) == 0;
    return stki_json_skip_space(stki_span_after(text, has_mark ? mark : 0));
}

/* These would give a bad sample for nearly every line, and none of them would say why. */
static stk_status check_start(const stki_input *input, stki_failure *failure)
{
    stki_span text;
    text.data = (const char *)stki_input_peek(input, &text.size);
    stki_encoding encoding = stki_encoding_detect(text);
    if (encoding.unit > 1) {
        return stki_fail(failure, STK_E_DATA,
                         "the file is in %s, but JSON Lines is UTF-8; convert it with `iconv -f %s "
                         "-t UTF-8`",
                         encoding.name, encoding.name);
    }
    text = stki_line_content(text);
    stki_span inner = stki_json_skip_space(stki_span_after(text, text.size > 0));
    if (stki_json_starts(text, '[') && stki_json_starts(inner, '{')) {
        return stki_fail(failure, STK_E_DATA,
                         "the file is one JSON array, and not JSON Lines; convert it with `jq -c "
                         "'.[]'`");
    }
    if (stki_json_starts(text, '{') && stki_json_starts(inner, '"') &&
        stki_span_has((stki_span){text.data, (size_t)(inner.data - text.data)}, '\n')) {
        return stki_fail(failure, STK_E_DATA,
                         "the file has JSON objects that span several lines; put each on one line "
                         "with `jq -c .`");
    }
    return STK_OK;
}

static stk_status read_more(stki_line_reader *reader, stki_failure *failure)
{
    if (reader->start > 0) {
        reader->end -= reader->start;
        memmove(reader->buffer, reader->buffer + reader->start, reader->end);
        reader->start = 0;
    }
    reader->searched = reader->end;
    if (!STKI_RESERVE(reader->buffer, reader->capacity, reader->end + READ_SIZE)) {
        return stki_fail_memory(failure);
    }
    size_t got;
    STKI_TRY(stki_input_read_some(reader->input, reader->buffer + reader->end, READ_SIZE, &got,
                                  failure));
    reader->end += got;
    reader->has_ended = got == 0;
    return STK_OK;
}

/* Takes the bytes up to a line end, or all that are held once they are too many for a line. */
static stk_status take_piece(stki_line_reader *reader, bool *ends_line, stki_failure *failure)
{
    const char *feed = NULL;
    for (;;) {
        if (reader->searched < reader->end) {
            feed = memchr(reader->buffer + reader->searched, '\n', reader->end - reader->searched);
        }
        size_t held = reader->end - reader->start;
        if (feed || (held > 0 && (reader->has_ended || (int64_t)held > reader->max_bytes))) {
            break;
        }
        STKI_TRY(reader->has_ended ? STK_END : read_more(reader, failure));
    }
    size_t stop = feed ? (size_t)(feed - reader->buffer) : reader->end;
    reader->line = (stki_span){reader->buffer + reader->start, stop - reader->start};
    reader->start = reader->searched = stop + (feed != NULL);
    *ends_line = feed != NULL;
    return STK_OK;
}

static stk_status end_file(stki_line_reader *reader, stk_status status)
{
    reader->number += !reader->is_dropping;
    reader->has_ended = true;
    reader->start = reader->searched = reader->end;
    return status;
}

stk_status stki_line_reader_next(stki_line_reader *reader, stki_failure *failure)
{
    if (reader->number == 0 && check_start(reader->input, failure) != STK_OK) {
        return end_file(reader, STK_E_DATA);
    }
    for (;;) {
        bool ends_line;
        stk_status status = take_piece(reader, &ends_line, failure);
        if (status != STK_OK) {
            return end_file(reader, status);
        }
        bool is_rest = reader->is_dropping;
        reader->is_dropping = !ends_line;
        if (is_rest) {
            continue;
        }
        reader->number++;
        if ((int64_t)reader->line.size > reader->max_bytes) {
            return stki_fail(failure, STK_E_DATA,
                             "the line is longer than max_line_bytes, which is %" PRId64,
                             reader->max_bytes);
        }
        reader->line = stki_line_content(reader->line);
        reader->offset =
            stki_input_offset(reader->input) - (reader->buffer + reader->end - reader->line.data);
        if (reader->line.size > 0) {
            return STK_OK;
        }
    }
}
