/* Asking for memory before it is needed. */
#ifndef STOKER_LIB_BASE_PREFETCH_H
#define STOKER_LIB_BASE_PREFETCH_H

#include <stdint.h>

enum {
    STKI_CACHE_LINE = 64
};

/* For a row that is read after a strip of others has been asked for, so that their misses overlap.
 * The second-level cache can wait for more lines at once than the first. On a long row the hardware
 * takes over. Unless it is inlined, GCC drops a function that only prefetches. */
static inline __attribute__((always_inline)) void stki_prefetch_row(const uint8_t *row,
                                                                    int64_t size)
{
    const int64_t most = 512;
    size = size < most ? size : most;
    for (int64_t offset = 0; offset < size; offset += STKI_CACHE_LINE) {
        __builtin_prefetch(row + offset, 0, 2);
    }
    if (size > 1) {
        __builtin_prefetch(row + size - 1, 0, 2);
    }
}

#endif
