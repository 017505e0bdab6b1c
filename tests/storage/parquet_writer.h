/* Writes the least Parquet file that will do, so that these tests need no pyarrow. */
#ifndef STOKER_TESTS_STORAGE_PARQUET_WRITER_H
#define STOKER_TESTS_STORAGE_PARQUET_WRITER_H

#include "tests/records/fixtures.h"

typedef struct parquet_layout {
    int groups;
    /* Group g has `rows + g * growth` of them, in pages of up to `page_rows`. */
    int rows;
    int growth;
    int page_rows;
    int value_bytes;
    bool is_compressed;
} parquet_layout;

/* The columns `image` and `unused` both hold noise. It gives the path, and the bytes of `image`. */
const char *make_parquet(const char *name, parquet_layout layout, int64_t *used_bytes);

/* The same with other values, for a `value_bytes` of 0. The columns are 0 and 1. */
typedef void (*parquet_cell_fn)(blob *target, int column, int row);
const char *make_parquet_of(const char *name, parquet_layout layout, parquet_cell_fn append_cell);

#endif
