#include "lib/base/permutation.h"

#include "lib/base/cpu.h"
#include "lib/base/random.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    LANES = 64
};

static void fill_table(stki_permutation *permutation, stki_random *random)
{
    for (int64_t index = 0; index < permutation->length; index++) {
        int64_t other = stki_random_below(random, index + 1);
        permutation->table[index] = (uint8_t)index;
        permutation->table[index] = permutation->table[other];
        permutation->table[other] = (uint8_t)index;
    }
}

void stki_permutation_init(stki_permutation *permutation, uint64_t key, int64_t length)
{
    stki_random random = {key};
    permutation->length = length;
    if (length <= STKI_PERMUTATION_TABLE) {
        fill_table(permutation, &random);
        return;
    }
    int bits = 64 - __builtin_clzll((uint64_t)length - 1);
    permutation->low_bits = bits / 2;
    permutation->high_bits = bits - bits / 2;
    for (int round = 0; round < STKI_PERMUTATION_ROUNDS; round++) {
        permutation->round_keys[round] = (uint32_t)(stki_random_next(&random) >> 32);
    }
}

/* One round: adds the top `bits` of a hash of one half to the other half. Adding, unlike exclusive
 * or, also reaches the odd permutations. 32-bit arithmetic lets the compiler vectorise it. */
static inline uint32_t feistel_round(uint32_t changed, uint32_t other, uint32_t key, int bits)
{
    uint32_t hash = (other ^ key) * UINT32_C(0x9e3779b1);
    hash = (hash ^ (hash >> 15)) * UINT32_C(0x85ebca6b);
    return (changed + (hash >> (32 - bits))) & (UINT32_MAX >> (32 - bits));
}

/* Permutes `count` values, at most LANES, within the enclosing power of two. */
INLINE void encrypt(const stki_permutation *permutation, int64_t *values, size_t count)
{
    const int low_bits = permutation->low_bits;
    const int high_bits = permutation->high_bits;
    uint32_t low[LANES];
    uint32_t high[LANES];
    for (size_t lane = 0; lane < count; lane++) {
        low[lane] = (uint32_t)values[lane] & (UINT32_MAX >> (32 - low_bits));
        high[lane] = (uint32_t)(values[lane] >> low_bits);
    }
    for (int round = 0; round < STKI_PERMUTATION_ROUNDS; round += 2) {
        const uint32_t high_key = permutation->round_keys[round];
        const uint32_t low_key = permutation->round_keys[round + 1];
        for (size_t lane = 0; lane < count; lane++) {
            high[lane] = feistel_round(high[lane], low[lane], high_key, high_bits);
            low[lane] = feistel_round(low[lane], high[lane], low_key, low_bits);
        }
    }
    for (size_t lane = 0; lane < count; lane++) {
        values[lane] = (int64_t)high[lane] << low_bits | low[lane];
    }
}

int64_t stki_permute(const stki_permutation *permutation, int64_t position)
{
    if (permutation->length <= STKI_PERMUTATION_TABLE) {
        return permutation->table[position];
    }
    do {
        encrypt(permutation, &position, 1);
    } while (position >= permutation->length);
    return position;
}

/* Values that land past the end are gathered and go round again, with no branch to mispredict. */
INLINE void permute_lanes(const stki_permutation *permutation, int64_t *positions, size_t count)
{
    int64_t values[LANES];
    size_t homes[LANES];
    for (size_t lane = 0; lane < count; lane++) {
        values[lane] = positions[lane];
        homes[lane] = lane;
    }
    while (count > 0) {
        encrypt(permutation, values, count);
        size_t remaining = 0;
        for (size_t lane = 0; lane < count; lane++) {
            int64_t value = values[lane];
            positions[homes[lane]] = value;
            values[remaining] = value;
            homes[remaining] = homes[lane];
            remaining += value >= permutation->length;
        }
        count = remaining;
    }
}

typedef void permute_lanes_fn(const stki_permutation *permutation, int64_t *positions,
                              size_t count);

static void permute_lanes_c(const stki_permutation *permutation, int64_t *positions, size_t count)
{
    permute_lanes(permutation, positions, count);
}

#ifdef __x86_64__
/* The baseline of x86-64 cannot multiply vectors of 32 bits. */
STKI_AVX2 static void permute_lanes_avx2(const stki_permutation *permutation, int64_t *positions,
                                         size_t count)
{
    permute_lanes(permutation, positions, count);
}
#endif

static permute_lanes_fn *choose_permute_lanes(void)
{
#ifdef __x86_64__
    if (stki_cpu_flags() & STKI_CPU_AVX2) {
        return permute_lanes_avx2;
    }
#endif
    return permute_lanes_c;
}

void stki_permute_many(const stki_permutation *permutation, int64_t *positions, size_t count)
{
    if (permutation->length <= STKI_PERMUTATION_TABLE) {
        for (size_t index = 0; index < count; index++) {
            positions[index] = permutation->table[positions[index]];
        }
        return;
    }
    for (size_t done = 0; done < count; done += LANES) {
        choose_permute_lanes()(permutation, positions + done,
                               count - done < LANES ? count - done : LANES);
    }
}
