/* A saved seek index: a signature, the version and the number of entries (64 bits each,
 * little-endian), and then the entries as seek_index.h describes them. Each has its own checksum,
 * so a file of any size is loaded and saved without a second copy in memory. */
#include <stdlib.h>

#include <xxhash.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "lib/base/grow.h"
#include "lib/storage/file.h"
#include "lib/storage/input.h"
#include "pipeline/stages/decode/seek_index.h"

enum {
    VERSION = 1,
    WORD = sizeof(uint64_t),
    HEADER_SIZE = 3 * WORD
};

static const uint8_t signature[WORD] = {'S', 'T', 'K', 'S', 'E', 'E', 'K', '\n'};

typedef struct loader {
    const char *path;
    stki_input *input;
    uint64_t left; /* bytes */
    uint8_t *entry;
    size_t capacity;
} loader;

static stk_status fail_damaged(const loader *from, stki_failure *failure)
{
    return stki_fail(failure, STK_E_DATA, "the seek index %s is damaged or truncated", from->path);
}

static stk_status fail_foreign(const char *path, stki_failure *failure)
{
    return stki_fail(failure, STK_E_INVALID, "%s is not a seek index", path);
}

static stk_status take(loader *from, void *bytes, size_t size, stki_failure *failure)
{
    size_t got;
    STKI_TRY(stki_input_read(from->input, bytes, size, &got, failure));
    if (got < size || size > from->left) {
        return fail_damaged(from, failure);
    }
    from->left -= size;
    return STK_OK;
}

static stk_status load_entry(loader *from, stk_seek_index *index, stki_failure *failure)
{
    stki_seek_key key;
    STKI_TRY(take(from, &key, sizeof key, failure));
    uint64_t points_size = stki_seek_key_points_size(&key);
    if (points_size > from->left) {
        return fail_damaged(from, failure);
    }
    size_t checked = sizeof key + points_size;
    if (!STKI_RESERVE(from->entry, from->capacity, checked + WORD)) {
        return stki_fail_memory(failure);
    }
    memcpy(from->entry, &key, sizeof key);
    STKI_TRY(take(from, from->entry + sizeof key, points_size + WORD, failure));
    if (XXH3_64bits(from->entry, checked) != stki_load_le64(from->entry + checked)) {
        return fail_damaged(from, failure);
    }
    stki_seek_index_add(index, &key, from->entry + sizeof key, INT64_MAX);
    return STK_OK;
}

static stk_status load_entries(loader *from, stk_seek_index *index, stki_failure *failure)
{
    from->left = (uint64_t)stki_max(stki_input_size(from->input), 0);
    uint8_t header[HEADER_SIZE] = {0};
    if (from->left >= WORD) {
        STKI_TRY(take(from, header, WORD, failure));
    }
    if (memcmp(header, signature, WORD) != 0) {
        return fail_foreign(from->path, failure);
    }
    STKI_TRY(take(from, header + WORD, HEADER_SIZE - WORD, failure));
    if (stki_load_le64(header + WORD) != VERSION) {
        return stki_fail(failure, STK_E_DATA,
                         "the seek index %s is damaged, or from a newer version", from->path);
    }
    for (uint64_t count = stki_load_le64(header + HEADER_SIZE - WORD); count > 0; count--) {
        STKI_TRY(load_entry(from, index, failure));
    }
    return from->left == 0 ? STK_OK : fail_damaged(from, failure);
}

static stk_status load(stk_seek_index *index, const char *path, stki_failure *failure)
{
    if (!index || !path) {
        return stki_fail(failure, STK_E_INVALID, "loading needs a seek index and a path");
    }
    /* Looking at the start of a pipe would wait for a writer. */
    stki_file_info info;
    STKI_TRY(stki_stat(path, &info, failure));
    loader from = {.path = path};
    stk_status status = info.kind == STKI_ENTRY_FILE ? stki_input_open(path, &from.input, failure)
                                                     : STK_E_UNSUPPORTED;
    if (status != STK_OK) {
        return status == STK_E_IO || status == STK_E_NOMEM ? status : fail_foreign(path, failure);
    }
    status = load_entries(&from, index, failure);
    free(from.entry);
    stki_input_close(from.input);
    return status;
}

static stk_status save(stk_seek_index *index, const char *path, stki_failure *failure)
{
    if (!index || !path) {
        return stki_fail(failure, STK_E_INVALID, "saving needs a seek index and a path");
    }
    size_t count;
    struct iovec *parts = stki_seek_index_list(index, 1, &count);
    if (!parts) {
        return stki_fail_memory(failure);
    }
    uint8_t header[HEADER_SIZE];
    memcpy(header, signature, WORD);
    stki_store_le64(header + WORD, VERSION);
    stki_store_le64(header + HEADER_SIZE - WORD, count);
    parts[0] = (struct iovec){header, sizeof header};
    stk_status status = stki_write_parts(path, path, parts, count + 1, STKI_WRITE_PLAIN, failure);
    free(parts);
    return status;
}

stk_status stk_seek_index_load(stk_seek_index *index, const char *path, stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(load(index, path, &failure), &failure, error);
}

stk_status stk_seek_index_save(stk_seek_index *index, const char *path, stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(save(index, path, &failure), &failure, error);
}
