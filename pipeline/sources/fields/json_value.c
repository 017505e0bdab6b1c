#include "pipeline/sources/fields/json_value.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "lib/text/encoding.h"
#include "lib/wording/json_load.h"

#define TOKEN_ENDS "\",:[]{} \t\r\n"

enum {
    MOST_LISTED = 40
};

/* The length of the string, word or number at the start of `text`, which ends with a zero. */
static size_t token_length(const char *text)
{
    size_t length = 1;
    if (*text != '"') {
        return strchr(TOKEN_ENDS, *text) ? length : strcspn(text, TOKEN_ENDS);
    }
    while (text[length] && text[length] != '"') {
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    }
    return length + (text[length] == '"');
}

static bool is_beyond_jansson(const char *token, size_t length)
{
    char *end;
    errno = 0;
    (void)strtoll(token, &end, 10);
    return (errno == ERANGE && end == token + length) ||
           stki_span_among((stki_span){token, length},
                           (const char *const[]){"NaN", "Infinity", "-Infinity", NULL}) >= 0;
}

/* Python writes NaN, Infinity and integers of any size, and Jansson refuses a document that has
 * one. With null in their place, its other values can be read. */
static bool blank_odd_numbers(stki_arena *arena, stki_span *text)
{
    char *stored = stki_arena_zeroed(arena, text->size + 1, 1);
    /* The most that it grows is from "NaN" to "null". */
    char *blanked = stki_arena_take(arena, text->size + text->size / 3 + 1);
    if (!stored || !blanked) {
        return false;
    }
    memcpy(stored, text->data, text->size);
    char *end = blanked;
    for (size_t at = 0, length; at < text->size; at += length) {
        length = token_length(stored + at);
        bool is_odd = !strchr(TOKEN_ENDS, stored[at]) && is_beyond_jansson(stored + at, length);
        end = is_odd ? stpcpy(end, "null") : mempcpy(end, stored + at, length);
    }
    *text = (stki_span){blanked, (size_t)(end - blanked)};
    return true;
}

stk_status stki_json_document_parse(stki_json_document *document, stki_span text,
                                    stki_failure *failure)
{
    if (stki_span_starts_with(text, STKI_UTF8_MARK)) {
        text = stki_span_after(text, strlen(STKI_UTF8_MARK));
    }
    json_error_t error = {0};
    document->root = stki_json_load(text.size ? text.data : "", text.size, JSON_ALLOW_NUL, &error);
    if (!document->root && text.size > 0) {
        STKI_TRY(blank_odd_numbers(&document->arena, &text) ? STK_OK : stki_fail_memory(failure));
        error = (json_error_t){0};
        document->root = stki_json_load(text.data, text.size, JSON_ALLOW_NUL, &error);
    }
    if (document->root) {
        return STK_OK;
    }
    /* Jansson leaves the text empty for most allocations that fail. */
    return !*error.text || json_error_code(&error) == json_error_out_of_memory
               ? stki_fail_memory(failure)
               : stki_fail(failure, STK_E_DATA, "bad JSON in line %d: %s", error.line, error.text);
}

void stki_json_document_free(stki_json_document *document)
{
    json_decref(document->root);
    stki_arena_free(&document->arena);
    *document = (stki_json_document){0};
}

static stk_status refuse_key(json_t *parent, const char *path, stki_failure *failure)
{
    stki_failure_set(failure, STK_E_DATA, 0, "the JSON has no value \"%.200s\"", path);
    int listed = 0;
    for (void *each = json_object_iter(parent); each && listed < MOST_LISTED;
         each = json_object_iter_next(parent, each)) {
        stki_failure_set(failure, STK_E_DATA, 0, "%s%s \"%s\"", failure->cause,
                         listed++ ? "," : "; the keys there are",
                         stki_excerpt_of(stki_span_of(json_object_iter_key(each))).text);
    }
    return STK_E_DATA;
}

/* Takes a step off `*path`. A key that holds dots goes before the way through its parts. */
static json_t *descend(json_t *parent, const char **path)
{
    const char *step = *path;
    json_t *child = json_object_get(parent, step);
    size_t length = child ? strlen(step) : strcspn(step, ".");
    *path += length + (step[length] == '.');
    if (json_is_array(parent) && length > 0 && strspn(step, "0123456789") == length) {
        return json_array_get(parent, strtoull(step, NULL, 10));
    }
    return child ? child : json_object_getn(parent, step, length);
}

/* As stki_stored's `dtype`; negative for what is no string or number. */
static stk_dtype dtype_of(const json_t *item)
{
    if (json_is_number(item)) {
        return json_is_integer(item) ? STK_I64 : STK_F64;
    }
    if (json_is_boolean(item)) {
        return STK_BOOL;
    }
    return json_is_string(item) ? 0 : -1;
}

static void store_item(const json_t *item, stk_dtype dtype, void *items, size_t index)
{
    if (dtype == STK_I64) {
        ((int64_t *)items)[index] = json_integer_value(item);
    } else if (dtype == STK_F64) {
        ((double *)items)[index] = json_number_value(item);
    } else if (dtype == STK_BOOL) {
        ((uint8_t *)items)[index] = json_is_true(item);
    } else {
        ((stki_span *)items)[index] =
            (stki_span){json_string_value(item), json_string_length(item)};
    }
}

static stk_status take_value(const json_t *node, stki_arena *arena, stki_stored *value,
                             stki_failure *failure)
{
    bool is_list = json_is_array(node);
    size_t count = is_list ? json_array_size(node) : 1;
    stk_dtype dtype = 0;
    for (size_t at = 0; at < count && dtype >= 0; at++) {
        stk_dtype own = dtype_of(is_list ? json_array_get(node, at) : node);
        bool are_numbers =
            (own == STK_I64 || own == STK_F64) && (dtype == STK_I64 || dtype == STK_F64);
        dtype = at == 0 || own == dtype ? own : are_numbers ? STK_F64 : -1;
    }
    if (dtype < 0) {
        return stki_fail(failure, STK_E_DATA, "the value is %s",
                         json_is_null(node) ? "null, NaN, infinite or beyond 64 bits"
                                            : "not a string, a number or a flat list of either");
    }
    void *items = stki_arena_zeroed(arena, count + 1, sizeof(stki_span));
    if (!items) {
        return stki_fail_memory(failure);
    }
    for (size_t at = 0; at < count; at++) {
        store_item(is_list ? json_array_get(node, at) : node, dtype, items, at);
    }
    *value = (stki_stored){dtype, items, (int64_t)count, is_list, .is_utf8 = true};
    return STK_OK;
}

stk_status stki_json_document_find(stki_json_document *document, const char *path,
                                   stki_stored *value, stki_failure *failure)
{
    json_t *node = document->root;
    for (const char *rest = path; *rest;) {
        json_t *child = descend(node, &rest);
        if (!child) {
            return refuse_key(node, path, failure);
        }
        node = child;
    }
    return take_value(node, &document->arena, value, failure);
}
