/* A hash table of the numbers of items, which the caller keeps and compares. It starts as zeros.
 *
 *     stki_hash_cursor cursor = {.hash = hash};
 *     while (stki_hash_next(table, &cursor) && !is_wanted(items[cursor.id])) {}
 */
#ifndef STOKER_LIB_BASE_HASH_TABLE_H
#define STOKER_LIB_BASE_HASH_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct stki_hash_slot {
    uint32_t hash;
    int32_t entry; /* the item's number plus one; zero if the slot is free */
} stki_hash_slot;

/* Open addressing, at most half full. Free `slots` when done. */
typedef struct stki_hash_table {
    stki_hash_slot *slots;
    size_t slot_count;
    size_t used;
} stki_hash_table;

typedef struct stki_hash_cursor {
    uint32_t hash;
    int32_t id; /* the item that was found last; -1 once there are no more */
    size_t probes;
} stki_hash_cursor;

/* Moves on to the next item that has the cursor's hash. */
static inline bool stki_hash_next(const stki_hash_table *table, stki_hash_cursor *cursor)
{
    stki_hash_slot slot = {0};
    while (table->slots) {
        slot = table->slots[(cursor->hash + cursor->probes++) & (table->slot_count - 1)];
        if (slot.entry == 0 || slot.hash == cursor->hash) {
            break;
        }
    }
    cursor->id = slot.entry - 1;
    return slot.entry != 0;
}

/* After a search: puts `id` in the place of the item that was found, or adds it. False with no
 * memory, or if `id` does not fit a slot. */
bool stki_hash_put(stki_hash_table *table, const stki_hash_cursor *cursor, size_t id);

#endif
