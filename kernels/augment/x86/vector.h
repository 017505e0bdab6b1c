/* What the kernels in this folder share, at either width of vector. A lane is 128 bits, and most
 * instructions that move bytes do so within each lane. The file that includes this defines:
 *
 *   V(name)             the intrinsic of that name
 *   load_lanes()        one lane from each of some addresses, at an offset
 *   in_every_lane()     one lane, repeated
 *   put_in_order()      after packing two vectors, all of the first and then all of the second
 *   join_words()        the even words of one vector, and the odd ones of another
 *   to_f16()            floats, rounded to nearest even
 *   top_bits()          of each byte
 *   entries_of()        a look-up of each byte in a vector_table, from prepare_table() */
#ifndef STOKER_KERNELS_AUGMENT_X86_VECTOR_H
#define STOKER_KERNELS_AUGMENT_X86_VECTOR_H

#include <string.h>

#define UNROLL _Pragma("GCC unroll 16")

enum {
    BYTES = sizeof(vector),
    WORDS = BYTES / 2,
    FLOATS = BYTES / 4,
    LANE_BYTES = 16,
    LANES = BYTES / LANE_BYTES
};

/* For comparisons, whose intrinsics differ between the widths. */
typedef int16_t words __attribute__((vector_size(BYTES)));
typedef int32_t integers __attribute__((vector_size(BYTES)));

HELPER vector load(const void *from)
{
    vector loaded;
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

HELPER half_vector load_half(const void *from)
{
    half_vector loaded;
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

HELPER void store(void *to, vector stored)
{
    memcpy(to, &stored, sizeof stored);
}

HELPER vector choose(vector condition, vector chosen, vector otherwise)
{
    return otherwise ^ (condition & (chosen ^ otherwise));
}

/* Half 0 or 1 of each lane's bytes as words, or of its words as 32-bit integers. Packing the two
 * halves undoes it. */
HELPER vector words_of(vector bytes, int half)
{
    return half ? V(unpackhi_epi8)(bytes, (vector){0}) : V(unpacklo_epi8)(bytes, (vector){0});
}

HELPER vector pairs_of(vector first, vector second, int half)
{
    return half ? V(unpackhi_epi16)(first, second) : V(unpacklo_epi16)(first, second);
}

/* Quarter 0 to 3 of each lane's bytes. pack_quarters() undoes it, and clamps. */
HELPER vector quarter_of(vector bytes, int quarter)
{
    return pairs_of(words_of(bytes, quarter / 2), (vector){0}, quarter % 2);
}

HELPER vector pack_quarters(const vector quarters[4])
{
    return V(packus_epi16)(V(packs_epi32)(quarters[0], quarters[1]),
                           V(packs_epi32)(quarters[2], quarters[3]));
}

/* Factors for the first and the second word of each pair. */
HELPER vector factors(int first, int second)
{
    return V(unpacklo_epi16)(V(set1_epi16)((int16_t)first), V(set1_epi16)((int16_t)second));
}

/* Where the block at `at` starts. The last one moves back to end at `count`, so this is only for
 * kernels that do not work in place, with at least one whole block. */
HELPER size_t block_start(size_t at, size_t block, size_t count)
{
    return at + block <= count ? at : count - block;
}

#endif
