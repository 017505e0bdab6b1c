/* Pieces of UTF-8 text, which need no terminator and may hold NUL. */
#ifndef STOKER_LIB_TEXT_UTF8_H
#define STOKER_LIB_TEXT_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    STKI_ASCII_END = 0x80,
    STKI_EXCERPT_SIZE = 48
};

typedef struct stki_span {
    const char *data;
    size_t size;
} stki_span;

/* These ignore the locale. */
static inline bool stki_is_digit(int32_t code)
{
    return code >= '0' && code <= '9';
}

static inline int32_t stki_ascii_lower(int32_t code)
{
    return code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code;
}

static inline bool stki_is_blank(int32_t code)
{
    return code == ' ' || code == '\t';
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

/* Without spaces, tabs, no-break spaces and NULs at its ends. */
stki_span stki_span_trim(stki_span span);

/* Takes the first run of bytes other than spaces and tabs off `*rest`. Empty if there is none. */
stki_span stki_span_take_word(stki_span *rest);

/* The start of `span` for a message, with control characters as '?'. */
typedef struct stki_excerpt {
    char text[STKI_EXCERPT_SIZE];
} stki_excerpt;

stki_excerpt stki_excerpt_of(stki_span span);

/* The size of the first character, whose code goes to `*code`; 0 if it is not valid UTF-8. */
size_t stki_utf8_decode(stki_span span, int32_t *code);

/* How many bytes at the start are valid UTF-8. */
size_t stki_utf8_valid_size(stki_span span);

static inline bool stki_utf8_is_valid(stki_span span)
{
    return stki_utf8_valid_size(span) == span.size;
}

#endif
