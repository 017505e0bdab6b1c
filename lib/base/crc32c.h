/* The Castagnoli checksum. */
#ifndef STOKER_LIB_BASE_CRC32C_H
#define STOKER_LIB_BASE_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* Uses the processor's instruction where there is one. */
uint32_t stki_crc32c(const uint8_t *data, size_t size);

uint32_t stki_crc32c_plain(const uint8_t *data, size_t size);

#endif
