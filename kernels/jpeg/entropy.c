#include "kernels/jpeg/entropy_loop.h"

bool stki_skip_units_c(stki_scan *scan, size_t count)
{
    return stki_take_units(scan, 0, count, false);
}

bool stki_read_units_c(stki_scan *scan, size_t first, size_t count)
{
    return stki_take_units(scan, first, count, true);
}

bool stki_read_unit_pairs_c(stki_scan *const scans[2], const size_t firsts[2], size_t count)
{
    return stki_take_unit_pairs(scans, firsts, count);
}
