/* Where each key and value of some LMDB files lies. */
#ifndef STOKER_PIPELINE_SOURCES_LMDB_LMDB_INDEX_H
#define STOKER_PIPELINE_SOURCES_LMDB_LMDB_INDEX_H

#include "lib/storage/mapping.h"
#include "pipeline/sources/common/texts.h"

typedef struct stki_lmdb_record {
    /* Offsets in the file. `value` is 0 if the entry points outside it. */
    size_t key;
    size_t value;
    uint32_t value_size;
    uint16_t key_size;
    uint16_t file;
} stki_lmdb_record;

/* A zeroed index is an empty one. */
typedef struct stki_lmdb_index {
    stki_lmdb_record *records;
    size_t count;
    size_t capacity;
    stki_texts paths;
    /* What is read in or beside them. */
    stki_texts inner_files;
    stki_mapping *files; /* one for each path */
    size_t file_capacity;
} stki_lmdb_index;

/* Appends the records of a database's folder or data file, in the order of their keys. */
stk_status stki_lmdb_index_add(stki_lmdb_index *index, const char *path, stki_failure *failure);

void stki_lmdb_index_free(stki_lmdb_index *index);

#endif
