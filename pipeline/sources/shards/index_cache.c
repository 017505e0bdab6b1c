/* Indexes as files. docs/records.md gives the layout. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "lib/storage/file.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/shards/shard_index.h"

#define MAGIC "STKINDEX"

enum {
    /* It also goes up when the same file would be indexed differently. */
    VERSION = 1,
    WORD_SIZE = 8,
    IDENTITY_AT = 2 * WORD_SIZE,
    HEADER_SIZE = 7 * WORD_SIZE,
    /* An entry's offset and size, then a byte each for its detail, kind and flags. */
    DETAIL_AT = 2 * WORD_SIZE,
    KIND_AT,
    FLAGS_AT,
    ENTRY_SIZE
};

static void encode_header(const stki_index_stamp *stamp, uint8_t *header)
{
    const uint64_t words[HEADER_SIZE / WORD_SIZE] = {
        stki_load_le64(MAGIC),
        VERSION,
        stamp->identity,
        stamp->content_hash,
        (uint64_t)stamp->size,
        (uint64_t)stamp->modified_ns,
        (uint64_t)stamp->changed_ns,
    };
    for (size_t word = 0; word < STKI_COUNT(words); word++) {
        stki_store_le64(header + word * WORD_SIZE, words[word]);
    }
}

static bool make_path(const char *folder, const stki_index_stamp *stamp, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%016" PRIx64 ".index", folder, stamp->identity) < PATH_MAX;
}

/* What follows the terminated text at `text`, or NULL if it does not end before `end`. */
static const uint8_t *after_text(const uint8_t *text, const uint8_t *end)
{
    const uint8_t *terminator = text ? memchr(text, 0, (size_t)(end - text)) : NULL;
    return terminator ? terminator + 1 : NULL;
}

static stk_status decode_entries(const uint8_t *at, const uint8_t *end, stki_shard_index *index,
                                 stki_failure *failure)
{
    while (end - at > ENTRY_SIZE) {
        stki_shard_entry entry = {.offset = (int64_t)stki_load_le64(at),
                                  .size = (int64_t)stki_load_le64(at + WORD_SIZE),
                                  .detail = at[DETAIL_AT],
                                  .kind = at[KIND_AT],
                                  .flags = at[FLAGS_AT]};
        const uint8_t *name = at + ENTRY_SIZE;
        const uint8_t *detail = after_text(name, end);
        at = after_text(detail, end);
        if (!at || entry.offset < 0 || entry.size < 0 || entry.detail > STKI_DETAIL_PROBLEM) {
            return STK_END;
        }
        STKI_TRY(stki_index_add(index, entry, (const char *)name, (const char *)detail, failure));
    }
    return at == end ? STK_OK : STK_END;
}

static stk_status load_from(const stki_file *file, const stki_index_stamp *stamp,
                            stki_shard_index *index, stki_failure *failure)
{
    uint8_t expected[HEADER_SIZE];
    uint8_t header[HEADER_SIZE];
    encode_header(stamp, expected);
    if (file->info.size < HEADER_SIZE + WORD_SIZE ||
        stki_file_read(file, header, HEADER_SIZE, 0, NULL, failure) != STK_OK ||
        memcmp(header, expected, HEADER_SIZE) != 0) {
        return STK_END;
    }
    size_t size = (size_t)file->info.size - WORD_SIZE;
    uint8_t *data = malloc(size + WORD_SIZE);
    if (!data) {
        return stki_fail_memory(failure);
    }
    stk_status status = STK_END;
    if (stki_file_read(file, data, size + WORD_SIZE, 0, NULL, failure) == STK_OK &&
        stki_load_le64(data + size) == stki_fingerprint_bytes(0, data, size)) {
        status = decode_entries(data + HEADER_SIZE, data + size, index, failure);
    }
    free(data);
    return status;
}

stk_status stki_index_load(const char *folder, const stki_index_stamp *stamp,
                           stki_shard_index *index, stki_failure *failure)
{
    char path[PATH_MAX];
    stki_file file;
    if (!make_path(folder, stamp, path) ||
        stki_file_open(&file, path, path, NULL, failure) != STK_OK) {
        return STK_END;
    }
    stk_status status = load_from(&file, stamp, index, failure);
    stki_file_close(&file);
    if (status != STK_OK) {
        stki_index_free(index);
    }
    return status;
}

/* A damaged index is still known by one of two words: the first, or the one that names it. */
static bool is_index(const uint8_t *start, size_t size, const stki_index_stamp *stamp)
{
    return memcmp(start, MAGIC, (size_t)stki_min((int64_t)size, WORD_SIZE)) == 0 ||
           (size == HEADER_SIZE && stki_load_le64(start + IDENTITY_AT) == stamp->identity);
}

static stk_status check_replaceable(const char *path, const stki_index_stamp *stamp,
                                    stki_failure *failure)
{
    stki_file_info info;
    if (stki_stat(path, &info, failure) != STK_OK || info.kind != STKI_ENTRY_FILE ||
        info.size == 0) {
        return STK_OK;
    }
    stki_file file;
    uint8_t start[HEADER_SIZE];
    size_t size = (size_t)stki_min(info.size, HEADER_SIZE);
    bool is_own = stki_file_open(&file, path, path, NULL, failure) == STK_OK;
    if (is_own) {
        is_own = stki_file_read(&file, start, size, 0, NULL, failure) == STK_OK &&
                 is_index(start, size, stamp);
        stki_file_close(&file);
    }
    return is_own ? STK_OK
                  : stki_fail(failure, STK_E_IO, "%s holds something else, not an index", path);
}

stk_status stki_index_save(const char *folder, const stki_index_stamp *stamp,
                           const stki_shard_index *index, stki_failure *failure)
{
    char path[PATH_MAX];
    if (!make_path(folder, stamp, path)) {
        return stki_fail_system(failure, ENAMETOOLONG, "cannot write in %s", folder);
    }
    STKI_TRY(check_replaceable(path, stamp, failure));
    uint8_t *data = malloc(HEADER_SIZE + index->count * ENTRY_SIZE + index->text_size + WORD_SIZE);
    if (!data) {
        return stki_fail_memory(failure);
    }
    encode_header(stamp, data);
    uint8_t *at = data + HEADER_SIZE;
    for (size_t number = 0; number < index->count; number++) {
        const stki_shard_entry *entry = &index->entries[number];
        stki_store_le64(at, (uint64_t)entry->offset);
        stki_store_le64(at + WORD_SIZE, (uint64_t)entry->size);
        at[DETAIL_AT] = entry->detail;
        at[KIND_AT] = entry->kind;
        at[FLAGS_AT] = entry->flags;
        char *detail = stpcpy((char *)at + ENTRY_SIZE, stki_entry_name(index, entry)) + 1;
        at = (uint8_t *)stpcpy(detail, stki_entry_detail(index, entry)) + 1;
    }
    size_t size = (size_t)(at - data);
    stki_store_le64(at, stki_fingerprint_bytes(0, data, size));
    stk_status status = stki_write_parts(path, path, &(struct iovec){data, size + WORD_SIZE}, 1,
                                         STKI_WRITE_WITH_FOLDERS, failure);
    free(data);
    return status;
}
