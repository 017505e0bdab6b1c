/* Hashing and random draws. These decide users' data order, so they may never change:
 * docs/semantics.md specifies them, and fixed vectors in the tests pin them. */
#ifndef STOKER_BASE_RANDOM_H
#define STOKER_BASE_RANDOM_H

#include <stdint.h>

#define STKI_GOLDEN_GAMMA UINT64_C(0x9e3779b97f4a7c15)

/* SplitMix64's finaliser: a bijection in which every input bit reaches every output bit. */
static inline uint64_t stki_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

/* Both sides are mixed first, so that (seed + 1, epoch) and (seed, epoch + 1) are unrelated. */
static inline uint64_t stki_combine(uint64_t key, uint64_t value)
{
    return stki_mix(stki_mix(key + STKI_GOLDEN_GAMMA) ^ value);
}

static inline uint64_t stki_combine_text(uint64_t key, const char *text)
{
    for (; *text; text++) {
        key = stki_combine(key, (unsigned char)*text);
    }
    return stki_combine(key, 0);
}

/* A counter generator: draw i is a function of the key and i alone. Start with {key}. */
typedef struct stki_random {
    uint64_t counter;
} stki_random;

static inline uint64_t stki_random_next(stki_random *random)
{
    random->counter += STKI_GOLDEN_GAMMA;
    return stki_mix(random->counter);
}

/* In [0, limit). One draw, with a bias below limit / 2^64. */
static inline int64_t stki_random_below(stki_random *random, int64_t limit)
{
    __extension__ typedef unsigned __int128 wide;
    return (int64_t)(((wide)stki_random_next(random) * (uint64_t)limit) >> 64);
}

/* In [0, 1). */
static inline double stki_random_uniform(stki_random *random)
{
    return (double)(stki_random_next(random) >> 11) * 0x1p-53;
}

#endif
