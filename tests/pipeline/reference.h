/* The reference interpreter: docs/semantics.md as plain functions from whole lists to whole lists.
 * It shares only the hash and the permutation with the library. */
#ifndef STOKER_TESTS_PIPELINE_REFERENCE_H
#define STOKER_TESTS_PIPELINE_REFERENCE_H

#include "tests/pipeline/chain.h"

enum {
    NONE = -1
};

/* A position, or after batching a batch. */
typedef struct item {
    bool is_hole;
    bool is_passed_over; /* a hole that still goes through the stages, in case one fails early */
    bool is_padding;
    int source;
    int64_t record;
    uint64_t pass;
    uint64_t value;
    /* The record that failed: where that is seen even if the item is never delivered, and where it
     * is seen only on delivery. */
    int64_t early_failure;
    int64_t late_failure;
    const char *bad; /* " RECORD" for each sample that was skipped or replaced */
    const char *rows;
} item;

typedef struct list {
    item *items;
    int64_t count;
} list;

typedef struct reference {
    stki_arena arena;
    uint64_t seed;
    bool prepares; /* some stage can drop a sample or decide its size */
} reference;

static const item blank_item = {.early_failure = NONE, .late_failure = NONE, .bad = ""};

void list_add(reference *context, list *target, item added);
const char *join(reference *context, const char *first, const char *second);

/* Makes a hole of an item that will not be delivered. */
void pass_over(const reference *context, item *passed);

list reference_batch(reference *context, const chain *batch, list input, uint64_t pass);

#endif
