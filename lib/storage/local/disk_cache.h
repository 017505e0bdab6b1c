/* The process's cache of remote bytes: one file of a fixed size, which processes may share.
 *
 * It holds a table of slots and a ring of values, in which new ones overwrite the oldest. Every
 * value is checked against a hash in its slot. So a writer that is killed, or overtaken by another,
 * can cause only a miss, and nothing is ever repaired or cleaned up. */
#ifndef STOKER_LIB_STORAGE_LOCAL_DISK_CACHE_H
#define STOKER_LIB_STORAGE_LOCAL_DISK_CACHE_H

#include <stdbool.h>

#include "lib/base/error.h"

enum {
    STKI_SMALLEST_DISK_CACHE = 1 << 20
};

typedef struct stki_disk_cache stki_disk_cache;

typedef struct stki_cache_key {
    uint64_t words[2];
} stki_cache_key;

/* Makes it the process's cache from now on. A `size` of 0 keeps that of the file in `folder`, or
 * takes the default. A file of another size is replaced. */
stk_status stki_disk_cache_open(const char *folder, int64_t size, stki_failure *failure);

/* NULL if there is none. It lasts for good. */
stki_disk_cache *stki_disk_cache_current(void);

/* False unless a sound value of exactly `size` bytes is there. */
bool stki_disk_cache_get(stki_disk_cache *cache, stki_cache_key key, void *value, size_t size);

/* A value that is too large, or meets a full disk, is not kept. */
void stki_disk_cache_put(stki_disk_cache *cache, stki_cache_key key, const void *value,
                         size_t size);

#endif
