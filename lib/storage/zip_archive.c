#include "lib/storage/zip_archive.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <zlib.h>
#ifdef STKI_WITH_ZIP
#include <unzip.h>
#endif

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/storage/storage.h"

bool stki_zip_has_signature(const uint8_t *bytes, size_t size)
{
    return size >= 4 && memcmp(bytes, "PK\3\4", 4) == 0;
}

static const char *kind_of(const stki_zip_archive *archive)
{
    return stki_has_extension(archive->file.name, "npz") ? "an .npz archive" : "a zip archive";
}

#ifdef STKI_WITH_ZIP

enum {
    HIGHEST_DEFLATE_RATIO = 1032,
    FLAG_ENCRYPTED = 1,
    MODE_SHIFT = 16,
    LOCAL_WINDOW = 4096,
    /* Minizip goes back and forth between the directory and the members' own headers. */
    WINDOW_COUNT = 2
};

typedef struct window {
    int64_t offset;
    int64_t size;
    uint8_t *bytes;
} window;

/* What Minizip reads through, a byte at a time. */
typedef struct directory_reader {
    const stki_file *file;
    int64_t position;
    int64_t window_size;
    /* The latest comes first. */
    window windows[WINDOW_COUNT];
    stk_status status;
    stki_failure *failure;
} directory_reader;

static bool holds(const window *self, int64_t position)
{
    return position >= self->offset && position - self->offset < self->size;
}

static stk_status move_window(directory_reader *reader)
{
    window older = reader->windows[1];
    reader->windows[1] = reader->windows[0];
    reader->windows[0] = older;
    window *latest = &reader->windows[0];
    if (holds(latest, reader->position)) {
        return STK_OK;
    }
    latest->offset = reader->position;
    latest->size = stki_min(reader->window_size, reader->file->info.size - reader->position);
    return stki_file_read(reader->file, latest->bytes, (size_t)latest->size, latest->offset, NULL,
                          reader->failure);
}

static uLong on_read(voidpf opaque, voidpf stream, void *buffer, uLong size)
{
    (void)stream;
    directory_reader *reader = opaque;
    const window *latest = &reader->windows[0];
    uLong got = 0;
    while (got < size && reader->position < reader->file->info.size && reader->status == STK_OK) {
        if (!holds(latest, reader->position)) {
            reader->status = move_window(reader);
            continue;
        }
        int64_t skipped = reader->position - latest->offset;
        int64_t count = stki_min((int64_t)(size - got), latest->size - skipped);
        memcpy((uint8_t *)buffer + got, latest->bytes + skipped, (size_t)count);
        got += (uLong)count;
        reader->position += count;
    }
    return got;
}

static long on_seek(voidpf opaque, voidpf stream, ZPOS64_T offset, int origin)
{
    (void)stream;
    directory_reader *reader = opaque;
    ZPOS64_T size = (ZPOS64_T)reader->file->info.size;
    offset += origin == ZLIB_FILEFUNC_SEEK_END   ? size
              : origin == ZLIB_FILEFUNC_SEEK_CUR ? (ZPOS64_T)reader->position
                                                 : 0;
    reader->position = (int64_t)(offset < size ? offset : size);
    return offset <= size ? 0 : -1;
}

static ZPOS64_T on_tell(voidpf opaque, voidpf stream)
{
    (void)stream;
    return (ZPOS64_T)((const directory_reader *)opaque)->position;
}

static voidpf on_open(voidpf opaque, const void *path, int mode)
{
    (void)path;
    (void)mode;
    return opaque;
}

static int on_close(voidpf opaque, voidpf stream)
{
    (void)opaque;
    (void)stream;
    return 0;
}

/* A read that falls short is always an error here. */
static int on_error(voidpf opaque, voidpf stream)
{
    (void)opaque;
    (void)stream;
    return 1;
}

static const char *find_obstacle(const unz_file_info64 *info)
{
    if (info->flag & FLAG_ENCRYPTED) {
        return "is encrypted";
    }
    if (info->compression_method != 0 && info->compression_method != Z_DEFLATED) {
        return "is compressed by another method than Deflate; unpack the archive";
    }
    return S_ISLNK(info->external_fa >> MODE_SHIFT) ? "is a symbolic link" : NULL;
}

/* The content follows the member's own header, whose length the directory does not tell. */
static stk_status locate(unzFile zip, const unz_file_info64 *info, int64_t file_size,
                         stki_zip_member *member, stki_failure *failure)
{
    int result = unzOpenCurrentFile2(zip, NULL, NULL, 1);
    if (result == UNZ_INTERNALERROR) {
        return stki_fail_memory(failure);
    }
    ZPOS64_T offset = unzGetCurrentFileZStreamPos64(zip);
    unzCloseCurrentFile(zip);
    ZPOS64_T stored = info->compressed_size;
    ZPOS64_T size = info->uncompressed_size;
    if (result != UNZ_OK || offset > (ZPOS64_T)file_size || stored > (ZPOS64_T)file_size - offset ||
        (member->is_deflated ? size / HIGHEST_DEFLATE_RATIO > stored : size != stored)) {
        member->obstacle = "has a damaged header";
        return STK_OK;
    }
    member->offset = (int64_t)offset;
    member->stored_size = (int64_t)stored;
    member->size = (int64_t)size;
    return STK_OK;
}

static stk_status fail_damaged(const stki_zip_archive *archive, stki_failure *failure)
{
    return stki_fail(failure, STK_E_UNSUPPORTED,
                     "%s is %s whose directory is damaged or missing, as in an "
                     "unfinished download or one part of several",
                     archive->file.name, kind_of(archive));
}

static stk_status add_member(stki_zip_archive *archive, unzFile zip, stki_failure *failure)
{
    unz_file_info64 info;
    char name[PATH_MAX];
    if (unzGetCurrentFileInfo64(zip, &info, name, sizeof name, NULL, 0, NULL, 0) != UNZ_OK ||
        info.size_filename >= sizeof name) {
        return fail_damaged(archive, failure);
    }
    /* Some tools on Windows write their own slashes. */
    for (char *slash = name; (slash = strchr(slash, '\\'));) {
        *slash = '/';
    }
    const char *start = name;
    while (start[0] == '/' || (start[0] == '.' && start[1] == '/')) {
        start++;
    }
    stki_zip_member member = {.name = stki_arena_text(&archive->arena, start),
                              .obstacle = find_obstacle(&info),
                              .checksum = (uint32_t)info.crc,
                              .is_deflated = info.compression_method == Z_DEFLATED};
    if (!member.name || !STKI_RESERVE(archive->members, archive->capacity, archive->count + 1)) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(member.obstacle ? STK_OK
                             : locate(zip, &info, archive->file.info.size, &member, failure));
    archive->members[archive->count++] = member;
    return STK_OK;
}

static stk_status add_members(stki_zip_archive *archive, unzFile zip, stki_failure *failure)
{
    unz_global_info64 whole;
    if (unzGetGlobalInfo64(zip, &whole) != UNZ_OK) {
        return fail_damaged(archive, failure);
    }
    for (int result = unzGoToFirstFile(zip); result == UNZ_OK; result = unzGoToNextFile(zip)) {
        STKI_TRY(add_member(archive, zip, failure));
    }
    return archive->count >= whole.number_entry ? STK_OK : fail_damaged(archive, failure);
}

static stk_status read_directory(stki_zip_archive *archive, stki_failure *failure)
{
    const stki_file *file = &archive->file;
    stki_failure read_failure;
    directory_reader reader = {.file = file, .failure = &read_failure};
    reader.window_size =
        stki_max(LOCAL_WINDOW, file->storage->submit ? file->storage->request_bytes : 0);
    uint8_t *room = malloc(WINDOW_COUNT * (size_t)reader.window_size);
    if (!room) {
        return stki_fail_memory(failure);
    }
    reader.windows[0].bytes = room;
    reader.windows[1].bytes = room + reader.window_size;
    zlib_filefunc64_def functions = {on_open, on_read,  NULL,     on_tell,
                                     on_seek, on_close, on_error, &reader};
    errno = 0;
    unzFile zip = unzOpen2_64(file->path, &functions);
    stk_status status = zip               ? add_members(archive, zip, failure)
                        : errno == ENOMEM ? stki_fail_memory(failure)
                                          : fail_damaged(archive, failure);
    unzClose(zip);
    free(room);
    if (reader.status != STK_OK) {
        *failure = read_failure;
        return reader.status;
    }
    return status;
}

#else

static stk_status read_directory(stki_zip_archive *archive, stki_failure *failure)
{
    return stki_fail(failure, STK_E_UNSUPPORTED,
                     "%s is %s, and this build has no Minizip to read it; unpack it",
                     archive->file.name, kind_of(archive));
}

#endif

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
    STKI_TRY(read_directory(archive, failure));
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
