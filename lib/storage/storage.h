/* The table that a storage fills in. Formats use file.h, input.h, mapping.h and folder.h instead:
 * those hold, once for all storages, whatever is not a single request, such as cancelling, joining
 * ranges and noticing that a file has changed. */
#ifndef STOKER_LIB_STORAGE_STORAGE_H
#define STOKER_LIB_STORAGE_STORAGE_H

#include <limits.h>

#include "lib/storage/fetch.h"
#include "lib/storage/folder.h"

/* Any thread may call any function at any time. Paths keep their prefix. A failure names the path,
 * or the `name` of a file, and what does not exist is STK_E_IO with ENOENT. */
typedef struct stki_storage {
    /* Its paths start with this, such as "s3://". */
    const char *prefix;
    /* One more request costs as much as reading this many more bytes. */
    int64_t request_bytes;

    stk_status (*stat)(const char *path, stki_file_info *info, stki_failure *failure);
    /* Calls stki_listing_add() for what the folder directly holds, in any order. */
    stk_status (*list)(const char *path, stki_listing *listing, stki_failure *failure);

    /* A storage whose answers take time sets this, which returns at once; see fetch.h. */
    void (*submit)(stki_fetch *fetch);

    /* One whose files are at hand sets these in its place. `open` sets the file's `handle` and
     * `info`. `read` gives at least one byte, or none at the end. */
    stk_status (*open)(stki_file *file, stki_failure *failure);
    void (*close)(const stki_file *file);
    stk_status (*read)(const stki_file *file, const struct iovec *parts, int count, int64_t offset,
                       size_t *got, stki_failure *failure);
    /* Says that a range will be read soon. */
    void (*advise)(const stki_file *file, int64_t offset, int64_t size);

    /* The rest may be NULL. */

    /* Whether this file may stay open for as long as a data set lasts. */
    bool (*may_keep)(const stki_file *file);
    /* The next bytes of a file of the kind STKI_ENTRY_OTHER, or STK_TIMEOUT if none came. */
    stk_status (*read_pipe)(const stki_file *file, void *buffer, size_t size, int timeout_ms,
                            size_t *got, stki_failure *failure);
    /* The file's first `size` bytes, for munmap() to free. */
    stk_status (*map)(const stki_file *file, size_t size, void **bytes, stki_failure *failure);
    /* Where there are links: the one name of an existing file. */
    bool (*resolve)(const char *path, char resolved[PATH_MAX]);
    /* As stki_path_refresh(). */
    void (*refresh)(const char *path);
    /* As stki_write_parts(). */
    stk_status (*write)(const char *path, const char *name, const struct iovec *parts, size_t count,
                        stki_write_mode mode, stki_failure *failure);
} stki_storage;

/* All of them, and then NULL. meson.build has the list. */
extern const stki_storage *const stki_storages[];

const stki_storage *stki_storage_of(const char *path);

#endif
