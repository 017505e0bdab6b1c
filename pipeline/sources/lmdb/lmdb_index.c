#include "pipeline/sources/lmdb/lmdb_index.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/base/grow.h"
#include "lib/storage/folder.h"
#include "pipeline/sources/lmdb/lmdb_tree.h"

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
    if (is_folder) {
        STKI_TRY(stki_texts_add(&index->inner_files, failure, "%s", data_path));
    }
    size_t extent;
    STKI_TRY(stki_lmdb_walk(data_path, index, &extent, failure));
    if (extent == 0) {
        return STK_OK;
    }
    /* A writer with MDB_WRITEMAP leaves a sparse file as long as its map, often a terabyte. To map
     * it all would fail under a limit on the address space. */
    STKI_TRY(stki_mapping_open(data_path, extent, file, failure));
    if (file->size < extent) {
        return stki_fail(failure, STK_E_IO, "%s changed while it was opened", data_path);
    }
    stki_mapping_expect_random(file);
    return STK_OK;
}

void stki_lmdb_index_free(stki_lmdb_index *index)
{
    for (int64_t file = 0; file < index->paths.count; file++) {
        stki_mapping_free(&index->files[file]);
    }
    free(index->files);
    free(index->records);
    stki_texts_free(&index->inner_files);
    stki_texts_free(&index->paths);
    *index = (stki_lmdb_index){0};
}
