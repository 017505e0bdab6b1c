/* Lists a zip archive with libzip. That brings in a TLS library, so it is loaded when used. */
#include "lib/storage/zip_archive.h"

static const char *kind_of(const stki_zip_archive *archive)
{
    return stki_has_extension(archive->file.name, "npz") ? "an .npz archive" : "a zip archive";
}

static stk_status fail_without_library(const stki_zip_archive *archive, stki_failure *failure)
{
    return stki_fail(failure, STK_E_UNSUPPORTED,
                     "%s is %s, and there is no libzip to read it; unpack it", archive->file.name,
                     kind_of(archive));
}

#ifndef STKI_WITH_ZIP

stk_status stki_zip_read_directory(stki_zip_archive *archive, stki_failure *failure)
{
    return fail_without_library(archive, failure);
}

#else

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <zip.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/base/library.h"
#include "lib/storage/storage.h"

enum {
    HIGHEST_DEFLATE_RATIO = 1032,
    MODE_SHIFT = 16,
    SMALLEST_WINDOW = 4096
};

/* ---- The library ---- */

/* clang-format off */
#define EACH_FUNCTION(X) \
    X(zip_source_function_create) X(zip_source_free) X(zip_open_from_source) X(zip_discard) \
    X(zip_get_num_entries) X(zip_stat_index) X(zip_file_get_external_attributes) \
    X(zip_fopen_index) X(zip_fread) X(zip_fclose) X(zip_get_error)
/* clang-format on */
#define ENTRY(name) STKI_LIBRARY_ENTRY(struct functions, name)

static struct functions {
    EACH_FUNCTION(STKI_LIBRARY_MEMBER)
} library;
static bool is_loaded;

static void load_library(void)
{
    /* Debian kept the older number for the same interface. */
    static const char *const sonames[] = {"libzip.so.5", "libzip.so.4", NULL};
    static const stki_library_entry entries[] = {EACH_FUNCTION(ENTRY)};
    stki_failure failure;
    void *handle;
    is_loaded =
        stki_library_open(sonames, &handle, &failure) == STK_OK &&
        stki_library_fill(handle, entries, STKI_COUNT(entries), &library, &failure) == STK_OK;
}

/* ---- What it reads through ---- */

typedef struct directory_reader {
    const stki_file *file;
    int64_t position;
    /* It reads a few bytes at a time, so it is served from a window. */
    uint8_t *window;
    int64_t window_capacity;
    int64_t window_offset;
    int64_t window_size;
    stki_failure failure;
} directory_reader;

static int64_t read_bytes(directory_reader *reader, uint8_t *buffer, int64_t size)
{
    int64_t rest = reader->file->info.size - reader->position;
    size = stki_min(size, rest);
    int64_t skipped = reader->position - reader->window_offset;
    bool is_large = size > reader->window_capacity;
    if (size > 0 && !is_large && (skipped < 0 || skipped + size > reader->window_size)) {
        reader->window_offset = reader->position;
        reader->window_size = stki_min(reader->window_capacity, rest);
        skipped = 0;
        (void)stki_file_read(reader->file, reader->window, (size_t)reader->window_size,
                             reader->position, NULL, &reader->failure);
    }
    if (is_large) {
        (void)stki_file_read(reader->file, buffer, (size_t)size, reader->position, NULL,
                             &reader->failure);
    } else if (size > 0 && reader->failure.status == STK_OK) {
        memcpy(buffer, reader->window + skipped, (size_t)size);
    }
    reader->position += size;
    return reader->failure.status == STK_OK ? size : -1;
}

static int64_t seek(directory_reader *reader, const zip_source_args_seek_t *target)
{
    int64_t size = reader->file->info.size;
    int64_t origin = target->whence == SEEK_END   ? size
                     : target->whence == SEEK_CUR ? reader->position
                                                  : 0;
    if (target->offset < -origin || target->offset > size - origin) {
        return -1;
    }
    reader->position = origin + target->offset;
    return 0;
}

static zip_int64_t serve(void *user, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    directory_reader *reader = user;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
        return reader->failure.status == STK_OK ? read_bytes(reader, data, (int64_t)size) : -1;
    case ZIP_SOURCE_SEEK:
        return seek(reader, data);
    case ZIP_SOURCE_TELL:
        return reader->position;
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size = (zip_uint64_t)reader->file->info.size;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        memcpy(data, (const int[]){ZIP_ER_INCONS, 0}, 2 * sizeof(int));
        return 2 * sizeof(int);
    default:
        return 0;
    }
}

/* ---- Members ---- */

static stk_status fail_with(const stki_zip_archive *archive, const zip_error_t *error,
                            stki_failure *failure)
{
    if (error->zip_err == ZIP_ER_MEMORY) {
        return stki_fail_memory(failure);
    }
    return stki_fail(failure, STK_E_UNSUPPORTED,
                     "%s is %s whose directory is damaged or missing, as in an unfinished "
                     "download or one part of several",
                     archive->file.name, kind_of(archive));
}

static const char *find_obstacle(zip_t *zip, const zip_stat_t *info)
{
    if (info->encryption_method != ZIP_EM_NONE) {
        return "is encrypted";
    }
    if (info->comp_method != ZIP_CM_STORE && info->comp_method != ZIP_CM_DEFLATE) {
        return "is compressed by another method than Deflate; unpack the archive";
    }
    zip_uint32_t attributes = 0;
    library.zip_file_get_external_attributes(zip, info->index, 0, NULL, &attributes);
    return S_ISLNK(attributes >> MODE_SHIFT) ? "is a symbolic link" : NULL;
}

/* libzip has no call for where a member's content starts, but shows it by reading its first byte.
 * Its handles serve one thread, which is why it does not read the rest. */
static stk_status locate(zip_t *zip, const zip_stat_t *info, const directory_reader *reader,
                         stki_zip_member *member, stki_failure *failure)
{
    zip_file_t *content = library.zip_fopen_index(zip, info->index, ZIP_FL_COMPRESSED);
    if (!content && library.zip_get_error(zip)->zip_err == ZIP_ER_MEMORY) {
        return stki_fail_memory(failure);
    }
    bool is_found = content && library.zip_fread(content, &(uint8_t){0}, 1) == 1;
    int64_t offset = reader->position - 1;
    if (content) {
        library.zip_fclose(content);
    }
    if (!is_found || info->comp_size > (zip_uint64_t)(reader->file->info.size - offset) ||
        (member->is_deflated ? info->size / HIGHEST_DEFLATE_RATIO > info->comp_size
                             : info->size != info->comp_size)) {
        member->obstacle = "has a damaged header";
        return STK_OK;
    }
    member->offset = offset;
    member->stored_size = (int64_t)info->comp_size;
    member->size = (int64_t)info->size;
    return STK_OK;
}

static const char *copy_name(stki_arena *arena, const char *stored)
{
    char *name = stki_arena_text(arena, stored);
    /* Some tools on Windows write their own slashes. */
    for (char *slash = name; slash && (slash = strchr(slash, '\\'));) {
        *slash = '/';
    }
    while (name && (name[0] == '/' || (name[0] == '.' && name[1] == '/'))) {
        name++;
    }
    return name;
}

static stk_status add_member(stki_zip_archive *archive, zip_t *zip, zip_uint64_t index,
                             const directory_reader *reader, stki_failure *failure)
{
    zip_stat_t info;
    if (library.zip_stat_index(zip, index, 0, &info) != 0) {
        return fail_with(archive, library.zip_get_error(zip), failure);
    }
    stki_zip_member member = {.name = copy_name(&archive->arena, info.name),
                              .obstacle = find_obstacle(zip, &info),
                              .checksum = info.crc,
                              .is_deflated = info.comp_method == ZIP_CM_DEFLATE};
    if (!member.name || !STKI_RESERVE(archive->members, archive->capacity, archive->count + 1)) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(member.obstacle || info.size == 0 ? STK_OK
                                               : locate(zip, &info, reader, &member, failure));
    archive->members[archive->count++] = member;
    return STK_OK;
}

static stk_status add_members(stki_zip_archive *archive, directory_reader *reader,
                              stki_failure *failure)
{
    zip_error_t error = {0};
    zip_source_t *source = library.zip_source_function_create(serve, reader, &error);
    zip_t *zip = source ? library.zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    if (!zip) {
        library.zip_source_free(source);
        return fail_with(archive, &error, failure);
    }
    stk_status status = STK_OK;
    zip_int64_t count = library.zip_get_num_entries(zip, 0);
    for (zip_int64_t index = 0; index < count && status == STK_OK; index++) {
        status = add_member(archive, zip, (zip_uint64_t)index, reader, failure);
    }
    library.zip_discard(zip);
    return status;
}

stk_status stki_zip_read_directory(stki_zip_archive *archive, stki_failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (!is_loaded) {
        return fail_without_library(archive, failure);
    }
    const stki_storage *storage = archive->file.storage;
    directory_reader reader = {
        .file = &archive->file,
        .window_capacity = stki_max(SMALLEST_WINDOW, storage->submit ? storage->request_bytes : 0)};
    reader.window = malloc((size_t)reader.window_capacity);
    stk_status status =
        reader.window ? add_members(archive, &reader, failure) : stki_fail_memory(failure);
    free(reader.window);
    if (reader.failure.status != STK_OK) {
        *failure = reader.failure;
        return failure->status;
    }
    return status;
}

#endif
