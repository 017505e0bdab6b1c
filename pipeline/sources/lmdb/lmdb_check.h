/* liblmdb trusts its file: on a cut or damaged one it aborts, or the process gets SIGBUS. So the
 * pages that a cursor will visit are checked before it sees them. */
#ifndef STOKER_PIPELINE_SOURCES_LMDB_LMDB_CHECK_H
#define STOKER_PIPELINE_SOURCES_LMDB_LMDB_CHECK_H

#include <stdbool.h>

#include "lib/base/error.h"

bool stki_lmdb_has_signature(const uint8_t *bytes, size_t size);

typedef struct stki_lmdb_extent {
    int64_t first_key; /* its offset in the file, or 0 if there is none */
    uint64_t last_page;
} stki_lmdb_extent;

/* `path` is the data file. */
stk_status stki_lmdb_check(const char *path, stki_lmdb_extent *extent, stki_failure *failure);

/* For a key in liblmdb's map. To ask for a value on a page that does not exist would end the
 * transaction, and with it the search for the other records. */
bool stki_lmdb_value_exists(const stki_lmdb_extent *extent, const uint8_t *key, size_t key_size);

#endif
