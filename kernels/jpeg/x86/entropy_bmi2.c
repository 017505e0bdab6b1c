/* The same loop as the reference, but its many variable shifts take one instruction each. */
#include "kernels/jpeg/x86/x86.h"

#define INLINE static inline __attribute__((always_inline)) STKI_BMI2

#include "kernels/jpeg/entropy_loop.h"

/* A shift by a register needs no copy of the bits, which would add to the wait for each look-up. */
INLINE size_t top_bits(uint64_t bits, size_t count)
{
    size_t shift = 64 - count;
    __asm__("" : "+r"(shift));
    return bits >> shift;
}

STKI_BMI2 bool stki_skip_mcus_bmi2(stki_scan *scan, size_t count)
{
    return decode_mcus(scan, 0, count, false);
}

STKI_BMI2 bool stki_read_mcus_bmi2(stki_scan *scan, size_t first, size_t count)
{
    return decode_mcus(scan, first, count, true);
}

STKI_BMI2 bool stki_read_mcu_pairs_bmi2(stki_scan *const scans[2], const size_t firsts[2],
                                        size_t count)
{
    return decode_mcu_pairs(scans, firsts, count);
}
