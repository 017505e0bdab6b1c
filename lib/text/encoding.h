/* Tells how a text is encoded, and converts it to UTF-8. */
#ifndef STOKER_LIB_TEXT_ENCODING_H
#define STOKER_LIB_TEXT_ENCODING_H

#include "lib/text/utf8.h"

#define STKI_UTF8_MARK "\xef\xbb\xbf"

typedef struct stki_encoding {
    /* NULL for UTF-8. */
    const char *name;
    /* Bytes in a code unit. */
    size_t unit;
    bool big_endian;
} stki_encoding;

/* From the start of a file. Any encoding with one-byte units comes out as UTF-8 here. */
stki_encoding stki_encoding_detect(stki_span start);

/* Whether a whole file with one-byte units is better read as Windows-1252 than as UTF-8. */
bool stki_encoding_is_legacy(stki_span bytes);

/* Whether it has too many control characters to be text. */
bool stki_encoding_is_binary(stki_encoding encoding, stki_span start);

static inline uint32_t stki_encoding_unit_at(stki_encoding encoding, const char *bytes)
{
    uint32_t value = 0;
    for (size_t at = 0; at < encoding.unit; at++) {
        value = value << 8 | (uint8_t)bytes[encoding.big_endian ? at : encoding.unit - 1 - at];
    }
    return value;
}

/* Converts from UTF-16, UTF-32 or, with one-byte units, Windows-1252, and returns the size. With
 * `output` NULL it only measures. A unit that is no character becomes one invalid byte. */
size_t stki_encoding_convert(stki_encoding encoding, stki_span bytes, char *output);

#endif
