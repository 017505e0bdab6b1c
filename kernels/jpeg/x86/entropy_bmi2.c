/* The same loop as the reference, but its many variable shifts take one instruction each. */
#include "kernels/jpeg/entropy_loop.h"
#include "kernels/jpeg/x86/x86.h"

STKI_BMI2 bool stki_skip_mcus_bmi2(stki_scan *scan, size_t count)
{
    return stki_decode_mcus(scan, 0, count, false);
}

STKI_BMI2 bool stki_read_mcus_bmi2(stki_scan *scan, size_t first, size_t count)
{
    return stki_decode_mcus(scan, first, count, true);
}

STKI_BMI2 bool stki_read_mcu_pairs_bmi2(stki_scan *const scans[2], const size_t firsts[2],
                                        size_t count)
{
    return stki_decode_mcu_pairs(scans, firsts, count);
}
