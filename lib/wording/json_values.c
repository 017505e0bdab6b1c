#include "lib/wording/json_values.h"

#include <math.h>
#include <string.h>

#include "lib/wording/figures.h"

json_t *stki_json_number(double value)
{
    if (fabs(value) < 0x1p53 && value == trunc(value)) {
        return json_integer((json_int_t)value);
    }
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *stki_json_text(const char *text)
{
    if (!text) {
        return json_null();
    }
    char *valid = malloc((strlen(text) + 1) * sizeof "\\xNN");
    size_t size = 0;
    while (valid && *text) {
        int length = (unsigned char)*text < 0x80 ? 1 : stki_printable_length(text);
        memcpy(valid + size, text, (size_t)length);
        size +=
            (size_t)(length > 0 ? length : sprintf(valid + size, "\\x%02x", (unsigned char)*text));
        text += length > 0 ? length : 1;
    }
    json_t *value = json_stringn(valid, size);
    free(valid);
    return value;
}
