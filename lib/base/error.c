#include "lib/base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const stk_error stki_error_no_memory = STKI_CONSTANT_ERROR(STK_E_NOMEM, "out of memory");

void stki_redact_urls(char *text)
{
    for (char *url = text; (url = strstr(url, "http")); url++) {
        char *host = url + strlen("http") + (url[strlen("http")] == 's');
        if (strncmp(host, "://", strlen("://")) != 0) {
            continue;
        }
        host += strlen("://");
        const char *at = memrchr(host, '@', strcspn(host, "/? "));
        if (at) {
            memmove(host, at + 1, strlen(at));
        }
        char *query = host + strcspn(host, "? ");
        const char *end = query + strcspn(query, " ");
        /* The sentence keeps its punctuation. */
        end -= end > query && strchr(":;,\"", end[-1]);
        memmove(query, end, strlen(end) + 1);
    }
}

void stki_failure_set(stki_failure *failure, stk_status status, int os_error, const char *format,
                      ...)
{
    char text[STKI_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    stki_redact_urls(text);
    size_t length = strlen(text);
    if (os_error != 0) {
        char buffer[128];
        snprintf(text + length, sizeof text - length, ": %s",
                 strerror_r(os_error, buffer, sizeof buffer));
        length = strlen(text);
    }
    memcpy(failure->cause, text, length + 1);
    failure->status = status;
    failure->os_error = os_error;
}

/* Copies `text` to `*cursor`, and moves that past the terminator. */
static char *put_text(char **cursor, const char *text)
{
    char *start = *cursor;
    *cursor = stpcpy(start, text) + 1;
    return start;
}

/* The error and its strings share one block, so that one free() ends it. */
static stk_error *assemble(const stk_error *parts)
{
    const size_t punctuation = 16;
    size_t text_size = strlen(parts->stage) + strlen(parts->origin) + strlen(parts->cause);
    stk_error *error = malloc(sizeof *error + 2 * text_size + punctuation);
    if (!error) {
        return (stk_error *)&stki_error_no_memory;
    }
    *error = *parts;
    error->struct_size = sizeof *error;
    char *cursor = (char *)(error + 1);
    error->stage = put_text(&cursor, parts->stage);
    char *origin = put_text(&cursor, parts->origin);
    stki_redact_urls(origin);
    error->origin = origin;
    error->cause = put_text(&cursor, parts->cause);
    error->message = cursor;
    sprintf(cursor, "%s%s%s%s%s", origin, *origin ? ": " : "", parts->stage,
            *parts->stage ? ": " : "", parts->cause);
    return error;
}

stk_error *stki_error_new(const stki_failure *failure, const char *stage, const char *origin,
                          int64_t record)
{
    return assemble(&(stk_error){
        .stage = stage ? stage : "",
        .origin = origin ? origin : "",
        .cause = failure->cause,
        .record = record,
        .status = failure->status,
        .os_error = failure->os_error,
    });
}

stk_error *stki_error_copy(const stk_error *error)
{
    return assemble(error);
}

stk_status stki_fail_with(stki_failure *failure, stk_error *error)
{
    stki_failure_set(failure, error->status, 0, "%s", error->message);
    failure->os_error = error->os_error;
    stk_error_free(error);
    return failure->status;
}

stk_status stki_error_hand_over(stk_status status, const stki_failure *failure, stk_error **error)
{
    if (error) {
        *error = status < 0 ? stki_error_new(failure, NULL, NULL, -1) : NULL;
    }
    return status;
}

void stk_error_free(stk_error *error)
{
    /* Told by its layout and not by its address, since each library has its own constant error. */
    if (error && error->stage == (const char *)(error + 1)) {
        free(error);
    }
}
