/* Arrays that grow. */
#ifndef STOKER_BASE_GROW_H
#define STOKER_BASE_GROW_H

#include <stdbool.h>
#include <stddef.h>

/* Makes room for `needed` items in the malloc()ed array `items`, whose room is the size_t
 * `capacity`; both may start at zero. False with no memory, and the array is then unchanged. */
#define STKI_RESERVE(items, capacity, needed)                                                      \
    ((size_t)(needed) <= (capacity) ||                                                             \
     stki_grow(&(items), &(capacity), (size_t)(needed), sizeof *(items)))

bool stki_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size);

#endif
