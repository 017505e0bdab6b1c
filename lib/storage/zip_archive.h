/* The members of a zip archive on any storage. libzip reads its directory; after that a member is
 * a range of the file, which any thread may read. */
#ifndef STOKER_LIB_STORAGE_ZIP_ARCHIVE_H
#define STOKER_LIB_STORAGE_ZIP_ARCHIVE_H

#include "lib/base/arena.h"
#include "lib/storage/file.h"

typedef struct stki_zip_member {
    /* With forward slashes. A folder's ends with one. */
    const char *name;
    /* Why it cannot be read, as in "is encrypted"; or NULL. */
    const char *obstacle;
    int64_t offset;
    int64_t stored_size;
    int64_t size;
    uint32_t checksum;
    bool is_deflated;
} stki_zip_member;

/* A zeroed one may be closed. */
typedef struct stki_zip_archive {
    stki_file file;
    /* In the order in which a walk would meet them if they were unpacked. */
    stki_zip_member *members;
    size_t count;
    size_t capacity;
    stki_arena arena;
} stki_zip_archive;

bool stki_zip_has_signature(const uint8_t *bytes, size_t size);

/* Close it also after a failure. */
stk_status stki_zip_archive_open(stki_zip_archive *archive, const char *path,
                                 stki_failure *failure);
void stki_zip_archive_close(stki_zip_archive *archive);

/* For stki_zip_archive_open(): lists the members of the open file. */
stk_status stki_zip_read_directory(stki_zip_archive *archive, stki_failure *failure);

/* Fails with STK_E_DATA and its obstacle, if it has one. */
stk_status stki_zip_member_check(const stki_zip_member *member, stki_failure *failure);

/* Reads a member that has no obstacle into `content`, and verifies its checksum. A deflated one
 * needs `stored_size` bytes of `scratch`. */
stk_status stki_zip_member_read(const stki_zip_archive *archive, const stki_zip_member *member,
                                uint8_t *scratch, uint8_t *content, const stki_reads *reads,
                                stki_failure *failure);

#endif
