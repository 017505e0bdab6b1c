#include "lib/storage/file.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/storage/outage.h"
#include "lib/storage/storage.h"

enum {
    /* The ranges of one request, and the largest gap that a storage at hand reads across. */
    MOST_JOINED = 32,
    LARGEST_GAP = 4096
};

/* ---- Opening ---- */

stk_status stki_file_open(stki_file *file, const char *path, const char *name,
                          const stki_reads *reads, stki_failure *failure)
{
    const stki_storage *storage = stki_storage_of(path);
    *file = (stki_file){storage, path, name, .handle = STKI_NO_HANDLE};
    if (storage->open) {
        return storage->open(file, failure);
    }
    for (const stki_fetch *fetch = reads ? reads->fetches : NULL; fetch; fetch = fetch->next) {
        if (strcmp(fetch->file.path, path) == 0) {
            file->info = fetch->file.info;
            return stki_fetch_status(fetch, failure);
        }
    }
    return stki_stat(path, &file->info, failure);
}

static bool has_handle(const stki_file *file)
{
    return file->storage && file->handle != STKI_NO_HANDLE;
}

void stki_file_close(stki_file *file)
{
    if (has_handle(file)) {
        file->storage->close(file);
        file->handle = STKI_NO_HANDLE;
    }
}

void stki_file_keep(stki_file *file)
{
    if (has_handle(file) && !(file->storage->may_keep && file->storage->may_keep(file))) {
        stki_file_close(file);
    }
}

stk_status stki_file_check_unchanged(const stki_file *file, const stki_file_info *now,
                                     stki_failure *failure)
{
    if (now->size != file->info.size || now->modified_ns != file->info.modified_ns) {
        return stki_fail(failure, STK_E_IO, "%s has changed since it was opened", file->name);
    }
    return STK_OK;
}

/* ---- Joining ranges ---- */

static int64_t end_of(const stki_range *range)
{
    return range->offset + (int64_t)range->size;
}

/* There are few, and mostly in order. */
static void sort_ranges(stki_range *ranges, size_t count)
{
    for (size_t sorted = 1; sorted < count; sorted++) {
        const stki_range range = ranges[sorted];
        size_t place = sorted;
        for (; place > 0 && ranges[place - 1].offset > range.offset; place--) {
            ranges[place] = ranges[place - 1];
        }
        ranges[place] = range;
    }
}

/* How many of the sorted ranges the first request takes. */
static size_t count_joined(const stki_storage *storage, const stki_range *ranges, size_t count)
{
    int64_t widest =
        storage->submit ? storage->request_bytes : stki_min(storage->request_bytes, LARGEST_GAP);
    size_t joined = 1;
    for (; joined < count && joined < MOST_JOINED; joined++) {
        int64_t gap = ranges[joined].offset - end_of(&ranges[joined - 1]);
        if (gap < 0 || gap > widest) {
            break;
        }
    }
    return joined;
}

/* ---- Reading ---- */

static stk_status fail_shrunk(const stki_file *file, stki_failure *failure)
{
    return stki_fail(failure, STK_E_IO, "%s has shrunk since it was opened", file->name);
}

static stk_status read_parts(const stki_file *file, struct iovec *parts, int count, int64_t offset,
                             stki_failure *failure)
{
    for (size_t got = 0;; offset += (int64_t)got) {
        for (; count > 0 && got >= parts->iov_len; parts++, count--) {
            got -= parts->iov_len;
        }
        if (count == 0) {
            return STK_OK;
        }
        *parts = (struct iovec){(char *)parts->iov_base + got, parts->iov_len - got};
        STKI_TRY(file->storage->read(file, parts, count, offset, &got, failure));
        if (got == 0) {
            return fail_shrunk(file, failure);
        }
    }
}

/* Each range goes straight to its buffer, and what lies between them is dropped. */
static stk_status read_at_hand(const stki_file *file, const stki_range *ranges, size_t count,
                               stki_failure *failure)
{
    char gap[LARGEST_GAP];
    struct iovec parts[2 * MOST_JOINED];
    int used = 0;
    for (const stki_range *range = ranges; range < ranges + count; range++) {
        if (range > ranges) {
            parts[used++] = (struct iovec){gap, (size_t)(range->offset - end_of(range - 1))};
        }
        parts[used++] = (struct iovec){range->buffer, range->size};
    }
    return read_parts(file, parts, used, ranges->offset, failure);
}

static void add_fetch(stki_reads *reads, const stki_file *file, int64_t offset, int64_t size)
{
    stki_fetch *fetch = size > 0 ? stki_fetch_new(file, offset, size) : NULL;
    if (fetch) {
        fetch->next = reads->fetches;
        reads->fetches = fetch;
    }
}

/* The one that covers all these ranges, or NULL. */
static const stki_fetch *find_fetch(const stki_reads *reads, const stki_file *file,
                                    const stki_range *ranges, size_t count)
{
    const stki_fetch *fetch = reads->fetches;
    while (fetch && !(fetch->offset <= ranges->offset &&
                      end_of(&ranges[count - 1]) <= fetch->offset + fetch->size &&
                      strcmp(fetch->file.path, file->path) == 0)) {
        fetch = fetch->next;
    }
    return fetch;
}

static stk_status copy_fetched(const stki_file *file, const stki_range *ranges, size_t count,
                               const stki_reads *early, const stki_reads *late,
                               stki_failure *failure)
{
    for (const stki_range *range = ranges; range < ranges + count; range++) {
        if (range->size == 0) {
            continue;
        }
        if (end_of(range) > file->info.size) {
            return fail_shrunk(file, failure);
        }
        const stki_fetch *fetch = find_fetch(late, file, range, 1);
        fetch = fetch ? fetch : find_fetch(early, file, range, 1);
        STKI_TRY(fetch ? stki_fetch_status(fetch, failure)
                       : stki_outage_note(stki_fail_memory(failure), failure));
        memcpy(range->buffer, fetch->bytes + (range->offset - fetch->offset), range->size);
    }
    return STK_OK;
}

/* Whatever was not fetched ahead is fetched now, all at once. */
static stk_status read_fetched(const stki_file *file, const stki_range *ranges, size_t count,
                               const stki_reads *early, stki_failure *failure)
{
    stki_reads late = {0};
    for (size_t first = 0, joined; first < count; first += joined) {
        const stki_range *group = ranges + first;
        joined = count_joined(file->storage, group, count - first);
        if (!find_fetch(early, file, group, joined)) {
            add_fetch(&late, file, group->offset, end_of(&group[joined - 1]) - group->offset);
        }
    }
    stki_fetch_now(late.fetches, early->cancel);
    stk_status status = copy_fetched(file, ranges, count, early, &late, failure);
    stki_fetch_free(late.fetches);
    return status;
}

static stk_status read_anew(const stki_file *closed, stki_range *ranges, size_t count,
                            stki_failure *failure)
{
    stki_file file;
    STKI_TRY(stki_file_open(&file, closed->path, closed->name, NULL, failure));
    stk_status status = stki_file_check_unchanged(closed, &file.info, failure);
    if (status == STK_OK) {
        status = stki_file_read_ranges(&file, ranges, count, NULL, failure);
    }
    stki_file_close(&file);
    return status;
}

__attribute__((noinline)) static stk_status read_any(const stki_file *file, stki_range *ranges,
                                                     size_t count, const stki_reads *reads,
                                                     stki_failure *failure)
{
    const stki_storage *storage = file->storage;
    if (storage->open && !has_handle(file)) {
        return read_anew(file, ranges, count, failure);
    }
    sort_ranges(ranges, count);
    if (storage->submit) {
        return read_fetched(file, ranges, count, reads ? reads : &(stki_reads){0}, failure);
    }
    for (size_t joined; count > 0; ranges += joined, count -= joined) {
        joined = count_joined(storage, ranges, count);
        STKI_TRY(read_at_hand(file, ranges, joined, failure));
    }
    return STK_OK;
}

stk_status stki_file_read_ranges(const stki_file *file, stki_range *ranges, size_t count,
                                 const stki_reads *reads, stki_failure *failure)
{
    /* Nearly every record is one range that one read gives whole. If not, it is read again. */
    if (count == 1 && file->handle != STKI_NO_HANDLE) {
        size_t got;
        STKI_TRY(file->storage->read(file, &(struct iovec){ranges->buffer, ranges->size}, 1,
                                     ranges->offset, &got, failure));
        if (got == ranges->size) {
            return STK_OK;
        }
    }
    return read_any(file, ranges, count, reads, failure);
}

/* ---- Asking ahead ---- */

int64_t stki_file_request(const stki_file *file, stki_range *ranges, size_t count,
                          stki_reads *reads)
{
    const stki_storage *storage = file->storage;
    stki_file opened = {0};
    if (storage->open && !has_handle(file)) {
        stki_failure unheeded;
        if (stki_file_open(&opened, file->path, file->name, NULL, &unheeded) != STK_OK) {
            return 0;
        }
        file = &opened;
    }
    sort_ranges(ranges, count);
    int64_t bytes = 0;
    for (size_t joined; count > 0; ranges += joined, count -= joined) {
        joined = count_joined(storage, ranges, count);
        int64_t size = end_of(&ranges[joined - 1]) - ranges->offset;
        if (storage->submit) {
            add_fetch(reads, file, ranges->offset, size);
        } else {
            storage->advise(file, ranges->offset, size);
        }
        bytes += size;
    }
    stki_file_close(&opened);
    return bytes;
}

int64_t stki_path_request(const char *path, int64_t limit, stki_reads *reads)
{
    stki_file file = {stki_storage_of(path), path, path, .info.size = STKI_UNKNOWN_SIZE,
                      .handle = STKI_NO_HANDLE};
    if (file.storage->submit) {
        add_fetch(reads, &file, 0, limit);
        return 0;
    }
    stki_failure unheeded;
    if (file.storage->open(&file, &unheeded) != STK_OK) {
        return 0;
    }
    int64_t size = file.info.size <= limit ? file.info.size : 0;
    file.storage->advise(&file, 0, size);
    stki_file_close(&file);
    return size;
}

/* ---- Writing ---- */

stk_status stki_write_parts(const char *path, const char *name, const struct iovec *parts,
                            size_t count, stki_write_mode mode, stki_failure *failure)
{
    const stki_storage *storage = stki_storage_of(path);
    if (!storage->write) {
        return stki_fail(failure, STK_E_IO, "cannot write %s: files in %s can only be read", name,
                         storage->prefix);
    }
    return storage->write(path, name, parts, count, mode, failure);
}
