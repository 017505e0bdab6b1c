#include <immintrin.h>

#include "kernels/image/kernels.h"
#include "kernels/jpeg/x86/x86.h"

typedef __m512i vector;
#define OP(name) _mm512_##name
#define INLINE STKI_AVX512_INLINE

#include "kernels/jpeg/x86/color_lanes.h"

enum {
    STEP = 64
};

/* For each byte of 64 pixels, its pixel; a green byte's is in the second vector of a permutation.
 */
#define PIXEL(n) (n), (n) + STEP, (n)
#define FOUR_PIXELS(n) PIXEL(n), PIXEL((n) + 1), PIXEL((n) + 2), PIXEL((n) + 3)
#define SIXTEEN_PIXELS(n)                                                                          \
    FOUR_PIXELS(n), FOUR_PIXELS((n) + 4), FOUR_PIXELS((n) + 8), FOUR_PIXELS((n) + 12)
static const uint8_t sources[STEP * STKI_RGB] = {SIXTEEN_PIXELS(0), SIXTEEN_PIXELS(16),
                                                 SIXTEEN_PIXELS(32), SIXTEEN_PIXELS(48)};
static const uint64_t blue_bytes[STKI_RGB] = {0x4924924924924924, 0x2492492492492492,
                                              0x9249249249249249};

STKI_AVX512 void stki_ycc_to_rgb_avx512(uint8_t *pixels, const uint8_t *const planes[3],
                                        size_t count)
{
    if (count < STEP) {
        stki_ycc_to_rgb_avx2(pixels, planes, count);
        return;
    }
    const uint8_t *luma = planes[0];
    const uint8_t *cb = planes[1];
    const uint8_t *cr = planes[2];
    for (size_t next = 0; next < count; next += STEP) {
        size_t at = next + STEP <= count ? next : count - STEP;
        colors planar = convert(_mm512_loadu_si512(luma + at), _mm512_loadu_si512(cb + at),
                                _mm512_loadu_si512(cr + at));
        for (size_t part = 0; part < STKI_RGB; part++) {
            vector order = _mm512_loadu_si512(sources + part * STEP);
            vector bytes = _mm512_permutex2var_epi8(planar.red, order, planar.green);
            bytes = _mm512_mask_permutexvar_epi8(bytes, blue_bytes[part], order, planar.blue);
            /* The next row follows this one, and is seldom in the first-level cache. */
            __builtin_prefetch(pixels + (at + count) * STKI_RGB + part * STEP, 1, 3);
            _mm512_storeu_si512(pixels + at * STKI_RGB + part * STEP, bytes);
        }
    }
}
