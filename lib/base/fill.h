/* Runs of one value, for padding. */
#ifndef STOKER_LIB_BASE_FILL_H
#define STOKER_LIB_BASE_FILL_H

#include <string.h>

/* Writes `count` copies of the `size` bytes at `element`, doubling what is there each time. */
static inline void stki_fill(unsigned char *target, const void *element, size_t size, size_t count)
{
    size_t total = size * count;
    if (total > 0) {
        memcpy(target, element, size);
    }
    for (size_t done = size; done < total; done *= 2) {
        memcpy(target + done, target, done < total - done ? done : total - done);
    }
}

#endif
