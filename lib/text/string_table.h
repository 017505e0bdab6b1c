/* Distinct strings, numbered from 0 in the order of their arrival. A zeroed table is an empty one.
 */
#ifndef STOKER_LIB_TEXT_STRING_TABLE_H
#define STOKER_LIB_TEXT_STRING_TABLE_H

#include "lib/base/error.h"
#include "lib/base/hash_table.h"
#include "lib/text/utf8.h"

typedef struct stki_string_table {
    int32_t count;
    /* The strings end to end, each with a terminator. */
    char *bytes;
    size_t byte_count;
    size_t byte_capacity;
    size_t *ends;
    size_t end_capacity;
    stki_hash_table ids;
} stki_string_table;

/* Gives the number of `text`, which is added if it is new. */
stk_status stki_string_table_add(stki_string_table *table, stki_span text, int32_t *id,
                                 stki_failure *failure);

/* Gives it a new number even if it is there already, which is quicker. No search finds this copy.
 */
stk_status stki_string_table_append(stki_string_table *table, stki_span text, int32_t *id,
                                    stki_failure *failure);

/* The number of `text`, or -1. */
int32_t stki_string_table_find(const stki_string_table *table, stki_span text);

/* It has a terminator, and lasts until the next string is added. */
static inline stki_span stki_string_table_at(const stki_string_table *table, int32_t id)
{
    size_t start = id > 0 ? table->ends[id - 1] : 0;
    return (stki_span){table->bytes + start, table->ends[id] - start - 1};
}

void stki_string_table_free(stki_string_table *table);

#endif
