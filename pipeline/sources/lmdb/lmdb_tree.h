/* Walks the tree of an LMDB data file, checking each page. liblmdb cannot do this for us: on a cut
 * or damaged file it aborts or gets SIGBUS, and each of its releases reads one format only. */
#ifndef STOKER_PIPELINE_SOURCES_LMDB_LMDB_TREE_H
#define STOKER_PIPELINE_SOURCES_LMDB_LMDB_TREE_H

#include <stdbool.h>

#include "pipeline/sources/lmdb/lmdb_index.h"

bool stki_lmdb_has_signature(const uint8_t *bytes, size_t size);

/* Appends the records of the data file at `path`, as those of the index's last database. They all
 * lie in its first `*extent` bytes, though the file may be far longer. */
stk_status stki_lmdb_walk(const char *path, stki_lmdb_index *index, size_t *extent,
                          stki_failure *failure);

#endif
