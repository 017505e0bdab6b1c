#include "pipeline/fingerprint.h"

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

uint64_t stki_fingerprint_sampled(uint64_t hash, const void *data, size_t size)
{
    hash = stki_combine(hash, size);
    if (size <= WHOLE_LIMIT) {
        return stki_fingerprint_bytes(hash, data, size);
    }
    const unsigned char *bytes = data;
    size_t spacing = (size - PAGE_BYTES) / (PAGE_COUNT - 1);
    for (size_t page = 0; page < PAGE_COUNT - 1; page++) {
        hash = stki_fingerprint_bytes(hash, bytes + page * spacing, PAGE_BYTES);
    }
    return stki_fingerprint_bytes(hash, bytes + size - PAGE_BYTES, PAGE_BYTES);
}
