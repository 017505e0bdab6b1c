#include "kernels/jpeg/entropy_loop.h"

bool stki_skip_mcus_c(stki_scan *scan, size_t count)
{
    return stki_decode_mcus(scan, 0, count, false);
}

bool stki_read_mcus_c(stki_scan *scan, size_t first, size_t count)
{
    return stki_decode_mcus(scan, first, count, true);
}

bool stki_read_mcu_pairs_c(stki_scan *const scans[2], const size_t firsts[2], size_t count)
{
    return stki_decode_mcu_pairs(scans, firsts, count);
}
