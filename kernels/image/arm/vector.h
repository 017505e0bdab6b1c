/* What the NEON kernels of images, JPEG and augmentation share. They need only ARMv8.0-A. */
#ifndef STOKER_KERNELS_IMAGE_ARM_VECTOR_H
#define STOKER_KERNELS_IMAGE_ARM_VECTOR_H

#include <arm_neon.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* For helpers that must be specialised for their constant arguments. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

enum {
    BYTES = sizeof(uint8x16_t),
    WORDS = BYTES / 2,
    FLOATS = BYTES / 4,
    /* In the order of a table look-up, this gives a zero. */
    NO_BYTE = UINT8_MAX
};

/* Where the block at `at` starts. The last one moves back to end at `count`, so this is only for
 * kernels that do not work in place, with at least one whole block. */
INLINE size_t block_start(size_t at, size_t block, size_t count)
{
    return at + block <= count ? at : count - block;
}

/* Half 0 or 1 of the bytes. The instructions that widen take either at no cost. */
INLINE uint8x8_t half_of(uint8x16_t bytes, int half)
{
    return half ? vget_high_u8(bytes) : vget_low_u8(bytes);
}

INLINE int16x4_t half_of_words(int16x8_t words, int half)
{
    return half ? vget_high_s16(words) : vget_low_s16(words);
}

INLINE int16x8_t words_of(uint8x16_t bytes, int half)
{
    return vreinterpretq_s16_u16(vmovl_u8(half_of(bytes, half)));
}

INLINE uint8x16_t clamp_to_bytes(int16x8_t low, int16x8_t high)
{
    return vqmovun_high_s16(vqmovun_s16(low), high);
}

/* Quarter 0 to 3 of the bytes. One look-up widens them twice. */
INLINE float32x4_t floats_of(uint8x16_t bytes, int quarter)
{
    const uint32x4_t order = (uint32x4_t){0, 1, 2, 3} + (0xffffff00 + FLOATS * (uint32_t)quarter);
    return vcvtq_f32_u32(vreinterpretq_u32_u8(vqtbl1q_u8(bytes, vreinterpretq_u8_u32(order))));
}

#endif
