/* Integers of a fixed byte order, at any alignment. */
#ifndef STOKER_BASE_BYTES_H
#define STOKER_BASE_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline uint16_t stki_load_le16(const void *bytes)
{
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return le16toh(value);
}

static inline uint32_t stki_load_le32(const void *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return le32toh(value);
}

static inline uint64_t stki_load_le64(const void *bytes)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return le64toh(value);
}

static inline uint16_t stki_load_be16(const void *bytes)
{
    return __builtin_bswap16(stki_load_le16(bytes));
}

static inline uint32_t stki_load_be32(const void *bytes)
{
    return __builtin_bswap32(stki_load_le32(bytes));
}

static inline void stki_store_le64(void *bytes, uint64_t value)
{
    value = htole64(value);
    memcpy(bytes, &value, sizeof value);
}

#endif
