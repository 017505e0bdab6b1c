#include "pipeline/sources/common/texts.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/base/grow.h"
#include "pipeline/stage.h"

stk_status stki_texts_add(stki_texts *texts, stki_failure *failure, const char *format, ...)
{
    char text[STKI_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    const char *copy = stki_arena_text(&texts->arena, text);
    if (!copy || !STKI_RESERVE(texts->items, texts->capacity, texts->count + 1)) {
        return stki_fail_memory(failure);
    }
    texts->items[texts->count++] = copy;
    return STK_OK;
}

void stki_texts_free(stki_texts *texts)
{
    free(texts->items);
    stki_arena_free(&texts->arena);
    *texts = (stki_texts){0};
}

stk_dataset *stki_ds_warn_of(stk_dataset *dataset, stki_texts *warnings)
{
    for (int64_t index = 0; index < warnings->count; index++) {
        dataset = stki_ds_warn(dataset, "%s", warnings->items[index]);
    }
    stki_texts_free(warnings);
    return dataset;
}
