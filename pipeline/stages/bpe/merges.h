/* Byte-pair encoding of one piece: the pair with the lowest rank is merged, the leftmost first. */
#ifndef STOKER_PIPELINE_STAGES_BPE_MERGES_H
#define STOKER_PIPELINE_STAGES_BPE_MERGES_H

#include "lib/text/utf8.h"

enum {
    STKI_BYTE_VALUES = 256,
    STKI_RANK_BITS = 24,
    STKI_MOST_MERGES = (1 << STKI_RANK_BITS) - 1
};

typedef struct stki_merge {
    int32_t left;
    int32_t right;
    int32_t merged;
} stki_merge;

/* It starts as zeros. Merging waits mostly for memory, so the tables are small, and the merges that
 * are used most lie together. */
typedef struct stki_merges {
    /* -1 for a byte that has no token, and is left out. */
    int32_t byte_ids[STKI_BYTE_VALUES];
    /* By rank, which counts from 1. */
    stki_merge *list;
    uint32_t count;
    /* Open addressing. A slot has a rank, and above that some bits of the pair's hash; or it is 0.
     */
    uint32_t *slots;
    int slot_bits;
} stki_merges;

/* Makes room for `count` merges, at most STKI_MOST_MERGES. False with no memory. */
bool stki_merges_init(stki_merges *merges, size_t count);
void stki_merges_free(stki_merges *merges);

/* It gets the next rank. Of two merges of one pair, the later counts. */
void stki_merges_add(stki_merges *merges, stki_merge merge);

/* Writes at most an id for each byte, of which there are fewer than 2^31, and gives their number;
 * -1 with no memory. It takes O(n log n). */
int64_t stki_merges_apply(const stki_merges *merges, stki_span piece, int32_t *ids);

#endif
