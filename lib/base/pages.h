/* Large blocks of memory. Huge pages spare them most page faults and TLB misses. */
#ifndef STOKER_BASE_PAGES_H
#define STOKER_BASE_PAGES_H

#include <stdlib.h>
#include <sys/mman.h>

enum {
    STKI_HUGE_PAGE = 2 << 20
};

/* On huge pages, if it fills one. To be given to free(); NULL with no memory. */
static inline void *stki_pages_allocate(size_t bytes, size_t alignment)
{
    void *memory;
    if (posix_memalign(&memory, bytes >= STKI_HUGE_PAGE ? STKI_HUGE_PAGE : alignment, bytes) != 0) {
        return NULL;
    }
    if (bytes >= STKI_HUGE_PAGE) {
        madvise(memory, bytes, MADV_HUGEPAGE);
    }
    return memory;
}

#endif
