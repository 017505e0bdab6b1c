#include "lib/base/hash_table.h"

#include <stdlib.h>

enum {
    FIRST_SLOT_COUNT = 16
};

static void insert(stki_hash_table *table, stki_hash_slot slot)
{
    size_t place = slot.hash & (table->slot_count - 1);
    while (table->slots[place].entry != 0) {
        place = (place + 1) & (table->slot_count - 1);
    }
    table->slots[place] = slot;
    table->used++;
}

static bool grow(stki_hash_table *table)
{
    stki_hash_table larger = {.slot_count =
                                  table->slots ? 2 * table->slot_count : FIRST_SLOT_COUNT};
    larger.slots = calloc(larger.slot_count, sizeof *larger.slots);
    if (!larger.slots) {
        return false;
    }
    for (size_t place = 0; table->slots && place < table->slot_count; place++) {
        if (table->slots[place].entry != 0) {
            insert(&larger, table->slots[place]);
        }
    }
    free(table->slots);
    *table = larger;
    return true;
}

bool stki_hash_put(stki_hash_table *table, const stki_hash_cursor *cursor, size_t id)
{
    bool is_new = cursor->id < 0;
    if (id >= INT32_MAX || (is_new && 2 * table->used >= table->slot_count && !grow(table))) {
        return false;
    }
    const stki_hash_slot slot = {cursor->hash, (int32_t)id + 1};
    if (is_new) {
        insert(table, slot);
    } else {
        table->slots[(cursor->hash + cursor->probes - 1) & (table->slot_count - 1)] = slot;
    }
    return true;
}
