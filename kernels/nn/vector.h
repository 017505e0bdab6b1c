/* Vectors of floats, as wide as the instruction set that the file is compiled for allows. */
#ifndef STOKER_KERNELS_NN_VECTOR_H
#define STOKER_KERNELS_NN_VECTOR_H

#include <math.h>
#include <string.h>

#include "kernels/nn/variant.h"
#include "lib/base/arith.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define LANES 16
#define LOW_HALVES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_HALVES 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif defined(__AVX2__)
#define LANES 8
#define LOW_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#else
#define LANES 4
#define LOW_HALVES 0, 4, 1, 5
#define HIGH_HALVES 2, 6, 3, 7
#endif

/* For helpers that must be specialised for their constant arguments. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

typedef float floats __attribute__((vector_size(LANES * sizeof(float))));
/* A comparison gives these: -1 where it holds, else 0. */
typedef int32_t integers __attribute__((vector_size(LANES * sizeof(int32_t))));

#ifdef __clang__
#define SHUFFLE(left, right, order) __builtin_shufflevector(left, right, order)
#else
#define SHUFFLE(left, right, order) __builtin_shuffle(left, right, (integers){order})
#endif

INLINE floats splat(float number)
{
    return number - (floats){0};
}

INLINE floats choose(integers condition, floats chosen, floats otherwise)
{
    return (floats)((condition & (integers)chosen) | (~condition & (integers)otherwise));
}

/* Reads `count` floats, or a whole vector if there are more. The other lanes are zero. */
INLINE floats load(const float *from, int64_t count)
{
    floats vector = {0};
    if (__builtin_expect(count >= LANES, 1)) {
        memcpy(&vector, from, sizeof vector);
        return vector;
    }
#if LANES == 16
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif LANES == 8
    return _mm256_maskload_ps(from, (__m256i)((integers){0, 1, 2, 3, 4, 5, 6, 7} < (int)count));
#else
    return (floats){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
}

INLINE void store(float *to, floats vector, int64_t count)
{
    if (__builtin_expect(count >= LANES, 1)) {
        memcpy(to, &vector, sizeof vector);
        return;
    }
#if LANES == 16
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), vector);
#else
    UNROLL
    for (int lane = 0; lane < LANES - 1; lane++) {
        if (lane < count) {
            to[lane] = vector[lane];
        }
    }
#endif
}

INLINE void put(float *to, floats vector, int64_t count, bool accumulate)
{
    store(to, accumulate ? load(to, count) + vector : vector, count);
}

INLINE void put_run(float *to, const float *from, int64_t count, bool accumulate)
{
    int64_t index = 0;
    for (; index + LANES <= count; index += LANES) {
        put(to + index, load(from + index, LANES), LANES, accumulate);
    }
    if (index < count && index > 0 && !accumulate) {
        store(to + count - LANES, load(from + count - LANES, LANES), LANES);
    } else if (index < count) {
        put(to + index, load(from + index, count - index), count - index, accumulate);
    }
}

INLINE void zero_run(float *to, int64_t count)
{
    for (int64_t index = 0; index < count; index += LANES) {
        store(to + index, (floats){0}, count - index);
    }
}

/* Rows become columns, by one perfect shuffle for each bit of a lane's number. */
INLINE void transpose_square(floats *rows)
{
    UNROLL
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        floats mixed[LANES];
        UNROLL
        for (int row = 0; row < LANES / 2; row++) {
            mixed[2 * row] = SHUFFLE(rows[row], rows[row + LANES / 2], LOW_HALVES);
            mixed[2 * row + 1] = SHUFFLE(rows[row], rows[row + LANES / 2], HIGH_HALVES);
        }
        UNROLL
        for (int row = 0; row < LANES; row++) {
            rows[row] = mixed[row];
        }
    }
}

/* At most LANES rows and columns. */
INLINE void transpose_block(stki_block_layout block, const float *from, float *to, bool accumulate)
{
    floats square[LANES];
    UNROLL
    for (int row = 0; row < LANES; row++) {
        square[row] =
            row < block.rows ? load(from + row * block.from_stride, block.columns) : (floats){0};
    }
    transpose_square(square);
    UNROLL
    for (int column = 0; column < LANES; column++) {
        if (column < block.columns) {
            put(to + column * block.to_stride, square[column], block.rows, accumulate);
        }
    }
}

/* This and the functions below let NaN through, so that a run that diverges shows in its loss. */
INLINE floats relu_of(floats x)
{
    return (floats)(~(x < 0) & (integers)x);
}

INLINE floats sqrt_of(floats x)
{
#if LANES == 16
    return _mm512_sqrt_ps(x);
#elif LANES == 8
    return _mm256_sqrt_ps(x);
#elif defined(__SSE2__)
    return _mm_sqrt_ps(x);
#else
    return (floats){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
#endif
}

enum {
    MANTISSA_BITS = 23,
    EXPONENT_BIAS = 127
};

/* e^x is power * (1 + rest), where the power is of two and the rest is small. */
INLINE floats split_exp(floats x, floats *power)
{
    typedef uint32_t bits __attribute__((vector_size(sizeof(floats))));
    const float limit = 80;
    /* Adding this rounds to a whole number, and leaves it, biased, in the low bits. */
    const float rounder = 0x1.8p23F + EXPONENT_BIAS;
    /* The first part of ln 2 is short enough for its multiples to be exact. */
    const float ln2_high = 0x1.62e4p-1F;
    const float ln2_low = 0x1.7f7d1cp-20F;
    x = choose(x > limit, splat(limit), choose(x < -limit, splat(-limit), x));
    floats rounded = x * (float)M_LOG2E + rounder;
    floats whole = rounded - rounder;
    floats r = x - whole * ln2_high - whole * ln2_low;
    *power = (floats)((bits)rounded << MANTISSA_BITS);
    floats square = r * r;
    floats tail = (1.0F / 24 + r * (1.0F / 120)) + square * (1.0F / 720 + r * (1.0F / 5040));
    return r + square * ((0.5F + r * (1.0F / 6)) + square * tail);
}

INLINE floats exp_of(floats x)
{
    floats power;
    floats rest = split_exp(x, &power);
    return power + power * rest;
}

INLINE floats sigmoid_of(floats x)
{
    return 1 / (1 + exp_of(-x));
}

/* Through e^2x - 1, which keeps its precision near zero. */
INLINE floats tanh_of(floats x)
{
    floats power;
    floats rest = split_exp(x + x, &power);
    floats less_one = (power - 1) + power * rest;
    return less_one / (less_one + 2);
}

/* For positive, normal numbers. */
INLINE floats log_of(floats x)
{
    integers exponent = ((integers)x - (integers)splat((float)M_SQRT1_2)) >> MANTISSA_BITS;
    floats mantissa = (floats)((integers)x - exponent * (1 << MANTISSA_BITS));
    floats t = (mantissa - 1) / (mantissa + 1);
    floats square = t * t;
    floats series = 2 + square * (2.0F / 3 + square * (2.0F / 5 + square * (2.0F / 7)));
    return t * series + __builtin_convertvector(exponent, floats) * (float)M_LN2;
}

#endif
