#include "pipeline/stages/image/erasure.h"

#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/half.h"

enum {
    CHUNK = 256
};

/* `first` counts elements in the order of rows, columns and channels, and `step` is how far apart
 * these ones are in that order. So the noise does not depend on the layout. */
static void write_noise(uint8_t *target, stk_dtype dtype, int64_t count, uint32_t key,
                        int64_t first, int64_t step, const stki_augment_kernels *kernels)
{
    if (dtype == STK_F32) {
        kernels->noise((float *)target, (size_t)count, key, (uint32_t)first, (uint32_t)step);
        return;
    }
    for (int64_t done = 0; done < count; done += CHUNK) {
        float noise[CHUNK];
        uint16_t *halves = (uint16_t *)target + done;
        size_t part = (size_t)stki_min(count - done, CHUNK);
        kernels->noise(noise, part, key, (uint32_t)(first + done * step), (uint32_t)step);
        for (size_t at = 0; at < part; at++) {
            halves[at] =
                dtype == STK_F16 ? stki_f16_from_float(noise[at]) : stki_bf16_from_float(noise[at]);
        }
    }
}

void stki_erase(const stki_image *image, const stki_erasure *erasure,
                const stki_augment_kernels *kernels)
{
    const stki_pixel_format *format = &image->format;
    const stki_rectangle *patch = &erasure->patch;
    const int64_t pixel_size = (int64_t)stki_pixel_size(format);
    const int64_t planes = (int64_t)stki_plane_count(format);
    for (int64_t plane = 0; plane < planes; plane++) {
        for (int64_t row = patch->top; row < patch->top + patch->height; row++) {
            int64_t pixel = row * image->width + patch->left;
            uint8_t *target =
                image->data + (plane * image->height * image->width + pixel) * pixel_size;
            if (erasure->noise_key == 0) {
                memset(target, 0, (size_t)(patch->width * pixel_size));
            } else {
                write_noise(target, format->dtype, patch->width * format->channels / planes,
                            erasure->noise_key, pixel * format->channels + plane, planes, kernels);
            }
        }
    }
}
