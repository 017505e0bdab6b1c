#include "pipeline/fingerprint.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    WHOLE_LIMIT = 64 * 1024 * 1024,
    PAGE_COUNT = 1024,
    PAGE_BYTES = 4096
};

uint64_t stki_fingerprint_bytes(uint64_t hash, const void *data, size_t size)
{
    return stki_combine(hash, XXH3_64bits(data, size));
}

uint64_t stki_fingerprint_number(uint64_t hash, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return stki_combine(hash, bits);
}

static size_t page_offset(size_t size, size_t page)
{
    size_t last = size - PAGE_BYTES;
    return page == PAGE_COUNT - 1 ? last : page * (last / (PAGE_COUNT - 1));
}

uint64_t stki_fingerprint_sampled(uint64_t hash, const void *data, size_t size)
{
    hash = stki_combine(hash, size);
    if (size <= WHOLE_LIMIT) {
        return stki_fingerprint_bytes(hash, data, size);
    }
    for (size_t page = 0; page < PAGE_COUNT; page++) {
        hash =
            stki_fingerprint_bytes(hash, (const char *)data + page_offset(size, page), PAGE_BYTES);
    }
    return hash;
}

uint64_t stki_fingerprint_file(uint64_t hash, const stki_file *file)
{
    size_t size = (size_t)file->info.size;
    size_t count = size <= WHOLE_LIMIT ? 1 : PAGE_COUNT;
    size_t each = size <= WHOLE_LIMIT ? size : PAGE_BYTES;
    stki_range *ranges = malloc(count * (sizeof *ranges + each));
    for (size_t page = 0; ranges && page < count; page++) {
        ranges[page] = (stki_range){(int64_t)page_offset(size, page), each,
                                    (char *)(ranges + count) + page * each};
    }
    stki_failure unheeded;
    bool is_read = ranges && stki_file_read_ranges(file, ranges, count, NULL, &unheeded) == STK_OK;
    hash = stki_combine(hash, size);
    for (size_t page = 0; is_read && page < count; page++) {
        hash = stki_fingerprint_bytes(hash, ranges[page].buffer, each);
    }
    free(ranges);
    return hash;
}
