#include "lib/text/string_table.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "lib/base/grow.h"

static stki_hash_cursor search(const stki_string_table *table, stki_span text)
{
    stki_hash_cursor cursor = {.hash = (uint32_t)XXH3_64bits(text.data, text.size)};
    while (stki_hash_next(&table->ids, &cursor) &&
           !stki_span_equals(stki_string_table_at(table, cursor.id), text)) {
    }
    return cursor;
}

/* `place` is where the search for it ended, or NULL if it need never be found. */
static stk_status store(stki_string_table *table, stki_span text, const stki_hash_cursor *place,
                        int32_t *id, stki_failure *failure)
{
    if (table->count == INT32_MAX) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "there are over 2^31 distinct strings");
    }
    if (!STKI_RESERVE(table->bytes, table->byte_capacity, table->byte_count + text.size + 1) ||
        !STKI_RESERVE(table->ends, table->end_capacity, table->count + 1) ||
        (place && !stki_hash_put(&table->ids, place, (size_t)table->count))) {
        return stki_fail_memory(failure);
    }
    memcpy(table->bytes + table->byte_count, text.data, text.size);
    table->byte_count += text.size;
    table->bytes[table->byte_count++] = '\0';
    table->ends[table->count] = table->byte_count;
    *id = table->count++;
    return STK_OK;
}

stk_status stki_string_table_add(stki_string_table *table, stki_span text, int32_t *id,
                                 stki_failure *failure)
{
    stki_hash_cursor found = search(table, text);
    if (found.id < 0) {
        return store(table, text, &found, id, failure);
    }
    *id = found.id;
    return STK_OK;
}

stk_status stki_string_table_append(stki_string_table *table, stki_span text, int32_t *id,
                                    stki_failure *failure)
{
    return store(table, text, NULL, id, failure);
}

int32_t stki_string_table_find(const stki_string_table *table, stki_span text)
{
    return search(table, text).id;
}

void stki_string_table_free(stki_string_table *table)
{
    free(table->bytes);
    free(table->ends);
    free(table->ids.slots);
    *table = (stki_string_table){0};
}
