/* Spans as UTF-8 text: their characters, blanks and words. */
#ifndef STOKER_LIB_TEXT_UTF8_H
#define STOKER_LIB_TEXT_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/span.h"

enum {
    STKI_ASCII_END = 0x80,
    STKI_EXCERPT_SIZE = 48
};

/* These ignore the locale. */
static inline bool stki_is_digit(int32_t code)
{
    return code >= '0' && code <= '9';
}

static inline bool stki_is_blank(int32_t code)
{
    return code == ' ' || code == '\t';
}

/* A blank, or any of ASCII's ends of lines and pages. */
static inline bool stki_is_space(int32_t code)
{
    return code == ' ' || (code >= '\t' && code <= '\r');
}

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
