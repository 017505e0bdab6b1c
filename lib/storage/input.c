#include "lib/storage/input.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <zlib.h>
#ifdef STKI_WITH_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/storage/compression.h"
#include "lib/storage/storage.h"

enum {
    BUFFER_SIZE = STKI_INPUT_PEEK_SIZE,
    /* What follows a long skip is mostly a header and another skip. */
    REFILL_AFTER_SEEK = 2048,
    LONGEST_FETCH = 8 << 20,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS
};

typedef struct inflater {
    /* For zstd, only its two buffers are used. */
    z_stream stream;
    struct ZSTD_DCtx_s *zstd;
    bool between_members;
    bool truncated;
    /* Reported once the bytes that came before it have been consumed. */
    const char *damage;
    uint8_t compressed[BUFFER_SIZE];
} inflater;

struct stki_input {
    char *path;
    const stki_cancel *cancel;
    stki_file file;
    /* The latest, if the storage is not at hand. */
    stki_fetch *fetch;
    bool file_ended;
    bool held;
    int64_t size;
    int64_t offset;
    int64_t file_offset;
    stki_compression compression;
    inflater *zlib;
    /* The bytes from `start` to `end` are yet to be consumed. */
    size_t start;
    size_t end;
    uint8_t *buffer;
    size_t capacity;
    size_t refill_size;
};

/* The functions named pull give at least one byte, or none at the end. */
static stk_status pull_pipe(stki_input *input, uint8_t *buffer, size_t size, size_t *got,
                            stki_failure *failure)
{
    stk_status status = STK_TIMEOUT;
    while (status == STK_TIMEOUT) {
        STKI_TRY(stki_cancel_check(input->cancel, failure));
        status = input->file.storage->read_pipe(
            &input->file, buffer, size, input->cancel ? STKI_CANCEL_POLL_MS : -1, got, failure);
    }
    return status;
}

/* Each fetch is twice as long as the last, so that a look at a file's start is cheap, and reading
 * or skipping through all of it takes few requests. */
static stk_status pull_fetched(stki_input *input, uint8_t *buffer, size_t size, size_t *got,
                               stki_failure *failure)
{
    int64_t offset = input->file_offset;
    if (offset >= input->file.info.size) {
        return STK_OK;
    }
    if (!input->fetch || offset >= input->fetch->offset + input->fetch->size) {
        int64_t length =
            input->fetch ? stki_min(2 * input->fetch->size, LONGEST_FETCH) : BUFFER_SIZE;
        stki_fetch_free(input->fetch);
        input->fetch = stki_fetch_new(&input->file, offset, length);
        if (!input->fetch) {
            return stki_fail_memory(failure);
        }
        stki_fetch_now(input->fetch, input->cancel);
    }
    const stki_fetch *fetch = input->fetch;
    STKI_TRY(stki_fetch_status(fetch, failure));
    *got = (size_t)stki_min((int64_t)size, fetch->offset + fetch->size - offset);
    memcpy(buffer, fetch->bytes + (offset - fetch->offset), *got);
    return STK_OK;
}

static stk_status pull_file(stki_input *input, uint8_t *buffer, size_t size, size_t *got,
                            stki_failure *failure)
{
    const stki_storage *storage = input->file.storage;
    *got = 0;
    if (input->file_ended) {
        return STK_OK;
    }
    STKI_TRY(stki_cancel_check(input->cancel, failure));
    if (storage->submit) {
        STKI_TRY(pull_fetched(input, buffer, size, got, failure));
    } else if (stki_input_is_pipe(input)) {
        STKI_TRY(pull_pipe(input, buffer, size, got, failure));
    } else {
        STKI_TRY(storage->read(&input->file, &(struct iovec){buffer, size}, 1, input->file_offset,
                               got, failure));
    }
    input->file_ended = *got == 0;
    input->file_offset += (int64_t)*got;
    return STK_OK;
}

#ifdef STKI_WITH_ZSTD
static stk_status decompress_zstd(inflater *zlib, stki_failure *failure)
{
    z_stream *stream = &zlib->stream;
    ZSTD_inBuffer from = {stream->next_in, stream->avail_in, 0};
    ZSTD_outBuffer to = {stream->next_out, stream->avail_out, 0};
    size_t result = ZSTD_decompressStream(zlib->zstd, &to, &from);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) {
        return stki_fail_memory(failure);
    }
    stream->next_in += from.pos;
    stream->avail_in -= (uInt)from.pos;
    stream->next_out += to.pos;
    zlib->between_members = result == 0;
    zlib->truncated = !ZSTD_isError(result) && result > 0 && from.size == 0 && to.pos == 0;
    zlib->damage = ZSTD_isError(result) ? ZSTD_getErrorName(result)
                   : zlib->truncated    ? "the file is truncated"
                                        : NULL;
    return STK_OK;
}
#endif

static stk_status inflate_some(inflater *zlib, stki_failure *failure)
{
#ifdef STKI_WITH_ZSTD
    if (zlib->zstd) {
        return decompress_zstd(zlib, failure);
    }
#endif
    z_stream *stream = &zlib->stream;
    if (zlib->between_members) {
        /* Tools that write in blocks pad the last one with zeros. */
        while (stream->avail_in > 0 && *stream->next_in == 0) {
            stream->next_in++;
            stream->avail_in--;
        }
        if (stream->avail_in == 0) {
            return STK_OK;
        }
        inflateReset(stream);
    }
    int result = inflate(stream, Z_NO_FLUSH);
    zlib->between_members = result == Z_STREAM_END;
    if (result == Z_MEM_ERROR) {
        return stki_fail_memory(failure);
    }
    if (result == Z_BUF_ERROR) {
        zlib->truncated = true;
        zlib->damage = "the file is truncated";
    } else if (result != Z_OK && result != Z_STREAM_END) {
        zlib->damage = stream->msg ? stream->msg : "it cannot be decompressed";
    }
    return STK_OK;
}

static stk_status fail_damaged(const stki_input *input, stki_failure *failure)
{
    static const char *const names[] = {
        [STKI_GZIP] = "gzip", [STKI_ZLIB] = "zlib", [STKI_ZSTD] = "zstd"};
    return stki_fail(failure, STK_E_DATA, "%s: damaged %s data at byte %" PRId64 ": %s",
                     input->path, names[input->compression],
                     input->file_offset - input->zlib->stream.avail_in, input->zlib->damage);
}

static stk_status pull_inflated(stki_input *input, uint8_t *buffer, size_t size, size_t *got,
                                stki_failure *failure)
{
    inflater *zlib = input->zlib;
    z_stream *stream = &zlib->stream;
    stream->next_out = buffer;
    stream->avail_out = size < UINT_MAX ? (uInt)size : UINT_MAX;
    *got = 0;
    while (*got == 0) {
        if (zlib->damage) {
            return fail_damaged(input, failure);
        }
        if (stream->avail_in == 0) {
            size_t count;
            STKI_TRY(pull_file(input, zlib->compressed, BUFFER_SIZE, &count, failure));
            stream->next_in = zlib->compressed;
            stream->avail_in = (uInt)count;
            if (count == 0 && zlib->between_members) {
                break;
            }
        }
        STKI_TRY(inflate_some(zlib, failure));
        *got = (size_t)(stream->next_out - buffer);
    }
    return STK_OK;
}

static stk_status pull(stki_input *input, uint8_t *buffer, size_t size, size_t *got,
                       stki_failure *failure)
{
    return (input->zlib ? pull_inflated : pull_file)(input, buffer, size, got, failure);
}

static stk_status fill_for_peeking(stki_input *input, stki_failure *failure)
{
    input->end = 0;
    for (size_t got = 1; got > 0 && input->end < BUFFER_SIZE; input->end += got) {
        STKI_TRY(pull(input, input->buffer + input->end, BUFFER_SIZE - input->end, &got, failure));
    }
    return STK_OK;
}

static stk_status start_inflating(stki_input *input, stki_failure *failure)
{
    inflater *zlib = calloc(1, sizeof *zlib);
    int window_bits = input->compression == STKI_GZIP ? GZIP_WINDOW_BITS : MAX_WBITS;
    if (!zlib || inflateInit2(&zlib->stream, window_bits) != Z_OK) {
        free(zlib);
        return stki_fail_memory(failure);
    }
    input->zlib = zlib;
#ifdef STKI_WITH_ZSTD
    if (input->compression == STKI_ZSTD && !(zlib->zstd = ZSTD_createDCtx())) {
        return stki_fail_memory(failure);
    }
#endif
    input->size = -1;
    memcpy(zlib->compressed, input->buffer, input->end);
    zlib->stream.next_in = zlib->compressed;
    zlib->stream.avail_in = (uInt)input->end;
    stk_status status = fill_for_peeking(input, failure);
    /* What precedes a cut is sound, unlike what precedes other damage. */
    return status == STK_E_DATA && zlib->truncated && input->end > 0 ? STK_OK : status;
}

static stk_status start(stki_input *input, const char *path, stki_failure *failure)
{
    input->path = strdup(path);
    if (!input->path || !STKI_RESERVE(input->buffer, input->capacity, BUFFER_SIZE)) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(stki_file_open(&input->file, input->path, input->path, NULL, failure));
    input->refill_size = BUFFER_SIZE;
    input->size = stki_input_is_pipe(input) ? -1 : input->file.info.size;
    STKI_TRY(fill_for_peeking(input, failure));
    const char *compression = stki_unsupported_compression(input->buffer, input->end);
    if (compression) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s is compressed with %s, which this build cannot undo: decompress it "
                         "first, or through a pipe",
                         path, compression);
    }
    input->compression = stki_compression_of(input->buffer, input->end);
    return input->compression != STKI_UNCOMPRESSED ? start_inflating(input, failure) : STK_OK;
}

stk_status stki_input_open(const char *path, stki_input **input, stki_failure *failure)
{
    return stki_input_open_cancellable(path, NULL, input, failure);
}

void stki_input_set_cancel(stki_input *input, const stki_cancel *cancel)
{
    input->cancel = cancel;
}

stk_status stki_input_open_cancellable(const char *path, const stki_cancel *cancel,
                                       stki_input **input, stki_failure *failure)
{
    *input = calloc(1, sizeof **input);
    if (!*input) {
        return stki_fail_memory(failure);
    }
    (*input)->cancel = cancel;
    stk_status status = start(*input, path, failure);
    if (status != STK_OK) {
        stki_input_close(*input);
        *input = NULL;
    }
    return status;
}

void stki_input_close(stki_input *input)
{
    if (!input) {
        return;
    }
    if (input->zlib) {
        inflateEnd(&input->zlib->stream);
#ifdef STKI_WITH_ZSTD
        ZSTD_freeDCtx(input->zlib->zstd);
#endif
        free(input->zlib);
    }
    stki_file_close(&input->file);
    stki_fetch_free(input->fetch);
    free(input->buffer);
    free(input->path);
    free(input);
}

const char *stki_input_path(const stki_input *input)
{
    return input->path;
}

bool stki_input_is_pipe(const stki_input *input)
{
    return input->file.info.kind == STKI_ENTRY_OTHER;
}

int64_t stki_input_size(const stki_input *input)
{
    return input->size;
}

int64_t stki_input_offset(const stki_input *input)
{
    return input->offset;
}

const uint8_t *stki_input_peek(const stki_input *input, size_t *size)
{
    *size = input->end;
    return input->buffer;
}

static stk_status refill(stki_input *input, stki_failure *failure)
{
    size_t size = input->refill_size;
    input->refill_size = size < BUFFER_SIZE ? 2 * size : size;
    if (!input->held) {
        input->start = input->end = 0;
    }
    if (!STKI_RESERVE(input->buffer, input->capacity, input->end + size)) {
        return stki_fail_memory(failure);
    }
    size_t got;
    STKI_TRY(pull(input, input->buffer + input->end, size, &got, failure));
    input->end += got;
    return STK_OK;
}

/* Gives up to `size` bytes, or none at the end. `target` is NULL to drop them. */
static stk_status consume_some(stki_input *input, uint8_t *target, size_t size, size_t *got,
                               stki_failure *failure)
{
    if (input->start == input->end) {
        if (target && size >= BUFFER_SIZE && !input->held) {
            return pull(input, target, size, got, failure);
        }
        STKI_TRY(refill(input, failure));
    }
    size_t buffered = input->end - input->start;
    *got = size < buffered ? size : buffered;
    if (target) {
        memcpy(target, input->buffer + input->start, *got);
    }
    input->start += *got;
    return STK_OK;
}

static stk_status consume(stki_input *input, uint8_t *target, size_t size, size_t *got,
                          stki_failure *failure)
{
    *got = 0;
    for (size_t count = 1; count > 0 && *got < size; *got += count) {
        STKI_TRY(consume_some(input, target ? target + *got : NULL, size - *got, &count, failure));
        input->offset += (int64_t)count;
    }
    return STK_OK;
}

stk_status stki_input_read(stki_input *input, void *buffer, size_t size, size_t *got,
                           stki_failure *failure)
{
    return consume(input, buffer, size, got, failure);
}

stk_status stki_input_read_some(stki_input *input, void *buffer, size_t size, size_t *got,
                                stki_failure *failure)
{
    STKI_TRY(consume_some(input, buffer, size, got, failure));
    input->offset += (int64_t)*got;
    return STK_OK;
}

stk_status stki_input_skip(stki_input *input, int64_t size, int64_t *skipped, stki_failure *failure)
{
    int64_t target = stki_min(stki_add_capped(input->offset, size), input->size);
    *skipped = 0;
    if (target > input->file_offset + REFILL_AFTER_SEEK && !input->held) {
        *skipped = target - input->offset;
        input->offset = input->file_offset = target;
        input->start = input->end;
        input->refill_size = REFILL_AFTER_SEEK;
        return STK_OK;
    }
    size_t got;
    stk_status status = consume(input, NULL, (size_t)size, &got, failure);
    *skipped = (int64_t)got;
    return status;
}

stk_status stki_input_read_growing(stki_input *input, uint8_t **buffer, size_t *capacity,
                                   size_t size, size_t *got, stki_failure *failure)
{
    *got = 0;
    for (;;) {
        if (!STKI_RESERVE(*buffer, *capacity, *got + BUFFER_SIZE)) {
            return stki_fail_memory(failure);
        }
        size_t wanted = (size < *capacity ? size : *capacity) - *got;
        size_t count;
        STKI_TRY(consume(input, *buffer + *got, wanted, &count, failure));
        *got += count;
        if (*got == size || count < wanted) {
            return STK_OK;
        }
    }
}

void stki_input_hold(stki_input *input)
{
    input->held = true;
}

void stki_input_rewind(stki_input *input)
{
    input->held = false;
    input->start = 0;
    input->offset = 0;
}
