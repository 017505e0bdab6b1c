#include "lib/base/grow.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_CAPACITY = 8
};

bool stki_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size)
{
    size_t wanted = *capacity + *capacity / 2 + SMALLEST_CAPACITY;
    if (wanted < needed) {
        wanted = needed;
    }
    if (wanted > PTRDIFF_MAX / item_size) {
        return false;
    }
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = realloc(items, wanted * item_size);
    if (!items) {
        return false;
    }
    memcpy(items_address, &items, sizeof items);
    *capacity = wanted;
    return true;
}
