/* Made-up documents, and the rows that a chain delivers. */
#ifndef STOKER_TESTS_TOKENS_ROWS_H
#define STOKER_TESTS_TOKENS_ROWS_H

#include "tests/support/support.h"

enum {
    END = 7,
    /* Token i of document d is (d + 1) * ID_STEP + i, so no two are alike. */
    ID_STEP = 1000,
    LONGEST_ROW = 64
};

typedef struct corpus {
    int64_t count;
    int64_t longest;
    int64_t bad_every; /* documents 1, 1 + this, ... are bad; 0 for none */
} corpus;

int64_t length_of(const corpus *made_up, int64_t document);
bool is_bad(const corpus *made_up, int64_t document);

/* `made_up` must outlive them. The second can seek, and its order turns with the seed and epoch. */
stk_dataset *documents_of(const corpus *made_up);
stk_dataset *stream_of(const corpus *made_up);

/* A field that the batch lacks stays zero. */
typedef struct row {
    int32_t tokens[LONGEST_ROW];
    int32_t targets[LONGEST_ROW];
    int32_t segments[LONGEST_ROW];
    int32_t positions[LONGEST_ROW];
    int64_t source;
    int64_t index;
} row;

/* A zeroed one is empty. */
typedef struct delivery {
    row *rows; /* without padding */
    int64_t count;
    int64_t batches;
    int64_t bad_samples;
    unsigned char state[1024]; /* after the last batch */
    size_t state_size;
} delivery;

/* Adds up to `batches` batches of `dataset`, which it releases, to `got`. They go on from the state
 * of `from`, which may be NULL or `got` itself. `opts` may be NULL. */
void deliver(delivery *got, stk_dataset *dataset, const delivery *from, int64_t batches,
             const stk_iter_opts *given);

/* Frees the second. */
void assert_same_rows(const delivery *expected, delivery *actual);

/* Reads `dataset`, which it releases, until that fails as given. */
void assert_fails(stk_dataset *dataset, const stk_iter_opts *opts, stk_status status,
                  const char *text);

static inline stk_dataset *batched(stk_dataset *dataset, int64_t size)
{
    return stk_ds_batch(dataset, size, STK_TAIL_KEEP, NULL);
}

#endif
