/* The file of a disk cache. The input replaces its head and the slots of one key, which may cause
 * misses, but never other bytes than were kept. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arith.h"
#include "lib/storage/local/disk_cache.h"
#include "tests/fuzz/fuzz.h"

enum {
    HEAD_AT = 8,
    HEAD_SIZE = 8,
    TABLE_AT = 4096,
    BUCKET_SIZE = 256
};

static int open_cache(void)
{
    stki_failure failure;
    const char *path = fuzz_named_file("stoker-cache-1", "", 0);
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0 ||
        stki_disk_cache_open(fuzz_folder(), STKI_SMALLEST_DISK_CACHE, &failure) != STK_OK) {
        abort();
    }
    return descriptor;
}

static void check(stki_cache_key key, const char *kept)
{
    char found[sizeof "value"];
    if (stki_disk_cache_get(stki_disk_cache_current(), key, found, sizeof found) &&
        memcmp(found, kept, sizeof found) != 0) {
        abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int descriptor = -1;
    descriptor = descriptor < 0 ? open_cache() : descriptor;
    if (size < HEAD_SIZE) {
        return 0;
    }
    /* Its slots are the table's first. */
    const stki_cache_key key = {{0, 1}};
    const char value[] = "value";
    size_t slots = (size_t)stki_min((int64_t)size - HEAD_SIZE, BUCKET_SIZE);
    if (pwrite(descriptor, data, HEAD_SIZE, HEAD_AT) < 0 ||
        pwrite(descriptor, data + HEAD_SIZE, slots, TABLE_AT) < 0) {
        abort();
    }
    check(key, value);
    stki_disk_cache_put(stki_disk_cache_current(), key, value, sizeof value);
    check(key, value);
    if (lseek(descriptor, 0, SEEK_END) != STKI_SMALLEST_DISK_CACHE) {
        abort();
    }
    return 0;
}
