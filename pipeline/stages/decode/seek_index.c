#include "pipeline/stages/decode/seek_index.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <xxhash.h>

#include "lib/base/arith.h"
#include "lib/base/budget.h"
#include "lib/base/bytes.h"
#include "lib/base/grow.h"
#include "lib/base/hash_table.h"
#include "lib/base/options.h"

enum {
    WORD = sizeof(uint64_t),
    /* What an entry costs besides its bytes: malloc()'s header, and about its share of the table.
     */
    ENTRY_OVERHEAD = 24 + 4 * sizeof(void *),
    DEFAULT_PART_OF_MEMORY = 8
};

struct stk_seek_index {
    atomic_long references;
    atomic_llong sought;
    atomic_llong not_sought;
    int64_t max_bytes;
    /* Held for one look-up an image, which is a thousandth of the work on it. */
    pthread_mutex_t lock;
    uint8_t **entries;
    size_t count;
    size_t capacity;
    stki_hash_table ids;
    int64_t bytes;
    int64_t refused;
};

stki_seek_key stki_seek_key_of(const void *file, size_t file_size, size_t points_size)
{
    XXH128_hash_t hash = XXH3_128bits(file, file_size);
    const uint64_t words[] = {hash.low64, hash.high64, file_size, points_size};
    stki_seek_key key;
    for (size_t index = 0; index < STKI_COUNT(words); index++) {
        stki_store_le64(key.bytes + index * WORD, words[index]);
    }
    return key;
}

uint64_t stki_seek_key_points_size(const stki_seek_key *key)
{
    return stki_load_le64(key->bytes + sizeof key->bytes - WORD);
}

static size_t entry_size(const stki_seek_key *key)
{
    return sizeof *key + stki_seek_key_points_size(key) + WORD;
}

/* ---- With the lock held ---- */

/* A key starts with a hash. */
static stki_hash_cursor search(const stk_seek_index *index, const stki_seek_key *key)
{
    stki_hash_cursor cursor = {.hash = stki_load_le32(key)};
    while (stki_hash_next(&index->ids, &cursor) &&
           memcmp(index->entries[cursor.id], key, sizeof *key) != 0) {
    }
    return cursor;
}

static bool admits(stk_seek_index *index, const stki_seek_key *key, int64_t most_bytes)
{
    int64_t room = stki_min(index->max_bytes, most_bytes) - index->bytes;
    bool fits = (int64_t)entry_size(key) + ENTRY_OVERHEAD <= room;
    index->refused += !fits;
    return fits;
}

/* ---- For the decoder ---- */

const uint8_t *stki_seek_index_find(stk_seek_index *index, const stki_seek_key *key,
                                    int64_t most_bytes, bool *has_room)
{
    pthread_mutex_lock(&index->lock);
    int32_t id = search(index, key).id;
    const uint8_t *entry = id >= 0 ? index->entries[id] : NULL;
    *has_room = !entry && admits(index, key, most_bytes);
    pthread_mutex_unlock(&index->lock);
    return entry ? entry + sizeof *key : NULL;
}

void stki_seek_index_add(stk_seek_index *index, const stki_seek_key *key, const uint8_t *points,
                         int64_t most_bytes)
{
    size_t size = entry_size(key);
    uint8_t *entry = malloc(size);
    if (!entry) {
        return;
    }
    memcpy(entry, key, sizeof *key);
    memcpy(entry + sizeof *key, points, stki_seek_key_points_size(key));
    stki_store_le64(entry + size - WORD, XXH3_64bits(entry, size - WORD));

    pthread_mutex_lock(&index->lock);
    stki_hash_cursor found = search(index, key);
    if (found.id < 0 && admits(index, key, most_bytes) &&
        STKI_RESERVE(index->entries, index->capacity, index->count + 1) &&
        stki_hash_put(&index->ids, &found, index->count)) {
        index->entries[index->count++] = entry;
        entry = NULL;
        index->bytes += (int64_t)size + ENTRY_OVERHEAD;
    }
    pthread_mutex_unlock(&index->lock);
    free(entry);
}

void stki_seek_index_count(stk_seek_index *index, bool was_sought)
{
    atomic_fetch_add_explicit(was_sought ? &index->sought : &index->not_sought, 1,
                              memory_order_relaxed);
}

struct iovec *stki_seek_index_list(stk_seek_index *index, size_t spare, size_t *count)
{
    pthread_mutex_lock(&index->lock);
    *count = index->count;
    struct iovec *list = malloc((spare + *count) * sizeof *list);
    for (size_t at = 0; list && at < index->count; at++) {
        uint8_t *entry = index->entries[at];
        list[spare + at] = (struct iovec){entry, entry_size((const stki_seek_key *)entry)};
    }
    pthread_mutex_unlock(&index->lock);
    return list;
}

stk_seek_index *stki_seek_index_ref(stk_seek_index *index)
{
    if (index) {
        atomic_fetch_add(&index->references, 1);
    }
    return index;
}

/* ---- Public ---- */

static stk_status create(const stk_seek_index_opts *given, stk_seek_index **created,
                         stki_failure *failure)
{
    if (!created) {
        return stki_fail(failure, STK_E_INVALID, "there is no place for the seek index");
    }
    *created = NULL;
    stk_seek_index_opts opts;
    STKI_TRY(STKI_LOAD_OPTIONS(&opts, given, failure));
    stk_seek_index *index = calloc(1, sizeof *index);
    if (!index) {
        return stki_fail_memory(failure);
    }
    atomic_init(&index->references, 1);
    pthread_mutex_init(&index->lock, NULL);
    index->max_bytes = opts.max_bytes > INT64_MAX ? INT64_MAX : (int64_t)opts.max_bytes;
    if (opts.max_bytes == 0) {
        index->max_bytes = stki_memory_budget() / DEFAULT_PART_OF_MEMORY;
    }
    *created = index;
    return STK_OK;
}

stk_status stk_seek_index_create(const stk_seek_index_opts *opts, stk_seek_index **index,
                                 stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(create(opts, index, &failure), &failure, error);
}

void stk_seek_index_release(stk_seek_index *index)
{
    if (!index || atomic_fetch_sub(&index->references, 1) > 1) {
        return;
    }
    for (size_t at = 0; at < index->count; at++) {
        free(index->entries[at]);
    }
    free((void *)index->entries);
    free(index->ids.slots);
    pthread_mutex_destroy(&index->lock);
    free(index);
}

stk_status stk_seek_index_counts(stk_seek_index *index, stk_seek_counts *counts)
{
    if (!index || !counts || counts->struct_size < sizeof counts->struct_size) {
        return STK_E_INVALID;
    }
    pthread_mutex_lock(&index->lock);
    const stk_seek_counts all = {
        .struct_size = counts->struct_size,
        .entries = (int64_t)index->count,
        .bytes = index->bytes,
        .refused = index->refused,
        .sought = atomic_load(&index->sought),
        .not_sought = atomic_load(&index->not_sought),
    };
    pthread_mutex_unlock(&index->lock);
    memset(counts, 0, all.struct_size);
    memcpy(counts, &all, all.struct_size < sizeof all ? all.struct_size : sizeof all);
    return STK_OK;
}
