/* What the four formats that are text share. Each file is read once and whole, so a pipe works, and
 * its format is told from all of it. */
#ifndef STOKER_PIPELINE_SOURCES_TABLES_TEXT_FORMATS_H
#define STOKER_PIPELINE_SOURCES_TABLES_TEXT_FORMATS_H

#include "pipeline/sources/common/format.h"
#include "pipeline/sources/tables/columns.h"
#include "pipeline/sources/tables/file_names.h"
#include "pipeline/sources/tables/records.h"

enum {
    STKI_PLACE_ROOM = 24
};

/* The columns that make up one field. */
typedef struct stki_places {
    size_t *items;
    size_t count;
    size_t capacity;
    /* If it is not 0, each cell of `vector_column` holds so many numbers. */
    size_t vector_length;
    size_t vector_column;
    /* For a field whose cells name images. */
    stki_naming naming;
} stki_places;

/* How many numbers they give. */
static inline size_t stki_places_length(const stki_places *places)
{
    return places->count + places->vector_length - (places->vector_length > 0);
}

static inline bool stki_places_is_vector(const stki_places *places, size_t column)
{
    return places->vector_length > 0 && places->vector_column == column;
}

/* The opening of one source. */
typedef struct stki_text_job {
    /* It points to `own_opts`: the caller's, with the columns that stki_layout_follow() finds. */
    const stk_files_opts *opts;
    stk_files_opts own_opts;
    char sample_place[STKI_PLACE_ROOM];
    char label_place[STKI_PLACE_ROOM];
    bool label_is_inherited;
    stki_column_choice label_choice;
    stki_texts warnings;
    /* For stk_ds_unused_key(). */
    stki_texts unused;
    /* What was inferred, for stk_ds_files_opts(). Its texts are in `arena`. */
    stk_files_opts found;
    stki_arena arena;

    const char *const *paths;
    int64_t path_count;
    stki_records *records;

    /* The file at hand. */
    int64_t file;
    /* What its names of files are relative to. */
    char root[PATH_MAX];
    stki_text text;
    stki_sheet sheet;
    bool has_sheet;

    /* What the first file decided. `width` is 0 if it has no columns. */
    size_t width;
    uint64_t names_hash;
    int64_t sample_column;
    int64_t label_column;
    /* For each of the records' fields. With no `fields`, the first is a table's `data`. */
    stki_places *places;
    /* With `raw_cells` and no `fields`: the columns of `words`. */
    stki_places words;
    /* With `raw_cells`: for each column, its cells that should be numbers. Any may be NULL. */
    struct stki_strays **strays;
    /* If the label is a 0/1 column for each class, their names. */
    stki_texts one_hot_classes;
    /* The options chose the columns of `words`, or of `data`, so an empty list stays empty. */
    bool has_given_words;
    bool has_given_features;
    /* The last column is a text, which may hold separators without quotes. */
    bool ends_with_text;
    /* With a file for each class, the bytes at both ends that the files' names share. */
    size_t shared_head;
    size_t shared_tail;
    bool folders_differ;
    /* Most names in a list have an image's extension. */
    bool lists_images;
} stki_text_job;

typedef struct stki_text_parser {
    const stki_format *format;
    /* Whether the first file looks like this format, given that it is none of those before. */
    stk_status (*fits)(stki_text_job *job, bool *result, stki_failure *failure);
    /* Adds the records of the file at hand. The caller puts its path before a failure's cause. */
    stk_status (*parse)(stki_text_job *job, stki_failure *failure);
    /* Sets `*dataset`. The labels are finished. It may take `job->records`, leaving NULL. */
    stk_status (*finish)(stki_text_job *job, stk_dataset **dataset, stki_failure *failure);
} stki_text_parser;

extern const stki_text_parser stki_libsvm_parser;
extern const stki_text_parser stki_list_parser;
extern const stki_text_parser stki_labelled_text_parser;
extern const stki_text_parser stki_table_parser;
/* For any of them but LIBSVM, with the option `fields`. */
extern const stki_text_parser stki_named_parser;

/* Fills in `job->sheet`, unless that is done. */
stk_status stki_text_job_sheet(stki_text_job *job, stki_failure *failure);

/* For the first file, chooses the label's column, given `sample_column`. Each later file must have
 * the same columns. */
stk_status stki_text_job_adopt_sheet(stki_text_job *job, stki_failure *failure);

/* Makes a record of each row of the sheet that is no comment: `parse_row` gives its content. */
stk_status stki_text_job_read_rows(stki_text_job *job,
                                   stk_status (*parse_row)(stki_text_job *, stki_failure *),
                                   stki_failure *failure);

/* The usual `parse_row`: keeps the cells of every field but the label. */
stk_status stki_text_job_keep_cells(stki_text_job *job, stki_failure *failure);

/* What the names in input file `file` are relative to, as it was given. */
void stki_text_job_root(const stki_text_job *job, int64_t file, char root[PATH_MAX]);
stk_status stki_text_job_check_root(const stki_text_job *job, stki_failure *failure);
/* Also gives the records their roots, so that they can read the files. */
stk_status stki_text_job_add_roots(stki_text_job *job, stki_failure *failure);

/* Makes a column of `places` stand for all the numbers in its cells, if it holds at least `fewest`
 * in each. */
stk_status stki_places_take_vector(stki_places *places, stki_sheet *sheet, size_t column,
                                   size_t fewest, stki_failure *failure);

/* Adds the header's name for each of their values to `names`. */
stk_status stki_text_job_name_columns(stki_text_job *job, const stki_places *places,
                                      stki_texts *names, stki_failure *failure);

stk_status stki_places_add(stki_places *places, size_t column, stki_failure *failure);

bool stki_places_have(const stki_places *places, size_t column);
/* As the option `data_columns` has them. NULL with no memory. */
const char *stki_places_list(const stki_places *places, stki_arena *arena);

/* With `raw_cells`: the value of a cell that is no number, which is NaN or infinite. */
stk_status stki_raw_non_number(stki_text_job *job, size_t column, stki_span cell, double *value,
                               stki_failure *failure);
/* The content step for `words`, which is a record's last part. */
stk_status stki_raw_keep_words(stki_text_job *job, stki_failure *failure);
/* Both add to `job->warnings`: after `job->words` are guessed, and after the last file. */
stk_status stki_raw_doubt_words(stki_text_job *job, stki_failure *failure);
stk_status stki_raw_warn_of_strays(stki_text_job *job, stki_failure *failure);

/* The usual `finish`, once the fields other than a label that was not named are added. */
stk_status stki_text_job_finish(stki_text_job *job, const char *format, stk_dataset **dataset,
                                stki_failure *failure);

/* The columns that a named field's key stands for. They count in `names`, if that is not NULL. */
stk_status stki_layout_find(stki_text_job *job, const char *const *names, const char *key,
                            stki_places *places, stki_failure *failure);

/* Before the first file is parsed: finds the columns that `column_names` and `data_columns` stand
 * for, or those that `like` has. */
stk_status stki_layout_follow(stki_text_job *job, const stki_format *format, stki_failure *failure);

/* After that, if it has columns: puts those that were chosen in `job->found`. */
stk_status stki_layout_record(stki_text_job *job, stki_failure *failure);

/* After the first file: adds to `job->warnings` each rival of the columns that were guessed. */
stk_status stki_text_job_doubt(stki_text_job *job, const stki_format *format,
                               stki_failure *failure);

/* A folder of text files, with a sub-folder for each class. */
bool stki_is_text_folder(const char *path);
STK_USE stk_dataset *stki_ds_text_folders(const char *const *paths, int64_t count,
                                          const stk_files_opts *opts);

#endif
