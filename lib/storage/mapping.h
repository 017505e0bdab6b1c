/* A whole file in memory: mapped where that is possible, else read. A zeroed mapping is empty. */
#ifndef STOKER_LIB_STORAGE_MAPPING_H
#define STOKER_LIB_STORAGE_MAPPING_H

#include "lib/storage/input.h"
#include "lib/storage/watch.h"

enum {
    /* A record up to this size is best left to page faults. */
    STKI_SMALL_RECORD = 4096
};

typedef struct stki_mapping {
    uint8_t *bytes;
    size_t size;
    stki_watch *watch; /* NULL unless it is mapped */
} stki_mapping;

bool stki_can_map(const char *path);

/* Maps up to `limit` bytes of a file that is not empty, if stki_can_map(). It stays closed. */
stk_status stki_mapping_open(const char *path, size_t limit, stki_mapping *mapping,
                             stki_failure *failure);

/* Maps the file of `input`; or, if it cannot be mapped, reads up to `limit` bytes of it. Memory
 * grows with what arrives, so a false `limit` costs nothing. Free it also after a failure. */
stk_status stki_mapping_load(stki_input *input, int64_t limit, stki_mapping *mapping,
                             stki_failure *failure);

void stki_mapping_free(stki_mapping *mapping);

/* Makes a page fault read that page alone. */
void stki_mapping_expect_random(const stki_mapping *mapping);

/* Asks the kernel to start reading a range, which may reach past the end. */
void stki_mapping_request(const stki_mapping *mapping, size_t offset, size_t size);

/* Brings a record into memory in a few large reads, so that the wait counts as reading and no later
 * stage faults page by page. */
stk_status stki_mapping_fetch(const stki_mapping *mapping, size_t offset, size_t size,
                              stki_failure *failure);

#endif
