/* The pieces in which a column is read. */
#ifndef STOKER_PIPELINE_SOURCES_PARQUET_SEGMENT_H
#define STOKER_PIPELINE_SOURCES_PARQUET_SEGMENT_H

#include "pipeline/sources/parquet/footer.h"

/* Pages that lie together and hold whole rows. The row counts from the start of the chunk. */
typedef struct stki_parquet_page {
    int64_t offset;
    int64_t first_row;
} stki_parquet_page;

/* One column of one row group. Its extent lies within the file. */
typedef struct stki_parquet_chunk {
    const stki_file *file;
    /* As its own file declares it. */
    stki_parquet_leaf leaf;
    stki_parquet_extent extent;
    int64_t first_row; /* of the source */
    int64_t rows;
    /* No piece of it may unpack to more. */
    int64_t max_bytes;
    /* Its data pages, if they have been looked for. What comes before them is the dictionary. */
    stki_parquet_page *pages;
    size_t page_capacity;
    int64_t page_count;
    /* Its values are strings that lie in the file as they are. */
    bool is_verbatim;
} stki_parquet_chunk;

/* Where a verbatim value lies, from the start of its segment. The offset of a null is 0. */
typedef struct stki_parquet_place {
    uint32_t offset;
    uint32_t size;
} stki_parquet_place;

/* Whole rows that are unpacked together: a chunk, or some pages of a large one. */
typedef struct stki_parquet_segment {
    stki_parquet_chunk *chunk;
    int64_t first_row; /* of the source */
    int64_t rows;
    int64_t offset;
    int64_t size;
    /* About what it takes once it is unpacked. */
    int64_t memory;
    /* It may need a dictionary that lies before it. */
    bool needs_dictionary;
    /* For each row, or NULL: its value's place, and the id of its label or -1. */
    stki_parquet_place *places;
    int32_t *labels;

    /* The rest belongs to cache.c. */
    struct stki_parquet_entry *entry;
    /* The row whose reads ahead have the bytes, plus one; or 0. */
    int64_t carrier;
    int64_t carrier_age;
} stki_parquet_segment;

#endif
