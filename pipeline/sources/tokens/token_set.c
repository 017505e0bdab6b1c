#include "pipeline/sources/tokens/token_set.h"

#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/element.h"
#include "lib/base/prefetch.h"
#include "pipeline/fingerprint.h"

/* Mapping saves a system call for each row. But every page that is touched stays in the process's
 * page tables, so a larger set is read by range, in constant memory. */
#define MOST_MAPPED_BYTES (INT64_C(4) << 30)

enum {
    MOST_MAPPED_FILES = 1024,
    /* Of a longer row only the start is, and the rest while the row before it is widened. */
    PREFETCHED_BYTES = 512,
    /* The fingerprint reads about this many pieces in all, and at least the ends of each file. */
    SAMPLED_PIECES = 256,
    PIECE_BYTES = 256
};

stk_status stki_token_set_map(stki_token_set *set, stki_failure *failure)
{
    int64_t bytes = 0;
    for (int64_t number = 0; number < set->file_count; number++) {
        bytes = stki_add_capped(bytes, set->files[number].file.info.size);
    }
    bool maps = bytes <= MOST_MAPPED_BYTES && set->file_count <= MOST_MAPPED_FILES;
    for (stki_token_file *each = set->files; maps && each < set->files + set->file_count; each++) {
        if (each->count > 0 && stki_can_map(each->file.path)) {
            STKI_TRY(stki_mapping_open(each->file.path, SIZE_MAX, &each->mapping, failure));
            if ((int64_t)each->mapping.size != each->file.info.size) {
                return stki_fail(failure, STK_E_IO, "%s has changed", each->file.name);
            }
            stki_file_close(&each->file);
        }
    }
    return STK_OK;
}

const stki_token_file *stki_token_file_at(const stki_token_set *set, int64_t token)
{
    const stki_token_file *file = set->files;
    for (int64_t count = set->file_count; count > 1; count -= count / 2) {
        file += file[count / 2].first_token <= token ? count / 2 : 0;
    }
    return file;
}

/* The part of the tokens from `first` that lies in `file`. */
static stki_range range_in(const stki_token_file *file, int64_t first, int64_t count)
{
    int64_t skipped = first - file->first_token;
    return (stki_range){file->offset + skipped * file->size,
                        (size_t)(stki_min(count, file->count - skipped) * file->size), NULL};
}

static stk_status fetch(const stki_token_set *set, const stki_token_file *file, stk_call *call,
                        stki_range *range)
{
    if (file->mapping.bytes) {
        range->buffer = file->mapping.bytes + range->offset;
        return stki_watch_check(file->mapping.watch, stki_call_watch_since(call, set->file_count),
                                stki_call_failure(call));
    }
    range->buffer = stk_call_scratch(call, range->size);
    const stki_reads reads = stki_call_reads(call);
    return range->buffer
               ? stki_file_read_ranges(&file->file, range, 1, &reads, stki_call_failure(call))
               : STK_E_NOMEM;
}

static stk_status fail_with_id(const stki_token_set *set, const stki_token_file *file,
                               const stki_range *range, stki_failure *failure)
{
    uint64_t stored = 0;
    int64_t offset = -file->size;
    while (stored < file->id_limit && offset + file->size < (int64_t)range->size) {
        offset += file->size;
        memcpy(&stored, (const uint8_t *)range->buffer + offset, (size_t)file->size);
    }
    long double id = stki_element_load(&stored, 0, file->dtype);
    stki_failure_set(failure, STK_E_DATA, 0, "token %" PRId64 " of %s has the id %.0Lf",
                     (range->offset + offset - file->offset) / file->size, file->file.name, id);
    if (id >= 0 && set->vocabulary_size > 0) {
        return stki_fail(failure, STK_E_DATA, "%s, and the vocabulary has only %" PRId64,
                         failure->cause, set->vocabulary_size);
    }
    return stki_fail(failure, STK_E_DATA, "%s, which no vocabulary has", failure->cause);
}

static stk_status read_within(const stki_token_set *set, const stki_token_file *file,
                              stk_call *call, int64_t first, stki_widening job)
{
    stki_range range = range_in(file, first, (int64_t)job.count + (job.next != NULL));
    STKI_TRY(fetch(set, file, call, &range));
    job.source = range.buffer;
    job.size = (size_t)file->size;
    return set->widen(&job) < file->id_limit
               ? STK_OK
               : fail_with_id(set, file, &range, stki_call_failure(call));
}

stk_status stki_tokens_read(const stki_token_set *set, stk_call *call, int64_t first,
                            stki_widening job)
{
    const stki_token_file *file = stki_token_file_at(set, first);
    int64_t count = (int64_t)job.count;
    if (first + count + (job.next != NULL) <= file->first_token + file->count) {
        return count > 0 ? read_within(set, file, call, first, job) : STK_OK;
    }
    for (int64_t done = 0, part; done < count; done += part) {
        file = stki_token_file_at(set, first + done);
        part = stki_min(count - done, file->first_token + file->count - first - done);
        STKI_TRY(read_within(set, file, call, first + done,
                             (stki_widening){job.target + done, .count = (size_t)part}));
    }
    if (!job.next) {
        return STK_OK;
    }
    memcpy(job.next, job.target + 1, (job.count - 1) * sizeof *job.next);
    return stki_tokens_read(set, call, first + count,
                            (stki_widening){job.next + count - 1, .count = 1});
}

int64_t stki_tokens_request(const stki_token_set *set, int64_t first, int64_t count,
                            stki_reads *reads)
{
    int64_t bytes = 0;
    for (int64_t end = first + count; first < end;) {
        const stki_token_file *file = stki_token_file_at(set, first);
        stki_range range = range_in(file, first, end - first);
        if (file->mapping.bytes) {
            stki_mapping_request(&file->mapping, (size_t)range.offset, range.size);
        } else {
            stki_file_request(&file->file, &range, 1, reads);
        }
        bytes += (int64_t)range.size;
        first += (int64_t)range.size / file->size;
    }
    return bytes;
}

const uint8_t *stki_tokens_prefetch(const stki_token_set *set, int64_t first, int64_t count)
{
    const stki_token_file *file = stki_token_file_at(set, first);
    if (!file->mapping.bytes) {
        return NULL;
    }
    const stki_range range = range_in(file, first, count);
    const uint8_t *start = file->mapping.bytes + range.offset;
    size_t size = range.size <= PREFETCHED_BYTES ? range.size : 1;
    for (size_t offset = 0; offset < size; offset += STKI_CACHE_LINE) {
        __builtin_prefetch(start + offset);
    }
    __builtin_prefetch(start + size - 1);
    return start;
}

/* A file that cannot be read gives another hash, as if it had changed. */
static uint64_t sample_file(uint64_t hash, const stki_file *file, int64_t offset, int64_t pieces)
{
    uint8_t piece[PIECE_BYTES];
    int64_t size = stki_min(PIECE_BYTES, file->info.size - offset);
    int64_t last = file->info.size - size;
    hash = stki_combine(hash, (uint64_t)(file->info.size - offset));
    stki_failure unheeded;
    for (int64_t number = 0; size > 0 && number < pieces; number++) {
        int64_t start =
            number == pieces - 1 ? last : offset + (last - offset) / (pieces - 1) * number;
        if (stki_file_read(file, piece, (size_t)size, start, NULL, &unheeded) == STK_OK) {
            hash = stki_fingerprint_bytes(hash, piece, (size_t)size);
        }
    }
    return hash;
}

uint64_t stki_token_set_fingerprint(void *state)
{
    const stki_token_set *set = state;
    int64_t pieces = stki_max(SAMPLED_PIECES / set->file_count, 2);
    uint64_t hash = 0;
    for (const stki_token_file *each = set->files; each < set->files + set->file_count; each++) {
        hash = sample_file(stki_combine(hash, (uint64_t)each->dtype), &each->file, each->offset,
                           pieces);
        hash = each->index.path ? sample_file(hash, &each->index, 0, pieces) : hash;
    }
    return hash;
}

stk_status stki_token_set_check_files(void *state, stki_failure *failure)
{
    const stki_token_set *set = state;
    for (int64_t number = 0; number < set->file_count; number++) {
        STKI_TRY(stki_watch_check(set->files[number].mapping.watch, INT64_MAX, failure));
    }
    return STK_OK;
}

void stki_token_set_free(void *state)
{
    stki_token_set *set = state;
    for (int64_t number = 0; number < set->file_count; number++) {
        stki_mapping_free(&set->files[number].mapping);
        stki_file_close(&set->files[number].file);
        stki_file_close(&set->files[number].index);
    }
    free(set->files);
    stki_texts_free(&set->paths);
    stki_texts_free(&set->notes);
    stki_texts_free(&set->warnings);
    free(set);
}
