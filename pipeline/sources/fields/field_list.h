/* The fields that a source takes from each record. They are those of the option `fields`, or else
 * the sample and the label that the format has found by itself. */
#ifndef STOKER_PIPELINE_SOURCES_FIELDS_FIELD_LIST_H
#define STOKER_PIPELINE_SOURCES_FIELDS_FIELD_LIST_H

#include <stoker/files.h>

#include "lib/base/arena.h"
#include "pipeline/sources/labels/labels.h"

enum {
    STKI_FIELD_MOST_AXES = 8,
    STKI_NO_FIELD = -1
};

typedef enum stki_field_type {
    /* Left to the container. */
    STKI_TYPE_UNSET,
    STKI_TYPE_IMAGE,
    STKI_TYPE_MASK,
    STKI_TYPE_CLASS,
    STKI_TYPE_MULTI,
    STKI_TYPE_TEXT,
    STKI_TYPE_BYTES,
    STKI_TYPE_NPY,
    STKI_TYPE_NUMBERS,
    /* A text that was not named: unless the encoding is, that is detected, and it is trimmed. */
    STKI_TYPE_DOCUMENT,
    /* A byte string that holds little-endian numbers. */
    STKI_TYPE_PACKED
} stki_field_type;

typedef struct stki_source_field {
    /* Where it is stored, in the container's terms. */
    const char *key;
    stki_field_type type;
    /* What is delivered. Its shape is `shape`. */
    stk_field output;
    int64_t shape[STKI_FIELD_MOST_AXES];
    /* For STKI_TYPE_PACKED, as it was written. */
    const char *packed_type;
    /* Its type was written with "[]". */
    bool has_any_shape;
    /* No type was named, so it comes from the observed values. */
    bool has_own_type;
    /* How many values stki_field_observe() has accepted. */
    int32_t observed;
} stki_source_field;

/* A zeroed list may be freed. */
typedef struct stki_field_list {
    stki_source_field *items;
    int32_t count;
    /* They come from the option `fields`. */
    bool are_named;
    /* The class field that sampling goes by, or STKI_NO_FIELD. */
    int32_t label;
    /* The option `max_record_bytes`. */
    int64_t max_bytes;
    /* Of text fields; NULL for UTF-8. */
    const char *encoding;
    /* For all class fields; NULL if their numbers are used as stored. It is borrowed. */
    const stk_classes *classes;
    /* Some observed class was not a whole number from 0, or the options number them anew. */
    bool has_class_names;
    /* From stki_fields_finish(). Both end with NULL; the second is `fields` with every type. */
    const stk_field **outputs;
    const char **texts;
    stki_arena arena;
} stki_field_list;

/* Reads `fields` and `encoding`. With no `fields`, the list has room for three that are added. */
stk_status stki_fields_parse(stki_field_list *list, const stk_files_opts *opts,
                             stki_failure *failure);
void stki_fields_free(stki_field_list *list);

/* `name` and `key` are borrowed. `dtype` is for STKI_TYPE_NUMBERS, which starts as one number. */
stki_source_field *stki_fields_add(stki_field_list *list, const char *name, const char *key,
                                   stki_field_type type, stk_dtype dtype);
void stki_field_set_type(stki_field_list *list, stki_source_field *field, stki_field_type type,
                         stk_dtype dtype);
void stki_field_set_length(stki_source_field *field, int64_t length);

static inline bool stki_field_has_classes(const stki_source_field *field)
{
    return field->type == STKI_TYPE_CLASS || field->type == STKI_TYPE_MULTI;
}

/* Whether `raw_cells` gives it NaN for a missing number. Nothing could fill in a target. */
bool stki_field_may_be_missing(const stk_field *field);

bool stki_fields_have(const stki_field_list *list, stki_field_type type);

static inline bool stki_fields_have_classes(const stki_field_list *list)
{
    return list->label != STKI_NO_FIELD || stki_fields_have(list, STKI_TYPE_MULTI);
}

/* Once every type is set, and the class map is known. */
stk_status stki_fields_finish(stki_field_list *list, const stk_classes *classes,
                              stki_failure *failure);

/* Adds named fields to a hash, and leaves it as it is for others. */
uint64_t stki_fields_hash(const stki_field_list *list, uint64_t hash);

/* Puts a named field before the cause of bad data. Returns the failure's status. */
stk_status stki_field_fail(const stki_field_list *list, const stki_source_field *field,
                           stki_failure *failure);

/* The same for a key that `failure` says is not there, which is the caller's mistake. */
stk_status stki_field_fail_key(const stki_source_field *field, stki_failure *failure);

#endif
