#include "lib/storage/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <zlib.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "pipeline/sources/shards/tfrecord_frame.h"

enum {
    BUFFER_SIZE = STKI_INPUT_PEEK_SIZE,
    /* What follows a long skip is mostly a header and another skip. */
    REFILL_AFTER_SEEK = 2048,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS
};

typedef struct gzip_state {
    z_stream stream;
    bool between_members;
    bool truncated;
    /* Reported once the bytes that came before it have been consumed. */
    const char *damage;
    uint8_t compressed[BUFFER_SIZE];
} gzip_state;

struct stki_input {
    char *path;
    int descriptor;
    bool is_pipe;
    bool file_ended;
    bool held;
    int64_t size;
    int64_t offset;
    int64_t file_offset;
    gzip_state *gzip;
    /* The bytes from `start` to `end` are yet to be consumed. */
    size_t start;
    size_t end;
    uint8_t *buffer;
    size_t capacity;
    size_t refill_size;
};

/* The three functions named pull give at least one byte, or none at the end. */
static stk_status pull_file(stki_input *input, uint8_t *buffer, size_t size, size_t *got,
                            stki_failure *failure)
{
    *got = 0;
    while (!input->file_ended) {
        ssize_t count = read(input->descriptor, buffer, size);
        if (count >= 0) {
            input->file_ended = count == 0;
            input->file_offset += count;
            *got = (size_t)count;
            break;
        }
        if (errno == EAGAIN) {
            /* Whoever shares our standard input may have made it non-blocking. */
            poll(&(struct pollfd){.fd = input->descriptor, .events = POLLIN}, 1, -1);
        } else if (errno != EINTR) {
            return stki_fail_system(failure, errno, "cannot read %s", input->path);
        }
    }
    return STK_OK;
}

static stk_status inflate_some(gzip_state *gzip, stki_failure *failure)
{
    z_stream *stream = &gzip->stream;
    if (gzip->between_members) {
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
    gzip->between_members = result == Z_STREAM_END;
    if (result == Z_MEM_ERROR) {
        return stki_fail_memory(failure);
    }
    if (result == Z_BUF_ERROR) {
        gzip->truncated = true;
        gzip->damage = "the file is truncated";
    } else if (result != Z_OK && result != Z_STREAM_END) {
        gzip->damage = stream->msg ? stream->msg : "it cannot be decompressed";
    }
    return STK_OK;
}

static stk_status fail_damaged(const stki_input *input, stki_failure *failure)
{
    return stki_fail(failure, STK_E_DATA, "%s: damaged gzip data at byte %" PRId64 ": %s",
                     input->path, input->file_offset - input->gzip->stream.avail_in,
                     input->gzip->damage);
}

static stk_status pull_gzip(stki_input *input, uint8_t *buffer, size_t size, size_t *got,
                            stki_failure *failure)
{
    gzip_state *gzip = input->gzip;
    z_stream *stream = &gzip->stream;
    stream->next_out = buffer;
    stream->avail_out = size < UINT_MAX ? (uInt)size : UINT_MAX;
    *got = 0;
    while (*got == 0) {
        if (gzip->damage) {
            return fail_damaged(input, failure);
        }
        if (stream->avail_in == 0) {
            size_t count;
            STKI_TRY(pull_file(input, gzip->compressed, BUFFER_SIZE, &count, failure));
            stream->next_in = gzip->compressed;
            stream->avail_in = (uInt)count;
            if (count == 0 && gzip->between_members) {
                break;
            }
        }
        STKI_TRY(inflate_some(gzip, failure));
        *got = (size_t)(stream->next_out - buffer);
    }
    return STK_OK;
}

static stk_status pull(stki_input *input, uint8_t *buffer, size_t size, size_t *got,
                       stki_failure *failure)
{
    return (input->gzip ? pull_gzip : pull_file)(input, buffer, size, got, failure);
}

static stk_status fill_for_peeking(stki_input *input, stki_failure *failure)
{
    input->end = 0;
    for (size_t got = 1; got > 0 && input->end < BUFFER_SIZE; input->end += got) {
        STKI_TRY(pull(input, input->buffer + input->end, BUFFER_SIZE - input->end, &got, failure));
    }
    return STK_OK;
}

/* `literal` may hold zero bytes. */
#define HAS_AT(input, offset, literal)                                                             \
    ((input)->end >= (offset) + sizeof(literal) - 1 &&                                             \
     memcmp((input)->buffer + (offset), literal, sizeof(literal) - 1) == 0)

static const char *unsupported_compression(const stki_input *input)
{
    /* "BZh" alone could start a text, so the first block's or the end's mark must follow. */
    if (HAS_AT(input, 0, "BZh") && (HAS_AT(input, 4, "1AY&SY") || HAS_AT(input, 4, "\027rE8P"))) {
        return "bzip2";
    }
    if (HAS_AT(input, 0, "\3757zXZ\0")) {
        return "xz";
    }
    return HAS_AT(input, 0, "\x28\xb5\x2f\xfd") ? "zstd" : NULL;
}

bool stki_starts_as_gzip(const uint8_t *start, size_t size)
{
    /* A TFRecord file whose first record has 559,903 bytes starts with the same signature. */
    return size >= 3 && memcmp(start, "\x1f\x8b\x08", 3) == 0 &&
           !stki_tfrecord_is_header(start, size);
}

static stk_status start_gzip(stki_input *input, stki_failure *failure)
{
    gzip_state *gzip = calloc(1, sizeof *gzip);
    if (!gzip || inflateInit2(&gzip->stream, GZIP_WINDOW_BITS) != Z_OK) {
        free(gzip);
        return stki_fail_memory(failure);
    }
    input->gzip = gzip;
    input->size = -1;
    memcpy(gzip->compressed, input->buffer, input->end);
    gzip->stream.next_in = gzip->compressed;
    gzip->stream.avail_in = (uInt)input->end;
    stk_status status = fill_for_peeking(input, failure);
    /* What precedes a cut is sound, unlike what precedes other damage. */
    return status == STK_E_DATA && gzip->truncated && input->end > 0 ? STK_OK : status;
}

static stk_status start(stki_input *input, const char *path, stki_failure *failure)
{
    bool is_standard_input = strcmp(path, "-") == 0;
    input->descriptor = is_standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat info;
    if (input->descriptor < 0 || fstat(input->descriptor, &info) != 0) {
        return stki_fail_system(failure, errno, "cannot open %s", path);
    }
    input->path = strdup(path);
    if (!input->path || !STKI_RESERVE(input->buffer, input->capacity, BUFFER_SIZE)) {
        return stki_fail_memory(failure);
    }
    input->refill_size = BUFFER_SIZE;
    input->is_pipe = is_standard_input || !S_ISREG(info.st_mode);
    input->size = input->is_pipe ? -1 : info.st_size;
    STKI_TRY(fill_for_peeking(input, failure));
    const char *compression = unsupported_compression(input);
    if (compression) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "%s is compressed with %s, and only gzip is supported: decompress it "
                         "first, or through a pipe",
                         path, compression);
    }
    return stki_starts_as_gzip(input->buffer, input->end) ? start_gzip(input, failure) : STK_OK;
}

stk_status stki_input_open(const char *path, stki_input **input, stki_failure *failure)
{
    *input = calloc(1, sizeof **input);
    if (!*input) {
        return stki_fail_memory(failure);
    }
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
    if (input->gzip) {
        inflateEnd(&input->gzip->stream);
        free(input->gzip);
    }
    if (input->descriptor >= 0) {
        close(input->descriptor);
    }
    free(input->buffer);
    free(input->path);
    free(input);
}

const char *stki_input_path(const stki_input *input)
{
    return input->path;
}

bool stki_input_is_gzip(const stki_input *input)
{
    return input->gzip != NULL;
}

bool stki_input_is_pipe(const stki_input *input)
{
    return input->is_pipe;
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

stk_status stki_input_skip(stki_input *input, int64_t size, int64_t *skipped, stki_failure *failure)
{
    int64_t target = stki_min(stki_add_capped(input->offset, size), input->size);
    *skipped = 0;
    if (target > input->file_offset + REFILL_AFTER_SEEK && !input->held) {
        if (lseek(input->descriptor, target, SEEK_SET) < 0) {
            return stki_fail_system(failure, errno, "cannot read %s", input->path);
        }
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
