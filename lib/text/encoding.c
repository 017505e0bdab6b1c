#include "lib/text/encoding.h"

#include <string.h>
#include <utf8proc.h>

#include "lib/base/arith.h"

enum {
    BYTE_ORDER_MARK = 0xfeff,
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_BITS = 10,
    FIRST_PAIRED = 0x10000,
    ESCAPE = 0x1b,
    INVALID_BYTE = 0xff,
    /* One in nine bytes of compressed data is a control character, and more of other binary data.
     */
    UNITS_PER_CONTROL = 20,
    HARMLESS_CONTROLS = 2,
    /* The wrong byte order gives few ASCII characters, but some: U+4E00 turns into 'N'. */
    ORDER_MAJORITY = 4
};

/* UTF-32 comes first, because its little-endian mark starts like UTF-16's. */
static const stki_encoding wide_encodings[] = {
    {"UTF-32LE", 4, false},
    {"UTF-32BE", 4, true},
    {"UTF-16LE", 2, false},
    {"UTF-16BE", 2, true},
};

/* Bytes 0x80 to 0x9f, the only ones in which Windows-1252 differs from Latin-1. */
static const uint16_t windows_1252[] = {
    0x20ac, 0x0081, 0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021, 0x02c6, 0x2030, 0x0160,
    0x2039, 0x0152, 0x008d, 0x017d, 0x008f, 0x0090, 0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
    0x2013, 0x2014, 0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0x009d, 0x017e, 0x0178,
};

typedef struct census {
    size_t units;
    size_t ascii;
    size_t line_ends;
    size_t controls;
} census;

static census take_census(stki_encoding encoding, stki_span bytes)
{
    census counts = {.units = bytes.size / encoding.unit};
    for (size_t at = 0; at < counts.units; at++) {
        uint32_t code = stki_encoding_unit_at(encoding, bytes.data + at * encoding.unit);
        bool is_control = code < ' ' && code != ESCAPE && (code < '\t' || code > '\r');
        counts.controls += is_control;
        counts.ascii += !is_control && code < STKI_ASCII_END;
        counts.line_ends += code == '\n' || code == '\r';
    }
    return counts;
}

static bool is_unmarked_utf16(stki_encoding encoding, stki_span start)
{
    census ours = take_census(encoding, start);
    encoding.big_endian = !encoding.big_endian;
    if (ours.ascii <= ORDER_MAJORITY * take_census(encoding, start).ascii) {
        return false;
    }
    /* Other scripts leave little ASCII, and a NUL beside a line end in UTF-8 must not pass for it.
     */
    return ours.ascii * 2 > ours.units || (ours.line_ends > 0 && (ours.ascii > 2 * ours.line_ends ||
                                                                  stki_encoding_is_legacy(start)));
}

stki_encoding stki_encoding_detect(stki_span start)
{
    for (size_t at = 0; at < STKI_COUNT(wide_encodings); at++) {
        if (start.size >= wide_encodings[at].unit &&
            stki_encoding_unit_at(wide_encodings[at], start.data) == BYTE_ORDER_MARK) {
            return wide_encodings[at];
        }
    }
    for (size_t at = 0; at < STKI_COUNT(wide_encodings) && stki_span_has(start, '\0'); at++) {
        if (wide_encodings[at].unit == 2 && is_unmarked_utf16(wide_encodings[at], start)) {
            return wide_encodings[at];
        }
    }
    return (stki_encoding){.unit = 1};
}

bool stki_encoding_is_legacy(stki_span bytes)
{
    if (stki_span_starts_with(bytes, STKI_UTF8_MARK)) {
        return false;
    }
    /* Windows-1252 hardly ever forms a valid sequence by chance. */
    size_t valid = 0;
    size_t invalid = 0;
    while (bytes.size > 0) {
        int32_t code;
        size_t size = (uint8_t)*bytes.data < STKI_ASCII_END ? 1 : stki_utf8_decode(bytes, &code);
        valid += size > 1;
        invalid += size == 0;
        bytes = stki_span_after(bytes, size > 0 ? size : 1);
    }
    return invalid > valid;
}

bool stki_encoding_is_binary(stki_encoding encoding, stki_span start)
{
    census counts = take_census(encoding, start);
    return counts.controls > HARMLESS_CONTROLS &&
           counts.controls * UNITS_PER_CONTROL > counts.units;
}

static bool is_surrogate(uint32_t unit, uint32_t kind)
{
    return unit >> SURROGATE_BITS == kind >> SURROGATE_BITS;
}

/* Takes one character off `*bytes`; negative if it is none. */
static int32_t take_code(stki_encoding encoding, stki_span *bytes)
{
    if (bytes->size < encoding.unit) {
        bytes->size = 0;
        return -1;
    }
    uint32_t code = stki_encoding_unit_at(encoding, bytes->data);
    *bytes = stki_span_after(*bytes, encoding.unit);
    if (encoding.unit == 1 && code - STKI_ASCII_END < STKI_COUNT(windows_1252)) {
        return windows_1252[code - STKI_ASCII_END];
    }
    if (encoding.unit == 2 && is_surrogate(code, HIGH_SURROGATE) && bytes->size >= 2) {
        uint32_t low = stki_encoding_unit_at(encoding, bytes->data);
        if (is_surrogate(low, LOW_SURROGATE)) {
            code = FIRST_PAIRED + ((code - HIGH_SURROGATE) << SURROGATE_BITS) + low - LOW_SURROGATE;
            *bytes = stki_span_after(*bytes, 2);
        }
    }
    return code <= INT32_MAX && utf8proc_codepoint_valid((int32_t)code) ? (int32_t)code : -1;
}

size_t stki_encoding_convert(stki_encoding encoding, stki_span bytes, char *output)
{
    size_t used = 0;
    while (bytes.size > 0) {
        uint8_t encoded[4] = {INVALID_BYTE};
        int32_t code = take_code(encoding, &bytes);
        size_t size = code < 0 ? 1 : (size_t)utf8proc_encode_char(code, encoded);
        if (output) {
            memcpy(output + used, encoded, size);
        }
        used += size;
    }
    return used;
}
