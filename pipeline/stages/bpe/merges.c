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

static stki_merge *slot_of(const stki_merges *merges, int32_t left, int32_t right)
{
    uint64_t pair = (uint64_t)(uint32_t)left << 32 | (uint32_t)right;
    size_t at = pair * UINT64_C(0x9E3779B97F4A7C15) >> (64 - merges->slot_bits);
    while (merges->slots[at].rank &&
           (merges->slots[at].left != left || merges->slots[at].right != right)) {
        at = (at + 1) & (((size_t)1 << merges->slot_bits) - 1);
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
    return merges->slots != NULL;
}

void stki_merges_add(stki_merges *merges, stki_merge merge)
{
    *slot_of(merges, merge.left, merge.right) = merge;
}

static candidate candidate_of(const stki_merge *merge, int32_t place)
{
    return (candidate)(merge->rank - 1) << 32 | (uint32_t)place;
}

static int32_t merge_by_scanning(const stki_merges *merges, int32_t *ids, int32_t count)
{
    const stki_merge *pairs[LONGEST_SCANNED];
    for (int32_t at = 0; at + 1 < count; at++) {
        pairs[at] = slot_of(merges, ids[at], ids[at + 1]);
    }
    while (count > 1) {
        candidate best = NO_CANDIDATE;
        for (int32_t at = 0; at + 1 < count; at++) {
            candidate next = candidate_of(pairs[at], at);
            best = next < best ? next : best;
        }
        if (best == NO_CANDIDATE) {
            break;
        }
        int32_t place = (int32_t)(uint32_t)best;
        ids[place] = pairs[place]->merged;
        count--;
        for (int32_t at = place + 1; at < count; at++) {
            ids[at] = ids[at + 1];
            pairs[at] = at + 1 < count ? pairs[at + 1] : NULL;
        }
        if (place > 0) {
            pairs[place - 1] = slot_of(merges, ids[place - 1], ids[place]);
        }
        if (place + 1 < count) {
            pairs[place] = slot_of(merges, ids[place], ids[place + 1]);
        }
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

static const stki_merge *merge_at(const chain *self, int32_t place)
{
    static const stki_merge none;
    bool is_pair =
        place >= 0 && self->ids[place] != MERGED_AWAY && self->links[place].next < self->count;
    return is_pair ? slot_of(self->merges, self->ids[place], self->ids[self->links[place].next])
                   : &none;
}

static void offer(chain *self, int32_t place)
{
    candidate added = candidate_of(merge_at(self, place), place);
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
        const stki_merge *merge = merge_at(self, place);
        if (candidate_of(merge, place) != best) {
            continue;
        }
        link *left = &self->links[place];
        self->ids[place] = merge->merged;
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
