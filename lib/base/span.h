/* Pieces of text, which need no terminator and may hold NUL. */
#ifndef STOKER_BASE_SPAN_H
#define STOKER_BASE_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct stki_span {
    const char *data;
    size_t size;
} stki_span;

/* For "%.*s". */
#define STKI_SPAN_ARGUMENTS(span) (int)(span).size, (span).data

/* It ignores the locale. */
static inline int32_t stki_ascii_lower(int32_t code)
{
    return code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code;
}

static inline stki_span stki_span_between(const char *start, const char *end)
{
    return (stki_span){start, (size_t)(end - start)};
}

/* Without its first `count` bytes. */
static inline stki_span stki_span_after(stki_span span, size_t count)
{
    return (stki_span){span.data + count, span.size - count};
}

stki_span stki_span_of(const char *text);
bool stki_span_equals(stki_span left, stki_span right);
bool stki_span_has(stki_span span, char byte);

/* These three ignore the case of ASCII letters. `words` ends with NULL; the result is the place of
 * the one that matches, or -1. */
bool stki_span_starts_with(stki_span span, const char *prefix);
bool stki_span_is(stki_span span, const char *word);
int32_t stki_span_among(stki_span span, const char *const *words);

#endif
