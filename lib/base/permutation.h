/* A keyed permutation of [0, length) that needs no memory to speak of, and gives any element in
 * constant time. Specified in docs/semantics.md; it may never change. */
#ifndef STOKER_BASE_PERMUTATION_H
#define STOKER_BASE_PERMUTATION_H

#include <stddef.h>
#include <stdint.h>

enum {
    STKI_PERMUTATION_ROUNDS = 8,
    /* A Feistel network over fewer values than this is measurably biased, so a table is used. */
    STKI_PERMUTATION_TABLE = 256
};

typedef struct stki_permutation {
    int64_t length;
    int low_bits;
    int high_bits;
    uint32_t round_keys[STKI_PERMUTATION_ROUNDS];
    uint8_t table[STKI_PERMUTATION_TABLE];
} stki_permutation;

void stki_permutation_init(stki_permutation *permutation, uint64_t key, int64_t length);

int64_t stki_permute(const stki_permutation *permutation, int64_t position);

/* The same for `count` positions in place, several times faster. */
void stki_permute_many(const stki_permutation *permutation, int64_t *positions, size_t count);

#endif
