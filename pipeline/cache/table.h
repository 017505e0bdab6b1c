/* A table by record whose entries are written once and never evicted: under a shuffle, eviction
 * would only thrash. All iterators over a dataset share it, and finding an entry takes no lock. */
#ifndef STOKER_PIPELINE_CACHE_TABLE_H
#define STOKER_PIPELINE_CACHE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct stki_cache stki_cache;

/* The table itself comes out of `budget`. NULL with no memory. */
stki_cache *stki_cache_new(int64_t slots, int64_t budget);
void stki_cache_free(stki_cache *cache);

int64_t stki_cache_budget(const stki_cache *cache);
int64_t stki_cache_bytes(const stki_cache *cache);

/* The entry, or NULL. */
const void *stki_cache_find(const stki_cache *cache, int64_t slot);

/* Memory for the slot's entry, aligned for any type. NULL if the slot is settled, if the cache
 * would then hold more than `allowance` bytes, or with no memory. */
void *stki_cache_take(stki_cache *cache, int64_t slot, int64_t bytes, int64_t allowance);

/* Each settles the slot, unless another thread has, and ends the caller's use of what it took. The
 * first gives the entry that stands, if any; after the second the slot stays empty for good. */
const void *stki_cache_publish(stki_cache *cache, int64_t slot, void *entry, int64_t bytes);
void stki_cache_refuse(stki_cache *cache, int64_t slot, void *entry, int64_t bytes);

#endif
