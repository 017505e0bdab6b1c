/* Small datasets, and ways to read them, for the tests of the pipeline. */
#ifndef STOKER_TESTS_PIPELINE_FIXTURES_H
#define STOKER_TESTS_PIPELINE_FIXTURES_H

#include <stdatomic.h>

#include "tests/support/support.h"

enum {
    MOST_ROWS = 4096
};

extern const stk_field value_field; /* "value", a scalar i64 */

typedef struct numbers {
    int64_t length;
    bool (*is_bad)(int64_t record); /* may be NULL */
    atomic_llong reads;
    atomic_llong lowest_read; /* starts at 0; set it before use */
} numbers;

/* Record r has the value r + 1000. `source` is borrowed. */
stk_dataset *from_numbers(numbers *source);
stk_dataset *range(int64_t length);

/* Its reader is the next record's number, as an int64_t; its `next` is for `numbers`. */
extern const stk_generator counting_generator;

/* The same as a stream, which can seek or not. */
stk_dataset *stream_of(numbers *source, bool can_seek);

/* Replaces the value by a random one that is not negative. */
stk_dataset *randomise(stk_dataset *dataset);

stk_dataset *batched(stk_dataset *dataset, int64_t size, int32_t tail);

typedef struct delivered {
    int64_t index[MOST_ROWS]; /* of the valid rows */
    int64_t value[MOST_ROWS];
    int64_t count;
    int64_t batches;
    int64_t all_rows;
} delivered;

/* Adds up to `batches` batches to `rows`, and returns the last status. */
stk_status read_batches(stk_iter *iter, int64_t batches, delivered *rows);

/* Reads all of `dataset`, and releases it. The result lasts until the next call. */
const delivered *read_all(stk_dataset *dataset, const stk_iter_opts *opts);

#endif
