/* Megatron's .idx, which says where the sequences and documents of its .bin lie. After the header
 * come the length of each sequence (i32), its offset in bytes (i64), and the first sequence of each
 * document (i64), with one more for the end. None of it is held in memory. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "pipeline/sources/tokens/token_set.h"

#define MAGIC "MMIDIDX\0"

enum {
    VERSION_AT = 9,
    TYPE_AT = 17,
    SEQUENCES_AT = 18,
    BOUNDS_AT = 26,
    HEADER_BYTES = 34,
    LENGTH_BYTES = 4,
    WORD_BYTES = 8,
    EXTENSION_LENGTH = 3
};

/* By their codes. 6 and 7 are floats. */
static const stk_dtype types[] = {0, STK_U8, STK_I8, STK_I16, STK_I32, STK_I64, 0, 0, STK_U16};

bool stki_megatron_has_signature(const uint8_t *bytes, size_t size)
{
    return size >= sizeof MAGIC && memcmp(bytes, MAGIC, sizeof MAGIC) == 0;
}

bool stki_megatron_find_pair(const char *path, char tokens[PATH_MAX], char index[PATH_MAX])
{
    bool is_index = stki_has_extension(path, "idx");
    if (!is_index && !stki_has_extension(path, "bin")) {
        return false;
    }
    int stem = (int)strlen(path) - EXTENSION_LENGTH;
    snprintf(tokens, PATH_MAX, "%.*sbin", stem, path);
    snprintf(index, PATH_MAX, "%.*sidx", stem, path);
    return is_index || stki_is_file(index);
}

static stk_status fail_damaged(const stki_token_file *file, const char *why, stki_failure *failure)
{
    return stki_fail(failure, STK_E_DATA, "%s is damaged: %s", file->index.name, why);
}

static stk_status read_number(const stki_token_file *file, int64_t offset, size_t size,
                              const stki_reads *reads, uint64_t *number, stki_failure *failure)
{
    uint8_t bytes[WORD_BYTES] = {0};
    STKI_TRY(stki_file_read(&file->index, bytes, size, offset, reads, failure));
    *number = stki_load_le64(bytes);
    return STK_OK;
}

static int64_t offsets_at(const stki_token_file *file)
{
    return HEADER_BYTES + file->sequences * LENGTH_BYTES;
}

static int64_t bounds_at(const stki_token_file *file)
{
    return offsets_at(file) + file->sequences * WORD_BYTES;
}

/* The last sequence ends the .bin, whose size is then checked like that of any file. */
static stk_status count_tokens(stki_token_file *file, stki_failure *failure)
{
    uint64_t length = 0;
    uint64_t offset = 0;
    if (file->sequences > 0) {
        STKI_TRY(read_number(file, offsets_at(file) - LENGTH_BYTES, LENGTH_BYTES, NULL, &length,
                             failure));
        STKI_TRY(
            read_number(file, bounds_at(file) - WORD_BYTES, WORD_BYTES, NULL, &offset, failure));
    }
    if (offset > INT64_MAX / 2) {
        return fail_damaged(file, "its last offset is negative", failure);
    }
    file->count = (int64_t)(offset / stk_dtype_size(file->dtype) + length);
    return STK_OK;
}

stk_status stki_megatron_read_header(stki_token_file *file, stki_failure *failure)
{
    uint8_t header[HEADER_BYTES] = {0};
    int64_t size = file->index.info.size;
    STKI_TRY(stki_file_read(&file->index, header, (size_t)stki_min(size, HEADER_BYTES), 0, NULL,
                            failure));
    if (size < HEADER_BYTES || !stki_megatron_has_signature(header, sizeof header)) {
        return stki_fail(failure, STK_E_DATA, "%s does not have Megatron's header",
                         file->index.name);
    }
    uint64_t version = stki_load_le64(header + VERSION_AT);
    file->dtype = header[TYPE_AT] < STKI_COUNT(types) ? types[header[TYPE_AT]] : 0;
    if (version != 1 || !file->dtype) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s has version %" PRIu64 " and the type code %d; Stoker reads version 1, "
                         "with whole numbers",
                         file->index.name, version, header[TYPE_AT]);
    }
    uint64_t sequences = stki_load_le64(header + SEQUENCES_AT);
    uint64_t bounds = stki_load_le64(header + BOUNDS_AT);
    uint64_t room = (uint64_t)size - HEADER_BYTES;
    if (bounds == 0 || sequences > room / (LENGTH_BYTES + WORD_BYTES) ||
        bounds > (room - sequences * (LENGTH_BYTES + WORD_BYTES)) / WORD_BYTES) {
        return fail_damaged(file, "it is too short for the counts in its header", failure);
    }
    file->sequences = (int64_t)sequences;
    file->documents = (int64_t)bounds - 1;
    return count_tokens(file, failure);
}

/* Where a sequence starts in the .bin; for one past the last, that is the end. */
static stk_status find_start(const stki_token_file *file, uint64_t sequence,
                             const stki_reads *reads, uint64_t *offset, stki_failure *failure)
{
    *offset = (uint64_t)file->file.info.size;
    if (sequence >= (uint64_t)file->sequences) {
        return sequence == (uint64_t)file->sequences
                   ? STK_OK
                   : fail_damaged(file, "a document has a sequence that is not there", failure);
    }
    return read_number(file, offsets_at(file) + (int64_t)sequence * WORD_BYTES, WORD_BYTES, reads,
                       offset, failure);
}

stk_status stki_megatron_find_document(const stki_token_file *file, int64_t document,
                                       const stki_reads *reads, int64_t *first, int64_t *count,
                                       stki_failure *failure)
{
    uint8_t bounds[2 * WORD_BYTES];
    uint64_t begin;
    uint64_t end;
    STKI_TRY(stki_file_read(&file->index, bounds, sizeof bounds,
                            bounds_at(file) + document * WORD_BYTES, reads, failure));
    STKI_TRY(find_start(file, stki_load_le64(bounds), reads, &begin, failure));
    STKI_TRY(find_start(file, stki_load_le64(bounds + WORD_BYTES), reads, &end, failure));
    uint64_t size = (uint64_t)file->size;
    if (begin > end || end > (uint64_t)file->file.info.size || begin % size || end % size) {
        return fail_damaged(file, "a document's offsets do not fit the tokens", failure);
    }
    *first = (int64_t)(begin / size);
    *count = (int64_t)((end - begin) / size);
    return STK_OK;
}
