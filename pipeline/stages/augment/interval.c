#include "pipeline/stages/augment/interval.h"

#include "pipeline/fingerprint.h"

stk_status stki_interval_read(stki_interval *range, const char *name, stki_list given,
                              stki_interval limits, stki_failure *failure)
{
    const double *numbers = given.items;
    if (!numbers) {
        return STK_OK;
    }
    if (given.count < 1 || given.count > 2 || numbers[0] > numbers[given.count - 1]) {
        return stki_fail(failure, STK_E_INVALID,
                         "%s must be a number, or a list of the least and the greatest", name);
    }
    for (int64_t index = 0; index < given.count; index++) {
        if (!(numbers[index] >= limits.low && numbers[index] <= limits.high)) {
            return stki_fail(failure, STK_E_INVALID, "%s must be from %.15g to %.15g, and is %.15g",
                             name, limits.low, limits.high, numbers[index]);
        }
    }
    *range = (stki_interval){numbers[0], numbers[given.count - 1]};
    return STK_OK;
}

uint64_t stki_interval_hash(uint64_t hash, stki_interval range)
{
    return stki_fingerprint_number(stki_fingerprint_number(hash, range.low), range.high);
}
