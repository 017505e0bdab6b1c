/* The records of text files, parsed and held in memory. One costs 32 bytes beyond its content. */
#ifndef STOKER_PIPELINE_SOURCES_TABLES_RECORDS_H
#define STOKER_PIPELINE_SOURCES_TABLES_RECORDS_H

#include <limits.h>

#include <stoker/files.h>

#include "lib/text/number.h"
#include "lib/text/string_table.h"
#include "pipeline/source.h"
#include "pipeline/sources/common/texts.h"
#include "pipeline/sources/fields/named_file.h"

enum {
    STKI_NONE = -1
};

typedef struct stki_record {
    int64_t line;
    /* Its content ends here, and starts where the previous record's ends. */
    size_t end;
    int32_t file;
    /* Why it is bad, as a number in `causes`; or STKI_NONE. */
    int32_t cause;
    /* A number in `spellings`, or STKI_NONE, until the labels are finished; then the label. */
    union {
        int32_t spelling;
        int64_t number;
        /* Room for a target of the type `target_dtype`. */
        double target;
    } label;
} stki_record;

typedef struct stki_records {
    /* Only while the files are being read. */
    const stk_files_opts *opts;
    stki_record *items;
    size_t count;
    size_t capacity;
    char *content;
    size_t content_size;
    size_t content_capacity;
    stki_texts paths;
    stki_texts notes;
    stki_string_table causes;

    /* The format sets these. */
    bool has_labels;
    bool labels_are_names;
    /* Its labels are targets only if most have a fraction. */
    bool expects_classes;
    /* It has no header, so its first row might be one that was not recognised. */
    bool may_start_with_header;
    int64_t sparse_columns;
    stki_texts column_names;
    stki_texts word_names;

    stki_string_table spellings;
    struct stki_spelling *spelling_facts;
    size_t spelling_capacity;
    /* Once the labels are finished, one of these two holds, if there are any. */
    bool is_regression;
    stki_labels *labels;
    /* For regression; else 0. */
    stk_dtype target_dtype;

    /* Each but the label has a part of a record's content; see stki_records_part(). */
    stki_field_list fields;
    /* For each path, what the names of files in its cells are relative to. */
    stki_texts roots;
    int64_t max_file_bytes;
} stki_records;

/* NULL with no memory. */
stki_records *stki_records_new(const stk_files_opts *opts);
void stki_records_free(stki_records *records);

/* Later records and notes belong to this file. */
stk_status stki_records_start_file(stki_records *records, const char *path, stki_failure *failure);
stk_status stki_records_note(stki_records *records, stki_failure *failure, const char *format, ...)
    STKI_PRINTF(3, 4);

/* A record is made in four steps, of which the middle two may be left out. */
stk_status stki_records_begin(stki_records *records, int64_t line, stki_failure *failure);
/* Gives room for more of its content. */
stk_status stki_records_content(stki_records *records, size_t size, size_t alignment,
                                void **content, stki_failure *failure);
stk_status stki_records_label(stki_records *records, stki_span label, stki_number_style style,
                              stki_failure *failure);
/* `status` is how it went. STK_E_DATA makes it a bad record, and is no failure. */
stk_status stki_records_end(stki_records *records, stk_status status, stki_failure *failure);

/* The content step for a field that is not numbers. Its size goes before it, unless it is last. */
stk_status stki_records_part(stki_records *records, int32_t field, stki_span bytes,
                             stki_failure *failure);

/* Makes a record bad, for the cause in `failure`. */
stk_status stki_records_spoil(stki_records *records, stki_record *record, stki_failure *failure);

stki_span stki_records_content_of(const stki_records *records, size_t index);

/* Whether the labels so far are regression targets. */
bool stki_records_have_targets(const stki_records *records);

/* Vets the labels, and gives each record its value. */
stk_status stki_records_finish_labels(stki_records *records, stki_failure *failure);

/* After that: their class map, or NULL. */
const stk_classes *stki_records_classes(const stki_records *records);

/* The labels and the fields must be finished. Takes over `records`, also when it fails. */
STK_USE stk_dataset *stki_ds_records(stki_records *records, const char *format);

#endif
