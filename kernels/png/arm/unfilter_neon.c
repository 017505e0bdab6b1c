#include <arm_neon.h>

#define LANES_INLINE static inline __attribute__((always_inline))

typedef uint8x16_t bytes;

#define lesser vminq_u8
#define greater vmaxq_u8
#define excess vqsubq_u8
#define mean vhaddq_u8
#define pick vqtbl1q_u8

LANES_INLINE bytes shift_in(bytes first, bytes values)
{
    return vextq_u8(first, values, 12);
}

LANES_INLINE void transpose(bytes vectors[4])
{
    uint32x4x2_t even = vzipq_u32((uint32x4_t)vectors[0], (uint32x4_t)vectors[2]);
    uint32x4x2_t odd = vzipq_u32((uint32x4_t)vectors[1], (uint32x4_t)vectors[3]);
    for (int half = 0; half < 2; half++) {
        vectors[2 * half] = (bytes)vzip1q_u32(even.val[half], odd.val[half]);
        vectors[2 * half + 1] = (bytes)vzip2q_u32(even.val[half], odd.val[half]);
    }
}

#include "kernels/png/unfilter_lanes.h"

void stki_unfilter_neon(const stki_png_band *band)
{
    unfilter(band);
}
