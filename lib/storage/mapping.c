#include "lib/storage/mapping.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/storage/storage.h"

/* Linux has had it since 5.14; older headers lack the name. */
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

enum {
    READ_SIZE = 256 * 1024,
    /* The kernel cuts a request to the device's read-ahead window, which is at least this. */
    LARGEST_REQUEST = 128 * 1024
};

static stk_status map_file(const stki_file *file, size_t limit, stki_mapping *mapping,
                           stki_failure *failure)
{
    if (file->info.size == 0) {
        return stki_fail(failure, STK_E_DATA, "%s is empty", file->name);
    }
    size_t size = (size_t)file->info.size < limit ? (size_t)file->info.size : limit;
    void *bytes;
    STKI_TRY(file->storage->map(file, size, &bytes, failure));
    stki_watch *watch = stki_watch_new(file, bytes, size);
    if (!watch) {
        munmap(bytes, size);
        return stki_fail_memory(failure);
    }
    *mapping = (stki_mapping){bytes, size, watch};
    return STK_OK;
}

bool stki_can_map(const char *path)
{
    return stki_storage_of(path)->map != NULL;
}

stk_status stki_mapping_open(const char *path, size_t limit, stki_mapping *mapping,
                             stki_failure *failure)
{
    *mapping = (stki_mapping){0};
    stki_file file;
    STKI_TRY(stki_file_open(&file, path, path, NULL, failure));
    stk_status status = map_file(&file, limit, mapping, failure);
    stki_file_close(&file);
    return status;
}

stk_status stki_mapping_load(stki_input *input, int64_t limit, stki_mapping *mapping,
                             stki_failure *failure)
{
    const char *path = stki_input_path(input);
    if (stki_input_size(input) >= 0 && stki_can_map(path)) {
        return stki_mapping_open(path, SIZE_MAX, mapping, failure);
    }
    *mapping = (stki_mapping){0};
    size_t capacity = 0;
    for (size_t got = READ_SIZE; got == READ_SIZE && (int64_t)mapping->size < limit;) {
        size_t wanted = (size_t)stki_min(READ_SIZE, limit - (int64_t)mapping->size);
        if (!STKI_RESERVE(mapping->bytes, capacity, mapping->size + wanted)) {
            return stki_fail(failure, STK_E_NOMEM, "out of memory for the content of %s", path);
        }
        STKI_TRY(stki_input_read(input, mapping->bytes + mapping->size, wanted, &got, failure));
        mapping->size += got;
    }
    return STK_OK;
}

void stki_mapping_free(stki_mapping *mapping)
{
    if (mapping->watch) {
        stki_watch_free(mapping->watch);
        munmap(mapping->bytes, mapping->size);
    } else {
        free(mapping->bytes);
    }
    *mapping = (stki_mapping){0};
}

void stki_mapping_expect_random(const stki_mapping *mapping)
{
    if (mapping->watch) {
        madvise(mapping->bytes, mapping->size, MADV_RANDOM);
    }
}

static size_t page_start(size_t offset)
{
    return offset & ~((size_t)getpagesize() - 1);
}

void stki_mapping_request(const stki_mapping *mapping, size_t offset, size_t size)
{
    size_t end = offset + size < mapping->size ? offset + size : mapping->size;
    for (size_t start = page_start(offset); mapping->watch && start < end;
         start += LARGEST_REQUEST) {
        size_t length = end - start < LARGEST_REQUEST ? end - start : LARGEST_REQUEST;
        madvise(mapping->bytes + start, length, MADV_WILLNEED);
    }
}

stk_status stki_mapping_fetch(const stki_mapping *mapping, size_t offset, size_t size,
                              stki_failure *failure)
{
    if (!mapping->watch || size == 0) {
        return STK_OK;
    }
    if (size > STKI_SMALL_RECORD) {
        stki_mapping_request(mapping, offset, size);
        size_t start = page_start(offset);
        if (madvise(mapping->bytes + start, offset + size - start, MADV_POPULATE_READ) == 0) {
            return STK_OK;
        }
        /* Touching these pages would raise SIGBUS. */
        if (errno == EFAULT || errno == EHWPOISON) {
            return stki_fail(failure, STK_E_IO, "the file has shrunk or cannot be read");
        }
    }
    const volatile uint8_t *bytes = mapping->bytes + offset;
    for (size_t touched = 0; touched < size; touched += STKI_SMALL_RECORD) {
        (void)bytes[touched];
    }
    (void)bytes[size - 1];
    return STK_OK;
}
