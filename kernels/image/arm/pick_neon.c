#include <arm_neon.h>

#include "kernels/image/arm/arm.h"

#define INLINE static inline __attribute__((always_inline))

typedef uint8x16_t vector;

INLINE vector permute(vector low, vector high, vector order)
{
    return vqtbl2q_u8((uint8x16x2_t){{low, high}}, order);
}

#include "kernels/image/pick_lanes.h"

void stki_pick_neon(const stki_rows *rows, const int32_t *down, const stki_filter *across)
{
    if (!pick_rows(rows, down, across)) {
        stki_pick_c(rows, down, across);
    }
}
