/* Cached indexes. The input is the entries of one, for a fixed file of each format that has
 * one; the header and the checksum around them are right. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/bytes.h"
#include "lib/base/crc32c.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/shards/tfrecord_frame.h"
#include "tests/fuzz/fuzz.h"

enum {
    HEADER_SIZE = 56,
    CHECKSUM_SIZE = 8,
    PATH_ROOM = 512,
    SHARD_COUNT = 4
};

typedef struct cached_shard {
    char cache[PATH_ROOM];
    char path[PATH_ROOM];
    char index_path[PATH_ROOM];
    uint8_t header[HEADER_SIZE];
} cached_shard;

static cached_shard shards[SHARD_COUNT];

static void require(int condition)
{
    if (!condition) {
        abort();
    }
}

static void put(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    require(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static stk_dataset *open_shard(const cached_shard *shard)
{
    return stk_from_path(shard->path, STK_OPTS(stk_files_opts, .index_cache = shard->cache));
}

static void set_up(cached_shard *shard, const void *data, size_t size)
{
    const char *parent = getenv("TMPDIR");
    snprintf(shard->cache, PATH_ROOM, "%.400s/stoker-fuzz-XXXXXX", parent ? parent : "/tmp");
    require(mkdtemp(shard->cache) != NULL);
    snprintf(shard->path, PATH_ROOM, "%.450s/shard", shard->cache);
    snprintf(shard->index_path, PATH_ROOM, "%.450s/*.index", shard->cache);
    put(shard->path, data, size);
    /* Where file times are whole seconds, a new file's index is not cached at first. */
    glob_t found;
    for (unsigned attempt = 0; glob(shard->index_path, 0, NULL, &found) != 0; attempt++) {
        require(attempt < 3);
        sleep(2 * attempt);
        stk_ds_release(open_shard(shard));
    }
    snprintf(shard->index_path, PATH_ROOM, "%s", found.gl_pathv[0]);
    globfree(&found);
    FILE *file = fopen(shard->index_path, "rb");
    require(file && fread(shard->header, HEADER_SIZE, 1, file) == 1 && fclose(file) == 0);
}

static void tear_down(void)
{
    for (int number = 0; number < SHARD_COUNT; number++) {
        unlink(shards[number].path);
        unlink(shards[number].index_path);
        rmdir(shards[number].cache);
    }
}

static void set_up_all(void)
{
    static const char tar[2048] = {
        'a', '.', 'j', 'p', 'g', [124] = '1', [148] = '1', '4', '0', '1'};
    set_up(&shards[0], tar, sizeof tar);

    static const char example[] =
        "\n\x1b\n\x0b\n\1x\x12\6\n\4\n\2ab\n\x0c\n\1y\x12\7\x1a\5\n\3\x81\x80\1";
    size_t length = sizeof example - 1;
    uint8_t frame[64] = {(uint8_t)length};
    uint8_t *payload = frame + STKI_TFRECORD_HEADER_SIZE;
    stki_store_le64(frame + sizeof(uint64_t), stki_crc32c_masked(frame, sizeof(uint64_t)));
    memcpy(payload, example, length);
    stki_store_le64(payload + length, stki_crc32c_masked(payload, length));
    set_up(&shards[1], frame, STKI_TFRECORD_HEADER_SIZE + length + STKI_TFRECORD_CHECKSUM_SIZE);

    static const char lines[] =
        "{\"text\": \"a\", \"label\": \"b\"}\n{\"text\": \"c\", \"label\": \"d\"}\n";
    set_up(&shards[2], lines, sizeof lines - 1);

    static uint8_t parquet[1 << 16];
    FILE *file = fopen(CORPUS "/parquet/verbatim", "rb");
    require(file != NULL);
    set_up(&shards[3], parquet, fread(parquet, 1, sizeof parquet, file));
    fclose(file);
    atexit(tear_down);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!*shards[0].path) {
        set_up_all();
    }
    size_t checked = HEADER_SIZE + size;
    uint8_t *file = malloc(checked + CHECKSUM_SIZE);
    require(file != NULL);
    for (int number = 0; number < SHARD_COUNT; number++) {
        memcpy(file, shards[number].header, HEADER_SIZE);
        memcpy(file + HEADER_SIZE, data, size);
        stki_store_le64(file + checked, stki_fingerprint_bytes(0, file, checked));
        put(shards[number].index_path, file, checked + CHECKSUM_SIZE);
        fuzz_drain(open_shard(&shards[number]));
    }
    free(file);
    return 0;
}
