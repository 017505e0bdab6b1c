/* The Castagnoli checksum. */
#ifndef STOKER_LIB_BASE_CRC32C_H
#define STOKER_LIB_BASE_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* Uses the processor's instruction where there is one. */
uint32_t stki_crc32c(const uint8_t *data, size_t size);

/* As TFRecord stores it: rotated and offset, so that data which holds checksums has a good one. */
static inline uint32_t stki_crc32c_masked(const uint8_t *data, size_t size)
{
    uint32_t crc = stki_crc32c(data, size);
    return ((crc >> 15) | (crc << 17)) + UINT32_C(0xa282ead8);
}

uint32_t stki_crc32c_plain(const uint8_t *data, size_t size);

#endif
