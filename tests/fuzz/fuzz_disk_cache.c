/* The file of a disk cache. The input replaces its head and the slots of one key. A value must
 * still be kept afterwards, and the file must not grow. */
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
    /* A fuzzer can learn a checksum, so this may find anything. */
    stki_disk_cache *cache = stki_disk_cache_current();
    char found[sizeof value];
    (void)stki_disk_cache_get(cache, key, found, sizeof found);
    stki_disk_cache_put(cache, key, value, sizeof value);
    if (!stki_disk_cache_get(cache, key, found, sizeof found) ||
        memcmp(found, value, sizeof value) != 0 ||
        lseek(descriptor, 0, SEEK_END) != STKI_SMALLEST_DISK_CACHE) {
        abort();
    }
    return 0;
}
