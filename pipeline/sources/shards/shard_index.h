/* Where the records of one tar or TFRecord file lie, and how that is kept between runs. */
#ifndef STOKER_PIPELINE_SOURCES_SHARDS_SHARD_INDEX_H
#define STOKER_PIPELINE_SOURCES_SHARDS_SHARD_INDEX_H

#include <stdbool.h>
#include <string.h>

#include "lib/base/error.h"

/* What an entry's detail is. Cached indexes hold these numbers. */
enum {
    STKI_DETAIL_NONE = 0,
    STKI_DETAIL_LABEL = 1,  /* the label as the file spells it */
    STKI_DETAIL_PROBLEM = 2 /* why the record cannot be read */
};

typedef struct stki_shard_entry {
    int64_t offset;
    int64_t size;
    /* Where the name starts in the index's text. The detail follows it; both are terminated. */
    size_t text;
    /* Its id in the source's labels, or -1. It is not cached. */
    int32_t label;
    uint8_t detail;
    /* These two belong to the format. */
    uint8_t kind;
    uint8_t flags;
} stki_shard_entry;

/* A zeroed index is an empty one. */
typedef struct stki_shard_index {
    stki_shard_entry *entries;
    size_t count;
    size_t capacity;
    char *text;
    size_t text_size;
    size_t text_capacity;
} stki_shard_index;

static inline const char *stki_entry_name(const stki_shard_index *index,
                                          const stki_shard_entry *entry)
{
    return index->text + entry->text;
}

static inline const char *stki_entry_detail(const stki_shard_index *index,
                                            const stki_shard_entry *entry)
{
    const char *name = stki_entry_name(index, entry);
    return name + strlen(name) + 1;
}

/* Fills in `text` and `label` of the copy that it appends. */
stk_status stki_index_add(stki_shard_index *index, stki_shard_entry entry, const char *name,
                          const char *detail, stki_failure *failure);

/* Gives an entry a new name or detail, or both; NULL keeps the present one. */
stk_status stki_index_set_text(stki_shard_index *index, stki_shard_entry *entry, const char *name,
                               const char *detail, stki_failure *failure);

/* Gives back spare room, and the text that no entry uses. */
stk_status stki_index_trim(stki_shard_index *index, stki_failure *failure);

/* Leaves it empty. */
void stki_index_free(stki_shard_index *index);

/* What must be unchanged for a cached index to be used. */
typedef struct stki_index_stamp {
    /* A hash of the file's real path, the format and the settings. It names the cache file. */
    uint64_t identity;
    uint64_t content_hash;
    int64_t size;
    int64_t modified_ns;
    int64_t changed_ns;
} stki_index_stamp;

/* Fills the empty `index`, or gives STK_END if `folder` has no whole index with this stamp. Offsets
 * and sizes are then known to be non-negative, and no more. */
stk_status stki_index_load(const char *folder, const stki_index_stamp *stamp,
                           stki_shard_index *index, stki_failure *failure);

/* Makes `folder` if need be. */
stk_status stki_index_save(const char *folder, const stki_index_stamp *stamp,
                           const stki_shard_index *index, stki_failure *failure);

#endif
