#include "pipeline/cache/table.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/pages.h"

enum {
    /* Entries are cut from large blocks, so that they lie on huge pages. */
    BLOCK_BYTES = 64 << 20,
    ALIGNMENT = _Alignof(max_align_t)
};

typedef union block {
    union block *older;
    max_align_t alignment;
} block;

struct stki_cache {
    _Atomic(const void *) *slots; /* NULL if the budget cannot hold them */
    int64_t budget;
    atomic_llong bytes; /* changed only under the lock */

    pthread_mutex_t lock;
    block *newest;
    unsigned char *next; /* the free part of the newest block */
    int64_t left;
};

static const char refused;

stki_cache *stki_cache_new(int64_t slots, int64_t budget)
{
    stki_cache *cache = calloc(1, sizeof *cache);
    if (!cache) {
        return NULL;
    }
    int64_t table_bytes = stki_multiply_capped(slots, sizeof *cache->slots);
    if (slots > 0 && table_bytes < budget) {
        cache->slots = calloc((size_t)slots, sizeof *cache->slots);
        if (!cache->slots) {
            free(cache);
            return NULL;
        }
        atomic_init(&cache->bytes, table_bytes);
    }
    cache->budget = budget;
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void stki_cache_free(stki_cache *cache)
{
    if (!cache) {
        return;
    }
    while (cache->newest) {
        block *newest = cache->newest;
        cache->newest = newest->older;
        free(newest);
    }
    pthread_mutex_destroy(&cache->lock);
    free(cache->slots);
    free(cache);
}

int64_t stki_cache_budget(const stki_cache *cache)
{
    return cache->budget;
}

int64_t stki_cache_bytes(const stki_cache *cache)
{
    return atomic_load_explicit(&cache->bytes, memory_order_relaxed);
}

const void *stki_cache_find(const stki_cache *cache, int64_t slot)
{
    const void *entry =
        cache->slots ? atomic_load_explicit(&cache->slots[slot], memory_order_acquire) : NULL;
    return entry == &refused ? NULL : entry;
}

static int64_t aligned(int64_t bytes)
{
    return stki_add_capped(bytes, ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static bool add_block(stki_cache *cache, int64_t bytes, int64_t allowance)
{
    /* Of the rest of the old block, at most one page was ever touched. */
    int64_t lost = stki_min(cache->left, STKI_HUGE_PAGE);
    int64_t room = allowance - stki_cache_bytes(cache) - lost;
    int64_t capacity = stki_max(stki_min(room, BLOCK_BYTES), bytes);
    block *added =
        room < bytes ? NULL : stki_pages_allocate(sizeof *added + (size_t)capacity, ALIGNMENT);
    if (!added) {
        return false;
    }
    added->older = cache->newest;
    cache->newest = added;
    cache->next = (unsigned char *)(added + 1);
    cache->left = capacity;
    atomic_fetch_add(&cache->bytes, lost);
    return true;
}

void *stki_cache_take(stki_cache *cache, int64_t slot, int64_t bytes, int64_t allowance)
{
    bytes = aligned(bytes);
    allowance = stki_min(allowance, cache->budget);
    if (!cache->slots || bytes > allowance - stki_cache_bytes(cache) ||
        atomic_load_explicit(&cache->slots[slot], memory_order_relaxed)) {
        return NULL;
    }
    void *entry = NULL;
    pthread_mutex_lock(&cache->lock);
    if (bytes <= allowance - stki_cache_bytes(cache) &&
        (bytes <= cache->left || add_block(cache, bytes, allowance))) {
        entry = cache->next;
        cache->next += bytes;
        cache->left -= bytes;
        atomic_fetch_add(&cache->bytes, bytes);
    }
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

/* Only the latest piece can be used again. The others stay counted, and they are few: a slot is
 * settled by its first attempt. */
static void give_back(stki_cache *cache, unsigned char *entry, int64_t bytes)
{
    bytes = aligned(bytes);
    pthread_mutex_lock(&cache->lock);
    if (entry + bytes == cache->next) {
        cache->next = entry;
        cache->left += bytes;
        atomic_fetch_sub(&cache->bytes, bytes);
    }
    pthread_mutex_unlock(&cache->lock);
}

static bool settle(stki_cache *cache, int64_t slot, const void *entry)
{
    const void *empty = NULL;
    return atomic_compare_exchange_strong(&cache->slots[slot], &empty, entry);
}

const void *stki_cache_publish(stki_cache *cache, int64_t slot, void *entry, int64_t bytes)
{
    if (!settle(cache, slot, entry)) {
        give_back(cache, entry, bytes);
    }
    return stki_cache_find(cache, slot);
}

void stki_cache_refuse(stki_cache *cache, int64_t slot, void *entry, int64_t bytes)
{
    settle(cache, slot, &refused);
    give_back(cache, entry, bytes);
}
