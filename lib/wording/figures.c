#include "lib/wording/figures.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

stki_figure stki_say_count(double count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%lld", (long long)(count + 0.5));
    stki_figure result = {""};
    char *end = result.text;
    for (int index = 0; index < length; index++) {
        if (index > 0 && (length - index) % 3 == 0) {
            *end++ = ',';
        }
        *end++ = digits[index];
    }
    return result;
}

/* Three significant digits, in the largest of the units, each a thousand times the last, that fits.
 */
static stki_figure in_units(double amount, const char *const *units)
{
    for (; amount >= 999.5 && units[1]; units++) {
        amount /= 1000;
    }
    stki_figure result;
    snprintf(result.text, sizeof result.text, amount < 999.5 ? "%.3g %s" : "%.0f %s", amount,
             *units);
    return result;
}

stki_figure stki_say_counted(int64_t count, const char *noun, const char *ending)
{
    stki_figure result = stki_say_count((double)count);
    size_t used = strlen(result.text);
    snprintf(result.text + used, sizeof result.text - used, " %s%s", noun,
             count == 1 ? "" : ending);
    return result;
}

stki_figure stki_say_bytes(double bytes)
{
    return in_units(bytes, (const char *const[]){"B", "kB", "MB", "GB", "TB", NULL});
}

stki_figure stki_say_duration(double seconds)
{
    if (seconds == 0) {
        return (stki_figure){"0 s"};
    }
    return in_units(seconds * 1e9, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

int stki_printable_length(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) {
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    }
    int length = bytes[0] >= 0xf8   ? 0
                 : bytes[0] >= 0xf0 ? 4
                 : bytes[0] >= 0xe0 ? 3
                 : bytes[0] >= 0xc0 ? 2
                                    : 0;
    uint32_t point = bytes[0] & (0xffU >> (length + 1));
    for (int index = 1; index < length; index++) {
        if ((bytes[index] & 0xc0) != 0x80) {
            return 0;
        }
        point = point << 6 | (bytes[index] & 0x3fU);
    }
    /* Below 0xa0 are the C1 controls; the two ranges at 0x20xx reverse the direction of text. */
    static const uint32_t smallest[] = {UINT32_MAX, 0, 0xa0, 0x800, 0x10000};
    bool is_refused = point < smallest[length] || point > 0x10ffff ||
                      (point >= 0xd800 && point <= 0xdfff) ||
                      (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return is_refused ? 0 : length;
}
