#include "lib/text/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"
#include "lib/base/pages.h"

enum {
    CHUNK_SIZE = 256 * 1024,
    /* DOS programs end a file with it. */
    END_OF_FILE_MARK = 0x1a
};

static stki_span start_of(const stki_input *input)
{
    size_t size;
    const char *data = (const char *)stki_input_peek(input, &size);
    return (stki_span){data, size};
}

bool stki_text_is_likely(const stki_input *input)
{
    stki_span start = start_of(input);
    return !stki_encoding_is_binary(stki_encoding_detect(start), start);
}

static bool is_line_end(uint32_t code)
{
    return code == '\n' || code == '\r';
}

/* Moves `*start` from line to line, so that an endless one is refused while it arrives. If one is
 * too long, `*start` is left at it. */
static bool lines_fit(size_t *start, stki_encoding encoding, const stki_text *text, size_t limit)
{
    const size_t reach = limit - limit % encoding.unit;
    while (text->size - *start >= reach + encoding.unit) {
        size_t at = *start + reach;
        for (; !is_line_end(stki_encoding_unit_at(encoding, text->data + at));
             at -= encoding.unit) {
            if (at == *start) {
                return false;
            }
        }
        *start = at + encoding.unit;
    }
    return true;
}

static int64_t line_number_at(size_t offset, stki_encoding encoding, const stki_text *text)
{
    int64_t number = 1;
    uint32_t previous = 0;
    for (size_t at = 0; at < offset; at += encoding.unit) {
        uint32_t code = stki_encoding_unit_at(encoding, text->data + at);
        number += code == '\r' || (code == '\n' && previous != '\r');
        previous = code;
    }
    return number;
}

/* On huge pages, a large text takes far fewer faults. If there is no room for it all, reading goes
 * on, since a line that is too long may yet end it. */
static void reserve_whole_file(const stki_input *input, stki_text *text, size_t *capacity)
{
    int64_t size = stki_input_size(input);
    char *whole =
        size > STKI_HUGE_PAGE ? stki_pages_allocate((size_t)size + CHUNK_SIZE, sizeof whole) : NULL;
    if (whole) {
        memcpy(whole, text->data, text->size);
        free(text->data);
        text->data = whole;
        *capacity = (size_t)size + CHUNK_SIZE;
    }
}

/* Leaves room for one more byte. */
static stk_status read_all(stki_input *input, stki_encoding encoding, int64_t max_line_bytes,
                           stki_text *text, stki_failure *failure)
{
    /* One byte more than a small file holds, to see its end in one read. */
    size_t start_size = start_of(input).size;
    size_t chunk = start_size < STKI_INPUT_PEEK_SIZE ? start_size + 1 : CHUNK_SIZE;
    size_t line_start = 0;
    size_t capacity = 0;
    for (size_t got = chunk; got == chunk;) {
        if (text->size == CHUNK_SIZE) {
            reserve_whole_file(input, text, &capacity);
        }
        if (!STKI_RESERVE(text->data, capacity, text->size + chunk)) {
            return stki_fail_memory(failure);
        }
        STKI_TRY(stki_input_read(input, text->data + text->size, chunk, &got, failure));
        text->size += got;
        if (!lines_fit(&line_start, encoding, text, (size_t)max_line_bytes)) {
            return stki_fail(failure, STK_E_DATA,
                             "%s:%" PRId64 ": the line is longer than the limit of %" PRId64
                             " bytes (max_line_bytes)",
                             stki_input_path(input), line_number_at(line_start, encoding, text),
                             max_line_bytes);
        }
    }
    return STK_OK;
}

/* Leaves room for one more byte. */
static stk_status convert(const char *path, stki_encoding encoding, stki_text *text,
                          stki_failure *failure)
{
    stki_text stored = *text;
    stki_span bytes = {stored.data, stored.size};
    if (!encoding.name || stki_encoding_is_utf8(encoding.name)) {
        return STK_OK;
    }
    *text = (stki_text){.data = malloc(stki_encoding_bound(bytes.size)), .encoding = encoding.name};
    stk_status status =
        text->data ? stki_encoding_convert(encoding, bytes, text->data, &text->size, failure)
                   : stki_fail_memory(failure);
    stki_text_free(&stored);
    return status == STK_OK ? STK_OK : stki_fail_at_line(failure, path, 0);
}

static size_t size_before(stki_span text, char byte)
{
    const char *found = memchr(text.data, byte, text.size);
    return found ? (size_t)(found - text.data) : text.size;
}

/* Files that were joined end to end have a byte-order mark at the start of a later line too. */
static void tidy_lines(stki_text *text)
{
    stki_span rest = {text->data, text->size};
    if (rest.size > 0 && rest.data[rest.size - 1] == END_OF_FILE_MARK) {
        rest.size--;
    }
    if (rest.size > 0 && rest.data[rest.size - 1] == '\n' && !stki_span_has(rest, '\r') &&
        !stki_span_has(rest, *STKI_UTF8_MARK)) {
        text->size = rest.size;
        return;
    }
    size_t used = 0;
    const char *next_feed = text->data;
    while (rest.size > 0) {
        if (stki_span_starts_with(rest, STKI_UTF8_MARK)) {
            rest = stki_span_after(rest, strlen(STKI_UTF8_MARK));
            continue;
        }
        /* Kept between lines, since a file with CR alone has none. */
        if (next_feed <= rest.data) {
            next_feed = rest.data + size_before(rest, '\n');
        }
        size_t size = size_before((stki_span){rest.data, (size_t)(next_feed - rest.data)}, '\r');
        const char *line = rest.data;
        text->was_unfinished = size == rest.size;
        rest = stki_span_after(rest, size);
        rest = stki_span_after(rest, stki_span_starts_with(rest, "\r\n") ? 2 : rest.size > 0);
        memmove(text->data + used, line, size);
        text->data[used + size] = '\n';
        used += size + 1;
    }
    text->size = used;
}

stk_status stki_text_read(stki_input *input, int64_t max_line_bytes, const char *named,
                          stki_text *text, stki_failure *failure)
{
    *text = (stki_text){0};
    stki_encoding encoding = stki_encoding_detect(start_of(input));
    if (stki_encoding_is_binary(encoding, start_of(input))) {
        return stki_fail(failure, STK_E_DATA, "%s holds binary data, not text",
                         stki_input_path(input));
    }
    if (named && stki_encoding_is_utf8(named) && encoding.name) {
        return stki_fail(failure, STK_E_DATA,
                         "%s is not UTF-8; if it is %s, say so with `encoding`",
                         stki_input_path(input), encoding.name);
    }
    stk_status status = read_all(input, encoding, max_line_bytes, text, failure);
    if (status == STK_OK) {
        encoding = named ? (stki_encoding){.name = named}
                         : stki_encoding_refine(encoding, (stki_span){text->data, text->size});
        status = convert(stki_input_path(input), encoding, text, failure);
    }
    if (status != STK_OK) {
        stki_text_free(text);
        return status;
    }
    tidy_lines(text);
    return STK_OK;
}

stk_status stki_text_load(const char *path, int64_t max_line_bytes, stki_text *text,
                          stki_failure *failure)
{
    *text = (stki_text){0};
    stki_input *input;
    STKI_TRY(stki_input_open(path, &input, failure));
    stk_status status = stki_text_read(input, max_line_bytes, NULL, text, failure);
    stki_input_close(input);
    return status;
}

stk_status stki_text_decode(stki_span bytes, stki_text *text, stki_failure *failure)
{
    stki_encoding encoding = stki_encoding_detect(bytes);
    if (stki_encoding_is_binary(encoding, bytes)) {
        return stki_fail(failure, STK_E_DATA, "it holds binary data, not text");
    }
    encoding = stki_encoding_refine(encoding, bytes);
    text->encoding = encoding.name;
    if (encoding.name) {
        STKI_TRY(stki_encoding_convert(encoding, bytes, text->data, &text->size, failure));
    } else {
        text->size = bytes.size;
        memcpy(text->data, bytes.data, bytes.size);
    }
    tidy_lines(text);
    return STK_OK;
}

void stki_text_free(stki_text *text)
{
    free(text->data);
    *text = (stki_text){0};
}

stk_status stki_fail_at_line(stki_failure *failure, const char *path, int64_t line)
{
    stk_status status = failure->status;
    int os_error = failure->os_error;
    if (status == STK_E_NOMEM) {
        return status;
    }
    if (line == 0) {
        stki_failure_set(failure, status, 0, "%s: %s", path, failure->cause);
    } else {
        stki_failure_set(failure, status, 0, "%s:%" PRId64 ": %s", path, line, failure->cause);
    }
    /* The cause has its text already. */
    failure->os_error = os_error;
    return status;
}

bool stki_lines_next(stki_lines *lines, stki_span *line)
{
    if (lines->rest.size == 0) {
        return false;
    }
    const char *end = memchr(lines->rest.data, '\n', lines->rest.size);
    *line = (stki_span){lines->rest.data, (size_t)(end - lines->rest.data)};
    lines->rest = stki_span_after(lines->rest, line->size + 1);
    lines->number++;
    return true;
}

bool stki_lines_next_filled(stki_lines *lines, stki_span *line)
{
    while (stki_lines_next(lines, line)) {
        *line = stki_span_trim(*line);
        if (line->size > 0) {
            return true;
        }
    }
    return false;
}
