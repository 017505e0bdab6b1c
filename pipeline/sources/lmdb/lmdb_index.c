#include "pipeline/sources/lmdb/lmdb_index.h"

#include <errno.h>
#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/grow.h"
#include "lib/storage/folder.h"
#include "pipeline/sources/lmdb/lmdb_check.h"

enum {
    /* liblmdb raises this to the size in use. Left alone, it would map as much as the writer did,
     * often a terabyte, which fails under a limit on the address space. */
    SMALLEST_MAP = 4096,
    /* Without locks, a read-only folder works and no lock.mdb is made. */
    OPEN_FLAGS = MDB_RDONLY | MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOTLS | MDB_NORDAHEAD
};

/* These return liblmdb's code. */

static int add_records(stki_lmdb_index *index, MDB_cursor *cursor, const stki_lmdb_extent *extent)
{
    MDB_val key;
    int code = mdb_cursor_get(cursor, &key, NULL, MDB_FIRST);
    /* liblmdb does not tell where its map starts. */
    uintptr_t map = code == 0 ? (uintptr_t)key.mv_data - (uintptr_t)extent->first_key : 0;
    for (; code == 0; code = mdb_cursor_get(cursor, &key, NULL, MDB_NEXT)) {
        if (!STKI_RESERVE(index->records, index->capacity, index->count + 1)) {
            return ENOMEM;
        }
        MDB_val value;
        bool has_value = stki_lmdb_value_exists(extent, key.mv_data, key.mv_size) &&
                         mdb_cursor_get(cursor, &key, &value, MDB_GET_CURRENT) == 0;
        index->records[index->count++] = (stki_lmdb_record){
            .key = (uintptr_t)key.mv_data - map,
            .value = has_value ? (uintptr_t)value.mv_data - map : 0,
            .value_size = has_value ? (uint32_t)value.mv_size : 0,
            .key_size = (uint16_t)key.mv_size,
            .file = (uint16_t)(index->paths.count - 1),
        };
    }
    return code == MDB_NOTFOUND ? 0 : code;
}

static int scan_environment(stki_lmdb_index *index, MDB_env *environment,
                            const stki_lmdb_extent *extent)
{
    MDB_txn *transaction;
    int code = mdb_txn_begin(environment, NULL, MDB_RDONLY, &transaction);
    if (code != 0) {
        return code;
    }
    MDB_dbi database;
    MDB_cursor *cursor;
    code = mdb_dbi_open(transaction, NULL, 0, &database);
    code = code != 0 ? code : mdb_cursor_open(transaction, database, &cursor);
    if (code == 0) {
        code = add_records(index, cursor, extent);
        mdb_cursor_close(cursor);
    }
    mdb_txn_abort(transaction);
    return code;
}

static int scan_file(stki_lmdb_index *index, const char *path, const stki_lmdb_extent *extent)
{
    MDB_env *environment;
    int code = mdb_env_create(&environment);
    if (code != 0) {
        return code;
    }
    code = mdb_env_set_mapsize(environment, SMALLEST_MAP);
    code = code != 0 ? code : mdb_env_open(environment, path, OPEN_FLAGS, 0);
    code = code != 0 ? code : scan_environment(index, environment, extent);
    mdb_env_close(environment);
    return code;
}

static stk_status explain(int code, const char *path, stki_failure *failure)
{
    if (code == ENOMEM) {
        return stki_fail(failure, STK_E_NOMEM, "out of memory while opening %s", path);
    }
    if (code > 0) {
        return stki_fail_system(failure, code, "cannot open %s", path);
    }
    return code == 0 ? STK_OK : stki_fail(failure, STK_E_DATA, "%s: %s", path, mdb_strerror(code));
}

stk_status stki_lmdb_index_add(stki_lmdb_index *index, const char *path, stki_failure *failure)
{
    if (index->paths.count > UINT16_MAX) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "there are more than %d databases",
                         UINT16_MAX + 1);
    }
    if (!STKI_RESERVE(index->files, index->file_capacity, index->paths.count + 1)) {
        return stki_fail_memory(failure);
    }
    stki_mapping *file = &index->files[index->paths.count];
    *file = (stki_mapping){0};
    STKI_TRY(stki_texts_add(&index->paths, failure, "%s", path));

    char data_path[STKI_TEXT_SIZE];
    bool is_folder = stki_is_folder(path);
    snprintf(data_path, sizeof data_path, "%s%s%s", path,
             is_folder ? stki_path_separator(path) : "", is_folder ? "data.mdb" : "");
    stki_lmdb_extent extent;
    STKI_TRY(stki_lmdb_check(data_path, &extent, failure));
    if (extent.first_key == 0) {
        return STK_OK;
    }
    size_t start = index->count;
    STKI_TRY(explain(scan_file(index, data_path, &extent), data_path, failure));
    STKI_TRY(stki_mapping_open(data_path, file, failure));
    stki_mapping_expect_random(file);
    for (size_t number = start; number < index->count; number++) {
        stki_lmdb_record *record = &index->records[number];
        if (record->key > file->size || record->key_size > file->size - record->key) {
            return stki_fail(failure, STK_E_IO, "%s changed while it was opened", data_path);
        }
        if (record->value > file->size || record->value_size > file->size - record->value) {
            record->value = record->value_size = 0;
        }
    }
    return STK_OK;
}

void stki_lmdb_index_free(stki_lmdb_index *index)
{
    for (int64_t file = 0; file < index->paths.count; file++) {
        stki_mapping_free(&index->files[file]);
    }
    free(index->files);
    free(index->records);
    stki_texts_free(&index->paths);
    *index = (stki_lmdb_index){0};
}
