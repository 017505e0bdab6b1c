#include "lib/text/utf8.h"

#include <string.h>
#include <utf8proc.h>

#include "lib/base/bytes.h"

#define HIGH_BITS UINT64_C(0x8080808080808080)
#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    DELETE = 0x7f
};

static bool is_padding(char byte)
{
    return stki_is_blank(byte) || byte == '\0';
}

stki_span stki_span_trim(stki_span span)
{
    const size_t wide = strlen(NO_BREAK_SPACE);
    while (span.size > 0) {
        if (is_padding(span.data[0])) {
            span = stki_span_after(span, 1);
        } else if (is_padding(span.data[span.size - 1])) {
            span.size--;
        } else if (span.size >= wide && memcmp(span.data, NO_BREAK_SPACE, wide) == 0) {
            span = stki_span_after(span, wide);
        } else if (span.size >= wide &&
                   memcmp(span.data + span.size - wide, NO_BREAK_SPACE, wide) == 0) {
            span.size -= wide;
        } else {
            break;
        }
    }
    return span;
}

stki_span stki_span_take_word(stki_span *rest)
{
    size_t start = 0;
    while (start < rest->size && stki_is_blank(rest->data[start])) {
        start++;
    }
    size_t end = start;
    while (end < rest->size && !stki_is_blank(rest->data[end])) {
        end++;
    }
    stki_span word = {rest->data + start, end - start};
    *rest = stki_span_after(*rest, end);
    return word;
}

stki_excerpt stki_excerpt_of(stki_span span)
{
    static const char ellipsis[] = "...";
    stki_excerpt excerpt = {{0}};
    size_t used = 0;
    while (span.size > 0) {
        int32_t code;
        size_t size = stki_utf8_decode(span, &code);
        if (used + size + sizeof ellipsis >= sizeof excerpt.text) {
            memcpy(excerpt.text + used, ellipsis, sizeof ellipsis);
            break;
        }
        if (size == 0 || code < ' ' || code == DELETE) {
            excerpt.text[used] = '?';
            size = 1;
        } else {
            memcpy(excerpt.text + used, span.data, size);
        }
        used += size;
        span = stki_span_after(span, size);
    }
    return excerpt;
}

size_t stki_utf8_decode(stki_span span, int32_t *code)
{
    utf8proc_ssize_t size =
        utf8proc_iterate((const uint8_t *)span.data, (utf8proc_ssize_t)span.size, code);
    return size > 0 ? (size_t)size : 0;
}

size_t stki_utf8_valid_size(stki_span span)
{
    size_t at = 0;
    while (at < span.size) {
        if (span.size - at >= sizeof(uint64_t) && !(stki_load_le64(span.data + at) & HIGH_BITS)) {
            at += sizeof(uint64_t);
        } else if ((uint8_t)span.data[at] < STKI_ASCII_END) {
            at++;
        } else {
            int32_t code;
            size_t size = stki_utf8_decode(stki_span_after(span, at), &code);
            if (size == 0) {
                break;
            }
            at += size;
        }
    }
    return at;
}
