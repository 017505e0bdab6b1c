#include "kernels/augment/noise.h"

#include "kernels/augment/kernels.h"

void stki_noise_c(float *target, size_t count, uint32_t key, uint32_t first, uint32_t step)
{
    for (size_t index = 0; index < count; index++) {
        target[index] = stki_noise(key, first + (uint32_t)index * step);
    }
}
