#include "pipeline/sources/shards/shard_index.h"

#include <stdlib.h>

#include "lib/base/grow.h"

static size_t text_size_of(const stki_shard_index *index, const stki_shard_entry *entry)
{
    return strlen(stki_entry_name(index, entry)) + strlen(stki_entry_detail(index, entry)) + 2;
}

stk_status stki_index_add(stki_shard_index *index, stki_shard_entry entry, const char *name,
                          const char *detail, stki_failure *failure)
{
    size_t name_size = strlen(name) + 1;
    size_t detail_size = strlen(detail) + 1;
    entry.text = index->text_size;
    entry.label = -1;
    if (!STKI_RESERVE(index->entries, index->capacity, index->count + 1) ||
        !STKI_RESERVE(index->text, index->text_capacity, entry.text + name_size + detail_size)) {
        return stki_fail_memory(failure);
    }
    memcpy(index->text + entry.text, name, name_size);
    memcpy(index->text + entry.text + name_size, detail, detail_size);
    index->text_size += name_size + detail_size;
    index->entries[index->count++] = entry;
    return STK_OK;
}

stk_status stki_index_set_text(stki_shard_index *index, stki_shard_entry *entry, const char *name,
                               const char *detail, stki_failure *failure)
{
    size_t name_size = strlen(name ? name : stki_entry_name(index, entry)) + 1;
    size_t detail_size = strlen(detail ? detail : stki_entry_detail(index, entry)) + 1;
    /* The newest text, which is the usual one to change, is changed where it lies. */
    bool is_last = entry->text + text_size_of(index, entry) == index->text_size;
    size_t start = is_last ? entry->text : index->text_size;
    if (!STKI_RESERVE(index->text, index->text_capacity, start + name_size + detail_size)) {
        return stki_fail_memory(failure);
    }
    char *target = index->text + start;
    memmove(target + name_size, detail ? detail : stki_entry_detail(index, entry), detail_size);
    memmove(target, name ? name : stki_entry_name(index, entry), name_size);
    entry->text = start;
    index->text_size = start + name_size + detail_size;
    return STK_OK;
}

/* Moves the texts that are in use to `target`, which may be where they are if they are in order. */
static void gather_text(stki_shard_index *index, char *target)
{
    size_t size = 0;
    for (size_t number = 0; number < index->count; number++) {
        stki_shard_entry *entry = &index->entries[number];
        size_t entry_size = text_size_of(index, entry);
        memmove(target + size, index->text + entry->text, entry_size);
        entry->text = size;
        size += entry_size;
    }
}

stk_status stki_index_trim(stki_shard_index *index, stki_failure *failure)
{
    if (index->count == 0) {
        stki_index_free(index);
        return STK_OK;
    }
    size_t used = 0;
    bool in_order = true;
    for (size_t number = 0; number < index->count; number++) {
        const stki_shard_entry *entry = &index->entries[number];
        in_order = in_order && (number == 0 || entry[-1].text < entry->text);
        used += text_size_of(index, entry);
    }
    char *text = in_order ? index->text : malloc(used);
    if (!text) {
        return stki_fail_memory(failure);
    }
    gather_text(index, text);
    if (!in_order) {
        free(index->text);
    }
    char *smaller = realloc(text, used);
    index->text = smaller ? smaller : text;
    index->text_size = index->text_capacity = used;
    stki_shard_entry *entries = realloc(index->entries, index->count * sizeof *entries);
    index->entries = entries ? entries : index->entries;
    index->capacity = index->count;
    return STK_OK;
}

void stki_index_free(stki_shard_index *index)
{
    free(index->entries);
    free(index->text);
    *index = (stki_shard_index){0};
}
