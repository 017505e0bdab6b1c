/* One name in several spellings, as people type labels and categories. Texts are valid UTF-8. */
#ifndef STOKER_PIPELINE_SOURCES_COMMON_SPELLING_H
#define STOKER_PIPELINE_SOURCES_COMMON_SPELLING_H

#include "lib/text/string_table.h"

/* With its accents composed. free() the result's data. */
stk_status stki_spelling_compose(stki_span text, stki_span *result, stki_failure *failure);

/* Numbers the names by their letters alone: "Pos", "pos" and "pos." get one key in `keys`. A single
 * letter gets -1. */
stk_status stki_spelling_key(stki_string_table *keys, stki_span name, int32_t *key,
                             stki_failure *failure);

#endif
