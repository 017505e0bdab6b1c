#include "lib/wording/figures.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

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
    utf8proc_int32_t point;
    int length = (int)utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &point);
    /* From 0x7f are more controls; the two ranges at 0x20xx reverse the direction of text. */
    bool is_refused = length <= 0 || point < ' ' || (point >= 0x7f && point < 0xa0) ||
                      (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return is_refused ? 0 : length;
}
