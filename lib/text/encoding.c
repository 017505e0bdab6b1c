#include "lib/text/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "lib/base/arith.h"

enum {
    BYTE_ORDER_MARK = 0xfeff,
    ESCAPE = 0x1b,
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

static bool is_windows_1252(stki_span bytes)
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

static bool is_unmarked_utf16(stki_encoding encoding, stki_span start)
{
    census ours = take_census(encoding, start);
    encoding.big_endian = !encoding.big_endian;
    if (ours.ascii <= ORDER_MAJORITY * take_census(encoding, start).ascii) {
        return false;
    }
    /* Other scripts leave little ASCII, and a NUL beside a line end in UTF-8 must not pass for it.
     */
    return ours.ascii * 2 > ours.units ||
           (ours.line_ends > 0 && (ours.ascii > 2 * ours.line_ends || is_windows_1252(start)));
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

stki_encoding stki_encoding_refine(stki_encoding encoding, stki_span bytes)
{
    if (encoding.unit == 1 && !stki_utf8_is_valid(bytes) && is_windows_1252(bytes)) {
        encoding.name = "Windows-1252";
    }
    return encoding;
}

bool stki_encoding_is_binary(stki_encoding encoding, stki_span start)
{
    census counts = take_census(encoding, start);
    return counts.controls > HARMLESS_CONTROLS &&
           counts.controls * UNITS_PER_CONTROL > counts.units;
}

stk_status stki_encoding_convert(stki_encoding encoding, stki_span bytes, char *output,
                                 size_t *size, stki_failure *failure)
{
    /* To iconv, an empty name means the locale's. */
    iconv_t converter = iconv_open("UTF-8", *encoding.name ? encoding.name : "none");
    if ((intptr_t)converter == -1) {
        return errno == ENOMEM
                   ? stki_fail_memory(failure)
                   : stki_fail(failure, STK_E_UNSUPPORTED,
                               "this system's iconv has no encoding \"%.100s\"; "
                               "`iconv -l` lists those it has, or convert the data to UTF-8",
                               encoding.name);
    }
    char *input = (char *)bytes.data;
    char *end = output;
    size_t left = bytes.size;
    size_t room = stki_encoding_bound(left);
    while (iconv(converter, &input, &left, &end, &room) == (size_t)-1 && encoding.unit > 0) {
        /* Windows reads the five gaps in its code page as Latin-1 does. */
        const char gap[] = {'\xc2', *input, '\0'};
        const char *stand_in = encoding.unit == 1 ? gap : "\xff";
        size_t skipped = left < encoding.unit ? left : encoding.unit;
        end = stpcpy(end, stand_in);
        room -= strlen(stand_in);
        input += skipped;
        left -= skipped;
    }
    /* Some converters hold a letter back, in case an accent follows. */
    bool is_whole = left == 0 && iconv(converter, NULL, NULL, &end, &room) != (size_t)-1;
    iconv_close(converter);
    *size = (size_t)(end - output);
    return is_whole ? STK_OK
                    : stki_fail(failure, STK_E_DATA, "it cannot be read as %.100s from byte %zu on",
                                encoding.name, bytes.size - left);
}
