/* A list of strings that owns them: paths, notes, ignored files. A zeroed list is an empty one. */
#ifndef STOKER_PIPELINE_SOURCES_COMMON_TEXTS_H
#define STOKER_PIPELINE_SOURCES_COMMON_TEXTS_H

#include "lib/base/arena.h"

typedef struct stki_texts {
    const char **items;
    int64_t count;
    size_t capacity;
    stki_arena arena;
} stki_texts;

stk_status stki_texts_add(stki_texts *texts, stki_failure *failure, const char *format, ...)
    STKI_PRINTF(3, 4);

void stki_texts_free(stki_texts *texts);

/* Gives each to stki_ds_warn(), and frees them. */
STK_USE stk_dataset *stki_ds_warn_of(stk_dataset *dataset, stki_texts *warnings);

#endif
