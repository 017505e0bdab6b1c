#include "lib/text/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/grow.h"
#include "lib/text/encoding.h"

enum {
    CHUNK_SIZE = 256 * 1024,
    /* DOS programs end a file with it. */
    END_OF_FILE_MARK = 0x1a
};

/* Measures lines while they arrive, so that an endless one is refused in bounded memory. */
typedef struct line_meter {
    size_t scanned;
    size_t line_start;
    int64_t lines_ended;
    uint32_t previous;
} line_meter;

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

static bool lines_fit(line_meter *meter, stki_encoding encoding, const stki_text *text,
                      size_t limit)
{
    line_meter now = *meter;
    bool fit = true;
    while (fit && now.scanned + encoding.unit <= text->size) {
        const char *unit = text->data + now.scanned;
        uint32_t code = encoding.unit == 1 ? (uint8_t)*unit : stki_encoding_unit_at(encoding, unit);
        now.scanned += encoding.unit;
        if (code == '\r' || code == '\n') {
            now.lines_ended += code == '\r' || now.previous != '\r';
            now.line_start = now.scanned;
        }
        now.previous = code;
        fit = now.scanned - now.line_start <= limit;
    }
    *meter = now;
    return fit;
}

/* Leaves room for one more byte. */
static stk_status read_all(stki_input *input, stki_encoding encoding, int64_t max_line_bytes,
                           stki_text *text, stki_failure *failure)
{
    /* One byte more than a small file holds, to see its end in one read. */
    size_t start_size = start_of(input).size;
    size_t chunk = start_size < STKI_INPUT_PEEK_SIZE ? start_size + 1 : CHUNK_SIZE;
    line_meter meter = {0};
    size_t capacity = 0;
    for (size_t got = chunk; got == chunk;) {
        if (!STKI_RESERVE(text->data, capacity, text->size + chunk)) {
            return stki_fail_memory(failure);
        }
        STKI_TRY(stki_input_read(input, text->data + text->size, chunk, &got, failure));
        text->size += got;
        if (!lines_fit(&meter, encoding, text, (size_t)max_line_bytes)) {
            return stki_fail(failure, STK_E_DATA,
                             "%s:%" PRId64 ": the line is longer than the limit of %" PRId64
                             " bytes (max_line_bytes)",
                             stki_input_path(input), meter.lines_ended + 1, max_line_bytes);
        }
    }
    return STK_OK;
}

/* Only the whole file tells UTF-8 from Windows-1252. */
static stki_encoding refine(stki_encoding encoding, stki_span bytes)
{
    if (encoding.unit == 1 && !stki_utf8_is_valid(bytes) && stki_encoding_is_legacy(bytes)) {
        encoding.name = "Windows-1252";
    }
    return encoding;
}

/* Leaves room for one more byte. */
static stk_status convert(stki_encoding encoding, stki_text *text, stki_failure *failure)
{
    stki_span bytes = {text->data, text->size};
    encoding = refine(encoding, bytes);
    if (!encoding.name) {
        return STK_OK;
    }
    char *converted = malloc(stki_encoding_convert(encoding, bytes, NULL) + 1);
    if (!converted) {
        return stki_fail_memory(failure);
    }
    size_t size = stki_encoding_convert(encoding, bytes, converted);
    free(text->data);
    *text = (stki_text){.data = converted, .size = size, .encoding = encoding.name};
    return STK_OK;
}

/* Files that were joined end to end have a byte-order mark at the start of a later line too. */
static void tidy_lines(stki_text *text)
{
    stki_span rest = {text->data, text->size};
    if (rest.size > 0 && rest.data[rest.size - 1] == END_OF_FILE_MARK) {
        rest.size--;
    }
    size_t used = 0;
    while (rest.size > 0) {
        if (stki_span_starts_with(rest, STKI_UTF8_MARK)) {
            rest = stki_span_after(rest, strlen(STKI_UTF8_MARK));
            continue;
        }
        size_t size = 0;
        while (size < rest.size && rest.data[size] != '\n' && rest.data[size] != '\r') {
            size++;
        }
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

stk_status stki_text_read(stki_input *input, int64_t max_line_bytes, stki_text *text,
                          stki_failure *failure)
{
    *text = (stki_text){0};
    stki_encoding encoding = stki_encoding_detect(start_of(input));
    if (stki_encoding_is_binary(encoding, start_of(input))) {
        return stki_fail(failure, STK_E_DATA, "%s holds binary data, not text",
                         stki_input_path(input));
    }
    stk_status status = read_all(input, encoding, max_line_bytes, text, failure);
    if (status == STK_OK) {
        status = convert(encoding, text, failure);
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
    stk_status status = stki_text_read(input, max_line_bytes, text, failure);
    stki_input_close(input);
    return status;
}

bool stki_text_decode(stki_span bytes, stki_text *text)
{
    stki_encoding encoding = stki_encoding_detect(bytes);
    if (stki_encoding_is_binary(encoding, bytes)) {
        return false;
    }
    encoding = refine(encoding, bytes);
    text->encoding = encoding.name;
    if (encoding.name) {
        text->size = stki_encoding_convert(encoding, bytes, text->data);
    } else {
        text->size = bytes.size;
        memcpy(text->data, bytes.data, bytes.size);
    }
    tidy_lines(text);
    return true;
}

void stki_text_free(stki_text *text)
{
    free(text->data);
    *text = (stki_text){0};
}

stk_status stki_fail_at_line(stki_failure *failure, const char *path, int64_t line)
{
    stk_status status = failure->status;
    if (status == STK_E_NOMEM) {
        return status;
    }
    if (line == 0) {
        return stki_fail(failure, status, "%s: %s", path, failure->cause);
    }
    return stki_fail(failure, status, "%s:%" PRId64 ": %s", path, line, failure->cause);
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
