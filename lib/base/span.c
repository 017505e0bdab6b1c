#include "lib/base/span.h"

#include <string.h>

stki_span stki_span_of(const char *text)
{
    return (stki_span){text, strlen(text)};
}

bool stki_span_equals(stki_span left, stki_span right)
{
    return left.size == right.size &&
           (left.size == 0 || memcmp(left.data, right.data, left.size) == 0);
}

bool stki_span_has(stki_span span, char byte)
{
    return span.size > 0 && memchr(span.data, byte, span.size);
}

bool stki_span_starts_with(stki_span span, const char *prefix)
{
    for (size_t at = 0; prefix[at]; at++) {
        if (at == span.size || stki_ascii_lower(span.data[at]) != stki_ascii_lower(prefix[at])) {
            return false;
        }
    }
    return true;
}

bool stki_span_is(stki_span span, const char *word)
{
    return stki_span_starts_with(span, word) && strlen(word) == span.size;
}

int32_t stki_span_among(stki_span span, const char *const *words)
{
    const int32_t first = span.size > 0 ? stki_ascii_lower(*span.data) : '\0';
    for (int32_t place = 0; words[place]; place++) {
        if (stki_ascii_lower(*words[place]) == first && stki_span_is(span, words[place])) {
            return place;
        }
    }
    return -1;
}
