/* liblmdb trusts its file: on a cut or damaged one it aborts, or the process gets SIGBUS. So the
 * pages that a cursor will visit are checked before it sees them. */
#ifndef STOKER_PIPELINE_SOURCES_LMDB_CHECK_H
#define STOKER_PIPELINE_SOURCES_LMDB_CHECK_H

#include <stdbool.h>

#include "lib/base/error.h"

bool stki_lmdb_has_signature(const uint8_t *bytes, size_t size);

/* `path` is the data file. Gives the offset in it of the first key, or 0 if there is none. */
stk_status stki_lmdb_check(const char *path, int64_t *first_key, stki_failure *failure);

#endif
