#include "lib/text/string_table.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "lib/base/grow.h"

enum {
    FIRST_SLOT_COUNT = 16
};

/* Open addressing, at most half full. */
typedef struct stki_string_slot {
    uint32_t hash;
    /* The string's number plus one; zero if the slot is free. */
    int32_t entry;
} slot;

static uint32_t hash_of(stki_span text)
{
    return (uint32_t)XXH3_64bits(text.data, text.size);
}

/* The slot that holds `text`, or the free one where it belongs. */
static slot *probe(const stki_string_table *table, stki_span text, uint32_t hash)
{
    for (size_t place = hash;; place++) {
        slot *candidate = &table->slots[place & (table->slot_count - 1)];
        if (candidate->entry == 0 ||
            (candidate->hash == hash &&
             stki_span_equals(stki_string_table_at(table, candidate->entry - 1), text))) {
            return candidate;
        }
    }
}

static bool grow_slots(stki_string_table *table)
{
    size_t count = table->slot_count > 0 ? table->slot_count * 2 : FIRST_SLOT_COUNT;
    slot *slots = calloc(count, sizeof *slots);
    if (!slots) {
        return false;
    }
    for (size_t old = 0; old < table->slot_count; old++) {
        if (table->slots[old].entry != 0) {
            size_t place = table->slots[old].hash & (count - 1);
            while (slots[place].entry != 0) {
                place = (place + 1) & (count - 1);
            }
            slots[place] = table->slots[old];
        }
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    return true;
}

stk_status stki_string_table_add(stki_string_table *table, stki_span text, int32_t *id,
                                 stki_failure *failure)
{
    if ((size_t)table->count >= table->slot_count / 2 && !grow_slots(table)) {
        return stki_fail_memory(failure);
    }
    uint32_t hash = hash_of(text);
    slot *found = probe(table, text, hash);
    if (found->entry == 0) {
        if (table->count == INT32_MAX) {
            return stki_fail(failure, STK_E_UNSUPPORTED, "there are over 2^31 distinct strings");
        }
        if (!STKI_RESERVE(table->bytes, table->byte_capacity, table->byte_count + text.size + 1) ||
            !STKI_RESERVE(table->ends, table->end_capacity, table->count + 1)) {
            return stki_fail_memory(failure);
        }
        memcpy(table->bytes + table->byte_count, text.data, text.size);
        table->byte_count += text.size;
        table->bytes[table->byte_count++] = '\0';
        table->ends[table->count++] = table->byte_count;
        *found = (slot){hash, table->count};
    }
    *id = found->entry - 1;
    return STK_OK;
}

int32_t stki_string_table_find(const stki_string_table *table, stki_span text)
{
    return table->count > 0 ? probe(table, text, hash_of(text))->entry - 1 : -1;
}

void stki_string_table_free(stki_string_table *table)
{
    free(table->bytes);
    free(table->ends);
    free(table->slots);
    *table = (stki_string_table){0};
}
