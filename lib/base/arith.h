/* Small integer helpers, and sizes that cannot overflow unnoticed. */
#ifndef STOKER_BASE_ARITH_H
#define STOKER_BASE_ARITH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STKI_COUNT(array) (sizeof(array) / sizeof *(array))
#define STKI_NO_LIMIT INT64_MAX

static inline int64_t stki_min(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static inline int64_t stki_max(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

static inline int64_t stki_clamp(int64_t value, int64_t lowest, int64_t highest)
{
    return stki_max(lowest, stki_min(value, highest));
}

/* For a non-negative `value` and a positive `divisor`. */
static inline int64_t stki_divide_up(int64_t value, int64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

/* `part` over `whole`, kept between 0 and 1. */
static inline double stki_share(int64_t part, int64_t whole)
{
    return whole <= 0 || part <= 0 ? 0 : part >= whole ? 1 : (double)part / (double)whole;
}

/* `alignment` is a power of two. */
static inline size_t stki_align_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) & ~(alignment - 1);
}

/* These two return false on overflow. */
static inline bool stki_add(int64_t left, int64_t right, int64_t *sum)
{
    return !__builtin_add_overflow(left, right, sum);
}

static inline bool stki_multiply(int64_t left, int64_t right, int64_t *product)
{
    return !__builtin_mul_overflow(left, right, product);
}

/* These two stop at INT64_MAX. For non-negative arguments. */
static inline int64_t stki_add_capped(int64_t left, int64_t right)
{
    int64_t sum;
    return stki_add(left, right, &sum) ? sum : INT64_MAX;
}

static inline int64_t stki_multiply_capped(int64_t left, int64_t right)
{
    int64_t product;
    return stki_multiply(left, right, &product) ? product : INT64_MAX;
}

#endif
