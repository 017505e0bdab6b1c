/* Conversion to UTF-8, by iconv. The formats of 1.0 choose an encoding by themselves, by the rules
 * here, which do not grow. All else takes UTF-8, or the encoding that the user names. */
#ifndef STOKER_LIB_TEXT_ENCODING_H
#define STOKER_LIB_TEXT_ENCODING_H

#include "lib/base/error.h"
#include "lib/text/utf8.h"

#define STKI_UTF8_MARK "\xef\xbb\xbf"

typedef struct stki_encoding {
    /* As iconv knows it; NULL for UTF-8. */
    const char *name;
    /* Bytes in a code unit; 0 if the user named it. */
    size_t unit;
    bool big_endian;
} stki_encoding;

static inline bool stki_encoding_is_utf8(const char *name)
{
    return stki_span_among(stki_span_of(name), (const char *const[]){"UTF-8", "UTF8", NULL}) >= 0;
}

/* From the start of a file. Any encoding with one-byte units comes out as UTF-8 here. */
stki_encoding stki_encoding_detect(stki_span start);

/* Only the whole file tells UTF-8 from Windows-1252. */
stki_encoding stki_encoding_refine(stki_encoding encoding, stki_span bytes);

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

/* Room for `size` bytes as UTF-8, and one more. The euro sign is one byte in Windows-1252, and
 * three in UTF-8. */
static inline size_t stki_encoding_bound(size_t size)
{
    return 3 * size + 1;
}

/* `output` has room for the bound. An encoding that iconv lacks is STK_E_UNSUPPORTED. With one that
 * the user named, `(stki_encoding){.name = name}`, bytes that are no character are STK_E_DATA. With
 * a detected one, such a unit becomes one invalid byte, which spoils only its own line. */
stk_status stki_encoding_convert(stki_encoding encoding, stki_span bytes, char *output,
                                 size_t *size, stki_failure *failure);

#endif
