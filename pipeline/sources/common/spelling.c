#include "pipeline/sources/common/spelling.h"

#include <stdlib.h>
#include <utf8proc.h>

#define COMPOSED (UTF8PROC_STABLE | UTF8PROC_COMPOSE)
#define FOLDED (COMPOSED | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE)

static stk_status normalise(stki_span text, int options, stki_span *result, stki_failure *failure)
{
    uint8_t *mapped;
    utf8proc_ssize_t size = utf8proc_map((const uint8_t *)text.data, (utf8proc_ssize_t)text.size,
                                         &mapped, (utf8proc_option_t)options);
    *result = (stki_span){(const char *)mapped, (size_t)size};
    return size < 0 ? stki_fail_memory(failure) : STK_OK;
}

stk_status stki_spelling_compose(stki_span text, stki_span *result, stki_failure *failure)
{
    return normalise(text, COMPOSED, result, failure);
}

stk_status stki_spelling_key(stki_string_table *keys, stki_span name, int32_t *key,
                             stki_failure *failure)
{
    /* Single letters in both cases are the classes of handwriting data. */
    int32_t code;
    if (stki_utf8_decode(name, &code) == name.size) {
        *key = -1;
        return STK_OK;
    }
    stki_span folded;
    STKI_TRY(normalise(name, FOLDED, &folded, failure));
    size_t size = folded.size - (folded.size > 1 && folded.data[folded.size - 1] == '.');
    stk_status status = stki_string_table_add(keys, (stki_span){folded.data, size}, key, failure);
    free((void *)folded.data);
    return status;
}
