/* Random chains, described apart from the library, so that the library and the reference
 * interpreter can both run one. Each writes what it delivers as text, a line for each batch. */
#ifndef STOKER_TESTS_PIPELINE_CHAIN_H
#define STOKER_TESTS_PIPELINE_CHAIN_H

#include <stdio.h>

#include "lib/base/arena.h"
#include "lib/base/random.h"
#include "tests/support/support.h"

typedef enum operation {
    OP_SOURCE, /* count: records; flag: a stream */
    OP_MAP,    /* flag: it draws a random number */
    OP_FILTER, /* keeps one in `count` */
    OP_POLICY, /* mode: STK_BAD_*; count: attempts */
    OP_TOKENS, /* mode: TOKENS_* */
    OP_SHUFFLE,
    OP_WINDOW,
    OP_REPEAT,
    OP_TAKE,
    OP_SKIP,
    OP_SPLIT, /* from `index` to `count` tenths */
    OP_SHARD,
    OP_CONCAT,
    OP_WEIGHTED, /* count: draws; index: the input's length */
    OP_BATCH     /* index: the window of buckets, or 0; budget */
} operation;

enum {
    TOKENS_FIXED,
    TOKENS_LONGEST,
    TOKENS_RAGGED
};

enum {
    FIXED_LENGTH = 3,
    TOKEN_PADDING = 7,
    SPLIT_SEED = 99
};

typedef struct chain {
    operation operation;
    const struct chain *input;
    const struct chain *second;
    int64_t count;
    int64_t index;
    int64_t budget;
    int64_t bad_one_in; /* of a source or a map; 0 for none */
    int64_t cache;      /* the budget of a cache on top, which the reference knows nothing of */
    int32_t mode;
    bool flag;
} chain;

/* What the callbacks compute. A sample's `value` sums up all that has happened to it. */
static inline uint64_t source_value(const chain *source, int64_t record)
{
    return stki_combine((uint64_t)source->count, (uint64_t)record);
}

static inline bool is_bad_value(const chain *link, uint64_t value)
{
    return link->bad_one_in > 0 && (value >> 8) % (uint64_t)link->bad_one_in == 0;
}

static inline bool is_kept_value(const chain *filter, uint64_t value)
{
    return (value >> 24) % (uint64_t)filter->count == 0;
}

static inline int64_t token_count(uint64_t value)
{
    return (int64_t)(value >> 40) % 6;
}

static inline int32_t token_at(uint64_t value, int64_t place)
{
    return (int32_t)(value % 50) + 10 + (int32_t)place;
}

/* Whole numbers up to 4, which scale to the library's integers exactly. */
static inline double weight_at(int64_t position)
{
    return position == 0 ? 4 : (double)(position % 3);
}

const chain *chain_generate(stki_random *random, stki_arena *arena);
bool chain_is_endless(const chain *top);
void chain_print(const chain *top, FILE *stream);

/* With `delays`, some callbacks sleep, so that workers overtake each other. */
stk_dataset *chain_build(const chain *top, bool delays);

/* Each line is "bad RECORD..." for the samples reported since the last line, then the batch's rows,
 * or "end", or "error RECORD". An endless chain stops after a while, with no "end". */
void reference_run(const chain *top, uint64_t seed, int64_t first_epoch, FILE *stream);

#endif
