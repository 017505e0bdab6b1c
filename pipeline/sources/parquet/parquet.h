/* The state of a Parquet source, and the steps that fill it in, in their order. */
#ifndef STOKER_PIPELINE_SOURCES_PARQUET_PARQUET_H
#define STOKER_PIPELINE_SOURCES_PARQUET_PARQUET_H

#include "pipeline/source.h"
#include "pipeline/sources/common/texts.h"
#include "pipeline/sources/parquet/cache.h"

/* A column that some field needs, over all the files. */
typedef struct stki_parquet_column {
    /* As the first file has it. */
    stki_parquet_leaf leaf;
    int32_t leaf_number;
    /* A class field's numbers are places in these; or NULL. */
    const char **names;
    int64_t name_count;
    /* It is wanted for more than the label, which is kept from opening. */
    bool is_read;
    /* It is among the cells of a text, so its strings are always unpacked. */
    bool is_cell;
    /* One for each row group. */
    stki_parquet_chunk *chunks;
    size_t chunk_capacity;
    stki_parquet_segment *segments;
    size_t segment_capacity;
    int64_t segment_count;
} stki_parquet_column;

/* The columns of one field. Several make a vector, which is gathered as `dtype`. */
typedef struct stki_parquet_key {
    int32_t *columns;
    int32_t count;
    stk_dtype dtype;
    /* With `raw_cells`: a null is a missing value, among numbers or among the cells of a text. */
    bool has_raw_numbers;
    bool has_raw_words;
} stki_parquet_key;

typedef struct stki_parquet {
    stki_arena arena;
    stki_file *files;
    /* The first row of each file. */
    int64_t *file_starts;
    int64_t file_count;
    int64_t rows;
    int64_t group_count;
    uint64_t hash;
    int64_t max_bytes;
    /* For fields that name files; NULL for the folder of the file that names them. */
    const char *root;
    /* It is borrowed, while opening. */
    const char *index_cache;
    bool has_raw_cells;

    stki_field_list fields;
    stki_parquet_key *keys;
    stki_parquet_column *columns;
    int32_t column_count;
    stki_labels *labels;

    stki_record_groups shuffled;
    /* As in stki_source. */
    int64_t shuffle_bytes;
    int64_t spare_bytes;
    stki_parquet_cache cache;
    stki_texts notes;
    stki_texts warnings;
    stki_texts unused;
    /* With `raw_cells`, those of `data` and of `words`. */
    stki_texts column_names;
    stki_texts word_names;
} stki_parquet;

/* guess.c: adds the sample and the label, if no fields are named. */
stk_status stki_parquet_guess(stki_parquet *source, const stki_parquet_footer *footer,
                              const stk_files_opts *opts, stki_failure *failure);

/* columns.c: finds each field's columns in the first file, and then their chunks in each file. */
stk_status stki_parquet_choose_columns(stki_parquet *source, const stki_parquet_footer *footer,
                                       stki_failure *failure);
stk_status stki_parquet_add_chunks(stki_parquet *source, const stki_file *file,
                                   const stki_parquet_footer *footer, stki_failure *failure);
/* Counts the leaves of a key, and unless `leaves` is NULL lists them. */
stk_status stki_parquet_read_key(const stki_parquet_footer *footer, const char *key,
                                 int32_t *leaves, int32_t *count, stki_failure *failure);
/* The leaf with that name or number, or the bytes of such a struct; else -1. */
int32_t stki_parquet_resolve(const stki_parquet_footer *footer, stki_span key);

/* classes.c: takes the names of classes from the first file, and holds the others to them. */
stk_status stki_parquet_take_names(stki_parquet *source, const stki_parquet_footer *footer,
                                   const stk_files_opts *opts, stki_failure *failure);
stk_status stki_parquet_check_names(const stki_parquet *source, const stki_file *file,
                                    const stki_parquet_footer *footer, stki_failure *failure);

/* segments.c */
stk_status stki_parquet_cut_segments(stki_parquet *source, stki_failure *failure);
stki_parquet_segment *stki_parquet_find_segment(const stki_parquet_column *column, int64_t row);

/* verbatim.c: gives the segments of verbatim chunks their places. STK_END if a page has a checksum,
 * which holds only for all of it. */
stk_status stki_parquet_find_places(stki_parquet *source, stki_parquet_column *column,
                                    stki_failure *failure);

/* kept_places.c, with an `index_cache`. Loading gives STK_END if that has none. */
stk_status stki_parquet_load_places(stki_parquet *source, stki_parquet_column *column,
                                    stki_failure *failure);
stk_status stki_parquet_save_places(stki_parquet *source, const stki_parquet_column *column,
                                    stki_failure *failure);

/* classes.c: reads and numbers all labels. */
stk_status stki_parquet_read_classes(stki_parquet *source, const stk_files_opts *opts,
                                     stki_failure *failure);
/* Writes the classes that a value of `column` stands for, as stki_field_spell() does. */
stk_status stki_parquet_spell(const stki_source_field *field, const stki_parquet_column *column,
                              const stki_stored *value, char names[STKI_NAMES_SIZE],
                              stki_failure *failure);

/* groups.c: decides what `shuffle` means, and says so. */
stk_status stki_parquet_plan_shuffle(stki_parquet *source, int64_t lanes, stki_failure *failure);

/* read.c: fills in the functions that read records. */
void stki_parquet_describe(void *state, int64_t record, char *text, size_t size);
void stki_parquet_set_readers(stki_source *description);

static inline stki_parquet_column *stki_parquet_column_of(const stki_parquet *source, int32_t field)
{
    return &source->columns[source->keys[field].columns[0]];
}

#endif
