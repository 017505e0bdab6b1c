#include "lib/storage/local/disk_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xxhash.h>

#include "lib/base/arith.h"
#include "lib/storage/local/write.h"

#define FILE_NAME "stoker-cache-1"
#define MAGIC "STKCACHE"
#define DEFAULT_SIZE (INT64_C(10) << 30)

enum {
    /* After the magic comes the head: the count of all the bytes that were ever put in the ring. */
    HEAD_AT = 8,
    TABLE_AT = 4096,
    SLOTS_IN_BUCKET = 8,
    /* The table has a slot for each 2 KiB of the file. */
    TABLE_PART = 64,
    LARGEST_VALUE_PART = 4
};

typedef struct slot {
    stki_cache_key key;
    uint64_t position; /* the head when it was written */
    uint64_t hash;
} slot;

typedef struct bucket {
    slot slots[SLOTS_IN_BUCKET];
} bucket;

struct stki_disk_cache {
    stki_disk_cache *earlier;
    int descriptor;
    struct stat status;
    uint64_t bucket_count;
    uint64_t ring_at;
    uint64_t ring_size;
};

/* Those that were opened earlier stay, since reads may still be using them. */
static stki_disk_cache *_Atomic opened;
static stki_disk_cache *_Atomic current;

/* These locks belong to a process, so they end with it and no child inherits them. Only the
 * network's thread puts values. Where the file system has no locks, more values are lost. */
static void set_lock(int descriptor, short type)
{
    struct flock lock = {.l_type = type, .l_len = 1};
    while (fcntl(descriptor, F_SETLKW, &lock) != 0 && errno == EINTR) {
    }
}

/* ---- Opening ---- */

/* With the lock. Gives STK_END if `path` has to be opened again. */
static stk_status prepare(int descriptor, const char *path, int64_t size, struct stat *status,
                          stki_failure *failure)
{
    char magic[HEAD_AT] = {0};
    if (fstat(descriptor, status) != 0) {
        return stki_fail_system(failure, errno, "cannot open %s", path);
    }
    if (status->st_nlink == 0) {
        return STK_END;
    }
    if (S_ISREG(status->st_mode) && pread(descriptor, magic, sizeof magic, 0) < 0) {
        return stki_fail_system(failure, errno, "cannot read %s", path);
    }
    if (!S_ISREG(status->st_mode) ||
        (status->st_size > 0 && memcmp(magic, MAGIC, sizeof magic) != 0)) {
        return stki_fail(failure, STK_E_IO, "%s holds something else, not a disk cache", path);
    }
    if (status->st_size < STKI_SMALLEST_DISK_CACHE) {
        status->st_size = size > 0 ? size : DEFAULT_SIZE;
        bool is_made = pwrite(descriptor, MAGIC, HEAD_AT, 0) == HEAD_AT &&
                       ftruncate(descriptor, status->st_size) == 0;
        return is_made ? STK_OK : stki_fail_system(failure, errno, "cannot write %s", path);
    }
    if (size == 0 || size == status->st_size) {
        return STK_OK;
    }
    return unlink(path) == 0 ? STK_END
                             : stki_fail_system(failure, errno, "cannot replace %s", path);
}

static stk_status open_file(const char *path, int64_t size, stki_disk_cache *cache,
                            stki_failure *failure)
{
    stk_status status = STK_END;
    while (status == STK_END) {
        /* What needed credentials to be read is not for the machine's other users. */
        cache->descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (cache->descriptor < 0) {
            return stki_fail_system(failure, errno, "cannot open the disk cache %s", path);
        }
        set_lock(cache->descriptor, F_WRLCK);
        status = prepare(cache->descriptor, path, size, &cache->status, failure);
        set_lock(cache->descriptor, F_UNLCK);
        if (status != STK_OK) {
            close(cache->descriptor);
        }
    }
    return status;
}

static stki_disk_cache *find_opened(const struct stat *status)
{
    stki_disk_cache *cache = opened;
    while (cache &&
           (cache->status.st_dev != status->st_dev || cache->status.st_ino != status->st_ino)) {
        cache = cache->earlier;
    }
    return cache;
}

stk_status stki_disk_cache_open(const char *folder, int64_t size, stki_failure *failure)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/" FILE_NAME, folder) >= (int)sizeof path) {
        return stki_fail_system(failure, ENAMETOOLONG, "cannot write in %s", folder);
    }
    stki_make_parents(path);
    stki_disk_cache file = {0};
    STKI_TRY(open_file(path, size, &file, failure));
    stki_disk_cache *cache = find_opened(&file.status);
    if (cache) {
        close(file.descriptor);
    } else if ((cache = malloc(sizeof *cache))) {
        file.bucket_count = (uint64_t)file.status.st_size / TABLE_PART / sizeof(bucket);
        file.ring_at = TABLE_AT + file.bucket_count * sizeof(bucket);
        file.ring_size = (uint64_t)file.status.st_size - file.ring_at;
        *cache = file;
        while (!atomic_compare_exchange_weak(&opened, &cache->earlier, cache)) {
        }
    } else {
        close(file.descriptor);
        return stki_fail_memory(failure);
    }
    current = cache;
    return STK_OK;
}

stki_disk_cache *stki_disk_cache_current(void)
{
    return current;
}

/* ---- Values ---- */

static bool read_at(const stki_disk_cache *cache, void *bytes, size_t size, uint64_t offset)
{
    return pread(cache->descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool write_at(const stki_disk_cache *cache, const void *bytes, size_t size, uint64_t offset)
{
    return pwrite(cache->descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
}

static uint64_t bucket_offset(const stki_disk_cache *cache, stki_cache_key key)
{
    return TABLE_AT + key.words[0] % cache->bucket_count * sizeof(bucket);
}

static uint64_t value_offset(const stki_disk_cache *cache, const slot *entry)
{
    return cache->ring_at + entry->position % cache->ring_size;
}

/* The key's slot, or else the one with the oldest value. */
static size_t choose_slot(const bucket *found, stki_cache_key key)
{
    size_t oldest = 0;
    for (size_t index = 0; index < SLOTS_IN_BUCKET; index++) {
        if (memcmp(&found->slots[index].key, &key, sizeof key) == 0) {
            return index;
        }
        oldest = found->slots[index].position < found->slots[oldest].position ? index : oldest;
    }
    return oldest;
}

bool stki_disk_cache_get(stki_disk_cache *cache, stki_cache_key key, void *value, size_t size)
{
    bucket found;
    if (!read_at(cache, &found, sizeof found, bucket_offset(cache, key))) {
        return false;
    }
    const slot *entry = &found.slots[choose_slot(&found, key)];
    return memcmp(&entry->key, &key, sizeof key) == 0 &&
           read_at(cache, value, size, value_offset(cache, entry)) &&
           XXH3_64bits_withSeed(value, size, key.words[1]) == entry->hash;
}

/* Moves the head past `size` bytes that lie in one piece. */
static bool reserve(const stki_disk_cache *cache, size_t size, uint64_t *position)
{
    set_lock(cache->descriptor, F_WRLCK);
    uint64_t head = 0;
    bool is_read = read_at(cache, &head, sizeof head, HEAD_AT);
    /* Position 0 is that of an empty slot. */
    head += head == 0;
    uint64_t left = cache->ring_size - head % cache->ring_size;
    *position = size <= left ? head : head + left;
    head = *position + size;
    bool is_moved = is_read && write_at(cache, &head, sizeof head, HEAD_AT);
    set_lock(cache->descriptor, F_UNLCK);
    return is_moved;
}

void stki_disk_cache_put(stki_disk_cache *cache, stki_cache_key key, const void *value, size_t size)
{
    slot entry = {.key = key, .hash = XXH3_64bits_withSeed(value, size, key.words[1])};
    uint64_t offset = bucket_offset(cache, key);
    bucket found;
    if (size <= cache->ring_size / LARGEST_VALUE_PART && reserve(cache, size, &entry.position) &&
        write_at(cache, value, size, value_offset(cache, &entry)) &&
        read_at(cache, &found, sizeof found, offset)) {
        write_at(cache, &entry, sizeof entry, offset + choose_slot(&found, key) * sizeof entry);
    }
}
