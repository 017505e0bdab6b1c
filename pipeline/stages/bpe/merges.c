#include "pipeline/stages/bpe/merges.h"

#include <stdlib.h>

enum {
    /* Up to here, looking through all pairs for each merge beats a heap. */
    LONGEST_SCANNED = 48,
    MERGED_AWAY = -1
};

/* A pair that may be merged: its rank less one, then its place. So the least comes first. */
typedef uint64_t candidate;

#define NO_CANDIDATE ((candidate)UINT32_MAX << 32)

static inline uint64_t hash_of(int32_t left, int32_t right)
{
    return ((uint64_t)(uint32_t)left << 32 | (uint32_t)right) * UINT64_C(0x9E3779B97F4A7C15);
}

static inline uint32_t tag_of(uint64_t hash)
{
    return (uint32_t)(hash >> 8) & ~(uint32_t)STKI_MOST_MERGES;
}

static inline uint32_t *slot_of(const stki_merges *merges, int32_t left, int32_t right)
{
    const uint64_t hash = hash_of(left, right);
    size_t at = hash >> (64 - merges->slot_bits);
    for (; merges->slots[at]; at = (at + 1) & (((size_t)1 << merges->slot_bits) - 1)) {
        uint32_t rank = merges->slots[at] ^ tag_of(hash);
        if (rank <= STKI_MOST_MERGES && merges->list[rank].left == left &&
            merges->list[rank].right == right) {
            break;
        }
    }
    return &merges->slots[at];
}

bool stki_merges_init(stki_merges *merges, size_t count)
{
    merges->slot_bits = 1;
    while (((size_t)1 << merges->slot_bits) < 2 * count) {
        merges->slot_bits++;
    }
    merges->slots = calloc((size_t)1 << merges->slot_bits, sizeof *merges->slots);
    merges->list = calloc(count + 1, sizeof *merges->list);
    return merges->slots && merges->list;
}

void stki_merges_free(stki_merges *merges)
{
    free(merges->slots);
    free(merges->list);
}

void stki_merges_add(stki_merges *merges, stki_merge merge)
{
    merges->list[++merges->count] = merge;
    *slot_of(merges, merge.left, merge.right) =
        tag_of(hash_of(merge.left, merge.right)) | merges->count;
}

static inline candidate candidate_of(const stki_merges *merges, int32_t left, int32_t right,
                                     int32_t place)
{
    uint32_t rank = *slot_of(merges, left, right) & STKI_MOST_MERGES;
    return (candidate)(rank - 1) << 32 | (uint32_t)place;
}

static inline int32_t merged_id(const stki_merges *merges, candidate chosen)
{
    return merges->list[(chosen >> 32) + 1].merged;
}

/* ---- Short pieces: a bit for each place at which a token still starts ---- */

static inline void prefetch(const stki_merges *merges, int32_t left, int32_t right)
{
    __builtin_prefetch(&merges->slots[hash_of(left, right) >> (64 - merges->slot_bits)]);
}

static int32_t merge_by_scanning(const stki_merges *merges, int32_t *ids, int32_t count)
{
    candidate pairs[LONGEST_SCANNED];
    for (int32_t at = 0; at + 1 < count; at++) {
        prefetch(merges, ids[at], ids[at + 1]);
    }
    for (int32_t at = 0; at + 1 < count; at++) {
        pairs[at] = candidate_of(merges, ids[at], ids[at + 1], at);
    }
    uint64_t starts = (UINT64_C(1) << count) - 1;
    for (;;) {
        candidate best = NO_CANDIDATE;
        for (int32_t at = 0; at + 1 < count; at++) {
            best = pairs[at] < best ? pairs[at] : best;
        }
        if (best == NO_CANDIDATE) {
            break;
        }
        const int32_t place = (int32_t)(uint32_t)best;
        const uint64_t before = starts & ((UINT64_C(1) << place) - 1);
        uint64_t after = starts & ~UINT64_C(1) << place;
        pairs[__builtin_ctzll(after)] = NO_CANDIDATE;
        starts ^= after & -after;
        after &= after - 1;
        ids[place] = merged_id(merges, best);
        const int32_t previous = 63 - __builtin_clzll(before | 1);
        prefetch(merges, ids[previous], ids[place]);
        pairs[place] = after ? candidate_of(merges, ids[place], ids[__builtin_ctzll(after)], place)
                             : NO_CANDIDATE;
        if (before) {
            pairs[previous] = candidate_of(merges, ids[previous], ids[place], previous);
        }
    }
    for (count = 0; starts; starts &= starts - 1) {
        ids[count++] = ids[__builtin_ctzll(starts)];
    }
    return count;
}

/* ---- Long pieces: a linked list of tokens, and a heap of candidates, some of them stale ---- */

typedef struct link {
    int32_t previous;
    int32_t next;
} link;

typedef struct chain {
    const stki_merges *merges;
    int32_t *ids;
    link *links;
    int32_t count;
    candidate *heap;
    size_t heap_size;
} chain;

static candidate candidate_at(const chain *self, int32_t place)
{
    bool is_pair =
        place >= 0 && self->ids[place] != MERGED_AWAY && self->links[place].next < self->count;
    return is_pair ? candidate_of(self->merges, self->ids[place],
                                  self->ids[self->links[place].next], place)
                   : NO_CANDIDATE;
}

static void offer(chain *self, int32_t place)
{
    candidate added = candidate_at(self, place);
    if (added >= NO_CANDIDATE) {
        return;
    }
    size_t at = self->heap_size++;
    for (; at > 0 && added < self->heap[(at - 1) / 2]; at = (at - 1) / 2) {
        self->heap[at] = self->heap[(at - 1) / 2];
    }
    self->heap[at] = added;
}

static candidate take_best(chain *self)
{
    candidate *heap = self->heap;
    candidate best = heap[0];
    candidate last = heap[--self->heap_size];
    size_t at = 0;
    for (size_t child = 1; child < self->heap_size; child = 2 * at + 1) {
        child += child + 1 < self->heap_size && heap[child + 1] < heap[child];
        if (last <= heap[child]) {
            break;
        }
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = last;
    return best;
}

static void merge_all(chain *self)
{
    for (int32_t at = 0; at < self->count; at++) {
        self->links[at] = (link){at - 1, at + 1};
        offer(self, at);
    }
    while (self->heap_size > 0) {
        candidate best = take_best(self);
        int32_t place = (int32_t)(uint32_t)best;
        if (candidate_at(self, place) != best) {
            continue;
        }
        link *left = &self->links[place];
        self->ids[place] = merged_id(self->merges, best);
        self->ids[left->next] = MERGED_AWAY;
        left->next = self->links[left->next].next;
        if (left->next < self->count) {
            self->links[left->next].previous = place;
        }
        offer(self, left->previous);
        offer(self, place);
    }
}

static int32_t merge_by_heap(const stki_merges *merges, int32_t *ids, int32_t count)
{
    /* Each merge takes one candidate and offers at most two. */
    candidate *heap = malloc((size_t)count * (2 * sizeof *heap + sizeof(link)));
    if (!heap) {
        return -1;
    }
    chain self = {merges, ids, (link *)(heap + 2 * (size_t)count), count, heap, 0};
    merge_all(&self);
    int32_t kept = 0;
    for (int32_t at = 0; at < count; at = self.links[at].next) {
        ids[kept++] = ids[at];
    }
    free(heap);
    return kept;
}

int64_t stki_merges_apply(const stki_merges *merges, stki_span piece, int32_t *ids)
{
    int32_t count = 0;
    for (size_t at = 0; at < piece.size; at++) {
        ids[count] = merges->byte_ids[(uint8_t)piece.data[at]];
        count += ids[count] >= 0;
    }
    return count <= LONGEST_SCANNED ? merge_by_scanning(merges, ids, count)
                                    : merge_by_heap(merges, ids, count);
}
