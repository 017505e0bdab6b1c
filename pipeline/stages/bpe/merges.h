/* Byte-pair encoding of one piece: the pair with the lowest rank is merged, the leftmost first. */
#ifndef STOKER_PIPELINE_STAGES_BPE_MERGES_H
#define STOKER_PIPELINE_STAGES_BPE_MERGES_H

#include "lib/text/utf8.h"

enum {
    STKI_BYTE_VALUES = 256
};

typedef struct stki_merge {
    int32_t left;
    int32_t right;
    uint32_t rank; /* from 1; 0 if the slot is free */
    int32_t merged;
} stki_merge;

typedef struct stki_merges {
    /* -1 for a byte that has no token, and is left out. */
    int32_t byte_ids[STKI_BYTE_VALUES];
    /* Open addressing. Free it when done. */
    stki_merge *slots;
    int slot_bits;
} stki_merges;

/* Makes room for `count` merges. False with no memory. */
bool stki_merges_init(stki_merges *merges, size_t count);

/* Of two merges of one pair, the later counts. */
void stki_merges_add(stki_merges *merges, stki_merge merge);

/* Writes at most an id for each byte, of which there are fewer than 2^31, and gives their number;
 * -1 with no memory. It takes O(n log n). */
int64_t stki_merges_apply(const stki_merges *merges, stki_span piece, int32_t *ids);

#endif
