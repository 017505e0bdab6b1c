/* libjpeg's accurate IDCTs round only after each of their two passes, so each pass equals a product
 * with a matrix of integers. */
#include <string.h>

#include "kernels/jpeg/kernels.h"
#include "lib/base/arith.h"

enum {
    SIDE = STKI_BLOCK_SIDE,
    CENTER = 128
};

bool stki_quantizer_build(stki_quantizer *quantizer, const uint16_t *factors)
{
    for (size_t index = 0; index < STKI_BLOCK_SIZE; index++) {
        if (factors[index] > STKI_LARGEST_QUANTIZER) {
            return false;
        }
        quantizer->factors[index] = (int16_t)factors[index];
        quantizer->highest[index] = (int16_t)(INT16_MAX / (factors[index] ? factors[index] : 1));
        quantizer->lowest[index] = (int16_t)-quantizer->highest[index];
    }
    return true;
}

/* `limit` is a power of two. */
static inline bool are_within(const int32_t *values, size_t count, uint32_t limit)
{
    uint32_t all = 0;
    for (size_t index = 0; index < count; index++) {
        all |= (uint32_t)values[index] + limit;
    }
    return all < 2 * limit;
}

/* Transforms the `count` columns of eight rows into `side` values each, and transposes them. */
static inline __attribute__((always_inline)) void transform(int32_t *target, const int32_t *source,
                                                            size_t count, size_t side, int shift)
{
    shift += __builtin_ctzl(SIDE / side);
    for (size_t column = 0; column < count; column++) {
        for (size_t output = 0; output < side / 2; output++) {
            int32_t even = 1 << (shift - 1);
            int32_t odd = 0;
            for (size_t row = 0; row < SIDE; row += 2) {
                even += stki_idct_weight(side, output, row) * source[row * count + column];
                odd += stki_idct_weight(side, output, row + 1) * source[(row + 1) * count + column];
            }
            target[column * side + output] = (even + odd) >> shift;
            target[column * side + side - 1 - output] = (even - odd) >> shift;
        }
    }
}

static inline __attribute__((always_inline)) bool
invert(uint8_t *target, size_t stride, const int16_t *block, const int16_t *factors, size_t side)
{
    int32_t values[STKI_BLOCK_SIZE];
    int32_t middle[STKI_BLOCK_SIZE];
    if (side == 1) {
        values[0] = (block[0] * factors[0] + SIDE / 2) >> 3;
    } else {
        for (size_t index = 0; index < STKI_BLOCK_SIZE; index++) {
            values[index] = block[index] * factors[index];
        }
        if (!are_within(values, STKI_BLOCK_SIZE, STKI_COEFFICIENT_LIMIT)) {
            return false;
        }
        transform(middle, values, SIDE, side, STKI_IDCT_FIRST_SHIFT);
        if (!are_within(middle, SIDE * side, STKI_MIDDLE_LIMIT)) {
            return false;
        }
        transform(values, middle, side, side, STKI_IDCT_SECOND_SHIFT);
    }
    for (size_t row = 0; row < side; row++) {
        for (size_t column = 0; column < side; column++) {
            target[row * stride + column] =
                (uint8_t)stki_clamp(values[row * side + column] + CENTER, 0, UINT8_MAX);
        }
    }
    return are_within(values, side * side, STKI_SAMPLE_LIMIT);
}

bool stki_idct_c(uint8_t *target, size_t stride, int16_t *blocks, size_t count,
                 const stki_quantizer *quantizer, size_t side)
{
    const int16_t *factors = quantizer->factors;
    bool is_sound = true;
    for (size_t index = 0; index < count; index++, target += side) {
        const int16_t *block = blocks + index * STKI_BLOCK_SIZE;
        is_sound &= side == SIDE ? invert(target, stride, block, factors, SIDE)
                    : side == 4  ? invert(target, stride, block, factors, 4)
                    : side == 2  ? invert(target, stride, block, factors, 2)
                                 : invert(target, stride, block, factors, 1);
    }
    memset(blocks, 0, count * STKI_BLOCK_SIZE * sizeof *blocks);
    return is_sound;
}
