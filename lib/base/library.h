/* Libraries that are opened only when they are used, because they are large or may be missing. */
#ifndef STOKER_LIB_BASE_LIBRARY_H
#define STOKER_LIB_BASE_LIBRARY_H

#include "lib/base/error.h"

/* The first that loads of `sonames`, which end with NULL. It stays for the life of the process.
 * Failures here are STK_E_DEVICE, as suits NVIDIA's libraries; other callers word their own. */
stk_status stki_library_open(const char *const *sonames, void **handle, stki_failure *failure);

/* For a list of functions, DO(a) DO(b), that makes and fills a table typed by the real header. */
#define STKI_LIBRARY_MEMBER(name) __typeof__(name) *(name);
#define STKI_LIBRARY_ENTRY(table, name) {#name, offsetof(table, name)},

typedef struct stki_library_entry {
    const char *name;
    size_t offset;
} stki_library_entry;

stk_status stki_library_fill(void *handle, const stki_library_entry *entries, size_t count,
                             void *table, stki_failure *failure);

#endif
