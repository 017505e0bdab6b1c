#include "lib/storage/compression.h"

#include <stdbool.h>
#include <string.h>

#include <zlib.h>

#include "lib/base/bytes.h"
#include "lib/base/crc32c.h"

enum {
    /* A TFRecord file starts with a length and its checksum. */
    LENGTH_SIZE = sizeof(uint64_t),
    RECORD_HEADER_SIZE = LENGTH_SIZE + sizeof(uint32_t),
    /* The two bytes of a zlib header are a multiple of this. */
    ZLIB_HEADER_DIVISOR = 31
};

/* `literal` may hold zero bytes. */
#define HAS_AT(offset, literal)                                                                    \
    (size >= (offset) + sizeof(literal) - 1 &&                                                     \
     memcmp(start + (offset), literal, sizeof(literal) - 1) == 0)

static bool is_record_header(const uint8_t *start, size_t size)
{
    return size >= RECORD_HEADER_SIZE &&
           stki_load_le32(start + LENGTH_SIZE) == stki_crc32c_masked(start, LENGTH_SIZE);
}

/* Words such as "HK" and "hC" are sound zlib headers. Only TFRecord files are stored this way, so
 * the content must be that, or nothing. */
static bool is_zlib(const uint8_t *start, size_t size)
{
    if (size < 2 || (start[0] << 8 | start[1]) % ZLIB_HEADER_DIVISOR != 0) {
        return false;
    }
    uint8_t content[RECORD_HEADER_SIZE];
    uLongf got = sizeof content;
    int result = uncompress(content, &got, start, size);
    return (result == Z_OK && got == 0) || is_record_header(content, got);
}

/* A frame, or the skippable one with which pzstd starts. */
static bool is_zstd(const uint8_t *start, size_t size)
{
    return HAS_AT(0, "\x28\xb5\x2f\xfd") || HAS_AT(0, "\x50\x2a\x4d\x18\4\0\0\0");
}

stki_compression stki_compression_of(const uint8_t *start, size_t size)
{
    /* A plain TFRecord file whose first record has 559,903 bytes starts as gzip does. */
    if (is_record_header(start, size)) {
        return STKI_UNCOMPRESSED;
    }
    if (HAS_AT(0, "\x1f\x8b\x08")) {
        return STKI_GZIP;
    }
    if (is_zstd(start, size)) {
        return STKI_ZSTD;
    }
    return is_zlib(start, size) ? STKI_ZLIB : STKI_UNCOMPRESSED;
}

const char *stki_unsupported_compression(const uint8_t *start, size_t size)
{
    /* "BZh" alone could start a text, so the first block's or the end's mark must follow. */
    if (HAS_AT(0, "BZh") && (HAS_AT(4, "1AY&SY") || HAS_AT(4, "\027rE8P"))) {
        return "bzip2";
    }
    if (HAS_AT(0, "\3757zXZ\0")) {
        return "xz";
    }
#ifndef STKI_WITH_ZSTD
    if (is_zstd(start, size)) {
        return "zstd";
    }
#endif
    return NULL;
}
