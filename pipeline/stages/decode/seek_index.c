#include "pipeline/stages/decode/seek_index.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <xxhash.h>

#include "lib/base/arith.h"
#include "lib/base/budget.h"
#include "lib/base/bytes.h"
#include "lib/base/options.h"

enum {
    WORD = sizeof(uint64_t),
    FIRST_SLOTS = 64,
    /* What an entry costs besides its bytes: malloc()'s header, and its share of the slots. */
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
    uint8_t **slots; /* open addressing, at most half full */
    size_t slot_count;
    int64_t entries;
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

static uint8_t **slot_for(uint8_t **slots, size_t count, const void *key)
{
    size_t at = stki_load_le64(key) & (count - 1);
    while (slots[at] && memcmp(slots[at], key, sizeof(stki_seek_key)) != 0) {
        at = (at + 1) & (count - 1);
    }
    return &slots[at];
}

static bool make_slot(stk_seek_index *index)
{
    if (2 * (size_t)index->entries < index->slot_count) {
        return true;
    }
    size_t count = 2 * index->slot_count;
    uint8_t **slots = (uint8_t **)calloc(count, sizeof *slots);
    if (!slots) {
        return false;
    }
    for (size_t at = 0; at < index->slot_count; at++) {
        if (index->slots[at]) {
            *slot_for(slots, count, index->slots[at]) = index->slots[at];
        }
    }
    free((void *)index->slots);
    index->slots = slots;
    index->slot_count = count;
    return true;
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
    const uint8_t *entry = *slot_for(index->slots, index->slot_count, key);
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
    if (!*slot_for(index->slots, index->slot_count, key) && admits(index, key, most_bytes) &&
        make_slot(index)) {
        *slot_for(index->slots, index->slot_count, key) = entry;
        entry = NULL;
        index->entries++;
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
    *count = (size_t)index->entries;
    struct iovec *list = malloc((spare + *count) * sizeof *list);
    for (size_t at = 0; list && at < index->slot_count; at++) {
        uint8_t *entry = index->slots[at];
        if (entry) {
            list[spare++] = (struct iovec){entry, entry_size((const stki_seek_key *)entry)};
        }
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
    uint8_t **slots = (uint8_t **)calloc(FIRST_SLOTS, sizeof *slots);
    if (!index || !slots) {
        free(index);
        free((void *)slots);
        return stki_fail_memory(failure);
    }
    atomic_init(&index->references, 1);
    pthread_mutex_init(&index->lock, NULL);
    index->slots = slots;
    index->slot_count = FIRST_SLOTS;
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
    for (size_t at = 0; at < index->slot_count; at++) {
        free(index->slots[at]);
    }
    free((void *)index->slots);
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
        .entries = index->entries,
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
