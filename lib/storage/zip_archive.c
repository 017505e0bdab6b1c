#include "lib/storage/zip_archive.h"

#include <stdlib.h>
#include <string.h>

#include <zlib.h>

#include "lib/base/arith.h"

bool stki_zip_has_signature(const uint8_t *bytes, size_t size)
{
    return size >= 4 && memcmp(bytes, "PK\3\4", 4) == 0;
}

/* A folder's content comes before a name that only starts like the folder's. */
static int compare_members(const void *left_member, const void *right_member)
{
    const stki_zip_member *members[] = {left_member, right_member};
    const uint8_t *left = (const uint8_t *)members[0]->name;
    const uint8_t *right = (const uint8_t *)members[1]->name;
    for (; *left && *left == *right; left++, right++) {
    }
    if (*left == *right) {
        return (members[0]->offset > members[1]->offset) -
               (members[0]->offset < members[1]->offset);
    }
    return (*left == '/' ? 1 : 2 * *left) - (*right == '/' ? 1 : 2 * *right);
}

stk_status stki_zip_archive_open(stki_zip_archive *archive, const char *path, stki_failure *failure)
{
    *archive = (stki_zip_archive){0};
    char folder[PATH_MAX] = "";
    if (strcmp(path, "-") != 0 && !stki_path_is_absolute(path)) {
        stki_working_folder(folder);
    }
    const char *whole = stki_arena_format(&archive->arena, "%s%s", folder, path);
    if (!whole) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(stki_file_open(&archive->file, whole, whole + strlen(folder), NULL, failure));
    if (archive->file.info.kind != STKI_ENTRY_FILE) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s: a zip archive has its directory at its end, so it must be a file",
                         path);
    }
    STKI_TRY(stki_zip_read_directory(archive, failure));
    stki_file_keep(&archive->file);
    if (archive->count > 1) {
        qsort(archive->members, archive->count, sizeof *archive->members, compare_members);
    }
    return STK_OK;
}

void stki_zip_archive_close(stki_zip_archive *archive)
{
    stki_file_close(&archive->file);
    free(archive->members);
    stki_arena_free(&archive->arena);
}

stk_status stki_zip_member_check(const stki_zip_member *member, stki_failure *failure)
{
    return member->obstacle ? stki_fail(failure, STK_E_DATA, "the member %s", member->obstacle)
                            : STK_OK;
}

static stk_status inflate_member(const stki_zip_member *member, const uint8_t *stored,
                                 uint8_t *content, stki_failure *failure)
{
    z_stream stream = {.next_in = (Bytef *)stored};
    stream.next_out = content;
    int result = inflateInit2(&stream, -MAX_WBITS);
    /* zlib counts in 32 bits. */
    while (result == Z_OK) {
        stream.avail_in = (uInt)stki_min(member->stored_size - (int64_t)stream.total_in, UINT_MAX);
        stream.avail_out = (uInt)stki_min(member->size - (int64_t)stream.total_out, UINT_MAX);
        result = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    if (result == Z_MEM_ERROR) {
        return stki_fail_memory(failure);
    }
    return result == Z_STREAM_END && (int64_t)stream.total_out == member->size
               ? STK_OK
               : stki_fail(failure, STK_E_DATA, "the member's compressed data is damaged");
}

stk_status stki_zip_member_read(const stki_zip_archive *archive, const stki_zip_member *member,
                                uint8_t *scratch, uint8_t *content, const stki_reads *reads,
                                stki_failure *failure)
{
    if (member->size == 0) {
        return STK_OK;
    }
    STKI_TRY(stki_file_read(&archive->file, member->is_deflated ? scratch : content,
                            (size_t)member->stored_size, member->offset, reads, failure));
    STKI_TRY(member->is_deflated ? inflate_member(member, scratch, content, failure) : STK_OK);
    return crc32_z(0, content, (size_t)member->size) == member->checksum
               ? STK_OK
               : stki_fail(failure, STK_E_DATA, "the member's checksum is wrong");
}
