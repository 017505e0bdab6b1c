#include <string.h>

#define INLINE static inline __attribute__((always_inline))

#include "kernels/jpeg/entropy_loop.h"

INLINE size_t top_bits(uint64_t bits, size_t count)
{
    return bits >> (64 - count);
}

size_t stki_unstuff_c(uint8_t *target, const uint8_t **source, const uint8_t *end)
{
    for (size_t size = 0;; *source += 2) {
        const uint8_t *prefix = memchr(*source, UINT8_MAX, (size_t)(end - *source));
        prefix = prefix ? prefix : end;
        memcpy(target + size, *source, (size_t)(prefix - *source));
        size += (size_t)(prefix - *source);
        *source = prefix;
        if (end - prefix < 2 || prefix[1] != 0) {
            return size;
        }
        target[size++] = UINT8_MAX;
    }
}

bool stki_skip_mcus_c(stki_scan *scan, size_t count)
{
    return decode_mcus(scan, 0, count, false);
}

bool stki_read_mcus_c(stki_scan *scan, size_t first, size_t count)
{
    return decode_mcus(scan, first, count, true);
}

bool stki_read_mcu_pairs_c(stki_scan *const scans[2], const size_t firsts[2], size_t count)
{
    return decode_mcu_pairs(scans, firsts, count);
}
