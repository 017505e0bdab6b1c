#include "pipeline/sources/common/rivals.h"

#include <stdio.h>
#include <string.h>

#include "pipeline/source.h"

#define PLAIN_IN_A_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"
#define QUOTE_IN_QUOTES "'\\''"

stki_shell_word stki_word(const char *format, ...)
{
    stki_shell_word plain;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(plain.text, sizeof plain.text, format, arguments);
    va_end(arguments);
    if (length > 0 && strspn(plain.text, PLAIN_IN_A_SHELL) == (size_t)length) {
        return plain;
    }
    stki_shell_word quoted = {"'"};
    size_t used = 1;
    for (const char *next = plain.text; *next; next++) {
        if (used + sizeof QUOTE_IN_QUOTES >= sizeof quoted.text) {
            return (stki_shell_word){"'...'"};
        }
        size_t size = *next == '\'' ? strlen(QUOTE_IN_QUOTES) : 1;
        memcpy(quoted.text + used, *next == '\'' ? QUOTE_IN_QUOTES : next, size);
        used += size;
    }
    quoted.text[used] = '\'';
    return quoted;
}

stk_status stki_warn_of_rival(stki_texts *warnings, stki_failure *failure, const char *rival,
                              const char *flags, const char *chosen_format, ...)
{
    char chosen[STKI_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, chosen_format);
    vsnprintf(chosen, sizeof chosen, chosen_format, arguments);
    va_end(arguments);
    return stki_texts_add(warnings, failure, "%s; for %s, pass %s", chosen, rival, flags);
}

stk_dataset *stki_ds_raise_warnings(stk_dataset *source, bool is_strict)
{
    for (int64_t index = 0;
         !stk_ds_error(source) && index < stki_ds_first_source(source)->warning_count; index++) {
        source = stki_ds_warn(source, "%s", stki_ds_first_source(source)->warnings[index]);
    }
    if (!is_strict || stk_ds_error(source) || !stk_ds_warning(source, 0)) {
        return source;
    }
    stki_failure failure;
    stki_failure_set(&failure, STK_E_DATA, 0, "strict reading allows no warning: %s",
                     stk_ds_warning(source, 0));
    return stki_ds_fail(source, NULL, &failure);
}
