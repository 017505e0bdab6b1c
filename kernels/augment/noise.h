/* Noise that is close to N(0, 1). The CPU's kernels and the GPU's all compile this function, and it
 * has one rounding, so they agree to the bit. */
#ifndef STOKER_KERNELS_AUGMENT_NOISE_H
#define STOKER_KERNELS_AUGMENT_NOISE_H

#include <stdint.h>

#ifdef __CUDACC__
#define STKI_NOISE_INLINE __device__ inline
#else
#define STKI_NOISE_INLINE static inline __attribute__((always_inline))
#endif

/* MurmurHash3's finaliser. */
STKI_NOISE_INLINE uint32_t stki_scramble(uint32_t bits)
{
    bits = (bits ^ bits >> 16) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return bits ^ bits >> 16;
}

/* The sum of 32 coin tosses, and of two uniform numbers that smooth its steps away. The coins are
 * counted in plain arithmetic, which compilers can put into vectors. */
STKI_NOISE_INLINE float stki_noise(uint32_t key, uint32_t index)
{
    const uint32_t golden_ratio = 0x9e3779b9U;
    const int32_t mean = (16 << 16) + 0xffff;
    /* The variance is 32 / 4 + 2 / 12, in units of 2^16. */
    const float scale = 0.34992711F / 65536;
    uint32_t coins = stki_scramble(key + index * golden_ratio);
    uint32_t uniforms = stki_scramble(coins + key);
    coins -= coins >> 1 & 0x55555555U;
    coins = (coins & 0x33333333U) + (coins >> 2 & 0x33333333U);
    coins = (coins + (coins >> 4)) & 0x0f0f0f0fU;
    coins += coins >> 8;
    uint32_t heads = (coins + (coins << 16)) & 0x3f0000U;
    return (float)((int32_t)(heads + (uniforms >> 16) + (uniforms & 0xffffU)) - mean) * scale;
}

#endif
