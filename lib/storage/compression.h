/* Tells from the start of a file how it is compressed. */
#ifndef STOKER_LIB_STORAGE_COMPRESSION_H
#define STOKER_LIB_STORAGE_COMPRESSION_H

#include <stddef.h>
#include <stdint.h>

typedef enum stki_compression {
    STKI_UNCOMPRESSED,
    STKI_GZIP,
    STKI_ZLIB,
    STKI_ZSTD
} stki_compression;

/* `start` is at least the first 4 KiB, or the whole file. */
stki_compression stki_compression_of(const uint8_t *start, size_t size);

/* The name of a compression that cannot be undone here, or NULL. */
const char *stki_unsupported_compression(const uint8_t *start, size_t size);

#endif
