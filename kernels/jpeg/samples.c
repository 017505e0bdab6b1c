/* Upsampling and colour conversion. */
#include "kernels/image/kernels.h"
#include "kernels/jpeg/kernels.h"
#include "lib/base/arith.h"

/* JFIF's conversion, with 16 bits of fraction. */
enum {
    CENTER = 128,
    FRACTION_BITS = 16,
    HALF = 1 << (FRACTION_BITS - 1),
    RED_FROM_CR = 91881,
    GREEN_FROM_CB = -22554,
    GREEN_FROM_CR = -46802,
    BLUE_FROM_CB = 116130
};

void stki_upsample_h2_c(uint8_t *target, const uint8_t *near, const uint8_t *far, size_t count,
                        int left_bias, int right_bias)
{
    for (ptrdiff_t x = 0; x < (ptrdiff_t)count; x++) {
        int middle = 3 * (3 * near[x] + far[x]);
        target[2 * x] = (uint8_t)((middle + 3 * near[x - 1] + far[x - 1] + left_bias) >> 4);
        target[2 * x + 1] = (uint8_t)((middle + 3 * near[x + 1] + far[x + 1] + right_bias) >> 4);
    }
}

void stki_upsample_v2(uint8_t *target, const uint8_t *near, const uint8_t *far, size_t count,
                      int bias)
{
    for (size_t x = 0; x < count; x++) {
        target[x] = (uint8_t)((uint16_t)(3 * near[x] + far[x] + bias) >> 2);
    }
}

void stki_repeat_samples(uint8_t *target, const uint8_t *source, size_t count, size_t times)
{
    for (size_t copy = 0; copy < times; copy++) {
        for (size_t x = 0; x < count; x++) {
            target[x * times + copy] = source[x];
        }
    }
}

static uint8_t add_chroma(int luma, int scaled)
{
    return (uint8_t)stki_clamp(luma + ((scaled + HALF) >> FRACTION_BITS), 0, UINT8_MAX);
}

void stki_ycc_to_rgb_c(uint8_t *pixels, const uint8_t *const planes[3], size_t count)
{
    for (size_t x = 0; x < count; x++, pixels += STKI_RGB) {
        int luma = planes[0][x];
        int cb = planes[1][x] - CENTER;
        int cr = planes[2][x] - CENTER;
        pixels[0] = add_chroma(luma, RED_FROM_CR * cr);
        pixels[1] = add_chroma(luma, GREEN_FROM_CB * cb + GREEN_FROM_CR * cr);
        pixels[2] = add_chroma(luma, BLUE_FROM_CB * cb);
    }
}

void stki_cmyk_to_rgb(uint8_t *pixels, const uint8_t *black, size_t count, bool complemented)
{
    for (size_t x = 0; x < count; x++, pixels += STKI_RGB) {
        for (size_t channel = 0; channel < STKI_RGB; channel++) {
            int ink = complemented ? UINT8_MAX - pixels[channel] : pixels[channel];
            pixels[channel] = (uint8_t)((ink * black[x] + UINT8_MAX / 2) / UINT8_MAX);
        }
    }
}
