/* One stray spelling would become a class, and renumber the others. */
#include <stdlib.h>
#include <utf8proc.h>

#include "pipeline/sources/jsonl/jsonl.h"

/* Adds `name` without what a person would overlook. Single letters keep their case. */
static stk_status add_folded(stki_string_table *seen, const char *name, int32_t *id,
                             stki_failure *failure)
{
    utf8proc_uint8_t *folded = NULL;
    utf8proc_ssize_t size =
        utf8proc_map((const utf8proc_uint8_t *)name, 0, &folded,
                     UTF8PROC_NULLTERM | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
    if (size == UTF8PROC_ERROR_NOMEM) {
        return stki_fail_memory(failure);
    }
    stki_span text = stki_span_trim(stki_span_of(size >= 0 ? (const char *)folded : name));
    text.size -= text.size > 1 && text.data[text.size - 1] == '.';
    bool is_letter = stki_utf8_decode(text, &(int32_t){0}) == text.size;
    stk_status status = stki_string_table_add(
        seen, is_letter ? stki_span_trim(stki_span_of(name)) : text, id, failure);
    free(folded);
    return status;
}

stk_status stki_jsonl_warn_of_twins(stki_shards *shards, stki_failure *failure)
{
    const stk_classes *classes = shards->given_classes ? NULL : stki_shards_classes(shards);
    stki_string_table seen = {0};
    stk_status status = STK_OK;
    for (int32_t label = 0; label < stk_classes_count(classes) && status == STK_OK; label++) {
        int32_t first = label;
        status = add_folded(&seen, stk_classes_name(classes, label), &first, failure);
        if (status == STK_OK && first != label) {
            status = stki_texts_add(
                &shards->warnings, failure,
                "%s: \"%s\" and \"%s\" are two classes, though they are spelled nearly alike; to "
                "keep both, or to find the line of a stray one, list the right ones in a file and "
                "pass --classes",
                shards->items[0].file.name, stk_classes_name(classes, first),
                stk_classes_name(classes, label));
            break;
        }
    }
    stki_string_table_free(&seen);
    return status;
}
