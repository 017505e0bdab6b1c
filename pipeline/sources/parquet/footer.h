/* A file's footer: its columns, and where each row group has them. The numbers of members and of
 * enumerations, here and in page.h, are those of parquet.thrift. */
#ifndef STOKER_PIPELINE_SOURCES_PARQUET_FOOTER_H
#define STOKER_PIPELINE_SOURCES_PARQUET_FOOTER_H

#include "lib/base/arena.h"
#include "lib/storage/file.h"
#include "lib/text/utf8.h"

enum {
    STKI_PARQUET_PLAIN = 0,
    STKI_PARQUET_PLAIN_DICTIONARY = 2,
    STKI_PARQUET_RLE = 3,
    STKI_PARQUET_RLE_DICTIONARY = 8,
    /* With a bit for each. */
    STKI_PARQUET_DICTIONARIES =
        1 << STKI_PARQUET_PLAIN_DICTIONARY | 1 << STKI_PARQUET_RLE_DICTIONARY
};

/* A column that holds values. */
typedef struct stki_parquet_leaf {
    /* With dots between the levels of structs, and without those that only make a list. */
    const char *name;
    /* What it holds, if that cannot be read; else NULL. */
    const char *unsupported;
    /* As stored, and as declared, which may be narrower. Both are 0 for strings. */
    stk_dtype dtype;
    stk_dtype own_dtype;
    /* Of a stored value; 0 for bools and for strings of any length. */
    int32_t width;
    bool is_text;
    /* The definition levels of a value that is there, and of a list's item; 0 with no list. */
    uint8_t value_level;
    uint8_t item_level;
} stki_parquet_leaf;

/* One column of one row group. Nothing here has been checked against the file. */
typedef struct stki_parquet_extent {
    int64_t offset;
    int64_t size;
    int64_t unpacked_size;
    int64_t values;
    /* The page index; the size is 0 if there is none. */
    int64_t index_offset;
    int64_t index_size;
    /* At most so many data pages, the first ones, need the dictionary. */
    int64_t dictionary_users;
    uint32_t encodings; /* a bit for each */
    int32_t codec;
    /* It is encrypted, or in another file. */
    bool is_foreign;
} stki_parquet_extent;

typedef struct stki_parquet_group {
    int64_t rows;
    stki_parquet_extent *columns;
} stki_parquet_group;

/* It starts zeroed, and may be freed after a failure. */
typedef struct stki_parquet_footer {
    stki_arena arena;
    stki_parquet_leaf *leaves;
    size_t leaf_capacity;
    int32_t leaf_count;
    stki_parquet_group *groups;
    size_t group_capacity;
    int64_t group_count;
    /* What Hugging Face's `datasets` says of each column, or NULL. */
    struct json_t *features;
    uint64_t hash;
} stki_parquet_footer;

stk_status stki_parquet_footer_read(const stki_file *file, stki_parquet_footer *footer,
                                    stki_failure *failure);
void stki_parquet_footer_free(stki_parquet_footer *footer);

/* The leaf's number, or -1. */
int32_t stki_parquet_find_leaf(const stki_parquet_footer *footer, stki_span name);

/* Hugging Face's description of a column, or of the items of a list; or NULL. */
const struct json_t *stki_parquet_feature(const stki_parquet_footer *footer, const char *name);

#endif
