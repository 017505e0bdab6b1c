#include "pipeline/sources/coco/json_stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/text/encoding.h"
#include "lib/text/json_walk.h"

enum {
    LEAST_READ = 256 << 10
};

typedef struct json_stream {
    stki_input *input;
    int64_t max_bytes;
    char *buffer;
    size_t capacity;
    /* What has been read but not taken. */
    stki_span rest;
    bool has_ended;
    stki_failure *failure;
} json_stream;

static int64_t offset_of(const json_stream *stream)
{
    return stki_input_offset(stream->input) - (int64_t)stream->rest.size;
}

/* Puts the place before the cause. */
static stk_status fail_at(const json_stream *stream, int64_t offset)
{
    return stki_fail(stream->failure, STK_E_DATA, "%s, at byte %" PRId64 ": %s",
                     stki_input_path(stream->input), offset, stream->failure->cause);
}

static stk_status refuse(const json_stream *stream, const char *expected)
{
    if (stream->rest.size == 0) {
        stki_failure_set(stream->failure, STK_E_DATA, 0, "the JSON is truncated");
    } else {
        stki_failure_set(stream->failure, STK_E_DATA, 0, "bad JSON: expected %s, and found %s",
                         expected, stki_excerpt_of(stream->rest).text);
    }
    return fail_at(stream, offset_of(stream));
}

/* It at least doubles what is held, so that a long value is not scanned many times. */
static stk_status read_more(json_stream *stream)
{
    size_t held = stream->rest.size;
    size_t wanted = (size_t)stki_max((int64_t)held, LEAST_READ);
    if (stream->buffer) {
        memmove(stream->buffer, stream->rest.data, held);
    }
    if (!STKI_RESERVE(stream->buffer, stream->capacity, held + wanted)) {
        return stki_fail_memory(stream->failure);
    }
    size_t got;
    STKI_TRY(stki_input_read(stream->input, stream->buffer + held, wanted, &got, stream->failure));
    stream->rest = (stki_span){stream->buffer, held + got};
    stream->has_ended = got < wanted;
    return STK_OK;
}

static stk_status skip_space(json_stream *stream)
{
    while ((stream->rest = stki_json_skip_space(stream->rest)).size == 0 && !stream->has_ended) {
        STKI_TRY(read_more(stream));
    }
    return STK_OK;
}

static stk_status take_if(json_stream *stream, char mark, bool *is_there)
{
    STKI_TRY(skip_space(stream));
    *is_there = stki_json_starts(stream->rest, mark);
    stream->rest = stki_span_after(stream->rest, *is_there);
    return STK_OK;
}

static stk_status take_mark(json_stream *stream, char mark)
{
    bool is_there;
    STKI_TRY(take_if(stream, mark, &is_there));
    return is_there ? STK_OK : refuse(stream, (const char[]){'\'', mark, '\'', '\0'});
}

/* The value lasts until the next call on the stream. */
static stk_status take_value(json_stream *stream, stki_span *value)
{
    STKI_TRY(skip_space(stream));
    if (stream->rest.size == 0 || strchr(",:]}", stream->rest.data[0])) {
        return refuse(stream, "a value");
    }
    size_t size;
    while ((size = stki_json_value_size(stream->rest)) == 0 && !stream->has_ended &&
           (int64_t)stream->rest.size <= stream->max_bytes) {
        STKI_TRY(read_more(stream));
    }
    if ((int64_t)(size ? size : stream->rest.size) > stream->max_bytes) {
        stki_failure_set(stream->failure, STK_E_DATA, 0,
                         "a value is longer than max_line_bytes, which is %" PRId64,
                         stream->max_bytes);
        return fail_at(stream, offset_of(stream));
    }
    if (size == 0) {
        stki_failure_set(stream->failure, STK_E_DATA, 0,
                         "the JSON is truncated, or the value here is never closed");
        return fail_at(stream, offset_of(stream));
    }
    *value = (stki_span){stream->rest.data, size};
    stream->rest = stki_span_after(stream->rest, size);
    return STK_OK;
}

/* Takes `closer` and gives STK_END; or else the comma before every part but the first. */
static stk_status step(json_stream *stream, char closer, bool is_first)
{
    bool is_closed;
    STKI_TRY(take_if(stream, closer, &is_closed));
    return is_closed ? STK_END : is_first ? STK_OK : take_mark(stream, ',');
}

static stk_status read_elements(json_stream *stream, const stki_json_array *array, void *user)
{
    stk_status status;
    for (bool is_first = true; (status = step(stream, ']', is_first)) == STK_OK; is_first = false) {
        stki_span element;
        STKI_TRY(take_value(stream, &element));
        int64_t offset = offset_of(stream) - (int64_t)element.size;
        status = array->key ? array->visit(user, element, offset, stream->failure) : STK_OK;
        STKI_TRY(status == STK_E_DATA ? fail_at(stream, offset) : status);
    }
    return status == STK_END ? STK_OK : status;
}

static stk_status read_member(json_stream *stream, const stki_json_array *array, void *user)
{
    stki_span text;
    STKI_TRY(skip_space(stream));
    STKI_TRY(stki_json_starts(stream->rest, '"') ? take_value(stream, &text)
                                                 : refuse(stream, "a key in double quotes"));
    while (array->key && !stki_json_key_is(text, array->key)) {
        array++;
    }
    bool is_array;
    STKI_TRY(take_mark(stream, ':'));
    STKI_TRY(take_if(stream, '[', &is_array));
    if (is_array) {
        return read_elements(stream, array, user);
    }
    return array->key && !stki_json_starts(stream->rest, 'n') ? refuse(stream, "a list")
                                                              : take_value(stream, &text);
}

static stk_status read_object(json_stream *stream, const stki_json_array *arrays, void *user)
{
    STKI_TRY(skip_space(stream));
    if (stki_span_starts_with(stream->rest, STKI_UTF8_MARK)) {
        stream->rest = stki_span_after(stream->rest, strlen(STKI_UTF8_MARK));
    }
    STKI_TRY(take_mark(stream, '{'));
    stk_status status;
    for (bool is_first = true; (status = step(stream, '}', is_first)) == STK_OK; is_first = false) {
        STKI_TRY(read_member(stream, arrays, user));
    }
    STKI_TRY(status == STK_END ? skip_space(stream) : status);
    return stream->rest.size == 0 ? STK_OK : refuse(stream, "the end of the file");
}

stk_status stki_json_stream(stki_input *input, int64_t max_bytes, const stki_json_array *arrays,
                            void *user, stki_failure *failure)
{
    json_stream stream = {input, max_bytes, .rest = {"", 0}, .failure = failure};
    stk_status status = read_object(&stream, arrays, user);
    free(stream.buffer);
    return status;
}
