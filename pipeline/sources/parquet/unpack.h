/* From a segment's pages to the values of its rows. */
#ifndef STOKER_PIPELINE_SOURCES_PARQUET_UNPACK_H
#define STOKER_PIPELINE_SOURCES_PARQUET_UNPACK_H

#include "pipeline/sources/fields/convert.h"
#include "pipeline/sources/parquet/segment.h"

typedef struct stki_parquet_row {
    /* The number of its first value, or of its fault. */
    uint32_t first;
    /* Negative if it has a null or a fault. */
    int32_t count;
} stki_parquet_row;

/* It starts zeroed, and may be freed after a failure. */
typedef struct stki_parquet_unpacked {
    /* NULL if each has one value, which spares a miss of the cache. */
    stki_parquet_row *rows;
    /* Numbers, or a stki_span for each string. */
    char *values;
    /* What strings point into, and the words for each fault. */
    char **buffers;
    size_t buffer_capacity;
    size_t buffer_count;
    /* All that it holds. */
    int64_t memory;
    /* Strings point into the stored bytes. */
    bool borrows;
    /* Set by the caller: freed memory goes back to the system at once, which costs time. */
    bool returns_pages;
} stki_parquet_unpacked;

/* `bytes` are the segment's, and must outlast the result if that `borrows`. Damage is no failure:
 * it spoils rows. */
stk_status stki_parquet_unpack(const stki_parquet_segment *segment, const uint8_t *bytes,
                               const stki_reads *reads, stki_parquet_unpacked *unpacked,
                               stki_failure *failure);

/* Reads the bytes too. */
stk_status stki_parquet_load(const stki_parquet_segment *segment, const stki_reads *reads,
                             stki_parquet_unpacked *unpacked, stki_failure *failure);

void stki_parquet_unpacked_free(stki_parquet_unpacked *unpacked);

/* `row` counts within the segment. A null or damage is STK_E_DATA. */
stk_status stki_parquet_value(const stki_parquet_segment *segment,
                              const stki_parquet_unpacked *unpacked, int64_t row,
                              stki_stored *value, stki_failure *failure);

bool stki_parquet_is_null(const stki_parquet_unpacked *unpacked, int64_t row);

stk_status stki_parquet_fail_null(const stki_parquet_leaf *leaf, stki_failure *failure);

/* About what all of it would take. */
int64_t stki_parquet_chunk_memory(const stki_parquet_chunk *chunk);

#endif
