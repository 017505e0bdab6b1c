#include "pipeline/observe/waits.h"

#include "lib/base/arith.h"

enum {
    STEP_BITS = 3,
    STEPS = 1 << STEP_BITS
};

void stki_waits_add(stki_waits *waits, int64_t wait_ns)
{
    if (wait_ns < STEPS) {
        return;
    }
    int shift = 63 - __builtin_clzll((uint64_t)wait_ns) - STEP_BITS;
    waits->counts[stki_min(shift * STEPS + (wait_ns >> shift) - STEPS, STKI_WAIT_BUCKETS - 1)]++;
    waits->longest_ns = stki_max(waits->longest_ns, wait_ns);
}

int64_t stki_waits_top(const stki_waits *waits, int64_t batches, int64_t per_cent)
{
    int64_t above = batches * per_cent / 100;
    for (int bucket = STKI_WAIT_BUCKETS - 1; bucket >= 0; bucket--) {
        above -= waits->counts[bucket];
        if (above < 0) {
            int64_t width = INT64_C(1) << (bucket / STEPS);
            return stki_min((STEPS + bucket % STEPS) * width + width / 2, waits->longest_ns);
        }
    }
    return 0;
}
