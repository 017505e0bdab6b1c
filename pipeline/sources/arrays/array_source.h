/* A source over the rows of array files: what .npy, IDX and CIFAR share. */
#ifndef STOKER_PIPELINE_SOURCES_ARRAYS_ARRAY_SOURCE_H
#define STOKER_PIPELINE_SOURCES_ARRAYS_ARRAY_SOURCE_H

#include "pipeline/sources/arrays/array.h"
#include "pipeline/sources/common/format.h"
#include "pipeline/sources/common/texts.h"
#include "pipeline/sources/labels/labels.h"

typedef struct stki_array_part {
    int64_t first_row;
    bool is_native;
    stki_array array;
} stki_array_part;

/* Arrays end to end, with a path for each. */
typedef struct stki_array_chain {
    stki_array_part *parts;
    size_t capacity;
    stki_texts paths;
    int64_t rows;
    /* Some rows are read by range from a remote storage. */
    bool is_remote;
} stki_array_chain;

typedef struct stki_array_source {
    stki_array_chain data;
    /* As stored. With no parts, there are no labels. */
    stki_array_chain labels;
    /* If the labels are classes, each row's number; else NULL. */
    int64_t *label_numbers;
    stk_classes *classes;
    stki_label_remark remark;
    /* If it is not 0, a stored label from here on marks a damaged row, whose number is -1. */
    int64_t label_limit;
    /* STK_CONTENT_IMAGE_*, if the format says so; else the shape decides. */
    int32_t layout;
    stki_texts notes;
    stki_texts warnings;
    stki_texts unused_keys;
} stki_array_source;

/* Takes over the mapping of `array`, also when it fails. */
stk_status stki_array_chain_add(stki_array_chain *chain, const char *path, stki_array *array,
                                stki_failure *failure);

/* Fails unless all parts have one type and one shape of row. */
stk_status stki_array_chain_check(const stki_array_chain *chain, stki_failure *failure);

typedef struct stki_array_format {
    const char *name;
    /* Adds one file to `source->data`, and perhaps its labels to `source->labels`. */
    stk_status (*add_file)(stki_array_source *source, stki_input *input, const stk_files_opts *opts,
                           stki_failure *failure);
    /* The labels are in files of their own. */
    bool has_label_files;
} stki_array_format;

/* The `open` of stki_format. */
STK_USE stk_dataset *stki_open_arrays(const stki_array_format *format, const char *const *paths,
                                      int64_t count, stki_input *first, const stk_files_opts *opts);

/* Loads a file that holds one array into `chain`, which is one of those of `source`. */
stk_status stki_array_source_load(stki_array_source *source, stki_array_chain *chain,
                                  stki_input *input, stki_header_parser parse,
                                  stki_failure *failure);

/* Whether, by convention, the file `labels` holds the labels of the file `data`. */
bool stki_array_names_pair(const char *data, const char *labels);

/* Loads the label files that `given` names, or else those that conventionally go with the data. */
stk_status stki_array_find_labels(stki_array_source *source, const char *given,
                                  stki_failure *failure);

/* Sets `label_numbers` and `classes` by the rule of labels.h, if the labels are classes. */
stk_status stki_array_number_labels(stki_array_source *source, const stk_files_opts *opts,
                                    stki_failure *failure);

#endif
