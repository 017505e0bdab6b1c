#include "pipeline/stages/decode/samples.h"

#include <string.h>

#include "kernels/image/kernels.h"

/* ITU-R 601's luma in 16 bits, as Pillow has it. The weights sum to one, so grey stays as it is. */
enum {
    RED_WEIGHT = 19595,
    GREEN_WEIGHT = 38470,
    BLUE_WEIGHT = 7471,
    WEIGHT_BITS = 16
};

static bool keeps_values(stki_samples from, stki_samples to)
{
    return from.largest == to.largest || (stki_is_deep(from) && stki_is_deep(to));
}

bool stki_samples_agree(stki_samples from, stki_samples to)
{
    return from.channels == to.channels && keeps_values(from, to);
}

static inline uint32_t load(const uint8_t *pixel, int channel, bool is_deep)
{
    return is_deep ? ((const uint16_t *)(const void *)pixel)[channel] : pixel[channel];
}

static inline uint32_t load_grey(const uint8_t *pixel, bool is_deep)
{
    return (RED_WEIGHT * load(pixel, 0, is_deep) + GREEN_WEIGHT * load(pixel, 1, is_deep) +
            BLUE_WEIGHT * load(pixel, 2, is_deep) + (1U << (WEIGHT_BITS - 1))) >>
           WEIGHT_BITS;
}

void stki_samples_convert(void *output, stki_samples to, const uint8_t *input, stki_samples from,
                          ptrdiff_t step, int64_t count)
{
    if (stki_samples_agree(from, to)) {
        ptrdiff_t size = stki_bytes_per_pixel(to);
        stki_copy_spaced(output, size, input, step, (size_t)count, (size_t)size);
        return;
    }
    bool is_deep = stki_is_deep(from);
    bool scales = !keeps_values(from, to);
    uint32_t largest = (uint32_t)from.largest;
    /* Between 8-bit grey and colour is common, and worth loops with no choices in them. */
    if (!scales && !is_deep && to.channels == 1) {
        for (int64_t index = 0; index < count; index++) {
            ((uint8_t *)output)[index] = (uint8_t)load_grey(input + index * step, false);
        }
        return;
    }
    if (!scales && !is_deep) {
        for (int64_t index = 0; index < count; index++) {
            memset((uint8_t *)output + index * STKI_RGB, input[index * step], STKI_RGB);
        }
        return;
    }
    for (int64_t index = 0; index < count; index++) {
        const uint8_t *pixel = input + index * step;
        for (int channel = 0; channel < to.channels; channel++) {
            uint32_t value = from.channels > to.channels
                                 ? load_grey(pixel, is_deep)
                                 : load(pixel, from.channels == 1 ? 0 : channel, is_deep);
            value = scales ? (value * (uint32_t)to.largest + largest / 2) / largest : value;
            stki_store_sample(output, index * to.channels + channel, stki_is_deep(to), value);
        }
    }
}
